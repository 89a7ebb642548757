"""Slide a window over any number of axes. Channels come last, and Keras layers share these."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from savedmodel_explorer.inference.declaring import Value, require
from savedmodel_explorer.inference.kernels.arithmetic import matmul
from savedmodel_explorer.inference.kernels.shaping import pad

Widths = Sequence[Sequence[int]]
_MOST_PATCH_VALUES = 2**21


class Window(NamedTuple):
    """The geometry of a convolution or a pooling, with an entry for each spatial axis."""

    sizes: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    padding: str | Widths
    """One of same, valid and causal, or else the widths before and after each axis."""

    @property
    def spans(self) -> list[int]:
        """Give how far the window reaches along each axis, with its dilation."""
        return [(size - 1) * gap + 1 for size, gap in zip(self.sizes, self.dilations, strict=True)]

    def widths(self, lengths: Sequence[int]) -> Widths:
        """Give the padding before and after each axis, for an input of these lengths."""
        if not isinstance(self.padding, str):
            return self.padding
        if self.padding.lower() != "same":
            return [(span - 1 if self.padding == "causal" else 0, 0) for span in self.spans]
        axes = zip(lengths, self.spans, self.strides, strict=True)
        totals = (max(0, span - (length % stride or stride)) for length, span, stride in axes)
        return [(total // 2, total - total // 2) for total in totals]


def patches(x: Value, window: Window, filler: Value = 0) -> Value:
    """View the tensor as (batch, *places, *window, channels), without copying the windows."""
    rank = len(window.sizes)
    require(x.ndim == rank + 2, f"it takes {rank + 2} axes, and is given {x.ndim}")
    x = pad(x, [(0, 0), *window.widths(x.shape[1:-1]), (0, 0)], filler)
    fits = all(span <= length for span, length in zip(window.spans, x.shape[1:], strict=False))
    require(fits, f"its window {window.spans} is larger than its input {list(x.shape[1:-1])}")
    view = np.moveaxis(
        sliding_window_view(x, window.spans, tuple(range(1, rank + 1))), rank + 1, -1
    )
    return view[tuple(slice(None, None, step) for step in (1, *window.strides, *window.dilations))]


def taps(view: Value, rank: int) -> Iterator[Value]:
    """Yield what each place of the window sees."""
    for place in itertools.product(*map(range, view.shape[rank + 1 : -1])):
        yield view[(..., *place, slice(None))]


def convolve(x: Value, kernel: Value, window: Window) -> Value:
    """Convolve by matrix products. A kernel with fewer channels than the input works in groups."""
    rank = len(window.sizes)
    taken, filters = kernel.shape[-2:]
    groups = x.shape[-1] // max(taken, 1)
    fits = groups and groups * taken == x.shape[-1] and not filters % groups
    require(fits, f"its kernel takes {taken} channels, and is given {x.shape[-1]}")
    if groups > 1 and taken == 1:
        return convolve_depthwise(x, kernel.reshape(*window.sizes, groups, -1), window)
    if groups > 1:
        parts = zip(np.split(x, groups, -1), np.split(kernel, groups, -1), strict=True)
        return np.concatenate([convolve(part, own, window) for part, own in parts], -1)
    view = patches(x, window)
    matrix = kernel.reshape(-1, filters)
    result = np.empty((*view.shape[: rank + 1], filters), np.result_type(x, kernel))
    # The patches are copied a band of rows at a time, which bounds the memory that they take.
    band = max(1, _MOST_PATCH_VALUES // max(1, math.prod(view.shape[2:])))
    together = max(1, band // view.shape[1])
    for first, row in itertools.product(
        range(0, len(view), together), range(0, view.shape[1], band)
    ):
        position = slice(first, first + together), slice(row, row + band)
        np.matmul(
            view[position].reshape(-1, len(matrix)),
            matrix,
            out=result[position].reshape(-1, filters),
        )
    return result


def convolve_depthwise(x: Value, kernel: Value, window: Window) -> Value:
    """Convolve each channel by itself, with each of its own filters."""
    channels, copies = kernel.shape[-2:]
    require(
        x.shape[-1] == channels, f"its kernel takes {channels} channels, and is given {x.shape[-1]}"
    )
    view = patches(np.repeat(x, copies, -1) if copies > 1 else x, window)
    axes = "ijk"[: len(window.sizes)]
    return np.einsum(f"...{axes}c,{axes}c->...c", view, kernel.reshape(*window.sizes, -1))


def convolve_transposed(x: Value, kernel: Value, window: Window, lengths: Sequence[int]) -> Value:
    """Undo the geometry of a convolution whose input had these lengths."""
    widths = window.widths(lengths)
    padded = [length + sum(pair) for length, pair in zip(lengths, widths, strict=True)]
    axes = list(zip(padded, window.spans, window.strides, strict=True))
    positions = tuple((length - span) // stride + 1 for length, span, stride in axes)
    require(
        positions == x.shape[1:-1], f"an input of {list(x.shape[1:-1])} cannot give {list(lengths)}"
    )
    result = np.zeros((len(x), *padded, kernel.shape[-2]), x.dtype)
    for tap in itertools.product(*map(range, window.sizes)):
        starts = (n * gap for n, gap in zip(tap, window.dilations, strict=True))
        steps = zip(starts, positions, window.strides, strict=True)
        cuts = (slice(start, start + count * stride, stride) for start, count, stride in steps)
        result[(slice(None), *cuts)] += matmul(x, kernel[tap].T)
    cuts = (slice(pair[0], pair[0] + length) for length, pair in zip(lengths, widths, strict=True))
    return result[(slice(None), *cuts)]


def _combined(combine: np.ufunc, view: Value, rank: int) -> Value:
    seen = taps(view, rank)
    result = next(seen).copy()
    for values in seen:
        combine(result, values, out=result)
    return result


def max_pool(x: Value, window: Window) -> Value:
    """Take the largest value in each window. A NaN is passed over, as in TensorFlow."""
    lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
    return _combined(np.fmax, patches(x, window, lowest), len(window.sizes))


def average_pool(x: Value, window: Window) -> Value:
    """Average each window. The padding does not count towards an average."""
    ones = np.ones((1, *x.shape[1:-1], 1), x.dtype)
    rank = len(window.sizes)
    totals = _combined(np.add, patches(x, window), rank)
    counts = _combined(np.add, patches(ones, window), rank)
    return totals / counts
