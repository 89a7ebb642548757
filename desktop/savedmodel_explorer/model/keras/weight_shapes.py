"""Rules that give the weights that a built-in layer needs, and the work that it does with them."""

import re
from collections.abc import Sequence

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.keras.output_shapes import (
    as_image,
    attended_axes,
    dot_axes,
    has_rule,
    per_axis,
    spatial_rank,
)
from savedmodel_explorer.model.keras.weight_names import (
    ATTENTION,
    CONVOLUTION,
    RECURRENT,
    has_packed_weights,
    weight_order,
)
from savedmodel_explorer.model.shapes import Dims, Size, product

_GATES = {"LSTM": 4, "GRU": 3, "SimpleRNN": 1}
_TIME_AXIS = 1
_MAY_STORE_WEIGHTS = re.compile(
    "RNN|StackedRNNCells|QuantizeLayer|.*Lookup|TextVectorization|Discretization"
)
"""Matches the classes that have no fixed list of weights, but may store some."""
_SCALED_NORMALIZATION = re.compile("((Sync)?Batch|Layer|Group|RMS)Normalization")
"""Matches the classes whose weights all have the shape of the axes that they normalize."""


def _last(shape: Shape) -> Size:
    return shape[-1] if shape else None


def _convolution(layer: LayerConfig, shape: Shape) -> dict[str, Shape]:
    settings = layer.settings
    window = per_axis(layer, "kernel_size")
    channels = as_image(layer, shape).channels
    filters = settings.get("filters")
    multiplier = settings.get("depth_multiplier", 1)
    depthwise = (*window, channels, multiplier)
    widened = product([channels, multiplier])
    if layer.kind.startswith("Depthwise"):
        # Keras 2 and 3 name this kernel differently, and `needed_weights` picks one of the names.
        return {"kernel": depthwise, "depthwise_kernel": depthwise, "bias": (widened,)}
    if layer.kind.startswith("Separable"):
        unit_window = [1] * len(window)
        pointwise = (*unit_window, widened, filters)
        return {"depthwise_kernel": depthwise, "pointwise_kernel": pointwise, "bias": (filters,)}
    if layer.kind.endswith("Transpose"):
        return {"kernel": (*window, filters, channels), "bias": (filters,)}
    per_group = shapes.exact_quotient(channels, settings.get("groups", 1))
    return {"kernel": (*window, per_group, filters), "bias": (filters,)}


def _recurrent(layer: LayerConfig, shape: Shape) -> dict[str, Shape]:
    settings = layer.settings
    if layer.kind.startswith("Conv"):
        window = per_axis(layer, "kernel_size")
        units = settings["filters"]
        # A frame is the input without its time axis.
        frame = shapes.replaced(shape, _TIME_AXIS) if shape else shape
        width = as_image(layer, frame).channels
    else:
        window = []
        units = settings["units"]
        width = _last(shape)
    gates = units * next(count for name, count in _GATES.items() if name in layer.kind)
    # CuDNN layers, and a GRU that resets after, keep separate biases for input and state.
    bias: Shape = (2, gates) if settings.get("reset_after") else (gates,)
    return {
        "kernel": (*window, width, gates),
        "recurrent_kernel": (*window, units, gates),
        "bias": (2 * gates,) if layer.kind.startswith("CuDNN") else bias,
    }


def _attention(layer: LayerConfig, inputs: Sequence[Shape], output: Shape) -> dict[str, Shape]:
    settings = layer.settings
    heads = settings.get("num_heads") or settings["num_query_heads"]
    shared_heads = settings.get("num_key_value_heads") or heads
    key_size = settings.get("key_dim") or settings["head_dim"]
    value_size = settings.get("value_dim") or key_size
    # A missing key is the value, and a missing value is the query.
    query = _last(inputs[0])
    value = _last(inputs[1]) if len(inputs) > 1 else query
    key = _last(inputs[2]) if len(inputs) > 2 else value
    # The projected axes of the output start where the query has its features.
    result = output[len(inputs[0]) - 1 :] if output and inputs[0] else (None,)
    kernels: dict[str, Dims] = {
        "query": (query, heads, key_size),
        "key": (key, shared_heads, key_size),
        "value": (value, shared_heads, value_size),
        "attention_output": (heads, value_size, *result),
    }
    needed: dict[str, Shape] = {f"{name}/kernel": sizes for name, sizes in kernels.items()}
    if settings.get("use_bias", True):
        needed |= {f"{name}/bias": sizes[1:] for name, sizes in kernels.items()}
        needed["attention_output/bias"] = result
    return needed


