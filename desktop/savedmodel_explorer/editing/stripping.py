"""Take out of a SavedModel what serving does not need."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

from savedmodel_explorer.base.text import counted, size_text
from savedmodel_explorer.editing.draft import Draft, edited_functions, keep_only, pick
from savedmodel_explorer.editing.edits import Edit, RefusedEdit
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ObjectKind
from savedmodel_explorer.model.objects.saved import SavedObjects
from savedmodel_explorer.model.opening import with_meta_graph
from savedmodel_explorer.model.ops import saver
from savedmodel_explorer.model.ops.computation import producer
from savedmodel_explorer.model.ops.origins import resource_name
from savedmodel_explorer.model.ops.view import VARIABLE_OPS
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.weights import Role
from savedmodel_explorer.schema import messages

_REMOVED = ""
"""The new name of a restore op's output that no longer exists."""


def _every_op(model: "messages.SavedModel") -> Iterator["messages.NodeDef"]:
    for meta in model.meta_graphs:
        yield from meta.graph_def.node
        for function in edited_functions(meta.graph_def):
            yield from function.node_def


def clear_devices(draft: Draft, _: Edit) -> str:
    """Remove the device from every op and variable, in all meta graphs."""
    count = 0
    for op in _every_op(draft.model()):
        if op.device:
            count += 1
        op.ClearField("device")
    for meta in draft.model().meta_graphs:
        for node in meta.object_graph_def.nodes:
            if node.HasField("variable"):
                node.variable.ClearField("device")
    verb = "names" if count == 1 else "name"
    return f"{counted(count, 'op')} no longer {verb} a device."


def strip_debug_info(draft: Draft, _: Edit) -> str:
    """Remove the source locations from the graph, and leave out their side file."""
    model = draft.model()
    path = draft.document.location.path / Part.DEBUG_INFO
    before = model.ByteSize()
    for op in _every_op(model):
        op.ClearField("experimental_debug_info")
    for meta in model.meta_graphs:
        meta.graph_def.ClearField("debug_info")
    draft.left_out.add(path)
    saved = before - model.ByteSize()
    if side_file := draft.document.files.get(path):
        saved += side_file.size
    return f"The debug info is left out, which saves {size_text(saved)}."


def _remove_restored_keys(
    restore: "messages.NodeDef", by_name: Mapping[str, "messages.NodeDef"], keys: Container[str]
) -> list[int]:
    """Cut some keys out of a RestoreV2, and return the outputs that are left."""
    # After the file's prefix, the op takes the keys and then their slices.
    constants = [by_name.get(producer(name)) for name in restore.input[1:3]]
    if not all(constant and constant.op == "Const" for constant in constants):
        raise RefusedEdit("the restore op computes its keys")
    # None of the constants is missing here, so the `if` is only for mypy.
    tensors = [constant.attr["value"].tensor for constant in constants if constant]
    names = [name.decode(errors="surrogateescape") for name in tensors[0].string_val]
    kept = [position for position, name in enumerate(names) if name not in keys]
    if len(kept) == len(names):
        return kept
    for tensor in tensors:
        # A constant may leave out the values that repeat its last one.
        texts = list(tensor.string_val) or [b""]
        tensor.string_val[:] = [texts[min(position, len(texts) - 1)] for position in kept]
        tensor.tensor_shape.dim[0].size = len(kept)
    pick(restore.attr["dtypes"].list.type, kept)
    for op in filter(None, (restore, *constants)):
        op.attr.pop("_output_shapes", None)
    return kept


def _takes_removed_value(
    op: "messages.NodeDef", moved: Mapping[str, str], gone: Container[str]
) -> bool:
    for name in op.input:
        if moved.get(name) == _REMOVED:
            return True
        is_control_input = name[0] == "^"
        if not is_control_input and producer(name) in gone:
            return True
    return False


