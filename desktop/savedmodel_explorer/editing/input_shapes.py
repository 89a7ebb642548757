"""Fix the free sizes of an input, or free one that nothing in the model depends on."""

import copy
import re
from typing import Any

from savedmodel_explorer.analysis.summary.summary import parse_input_shapes
from savedmodel_explorer.base.text import listed, shape_text, shorten
from savedmodel_explorer.editing.draft import Draft, edited_functions
from savedmodel_explorer.editing.edits import Edit, RefusedEdit
from savedmodel_explorer.editing.rebuilding.nodes import set_shape
from savedmodel_explorer.editing.signatures import signature_holder
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.flow.types import Types
from savedmodel_explorer.model.keras.config import LayerConfig, as_dict
from savedmodel_explorer.model.main_graph import main_flow
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Layer, every_layer
from savedmodel_explorer.model.network.ports import Ports
from savedmodel_explorer.model.ops.view import PLACEHOLDER_OPS
from savedmodel_explorer.schema import dtypes, messages

Sizes = tuple[int | None, ...]
_SHAPE_ARGUMENTS = {"Reshape": 1, "BroadcastTo": 1, "Slice": 2, "Range": 1, "SplitV": 1}
_SHAPE_ARGUMENTS |= dict.fromkeys(
    ("Fill", "Conv2DBackpropInput", "Conv3DBackpropInputV2", "TensorListReserve"), 0
)
_SHAPE_ARGUMENTS |= dict.fromkeys(("RandomUniform", "RandomStandardNormal", "TensorArrayV3"), 0)
"""For each op that is given a shape or a size, the index of that input.

Tile is left out: it is given multiples, which are no sizes.
"""
_LAYERS_THAT_HOLD_SIZES = re.compile(
    r"Flatten|Reshape|Permute|Dot|EinsumDense|PReLU|LocallyConnected\dD"
)
"""Matches the classes that may depend on the size of an axis other than the last."""


def _freed_axes(key: str, old: Sizes | None, new: Sizes) -> list[int]:
    """Return the axes that become free or get another size."""
    if old is not None and len(old) != len(new):
        raise RefusedEdit(f"the input {key} is {shape_text(old)}, and keeps its number of axes")
    if 0 in new:
        raise RefusedEdit("a size must be 1 or more")
    if old is None:
        return []
    pairs = enumerate(zip(old, new, strict=True))
    return [axis for axis, (was, now) in pairs if was is not None and was != now]


def _is_given_size(step: Step, types: Types, size: int, axis: int) -> bool:
    """Say whether a size is among the values of the shape that an op is given."""
    position = _SHAPE_ARGUMENTS.get(step.kind)
    if position is None or position >= len(step.inputs):
        return False
    values = types.inferred(step.inputs[position]).values or ()
    # Many shapes have a 1 for other reasons, so a batch of 1 counts only as the first size.
    if size == 1 and axis == 0:
        return bool(values) and values[0] == size
    return size in values


def _removes_resized_axis(step: Step, types: Types, old_size: int, new_size: int) -> bool:
    """Say whether an Unpack or a Squeeze takes away an axis that now has the new size.

    These ops take the size from an attribute, or from the very fact that it is 1.
    """
    if step.kind not in ("Unpack", "Squeeze") or not step.inputs:
        return False
    shape = types.inferred(step.inputs[0]).shape or ()
    axes = step.attribute("squeeze_dims")
    if step.kind == "Unpack":
        axes = [step.attribute("axis")]
    elif not axes:
        # A Squeeze that names no axes took away every axis of size 1.
        axes = range(len(shape)) if old_size == 1 else ()
    return any(shape[axis] == new_size for axis in axes if -len(shape) <= axis < len(shape))


