"""Find the graph that describes a model, and the usual way to call it."""

import os
from dataclasses import replace

from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.locating.location import ModelKind
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.objects.saved import SavedObjects
from savedmodel_explorer.model.opening import read_document
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.signatures import trace_names


def graph_document(document: Document) -> Document:
    """Return the document of the .meta file beside a checkpoint, or else the document itself.

    A checkpoint has no graph, but TensorFlow 1 writes one beside it.
    """
    return _graph_beside(document) or document


@once_per_owner
def _graph_beside(document: Document) -> Document | None:
    """Read the .meta file beside a checkpoint that stores no objects to describe itself.

    The fallback is left to the caller, since a document that cached itself would form a cycle.
    """
    where = document.location
    beside = where.path.with_name(f"{where.path.name}.meta")
    if where.kind != ModelKind.CHECKPOINT or document.objects.stored or not os.path.isfile(beside):
        return None
    try:
        other = read_document(replace(where, kind=ModelKind.META_GRAPH, path=beside))
    except ExplorerError:
        return None
    return None if other.damage(Part.GRAPH) else other


def main_flow(document: Document) -> Flow | None:
    """Return the default signature's flow, else that of calling the model, else the graph's."""
    flows = document.flows
    graph = document.objects
    if flows is None:
        return None
    if document.public_signatures:
        # The signatures are sorted with the default one first.
        return flows.of_signature(document.public_signatures[0].key)
    if not isinstance(graph, SavedObjects):
        # Any other stored objects are the checkpoint's, which stand in for a damaged graph.
        return None if graph.stored else flows.bare
    call_node = graph.child(ROOT, "__call__")
    if call_node is None:
        return None
    # A function has a trace for each form of its arguments. The first stands for them all.
    traces = trace_names(graph.message(call_node))
    return flows.of_function(traces[0]) if traces else None


def answering_flow(document: Document) -> Flow | None:
    """Return the flow of all that a caller can fetch: every signature, or a frozen graph's ends."""
    if not (flows := document.flows):
        return None
    if document.public_signatures:
        return flows.served
    return flows.bare if document.is_called_directly else None
