"""Rules that give the output shapes of Keras's built-in layers."""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeVar

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.keras.config import LayerConfig, LayerSettings, as_shape
from savedmodel_explorer.model.keras.weight_names import ATTENTION, RECURRENT
from savedmodel_explorer.model.shapes import Dims, Size, of_rank, product

Rule = Callable[[LayerConfig, Sequence[Shape]], Shape | list[Shape]]
"""A rule that gives the shape of the one output, or a list with one for each.

An empty list means that the rule does not cover this layer, as for an RNN with a custom cell.
"""

SomeRule = TypeVar("SomeRule", bound=Rule)
_RULES: dict[str, Rule] = {}


def _rule(*kinds: str) -> Callable[[SomeRule], SomeRule]:
    """Register a rule. Each argument lists classes, and a # in a name stands for 1, 2 and 3."""

    def register(rule: SomeRule) -> SomeRule:
        for kind in " ".join(kinds).split():
            _RULES.update({kind.replace("#", rank): rule for rank in "123"})
        return rule

    return register


def has_rule(kind: str) -> bool:
    """Say whether the output shapes of a built-in class can be worked out."""
    return kind in _RULES


def output_shapes(
    layer: LayerConfig, inputs: Sequence[Shape], arguments: LayerSettings
) -> list[Shape] | None:
    """Return the shapes that one call gives, or None if no rule covers the layer."""
    # The argument "1" is `reverse` when that is passed by position.
    if layer.kind == "ReversibleEmbedding" and (arguments.get("reverse") or arguments.get("1")):
        shape = inputs[0]
        return [shapes.replaced(shape, -1, layer.settings["input_dim"]) if shape else shape]
    answer = _RULES[layer.kind](layer, inputs) if layer.kind in _RULES else []
    if isinstance(answer, list):
        return answer or None
    # This activation uses one half of the features as a gate for the other.
    if answer and layer.settings.get("activation") == "glu":
        answer = shapes.replaced(answer, -1, shapes.exact_quotient(answer[-1], 2))
    if arguments.get("return_attention_scores"):
        return [answer, _attention_scores(layer, inputs)]
    return [answer]


def spatial_rank(layer: LayerConfig) -> int:
    """Return the 1, 2 or 3 in a class name such as Conv3D, or 2 if it has none."""
    digit = re.search(r"([123])D", layer.kind)
    return int(digit[1]) if digit else 2


def per_axis(layer: LayerConfig, name: str, default: Any = 1) -> list[Any]:
    """Return a setting as a list, repeating a single value for each spatial axis."""
    value = layer.settings.get(name)
    value = default if value is None else value
    return value if isinstance(value, list) else [value] * spatial_rank(layer)


class Image(NamedTuple):
    """A batch with any number of spatial axes, wherever its channels lie."""

    batch: Dims
    """Some layers take any number of axes before those of one image."""
    space: Dims
    channels: Size
    channels_first: bool

    @property
    def shape(self) -> Dims:
        if self.channels_first:
            return (*self.batch, self.channels, *self.space)
        return (*self.batch, *self.space, self.channels)


def as_image(layer: LayerConfig, shape: Shape) -> Image:
    """Split a shape into batch, space and channels, by the layer's rank and data format."""
    image_rank = spatial_rank(layer) + 1
    # An unknown shape is taken to have one batch axis.
    rank = max(image_rank, len(shape)) if shape else image_rank + 1
    sizes = of_rank(shape, rank)
    batch, image = sizes[:-image_rank], sizes[-image_rank:]
    if layer.settings.get("data_format") == "channels_first":
        return Image(batch, image[1:], image[0], channels_first=True)
    return Image(batch, image[:-1], image[-1], channels_first=False)


