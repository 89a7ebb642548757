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
_LSTM_CELL_OUTPUTS = 7


def _spatial(values: Sequence[Value], data_format: str) -> list[Value]:
    """Keep the entries of the spatial axes, out of one entry for each axis."""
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
    return Window(
        sizes,
        strides=_spatial(strides, data_format),
        # A pooling op has no dilations.
        dilations=_spatial(dilations, data_format) or [1] * len(sizes),
        padding=widths if padding == "EXPLICIT" else padding,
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
    image_rank = weights.ndim - 1
    batch, inner = x.shape[:-image_rank], x.shape[-image_rank:]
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
    # The op may be given only the height and the width, in place of the whole shape.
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
    window_axes = (3, 4)
    return (windows.patches(x, window, -np.inf) + weights).max(window_axes)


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
    """Normalize by the given statistics, or in training mode by those of the batch.

    Keras 2's layer normalization runs this op in training mode, even at inference.
    """
    axis = 1 if data_format.startswith("NC") else x.ndim - 1
    require(
        scale.shape == (x.shape[axis],),
        f"it has {scale.size} channels, and is given {x.shape[axis]}",
    )
    shape = (-1, *(1,) * (x.ndim - 1 - axis))
    other_axes = tuple(other for other in range(x.ndim) if other != axis)
    running: tuple[Value, ...] = center, variance
    if is_training:
        center = mean(x, other_axes)
        x = x - center.reshape(shape)
        variance = mean(np.square(x), other_axes)
        count = x.size // scale.size
        unbiased_variance = variance * (count / max(1, count - 1))
        fresh = center, unbiased_variance
        if exponential_avg_factor == 1:
            # The given statistics may be empty in this case, so they cannot be blended in.
            running = fresh
        else:
            pairs = zip(running, fresh, strict=True)
            running = tuple(old + exponential_avg_factor * (new - old) for old, new in pairs)
    # In training mode, the input has been centered already.
    shift = np.zeros_like(center) if is_training else center
    result = normalized(
        x,
        shift.reshape(shape),
        variance.reshape(shape),
        scale.reshape(shape),
        offset.reshape(shape),
        epsilon,
    )
    # This is the last output of FusedBatchNormV3, which only the op's gradient reads.
    reserved_space = np.zeros(())
    return result, *running, center, variance, reserved_space


@kernel("LRN")
def _local_response(
    x: Value, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Value:
    # The window slides along the channels, as if they were the one spatial axis.
    window = Window([2 * depth_radius + 1], strides=[1], dilations=[1], padding="SAME")
    near = windows.patches(np.square(x).reshape(-1, x.shape[-1], 1), window).sum((2, 3))
    return x / (bias + alpha * near.reshape(x.shape)) ** beta


@kernel("LSTMBlockCell")
def _lstm_cell(
    x: Value,
    memory: Value,
    output: Value,
    weights: Value,
    input_peephole: Value,
    forget_peephole: Value,
    output_peephole: Value,
    bias: Value,
    *,
    forget_bias: float,
    cell_clip: float,
    use_peephole: bool,
) -> Value:
    gates = np.concatenate([x, output], 1) @ weights + bias
    input_gate, candidate, forget_gate, output_gate = np.split(gates, 4, 1)
    if use_peephole:
        input_gate = input_gate + memory * input_peephole
        forget_gate = forget_gate + memory * forget_peephole
    input_gate = sigmoid(input_gate)
    candidate = np.tanh(candidate)
    forget_gate = sigmoid(forget_gate + forget_bias)
    memory = candidate * input_gate + memory * forget_gate
    if cell_clip > 0:
        memory = np.clip(memory, -cell_clip, cell_clip)
    if use_peephole:
        output_gate = output_gate + memory * output_peephole
    output_gate = sigmoid(output_gate)
    squashed_memory = np.tanh(memory)
    output = squashed_memory * output_gate
    return input_gate, memory, forget_gate, output_gate, candidate, squashed_memory, output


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
    results = np.zeros((_LSTM_CELL_OUTPUTS, len(x), *output.shape), x.dtype)
    # These are views of `results`, so they show what each step writes there.
    _, memories, *_, outputs = results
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
        memory, output = memories[step], outputs[step]
    return tuple(results)
