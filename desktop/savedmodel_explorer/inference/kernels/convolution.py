"""Kernels that convolve, pool and normalize."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np

from savedmodel_explorer.inference.declaring import Unsupported, Value, require
from savedmodel_explorer.inference.kernels import windows
from savedmodel_explorer.inference.kernels.arithmetic import mean, sigmoid
from savedmodel_explorer.inference.kernels.table import ints, kernel
from savedmodel_explorer.inference.kernels.windows import Window

Layout = Literal["NHWC", "NCHW", "NDHWC", "NCDHW"]
Padding = Literal["SAME", "VALID", "EXPLICIT"]


def _spatial(values: Sequence[Value], data_format: str) -> list[Value]:
    return list(values[2:] if data_format.startswith("NC") else values[1:-1])


def _window(
    sizes: Sequence[int],
    strides: list[int],
    dilations: Sequence[int],
    padding: str,
    explicit: Sequence[int],
    data_format: str,
) -> Window:
    if np.prod(_spatial(strides, data_format)) != np.prod(strides):
        raise Unsupported("a stride along the batch or the channels")
    widths = _spatial(np.reshape(explicit, (-1, 2)).tolist(), data_format)
    gaps = _spatial(dilations, data_format) or [1] * len(sizes)
    return Window(
        sizes, _spatial(strides, data_format), gaps, widths if padding == "EXPLICIT" else padding
    )


def with_channels_last(function: Callable[[Value], Value], x: Value, is_first: bool) -> Value:
    """Apply a function that wants channels last, moving them there and back if `is_first`."""
    return np.moveaxis(function(np.moveaxis(x, 1, -1)), -1, 1) if is_first else function(x)


def _convolution(
    function: Callable[..., Value],
    x: Value,
    weights: Value,
    *,
    strides: list[int],
    padding: Padding,
    data_format: Layout,
    dilations: list[int],
    explicit_paddings: Sequence[int] = (),
) -> Value:
    window = _window(
        weights.shape[:-2], strides, dilations, padding, explicit_paddings, data_format
    )
    # Any axes before those of one image are more batch axes.
    batch, inner = x.shape[: 1 - weights.ndim], x.shape[1 - weights.ndim :]
    convolve = partial(function, kernel=weights, window=window)
    result = with_channels_last(convolve, x.reshape(-1, *inner), data_format.startswith("NC"))
    return result.reshape(*batch, *result.shape[1:])


kernel("Conv2D Conv3D")(partial(_convolution, windows.convolve))
kernel("DepthwiseConv2dNative")(partial(_convolution, windows.convolve_depthwise))


@kernel("Conv2DBackpropInput Conv3DBackpropInputV2")
def _transposed(
    shape: Value,
    weights: Value,
    x: Value,
    *,
    strides: list[int],
    padding: Padding,
    data_format: Layout,
    dilations: list[int],
    explicit_paddings: Sequence[int] = (),
) -> Value:
    window = _window(
        weights.shape[:-2], strides, dilations, padding, explicit_paddings, data_format
    )
    lengths = ints(shape) if len(shape) == 2 else _spatial(ints(shape), data_format)
    convolve = partial(windows.convolve_transposed, kernel=weights, window=window, lengths=lengths)
    return with_channels_last(convolve, x, data_format.startswith("NC"))


def _pool(
    function: Callable[..., Value],
    x: Value,
    *,
    ksize: list[int],
    strides: list[int],
    padding: Padding,
    data_format: Layout,
    explicit_paddings: Sequence[int] = (),
) -> Value:
    sizes = _spatial(ksize, data_format)
    if np.prod(sizes) != np.prod(ksize):
        raise Unsupported("pooling along the batch or the channels")
    window = _window(sizes, strides, (), padding, explicit_paddings, data_format)
    return with_channels_last(partial(function, window=window), x, data_format.startswith("NC"))


kernel("MaxPool MaxPool3D")(partial(_pool, windows.max_pool))
kernel("AvgPool AvgPool3D")(partial(_pool, windows.average_pool))


@kernel("MaxPoolV2")
def _max_pool_by_inputs(
    x: Value, sizes: Value, strides: Value, *, padding: Padding, data_format: Layout
) -> Value:
    return _pool(
        windows.max_pool,
        x,
        ksize=ints(sizes),
        strides=ints(strides),
        padding=padding,
        data_format=data_format,
    )


@kernel("Dilation2D")
def _dilation(
    x: Value, weights: Value, *, strides: list[int], rates: list[int], padding: Padding
) -> Value:
    window = _window(weights.shape[:2], strides, rates, padding, (), "NHWC")
    return (windows.patches(x, window, -np.inf) + weights).max((3, 4))


@kernel("ExtractImagePatches")
def _image_patches(
    x: Value, *, ksizes: list[int], strides: list[int], rates: list[int], padding: Padding
) -> Value:
    view = windows.patches(x, _window(ksizes[1:3], strides, rates, padding, (), "NHWC"))
    return view.reshape(*view.shape[:3], -1)


def normalized(
    x: Value, center: Value, variance: Value, scale: Value, offset: Value, epsilon: float
) -> Value:
    """Apply a batch normalization's statistics, which must broadcast against the input."""
    factor = scale / np.sqrt(variance + epsilon)
    result = x * factor
    result += offset - center * factor
    return result


