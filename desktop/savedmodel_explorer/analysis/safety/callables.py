"""Decide whether a class or function that a Keras configuration names is harmless.

Nothing is clear by default. A name must resolve, as the loader resolves it, to an entry of
resources/harmless.json, or be one that the loader only looks up among the author's own objects.
"""

import builtins
import json
import re
from functools import cache
from typing import Any, NamedTuple

from savedmodel_explorer.analysis.safety.op_effects import EFFECTS, OPAQUE_OPS
from savedmodel_explorer.analysis.safety.risk import RiskKind
from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.model.keras.config import as_dict
from savedmodel_explorer.schema import op_table

_KERAS_MODULE = re.compile(r"(?:tf_)?keras(?:\.(?:src|api|_v2|keras|_tf_keras))*(?:\.(\w+).*)?")
"""Matches a module of Keras, and captures any family in it, as "layers" in keras.src.layers."""
_KERAS_SYMBOL = re.compile(r"keras\.(\w+)\.(\w+)")
"""Captures the family and the name in a symbol such as keras.activations.relu."""
_TENSORFLOW_PREFIX = re.compile(r"^(tf\.)?(compat\.v[12]\.)*")
"""Matches what may stand before a symbol's own name, such as "tf.compat.v1."."""
# These are libraries of layers, which the user installs, so their classes are taken as layers.
_LAYER_PACKAGES = ("keras_hub", "keras_cv", "keras_nlp", "tensorflow_model_optimization")
_FAMILIES_WITH_EFFECTS = ("", "utils", "models", "export")
"""The top level of Keras, and the families with more than computation, such as utils.get_file."""
_CLASS_NAME = re.compile(r"[A-Z][A-Za-z0-9]*")
_HARMLESS_BUILT_INS = {"abs", "all", "any", "len", "max", "min", "pow", "round", "sum"}
_COMPOSITE_TENSORS = ("RaggedTensor", "SparseTensor", "sparse.SparseTensor")
"""The classes that a ClassMethod layer may call, as in RaggedTensor.from_row_splits."""
# Each pattern matches the symbols of TensorFlow, without "tf.", that have one kind of effect.
_KNOWN_EFFECTS = {
    r"(io\.)?write_\w+|(io\.)?gfile\..*|[pP]rint|summary\..*|debugging\.experimental\..*": (
        RiskKind.WRITES_FILE
    ),
    r"\w+Reader|read_file|match\w+|(io|data|train|lookup)\..*": RiskKind.READS_FILE,
    r"py_func\w*|numpy_function|load_\w+|saved_model\..*|keras\.(utils|models)\..*": (
        RiskKind.RUNS_CODE
    ),
}


class Suspect(NamedTuple):
    """A name that is not known to be harmless, and the kind of risk in it."""

    kind: RiskKind
    target: str


@cache
def _harmless_table() -> Any:
    return json.loads((RESOURCES / "harmless.json").read_bytes())


def _names_tried(entry: dict[str, Any]) -> list[str]:
    """List the names that the loader tries in the entry's module, in its order."""
    name = entry.get("class_name")
    if name == "function":
        name = entry.get("config")
    elif name == "__typespec__":
        name = entry.get("spec_name")
    registered = entry.get("registered_name")
    # Keras may register a function by the name of its type, "function", which names nothing.
    # No module has an attribute with ">" in its name, so such a name is only looked up.
    is_tried = registered not in (None, "", "function", name) and ">" not in str(registered)
    return [str(name), str(registered)] if is_tried else [str(name)]


def _keras_risk(family: str, name: str) -> RiskKind | None:
    """Judge a name in a family of Keras, such as layers. None means that it is harmless."""
    families = _harmless_table()["keras"]
    # Keras 3 defines the old backend functions and losses in keras.src.legacy, but the table
    # lists them under the families that export them.
    if family == "legacy":
        known = [*families["legacy"], *families["backend"], *families["losses"]]
    else:
        known = families.get(family, ())
    if name in known:
        return None
    # A plain name among the layers or losses may be that of a release newer than the table.
    only_computes = family in families and family not in _FAMILIES_WITH_EFFECTS
    return RiskKind.OPAQUE if only_computes and name.isidentifier() else RiskKind.RUNS_CODE


