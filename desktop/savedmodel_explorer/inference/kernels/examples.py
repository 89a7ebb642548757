"""Kernels that parse serialized tf.Examples."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from savedmodel_explorer.base.text import Shape, bytes_text
from savedmodel_explorer.inference.declaring import Value, require
from savedmodel_explorer.inference.kernels.sparse import splits_of
from savedmodel_explorer.inference.kernels.strings import as_sparse, flat_values
from savedmodel_explorer.inference.kernels.table import kernel
from savedmodel_explorer.schema import dtypes, messages

_LIST_FIELDS = {"string": "bytes_list", "float32": "float_list", "int64": "int64_list"}
"""The field of a Feature that holds values of each type."""


def _column(examples: Sequence[Any], key: bytes, dtype: str) -> list[list[Any] | None]:
    """List one feature's values in each example, with None where it is absent."""
    name = key.decode(errors="replace")
    column: list[list[Any] | None] = []
    for features in examples:
        kind = features[name].WhichOneof("kind") if name in features else None
        require(kind in (None, _LIST_FIELDS[dtype]), f"the feature {name} must be {dtype}")
        column.append(list(getattr(features[name], kind).value) if kind else None)
    return column


def _dense(
    column: list[list[Any] | None], key: bytes, dtype: str, shape: Shape, default: Value
) -> Value:
    """Make a dense tensor of one feature. An unknown first size is padded to the longest row."""
    name = bytes_text(key)
    sizes = [size for size in shape or () if size is not None]
    count = math.prod(sizes)
    kind = dtypes.numpy_dtype(dtype)
    if shape and shape[0] is None:
        rows = [row or [] for row in column]
        longest = max(map(len, rows), default=0)
        require(all(len(row) % count == 0 for row in rows), f"{name} has a partial step")
        # For a feature of varying length, the default is the one value to pad with.
        rows = [row + [default.item()] * (longest - len(row)) for row in rows]
        return np.array(rows, kind).reshape(len(rows), longest // count, *sizes)
    # An empty default is how the op marks a required feature.
    require(default.size or None not in column, f"the feature {name} is required")
    rows = [default.ravel().tolist() if row is None else row for row in column]
    require(all(len(row) == count for row in rows), f"the feature {name} must have {count} values")
    return np.array(rows, kind).reshape(len(rows), *sizes)


@kernel("ParseExampleV2")
def _parse(
    records: Value,
    names: Value,
    sparse_keys: Value,
    dense_keys: Value,
    ragged_keys: Value,
    *defaults: Value,
    sparse_types: Sequence[str],
    Tdense: Sequence[str],
    dense_shapes: Sequence[Shape],
    ragged_value_types: Sequence[str] = (),
) -> Value:
    try:
        examples = [messages.Example.FromString(record).features.feature for record in records.flat]
    except DecodeError:
        raise ValueError("a record is no serialized tf.Example") from None

    def rows_of_feature(key: bytes, dtype: str) -> list[list[Any]]:
        return [row or [] for row in _column(examples, key, dtype)]

    sparse = [
        as_sparse(rows_of_feature(key, dtype))
        for key, dtype in zip(sparse_keys, sparse_types, strict=True)
    ]
    ragged = [
        rows_of_feature(key, dtype)
        for key, dtype in zip(ragged_keys, ragged_value_types, strict=True)
    ]
    wanted = zip(dense_keys, Tdense, dense_shapes, defaults, strict=True)
    dense = [
        _dense(_column(examples, key, dtype), key, dtype, shape, default)
        for key, dtype, shape, default in wanted
    ]
    if not records.ndim:
        # A lone record gives tensors without a batch axis.
        sparse = [(indices[:, 1:], values, shape[1:]) for indices, values, shape in sparse]
        # The ellipsis keeps a single value as an array, where `values[0]` would unwrap it.
        dense = [values[0, ...] for values in dense]
    sparse_indices = [indices for indices, _, _ in sparse]
    sparse_values = [values for _, values, _ in sparse]
    sparse_shapes = [shape for _, _, shape in sparse]
    # The sparse and ragged values are arrays of objects, which the engine casts to their types.
    ragged_values = [flat_values(rows) for rows in ragged]
    ragged_splits = [splits_of([len(row) for row in rows]) for rows in ragged]
    return *sparse_indices, *sparse_values, *sparse_shapes, *dense, *ragged_values, *ragged_splits


@kernel("ParseExample")
def _parse_with_key_inputs(
    records: Value,
    names: Value,
    *rest: Value,
    sparse_types: Sequence[str],
    Tdense: Sequence[str],
    dense_shapes: Sequence[Shape],
) -> Value:
    """Parse records. The `rest` of the inputs are the sparse keys, the dense keys and defaults."""
    sparse_count = len(sparse_types)
    key_count = sparse_count + len(Tdense)
    keys = [key.item() for key in rest[:key_count]]
    return _parse(
        records,
        names,
        keys[:sparse_count],
        keys[sparse_count:],
        (),
        *rest[key_count:],
        sparse_types=sparse_types,
        Tdense=Tdense,
        dense_shapes=dense_shapes,
    )


@kernel("ParseSingleExample")
def _parse_one(
    record: Value,
    *defaults: Value,
    sparse_keys: list[bytes],
    dense_keys: list[bytes],
    sparse_types: Sequence[str],
    Tdense: Sequence[str],
    dense_shapes: Sequence[Shape],
) -> Value:
    return _parse(
        record,
        None,
        sparse_keys,
        dense_keys,
        (),
        *defaults,
        sparse_types=sparse_types,
        Tdense=Tdense,
        dense_shapes=dense_shapes,
    )
