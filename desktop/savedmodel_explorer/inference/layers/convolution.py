"""Layers that convolve and pool, over one, two or three axes."""

import math
from functools import partial
from typing import Any, Literal

import numpy as np

from savedmodel_explorer.inference.declaring import Function, Unsupported, Value, require
from savedmodel_explorer.inference.kernels import windows
from savedmodel_explorer.inference.kernels.arithmetic import mean
from savedmodel_explorer.inference.kernels.convolution import with_channels_last
from savedmodel_explorer.inference.kernels.products import matmul
from savedmodel_explorer.inference.kernels.windows import Window
from savedmodel_explorer.inference.layers.table import DataFormat, Run, layer, per_axis

Padding = Literal["valid", "same", "causal"]


def window_of(x: Value, sizes: Any, strides: Any, dilations: Any, padding: str) -> Window:
    """Make the window for an input from Keras settings, each one number or one for each axis."""
    rank = x.ndim - 2
    return Window(
        per_axis(sizes, rank), per_axis(strides, rank), per_axis(dilations, rank), padding
    )


def _convolve_and_activate(
    run: Run, convolve: Function, x: Value, data_format: Any, use_bias: bool, activation: Function
) -> Value:
    def with_bias(values: Value) -> Value:
        result = convolve(values)
        if use_bias:
            result += run.weight("bias", "b")
        return result

    if data_format == "channels_first" and run.engine.release < (2, 0):
        raise Unsupported("Theano's order of axes, whose kernels may or may not be flipped")
    return activation(with_channels_last(with_bias, run.floats(x), data_format == "channels_first"))


@layer("Conv#D DepthwiseConv#D SeparableConv#D")
def _convolution(
    run: Run,
    x: Value,
    *,
    kernel_size: Any,
    padding: Padding,
    activation: Function,
    strides: Any = 1,
    dilation_rate: Any = 1,
    data_format: DataFormat = None,
    use_bias: bool = True,
    filters: Any = None,
    groups: int = 1,
    depth_multiplier: int = 1,
) -> Value:
    # The kernel's shape implies `filters`, `groups` and `depth_multiplier`, so they go unused.
    # The class's name ends in 1D, 2D or 3D.
    rank = int(run.kind[-2])

    def convolve(values: Value) -> Value:
        window = window_of(values, kernel_size, strides, dilation_rate, padding)
        if run.kind.startswith("Conv"):
            kernel = run.weight("kernel", "W")
            # Keras 1 stores a Conv1D's kernel with a spare axis of 1, which the reshape drops.
            return windows.convolve(
                values, kernel.reshape(*window.sizes, *kernel.shape[-2:]), window
            )
        spread = windows.convolve_depthwise(
            values, run.weight("depthwise_kernel", "kernel"), window
        )
        if run.kind.startswith("Depthwise"):
            return spread
        mixing = run.weight("pointwise_kernel")
        return matmul(spread, mixing.reshape(mixing.shape[-2:]))

    # Any axes before those of one example are more batch axes.
    batch, example = x.shape[: -1 - rank], x.shape[-1 - rank :]
    require(len(batch) > 0, f"it takes {rank + 2} axes, and is given {x.ndim}")
    result = _convolve_and_activate(
        run, convolve, x.reshape(-1, *example), data_format, use_bias, activation
    )
    return result.reshape(*batch, *result.shape[1:])


@layer("Conv#DTranspose")
def _transposed(
    run: Run,
    x: Value,
    *,
    kernel_size: Any,
    strides: Any,
    padding: Literal["valid", "same"],
    activation: Function,
    filters: int,
    dilation_rate: Any = 1,
    data_format: DataFormat = None,
    use_bias: bool = True,
    output_padding: Any = None,
    groups: Literal[1] = 1,
) -> Value:
    def output_length(length: int, span: int, stride: int, extra: int | None) -> int:
        """Return the length of one axis of the result. `extra` is its output_padding."""
        if extra is None:
            overhang = max(span - stride, 0) if padding == "valid" else 0
            return length * stride + overhang
        cropped_each_side = span // 2 if padding == "same" else 0
        return (length - 1) * stride + span - 2 * cropped_each_side + extra

    def convolve(values: Value) -> Value:
        window = window_of(values, kernel_size, strides, dilation_rate, padding)
        extras = per_axis(output_padding, x.ndim - 2)
        lengths = list(map(output_length, values.shape[1:-1], window.spans, window.strides, extras))
        return windows.convolve_transposed(values, run.weight("kernel"), window, lengths)

    return _convolve_and_activate(run, convolve, x, data_format, use_bias, activation)


@layer("LocallyConnected1D LocallyConnected2D")
def _locally_connected(
    run: Run,
    x: Value,
    *,
    kernel_size: Any,
    strides: Any,
    activation: Function,
    filters: int,
    padding: Literal["valid"],
    data_format: Literal["channels_last"] = "channels_last",
    use_bias: bool = True,
    implementation: Literal[1] = 1,
) -> Value:
    def convolve(values: Value) -> Value:
        view = windows.patches(values, window_of(values, kernel_size, strides, 1, padding))
        kernel = run.weight("kernel")
        # The axes are b for the batch, p for the position, i for the patch and o for the filter.
        result = np.einsum("bpi,pio->bpo", view.reshape(len(x), *kernel.shape[:2]), kernel)
        return result.reshape(*view.shape[: x.ndim - 1], filters)

    return _convolve_and_activate(run, convolve, x, data_format, use_bias, activation)


@layer("MaxPooling#D AveragePooling#D MaxPool#D AvgPool#D")
def _pooling(
    run: Run,
    x: Value,
    *,
    pool_size: Any,
    padding: Literal["valid", "same"],
    strides: Any = None,
    data_format: DataFormat = None,
) -> Value:
    pool = windows.max_pool if run.kind.startswith("Max") else windows.average_pool
    window = window_of(x, pool_size, strides or pool_size, 1, padding)
    return with_channels_last(partial(pool, window=window), x, data_format == "channels_first")


@layer("GlobalMaxPooling#D GlobalAveragePooling#D GlobalMaxPool#D GlobalAvgPool#D")
def _global_pooling(
    run: Run, x: Value, *, data_format: DataFormat = None, keepdims: bool = False
) -> Value:
    is_first = data_format == "channels_first"
    axes = tuple(range(2, x.ndim) if is_first else range(1, x.ndim - 1))
    if "Max" in run.kind:
        return x.max(axes, keepdims=keepdims)
    # Of the global poolings, only GlobalAveragePooling1D obeys a mask.
    if run.mask is None or x.ndim != 3:
        return mean(x, axes, keepdims)
    mask = np.expand_dims(run.mask, 1 if is_first else 2).astype(x.dtype)
    return (x * mask).sum(axes, keepdims=keepdims) / mask.sum(axes, keepdims=keepdims)


@layer("AdaptiveMaxPooling#D AdaptiveAveragePooling#D")
def _adaptive_pooling(
    run: Run, x: Value, *, output_size: Any, data_format: DataFormat = None
) -> Value:
    combine = np.max if "Max" in run.kind else np.mean
    first_axis = 2 if data_format == "channels_first" else 1
    for axis, count in enumerate(per_axis(output_size, x.ndim - 2), first_axis):
        length = x.shape[axis]
        pooled = []
        for index in range(count):
            start = index * length // count
            stop = math.ceil((index + 1) * length / count)
            pooled.append(combine(np.take(x, range(start, stop), axis), axis))
        x = np.stack(pooled, axis)
    return x
