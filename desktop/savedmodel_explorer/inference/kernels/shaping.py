"""Kernels that make, copy, join, split and rearrange tensors without changing any value."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from savedmodel_explorer.base.text import Shape, bytes_text, shape_text
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.inference.declaring import Function, Unsupported, Value, require
from savedmodel_explorer.inference.kernels.table import ints, kernel, zeros
from savedmodel_explorer.schema import dtypes

_ASSERTION_ITEMS = 3
_ASSERTION_CHARACTERS = 300
"""A failed assertion shows this many items of each tensor, and this much text in all."""
_WITHOUT_ATTRIBUTES: dict[str, Function] = {
    "Identity Snapshot StopGradient PreventGradient DeepCopy PlaceholderWithDefault": lambda x: x,
    "IdentityN": lambda *values: values,
    "NoOp ControlTrigger": lambda: (),
    "Shape": lambda x: x.shape,
    "ShapeN": lambda *values: tuple(x.shape for x in values),
    "Size": lambda x: x.size,
    "Rank": lambda x: x.ndim,
    "ExpandDims": lambda x, axis: np.expand_dims(x, axis.item()),
    "Transpose": lambda x, order: x.transpose(ints(order)),
    "ConjugateTranspose": lambda x, order: x.conj().transpose(ints(order)),
    "InvertPermutation": lambda order: np.argsort(order),
    "Fill": lambda shape, value: np.full(ints(shape), value, value.dtype),
    "ZerosLike": lambda x: zeros(x.shape, x),
    "OnesLike": lambda x: np.ones_like(x),
    "BroadcastTo": lambda x, shape: np.broadcast_to(x, ints(shape)),
    "BroadcastArgs": lambda first, second: np.broadcast_shapes(ints(first), ints(second)),
    "ConcatV2": lambda *values: concatenate(values[:-1], values[-1].item()),
    "Concat": lambda axis, *values: concatenate(values, axis.item()),
    "ReverseV2": lambda x, axes: np.flip(x, tuple(ints(axes))),
    "Roll": lambda x, shifts, axes: np.roll(x, ints(shifts), ints(axes)),
    "LinSpace": lambda start, stop, count: np.linspace(start, stop, count.item()),
    "MatrixDiag": lambda x: np.where(np.eye(x.shape[-1], dtype=bool), x[..., None], 0),
    "MatrixDiagPart": lambda x: x.diagonal(0, -2, -1),
}
for _kinds, _function in _WITHOUT_ATTRIBUTES.items():
    kernel(_kinds)(_function)


def concatenate(values: Any, axis: int) -> Value:
    """Join tensors along an axis. A scalar counts as a vector of one, as in early TensorFlow."""
    return np.concatenate([np.atleast_1d(value) for value in values], axis)


@kernel("Reshape")
def reshape(x: Value, shape: Value) -> Value:
    """Give a tensor another shape, in which one size may be -1 and takes the rest."""
    sizes = ints(shape)
    complaint = f"{list(x.shape)} cannot be reshaped to {sizes}"
    # NumPy would take any negative size for -1.
    require(min(sizes, default=0) >= -1, complaint)
    try:
        return x.reshape(sizes)
    except ValueError:
        raise ValueError(complaint) from None


@kernel("Const HostConst")
def _constant(*, value: Any) -> Value:
    tensor = ProtoTensor("a constant", value)
    if tensor.dtype in ("variant", "resource"):
        raise Unsupported(f"a constant of the type {tensor.dtype}")
    return tensor.array()


@kernel("Placeholder PlaceholderV2")
def _unfed() -> Value:
    raise ValueError("it is a placeholder that the call does not feed")


@kernel("Assert")
def _assert(condition: Value, *data: Value) -> Value:
    words = []
    for values in data:
        for item in np.ravel(values)[:_ASSERTION_ITEMS].tolist():
            words.append(bytes_text(item) if isinstance(item, bytes) else str(item))
    message = " ".join(words)[:_ASSERTION_CHARACTERS]
    require(condition.all(), f"the model's own assertion fails: {message}")
    return ()


@kernel("EnsureShape")
def _ensure_shape(x: Value, *, shape: Shape) -> Value:
    require(dtypes.accepts(shape, x.shape), f"it takes {shape_text(shape)}, not {list(x.shape)}")
    return x


@kernel("Empty")
def _empty(shape: Value, *, init: bool) -> Value:
    return np.zeros(ints(shape))


@kernel("Bitcast")
def _bitcast(x: Value, *, type: str) -> Value:
    wanted = dtypes.numpy_dtype(type)
    # A wider type uses up the last axis, and a narrower one adds an axis for its parts.
    if wanted.itemsize > x.itemsize:
        return np.ascontiguousarray(x).view(wanted).squeeze(-1)
    parts = np.ascontiguousarray(x[..., None]).view(wanted)
    return parts if wanted.itemsize < x.itemsize else parts.squeeze(-1)


@kernel("Squeeze")
def _squeeze(x: Value, *, squeeze_dims: list[int]) -> Value:
    # An empty list means every axis of size 1, which NumPy spells as None.
    return x.squeeze(tuple(squeeze_dims) or None)


@kernel("Tile")
def _tile(x: Value, multiples: Value) -> Value:
    require(multiples.shape == (x.ndim,), "it needs one multiple for each axis")
    return np.tile(x, ints(multiples))


@kernel("Range")
def _range(start: Value, limit: Value, delta: Value) -> Value:
    leads_to_limit = start <= limit if delta > 0 else start >= limit
    require(delta != 0 and leads_to_limit, "the range is impossible")
    count = math.ceil(abs((limit - start) / delta))
    return start + delta * np.arange(count, dtype=start.dtype)


@kernel("Pack")
def _pack(*values: Value, axis: int) -> Value:
    return np.stack(values, axis)


@kernel("Unpack")
def _unpack(x: Value, *, axis: int, num: int) -> Value:
    require(x.shape[axis] == num, f"it expects {num} parts, and is given {x.shape[axis]}")
    return tuple(np.moveaxis(x, axis, 0))


@kernel("Split")
def _split(axis: Value, x: Value, *, num_split: int) -> Value:
    return tuple(np.split(x, num_split, axis.item()))


@kernel("SplitV")
def split_by_sizes(x: Value, sizes: Value, axis: Value) -> Value:
    """Split along an axis into parts of these sizes, where -1 takes the rest."""
    length = x.shape[int(axis)]
    # The sum includes the -1 itself.
    rest = length - sizes.sum() - 1
    sizes = np.where(sizes < 0, rest, sizes)
    require(sizes.sum() == length, f"its sizes do not add up to {length}")
    return tuple(np.split(x, np.cumsum(sizes)[:-1], int(axis)))


@kernel("Pad PadV2")
def pad(x: Value, widths: Value, filler: Value = 0) -> Value:
    """Pad with a constant. This is several times faster than NumPy's general function."""
    pairs = np.reshape(widths, (x.ndim, 2)).tolist()
    require(min(np.ravel(pairs), default=0) >= 0, "a padding is negative")
    if not np.any(pairs):
        return x
    shape = [size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)]
    # `zeros` turns the default filler of 0 into the empty string for a tensor of strings.
    padded = np.full(shape, filler, x.dtype) if np.any(filler) else zeros(shape, x)
    axes = zip(x.shape, pairs, strict=True)
    interior = tuple(slice(before, before + size) for size, (before, _) in axes)
    padded[interior] = x
    return padded


