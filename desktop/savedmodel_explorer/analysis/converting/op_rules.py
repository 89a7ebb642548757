"""Judge one op for each converter, by the tables of ops and by the rules that they cannot hold."""

import math
import re
from functools import cache

from savedmodel_explorer.analysis.converting.verdict import Converter, Objection
from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.step import Step, past_copies
from savedmodel_explorer.model.ops.view import BRANCH_OPS, CALL_OPS, LOOP_OPS, TABLE_OPS
from savedmodel_explorer.schema import op_table

UNTRIED = Objection("", "")
"""Stands for an op of which it is not known whether the converter takes it."""
_OPSET = 15
"""The ONNX opset that tf2onnx writes unless it is told otherwise."""
# Both converters inline, freeze or translate these ops themselves.
_PLUMBING = {*CALL_OPS, *BRANCH_OPS, *LOOP_OPS, "_Arg", "Const", "Placeholder", "NoOp", "Identity"}
_PLUMBING |= {"PlaceholderWithDefault", "IdentityN", "StopGradient", "VarHandleOp", "VariableV2"}
_PLUMBING |= {"ReadVariableOp", "ResourceGather", "DisableCopyOnRead"}
_PLUMBING |= {"Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"}
# Both converters take this op, although the table for TFLite has no row for it.
_PLUMBING |= {"RandomUniform"}
_LIST_OPS = re.compile(r"TensorList(Reserve|FromTensor|GetItem|SetItem|Stack|Length|Resize)")
"""The ops on lists of tensors that both converters translate."""
OTHER_FLOATS = ("float16", "bfloat16", "float64")
"""The floating-point types for which TFLite's table of ops does not hold."""
_WINDOW_OPS = {"Conv2D", "Conv3D", "Conv2DBackpropInput", "DepthwiseConv2dNative"}
_WINDOW_OPS |= {"MaxPool", "AvgPool"}
_WRONG_TYPES = {
    "float16": {*_WINDOW_OPS, "BiasAdd"},
    "float64": {*_WINDOW_OPS, "BiasAdd", "MatMul", "BatchMatMulV2"}
    | {"Tanh", "Sigmoid", "Softmax", "Relu", "Relu6", "LeakyRelu", "Elu"},
}
"""For each dtype, the ops that TFLite has only in other dtypes.

An op that the converter may fold or fuse away, such as Mul in float64, is left out.
"""
_RESHAPING_OPS = {"Reshape", "Squeeze", "ExpandDims"}
_RIGHT_TYPES = {
    "float16": {*_RESHAPING_OPS, "Transpose", "ConcatV2", "StridedSlice", "Pack"}
    | {"AddV2", "Sub", "Mul", "RealDiv", "Maximum", "SquaredDifference", "Square", "Neg"}
    | {"Tanh", "Exp", "Sin", "Softmax", "Mean", "Sum", "Max", "MatMul", "BatchMatMulV2"},
    "float64": _RESHAPING_OPS,
}
"""For each of the OTHER_FLOATS, the ops that are known to convert in it."""
_TABLE_TYPES = (("string", "int64"), ("int64", "string"))
"""The dtypes of keys and values with which a lookup table converts."""
_UNKNOWN_SIZE = -1
SILENTLY_REMOVED = ("AssignVariableOp", "AssignSubVariableOp")
"""The ops that tf2onnx drops without an error, so they give a warning and are no obstacle."""

SELECT_OPS = (
    "Set converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, "
    "tf.lite.OpsSet.SELECT_TF_OPS]. The app then needs the Flex delegate."
)
MOVE_OUT = "Compute this step outside the model, and export the rest again."
FREE_BATCH = Objection(
    "A recurrent layer with a free batch size keeps a list whose elements have no fixed shape.",
    "Export it again from Keras with keras.Input(shape, batch_size=1), or with unroll=True. "
    f"Or: {SELECT_OPS}",
)
EXACT_GELU = Objection(
    "Exact GELU is exported as Erfc, which tf2onnx has at no opset.",
    "Use gelu(x, approximate=True), whose results differ slightly, and export again.",
)
COMPILED_CALL = Objection(
    "tf2onnx does not inline a call that XLA must compile. Keras wraps a grouped convolution so.",
    "Split it into one convolution for each group, or export without jit_compile.",
)


def wrong_type(dtype: str) -> Objection:
    """Make the objection to an op that TFLite has, but not in this dtype."""
    return Objection(
        f"TFLite has no {dtype} kernel for it.", f"Export the model in float32. Or: {SELECT_OPS}"
    )


@cache
def _table(converter: Converter) -> dict[str, str]:
    """Map each op to its first opset for ONNX, or to "builtin", "select" or "none" for TFLite."""
    lines = (RESOURCES / "converters" / f"{converter}_ops.tsv").read_text("utf-8").splitlines()
    _header, *rows = lines
    return dict(row.split("\t") for row in rows)


