"""Kernels that pick, scatter, sort and count elements."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from savedmodel_explorer.inference.declaring import Value, require
from savedmodel_explorer.inference.kernels.table import KERNELS, ints, kernel, zeros


def require_indices(indices: Value, size: int) -> None:
    """Raise unless every index lies in [0, size).

    TensorFlow refuses a negative index, which NumPy would count from the end.
    """
    if indices.size and (indices.min() < 0 or indices.max() >= size):
        wrong = indices[(indices < 0) | (indices >= size)].flat[0]
        raise ValueError(f"the index {wrong} is not in [0, {size})")


def _strided_index(
    begin: Value, end: Value, strides: Value, masks: Iterable[int]
) -> tuple[Any, ...]:
    """Turn a strided slice's inputs and bit masks into a NumPy index."""
    open_begin, open_end, ellipsis, new_axis, shrink = masks
    cuts: list[Any] = []
    entries = zip(ints(begin), ints(end), ints(strides), strict=True)
    for position, (first, last, step) in enumerate(entries):
        bit = 1 << position
        if ellipsis & bit:
            cuts.append(...)
        elif new_axis & bit:
            cuts.append(None)
        elif shrink & bit:
            cuts.append(first)
        else:
            start = None if open_begin & bit else first
            stop = None if open_end & bit else last
            cuts.append(slice(start, stop, step))
    if not ellipsis:
        # With an ellipsis, NumPy gives an array even for a single element.
        cuts.append(...)
    return tuple(cuts)


