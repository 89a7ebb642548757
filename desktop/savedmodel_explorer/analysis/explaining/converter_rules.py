"""Rules that explain the messages of the converters to TFLite, ONNX and TensorFlow.js."""

import re

from savedmodel_explorer.analysis.checks.op_uses import uses
from savedmodel_explorer.analysis.explaining.facts import Cause, Facts, Rule, contradicted, likely
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.model.keras.config import as_dict
from savedmodel_explorer.model.keras.entries import config_parts

_SELECT = (
    "converter.target_spec.supported_ops = "
    "[tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]"
)
_MOST_OPS_NAMED = 3


def _blame_ops(facts: Facts, kinds: list[str], message: str, fix: str, command: str = "") -> Cause:
    """Make a cause that points at the ops of these kinds: those that a run needs, or else all."""
    if not facts.document or not facts.document.ops:
        return likely(message, fix)
    found = list(uses(facts.document, lambda kind: kind in kinds))
    if not found:
        # A converter rewrites some ops into others before it gives up on them.
        return likely(f"{message} The file itself has no such op.", fix)
    # A use has an entry if a signature or the init op runs it.
    needed = [use for use in found if use.entry] or found
    message += f" It is used by {listed((use.op.name for use in needed), _MOST_OPS_NAMED)}."
    return Cause(message, fix, [use.evidence for use in needed], command)


def _explain_select_op(facts: Facts, match: re.Match[str]) -> Cause:
    kinds = re.findall(r"\w+", match.group(1))
    # The converter prints each op with its input types, as in "tf.Conv2D(tensor<1x8x8x3xf16>".
    in_float16 = [
        kind for kind in kinds if re.search(rf"tf\.{kind}\(tensor<(?:[^>]*x)?f16>", match.string)
    ]
    if in_float16:
        message = f"TFLite has no {listed(in_float16)} in float16, which this model computes in."
        fix = "Rebuild the model in float32, load its weights, and convert that."
        if others := [kind for kind in kinds if kind not in in_float16]:
            fix += f" {listed(others)} will still need SELECT_TF_OPS."
        return _blame_ops(facts, in_float16, message, fix)
    message = f"TFLite has no built-in form of {listed(kinds)}."
    fix = "Allow SELECT_TF_OPS. The app then needs the Flex delegate."
    return _blame_ops(facts, kinds, message, fix, _SELECT)


def _explain_custom_op(facts: Facts, match: re.Match[str]) -> Cause:
    kinds = re.findall(r"\w+", match.group(1))
    message = f"TFLite has no form of {listed(kinds)}, even among TensorFlow's selected ops."
    return _blame_ops(facts, kinds, message, "Compute that step with other ops, or in the app.")


def _explain_no_onnx_form(facts: Facts, match: re.Match[str]) -> Cause:
    # The ops are the quoted keys of a printed Counter.
    kinds = re.findall(r"'(\w+)'", match.group(1))
    message = f"tf2onnx has no form of {listed(kinds)}, so its file will not load, "
    message += "even where it reports success."
    return _blame_ops(facts, kinds, message, "Compute that step with other ops, or in the app.")


def _explain_keras_3_in_javascript(facts: Facts, _: re.Match[str]) -> Cause:
    parts = config_parts(facts.keras_file.config if facts.keras_file else None)
    if not any("batch_shape" in as_dict(part.value.get("config")) for part in parts):
        return contradicted("no input layer has the argument batch_shape")
    message = "Keras 3 writes batch_shape, and TensorFlow.js reads only Keras 2's configuration."
    return Cause(message, "Build the model with tf_keras, or convert an export as a graph model.")


CONVERTER_RULES = (
    Rule("tflite-select-op", r"TF Select ops: (\w+(?:, \w+)*)", _explain_select_op),
    Rule("tflite-custom-op", r"Custom ops: (\w+(?:, \w+)*)", _explain_custom_op),
    Rule("onnx-op", r"Unsupported ops: Counter\(\{([^}]+)", _explain_no_onnx_form),
    Rule("tfjs-keras3", r"batchInputShape", _explain_keras_3_in_javascript),
)
