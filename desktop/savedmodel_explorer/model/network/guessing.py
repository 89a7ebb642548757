"""Guess the class of a layer from its weights and ops, where the file names none."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model.flow.step import Step
from savedmodel_explorer.model.keras.weight_names import group_name
from savedmodel_explorer.model.network.layer import Layer, every_layer
from savedmodel_explorer.model.ops.view import LOOP_OPS
from savedmodel_explorer.model.shapes import MISFIT, Dims

_ACTIVATIONS = {
    "Relu",
    "Relu6",
    "Elu",
    "Selu",
    "LeakyRelu",
    "Sigmoid",
    "Tanh",
    "Softmax",
    "Softplus",
}
_CLASS_BY_WINDOW_OP = {
    "DepthwiseConv2dNative": "DepthwiseConv2D",
    "Conv2DBackpropInput": "Conv2DTranspose",
    "Conv3DBackpropInputV2": "Conv3DTranspose",
    "Conv2D": "Conv2D",
    "Conv3D": "Conv3D",
    "MaxPool": "MaxPooling2D",
    "MaxPool3D": "MaxPooling3D",
    "AvgPool": "AveragePooling2D",
    "AvgPool3D": "AveragePooling3D",
}
_CLASS_BY_WEIGHTED_OP = {
    "MatMul": "Dense",
    "BatchMatMulV2": "Dense",
    "Einsum": "EinsumDense",
    "GatherV2": "Embedding",
    "Gather": "Embedding",
    "ResourceGather": "Embedding",
}
_CLASS_BY_MERGING_OP = {
    "Add": "Add",
    "AddV2": "Add",
    "AddN": "Add",
    "Sub": "Subtract",
    "Mul": "Multiply",
}
_CLASS_BY_SOLE_OP = {
    "ConcatV2": "Concatenate",
    "Pad": "ZeroPadding2D",
    "Reshape": "Reshape",
    "Transpose": "Permute",
    "ResizeBilinear": "Resizing",
    "Mean": "GlobalAveragePooling2D",
    "Max": "GlobalMaxPooling2D",
}
_HELPER_OPS = {"Identity", "Cast", "Shape", "StridedSlice", "Pack", "Prod"}
"""The ops that copy or work out shapes, which any class of layer may have."""
_SWISH_AND_GELU_OPS = {
    "Sigmoid",
    "Erf",
    "Erfc",
    "Tanh",
    "Mul",
    "AddV2",
    "RealDiv",
    "Neg",
    "Pow",
    "IdentityN",  # tf.nn.swish has a custom gradient, which adds this op.
}
_CLASS_BY_KERNEL_RANK = {2: "Dense", 3: "Conv1D", 4: "Conv2D", 5: "Conv3D"}
_CLASS_BY_GATE_COUNT = {4: "LSTM", 3: "GRU", 1: "SimpleRNN"}
_CELL = re.compile(r"(lstm|gru|simple_rnn|conv_lstm)_cell(_[0-9]+)*")
"""Matches the name that Keras gives to the cell of a recurrent layer, such as lstm_cell_1."""
_BATCH_NORM_NAMES = {"gamma", "beta", "moving_mean", "moving_variance"}
_NON_SPATIAL_AXES = 2
"""An image has a batch and channels besides its space, and a kernel has channels in and out."""


def _shapes_by_base_name(layer: Layer) -> dict[str, Shape]:
    # Keras 3 keeps some weights in private attributes, such as _kernel.
    return {
        weight.name.rpartition("/")[2].lstrip("_"): weight.shape for weight in layer.own_weights
    }


def _class_by_weights(layer: Layer) -> str:
    """Guess one of the few classes that the names of their weights give away, or return ""."""
    named = _shapes_by_base_name(layer)
    recurrent = named.get("recurrent_kernel")
    if recurrent and len(recurrent) == 2:
        units, gate_units = recurrent
        if units:
            return _CLASS_BY_GATE_COUNT.get((gate_units or 0) // units, "")
    # If two weights share a base name, this is no single layer of the classes below.
    if len(named) < len(layer.own_weights):
        return ""
    if "pointwise_kernel" in named:
        spatial_rank = len(named["pointwise_kernel"] or ()) - _NON_SPATIAL_AXES
        return f"SeparableConv{spatial_rank}D"
    if "moving_mean" in named and named.keys() <= _BATCH_NORM_NAMES:
        return "BatchNormalization"
    if named.keys() == {"gamma", "beta"}:
        return "LayerNormalization"
    return "Embedding" if named.keys() == {"embeddings"} else ""


def _class_by_kernel(layer: Layer) -> str:
    """Guess the class from the rank of a lone kernel, for a layer that has no ops to go by."""
    named = _shapes_by_base_name(layer)
    if "kernel" not in named or named.keys() - {"kernel", "bias"}:
        return ""
    if len(named) < len(layer.own_weights):
        return ""
    # Dense and the convolutions have a vector for a bias, whereas an EinsumDense may have more.
    if len(named.get("bias") or ()) > 1:
        return ""
    return _CLASS_BY_KERNEL_RANK.get(len(named["kernel"] or ()), "")


def _kernel_shape(layer: Layer) -> Dims:
    """Return the shape of the weight that has the most axes."""
    return max((weight.shape or () for weight in layer.own_weights), key=len, default=())


def _attention_class(parts: list[Layer]) -> str:
    """Name the attention class whose four projections these layers are, or return "".

    The kernels of query, key and value are (features, heads, head size), and the output's is
    (heads, head size, ...). Key and value may have fewer heads than the query.
    """
    kernels = [_kernel_shape(part) for part in parts]
    if len(kernels) != 4 or any(len(kernel) < 3 for kernel in kernels):
        return ""
    for position, output in enumerate(kernels):
        projections = kernels[:position] + kernels[position + 1 :]
        if any(len(kernel) != 3 for kernel in projections):
            continue
        head_counts = sorted((heads or 0 for _, heads, _ in projections), reverse=True)
        query_heads, key_heads, value_heads = head_counts
        head_sizes = [size for _, _, size in projections]
        output_heads, output_head_size = output[:2]
        fits_output = query_heads == output_heads and output_head_size in head_sizes
        if key_heads == value_heads and fits_output:
            return "MultiHeadAttention" if query_heads == key_heads else "GroupQueryAttention"
    return ""


def _is_cell(layer: Layer) -> bool:
    """Say whether a layer is the cell in which Keras keeps a recurrent layer's weights."""
    if layer.name == "cell":
        return "recurrent_kernel" in _shapes_by_base_name(layer)
    if not _CELL.fullmatch(layer.name):
        return False
    scope_and_name = [layer.name, "recurrent_kernel"]
    return any(weight.name.split("/")[-2:] == scope_and_name for weight in layer.own_weights)


