"""These rules give the output shapes of Keras's built-in layers."""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeVar

from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.keras.config import LayerConfig, as_shape
from savedmodel_explorer.model.keras.weight_names import ATTENTION, RECURRENT
from savedmodel_explorer.model.shapes import Dims, Size, of_rank, product
from savedmodel_explorer.text import Shape

Rule = Callable[[LayerConfig, Sequence[Shape]], Shape | list[Shape]]
"""It gives the shape of the one output, or a list with one for each."""

SomeRule = TypeVar("SomeRule", bound=Rule)
_RULES: dict[str, Rule] = {}


def _rule(*kinds: str) -> Callable[[SomeRule], SomeRule]:
    """Each argument lists classes, and a # in a name stands for 1, 2 and 3."""

    def register(rule: SomeRule) -> SomeRule:
        for kind in " ".join(kinds).split():
            _RULES.update({kind.replace("#", rank): rule for rank in "123"})
        return rule

    return register


def has_rule(kind: str) -> bool:
    return kind in _RULES


def output_shapes(layer: LayerConfig, inputs: Sequence[Shape]) -> list[Shape] | None:
    answer = _RULES[layer.kind](layer, inputs) if layer.kind in _RULES else []
    return (answer or None) if isinstance(answer, list) else [answer]


def spatial_rank(layer: LayerConfig) -> int:
    digit = re.search(r"([123])D", layer.kind)
    return int(digit[1]) if digit else 2


def per_axis(layer: LayerConfig, name: str, default: Any = 1) -> list[Any]:
    value = layer.settings.get(name)
    value = default if value is None else value
    return value if isinstance(value, list) else [value] * spatial_rank(layer)


class Image(NamedTuple):
    """This is a batch with any number of spatial axes, wherever its channels lie."""

    batch: Size
    space: Dims
    channels: Size
    channels_first: bool

    @property
    def shape(self) -> Dims:
        if self.channels_first:
            return (self.batch, self.channels, *self.space)
        return (self.batch, *self.space, self.channels)


def as_image(layer: LayerConfig, shape: Shape) -> Image:
    sizes = of_rank(shape, spatial_rank(layer) + 2)
    if layer.settings.get("data_format") == "channels_first":
        return Image(sizes[0], sizes[2:], sizes[1], True)
    return Image(sizes[0], sizes[1:-1], sizes[-1], False)