def _name_risk(module: str, name: str) -> RiskKind | None:
    """Judge a name in a module. None means that it is harmless."""
    package = module.partition(".")[0]
    if keras_module := _KERAS_MODULE.fullmatch(module):
        family = keras_module[1] or ""
        return _keras_risk(family, name)
    # A registered name, such as "package>name", is only looked up among the author's objects.
    if module in ("builtins", "__main__") and ">" in name:
        return None
    if module == "builtins":
        # Keras files the author's own functions under builtins, where Python's are found too.
        first_part = name.partition(".")[0]
        is_pythons = hasattr(builtins, first_part) and name not in _HARMLESS_BUILT_INS
        return RiskKind.RUNS_CODE if is_pythons else None
    if module == "__main__":
        # A plain name is the author's own, but tf-keras follows a dotted one, such as os.mkdir.
        return None if name.isidentifier() and not name.startswith("__") else RiskKind.RUNS_CODE
    if package in _LAYER_PACKAGES:
        return None if _CLASS_NAME.fullmatch(name) else RiskKind.RUNS_CODE
    if package == "tensorflow":
        return (
            None if name in _harmless_table()["tensorflow"].get(module, ()) else RiskKind.RUNS_CODE
        )
    return RiskKind.IMPORTS_MODULE


def suspect_callable(entry: dict[str, Any]) -> Suspect | None:
    """Judge one serialized class or function. None means that it is harmless."""
    module = entry.get("module")
    # Without a module, the name is only looked up among Keras's and the author's own objects.
    if not isinstance(module, str) or not module:
        return None
    suspects = []
    for name in _names_tried(entry):
        if kind := _name_risk(module, name):
            target = module if kind == RiskKind.IMPORTS_MODULE else f"{module}.{name}"
            suspects.append(Suspect(kind, target))
    # A known risk says more than an opaque one.
    for suspect in suspects:
        if suspect.kind != RiskKind.OPAQUE:
            return suspect
    return suspects[0] if suspects else None


def _symbol_risk(symbol: str) -> RiskKind | None:
    """Judge a symbol of TensorFlow, such as math.add. None means that it is harmless."""
    if symbol.startswith("raw_ops."):
        op = symbol.removeprefix("raw_ops.")
        if op in EFFECTS:
            return EFFECTS[op].kind
        return RiskKind.OPAQUE if op in OPAQUE_OPS or not op_table.facts_of(op) else None
    if symbol in _harmless_table()["symbols"]:
        return None
    if in_keras := _KERAS_SYMBOL.fullmatch(symbol):
        family, name = in_keras.groups()
        if not _keras_risk(family, name):
            return None
    for pattern, kind in _KNOWN_EFFECTS.items():
        if re.fullmatch(pattern, symbol):
            return kind
    return RiskKind.OPAQUE


def suspect_op_layer(class_name: str, settings: dict[str, Any]) -> Suspect | None:
    """Judge what a layer that wraps one TensorFlow call, such as TFOpLambda, calls."""
    member = str(settings.get("method_name") or settings.get("attr_name") or "")
    # A private member, such as __class__, can lead from a tensor to any Python object.
    if member.startswith("_"):
        return Suspect(RiskKind.RUNS_CODE, member)
    # These use a member of their input tensor, and so name no symbol to judge.
    if class_name in ("InstanceMethod", "InstanceProperty"):
        return None
    if class_name == "TensorFlowOpLayer":
        symbol = f"raw_ops.{as_dict(settings.get('node_def')).get('op')}"
    else:
        symbol = str(settings.get("cls_symbol" if class_name == "ClassMethod" else "function"))
        symbol = _TENSORFLOW_PREFIX.sub("", symbol)
    if class_name == "ClassMethod" and symbol in _COMPOSITE_TENSORS:
        return None
    kind = _symbol_risk(symbol)
    return Suspect(kind, f"tf.{symbol}") if kind else None
