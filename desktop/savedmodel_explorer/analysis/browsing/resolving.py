"""Find what a name or a ref points at in a document."""

from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.naming import find_node
from savedmodel_explorer.model.refs import (
    FunctionRef,
    LayerRef,
    ModelRef,
    ObjectRef,
    Ref,
    SignatureRef,
    TensorRef,
)


def find_ref(document: Document, text: str) -> Ref | None:
    """Look up an object path, a weight's name, a signature or tensor key, a function or a layer."""
    if (node := find_node(document, text.strip("/"))) is not None:
        return ObjectRef(node)
    if text in document.signatures:
        return SignatureRef(text)
    if document.tensors and text in document.tensors:
        return TensorRef(text)
    if document.computation and text in document.computation.positions:
        return FunctionRef(text)
    path = tuple(text.strip("/").split("/"))
    return LayerRef(path) if network_of(document).find(path) else None


def same_ref_in(document: Document, ref: Ref, other: Document) -> Ref:
    """Find the nearest thing to `ref` in another version of the document."""
    if isinstance(ref, ObjectRef):
        node = other.tree.find(document.tree.path(ref.node))
        return ModelRef() if node is None else ObjectRef(node)
    if isinstance(ref, LayerRef):
        return ref if network_of(other).find(ref.path) else ModelRef()
    # Keys last from one export to the next. A function's name ends in a counter, which does not.
    is_lasting = isinstance(ref, TensorRef | SignatureRef)
    return ref if is_lasting and exists(other, ref) else ModelRef()


def node_of(document: Document, ref: Ref) -> int | None:
    """Return the object graph's node for an object, layer or tensor, if it has one.

    A layer that is no object itself is stood in for by its first weight.
    """
    if isinstance(ref, LayerRef):
        layer = network_of(document).find(ref.path)
        if layer is None:
            return None
        if layer.node is not None:
            return layer.node
        return next((weight.node for weight in layer.weights), None)
    if isinstance(ref, TensorRef):
        return weights.inventory(document).node_of_key.get(ref.key)
    return ref.node if isinstance(ref, ObjectRef) and document.objects.has(ref.node) else None


def exists(document: Document, ref: Ref) -> bool:
    """Say whether the document holds an object, tensor or signature. Other refs always pass.

    A damaged file can point at things that it does not hold.
    """
    if isinstance(ref, ObjectRef):
        return document.objects.has(ref.node)
    if isinstance(ref, TensorRef):
        return ref.key in (document.tensors or ())
    if isinstance(ref, SignatureRef):
        return ref.key in document.signatures
    return True