@kernel("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def _batch_norm(
    x: Value,
    scale: Value,
    offset: Value,
    center: Value,
    variance: Value,
    *,
    epsilon: float,
    data_format: Layout,
    is_training: bool,
    exponential_avg_factor: float,
) -> Value:
    """Keras 2's layer normalization runs this in training mode, even at inference."""
    axis = 1 if data_format.startswith("NC") else x.ndim - 1
    require(
        scale.shape == (x.shape[axis],),
        f"it has {scale.size} channels, and is given {x.shape[axis]}",
    )
    shape = (-1, *(1,) * (x.ndim - 1 - axis))
    others = tuple(n for n in range(x.ndim) if n != axis)
    running: tuple[Value, ...] = center, variance
    if is_training:
        center = mean(x, others)
        x = x - center.reshape(shape)
        variance = mean(np.square(x), others)
        count = x.size // scale.size
        fresh = center, variance * (count / max(1, count - 1))
        share = exponential_avg_factor
        mixed = (old + share * (new - old) for old, new in zip(running, fresh, strict=True))
        running = fresh if share == 1 else tuple(mixed)
    shift = np.zeros_like(center) if is_training else center
    shift, spread, scale, offset = (
        part.reshape(shape) for part in (shift, variance, scale, offset)
    )
    result = normalized(x, shift, spread, scale, offset, epsilon)
    return result, *running, center, variance, np.zeros(())


@kernel("LRN")
def _local_response(
    x: Value, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Value:
    window = Window([2 * depth_radius + 1], [1], [1], "same")
    near = windows.patches(np.square(x).reshape(-1, x.shape[-1], 1), window).sum((2, 3))
    return x / (bias + alpha * near.reshape(x.shape)) ** beta


@kernel("LSTMBlockCell")
def _lstm_cell(
    x: Value,
    memory: Value,
    output: Value,
    weights: Value,
    to_input: Value,
    to_forget: Value,
    to_output: Value,
    bias: Value,
    *,
    forget_bias: float,
    cell_clip: float,
    use_peephole: bool,
) -> Value:
    gate, fresh, forget, out = np.split(np.concatenate([x, output], 1) @ weights + bias, 4, 1)
    if use_peephole:
        gate, forget = gate + memory * to_input, forget + memory * to_forget
    gate, fresh, forget = sigmoid(gate), np.tanh(fresh), sigmoid(forget + forget_bias)
    memory = fresh * gate + memory * forget
    if cell_clip > 0:
        memory = np.clip(memory, -cell_clip, cell_clip)
    out = sigmoid(out + memory * to_output if use_peephole else out)
    return gate, memory, forget, out, fresh, np.tanh(memory), np.tanh(memory) * out


@kernel("BlockLSTM")
def _lstm(
    length: Value,
    x: Value,
    memory: Value,
    output: Value,
    *weights: Value,
    forget_bias: float,
    cell_clip: float,
    use_peephole: bool,
) -> Value:
    results = np.zeros((7, len(x), *output.shape), x.dtype)
    for step in range(int(length)):
        results[:, step] = _lstm_cell(
            x[step],
            memory,
            output,
            *weights,
            forget_bias=forget_bias,
            cell_clip=cell_clip,
            use_peephole=use_peephole,
        )
        memory, output = results[1, step], results[6, step]
    return tuple(results)