def by_table(converter: Converter, kind: str) -> Objection | None:
    """Judge an op by its kind alone."""
    result = _table(converter).get(kind)
    if converter == Converter.ONNX:
        if result is None:
            why = "tf2onnx has no handler for it, and writes a file that onnxruntime refuses."
            return EXACT_GELU if kind == "Erfc" else Objection(why, MOVE_OUT)
        needs = Objection(
            f"tf2onnx has it only from opset {result}.", f"Convert with opset {result}."
        )
        return needs if int(result) > _OPSET else None
    # The table holds only the ops that could be tried alone, so two families go by their names.
    if result == "select" or kind.startswith("Parse"):
        return Objection("It is not among TFLite's built-in ops.", SELECT_OPS)
    if result == "none" or kind.startswith("CudnnRNN"):
        fix = (
            "With converter.allow_custom_ops = True it converts, and the app must supply a kernel."
        )
        return Objection("TFLite has it neither built in nor among the Select ops.", fix)
    return None if result else UNTRIED


def _scales_by_root_of_two(factor: float) -> bool:
    """Say whether a number is the root of 2 or its inverse, whose logarithms are 0.5 and -0.5."""
    return math.isclose(abs(math.log2(abs(factor))), 0.5, abs_tol=1e-3)


def _is_gelu(flow: Flow, step: Step) -> bool:
    """Say whether an Erf or Erfc is part of a GELU, as TFLite recognizes one.

    That is the function of a float32 value over the root of 2.
    """
    if not step.inputs:
        return False
    scaling = past_copies(step.inputs[0]).step
    if scaling.kind not in ("Mul", "RealDiv") or step.attribute("T") != "float32":
        return False
    for tensor in scaling.inputs:
        values = flow.types.inferred(tensor).values
        factor = values[0] if values else None
        if factor and _scales_by_root_of_two(factor):
            return True
    return False


def _tflite_objection(flow: Flow, step: Step) -> Objection | None:
    kind = step.kind
    if kind == "TensorListReserve" and step.inputs:
        element_shape = flow.types.inferred(step.inputs[0])
        # Only a list of sizes with a -1 in it fails. A scalar -1, as from tf.map_fn, converts.
        has_free_size = element_shape.shape and _UNKNOWN_SIZE in (element_shape.values or ())
        return FREE_BATCH if has_free_size else None
    # TFLite takes these ops, which its table lacks because they cannot be tried alone.
    changes_a_variable = kind.startswith("Assign") and kind.endswith("VariableOp")
    if _LIST_OPS.fullmatch(kind) or changes_a_variable or kind.startswith("LookupTableSize"):
        return None
    if kind in ("Erf", "Erfc") and _is_gelu(flow, step):
        return None
    dtype = str(step.attribute("T"))
    if kind in _WRONG_TYPES.get(dtype, ()):
        return wrong_type(dtype)
    if objection := by_table(Converter.TFLITE, kind):
        return objection
    return UNTRIED if dtype in OTHER_FLOATS and kind not in _RIGHT_TYPES.get(dtype, ()) else None


def table_objection(converter: Converter, types: tuple[str, str]) -> Objection | None:
    """Object to a lookup table unless it maps between string and int64."""
    if types in _TABLE_TYPES:
        return None
    key_type, value_type = types
    why = f"Only tables between string and int64 convert, and this maps {key_type} to {value_type}."
    return Objection(why, SELECT_OPS if converter == Converter.TFLITE else MOVE_OUT)


def objection_to(converter: Converter, flow: Flow, step: Step) -> Objection | None:
    """Return what the converter has against a step that it does not fold, if anything."""
    kind = step.kind
    if converter == Converter.ONNX and kind in CALL_OPS and step.attribute("_XlaMustCompile"):
        return COMPILED_CALL
    # A lookup table is judged by the op that looks a key up, and not by the one that makes it.
    if kind in _PLUMBING or flow.inliner.view.is_plain_call(kind) or TABLE_OPS.fullmatch(kind):
        return None
    if op_table.is_custom(kind):
        return Objection(
            "Stock TensorFlow lacks this op, so the model does not even load.", MOVE_OUT
        )
    if "PyFunc" in kind:
        return Objection(
            "It calls Python code, which is not in the file.",
            "Write the step with TensorFlow's ops, and export again.",
        )
    if kind.startswith("LookupTableFind"):
        return table_objection(converter, (step.attribute("Tin"), step.attribute("Tout")))
    if converter == Converter.TFLITE:
        return _tflite_objection(flow, step)
    if kind in SILENTLY_REMOVED or _LIST_OPS.fullmatch(kind):
        return None
    if kind.startswith("CudnnRNN"):
        return Objection(
            "It runs only on a GPU, and tf2onnx fails on it.",
            "Export again on a machine without a GPU.",
        )
    return by_table(converter, kind)
