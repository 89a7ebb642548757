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
_BY_OP = {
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
_WITH_WEIGHTS = {
    "MatMul": "Dense",
    "BatchMatMulV2": "Dense",
    "Einsum": "EinsumDense",
    "GatherV2": "Embedding",
    "Gather": "Embedding",
    "ResourceGather": "Embedding",
}
_MERGING = {"Add": "Add", "AddV2": "Add", "AddN": "Add", "Sub": "Subtract", "Mul": "Multiply"}
_ALONE = {
    "ConcatV2": "Concatenate",
    "Pad": "ZeroPadding2D",
    "Reshape": "Reshape",
    "Transpose": "Permute",
    "ResizeBilinear": "Resizing",
    "Mean": "GlobalAveragePooling2D",
    "Max": "GlobalMaxPooling2D",
}
_SHAPE_WORK = {"Identity", "Cast", "Shape", "StridedSlice", "Pack", "Prod"}
_WRITTEN_OUT = {
    "Sigmoid",
    "Erf",
    "Erfc",
    "Tanh",
    "Mul",
    "AddV2",
    "RealDiv",
    "Neg",
    "Pow",
    "IdentityN",
}
_KERNEL_RANKS = {2: "Dense", 3: "Conv1D", 4: "Conv2D", 5: "Conv3D"}
_CELL = re.compile(r"(lstm|gru|simple_rnn|conv_lstm)_cell(_[0-9]+)*")
_RECURRENT = {4: "LSTM", 3: "GRU", 1: "SimpleRNN"}


def _by_last_name(layer: Layer) -> dict[str, Shape]:
    return {w.name.rpartition("/")[2].lstrip("_"): w.shape for w in layer.own_weights}


def _class_by_weights(layer: Layer) -> str:
    """Only these classes have weights whose names give them away."""
    named = _by_last_name(layer)
    if (recurrent := named.get("recurrent_kernel")) and len(recurrent) == 2 and recurrent[0]:
        return _RECURRENT.get((recurrent[1] or 0) // recurrent[0], "")
    if len(named) < len(layer.own_weights):
        return ""
    if "pointwise_kernel" in named:
        return f"SeparableConv{len(named['pointwise_kernel'] or ()) - 2}D"
    if "moving_mean" in named and named.keys() <= {
        "gamma",
        "beta",
        "moving_mean",
        "moving_variance",
    }:
        return "BatchNormalization"
    if named.keys() == {"gamma", "beta"}:
        return "LayerNormalization"
    return "Embedding" if named.keys() == {"embeddings"} else ""


def _class_by_kernel(layer: Layer) -> str:
    """Without ops, the rank of a lone kernel is all there is to go by."""
    named = _by_last_name(layer)
    if "kernel" not in named or named.keys() - {"kernel", "bias"}:
        return ""
    if len(named) < len(layer.own_weights) or len(named.get("bias") or ()) > 1:
        return ""
    return _KERNEL_RANKS.get(len(named["kernel"] or ()), "")


def _kernel(layer: Layer) -> Dims:
    return max((weight.shape or () for weight in layer.own_weights), key=len, default=())


def _attention_class(parts: list[Layer]) -> str:
    """Keras's attention projects three inputs onto heads, and the heads onto its output."""
    kernels = [_kernel(part) for part in parts]
    if len(kernels) != 4 or any(len(kernel) < 3 for kernel in kernels):
        return ""
    for position, output in enumerate(kernels):
        others = kernels[:position] + kernels[position + 1 :]
        heads = sorted((kernel[1] or 0 for kernel in others), reverse=True)
        are_projections = all(len(kernel) == 3 for kernel in others) and heads[1] == heads[2]
        if are_projections and heads[0] == output[0] and output[1] in (k[2] for k in others):
            return "MultiHeadAttention" if heads[0] == heads[1] else "GroupQueryAttention"
    return ""


def _is_cell(layer: Layer) -> bool:
    """Keras keeps a recurrent layer's weights in a cell, to which it gives a name of its own."""
    names = (weight.name.split("/")[-2:] for weight in layer.own_weights)
    has_them = any(steps[-1] == "recurrent_kernel" and steps[0] == layer.name for steps in names)
    is_attribute = layer.name == "cell" and "recurrent_kernel" in _by_last_name(layer)
    return is_attribute or (has_them and bool(_CELL.fullmatch(layer.name)))


def _run_both_ways(first: Layer, second: Layer) -> bool:
    if not first.steps:
        # Keras itself gives these prefixes, and without ops they are all there is to go by.
        return {part.name.partition("_")[0] for part in (first, second)} == {"forward", "backward"}
    reverses = {any(s.kind.startswith("Reverse") for s in part.steps) for part in (first, second)}
    return first.inputs == second.inputs and reverses == {False, True}


def _class_by_parts(layer: Layer) -> str:
    """Name a parent, and take in the parts that Keras does not list as layers."""
    real = [inner for inner in layer.layers if not inner.is_op]
    parts = [inner for inner in real if inner.weights]
    if layer.own_weights or any(part.layers for part in parts):
        return ""
    if len(parts) == 2 and all(part.class_name in _RECURRENT.values() for part in parts):
        return "Bidirectional" if _run_both_ways(*parts) else ""
    # Its softmax and its dropout are all that attention has besides.
    guess = _attention_class(parts) if len(real) <= len(parts) + 2 else ""
    if len(parts) == 1 and _is_cell(parts[0]):
        guess = parts[0].class_name
    if guess:
        layer.own_weights = layer.weights
        layer.layers = []
        layer.results = {}
        layer.inlets = {}
    return guess


def _normalization_class(layer: Layer, measures_its_input: bool) -> str:
    """A frozen graph has no names for its weights, so go by how many equal vectors there are."""
    sizes = [weight.shape for weight in layer.own_weights]
    if len(set(sizes)) != 1 or len(sizes[0] or ()) != 1:
        return ""
    if measures_its_input:
        return "LayerNormalization" if len(sizes) == 2 else ""
    return "BatchNormalization" if len(sizes) in (3, 4) else ""


def _class_by_ops(layer: Layer, kinds: Counter[str]) -> str:
    working = kinds.keys() - _SHAPE_WORK
    feeds = layer.calls[0] if layer.calls else []
    rank_in = len(feeds[0].type.shape or ()) if feeds else 0
    rank_out = len(layer.outputs[0].shape or ()) if layer.outputs else 0
    if any(kind in LOOP_OPS or kind == "Enter" for kind in kinds):
        return ""
    if {"DepthwiseConv2dNative", "Conv2D"} <= working:
        return "SeparableConv2D"
    if guess := next((name for kind, name in _BY_OP.items() if kinds[kind] == 1), ""):
        return guess.replace("2D", "1D") if rank_out == 3 else guess
    if layer.own_weights:
        if any(kind.startswith("FusedBatchNorm") for kind in kinds):
            return "BatchNormalization"
        if "Rsqrt" in kinds and (guess := _normalization_class(layer, "Mean" in kinds)):
            return guess
        return next((name for kind, name in _WITH_WEIGHTS.items() if kinds[kind] == 1), "")
    # Swish and GELU are written out in arithmetic.
    is_written_out = working & {"Sigmoid", "Erf", "Erfc", "Tanh"} and working <= _WRITTEN_OUT
    if is_written_out and len(feeds) == 1:
        return "Activation"
    if len(working) != 1:
        return ""
    (kind,) = working
    if kind in _ACTIVATIONS:
        return "Activation"
    if kind in _MERGING:
        return _MERGING[kind] if len(feeds) > 1 else ""
    if kind == "Reshape" and rank_out == 2:
        return "Flatten"
    guess = _ALONE.get(kind, "")
    if "2D" in guess and rank_in not in (3, 4):
        return ""
    return guess.replace("2D", f"{rank_in - 2}D")


def _settings(layer: Layer, ops: Sequence[Step]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    rank = re.search("([123])D", layer.class_name)
    if rank and (sliding := next((op for op in ops if op.kind in _BY_OP), None)):
        first = (sliding.attribute("data_format") or b"").startswith(b"NC")
        space = slice(-int(rank[1]), None) if first else slice(-int(rank[1]) - 1, -1)
        kernel = next((w.shape for w in layer.own_weights if len(w.shape or ()) > 2), None)
        if kernel:
            settings["kernel_size"] = list(kernel[:-2])
        elif window := sliding.attribute("ksize"):
            settings["pool_size"] = window[space]
        settings["strides"] = sliding.attribute("strides")[space]
    last = next((op.kind for op in reversed(ops) if op.kind != "Identity"), "")
    if last in _ACTIVATIONS and sum(op.kind in _ACTIVATIONS for op in ops) == 1:
        settings["activation"] = group_name(last)
    return settings


def _guess(layer: Layer, steps: Sequence[Step]) -> str:
    if layer.layers:
        return _class_by_parts(layer)
    if not steps:
        return _class_by_weights(layer) or _class_by_kernel(layer)
    return _class_by_weights(layer) or _class_by_ops(layer, Counter(step.kind for step in steps))


def guess_classes(model: Layer) -> None:
    """Guess for every layer that has no class, the innermost first."""
    for _, layer in jobs.each(list(every_layer(model.layers))[::-1]):
        if not layer.class_name:
            steps = layer.steps
            layer.class_name = _guess(layer, steps)
            layer.is_guessed = bool(layer.class_name)
            if steps and not layer.layers:
                with suppress(*MISFIT):
                    layer.settings = _settings(layer, steps)