@kernel("MirrorPad")
def _mirror_pad(x: Value, widths: Value, *, mode: Literal["REFLECT", "SYMMETRIC"]) -> Value:
    most = np.array(x.shape)[:, None]
    if mode == "REFLECT":
        # A reflection does not repeat the edge, if the axis has one.
        most = np.maximum(most - 1, 0)
    require((widths <= most).all(), "a padding is wider than the tensor")
    return np.pad(x, widths, "reflect") if mode == "REFLECT" else np.pad(x, widths, "symmetric")


@kernel("ReverseSequence")
def _reverse_sequences(x: Value, lengths: Value, *, seq_dim: int, batch_dim: int) -> Value:
    rows = np.moveaxis(x, (batch_dim, seq_dim), (0, 1)).copy()
    for row, length in zip(rows, ints(lengths), strict=True):
        require(0 <= length <= len(row), "a length is out of range")
        row[:length] = row[:length][::-1]
    return np.moveaxis(rows, (0, 1), (batch_dim, seq_dim))


@kernel("OneHot")
def one_hot(indices: Value, depth: Value, on: Value, off: Value, *, axis: int = -1) -> Value:
    rows: Value = np.where(indices[..., None] == np.arange(int(depth)), on, off)
    return np.moveaxis(rows, -1, axis)


@kernel("MatrixBandPart")
def _band(x: Value, lower: Value, upper: Value) -> Value:
    below_diagonal = np.arange(x.shape[-2])[:, None] - np.arange(x.shape[-1])
    # A negative bound keeps its whole triangle.
    is_within_lower = (lower < 0) | (below_diagonal <= lower)
    is_within_upper = (upper < 0) | (-below_diagonal <= upper)
    is_kept = is_within_lower & is_within_upper
    return np.where(is_kept, x, zeros((), x))