def _require_not_held(flow: Flow, key: str, old: Sizes, axis: int) -> None:
    """Try another size on the axis, and refuse if an op keeps to the old one."""
    size = old[axis] or 1  # The axis is never free here, and an empty one counts as 1.
    # The exact trial size does not matter, as long as it is well above the old one.
    trial_size = 2 * size + 32
    types = flow.types_for({key: (*old[:axis], trial_size, *old[axis + 1 :])})
    for step in flow.forward:
        stored_shapes = step.attribute("output_shapes") or ()
        is_given = _is_given_size(step, types, size, axis)
        # Loops and branches state their results' shapes. The axis may come earlier there, as when
        # a loop takes off the batch, but a later size matches only by chance.
        is_stored = any(shape and size in shape[: axis + 1] for shape in stored_shapes)
        is_removed = _removes_resized_axis(step, types, size, trial_size)
        # Inferring the step's type is what sets `has_misfit`.
        types.inferred(Tensor(step))
        if is_given or is_stored or is_removed or types.has_misfit:
            raise RefusedEdit(f"the op {shorten(step.path)} ({step.kind}) holds the size {size}")


def _set_in_function(meta: "messages.MetaGraphDef", signature: str, key: str, shape: Sizes) -> None:
    """Set an input's shape in the function that Python loads for a signature."""
    objects = meta.object_graph_def
    for edge in signature_holder(meta).children:
        if edge.local_name != signature:
            continue
        bare = objects.nodes[edge.node_id].bare_concrete_function
        trace = objects.concrete_functions[bare.concrete_function_name]
        stored = trace.canonicalized_input_signature
        # The stored signature is a pair of the positional arguments and the keywords.
        pair = stored.tuple_value.values
        keywords = pair[1].dict_value.fields if len(pair) > 1 else None
        if keywords is None or key not in keywords or key not in bare.argument_keywords:
            raise RefusedEdit(
                f"the signature {signature} does not take its inputs as plain keywords"
            )
        set_shape(keywords[key].tensor_spec_value.shape, shape)
        position = list(bare.argument_keywords).index(key)
        for function in edited_functions(meta.graph_def):
            if function.signature.name == bare.concrete_function_name:
                function.arg_attr[position].attr.pop("_output_shapes", None)
                if "_input_shapes" in function.attr:
                    set_shape(function.attr["_input_shapes"].list.shape[position], shape)


def _forget_stored_shapes(graph: "messages.GraphDef") -> None:
    """Drop the shapes worked out for the old size, which TensorFlow would hold the copy to."""
    for op in graph.node:
        op.attr.pop("_output_shapes", None)
    for function in edited_functions(graph):
        for op in function.node_def:
            op.attr.pop("_output_shapes", None)
        for position, argument in enumerate(function.signature.input_arg):
            # A resource is a variable or a table, whose shape does not follow the input's.
            if dtypes.dtype_name(argument.type) != "resource":
                function.arg_attr[position].attr.pop("_output_shapes", None)
                if "_input_shapes" in function.attr:
                    set_shape(function.attr["_input_shapes"].list.shape[position], None)


def _flows_taking(document: Document, key: str) -> list[Flow]:
    """List the signatures' flows that have this input, or the main flow of a bare graph."""
    flows, first = document.flows, main_flow(document)
    if flows and document.public_signatures:
        every = [flows.of_signature(signature.key) for signature in document.public_signatures]
    else:
        every = [first] if first else []
    taking = [flow for flow in every if key in flow.inputs]
    if not taking:
        keys = dict.fromkeys(name for flow in every for name in flow.inputs)
        raise RefusedEdit(f"there is no input {key}; there are: {listed(keys, 20) or 'none'}")
    return taking


def _set_in_graph(draft: Draft, key: str, shape: Sizes) -> None:
    document = draft.edited_document()
    flows = _flows_taking(document, key)
    frees = False
    for flow in flows:
        old = Ports(document, flow, {}).inputs[key].shape
        for axis in _freed_axes(key, old, shape):
            # An input of unknown rank has no freed axes, so the `or ()` is only for mypy.
            _require_not_held(flow, key, old or (), axis)
            frees = True
    # `model` also refuses a SavedModel in text form. A bare graph may come in any form, since its
    # copy is built anew as a frozen one.
    model = draft.model() if document.is_saved_model else draft.any_model()
    meta = model.meta_graphs[document.meta_index]
    if frees:
        _forget_stored_shapes(meta.graph_def)
    for flow in flows:
        name = flow.entry.inputs[key].op.name
        types = flow.types_for({key: shape})
        outputs = {output: types.inferred(tensor).shape for output, tensor in flow.outputs.items()}
        for step in flow.forward:
            # Inferring the step's type is what sets `has_misfit`.
            types.inferred(Tensor(step))
            if types.has_misfit:
                raise RefusedEdit(
                    f"the op {shorten(step.path)} ({step.kind}) cannot take that shape"
                )
        for op in meta.graph_def.node:
            if op.name != name:
                continue
            op.attr.pop("_output_shapes", None)
            # Matching by prefix also takes in PlaceholderWithDefault, which has a shape too.
            if op.op.startswith(PLACEHOLDER_OPS):
                set_shape(op.attr["shape"].shape, shape)
        if signature := meta.signature_def.get(flow.entry.key):
            set_shape(signature.inputs[key].tensor_shape, shape)
            _set_in_function(meta, flow.entry.key, key, shape)
            for output, port in signature.outputs.items():
                # A stored shape still holds if sizes were only fixed. Otherwise it may be wrong,
                # and gives way even to an unknown shape.
                if frees or outputs.get(output) is not None:
                    set_shape(port.tensor_shape, outputs.get(output))


