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
    weight_order,
)
from savedmodel_explorer.model.shapes import Dims, Size, product

_GATES = {"LSTM": 4, "GRU": 3, "SimpleRNN": 1}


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
        return {"kernel": depthwise, "depthwise_kernel": depthwise, "bias": (widened,)}
    if layer.kind.startswith("Separable"):
        pointwise = (*[1] * len(window), widened, filters)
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
        frame = shapes.replaced(shape, 1) if shape else shape
        width = as_image(layer, frame).channels
    else:
        window = []
        units = settings["units"]
        width = _last(shape)
    gates = units * next(count for name, count in _GATES.items() if name in layer.kind)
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
    query, value, key = (_last(shape) for shape in (*inputs, inputs[-1], inputs[-1])[:3])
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


def _einsum_kernel(layer: LayerConfig, shape: Shape, output: Shape) -> Shape:
    given, kernel, result = (
        term.strip(".") for term in re.split(",|->", layer.settings["equation"])
    )
    sizes = dict(zip(reversed(result), reversed(output or ()), strict=False))
    sizes |= zip(reversed(given), reversed(shape or ()), strict=False)
    return tuple(map(sizes.get, kernel))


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
    axes = sorted(shapes.axis_in(n, len(shape)) for n in stated)
    if len(axes) > 1 and layer.kind.endswith("BatchNormalization"):
        return None
    return tuple(shape[axis] for axis in axes)


def has_no_weights(kind: str) -> bool:
    """Say whether a built-in class never stores weights. Lookups may store their tables."""
    may_store = re.match("RNN|Stacked|Quantize|Reversible|.*Lookup|Text|Discr", kind)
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
        known = {"alpha": tuple(1 if n in shared else shape[n] for n in range(1, len(shape)))}
    elif CONVOLUTION.fullmatch(kind):
        known = _convolution(layer, shape)
    elif RECURRENT.fullmatch(kind):
        known = _recurrent(layer, shape)
    elif re.fullmatch("((Sync)?Batch|Layer|Group|RMS)Normalization", kind) and shape:
        known = dict.fromkeys(names, _normalization(layer, shape))
    # A kernel of four-bit numbers is stored in another shape.
    return {name: None if "g_idx" in names else known.get(name) for name in names}


def multiply_adds(layer: LayerConfig, inputs: Sequence[Shape], output: Shape) -> Size:
    """Count the multiply-adds for one example, in one call of a built-in layer."""
    kind = layer.kind
    shape = inputs[0]
    if not has_rule(kind) or kind in ("Lambda", "MelSpectrogram") or kind.startswith("Local"):
        return None
    if kind == "TernaryDense":
        return product([*shape[1:], layer.settings["units"]]) if shape else None
    if kind == "RandomFourierFeatures":
        return product([_last(shape), layer.settings["output_dim"]])
    if kind == "ReversibleEmbedding" and shape and output and len(shape) == len(output):
        return product([*output[1:], shape[-1]])
    needed = needed_weights(layer, inputs, output) or {}
    kernels = {name: product(sizes) for name, sizes in needed.items() if name.endswith("kernel")}
    each_place = shapes.total(kernels.values())
    positions = product(shape[1:-1]) if shape else None
    if layer.settings.get("time_major"):
        positions = shape[0] if shape else None
    if kind in ATTENTION:
        return _attention_cost(layer, inputs, kernels, needed)
    if kind in ("Attention", "AdditiveAttention"):
        query, value = shape or (None,) * 3, inputs[1] or (None,) * 3
        is_product = kind == "Attention" and layer.settings.get("score_mode", "dot") == "dot"
        return product(
            [*query[1:-1], value[-2], shapes.total([query[-1] if is_product else 0, value[-1]])]
        )
    if kind == "Dot":
        return product([*output[1:], shape[dot_axes(layer)[0]]]) if shape and output else None
    if kind == "EinsumDense":
        one_example = (1, *shape[1:]) if shape else shape
        operands = [one_example, needed["kernel"]]
        return shapes.einsum(layer.settings["equation"], operands).multiply_adds
    if kind.startswith("ConvLSTM"):
        frame = (output[0], *output[-spatial_rank(layer) - 1 :]) if output else output
        positions = product([shape[1] if shape else None, *as_image(layer, frame).space])
    elif CONVOLUTION.fullmatch(kind):
        image = as_image(layer, shape if kind.endswith("Transpose") else output)
        positions = product([*image.batch[1:], *image.space])
    return product([each_place, positions])


def _attention_cost(
    layer: LayerConfig, inputs: Sequence[Shape], kernels: dict[str, Size], needed: dict[str, Shape]
) -> Size:
    query, value = inputs[0], inputs[min(1, len(inputs) - 1)]
    if not query or not value:
        return None
    queries, values = product(query[1:-1]), product(value[1:-1])
    attended = product(value[axis] for axis in attended_axes(layer, len(query)))
    _, heads, key_size = needed["query/kernel"] or ()
    value_size = (needed["value/kernel"] or ())[2]
    per_query = shapes.total([kernels["query/kernel"], kernels["attention_output/kernel"]])
    per_value = shapes.total([kernels["key/kernel"], kernels["value/kernel"]])
    return shapes.total(
        [
            product([queries, per_query]),
            product([values, per_value]),
            product([queries, attended, heads, shapes.total([key_size, value_size])]),
        ]
    )
