"""This module says what loading a meta graph does: the keys it restores and the op it runs."""

from typing import NamedTuple

from savedmodel_explorer.model.ops.computation import Computation, Reach, producer
from savedmodel_explorer.model.refs import TOP_LEVEL
from savedmodel_explorer.model.signatures import INIT_KEY
from savedmodel_explorer.schema import dtypes, messages

_RESTORE_OPS = ("RestoreV2", "Restore", "RestoreSlice")


class RestoredKey(NamedTuple):
    key: str
    dtype: str
    slice_spec: str
    variable: str
    """The top-level op that receives the value, where the graph shows that directly."""


def init_op(meta: "messages.MetaGraphDef") -> str:
    if signature := meta.signature_def.get(INIT_KEY):
        return next((output.name for output in signature.outputs.values()), "")
    for name in ("saved_model_main_op", "legacy_init_op"):
        if (collection := meta.collection_def.get(name)) and collection.node_list.value:
            return collection.node_list.value[0]
    return ""


def restored_keys(computation: Computation, restore: Reach) -> list[RestoredKey]:
    def strings(function: str, tensor_name: str) -> list[str]:
        constant = computation.constant(function, tensor_name)
        return [s.decode(errors="surrogateescape") for s in constant.string_val] if constant else []

    receivers = _receivers(restore)
    keys = []
    for function, op in restore.ops():
        if op.op not in _RESTORE_OPS or len(op.input) < 2:
            continue
        specs = strings(function, op.input[2]) if len(op.input) > 2 else []
        types = list(op.attr["dtypes"].list.type) if "dtypes" in op.attr else []
        for i, key in enumerate(strings(function, op.input[1])):
            dtype = dtypes.dtype_name(types[i]) if i < len(types) else ""
            variable = receivers.get(f"{op.name}:{i}", "") if function == TOP_LEVEL else ""
            keys.append(RestoredKey(key, dtype, specs[i] if i < len(specs) else "", variable))
    return keys


def _receivers(restore: Reach) -> dict[str, str]:
    """For each tensor that is assigned to a variable, that variable."""
    receivers = {}
    for op in restore.top.values():
        if op.op in ("Assign", "AssignVariableOp") and len(op.input) >= 2:
            value = op.input[1]
            for _ in range(16):
                source = restore.top.get(producer(value))
                if source is None or source.op != "Identity" or not source.input:
                    break
                value = source.input[0]
            receivers[value if ":" in value else f"{value}:0"] = producer(op.input[0])
    return receivers