def _require_main_diagonal(offsets: Value) -> None:
    if np.any(offsets):
        raise Unsupported("a diagonal other than the main one")


@kernel("MatrixDiagV2 MatrixDiagV3")
def _from_diagonal(
    diagonal: Value, offsets: Value, rows: Value, columns: Value, filler: Value
) -> Value:
    _require_main_diagonal(offsets)
    shape = [diagonal.shape[-1] if size < 0 else int(size) for size in (rows, columns)]
    return _with_diagonal(np.full((*diagonal.shape[:-1], *shape), filler), diagonal, offsets)


@kernel("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3")
def _with_diagonal(x: Value, diagonal: Value, offsets: Value = 0) -> Value:
    _require_main_diagonal(offsets)
    result = x.copy()
    positions = np.arange(min(x.shape[-2:]))
    result[..., positions, positions] = diagonal
    return result


@kernel("MatrixDiagPartV2 MatrixDiagPartV3")
def _diagonal(x: Value, offsets: Value, filler: Value) -> Value:
    _require_main_diagonal(offsets)
    return x.diagonal(0, -2, -1)


def _interleaved(first: Iterable[int], second: Iterable[int]) -> list[int]:
    return [item for pair in zip(first, second, strict=True) for item in pair]


def _block_counts(sizes: Sequence[int], sides: list[int]) -> list[int]:
    """Count the blocks along each axis, and refuse an axis that they do not fill."""
    pairs = list(zip(sizes, sides, strict=True))
    fits = all(side > 0 and size % side == 0 for size, side in pairs)
    require(fits, f"its blocks of {sides} do not divide {list(sizes)}")
    return [size // side for size, side in pairs]


@kernel("SpaceToBatchND")
def _space_to_batch(x: Value, block: Value, widths: Value) -> Value:
    sides, rank = ints(block), len(block)
    unpadded_axes = [(0, 0)] * (x.ndim - 1 - rank)
    x = pad(x, [(0, 0), *widths, *unpadded_axes])
    block_counts = _block_counts(x.shape[1 : rank + 1], sides)
    other_sizes = x.shape[rank + 1 :]
    # Each spatial axis becomes two: which block, and where within the block.
    split = x.reshape(len(x), *_interleaved(block_counts, sides), *other_sizes)
    block_axes = range(1, 2 * rank, 2)
    within_axes = range(2, 2 * rank + 1, 2)
    other_axes = range(2 * rank + 1, split.ndim)
    moved = split.transpose([*within_axes, 0, *block_axes, *other_axes])
    return moved.reshape(len(x) * math.prod(sides), *block_counts, *other_sizes)


@kernel("BatchToSpaceND")
def _batch_to_space(x: Value, block: Value, crops: Value) -> Value:
    sides, rank = ints(block), len(block)
    (batch,) = _block_counts([len(x)], [math.prod(sides)])
    split = x.reshape(*sides, batch, *x.shape[1:])
    within_axes = range(rank)
    batch_axis = rank
    block_axes = range(rank + 1, 2 * rank + 1)
    other_axes = range(2 * rank + 1, split.ndim)
    # Only the spatial axes have a side, so the zip stops before the other axes.
    sizes = [size * side for size, side in zip(x.shape[1:], sides, strict=False)]
    joined = split.transpose(batch_axis, *_interleaved(block_axes, within_axes), *other_axes)
    joined = joined.reshape(len(joined), *sizes, *x.shape[rank + 1 :])
    cuts = (slice(before, size - after) for size, (before, after) in zip(sizes, crops, strict=True))
    return joined[(slice(None), *cuts)]


def _move_blocks(
    to_space: bool, x: Value, *, block_size: int, data_format: Literal["NHWC", "NCHW"]
) -> Value:
    """Move square blocks from the channels to the pixels if `to_space`, and else the other way."""
    if data_format == "NCHW":
        x = x.transpose(0, 2, 3, 1)
    side = block_size
    batch, height, width, channels = x.shape
    if to_space:
        new_height, new_width = height * side, width * side
        (depth,) = _block_counts([channels], [side * side])
        blocks = x.reshape(batch, height, width, side, side, depth)
    else:
        new_height, new_width = _block_counts([height, width], [side, side])
        blocks = x.reshape(batch, new_height, side, new_width, side, channels)
    result = blocks.swapaxes(2, 3).reshape(batch, new_height, new_width, -1)
    return result.transpose(0, 3, 1, 2) if data_format == "NCHW" else result


depth_to_space = kernel("DepthToSpace")(partial(_move_blocks, True))
space_to_depth = kernel("SpaceToDepth")(partial(_move_blocks, False))
