"""Kernels that work on sparse and ragged tensors, which are several dense ones each."""

import numpy as np

from savedmodel_explorer.inference.declaring import Unsupported, Value, require
from savedmodel_explorer.inference.kernels.indexing import counted_rows, gather, scattered
from savedmodel_explorer.inference.kernels.shaping import reshape
from savedmodel_explorer.inference.kernels.table import ints, kernel


@kernel("SparseToDense")
def to_dense(indices: Value, shape: Value, values: Value, default: Value) -> Value:
    dense = np.full(ints(shape), default, default.dtype)
    return scattered(None, dense, indices.reshape(-1, dense.ndim), values)


@kernel("SparseReshape")
def _reshape(indices: Value, shape: Value, wanted: Value) -> Value:
    # NumPy resolves a size of -1 on a broadcast array, which takes no memory.
    sizes = reshape(np.broadcast_to(0, ints(shape)), wanted).shape
    if not len(indices):
        # If the new shape is a scalar, NumPy refuses to unravel even an empty list.
        return np.zeros((0, len(sizes))), sizes
    flat_indices = np.ravel_multi_index(indices.T, ints(shape))
    return np.stack(np.unravel_index(flat_indices, sizes), 1), sizes


@kernel("SparseReorder")
def _reorder(indices: Value, values: Value, shape: Value) -> Value:
    # The last key of lexsort is the most significant.
    order = np.lexsort(indices.T[::-1])
    return indices[order], values[order]


@kernel("SparseSlice")
def _slice(indices: Value, values: Value, shape: Value, start: Value, size: Value) -> Value:
    kept = ((indices >= start) & (indices < start + size)).all(1)
    return indices[kept] - start, values[kept], np.clip(shape - start, 0, size)


@kernel("SparseFillEmptyRows")
def _fill_empty_rows(indices: Value, values: Value, shape: Value, default: Value) -> Value:
    is_empty = np.bincount(indices[:, 0], minlength=shape[0]) == 0
    added = np.zeros((int(is_empty.sum()), indices.shape[1]), indices.dtype)
    added[:, 0] = np.flatnonzero(is_empty)
    every = np.concatenate([indices, added])
    order = np.argsort(every[:, 0], kind="stable")
    filled = np.concatenate([values, np.full(len(added), default, values.dtype)])
    new_positions = np.argsort(order)[: len(values)]
    return every[order], filled[order], is_empty, new_positions


@kernel("SparseTensorDenseMatMul")
def _product(
    indices: Value, values: Value, shape: Value, dense: Value, *, adjoint_a: bool, adjoint_b: bool
) -> Value:
    if adjoint_a:
        indices, values, shape = indices[:, ::-1], values.conj(), shape[::-1]
    if adjoint_b:
        dense = dense.conj().T
    rows, inner = indices.T
    result = np.zeros((shape[0], dense.shape[1]), dense.dtype)
    return scattered(np.add, result, rows[:, None], values[:, None] * gather(dense, inner))


@kernel("SparseBincount")
def _count_sparse(
    indices: Value, values: Value, shape: Value, size: Value, weights: Value, *, binary_output: bool
) -> Value:
    if len(shape) == 1:
        return counted_rows(0, values, (1, int(size)), weights, binary_output)[0]
    return counted_rows(indices[:, 0], values, (shape[0], int(size)), weights, binary_output)


def rows_of(splits: Value) -> Value:
    """Turn row splits, the offsets at which rows begin, into the row of each value."""
    return np.repeat(np.arange(len(splits) - 1), np.diff(splits))


def splits_of(lengths: Value) -> Value:
    """Turn the lengths of rows into the offsets at which they begin, followed by the end."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=int)])


def positions_in_rows(rows: Value) -> Value:
    """Number the values within each row. The rows come in order."""
    return np.arange(len(rows)) - np.searchsorted(rows, rows)


@kernel("RaggedBincount")
def _count_ragged(
    splits: Value, values: Value, size: Value, weights: Value, *, binary_output: bool
) -> Value:
    return counted_rows(
        rows_of(splits), values, (len(splits) - 1, int(size)), weights, binary_output
    )


@kernel("RaggedRange")
def _ragged_range(starts: Value, limits: Value, deltas: Value) -> Value:
    require(np.all(deltas), "a step is zero")
    rows = [np.arange(*arguments) for arguments in np.broadcast(starts, limits, deltas)]
    # The empty array gives the result its type even where there is no row.
    values = np.concatenate([np.zeros(0, starts.dtype), *rows])
    return splits_of([len(row) for row in rows]), values


@kernel("RaggedGather")
def _ragged_gather(*inputs: Value) -> Value:
    *levels, values, rows = inputs
    if rows.ndim != 1:
        raise Unsupported("indices that are no vector")
    results = []
    for splits in levels:
        starts, ends = gather(splits[:-1], rows), gather(splits[1:], rows)
        results.append(splits_of(ends - starts))
        # The entries of the chosen rows are the rows to choose on the next level.
        _, rows = _ragged_range(starts, ends, 1)
    return *results, values[rows]


def _ragged_indices(levels: list[Value], outer: int) -> Value:
    """Return the coordinates of each value in a ragged tensor that has `outer` rows.

    Each level, outermost first, says to which row of the level above each of its entries belongs.
    """
    indices = np.arange(outer)[:, None]
    for rows in levels:
        indices = np.column_stack([indices[rows], positions_in_rows(rows)])
    return indices


@kernel("RaggedTensorToSparse")
def _ragged_to_sparse(*inputs: Value) -> Value:
    *levels, values = inputs
    if values.ndim != 1:
        raise Unsupported("values that are no vector")
    level_rows = [rows_of(splits) for splits in levels]
    outer = len(levels[0]) - 1
    indices = _ragged_indices(level_rows, outer)
    longest_rows = [np.diff(splits).max(initial=0) for splits in levels]
    return indices, values, [outer, *longest_rows]


@kernel("RaggedTensorToTensor")
def _ragged_to_dense(
    shape: Value, values: Value, default: Value, *parts: Value, row_partition_types: list[str]
) -> Value:
    """Pad a ragged tensor with the default, and cut it to the shape.

    Each of the `parts` is row splits or the row of each entry, or else the number of rows.
    """
    pairs = list(zip(row_partition_types, parts, strict=True))
    first_kind, first_part = pairs[0]
    outer = int(first_part) if first_kind == "FIRST_DIM_SIZE" else len(first_part) - 1
    levels = [
        rows_of(part) if kind == "ROW_SPLITS" else part
        for kind, part in pairs
        if kind != "FIRST_DIM_SIZE"
    ]
    needed = [outer, *(np.bincount(rows).max(initial=0) for rows in levels), *values.shape[1:]]
    # A size of -1 takes what the values need, and a lone -1 does so for every axis.
    sizes = np.where(np.ravel(shape) < 0, needed, np.ravel(shape))
    indexed_axes = len(levels) + 1
    if tuple(sizes[indexed_axes:]) != values.shape[1:]:
        raise Unsupported("another shape for the dense axes")
    indices = _ragged_indices(levels, outer)
    kept = (indices < sizes[:indexed_axes]).all(1)
    return scattered(None, np.full(sizes, default, values.dtype), indices[kept], values[kept])
