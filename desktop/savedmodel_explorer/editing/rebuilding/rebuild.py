"""Note the edits that rebuild a graph, and carry them out once all other edits are made."""

from savedmodel_explorer.analysis.predicting.copies import Correspondence
from savedmodel_explorer.base.text import counted, listed, size_text
from savedmodel_explorer.editing.draft import Draft
from savedmodel_explorer.editing.edits import Edit, RefusedEdit
from savedmodel_explorer.editing.keras_cutting import cut_keras_model, find_layer
from savedmodel_explorer.editing.rebuilding.exporting import as_saved_model
from savedmodel_explorer.editing.rebuilding.flat_graph import FlatGraph
from savedmodel_explorer.editing.rebuilding.freezing import freeze
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import EntryPoint, Flow
from savedmodel_explorer.model.main_graph import graph_document, main_flow
from savedmodel_explorer.model.network.cached import network_with_steps
from savedmodel_explorer.model.network.ports import Ports
from savedmodel_explorer.model.ops.view import OpOutput
from savedmodel_explorer.model.signatures import Encoding

_PREDICT = "tensorflow/serving/predict"
_ONLY_A_GRAPH = "It is a plain graph, for a server or tf.saved_model.load; Keras cannot load it."


def note_freeze(draft: Draft, _: Edit) -> str:
    """Plan to freeze the copy into one .pb file."""
    if draft.document.keras_file or not graph_document(draft.document).meta:
        raise RefusedEdit("only a SavedModel, or a checkpoint with its .meta, is frozen")
    draft.plan.freezes = True
    return "The copy is one .pb file, with constants in place of variables."


def note_keep_only(draft: Draft, edit: Edit) -> str:
    """Plan to keep only what one signature needs."""
    keys = [signature.key for signature in draft.edited_document().public_signatures]
    if edit.subject not in keys:
        raise RefusedEdit(
            f"there is no signature {edit.subject}; there are: {listed(keys, 20) or 'none'}"
        )
    draft.plan.signature = edit.subject
    return f"Only what the signature {edit.subject} needs is kept."


def note_cut(draft: Draft, edit: Edit) -> str:
    """Plan to cut a graph at a layer. A Keras model is cut at once."""
    if draft.plan.layer:
        raise RefusedEdit("a copy is cut only once")
    if draft.document.keras_file:
        return cut_keras_model(draft, edit.subject)
    draft.plan.layer = edit.subject
    return f"The copy gives only what the layer {edit.subject} gives."


def _cut(document: Document, flow: Flow, name: str) -> tuple[Flow, str]:
    """Return a flow whose outputs are those of the named layer, and that layer's path."""
    if flow is not main_flow(document):
        raise RefusedEdit("the layers are known only for the first signature")
    path, layer = find_layer(network_with_steps(document), name)
    if not layer.tensors:
        raise RefusedEdit(f"the layer {name} gives no tensor of its own in the graph")
    outputs = {
        f"{layer.name}_{position}" if position else layer.name: OpOutput(step.op, output)
        for position, (step, output) in enumerate(layer.tensors)
    }
    entry = EntryPoint(flow.entry.key, flow.entry.inputs, outputs)
    return Flow(flow.inliner, flow.types, entry), "/".join(path)


def _chosen_flow(document: Document, key: str | None) -> Flow:
    if key and key not in document.signatures:
        raise RefusedEdit(f"the signature {key} is to be kept, and also renamed or dropped")
    flow = document.flows.of_signature(key) if key and document.flows else main_flow(document)
    # A SavedModel without signatures may still have a main flow, such as that of its __call__.
    lacks_signature = document.is_saved_model and not document.public_signatures
    if flow is None or not flow.outputs or lacks_signature:
        raise RefusedEdit("it has no signature, and no outputs that can be told from its graph")
    signature = document.signatures.get(flow.entry.key)
    ports = signature.inputs | signature.outputs if signature else {}
    for name, port in ports.items():
        if port.encoding != Encoding.DENSE:
            raise RefusedEdit(f"the value {name} is {port.encoding}, and so is not one tensor")
    return flow


def _correspondence(
    draft: Draft, flat: FlatGraph, layer: str | None, is_file: bool
) -> Correspondence:
    """Pair the inputs and outputs of the rebuilt copy with those of its source.

    In a .pb file, each input and output goes by the name of its op.
    """
    key = flat.flow.entry.key or None
    same = Correspondence(
        key, key, {name: name for name in flat.inputs}, {name: name for name in flat.outputs}
    )
    # Earlier edits may have renamed the signature, its inputs or its outputs.
    earlier = draft.signatures.get(key or "", same)
    inputs = {(op if is_file else name): earlier.inputs[name] for name, op in flat.inputs.items()}
    # The outputs of a cut are named after its layer, so `earlier` may not know them.
    outputs = {
        (op if is_file else name): earlier.outputs.get(name, name)
        for name, op in flat.outputs.items()
    }
    return Correspondence(earlier.source_key, None if is_file else key, inputs, outputs, layer)


def rebuild(draft: Draft) -> str | None:
    """Build the new graph, if any edit asked for one, and say what it holds."""
    plan = draft.plan
    is_other_format = not draft.document.is_saved_model
    # A graph that is no SavedModel is written as one frozen file, whatever the edit to it.
    is_changed_bare_graph = is_other_format and draft.changed_model is not None
    if not (plan.freezes or plan.signature or plan.layer or is_changed_bare_graph):
        return None
    document = draft.edited_document()
    flow = _chosen_flow(document, plan.signature)
    layer = None
    if plan.layer:
        flow, layer = _cut(document, flow, plan.layer)
    ports = Ports(document, flow, wanted={})
    flat = FlatGraph(document, flow, ports.inputs)
    is_file = plan.freezes or is_other_format
    draft.calls = [_correspondence(draft, flat, layer, is_file)]
    if is_file:
        count = freeze(flat)
        size = flat.graph.ByteSize()
        if size > limits.PROTOBUF_BYTES:
            raise RefusedEdit(f"the frozen graph would be {size_text(size)}, and a .pb holds 2 GB")
        draft.frozen_graph = flat.graph
        inputs = listed(flat.inputs.values(), 20) or "none"
        outputs = listed(flat.outputs.values(), 20) or "none"
        ends = f"Its inputs are {inputs}, and its outputs {outputs}."
        return f"{counted(count, 'variable')} became constants. {ends}" if count else ends
    key = flow.entry.key
    # A layer's outputs need not be those that a classify or regress method calls for.
    method = _PREDICT if layer else document.signatures[key].method_name
    draft.changed_model, new_keys = as_saved_model(flat, key, method, ports.inputs, ports.outputs)
    # The new saver restores by key, so the checkpoint's object graph is not written.
    draft.changed_objects = None
    draft.is_bare_export = True
    if document.tensors:
        # A stored value that the new graph does not need gets None, which leaves it out.
        draft.new_keys = {name: new_keys.get(name) for name in draft.bundle}
    kept = counted(len(flat.variables), "variable")
    graph_size = size_text(draft.changed_model.ByteSize())
    return f"The graph is now {graph_size}, with {kept}. {_ONLY_A_GRAPH}"