@_rule(
    "Activation ReLU LeakyReLU PReLU ELU ThresholdedReLU Softmax Masking Identity Dropout",
    "SpatialDropout#D GaussianNoise GaussianDropout AlphaDropout ActivityRegularization",
    "LayerScale StochasticDepth",
    "BatchNormalization SyncBatchNormalization LayerNormalization GroupNormalization",
    "UnitNormalization RMSNormalization Normalization Rescaling RandomFlip RandomRotation",
    "RandomZoom RandomTranslation RandomContrast RandomBrightness RandomShear RandomHue",
    "RandomSaturation RandomGrayscale RandomColorJitter RandomSharpness RandomInvert RandomErasing",
    "RandomGaussianBlur RandomPerspective RandomPosterization RandAugment AutoContrast",
    "Solarization Equalization AugMix CutMix MixUp Mosaic RandomColorDegeneration",
    "RandomElasticTransform ContrastLimitedAdaptiveHistogramEqualization QuantizeLayer",
)
def _unchanged(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    return inputs[0]


@_rule("Dense TernaryDense")
def _dense(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    shape = inputs[0]
    return shapes.replaced(shape, -1, layer.settings["units"]) if shape else shape


@_rule("RandomFourierFeatures")
def _fourier_features(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    return (of_rank(inputs[0], 2)[0], layer.settings["output_dim"])


@_rule("EinsumDense")
def _einsum_dense(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    stated, shape = layer.settings["output_shape"], inputs[0]
    stated = stated if isinstance(stated, list) else [stated]
    input_term, _, output_term = re.split(",|->", layer.settings["equation"])
    if shape is None or output_term.endswith("..."):
        return None
    input_letters = input_term.lstrip(".")
    size_of_letter = dict(zip(reversed(input_letters), reversed(shape), strict=False))
    # The stated shape leaves out the batch, which is the ellipsis or else the first axis.
    stated_letters = output_term.lstrip(".")[-len(stated) :]
    batch_rank = len(shape) - len(input_letters) if output_term.startswith("...") else 1
    # A size that the layer leaves open is that of the input's axis with the same letter.
    sizes = [
        size or size_of_letter.get(letter)
        for size, letter in zip(stated, stated_letters, strict=True)
    ]
    return (*shape[:batch_rank], *sizes)


@_rule("Embedding ReversibleEmbedding")
def _embedding(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    return None if inputs[0] is None else (*inputs[0], layer.settings["output_dim"])


def _slide_window(layer: LayerConfig, space: Dims, window: list[int], strides: list[int]) -> Dims:
    padding = layer.settings.get("padding", "valid")
    if padding not in ("valid", "same", "causal"):
        return (None,) * len(space)
    axes = zip(space, window, strides, per_axis(layer, "dilation_rate"), strict=True)
    is_padded = padding != "valid"
    return tuple(
        shapes.windowed(size, width, stride, is_padded, dilation)
        for size, width, stride, dilation in axes
    )


@_rule("Conv#D SeparableConv#D DepthwiseConv#D LocallyConnected#D")
def _convolution(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    image = as_image(layer, inputs[0])
    space = _slide_window(
        layer, image.space, per_axis(layer, "kernel_size"), per_axis(layer, "strides")
    )
    if layer.kind.startswith("Depthwise"):
        channels = product([image.channels, layer.settings.get("depth_multiplier", 1)])
    else:
        channels = layer.settings["filters"]
    return image._replace(space=space, channels=channels).shape


@_rule("Conv#DTranspose")
def _transposed(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    image = as_image(layer, inputs[0])
    is_same = layer.settings.get("padding") == "same"
    settings = (per_axis(layer, name) for name in ("kernel_size", "strides", "dilation_rate"))
    extras = per_axis(layer, "output_padding", None)
    space = []
    for size, window, stride, dilation, extra in zip(image.space, *settings, extras, strict=True):
        # This is Keras's deconv_output_length, as an amount that is added to size * stride.
        window = (window - 1) * dilation + 1
        if extra is None:
            added = 0 if is_same else max(window - stride, 0)
        else:
            margin = window // 2 if is_same else 0
            added = window - 2 * margin - stride + extra
        space.append(None if size is None else size * stride + added)
    return image._replace(space=tuple(space), channels=layer.settings["filters"]).shape


@_rule("MaxPooling#D AveragePooling#D")
def _pooling(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    image = as_image(layer, inputs[0])
    window = per_axis(layer, "pool_size", 2)
    space = _slide_window(layer, image.space, window, per_axis(layer, "strides", window))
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
    image = as_image(layer, inputs[0])
    pads = layer.kind.startswith("Zero")
    margins = per_axis(layer, "padding" if pads else "cropping")
    # With one axis, a pair holds its two sides and not a margin for each axis.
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


@_rule("RandomHeight RandomWidth")
def _stretching(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    """Give the shape of a layer that acts only in training, and then resizes an axis at random."""
    shape = inputs[0]
    # These layers have no data format, and always take the channels to be last.
    axis = -3 if "Height" in layer.kind else -2
    return shapes.replaced(shape, axis, None) if shape else shape


@_rule("MaxNumBoundingBoxes")
def _bounding_boxes(layer: LayerConfig, inputs: Sequence[Shape]) -> list[Shape]:
    """Pad the boxes and their labels, and leave the images as they are."""
    # A dict of inputs is flattened by sorted key, so the two tensors of "bounding_boxes", which
    # are the boxes and their labels, come before "images".
    is_only_images = len(inputs) <= 1
    count = 0 if is_only_images else 2
    most = layer.settings["max_number"]
    padded = [shapes.replaced(shape, 1, most) if shape else shape for shape in inputs[:count]]
    return [*padded, *inputs[count:]]


@_rule("MelSpectrogram")
def _mel_spectrogram(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    *batch, samples = inputs[0] or (None, None)
    frames = None if samples is None else 1 + samples // layer.settings["sequence_stride"]
    return (*batch, layer.settings["num_mel_bins"], frames)


def _next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


@_rule("STFTSpectrogram")
def _spectrogram(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    settings = layer.settings
    is_first = layer.settings.get("data_format") == "channels_first"
    batch, *rest = of_rank(inputs[0], 3)
    samples, channels = reversed(rest) if is_first else rest
    window = settings["frame_length"]
    # By default the frames overlap by half. The 1 keeps a window of 1 from a stride of 0.
    stride = settings.get("frame_step") or window // 2 or 1
    frames = shapes.windowed(samples, window, stride, settings.get("padding") == "same")
    fft_length = settings.get("fft_length") or _next_power_of_two(window)
    bins = fft_length // 2 + 1
    if settings.get("mode") == "stft":
        # This mode gives the real parts and then the imaginary ones.
        bins *= 2
    if settings.get("expand_dims"):
        return Image((batch,), (frames, bins), channels, is_first).shape
    return Image((batch,), (frames,), product([bins, channels]), is_first).shape


@_rule("Flatten")
def _flatten(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    shape = inputs[0]
    return (shape[0], product(shape[1:])) if shape else (None, None)


@_rule("Reshape")
def _reshape(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    # `_flatten` always gives two sizes, so the `or ()` is only for mypy.
    batch, elements = _flatten(layer, inputs) or ()
    return (batch, *shapes.reshaped(elements, layer.settings["target_shape"]))


@_rule("Permute")
def _permute(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    order = [0, *layer.settings["dims"]]
    return tuple(of_rank(inputs[0], len(order))[axis] for axis in order)


@_rule("RepeatVector")
def _repeat(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    return shapes.inserted(of_rank(inputs[0], 2), 1, layer.settings["n"])


# CustomScaleLayer is the scaled sum in Keras's own InceptionResNetV2.
@_rule("Add Subtract Multiply Average Maximum Minimum CustomScaleLayer")
def _element_wise(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    """Broadcast the inputs as Keras does, which lines up the batch axes first."""
    known = [shape for shape in inputs if shape]
    if len(known) < len(inputs):
        return None
    batch_sizes = [shape[0] for shape in known]
    batch = next((size for size in batch_sizes if size not in (None, 1)), batch_sizes[0])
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
    """Return the axis that a Dot layer sums over in each of its two inputs."""
    axes = layer.settings["axes"]
    return axes if isinstance(axes, list) else [axes, axes]


@_rule("Dot")
def _dot(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    if inputs[0] is None or inputs[1] is None:
        return None
    first_axis, second_axis = dot_axes(layer)
    first_rest = shapes.replaced(inputs[0], first_axis)
    second_rest = shapes.replaced(inputs[1], second_axis)
    # The two inputs share their batch axis.
    sizes = (*first_rest, *second_rest[1:])
    # Where only the batch is left, Keras adds an axis of size 1.
    return sizes if len(sizes) > 1 else (*sizes, 1)


def _states(cell: LayerConfig, state: Dims) -> list[Shape]:
    return [state] * (2 if "LSTM" in cell.kind else 1)


def _with_states(layer: LayerConfig, states: list[Shape], steps: Size, axis: int) -> list[Shape]:
    """List a recurrent layer's outputs: its result, and its states if it returns those too."""
    # The result has the shape of the last cell's state. The `or ()` is only for mypy.
    last = states[-1] or ()
    result = shapes.inserted(last, axis, steps) if layer.settings.get("return_sequences") else last
    return [result, *states] if layer.settings.get("return_state") else [result]


@_rule("LSTM GRU SimpleRNN CuDNNLSTM CuDNNGRU RNN")
def _recurrent(layer: LayerConfig, inputs: Sequence[Shape]) -> list[Shape]:
    if not all(RECURRENT.fullmatch(cell.kind) for cell in layer.cells):
        return []
    time_axis, batch_axis = (0, 1) if layer.settings.get("time_major") else (1, 0)
    sizes = of_rank(inputs[0], 3)
    states: list[Shape] = []
    for cell in layer.cells:
        states += _states(cell, (sizes[batch_axis], cell.settings["units"]))
    return _with_states(layer, states, sizes[time_axis], time_axis)


@_rule("LSTMCell GRUCell SimpleRNNCell")
def _cell(layer: LayerConfig, inputs: Sequence[Shape]) -> list[Shape]:
    state = (of_rank(inputs[0], 2)[0], layer.settings["units"])
    return [state, *_states(layer, state)]


@_rule("StackedRNNCells")
def _stacked_cells(layer: LayerConfig, inputs: Sequence[Shape]) -> list[Shape]:
    if not all(RECURRENT.fullmatch(cell.kind) for cell in layer.cells):
        return []
    states: list[Shape] = []
    for cell in layer.cells:
        _output, *cell_states = _cell(cell, inputs)
        states += cell_states
    return [states[-1], *states]


@_rule("ConvLSTM#D")
def _convolutional_lstm(layer: LayerConfig, inputs: Sequence[Shape]) -> list[Shape]:
    # The input has a batch, time steps and channels besides its spatial axes.
    sizes = of_rank(inputs[0], spatial_rank(layer) + 3)
    time_axis = 1
    frame = shapes.replaced(sizes, time_axis)
    state = _convolution(layer, [frame]) or ()
    return _with_states(layer, _states(layer, state), sizes[time_axis], time_axis)


@_rule("Attention AdditiveAttention")
def _attention(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    query = inputs[0] or (None, None, None)
    value = inputs[1]
    features = value[-1] if value else None
    return (*query[:-1], features)


@_rule(*ATTENTION)
def _multi_head_attention(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    query = inputs[0]
    stated = layer.settings.get("output_shape")
    if query is None or not stated:
        return query
    return (*query[:-1], *(stated if isinstance(stated, list) else [stated]))


def attended_axes(layer: LayerConfig, rank: int) -> list[int]:
    """List the axes of the query over which attention runs. The others are like the batch."""
    stated = layer.settings.get("attention_axes")
    if stated is None:
        return list(range(1, rank - 1))
    # A negative axis counts from the end of the input, whose last axis holds the features.
    axes = stated if isinstance(stated, list) else [stated]
    return [shapes.axis_in(axis, rank) for axis in axes]


def _attention_scores(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    query, value = inputs[0], inputs[1]
    if query is None or value is None:
        return None
    if layer.kind not in ATTENTION:
        # Attention and AdditiveAttention have no heads.
        return (*query[:-1], value[-2])
    axes = attended_axes(layer, len(query))
    batch = (size for axis, size in enumerate(query[:-1]) if axis not in axes)
    heads = layer.settings.get("num_heads") or layer.settings["num_query_heads"]
    return (*batch, heads, *(query[axis] for axis in axes), *(value[axis] for axis in axes))


@_rule("HashedCrossing")
def _crossing(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    shape = inputs[0]
    if layer.settings.get("output_mode", "int") == "int" or not shape:
        return shape
    return (shape[0], layer.settings["num_bins"])


@_rule("StringLookup IntegerLookup Hashing Discretization CategoryEncoding TextVectorization")
def _encoding(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    settings = layer.settings
    shape = inputs[0]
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
        name = "max_tokens" if settings.get("pad_to_max_tokens") else "vocabulary_size"
        width = settings.get(name)
    # No layer gives an output without columns, so a stored width of 0 tells nothing.
    width = width or None
    if mode != "one_hot":
        # Keras reads a vector as one example, so the batch axis is lost. That is left unknown.
        return (*shape[:-1], width) if len(shape) > 1 else None
    # An unknown last size may be 1, so even the rank of the result is unknown.
    if len(shape) > 1 and shape[-1] is None:
        return None
    # A last axis of one is taken for a column of single values, and is replaced.
    if len(shape) > 1 and shape[-1] == 1:
        return (*shape[:-1], width)
    return (*shape, width)


@_rule("Lambda")
def _lambda(layer: LayerConfig, inputs: Sequence[Shape]) -> Shape:
    stated = as_shape(layer.settings.get("output_shape"))
    if stated is None:
        return None
    batch = inputs[0][0] if inputs[0] else None
    return (batch, *stated)


def output_dtype(layer: LayerConfig) -> str:
    """Return the element type that a layer gives, or "" if its settings do not tell."""
    if layer.kind in (
        "StringLookup",
        "IntegerLookup",
        "Hashing",
        "HashedCrossing",
        "Discretization",
        "TextVectorization",
    ):
        if layer.settings.get("invert"):
            return "string" if layer.kind == "StringLookup" else "int64"
        return "int64" if layer.settings.get("output_mode", "int") == "int" else ""
    return "" if layer.kind == "Lambda" or layer.is_op else layer.dtype
