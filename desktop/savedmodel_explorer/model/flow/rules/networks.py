"""Rules that cover convolutions, pooling, normalization, losses and images."""

from collections.abc import Sequence

from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.flow.rules.rearranging import rank_only
from savedmodel_explorer.model.flow.rules.table import (
    Answer,
    Given,
    shape_rule,
)
from savedmodel_explorer.model.shapes import Size, of_rank, product

_LSTM_OUTPUTS = 7
"""The fused LSTM ops give their gates and states as this many tensors of one shape."""


def _channels_first(op: Given) -> bool:
    layout = op.attribute("data_format")
    if layout == b"NCHW_VECT_C":
        # A ValueError would count as sizes that disagree, where they are only unknown.
        raise LookupError("no rule knows this layout, which splits the channels")
    return layout is not None and bool(layout.startswith(b"NC"))


def _channel_axis(op: Given) -> int:
    return 1 if _channels_first(op) else -1


def _first_spatial_axis(op: Given) -> int:
    return 2 if _channels_first(op) else 1


def _slide_window(
    op: Given, rank: int, window: Sequence[Size], strides: Sequence[int]
) -> list[Size]:
    """Return the input's shape with its spatial sizes as a sliding window leaves them."""
    sizes = list(of_rank(op.shape(), rank))
    padding = op.attribute("padding")
    # Dilation2D and ExtractImagePatches call their dilations rates.
    dilations = op.attribute("dilations") or op.attribute("rates") or [1] * rank
    for axis, width in enumerate(window, start=_first_spatial_axis(op)):
        if padding == b"EXPLICIT":
            added = op.attribute("explicit_paddings")[2 * axis : 2 * axis + 2]
            sizes[axis] = shapes.total([sizes[axis], *added])
        padded = padding == b"SAME"
        sizes[axis] = shapes.windowed(sizes[axis], width, strides[axis], padded, dilations[axis])
    return sizes


CONVOLUTIONS = "Conv2D Conv3D DepthwiseConv2dNative _FusedConv2D"
TRANSPOSED_CONVOLUTIONS = (
    "Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput"
)


@shape_rule(CONVOLUTIONS)
def _convolution(op: Given) -> Answer:
    rank = 5 if op.kind == "Conv3D" else 4
    kernel = of_rank(op.shape(1), rank)
    sizes = _slide_window(op, rank, kernel[:-2], op.attribute("strides"))
    axis = _channel_axis(op)
    # This raises unless the channels split into groups that are each as wide as the kernel.
    shapes.exact_quotient(of_rank(op.shape(), rank)[axis], kernel[-2])
    sizes[axis] = product(kernel[-2:]) if op.kind.startswith("Depthwise") else kernel[-1]
    return tuple(sizes)


@shape_rule(TRANSPOSED_CONVOLUTIONS)
def _transposed_convolution(op: Given) -> Answer:
    rank = 5 if "3D" in op.kind else 4
    sizes = op.sizes(0)
    # If only the spatial sizes are given, the batch and the channels follow from the other inputs.
    if sizes is not None and len(sizes) == rank - 2:
        source, kernel = of_rank(op.shape(2), rank), of_rank(op.shape(1), rank)
        batch, channels = source[0], kernel[-2]
        return (batch, channels, *sizes) if _channels_first(op) else (batch, *sizes, channels)
    return of_rank(sizes, rank)


@shape_rule("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter")
def _kernel_gradient(op: Given) -> Answer:
    return of_rank(op.sizes(1), 5 if "3D" in op.kind else 4)


@shape_rule("Dilation2D")
def _dilation(op: Given) -> Answer:
    height, width, _ = of_rank(op.shape(1), 3)
    return tuple(_slide_window(op, 4, (height, width), op.attribute("strides")))


@shape_rule("MaxPool AvgPool MaxPool3D AvgPool3D MaxPoolV2 MaxPoolWithArgmax")
def _pooling(op: Given) -> list[Answer]:
    rank = 5 if op.kind.endswith("3D") else 4
    if op.kind == "MaxPoolV2":
        window, strides = op.numbers(1), op.numbers(2)
    else:
        window, strides = op.attribute("ksize"), op.attribute("strides")
    if window is None or strides is None:
        return [(None,) * rank]
    first, channel = _first_spatial_axis(op), _channel_axis(op)
    sizes = _slide_window(op, rank, window[first : first + rank - 2], strides)
    # MaxPool can pool over the channels too. Otherwise their stride is 1, and they stay.
    sizes[channel] = shapes.windowed(sizes[channel], window[channel], strides[channel], padded=True)
    # The second shape is for the indices of MaxPoolWithArgmax. The other ops ignore it.
    return [tuple(sizes)] * 2


@shape_rule("ExtractImagePatches")
def _patches(op: Given) -> Answer:
    window = op.attribute("ksizes")[1:3]
    *outer, channels = _slide_window(op, 4, window, op.attribute("strides"))
    return (*outer, product([channels, *window]))


@shape_rule("BiasAdd BiasAddV1")
def _bias_add(op: Given) -> Answer:
    if (shape := op.shape()) is None:
        return None
    axis = _channel_axis(op)
    if shape[axis] is not None:
        return shape
    return shapes.replaced(shape, axis, *of_rank(op.shape(1), 1))


@shape_rule("BiasAddGrad")
def _bias_gradient(op: Given) -> Answer:
    shape = op.shape()
    if shape is None:
        return (None,)
    return (shape[_channel_axis(op)],)