def _sizes_by_letter(term: str, shape: Shape) -> dict[str, Size]:
    """Pair the letters of one side of an equation with a shape's sizes, past any ellipsis."""
    letters, sizes = term.strip("."), shape or ()
    if term.endswith("..."):
        return dict(zip(letters, sizes, strict=False))
    return dict(zip(reversed(letters), reversed(sizes), strict=False))


def _einsum_kernel(layer: LayerConfig, shape: Shape, output: Shape) -> Shape:
    """Give each letter of the kernel the size that it has in the input, or else in the output."""
    input_term, kernel_letters, output_term = re.split(",|->", layer.settings["equation"])
    sizes = _sizes_by_letter(output_term, output) | _sizes_by_letter(input_term, shape)
    return tuple(map(sizes.get, kernel_letters))


def _cells(layer: LayerConfig, shape: Shape) -> dict[str, Shape] | None:
    """List the weights of a stack of cells, each of which takes what the one before gives."""
    needed: dict[str, Shape] = {}
    for cell in layer.cells:
        if not RECURRENT.fullmatch(cell.kind):
            return None
        scope = f"{cell.name}/" if len(layer.cells) > 1 else ""
        own = needed_weights(cell, [shape], None) or {}
        needed |= {scope + name: sizes for name, sizes in own.items()}
        shape = (None, cell.settings["units"])
    return needed


def _normalization(layer: LayerConfig, shape: Dims) -> Shape:
    axis = layer.settings.get("axis", -1)
    stated = axis if isinstance(axis, list) else [axis]
    axes = sorted(shapes.axis_in(number, len(shape)) for number in stated)
    # Over several axes, a batch normalization's weights have the input's rank, and not this shape.
    if len(axes) > 1 and layer.kind.endswith("BatchNormalization"):
        return None
    return tuple(shape[axis] for axis in axes)


def has_no_weights(kind: str) -> bool:
    """Say whether a built-in class never stores weights. Lookups may store their tables."""
    may_store = _MAY_STORE_WEIGHTS.fullmatch(kind)
    has_weights = kind in ATTENTION or weight_order(kind, {}) is not None
    return has_rule(kind) and not may_store and not has_weights


def needed_weights(
    layer: LayerConfig, inputs: Sequence[Shape], output: Shape
) -> dict[str, Shape] | None:
    """Give the shapes of a layer's weights by name, or None if its class's are not known."""
    kind = layer.kind
    settings = layer.settings
    shape = inputs[0]
    if kind in ATTENTION:
        return _attention(layer, inputs, output)
    if kind in ("RNN", "StackedRNNCells"):
        return _cells(layer, shape)
    if (names := weight_order(kind, settings)) is None:
        return {} if has_no_weights(kind) else None
    known: dict[str, Shape] = {}
    if kind == "Dense":
        known = {"kernel": (_last(shape), settings["units"]), "bias": (settings["units"],)}
    elif kind == "EinsumDense":
        known = {"kernel": _einsum_kernel(layer, shape, output)}
    elif kind in ("Embedding", "ReversibleEmbedding"):
        table = (settings["input_dim"], settings["output_dim"])
        known = {"embeddings": table, "reverse_embeddings": table[::-1]}
    elif kind == "PReLU" and shape:
        shared = settings.get("shared_axes") or ()
        alpha = tuple(1 if axis in shared else shape[axis] for axis in range(1, len(shape)))
        known = {"alpha": alpha}
    elif CONVOLUTION.fullmatch(kind):
        known = _convolution(layer, shape)
    elif RECURRENT.fullmatch(kind):
        known = _recurrent(layer, shape)
    elif _SCALED_NORMALIZATION.fullmatch(kind) and shape:
        known = dict.fromkeys(names, _normalization(layer, shape))
    if has_packed_weights(settings):
        return dict.fromkeys(names)
    return {name: known.get(name) for name in names}


