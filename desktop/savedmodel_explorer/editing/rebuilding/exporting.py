"""Make a flat graph a SavedModel with one signature, which both of TensorFlow's loaders take."""

from collections.abc import Mapping

from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.editing.edits import RefusedEdit
from savedmodel_explorer.editing.rebuilding.flat_graph import FlatGraph
from savedmodel_explorer.editing.rebuilding.nodes import (
    constant,
    dtype_number,
    listed_constant,
    node,
    set_shape,
)
from savedmodel_explorer.formats.tensor import object_array
from savedmodel_explorer.model.flow.step import Step
from savedmodel_explorer.model.network.naming import key_name
from savedmodel_explorer.model.ops import saver
from savedmodel_explorer.model.ops.origins import resource_name
from savedmodel_explorer.model.shapes import TensorType
from savedmodel_explorer.model.signatures import INIT_KEY
from savedmodel_explorer.schema import dtypes, messages

_BUNDLE_FORMAT = 2
"""The saver's version for a checkpoint that has an index and data shards."""
_DEFAULT_PREFIX = b"model"
"""The checkpoint's path where the caller feeds none, as in TensorFlow's own saver."""


def _stored_slices(flat: FlatGraph) -> dict[Step, tuple[str, str]]:
    """Give each variable its key in the checkpoint, and the slice that it is of that value."""
    document = flat.document
    view, reach = flat.flow.inliner.view, document.restore_reach
    handles = saver.restored_handles(view, reach) if reach else {}
    slices = {restored.variable: restored.slice_spec for restored in document.restored_keys}
    # A variable may have several handles, and the restore op need not use the same one as the flow.
    by_name = {resource_name(op): (key, slices.get(op.name, "")) for op, key in handles.items()}
    stored = {}
    for step in flat.variables:
        name = resource_name(step.op)
        if name not in by_name:
            raise RefusedEdit(f"the variable {shorten(name)} is never restored")
        stored[step] = by_name[name]
    return stored


def _add_variable_ops(
    flat: FlatGraph, meta: "messages.MetaGraphDef", step: Step, dtype: str, restored: str
) -> tuple[str, str]:
    """Add the ops that assign a restored tensor to a variable and read it. Return their names."""
    handle = flat.name_of[step]
    is_resource = step.kind == "VarHandleOp"
    # Without a shared name the variable would go by its op's, which a clash may have changed.
    flat.nodes[step].attr["shared_name"].s = resource_name(step.op).encode()
    assign = flat.names.claim(f"{handle}/Assign")
    if is_resource:
        read = flat.names.claim(f"{handle}/Read/ReadVariableOp")
        flat.graph.node.append(node(assign, "AssignVariableOp", [handle, restored], dtype=dtype))
        flat.graph.node.append(node(read, "ReadVariableOp", [handle], dtype=dtype))
    else:
        read = flat.names.claim(f"{handle}/read")
        flat.graph.node.append(node(assign, "Assign", [handle, restored], T=dtype))
        flat.graph.node.append(node(read, "Identity", [handle], T=dtype))
    # TensorFlow looks up an initializer for each variable, and the only assignment is this one.
    described = messages.VariableDef(
        variable_name=f"{handle}:0",
        initializer_name=assign,
        snapshot_name=f"{read}:0",
        is_resource=is_resource,
    )
    meta.collection_def["variables"].bytes_list.value.append(described.SerializeToString())
    return assign, read


def _add_saver(flat: FlatGraph, meta: "messages.MetaGraphDef") -> dict[str, str]:
    """Add the ops that restore and save the variables. Return the new name of each stored key."""
    stored = _stored_slices(flat)
    graph = flat.graph
    claim = flat.names.claim
    new_keys = {key: key_name(flat.document, key) for key, _ in stored.values()}
    file = claim("save/Const")
    keys = claim("save/tensor_names")
    parts = claim("save/shape_and_slices")
    restore = claim("save/RestoreV2")
    done = claim("save/restore_all")
    save = claim("save/SaveV2")
    saved = claim("save/control_dependency")
    types = [dtypes.base_dtype(step.attribute("dtype")) for step in stored]
    assigns, reads = [], []
    for position, (step, dtype) in enumerate(zip(stored, types, strict=True)):
        assign, read = _add_variable_ops(flat, meta, step, dtype, f"{restore}:{position}")
        assigns.append(assign)
        reads.append(read)
    names = [new_keys[key].encode(errors="surrogateescape") for key, _ in stored.values()]
    default = claim("save/filename")
    graph.node.extend(
        [
            constant(default, object_array([_DEFAULT_PREFIX]).reshape(())),
            node(file, "PlaceholderWithDefault", [default], dtype="string", shape=()),
            listed_constant(keys, names, "string"),
            listed_constant(parts, [part.encode() for _, part in stored.values()], "string"),
            node(restore, "RestoreV2", [file, keys, parts], dtypes=types),
            node(done, "NoOp", [f"^{name}" for name in assigns]),
            node(save, "SaveV2", [file, keys, parts, *reads], dtypes=types),
            node(saved, "Identity", [file, f"^{save}"], T="string"),
        ]
    )
    meta.saver_def.filename_tensor_name = f"{file}:0"
    meta.saver_def.save_tensor_name = f"{saved}:0"
    meta.saver_def.restore_op_name = done
    meta.saver_def.version = _BUNDLE_FORMAT
    return new_keys


def _fill_port(port: "messages.TensorInfo", op: str, known: TensorType) -> None:
    port.name, port.dtype = f"{op}:0", dtype_number(known.dtype)
    set_shape(port.tensor_shape, known.shape)


def as_saved_model(
    flat: FlatGraph,
    key: str,
    method: str,
    inputs: Mapping[str, TensorType],
    outputs: Mapping[str, TensorType],
) -> "tuple[messages.SavedModel, dict[str, str]]":
    """Wrap a flat graph in a SavedModel with one signature, its tables and a saver.

    Return the model, and the new name of each stored key that it needs.
    """
    model = messages.SavedModel(saved_model_schema_version=1)
    meta = model.meta_graphs.add()
    source = flat.flow.inliner.view.meta.meta_info_def
    meta.meta_info_def.tags.extend(source.tags)
    meta.meta_info_def.tensorflow_version = source.tensorflow_version
    meta.meta_info_def.stripped_default_attrs = source.stripped_default_attrs
    signature = meta.signature_def[key]
    signature.method_name = method
    for name, op in flat.inputs.items():
        _fill_port(signature.inputs[name], op, inputs[name])
    for name, op in flat.outputs.items():
        # A port has the type of the Identity that gives it, and so never a reference type.
        port = TensorType(flat.output_types[name], outputs[name].shape)
        _fill_port(signature.outputs[name], op, port)
    if fillers := flat.fill_tables():
        init = node(
            flat.names.claim("init_tables"), "NoOp", [f"^{name}" for name in fillers.values()]
        )
        flat.graph.node.append(init)
        # The loaders find the init op as the output of a signature with this special key.
        meta.signature_def[INIT_KEY].outputs[INIT_KEY].name = init.name
    new_keys = _add_saver(flat, meta) if flat.variables else {}
    meta.graph_def.CopyFrom(flat.graph)
    return model, new_keys
