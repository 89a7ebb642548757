"""Lay a model out as a tree of its layers, in the network's order, with their weights."""

from savedmodel_explorer.base.text import counted, short_count, type_text
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Layer
from savedmodel_explorer.model.objects.graph import ROOT, ObjectKind
from savedmodel_explorer.model.refs import LayerRef, ObjectRef, SignatureRef
from savedmodel_explorer.presentation.rows.layer_table import class_text
from savedmodel_explorer.presentation.rows.outline import Entry

_DEEPEST = 64
"""The most levels of nested layers that get rows."""
_MOST_OBJECTS = 50_000


def _rows_inside(path: tuple[str, ...], layer: Layer) -> list[Entry]:
    """List a layer's rows, each with its node among the stored objects as payload."""
    rows = []
    for weight in layer.own_weights:
        # The row lies under its layer's, so dense/kernel is shortened to kernel.
        _, _, name = weight.name.rpartition(f"{layer.name}/")
        cells = (name, type_text(weight.dtype, weight.shape), short_count(weight.elements))
        rows.append(Entry(cells, ref=ObjectRef(weight.node), icon="variable", payload=weight.node))
    if len(path) >= _DEEPEST:
        return rows
    for inner in layer.layers:
        cells = (
            inner.name,
            class_text(inner),
            short_count(inner.parameters) if inner.parameters else "",
        )
        below = (*path, inner.name)
        icon = "op" if inner.is_op else "layer"
        rows.append(
            Entry(cells, _rows_inside(below, inner), LayerRef(below), icon=icon, payload=inner.node)
        )
    return rows


def _entry_point_rows(document: Document) -> list[Entry]:
    graph = document.objects
    rows = [
        Entry((signature.key, "signature"), ref=SignatureRef(signature.key), icon="signature")
        for signature in document.public_signatures
    ]
    if document.saved_objects:
        for name, node in document.tree.edges_of(ROOT):
            if graph.has(node) and graph.info(node).kind == ObjectKind.FUNCTION:
                rows.append(
                    Entry((name, "function"), ref=ObjectRef(node), icon="function", payload=node)
                )
    if not rows:
        return []
    return [Entry(("ways to call it", counted(len(rows), "function")), rows, icon="folder")]


def is_too_large_for_layer_tree(document: Document) -> bool:
    """Say whether a model has too many objects for the layer tree, which is built all at once.

    Such a model is shown only as its stored objects, whose rows are built on demand.
    """
    return len(document.objects) > _MOST_OBJECTS


def layer_tree(document: Document) -> list[Entry]:
    """Return the rows of a model's entry points and layers, or [] for no layers or too many."""
    if is_too_large_for_layer_tree(document):
        return []
    model = network_of(document).model
    has_true_layer = any(not layer.is_op for layer in model.layers)
    if not has_true_layer:
        return []
    return [*_entry_point_rows(document), *_rows_inside((), model)]
