"""Match a Keras layer's settings to its function's keywords, or say what is in the way."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import json_format

from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.inference.binding import obstacles_in
from savedmodel_explorer.inference.declaring import keywords_of, parameters_of, unknown_values
from savedmodel_explorer.inference.keras_calls import call_arguments, filled
from savedmodel_explorer.inference.layers import LAYERS
from savedmodel_explorer.inference.layers.activations import activation_named
from savedmodel_explorer.inference.layers.operations import (
    operation_name,
    operation_of,
    operation_options,
)
from savedmodel_explorer.model.flow.step import CallSite, Step
from savedmodel_explorer.model.keras.config import LayerConfig, as_dict, as_list
from savedmodel_explorer.model.ops.computation import Computation
from savedmodel_explorer.model.ops.view import Op, OpsView
from savedmodel_explorer.schema import messages

_WITHOUT_EFFECT = re.compile(
    r"name|trainable|dtype|dynamic|autocast|seed|rng_type|force_generator|cache_enabled"
    r"|(\w+_)?(initializer|regularizer|constraint|init|dropout|momentum)|dropout_[WU]|synchronized"
    r"|batch_(input_)?shape|input_(dtype|dim|length|shape)|implementation|consume_less|unroll"
    r"|stateful|unit_forget_bias|use_cudnn|enable_caching_device|fused|renorm_clipping"
    r"|lora_(rank|alpha)|flash_attention|quantization_config|has_input_vocabulary|bounding_box_format"
)
"""Settings that are names, shapes that the tensors show too, or matter only in training."""
_SWITCHED_OFF = {"sparse", "ragged", "use_gate", "use_one_hot_matmul", "softmax_robust_masking"}
_SWITCHED_OFF |= {"robust_masking", "num_constants"}
_QUANTIZED = (("int8", "Dense"), ("int8", "Embedding"))
_FIRST_ARGUMENTS = ("inputs", "sequences", "x", "data", "query")
_KERAS_1_NAMES = {"inner_activation": "recurrent_activation"}
_TRAINING_CHANGES = re.compile(
    r".*(Dropout|Noise|BatchNormalization)|Random\w+|\w*Attention|LSTM|GRU|StochasticDepth"
)


def settings_of(config: LayerConfig, is_keras_3: bool) -> dict[str, Any]:
    """Return what a layer's function takes by keyword, with activations as functions."""
    known = keywords_of(LAYERS[config.kind].function)
    settings: dict[str, Any] = {}
    for stored_name, value in config.settings.items():
        name = _KERAS_1_NAMES.get(stored_name, stored_name)
        if name == "cell" and name in known:
            settings[name] = [(cell.kind, settings_of(cell, is_keras_3)) for cell in config.cells]
        elif name in known and name.endswith("activation"):
            settings[name] = activation_named(value, is_keras_3)
        elif name in known:
            settings[name] = (
                value if name in ("layer", "backward_layer", "vocabulary") else filled(value, str)
            )
    return settings


def call_keywords(arguments: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """Move a first argument that was passed by name into its place, and drop what is unset."""
    if not arguments and (first := next((n for n in _FIRST_ARGUMENTS if n in keywords), None)):
        arguments.append(keywords.pop(first))
    return {
        name: value for name, value in keywords.items() if value is not None and name != "training"
    }


def step_of(config: LayerConfig) -> Step:
    """Make a step of the one op that a TensorFlowOpLayer holds."""
    meta = messages.MetaGraphDef()
    json_format.ParseDict(as_dict(config.settings.get("node_def")), meta.graph_def.node.add())
    view = OpsView(meta, Computation(meta.graph_def, Path()))
    return Step(Op(view.frame(), 0), CallSite(), None)


def _stored_calls(config: LayerConfig) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    for node in as_list(config.entry.get("inbound_nodes")):
        yield call_arguments(node, str, config.is_op)


def _operation_obstacles(config: LayerConfig) -> Iterator[str]:
    if config.class_name == "TensorFlowOpLayer":
        try:
            yield from obstacles_in(step_of(config))
        except json_format.ParseError:
            yield f"the op of {config.name}, which does not parse"
        return
    function = operation_of(config)
    if function is None:
        yield f"the operation {shorten(operation_name(config), 60)}"
        return
    for arguments, keywords in _stored_calls(config):
        options = dict(operation_options(config, function, keywords))
        try:
            inspect.signature(function).bind(*arguments, **options)
        except TypeError as error:
            yield f"the operation {operation_name(config)} with these arguments ({error})"
        yield from (
            f"{operation_name(config)} with {text}" for text in unknown_values(function, options)
        )


def _setting_obstacles(config: LayerConfig, is_keras_3: bool) -> Iterator[str]:
    function = LAYERS[config.kind].function
    parameters = parameters_of(function)
    to_check = {} if "any_settings" in parameters else config.settings
    for stored_name, value in to_check.items():
        name = _KERAS_1_NAMES.get(stored_name, stored_name)
        is_off = value is None or (name in _SWITCHED_OFF and not value)
        if name.endswith("activation") and not activation_named(value, is_keras_3):
            own = (
                as_dict(value).get("config")
                if as_dict(value).get("class_name") == "function"
                else None
            )
            named = own or as_dict(value).get("class_name") or value
            yield f"the activation {shorten(str(named), 60)}"
        elif (
            name not in keywords_of(function) and not is_off and not _WITHOUT_EFFECT.fullmatch(name)
        ):
            yield f"the setting {shorten(name, 60)}"
    yield from unknown_values(function, config.settings)
    for arguments, keywords in _stored_calls(config):
        unknown = call_keywords(arguments, as_dict(keywords)).keys() - {*parameters, "mask"}
        yield from (f"the argument {shorten(name, 60)}" for name in sorted(unknown))
    policy = config.settings.get("dtype")
    named = as_dict(as_dict(policy).get("config"))
    mode = named.get("mode") or str(named.get("name") or policy).rpartition("_from_")[0]
    if "policy_map" in named or (mode and (mode, config.kind) not in _QUANTIZED):
        yield f"quantized weights ({mode or 'by a map of policies'})"


def is_training_in(config: LayerConfig) -> bool:
    """Say whether any stored call of a layer passes training=True."""
    return any(call.arguments.get("training") is True for call in config.calls)


def layer_obstacles(config: LayerConfig, is_keras_3: bool, is_training: bool) -> Iterator[str]:
    """Name what keeps one layer from being computed. The layers inside it are not looked at."""
    if config.is_op:
        yield from _operation_obstacles(config)
        return
    if config.kind not in LAYERS:
        yield f"the layer class {shorten(config.class_name.rpartition('>')[2], 60)}"
        return
    kind, settings = config.kind, config.settings
    is_frozen_norm = kind.endswith("BatchNormalization") and not config.is_trainable
    is_calm = kind.endswith(("Attention", "LSTM", "GRU")) and not (
        settings.get("dropout") or settings.get("recurrent_dropout")
    )
    if is_training and _TRAINING_CHANGES.fullmatch(kind) and not is_frozen_norm and not is_calm:
        yield f"{kind} in training mode"
    yield from (f"{kind} with {text}" for text in _setting_obstacles(config, is_keras_3))
    if kind == "RNN":
        for cell in config.cells:
            yield from layer_obstacles(cell, is_keras_3, is_training)
