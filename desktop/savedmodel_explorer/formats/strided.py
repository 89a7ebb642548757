"""Read any part of an array that a file holds in row-major order."""

import math
from collections.abc import Sequence
from typing import Any

from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.tensor import BLOCK_BYTES, Array, Region, region_shape

_CHEAP_READ_BYTES = 2**16
"""A span up to this size is read at once, however little of it is wanted."""
_MOST_READ_BYTES = 16 * BLOCK_BYTES
_MOST_READ_PER_WANTED_BYTE = 4
"""A longer span is read at once within these two bounds, which trade waste for fewer reads."""


def read_region(
    file: files.OpenFile, offset: int, shape: Sequence[int], dtype: Any, region: Region
) -> Array:
    """Read the wanted indexes of an array of this shape and type that starts at `offset`."""
    import numpy as np

    out = np.empty(region_shape(region), dtype)
    strides = [math.prod(shape[i + 1 :]) * out.itemsize for i in range(len(region))]
    start = sum(axis.start * stride for axis, stride in zip(region, strides, strict=True))
    steps = [
        # An axis of one index never steps, and its step may be too large for NumPy.
        axis.step * stride if len(axis) > 1 else 0
        for axis, stride in zip(region, strides, strict=True)
    ]
    _gather(file, offset + start, steps, out)
    return out


def _gather(file: files.OpenFile, offset: int, steps: list[int], out: Array) -> None:
    """Fill `out` from strided bytes: in one read where little is wasted, else by halves.

    `steps` gives the bytes from one wanted element to the next, along each axis.
    """
    import numpy as np

    reaches = [step * (size - 1) for step, size in zip(steps, out.shape, strict=True)]
    span = out.itemsize + sum(reaches)
    worthwhile_span = min(_MOST_READ_PER_WANTED_BYTE * out.nbytes, _MOST_READ_BYTES)
    if span <= _CHEAP_READ_BYTES or span <= worthwhile_span:
        out[...] = np.ndarray(out.shape, out.dtype, file.read(offset, span), strides=steps)
        return
    axis = next(i for i, size in enumerate(out.shape) if size > 1)
    half = out.shape[axis] // 2
    earlier_axes = (slice(None),) * axis
    first_half = out[(*earlier_axes, slice(half))]
    second_half = out[(*earlier_axes, slice(half, None))]
    _gather(file, offset, steps, first_half)
    _gather(file, offset + half * steps[axis], steps, second_half)
