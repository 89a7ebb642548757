"""Slide a window over any number of axes. Channels come last, and Keras layers share these."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from savedmodel_explorer.inference.declaring import Value, require
from savedmodel_explorer.inference.kernels.products import matmul
from savedmodel_explorer.inference.kernels.shaping import pad

Widths = Sequence[Sequence[int]]
_MOST_PATCH_VALUES = 2**21
"""How many values a convolution copies at once. More means fewer products, but more memory."""


class Window(NamedTuple):
    """The geometry of a convolution or a pooling, with an entry for each spatial axis."""

    sizes: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    padding: str | Widths
    """One of same, valid and causal, or else the widths before and after each axis.

    Ops spell the first two in capitals.
    """

    @property
    def spans(self) -> list[int]:
        """Give how far the window reaches along each axis, with its dilation."""
        return [(size - 1) * gap + 1 for size, gap in zip(self.sizes, self.dilations, strict=True)]

    def widths(self, lengths: Sequence[int]) -> Widths:
        """Give the padding before and after each axis, for an input of these lengths."""
        if not isinstance(self.padding, str):
            return self.padding
        if self.padding == "causal":
            return [(span - 1, 0) for span in self.spans]
        if self.padding.lower() != "same":
            return [(0, 0) for _ in self.spans]
        widths = []
        for length, span, stride in zip(lengths, self.spans, self.strides, strict=True):
            # The last window starts this far before the end of the input.
            remaining = length % stride or stride
            total = max(0, span - remaining)
            widths.append((total // 2, total - total // 2))
        return widths


def patches(x: Value, window: Window, filler: Value = 0) -> Value:
    """View the tensor as (batch, *positions, *window, channels), without copying the windows."""
    rank = len(window.sizes)
    require(x.ndim == rank + 2, f"it takes {rank + 2} axes, and is given {x.ndim}")
    x = pad(x, [(0, 0), *window.widths(x.shape[1:-1]), (0, 0)], filler)
    fits = all(span <= length for span, length in zip(window.spans, x.shape[1:], strict=False))
    require(fits, f"its window {window.spans} is larger than its input {list(x.shape[1:-1])}")
    spatial_axes = tuple(range(1, rank + 1))
    view = sliding_window_view(x, window.spans, spatial_axes)
    # NumPy puts the window's axes after the channels.
    view = np.moveaxis(view, rank + 1, -1)
    # Strides skip positions, and dilations skip values within a window.
    steps = (1, *window.strides, *window.dilations)
    return view[tuple(slice(None, None, step) for step in steps)]


def taps(view: Value, rank: int) -> Iterator[Value]:
    """Yield, for each offset within the window, the values there in all the patches."""
    window_sizes = view.shape[rank + 1 : -1]
    for offset in itertools.product(*map(range, window_sizes)):
        yield view[(..., *offset, slice(None))]


def convolve(x: Value, kernel: Value, window: Window) -> Value:
    """Convolve by matrix products. A kernel with fewer channels than the input works in groups."""
    rank = len(window.sizes)
    kernel_channels, filters = kernel.shape[-2:]
    channels = x.shape[-1]
    groups = channels // max(kernel_channels, 1)
    fits = groups > 0 and groups * kernel_channels == channels and filters % groups == 0
    require(fits, f"its kernel takes {kernel_channels} channels, and is given {channels}")
    if groups > 1 and kernel_channels == 1:
        return convolve_depthwise(x, kernel.reshape(*window.sizes, groups, -1), window)
    if groups > 1:
        parts = zip(np.split(x, groups, -1), np.split(kernel, groups, -1), strict=True)
        return np.concatenate([convolve(part, own, window) for part, own in parts], -1)
    view = patches(x, window)
    matrix = kernel.reshape(-1, filters)
    result = np.empty((*view.shape[: rank + 1], filters), np.result_type(x, kernel))
    # The patches are copied a band of rows at a time, which bounds the memory that they take.
    examples, rows = view.shape[:2]
    values_per_row = max(1, math.prod(view.shape[2:]))
    rows_at_once = max(1, _MOST_PATCH_VALUES // values_per_row)
    examples_at_once = max(1, rows_at_once // rows)
    for example in range(0, examples, examples_at_once):
        for row in range(0, rows, rows_at_once):
            band = slice(example, example + examples_at_once), slice(row, row + rows_at_once)
            # A band is whole examples or rows of one, so it is contiguous and `out` is a view.
            np.matmul(
                view[band].reshape(-1, len(matrix)), matrix, out=result[band].reshape(-1, filters)
            )
    return result


def convolve_depthwise(x: Value, kernel: Value, window: Window) -> Value:
    """Convolve each channel by itself, with each of its own filters, over up to three axes."""
    channels, copies = kernel.shape[-2:]
    require(
        x.shape[-1] == channels, f"its kernel takes {channels} channels, and is given {x.shape[-1]}"
    )
    # Each channel is repeated once for each of its filters, so that the two pair up one to one.
    view = patches(np.repeat(x, copies, -1) if copies > 1 else x, window)
    axes = "ijk"[: len(window.sizes)]
    return np.einsum(f"...{axes}c,{axes}c->...c", view, kernel.reshape(*window.sizes, -1))


def convolve_transposed(x: Value, kernel: Value, window: Window, lengths: Sequence[int]) -> Value:
    """Compute the transpose of a convolution whose input had these spatial lengths.

    The kernel is that convolution's, so its last two axes are the result's channels and then x's.
    """
    widths = window.widths(lengths)
    padded = [length + sum(pair) for length, pair in zip(lengths, widths, strict=True)]
    axes = zip(padded, window.spans, window.strides, strict=True)
    counts = tuple((length - span) // stride + 1 for length, span, stride in axes)
    require(
        counts == x.shape[1:-1], f"an input of {list(x.shape[1:-1])} cannot give {list(lengths)}"
    )
    result = np.zeros((len(x), *padded, kernel.shape[-2]), x.dtype)
    for tap in itertools.product(*map(range, window.sizes)):
        starts = (offset * gap for offset, gap in zip(tap, window.dilations, strict=True))
        steps = zip(starts, counts, window.strides, strict=True)
        cuts = (slice(start, start + count * stride, stride) for start, count, stride in steps)
        result[(slice(None), *cuts)] += matmul(x, kernel[tap].T)
    unpadded = (
        slice(before, before + length) for length, (before, _) in zip(lengths, widths, strict=True)
    )
    return result[(slice(None), *unpadded)]


def _reduce_windows(combine: np.ufunc, view: Value, rank: int) -> Value:
    seen = taps(view, rank)
    result = next(seen).copy()
    for values in seen:
        combine(result, values, out=result)
    return result


def max_pool(x: Value, window: Window) -> Value:
    """Take the largest value in each window. A NaN is passed over, as in TensorFlow."""
    lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
    return _reduce_windows(np.fmax, patches(x, window, lowest), len(window.sizes))


def average_pool(x: Value, window: Window) -> Value:
    """Average each window. The padding does not count towards an average."""
    ones = np.ones((1, *x.shape[1:-1], 1), x.dtype)
    rank = len(window.sizes)
    totals = _reduce_windows(np.add, patches(x, window), rank)
    counts = _reduce_windows(np.add, patches(ones, window), rank)
    return totals / counts