@shape_rule("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def _batch_normalization(op: Given) -> list[Answer]:
    # The layout has one letter for each axis, as in NHWC or NDHWC.
    shape = of_rank(op.shape(), len(op.attribute("data_format")))
    axis = _channel_axis(op)
    (channels,) = of_rank(shapes.merged((shape[axis],), op.shape(1)), 1)
    # The mean, the variance and two outputs for the gradient have one value for each channel.
    # The sixth output, which only V3 has, is left unknown.
    statistics = [(channels,)] * 4
    return [shapes.replaced(shape, axis, channels), *statistics]


@shape_rule("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3")
def _batch_normalization_gradient(op: Given) -> list[Answer]:
    # After the gradients of the input, the scale and the offset come two unused, empty outputs.
    return [shapes.merged(op.shape(0), op.shape(1)), op.shape(2), op.shape(2), (0,), (0,)]


@shape_rule("BatchNormWithGlobalNormalization")
def _global_normalization(op: Given) -> Answer:
    return of_rank(op.shape(), 4)


@shape_rule("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits")
def _cross_entropy(op: Given) -> list[Answer]:
    batch, classes = of_rank(op.shape(), 2)
    if op.kind.startswith("Sparse"):
        (batch,) = of_rank(shapes.merged((batch,), op.shape(1)), 1)
    else:
        batch, classes = of_rank(shapes.broadcast((batch, classes), op.shape(1)), 2)
    return [(batch,), (batch, classes)]


@shape_rule("ResizeBilinear ResizeBicubic ResizeNearestNeighbor ResizeArea ScaleAndTranslate")
def _resize(op: Given) -> Answer:
    batch, _, _, channels = of_rank(op.shape(), 4)
    return (batch, *of_rank(op.sizes(1), 2), channels)


@shape_rule("ImageProjectiveTransformV2 ImageProjectiveTransformV3")
def _projective_transform(op: Given) -> Answer:
    batch, _, _, channels = of_rank(op.shape(), 4)
    return (batch, *of_rank(op.sizes(2), 2), channels)


@shape_rule("CropAndResize")
def _crop_and_resize(op: Given) -> Answer:
    boxes, _ = of_rank(op.shape(1), 2)
    height, width = of_rank(op.sizes(3), 2)
    _, _, _, channels = of_rank(op.shape(), 4)
    return (boxes, height, width, channels)


@shape_rule("DecodeJpeg DecodePng DecodeBmp DecodeAndCropJpeg")
def _decode_image(op: Given) -> Answer:
    # With 0 channels, the image file decides.
    return (None, None, op.attribute("channels") or None)


@shape_rule("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3")
def _suppression(op: Given) -> Answer:
    return (None,)


@shape_rule("NonMaxSuppressionV4 NonMaxSuppressionV5")
def _padded_suppression(op: Given) -> list[Answer]:
    kept = (op.number(2) if op.attribute("pad_to_max_output_size") else None,)
    return [kept, ()] if op.kind.endswith("4") else [kept, kept, ()]


@shape_rule("SpaceToDepth DepthToSpace")
def _depth_and_space(op: Given) -> Answer:
    block = op.attribute("block_size")
    sizes = list(of_rank(op.shape(), 4))
    channel = 1 if _channels_first(op) else 3
    for axis in range(1, 4):
        if axis == channel:
            factor, grows = block * block, op.kind == "SpaceToDepth"
        else:
            factor, grows = block, op.kind != "SpaceToDepth"
        size = sizes[axis]
        sizes[axis] = product([size, factor]) if grows else shapes.exact_quotient(size, factor)
    return tuple(sizes)


@shape_rule("SpaceToBatchND BatchToSpaceND")
def _batch_and_space(op: Given) -> Answer:
    shape = op.shape()
    blocks = op.sizes(1)
    if shape is None or blocks is None:
        return rank_only(shape)
    # The paddings or crops are a matrix with a row for each block size, which is read flat.
    # Without values, `sizes` would go by the input's shape, which may be wrong in a damaged file.
    known_margins = op.sizes(2) if op.inputs[2].values else None
    margins = known_margins or (None, None) * len(blocks)
    sizes = list(shape)
    for position, block in enumerate(blocks):
        margin = shapes.total(margins[2 * position : 2 * position + 2])
        size = shape[position + 1]
        if op.kind == "SpaceToBatchND":
            sizes[position + 1] = shapes.exact_quotient(shapes.total([size, margin]), block)
        else:
            sizes[position + 1] = shapes.difference(product([size, block]), margin)
    if op.kind == "SpaceToBatchND":
        sizes[0] = product([shape[0], *blocks])
    else:
        sizes[0] = shapes.exact_quotient(shape[0], product(blocks))
    return tuple(sizes)


@shape_rule("LSTMBlockCell")
def _lstm_cell(op: Given) -> list[Answer]:
    return [of_rank(shapes.merged(op.shape(1), op.shape(2)), 2)] * _LSTM_OUTPUTS


@shape_rule("BlockLSTM BlockLSTMV2")
def _block_lstm(op: Given) -> list[Answer]:
    time_steps, batch, _ = of_rank(op.shape(1), 3)
    _, units = of_rank(op.shape(2), 2)
    return [(time_steps, batch, units)] * _LSTM_OUTPUTS
