"""Kernels that parse serialized tf.Examples."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from savedmodel_explorer.base.text import Shape, bytes_text
from savedmodel_explorer.inference.declaring import Value, require
from savedmodel_explorer.inference.kernels.sparse import splits_of
from savedmodel_explorer.inference.kernels.strings import as_sparse
from savedmodel_explorer.inference.kernels.table import kernel
from savedmodel_explorer.schema import dtypes, messages

_LISTS = {"string": "bytes_list", "float32": "float_list", "int64": "int64_list"}


def _column(examples: Sequence[Any], key: bytes, dtype: str) -> list[list[Any] | None]:
    """List one feature's values in each example, with None where it is absent."""
    name = key.decode(errors="replace")
    column: list[list[Any] | None] = []
    for features in examples:
        kind = features[name].WhichOneof("kind") if name in features else None
        require(kind in (None, _LISTS[dtype]), f"the feature {name} must be {dtype}")
        column.append(list(getattr(features[name], kind).value) if kind else None)
    return column


def _dense(
    column: list[list[Any] | None], key: bytes, dtype: str, shape: Shape, default: Value
) -> Value:
    name = bytes_text(key)
    sizes = [size for size in shape or () if size is not None]
    count = math.prod(sizes)
    kind = dtypes.numpy_dtype(dtype)
    if shape and shape[0] is None:
        longest = max((len(row or ()) for row in column), default=0)
        require(not any(len(row or ()) % count for row in column), f"{name} has a partial step")
        rows = [(row or []) + [default.item()] * (longest - len(row or ())) for row in column]
        return np.array(rows, kind).reshape(len(rows), longest // count, *sizes)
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

    def lists(keys: Value, types: Sequence[str]) -> list[list[list[Any]]]:
        columns = (_column(examples, key, dtype) for key, dtype in zip(keys, types, strict=True))
        return [[row or [] for row in column] for column in columns]

    sparse = [as_sparse(column) for column in lists(sparse_keys, sparse_types)]
    ragged = lists(ragged_keys, ragged_value_types)
    wanted = zip(dense_keys, Tdense, dense_shapes, defaults, strict=True)
    dense = [
        _dense(_column(examples, key, dtype), key, dtype, *rest) for key, dtype, *rest in wanted
    ]
    if not records.ndim:
        sparse = [(indices[:, 1:], values, shape[1:]) for indices, values, shape in sparse]
        dense = [values[0, ...] for values in dense]
    return (
        *(one[part] for part in range(3) for one in sparse),
        *dense,
        *(as_sparse(column)[1] for column in ragged),
        *(splits_of([len(row) for row in column]) for column in ragged),
    )


@kernel("ParseExample")
def _parse_with_key_inputs(
    records: Value,
    names: Value,
    *rest: Value,
    sparse_types: Sequence[str],
    Tdense: Sequence[str],
    dense_shapes: Sequence[Shape],
) -> Value:
    sparse = len(sparse_types)
    count = sparse + len(Tdense)
    keys = [key.item() for key in rest[:count]]
    return _parse(
        records,
        names,
        keys[:sparse],
        keys[sparse:],
        (),
        *rest[count:],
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