def _reverses(layer: Layer) -> bool:
    return any(step.kind.startswith("Reverse") for step in layer.steps)


def _run_both_ways(first: Layer, second: Layer) -> bool:
    """Say whether two recurrent layers read one sequence in opposite directions."""
    if not first.steps:
        # Keras itself gives these prefixes, and without ops they are all there is to go by.
        return {part.name.partition("_")[0] for part in (first, second)} == {"forward", "backward"}
    return first.inputs == second.inputs and _reverses(first) != _reverses(second)


def _class_by_parts(layer: Layer) -> str:
    """Guess a parent's class from its inner layers, and absorb those that Keras does not list."""
    real = [inner for inner in layer.layers if not inner.is_op]
    parts = [inner for inner in real if inner.weights]
    if layer.own_weights or any(part.layers for part in parts):
        return ""
    if len(parts) == 2 and all(part.class_name in _CLASS_BY_GATE_COUNT.values() for part in parts):
        return "Bidirectional" if _run_both_ways(*parts) else ""
    # Attention has at most two inner layers without weights: its softmax and its dropout.
    weightless_count = len(real) - len(parts)
    guess = _attention_class(parts) if weightless_count <= 2 else ""
    if len(parts) == 1 and _is_cell(parts[0]):
        guess = parts[0].class_name
    if guess:
        layer.own_weights = layer.weights
        layer.layers = []
        layer.results = {}
        layer.inlets = {}
    return guess


def _normalization_class(layer: Layer, measures_its_input: bool) -> str:
    """Guess a normalization by its number of equal vectors, since a frozen graph names none."""
    sizes = [weight.shape for weight in layer.own_weights]
    if len(set(sizes)) != 1 or len(sizes[0] or ()) != 1:
        return ""
    if measures_its_input:
        return "LayerNormalization" if len(sizes) == 2 else ""
    # Beside its two statistics, a batch normalization may have only one of gamma and beta.
    return "BatchNormalization" if len(sizes) in (3, 4) else ""


def _class_of_single_op(classes: dict[str, str], kinds: Counter[str]) -> str:
    """Return the class for the first op in a table that occurs exactly once, or ""."""
    return next((name for kind, name in classes.items() if kinds[kind] == 1), "")