def multiply_adds(layer: LayerConfig, inputs: Sequence[Shape], output: Shape) -> Size:
    """Count the multiply-adds for one example, in one call of a built-in layer."""
    kind = layer.kind
    shape = inputs[0]
    # The sum over kernels below would miss the work of a Lambda's code or a Fourier transform,
    # and `needed_weights` does not know the kernel of a locally connected layer.
    if not has_rule(kind) or kind in ("Lambda", "MelSpectrogram") or kind.startswith("Local"):
        return None
    # It does not know the kernels of the next two either, but their settings give the cost.
    if kind == "TernaryDense":
        return product([*shape[1:], layer.settings["units"]]) if shape else None
    if kind == "RandomFourierFeatures":
        return product([_last(shape), layer.settings["output_dim"]])
    # A lookup adds an axis, so equal ranks mean the reverse call, which is a matrix product.
    if kind == "ReversibleEmbedding" and shape and output and len(shape) == len(output):
        return product([*output[1:], shape[-1]])
    needed = needed_weights(layer, inputs, output) or {}
    kernels = {name: product(sizes) for name, sizes in needed.items() if name.endswith("kernel")}
    per_position = shapes.total(kernels.values())
    # A kernel is applied at each position between the batch axis and the features.
    positions = product(shape[1:-1]) if shape else None
    if layer.settings.get("time_major"):
        positions = shape[0] if shape else None
    if kind in ATTENTION:
        return _attention_cost(layer, inputs, kernels, needed)
    if kind in ("Attention", "AdditiveAttention"):
        return _plain_attention_cost(layer, inputs)
    if kind == "Dot":
        if not shape or not output:
            return None
        summed_axis = dot_axes(layer)[0]
        return product([*output[1:], shape[summed_axis]])
    if kind == "EinsumDense":
        one_example = (1, *shape[1:]) if shape else shape
        operands = [one_example, needed.get("kernel")]
        return shapes.einsum(layer.settings["equation"], operands).multiply_adds
    if kind.startswith("ConvLSTM"):
        image_rank = spatial_rank(layer) + 1
        # This drops the time axis, which the output has only with return_sequences.
        frame = (output[0], *output[-image_rank:]) if output else output
        time_steps = shape[_TIME_AXIS] if shape else None
        positions = product([time_steps, *as_image(layer, frame).space])
    elif CONVOLUTION.fullmatch(kind):
        # A transposed convolution applies its kernel once for each position of its input.
        image = as_image(layer, shape if kind.endswith("Transpose") else output)
        # Only the first batch axis counts examples. Any others lie within one example.
        positions = product([*image.batch[1:], *image.space])
    return product([per_position, positions])


def _plain_attention_cost(layer: LayerConfig, inputs: Sequence[Shape]) -> Size:
    """Count the multiply-adds of an attention layer that has no projections."""
    query = inputs[0] or (None, None, None)
    value = inputs[1] or (None, None, None)
    scores_by_dot = layer.kind == "Attention" and layer.settings.get("score_mode", "dot") == "dot"
    # Only a dot product multiplies and adds to get a score. Every kind then weighs the values.
    per_score = query[-1] if scores_by_dot else 0
    per_pair = shapes.total([per_score, value[-1]])
    return product([*query[1:-1], value[-2], per_pair])


def _attention_cost(
    layer: LayerConfig, inputs: Sequence[Shape], kernels: dict[str, Size], needed: dict[str, Shape]
) -> Size:
    """Count the multiply-adds of multi-head attention: its projections, scores and sums."""
    query = inputs[0]
    value = inputs[1] if len(inputs) > 1 else query
    if not query or not value:
        return None
    queries, values = product(query[1:-1]), product(value[1:-1])
    attended = product(value[axis] for axis in attended_axes(layer, len(query)))
    # These kernels always have three sizes, so the `or ()` is only for mypy.
    _, heads, key_size = needed["query/kernel"] or ()
    _, _, value_size = needed["value/kernel"] or ()
    per_query = shapes.total([kernels["query/kernel"], kernels["attention_output/kernel"]])
    per_value = shapes.total([kernels["key/kernel"], kernels["value/kernel"]])
    return shapes.total(
        [
            product([queries, per_query]),
            product([values, per_value]),
            product([queries, attended, heads, shapes.total([key_size, value_size])]),
        ]
    )