@kernel("StridedSlice")
def _strided_slice(
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Value:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return x[_strided_index(begin, end, strides, masks)]


@kernel("TensorStridedSliceUpdate")
def _with_slice(
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    values: Value,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Value:
    result = x.copy()
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    result[_strided_index(begin, end, strides, masks)] = values
    return result


@kernel("Slice")
def sliced(x: Value, begin: Value, sizes: Value) -> Value:
    cuts = []
    for length, first, size in zip(x.shape, ints(begin), ints(sizes), strict=True):
        last = length if size == -1 else first + size
        require(
            0 <= first <= last <= length, f"the slice {first}:{last} leaves an axis of {length}"
        )
        cuts.append(slice(first, last))
    # The ellipsis keeps the result an array where `x` has no axes.
    return x[(*cuts, ...)]


@kernel("XlaDynamicUpdateSlice")
def _with_block(x: Value, block: Value, begin: Value) -> Value:
    result = x.copy()
    # XLA moves a block that would stick out back inside the tensor.
    firsts = np.clip(begin, 0, np.subtract(x.shape, block.shape))
    axes = zip(firsts, block.shape, strict=True)
    result[tuple(slice(first, first + size) for first, size in axes)] = block
    return result


@kernel("Gather GatherV2")
def gather(x: Value, indices: Value, axis: Value = 0, *, batch_dims: int = 0) -> Value:
    """Pick slices along an axis. The first `batch_dims` axes pair `x` with `indices`."""
    axis = int(axis) % x.ndim
    if batch_dims < 0:
        batch_dims += indices.ndim
    require_indices(indices, x.shape[axis])
    if not batch_dims:
        return np.take(x, indices, axis)
    gathered = [
        gather(example, np.asarray(own_indices), axis - 1, batch_dims=batch_dims - 1)
        for example, own_indices in zip(x, indices, strict=True)
    ]
    return np.stack(gathered)


def _coordinate_index(shape: tuple[int, ...], indices: Value) -> tuple[Value, ...]:
    """Check coordinates that lie along the last axis, and turn them into a NumPy index."""
    positions = tuple(np.moveaxis(indices, -1, 0))
    # Coordinates that pick whole slices are shorter than the shape.
    for position, size in zip(positions, shape, strict=False):
        require_indices(np.asarray(position), size)
    return positions


@kernel("GatherNd")
def gather_nd(x: Value, indices: Value) -> Value:
    """Pick the elements or slices whose coordinates lie along the last axis of `indices`."""
    # Coordinates of length 0 each pick the whole tensor.
    if not indices.shape[-1]:
        return np.broadcast_to(x, (*indices.shape[:-1], *x.shape))
    return x[_coordinate_index(x.shape, indices)]


def scattered(combine: np.ufunc | None, x: Value, indices: Value, updates: Value) -> Value:
    """Return a copy with updates merged in at some coordinates, or written over for None."""
    result = x.copy()
    if combine is None:
        result[_coordinate_index(x.shape, indices)] = updates
    else:
        combine.at(result, _coordinate_index(x.shape, indices), updates)
    return result


_COMBINATIONS = {
    "Update": None,
    "Add": np.add,
    "Sub": np.subtract,
    "Max": np.maximum,
    "Min": np.minimum,
}
for _name, _combine in _COMBINATIONS.items():
    KERNELS[f"TensorScatter{_name}"] = partial(scattered, _combine)


@kernel("ScatterNd")
def _scatter(indices: Value, updates: Value, shape: Value) -> Value:
    return scattered(np.add, zeros(ints(shape), updates), indices, updates)


@kernel("Where")
def _where(x: Value) -> Value:
    return np.argwhere(x)


@kernel("UnravelIndex")
def _unravel(indices: Value, shape: Value) -> Value:
    return np.stack(np.unravel_index(indices, ints(shape)))


@kernel("DynamicPartition")
def _partition(x: Value, parts: Value, *, num_partitions: int) -> Value:
    require_indices(parts, num_partitions)
    return tuple(x[parts == part] for part in range(num_partitions))


@kernel("DynamicStitch ParallelDynamicStitch")
def _stitch(*inputs: Value) -> Value:
    half = len(inputs) // 2
    indices, data = inputs[:half], inputs[half:]
    length = 1 + max(part.max(initial=-1) for part in indices)
    row_shape = data[0].shape[indices[0].ndim :]
    result = zeros((length, *row_shape), data[0])
    for positions, values in zip(indices, data, strict=True):
        result[positions] = values
    return result


@kernel("UniqueWithCounts")
def _unique_with_counts(x: Value) -> tuple[Value, Value, Value]:
    """Return the distinct values by first use, each element's index among them, and the counts."""
    _, firsts, positions, counts = np.unique(
        x, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.argsort(firsts)
    place_in_order = np.argsort(order)
    return x[firsts[order]], place_in_order[positions], counts[order]


@kernel("Unique")
def _unique(x: Value) -> Value:
    values, indices, _ = _unique_with_counts(x)
    return values, indices


@kernel("ListDiff")
def _difference(x: Value, unwanted: Value) -> Value:
    positions = np.flatnonzero(~np.isin(x, unwanted))
    return x[positions], positions


@kernel("TopKV2")
def top_k(x: Value, count: Value, *, sorted: bool = True) -> Value:
    """Return the largest values along the last axis, and their indices.

    Of equal values, the earlier comes first. `sorted` is ignored, since False allows any order.
    """
    require(0 <= count <= x.shape[-1], f"it wants {count} of {x.shape[-1]} values")
    # NumPy sorts only upwards. Reversing before and after keeps equal values in their order.
    ascending = np.argsort(x[..., ::-1], -1, kind="stable")
    largest_first = ascending[..., ::-1][..., : int(count)]
    positions = x.shape[-1] - 1 - largest_first
    return np.take_along_axis(x, positions, -1), positions


@kernel("InTopKV2")
def _is_in_top(scores: Value, targets: Value, count: Value) -> Value:
    is_in_range = (targets >= 0) & (targets < scores.shape[1])
    target_scores = gather(scores, np.where(is_in_range, targets, 0), 1, batch_dims=1)
    better_counts = (scores > target_scores[:, None]).sum(1)
    # TensorFlow answers False for a target out of range, and a row that holds NaN or infinity.
    return (better_counts < count) & is_in_range & np.isfinite(scores).all(1)


@kernel("Bucketize")
def bucketize(x: Value, *, boundaries: list[float]) -> Value:
    """Count, for each value, the sorted boundaries that lie at or below it."""
    # The op holds its boundaries as float32, whatever the type of the values.
    return np.searchsorted(np.array(boundaries, np.float32), x, "right")


def _search_rows(side: Any, rows: Value, values: Value) -> Value:
    pairs = zip(rows, values, strict=True)
    return np.stack([np.searchsorted(row, wanted, side) for row, wanted in pairs])


KERNELS["LowerBound"] = partial(_search_rows, "left")
KERNELS["UpperBound"] = partial(_search_rows, "right")


def counted_rows(
    rows: Value, values: Value, shape: tuple[int, int], weights: Value, is_binary: bool
) -> Value:
    """Count each value in its row. Values past the last bin are dropped.

    `rows` gives the row number of each value, and is broadcast against `values`.
    """
    require(values.min(initial=0) >= 0, "it cannot count a negative value")
    _, bins = shape
    kept = values < bins
    # Empty weights mean that each value counts as 1.
    kept_weights = weights[kept] if weights.size and not is_binary else None
    flat_bins = (rows * bins + values)[kept]
    counts = np.bincount(flat_bins, kept_weights, minlength=math.prod(shape)).reshape(shape)
    return counts > 0 if is_binary else counts


@kernel("Bincount")
def _count_all(x: Value, size: Value, weights: Value) -> Value:
    return _count(np.ravel(x), size, np.ravel(weights), binary_output=False)


@kernel("DenseBincount")
def _count(x: Value, size: Value, weights: Value, *, binary_output: bool) -> Value:
    if x.ndim < 2:
        return counted_rows(0, np.ravel(x), (1, int(size)), np.ravel(weights), binary_output)[0]
    return counted_rows(np.arange(len(x))[:, None], x, (len(x), int(size)), weights, binary_output)


def by_segment(name: str, x: Value, segments: Value, count: int, empty: Any = None) -> Value:
    """Reduce the rows of each segment by Sum, Prod, Max, Min, Mean or SqrtN, as `name` says.

    A segment without rows gets `empty`, or by default the value that the reduction starts from.
    """
    require(segments.max(initial=-1) < count, "a segment is out of range")
    # TensorFlow drops the rows whose segment is negative.
    x, segments = x[segments >= 0], segments[segments >= 0]
    limits: Any = np.iinfo(x.dtype) if x.dtype.kind in "iu" else np.finfo(x.dtype)
    starts = {
        "Max": (np.maximum, limits.min),
        "Min": (np.minimum, limits.max),
        "Prod": (np.multiply, 1),
    }
    combine, start = starts.get(name, (np.add, 0))
    result = np.full((count, *x.shape[1:]), start, x.dtype)
    combine.at(result, segments, x)
    sizes = np.bincount(segments, minlength=count).reshape(-1, *(1,) * (x.ndim - 1))
    if name == "Mean":
        return result / np.maximum(sizes, 1)
    if name == "SqrtN":
        return result / np.maximum(np.sqrt(sizes), 1)
    return result if empty is None else np.where(sizes, result, empty)


def _sorted_segments(name: str, x: Value, segments: Value) -> Value:
    # The 0 in front also refuses a negative first segment.
    require((np.diff(segments, prepend=0) >= 0).all(), "its segments are not in order")
    count = int(segments.max(initial=-1)) + 1
    return by_segment(name, x, segments, count, empty=1 if name == "Prod" else 0)


def _unsorted_segments(name: str, x: Value, segments: Value, count: Value) -> Value:
    return by_segment(name, x, segments, int(count))


def _sparse_segments(
    name: str, x: Value, rows: Value, segments: Value, count: Value = None
) -> Value:
    if count is None:
        count = segments.max(initial=-1) + 1
    return by_segment(name, gather(x, rows), segments, int(count))


for _name in ("Sum", "Max", "Min", "Prod"):
    KERNELS[f"UnsortedSegment{_name}"] = partial(_unsorted_segments, _name)
for _name in ("Sum", "Max", "Min", "Prod", "Mean"):
    KERNELS[f"Segment{_name}"] = partial(_sorted_segments, _name)
for _name in ("Sum", "Mean", "SqrtN"):
    kernel(f"SparseSegment{_name} SparseSegment{_name}WithNumSegments")(
        partial(_sparse_segments, _name)
    )