def _class_by_ops(layer: Layer, kinds: Counter[str]) -> str:
    """Guess the class from how many ops of each kind a layer runs, or return ""."""
    working = kinds.keys() - _HELPER_OPS
    feeds = layer.calls[0] if layer.calls else []
    rank_in = len(feeds[0].type.shape or ()) if feeds else 0
    rank_out = len(layer.outputs[0].shape or ()) if layer.outputs else 0
    # No class below has a loop. Enter begins one in TensorFlow 1's form.
    if any(kind in LOOP_OPS or kind == "Enter" for kind in kinds):
        return ""
    if {"DepthwiseConv2dNative", "Conv2D"} <= working:
        return "SeparableConv2D"
    if guess := _class_of_single_op(_CLASS_BY_WINDOW_OP, kinds):
        # Keras runs a 1D layer as a 2D op, so only the output's rank tells them apart.
        return guess.replace("2D", "1D") if rank_out == 3 else guess
    if layer.own_weights:
        if any(kind.startswith("FusedBatchNorm") for kind in kinds):
            return "BatchNormalization"
        if "Rsqrt" in kinds and (guess := _normalization_class(layer, "Mean" in kinds)):
            return guess
        return _class_of_single_op(_CLASS_BY_WEIGHTED_OP, kinds)
    # Swish and GELU are written out in arithmetic.
    has_curve = not working.isdisjoint({"Sigmoid", "Erf", "Erfc", "Tanh"})
    if has_curve and working <= _SWISH_AND_GELU_OPS and len(feeds) == 1:
        return "Activation"
    if len(working) != 1:
        return ""
    (kind,) = working
    if kind in _ACTIVATIONS:
        return "Activation"
    if kind in _CLASS_BY_MERGING_OP:
        return _CLASS_BY_MERGING_OP[kind] if len(feeds) > 1 else ""
    if kind == "Reshape" and rank_out == 2:
        return "Flatten"
    guess = _CLASS_BY_SOLE_OP.get(kind, "")
    if "2D" in guess and rank_in not in (3, 4):
        return ""
    return guess.replace("2D", f"{rank_in - _NON_SPATIAL_AXES}D")


def _guess_settings(layer: Layer, ops: Sequence[Step]) -> dict[str, Any]:
    """Read the window, the strides and the activation from a layer's ops."""
    settings: dict[str, Any] = {}
    digit = re.search("([123])D", layer.class_name)
    sliding = next((op for op in ops if op.kind in _CLASS_BY_WINDOW_OP), None)
    if digit and sliding:
        spatial_rank = int(digit[1])
        channels_first = (sliding.attribute("data_format") or b"").startswith(b"NC")
        # Count from the end, since a 1D layer's 2D op has an extra axis before the real one.
        space = slice(-spatial_rank, None) if channels_first else slice(-spatial_rank - 1, -1)
        weight_shapes = (weight.shape or () for weight in layer.own_weights)
        kernel = next((shape for shape in weight_shapes if len(shape) > _NON_SPATIAL_AXES), None)
        if kernel:
            settings["kernel_size"] = list(kernel[:-_NON_SPATIAL_AXES])
        elif window := sliding.attribute("ksize"):
            settings["pool_size"] = window[space]
        settings["strides"] = sliding.attribute("strides")[space]
    last = next((op.kind for op in reversed(ops) if op.kind != "Identity"), "")
    if last in _ACTIVATIONS and sum(op.kind in _ACTIVATIONS for op in ops) == 1:
        # `group_name` serves only to spell the op in snake case: LeakyRelu becomes leaky_relu.
        settings["activation"] = group_name(last)
    return settings


def _guess_class(layer: Layer, steps: Sequence[Step]) -> str:
    if layer.layers:
        return _class_by_parts(layer)
    if not steps:
        return _class_by_weights(layer) or _class_by_kernel(layer)
    return _class_by_weights(layer) or _class_by_ops(layer, Counter(step.kind for step in steps))


def guess_classes(model: Layer) -> None:
    """Guess for every layer that has no class, the innermost first."""
    outermost_first = [layer for _, layer in every_layer(model.layers)]
    for layer in jobs.each(reversed(outermost_first)):
        if not layer.class_name:
            steps = layer.steps
            layer.class_name = _guess_class(layer, steps)
            layer.is_guessed = bool(layer.class_name)
            if steps and not layer.layers:
                # A damaged op may lack its strides, and the layer then has no settings.
                with suppress(*MISFIT):
                    layer.settings = _guess_settings(layer, steps)
