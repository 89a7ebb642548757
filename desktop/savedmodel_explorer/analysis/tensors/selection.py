"""Find the tensors that a selected object, op or key holds."""

from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ObjectKind
from savedmodel_explorer.model.ops.view import OpOutput
from savedmodel_explorer.model.refs import TOP_LEVEL, ObjectRef, OpRef, Ref, TensorRef


def _constant_op(document: Document, ref: Ref) -> OpRef | None:
    """Return the Const op that a selected constant object or op stands for, or None."""
    graph = document.objects
    if isinstance(ref, ObjectRef):
        info = graph.info(ref.node)
        if info.kind == ObjectKind.CONSTANT:
            saved = document.saved_objects
            stored = saved.message(ref.node).constant.operation if saved else ""
            # A saved object names its op. In a bare graph, the object has the op's own name.
            return OpRef(TOP_LEVEL, stored or info.name)
    op = document.ops.op(ref) if document.ops and isinstance(ref, OpRef) else None
    return op.ref if op and op.kind == "Const" else None


def may_have_values(document: Document, ref: Ref) -> bool:
    """Say whether a selection could hold values. It is quick, and reads no index."""
    if isinstance(ref, ObjectRef):
        graph = document.objects
        kind = graph.info(ref.node).kind
        saved = document.saved_objects
        # In a SavedModel, `keys` would read the checkpoint, so the saved object is asked instead.
        stores = saved.message(ref.node).saveable_objects if saved else graph.keys(ref.node)
        return bool(stores) or kind in (ObjectKind.VARIABLE, ObjectKind.CONSTANT)
    return isinstance(ref, TensorRef) or _constant_op(document, ref) is not None


def tensors_of(document: Document, ref: Ref) -> list[Tensor]:
    """List the stored tensors, or the constant, that a selection holds."""
    holder = _constant_op(document, ref)
    if holder and document.ops and (op := document.ops.op(holder)):
        proto = document.ops.constant(OpOutput(op))
        return [ProtoTensor(op.name, proto, document.graph_file)] if proto else []
    if isinstance(ref, ObjectRef):
        keys = document.objects.keys(ref.node)
    elif isinstance(ref, TensorRef):
        keys = [ref.key]
    else:
        return []
    return [document.tensors[key] for key in keys if document.tensors and key in document.tensors]