def _stop_restoring(ops: Any, keys: Container[str], in_function: bool) -> set[str]:
    """Remove some keys from the restore ops, and every op that took a value of theirs.

    Return the names of the ops that were removed.
    """
    by_name = {op.name: op for op in ops}
    gone: set[str] = set()
    # The new name of each output of a restore op.
    moved: dict[str, str] = {}
    for restore in [op for op in ops if op.op == "RestoreV2"]:
        count = len(restore.attr["dtypes"].list.type)
        kept = _remove_restored_keys(restore, by_name, keys)
        new_index = {old: new for new, old in enumerate(kept)}
        # In a function, a tensor's name includes that of the op's output argument.
        stem = f"{restore.name}:tensors" if in_function else restore.name
        for old in range(count):
            moved[f"{stem}:{old}"] = f"{stem}:{new_index[old]}" if old in new_index else _REMOVED
        # An op's bare name stands for its first output.
        moved[restore.name] = moved.get(f"{stem}:0", _REMOVED)
        if not kept:
            gone.add(restore.name)
    while True:
        remaining = (op for op in ops if op.name not in gone)
        dependent = {op.name for op in remaining if _takes_removed_value(op, moved, gone)}
        if not dependent:
            break
        gone |= dependent
    keep_only(ops, lambda op: op.name not in gone)
    has_restore_op = bool(moved)
    if has_restore_op:
        # The only inputs that can still name a removed op are control inputs.
        for op in ops:
            op.input[:] = [moved.get(name, name) for name in op.input if producer(name) not in gone]
    return gone


def _needed_keys(document: Document) -> set[str]:
    """Return the keys that a signature or the init op reads, in any meta graph."""
    needed = set()
    for index in range(len(document.model.meta_graphs)):
        graph = with_meta_graph(document, index)
        if graph.ops and graph.served and graph.restore_reach:
            variables = graph.served.ops(lambda kind: kind in VARIABLE_OPS)
            used = {resource_name(op) for op in variables}
            handles = saver.restored_handles(graph.ops, graph.restore_reach)
            needed |= {key for op, key in handles.items() if resource_name(op) in used}
    return needed


def _blank_objects(draft: Draft, graph: SavedObjects, nodes: set[int]) -> None:
    """Empty these objects but keep them, so that no other object's number changes."""
    saved, stored = draft.meta().object_graph_def.nodes, draft.objects().nodes
    stored_nodes = {graph.counterparts[node] for node in nodes if node in graph.counterparts}
    for node in nodes:
        saved[node].Clear()
        # TensorFlow loads this identifier as a plain object, which needs no stored value.
        saved[node].user_object.identifier = "_generic_user_object"
        # This is the version that TensorFlow itself writes for such an object.
        saved[node].user_object.version.producer = 1
    for node in stored_nodes:
        stored[node].ClearField("attributes")
    for holder in saved:
        keep_only(holder.slot_variables, lambda slot: slot.slot_variable_node_id not in nodes)
    for record in stored:
        keep_only(
            record.slot_variables, lambda slot: slot.slot_variable_node_id not in stored_nodes
        )


def strip_training_state(draft: Draft, _: Edit) -> str:
    """Leave out the optimizer and metric variables that no function or signature needs."""
    document = draft.document
    meta = draft.meta()
    if any(node.registered_saver for node in meta.object_graph_def.nodes):
        raise RefusedEdit("a registered saver restores some values, in a way of its own")
    traces = meta.object_graph_def.concrete_functions.values()
    captured = {node for trace in traces for node in trace.bound_inputs}
    needed = _needed_keys(document)
    state: dict[str, int] = {}
    for value in weights.inventory(document).with_role(Role.OPTIMIZER, Role.METRIC):
        if value.key is None or value.info.kind != ObjectKind.VARIABLE:
            continue
        if value.key not in needed and value.node not in captured:
            state[value.key] = value.node
    if not state:
        return "There is no optimizer or metric state that the model can do without."
    for graph in (other.graph_def for other in draft.model().meta_graphs):
        _stop_restoring(graph.node, state, in_function=False)
        for function in edited_functions(graph):
            gone = _stop_restoring(function.node_def, state, in_function=True)
            for name in [name for name, op in function.control_ret.items() if op in gone]:
                del function.control_ret[name]
                function.signature.control_output.remove(name)
    if objects := document.saved_objects:
        _blank_objects(draft, objects, set(state.values()))
    saved = size_text(draft.drop_keys(state))
    return f"Training state in {counted(len(state), 'tensor')} is left out, which saves {saved}."
