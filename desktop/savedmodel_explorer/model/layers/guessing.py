"""Where a file names no classes, they are guessed here from weights and ops."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from savedmodel_explorer.model.keras.weight_names import group_name
from savedmodel_explorer.model.layers.layer import Layer
from savedmodel_explorer.model.ops.view import LOOP_OPS, Op
from savedmodel_explorer.model.shapes import MISFIT
from savedmodel_explorer.text import Shape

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
_KERNEL_RANKS = {2: "Dense", 3: "Conv1D", 4: "Conv2D", 5: "Conv3D"}
_RECURRENT = {4: "LSTM", 3: "GRU", 1: "SimpleRNN"}


def _by_last_name(layer: Layer) -> dict[str, Shape]:
    return {w.name.rpartition("/")[2].lstrip("_"): w.shape for w in layer.own_weights}


def _class_by_weights(layer: Layer) -> str:
    """Only these classes have weights whose names give them away."""
    named = _by_last_name(layer)
    inner = [other.name for other in layer.layers]
    if len(inner) == 2 and {name.partition("_")[0] for name in inner} == {"forward", "backward"}:
        return "Bidirectional"
    if {"query", "key", "value"} <= {step for w in layer.own_weights for step in w.name.split("/")}:
        return "MultiHeadAttention"
    if (recurrent := named.get("recurrent_kernel")) and len(recurrent) == 2 and recurrent[0]:
        return _RECURRENT.get((recurrent[1] or 0) // recurrent[0], "")
    if layer.layers or len(named) < len(layer.own_weights):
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


def guess_from_weights(layer: Layer) -> None:
    named, guess = _by_last_name(layer), _class_by_weights(layer)
    if (
        not guess
        and "kernel" in named
        and named.keys() <= {"kernel", "bias"}
        and len(named) == len(layer.own_weights)
    ):
        guess = _KERNEL_RANKS.get(len(named["kernel"] or ()), "")
    layer.class_name, layer.is_guessed = guess, bool(guess)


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
        return next((name for kind, name in _WITH_WEIGHTS.items() if kinds[kind] == 1), "")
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
    return "" if "2D" in guess and rank_in not in (3, 4) else guess.replace("2D", f"{rank_in - 2}D")


def _settings(layer: Layer, ops: Sequence[Op]) -> dict[str, Any]:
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


def guess_from_ops(layer: Layer, ops: Sequence[Op]) -> None:
    """`ops` are those of one call."""
    kinds = Counter(op.kind for op in ops)
    guess = _class_by_weights(layer) or ("" if layer.layers else _class_by_ops(layer, kinds))
    layer.class_name, layer.is_guessed = guess, bool(guess)
    with suppress(*MISFIT):
        layer.settings = {} if layer.layers else _settings(layer, ops)