def _layer_holds_size(layer: Layer, is_nested: bool, axis: int, rank: int) -> bool:
    """Say whether a Keras layer may depend on the size of one axis of the model's input.

    A stateful layer is taken to depend on every axis, and no other layer depends on the batch.
    A nested model's input declares its own sizes, which this edit does not change. The axis of
    the features shapes any layer's weights. It is the last, or axis 1 with channels first.
    """
    if layer.settings.get("stateful"):
        return True
    if axis == 0:
        return False
    if layer.is_input and is_nested and layer.config:
        declared = layer.config.declared_shape or ()
        is_free = axis < len(declared) and declared[axis] is None
        if not is_free:
            return True
    if axis == rank - 1:
        return bool(layer.own_weights) or layer.class_name == "Reshape"
    if axis == 1 and layer.own_weights and layer.settings.get("data_format") == "channels_first":
        return True
    return bool(_LAYERS_THAT_HOLD_SIZES.fullmatch(layer.class_name))


def _set_in_keras(draft: Draft, key: str, shape: Sizes) -> None:
    network = network_of(draft.document)
    file = draft.document.keras_file
    if file is None or key not in network.inputs:
        raise RefusedEdit(
            f"there is no input {key}; there are: {listed(network.inputs, 20) or 'none'}"
        )
    for axis in _freed_axes(key, network.inputs[key].shape, shape):
        for path, layer in every_layer(network.model.layers):
            if _layer_holds_size(layer, is_nested=len(path) > 1, axis=axis, rank=len(shape)):
                raise RefusedEdit(
                    f"the layer {'/'.join(path)} ({layer.class_name}) holds that size"
                )
    config = copy.deepcopy(draft.changed_config or file.config or {})
    draft.changed_config = config
    model = LayerConfig(config)
    if model.is_sequential:
        # The shape may be stored by the input layer, by the first real layer, and by the model.
        entries = [layer.entry for layer in model.layers[:2]] + [config]
    else:
        entries = [layer.entry for layer in model.layers if layer.name == key]
    holders: list[dict[str, Any]] = [as_dict(entry.get("config")) for entry in entries]
    shape_fields = [
        (holder, name)
        for holder in holders
        for name in ("batch_shape", "batch_input_shape", "build_input_shape")
        if name in holder
    ]
    if not shape_fields:
        raise RefusedEdit(f"the file does not store the shape of {key}")
    for holder, name in shape_fields:
        holder[name] = list(shape)
    if model.is_sequential and "input_shape" in as_dict(config.get("build_config")):
        config["build_config"]["input_shape"] = list(shape)


def set_input_shape(draft: Draft, edit: Edit) -> str:
    """Give an input a new shape, in a Keras configuration or in a graph."""
    try:
        # A blank text gives no shape, and the unpacking then raises ValueError.
        (shape,) = parse_input_shapes([edit.new]).values()
    except (ExplorerError, ValueError):
        raise RefusedEdit(f"{edit.new} is no list of sizes, such as ?,224,224,3") from None
    set_in_model = _set_in_keras if draft.document.keras_file else _set_in_graph
    # A parsed shape is never None, so the `or ()` is only for mypy.
    set_in_model(draft, edit.subject, shape or ())
    return f"The input {edit.subject} is now {shape_text(shape)}."