@_rule(
    "Activation ReLU LeakyReLU PReLU ELU ThresholdedReLU Softmax Masking Identity Dropout",
    "SpatialDropout#D GaussianNoise GaussianDropout AlphaDropout ActivityRegularization",
    "BatchNormalization SyncBatchNormalization LayerNormalization GroupNormalization",
    "UnitNormalization RMSNormalization Normalization Rescaling RandomFlip RandomRotation",
    "RandomZoom RandomTranslation RandomContrast RandomBrightness RandomShear RandomHue",
    "RandomSaturation RandomGrayscale RandomColorJitter RandomSharpness RandomInvert RandomErasing",
    "RandomGaussianBlur RandomPerspective RandomPosterization RandAugment AutoContrast",
    "Solarization Equalization",
)
def _unchanged(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    return inputs[0]


@_rule("Dense")
def _dense(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    return inputs[0] and shapes.replaced(inputs[0], -1, layer.settings["units"])


@_rule("EinsumDense")
def _einsum_dense(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    stated, shape = layer.settings["output_shape"], inputs[0]
    stated = stated if isinstance(stated, list) else [stated]
    given, _, result = re.split(",|->", layer.settings["equation"])
    if shape is None or result.endswith("..."):
        return None
    sizes = dict(zip(reversed(given.lstrip(".")), reversed(shape), strict=False))
    letters = result.lstrip(".")[-len(stated) :]
    kept = len(shape) - len(given.lstrip(".")) if result.startswith("...") else 1
    return (*shape[:kept], *(n or sizes.get(c) for n, c in zip(stated, letters, strict=True)))


@_rule("Embedding")
def _embedding(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    return None if inputs[0] is None else (*inputs[0], layer.settings["output_dim"])


def _slid(layer: LayerConfig, space: Dims, window: list[int], strides: list[int]) -> Dims:
    padding = layer.settings.get("padding", "valid")
    if padding not in ("valid", "same", "causal"):
        return (None,) * len(space)
    axes = zip(space, window, strides, per_axis(layer, "dilation_rate"), strict=True)
    return tuple(shapes.windowed(n, w, s, padding != "valid", d) for n, w, s, d in axes)


@_rule("Conv#D SeparableConv#D DepthwiseConv#D LocallyConnected#D")
def _convolution(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    image = as_image(layer, inputs[0])
    space = _slid(layer, image.space, per_axis(layer, "kernel_size"), per_axis(layer, "strides"))
    if layer.kind.startswith("Depthwise"):
        channels = product([image.channels, layer.settings.get("depth_multiplier", 1)])
    else:
        channels = layer.settings["filters"]
    return image._replace(space=space, channels=channels).shape


@_rule("Conv#DTranspose")
def _transposed(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    image, is_same = as_image(layer, inputs[0]), layer.settings.get("padding") == "same"
    settings = (per_axis(layer, name) for name in ("kernel_size", "strides", "dilation_rate"))
    extras, space = per_axis(layer, "output_padding", None), []
    for size, window, stride, dilation, extra in zip(image.space, *settings, extras, strict=True):
        window = (window - 1) * dilation + 1
        if extra is None:
            added = 0 if is_same else max(window - stride, 0)
        else:
            added = (window % 2 if is_same else window) - stride + extra
        space.append(None if size is None else size * stride + added)
    return image._replace(space=tuple(space), channels=layer.settings["filters"]).shape


@_rule("MaxPooling#D AveragePooling#D")
def _pooling(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    image, window = as_image(layer, inputs[0]), per_axis(layer, "pool_size", 2)
    space = _slid(layer, image.space, window, per_axis(layer, "strides", window))
    return image._replace(space=space).shape


@_rule("AdaptiveMaxPooling#D AdaptiveAveragePooling#D")
def _adaptive_pooling(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    space = tuple(per_axis(layer, "output_size", None))
    return as_image(layer, inputs[0])._replace(space=space).shape


@_rule("GlobalMaxPooling#D GlobalAveragePooling#D")
def _global_pooling(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    image = as_image(layer, inputs[0])
    space = (1,) * len(image.space) if layer.settings.get("keepdims") else ()
    return image._replace(space=space).shape


@_rule("ZeroPadding#D Cropping#D")
def _margins(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    image, pads = as_image(layer, inputs[0]), layer.kind.startswith("Zero")
    margins = per_axis(layer, "padding" if pads else "cropping")
    if len(image.space) == 1 and len(margins) == 2:
        margins = [margins]
    sums = [sum(margin) if isinstance(margin, list) else 2 * margin for margin in margins]
    pairs = zip(image.space, sums, strict=True)
    space = tuple(shapes.total([size, added if pads else -added]) for size, added in pairs)
    return image._replace(space=space).shape


@_rule("UpSampling#D")
def _upsampling(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    image = as_image(layer, inputs[0])
    space = map(product, zip(image.space, per_axis(layer, "size", 2), strict=True))
    return image._replace(space=tuple(space)).shape


@_rule("Resizing CenterCrop RandomCrop")
def _resizing(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    space = layer.settings["height"], layer.settings["width"]
    return as_image(layer, inputs[0])._replace(space=space).shape


@_rule("Flatten")
def _flatten(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    return (inputs[0][0], product(inputs[0][1:])) if inputs[0] else (None, None)


@_rule("Reshape")
def _reshape(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    batch, elements = _flatten(layer, inputs) or ()
    return (batch, *shapes.reshaped(elements, layer.settings["target_shape"]))


@_rule("Permute")
def _permute(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    order = [0, *layer.settings["dims"]]
    return tuple(of_rank(inputs[0], len(order))[axis] for axis in order)


@_rule("RepeatVector")
def _repeat(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    return shapes.inserted(of_rank(inputs[0], 2), 1, layer.settings["n"])


@_rule("Add Subtract Multiply Average Maximum Minimum")
def _element_wise(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    """Keras lines the batch axes up, and broadcasts only the rest."""
    known = [shape for shape in inputs if shape]
    if len(known) < len(inputs):
        return None
    batch = next((shape[0] for shape in known if shape[0] not in (None, 1)), known[0][0])
    rests: list[Shape] = [shape[1:] for shape in known]
    return (batch, *(reduce(shapes.broadcast, rests) or ()))


@_rule("Concatenate")
def _concatenate(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    return shapes.concatenated(inputs, layer.settings.get("axis", -1))


@_rule("Merge")
def _keras_1_merge(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    mode = layer.settings.get("mode")
    if mode == "concat":
        return shapes.concatenated(inputs, layer.settings.get("concat_axis", -1))
    return _element_wise(layer, inputs) if mode in ("sum", "mul", "ave", "max") else None


def dot_axes(layer: LayerConfig) -> list[int]:
    axes = layer.settings["axes"]
    return axes if isinstance(axes, list) else [axes, axes]


@_rule("Dot")
def _dot(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    if inputs[0] is None or inputs[1] is None:
        return None
    first, second = dot_axes(layer)
    sizes = (*shapes.replaced(inputs[0], first), *shapes.replaced(inputs[1], second)[1:])
    return sizes if len(sizes) > 1 else (*sizes, 1)


def _with_states(layer: LayerConfig, state: Dims, steps: Size, count: int) -> list[Shape]:
    sequences = layer.settings.get("return_sequences")
    result = shapes.inserted(state, 1, steps) if sequences else state
    return [result, *[state] * count] if layer.settings.get("return_state") else [result]


@_rule("LSTM GRU SimpleRNN CuDNNLSTM CuDNNGRU RNN")
def _recurrent(layer: LayerConfig, inputs: Sequence[Shape]) -> list[Shape]:
    cell = layer.wrapped.get("cell", layer)
    if not RECURRENT.fullmatch(cell.kind) or layer.settings.get("time_major"):
        return []
    batch, steps, _ = of_rank(inputs[0], 3)
    count = 2 if "LSTM" in cell.kind else 1
    return _with_states(layer, (batch, cell.settings["units"]), steps, count)


@_rule("ConvLSTM#D")
def _convolutional_lstm(layer: LayerConfig, inputs: Sequence[Shape]) -> list[Shape]:
    sizes = of_rank(inputs[0], spatial_rank(layer) + 3)
    state = _convolution(layer, [shapes.replaced(sizes, 1)]) or ()
    return _with_states(layer, state, sizes[1], 2)


@_rule("Attention AdditiveAttention")
def _attention(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    return (*of_rank(inputs[0], 3)[:2], of_rank(inputs[1], 3)[2])


@_rule(*ATTENTION)
def _multi_head_attention(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    query, stated = inputs[0], layer.settings.get("output_shape")
    if query is None or not stated:
        return query
    return (*query[:-1], *(stated if isinstance(stated, list) else [stated]))


@_rule("StringLookup IntegerLookup Hashing Discretization CategoryEncoding TextVectorization")
def _encoding(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    settings, shape = layer.settings, inputs[0]
    mode = settings.get("output_mode", "int")
    if layer.kind == "TextVectorization":
        shape = (shape[0] if shape else None, settings.get("output_sequence_length"))
    if mode == "int" or not shape:
        return shape
    width = settings.get("num_tokens") or settings.get("num_bins")
    if layer.kind == "Discretization":
        boundaries = settings.get("bin_boundaries")
        width = len(boundaries) + 1 if isinstance(boundaries, list) else width
    elif width is None:
        width = settings.get(
            "max_tokens" if settings.get("pad_to_max_tokens") else "vocabulary_size"
        )
    if mode != "one_hot":
        return (*shape[:-1], width or None) if len(shape) > 1 else None
    # Keras 2 drops a last axis of one, and Keras 3 does not always.
    return None if shape[-1] in (1, None) and len(shape) > 1 else (*shape, width or None)


@_rule("Lambda")
def _lambda(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    stated = as_shape(layer.settings.get("output_shape"))
    return None if stated is None else (inputs[0][0] if inputs[0] else None, *stated)


def output_dtype(layer: LayerConfig) -> str:
    if layer.kind in (
        "StringLookup",
        "IntegerLookup",
        "Hashing",
        "Discretization",
        "TextVectorization",
    ):
        if layer.settings.get("invert"):
            return "string" if layer.kind == "StringLookup" else "int64"
        return "int64" if layer.settings.get("output_mode", "int") == "int" else ""
    return "" if layer.kind == "Lambda" or layer.is_op else layer.dtype
