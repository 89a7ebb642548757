"""Say what loading a meta graph does: the keys it restores and the op it runs."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

from google.protobuf.message import DecodeError

from savedmodel_explorer.model.ops.reach import Reach
from savedmodel_explorer.model.ops.view import Op, OpOutput, OpsView
from savedmodel_explorer.model.refs import TOP_LEVEL
from savedmodel_explorer.model.signatures import INIT_KEY
from savedmodel_explorer.schema import messages

RESTORE_OPS = ("RestoreV2", "Restore", "RestoreSlice")
ASSIGN_OPS = ("Assign", "AssignVariableOp")
TABLE_IMPORTS = ("LookupTableImport", "LookupTableImportV2")


class RestoredKey(NamedTuple):
    """One tensor, or one slice of it, that the restore op reads from the checkpoint."""

    key: str
    dtype: str
    """The type that the op asks for, or empty if a damaged op states none."""
    slice_spec: str
    """The part of the tensor that is read, in RestoreV2's notation, or empty for all of it."""
    variable: str
    """The top-level op that receives the value, where the graph shows that directly."""


def init_op(meta: "messages.MetaGraphDef") -> str:
    """Name the op that runs once a model is loaded, or return "" if there is none."""
    if signature := meta.signature_def.get(INIT_KEY):
        return next((output.name for output in signature.outputs.values()), "")
    for name in ("saved_model_main_op", "legacy_init_op"):
        if (collection := meta.collection_def.get(name)) and collection.node_list.value:
            return collection.node_list.value[0]
    return ""


def default_initializers(meta: "messages.MetaGraphDef") -> list[str]:
    """List what tf.saved_model.load runs in a TensorFlow 1 export that names no init op."""
    if init_op(meta):
        return []
    tables = meta.collection_def.get("table_initializer") or messages.CollectionDef()
    variables = meta.collection_def.get("local_variables") or messages.CollectionDef()
    names = list(tables.node_list.value)
    for data in variables.bytes_list.value:
        with suppress(DecodeError):
            names.append(messages.VariableDef.FromString(data).initializer_name)
    return names


def _constant_strings(view: OpsView, op_output: OpOutput) -> list[str]:
    constant = view.constant(op_output)
    if not constant:
        return []
    # A checkpoint's keys are decoded in this way too, so that the two compare equal.
    return [text.decode(errors="surrogateescape") for text in constant.string_val]


def restored_keys(view: OpsView, restore: Reach) -> list[RestoredKey]:
    """List the keys that the restore ops read, where constants name them."""
    # An assignment takes the variable, and then the value.
    receivers = {
        view.maker(op.input(1)): op.input(0).op.name
        for op in restore.ops_in(TOP_LEVEL)
        if op.kind in ASSIGN_OPS
    }
    keys = []
    for op in restore.ops(lambda kind: kind in RESTORE_OPS):
        # A restore op takes the checkpoint's prefix, the keys, and a slice spec for each key.
        # The old Restore op has no specs.
        specs = _constant_strings(view, op.input(2))
        types = op.frame.body.output_dtypes(op.position)
        for index, key in enumerate(_constant_strings(view, op.input(1))):
            dtype = types[index] if index < len(types) else ""
            spec = specs[index] if index < len(specs) else ""
            keys.append(RestoredKey(key, dtype, spec, receivers.get(OpOutput(op, index), "")))
    return keys


def restored_handles(view: OpsView, restore: Reach) -> dict[Op, str]:
    """Give the key of each variable and table that the restore op fills, through any calls."""
    keys_of = cache(lambda op: _constant_strings(view, op.input(1)))
    handles = {}
    for op in restore.ops(lambda kind: kind in ASSIGN_OPS or kind in TABLE_IMPORTS):
        # Input 0 is the variable or the table. Input 1 is the variable's value or the table's keys.
        value = view.source(op.input(1))
        if value.op.kind not in RESTORE_OPS:
            continue
        keys = keys_of(value.op)
        if value.output < len(keys):
            handles[view.source(op.input(0)).op] = keys[value.output]
    return handles
