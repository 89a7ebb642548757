"""This module finds the graph that describes a model, and the usual way to call it."""

import os
from dataclasses import replace

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.lazy import once_per_owner
from savedmodel_explorer.locating.location import ModelKind
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.objects.saved import SavedObjects
from savedmodel_explorer.model.opening import read_document
from savedmodel_explorer.model.ops.entries import (
    EntryPoint,
    bare_entry,
    function_entry,
    signature_entry,
)
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.traces import trace_names


def graph_document(document: Document) -> Document:
    """A checkpoint has no graph, but TensorFlow 1 writes one beside it."""
    return _graph_beside(document) or document


@once_per_owner
def _graph_beside(document: Document) -> Document | None:
    where = document.location
    beside = where.path.with_name(f"{where.path.name}.meta")
    if where.kind != ModelKind.CHECKPOINT or document.objects.stored or not os.path.isfile(beside):
        return None
    try:
        other = read_document(replace(where, kind=ModelKind.META_GRAPH, path=beside))
    except ExplorerError:
        return None
    return None if other.damage(Part.GRAPH) else other


@once_per_owner
def main_entry(document: Document) -> EntryPoint | None:
    """This is the default signature, else what calling the model runs, else the bare graph."""
    view, graph = document.ops, document.objects
    if view is None:
        return None
    if document.public_signatures:
        return signature_entry(view, document.public_signatures[0])
    if not isinstance(graph, SavedObjects):
        return None if graph.stored else bare_entry(view)
    called = graph.child(ROOT, "__call__")
    traces = [] if called is None else trace_names(graph.message(called))
    return function_entry(view, "__call__", traces[0]) if traces else None
