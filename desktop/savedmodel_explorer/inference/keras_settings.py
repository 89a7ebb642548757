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
from savedmodel_explorer.inference.keras_training import differs_in_training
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
_ALLOWED_WHEN_OFF = {
    "sparse",
    "ragged",
    "use_gate",
    "use_one_hot_matmul",
    "softmax_robust_masking",
    "robust_masking",
    "num_constants",
}
"""Settings that no function knows, and that change nothing while they are false or zero."""
_SUPPORTED_QUANTIZATIONS = (("int8", "Dense"), ("int8", "Embedding"))
_FIRST_ARGUMENTS = ("inputs", "sequences", "x", "data", "query")
"""The names that Keras's layers give to the first argument of a call."""
_PASSED_AS_STORED = ("layer", "backward_layer", "vocabulary")
"""Settings that the functions accept and never read, so their constants need no filling in."""
_KERAS_1_NAMES = {"inner_activation": "recurrent_activation"}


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
            # `filled` turns stored constants into arrays. No tensor has to be fetched here, so
            # `str` stands in for the function that would fetch one.
            settings[name] = value if name in _PASSED_AS_STORED else filled(value, str)
    return settings


def call_keywords(arguments: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords that are set, without `training`.

    A first argument that was passed by name is moved from `keywords` to `arguments`.
    """
    if not arguments:
        for name in _FIRST_ARGUMENTS:
            if name in keywords:
                arguments.append(keywords.pop(name))
                break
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
        # Nothing has been computed yet, so `str` puts a text in place of each tensor.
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


def _activation_name(stored: Any) -> str:
    """Name an activation that is stored as a function, as an object of a class, or as text."""
    class_name = as_dict(stored).get("class_name")
    function_name = as_dict(stored).get("config") if class_name == "function" else None
    return str(function_name or class_name or stored)


def _quantization_obstacles(config: LayerConfig) -> Iterator[str]:
    policy = config.settings.get("dtype")
    policy_settings = as_dict(as_dict(policy).get("config"))
    mode = policy_settings.get("mode")
    if not mode:
        # A quantized policy has a name such as "int8_from_float32".
        policy_name = str(policy_settings.get("name") or policy)
        mode, _, _ = policy_name.rpartition("_from_")
    is_unsupported = mode and (mode, config.kind) not in _SUPPORTED_QUANTIZATIONS
    if "policy_map" in policy_settings or is_unsupported:
        yield f"quantized weights ({mode or 'by a map of policies'})"


def _setting_obstacles(config: LayerConfig, is_keras_3: bool) -> Iterator[str]:
    function = LAYERS[config.kind].function
    parameters = parameters_of(function)
    # A function with **any_settings is for a layer whose settings do nothing at inference.
    to_check = {} if "any_settings" in parameters else config.settings
    for stored_name, value in to_check.items():
        name = _KERAS_1_NAMES.get(stored_name, stored_name)
        is_known = name in keywords_of(function)
        is_off = value is None or (name in _ALLOWED_WHEN_OFF and not value)
        if name.endswith("activation") and not activation_named(value, is_keras_3):
            yield f"the activation {shorten(_activation_name(value), 60)}"
        elif not (is_known or is_off or _WITHOUT_EFFECT.fullmatch(name)):
            yield f"the setting {shorten(name, 60)}"
    yield from unknown_values(function, config.settings)
    for arguments, keywords in _stored_calls(config):
        # Damaged keywords that look like a stored constant come back as an array, not as a dict.
        given = call_keywords(arguments, as_dict(keywords))
        # The engine takes `mask` out of every call, so no function needs to declare it.
        unknown = given.keys() - {*parameters, "mask"}
        yield from (f"the argument {shorten(name, 60)}" for name in sorted(unknown))
    yield from _quantization_obstacles(config)


def is_training_in(config: LayerConfig) -> bool:
    """Say whether any stored call of a layer passes training=True."""
    return any(call.arguments.get("training") is True for call in config.calls)


def layer_obstacles(config: LayerConfig, is_keras_3: bool, is_training: bool) -> Iterator[str]:
    """Name what keeps one layer from being computed. The layers inside it are not looked at."""
    if config.is_op:
        yield from _operation_obstacles(config)
        return
    if config.kind not in LAYERS:
        # A registered class is stored as "package>Class".
        _, _, class_name = config.class_name.rpartition(">")
        yield f"the layer class {shorten(class_name, 60)}"
        return
    kind = config.kind
    if is_training and differs_in_training(config):
        yield f"{kind} in training mode"
    yield from (f"{kind} with {text}" for text in _setting_obstacles(config, is_keras_3))
    # Any other recurrent layer is its own cell, and has just been checked.
    if kind == "RNN":
        for cell in config.cells:
            yield from layer_obstacles(cell, is_keras_3, is_training)
