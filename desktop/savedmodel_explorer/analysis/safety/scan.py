"""Scan one model, or every model that a path leads to."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from savedmodel_explorer.analysis.safety.config_risks import config_risks
from savedmodel_explorer.analysis.safety.graph_risks import (
    asset_risks,
    denied_risks,
    file_risks,
    opaque_risks,
)
from savedmodel_explorer.analysis.safety.op_effects import PYTHON_OPS
from savedmodel_explorer.analysis.safety.risk import Risk, RiskKind, Scan, When, unread
from savedmodel_explorer.analysis.safety.storage_risks import files_with_code, storage_risks
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.locating.locate import as_path, locate
from savedmodel_explorer.locating.location import Location, ModelKind
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.main_graph import graph_document
from savedmodel_explorer.model.opening import Tags, read_document, with_meta_graph
from savedmodel_explorer.model.parts import Part

_NOTHING_TO_SCAN = ("not-found", "no-model", "other-format", "wrong-call")
"""The codes of the errors that are raised. Any other is reported as a risk that cannot be told."""


def _graph_risks(document: Document, denied: Collection[str]) -> Iterator[Risk]:
    yield from denied_risks(document, denied)
    yield from file_risks(document)
    yield from asset_risks(document)
    yield from opaque_risks(document)
    computation = document.computation
    if computation and (damaged := computation.damaged_functions()):
        first_error = next(iter(damaged.values()))
        yield unread(first_error)


def _list_covered_parts(document: Document, graphs: list[Document]) -> Iterator[str]:
    if graphs:
        functions = sum(len(graph.computation.positions) for graph in graphs if graph.computation)
        yield counted(len(graphs), "graph")
        yield counted(functions, "function")
    if document.keras_metadata or document.has_keras_config:
        yield "the Keras configuration"
    if document.publisher:
        yield "the side files that are configurations"
    if document.has_keras_weights:
        yield "the layout of the weights"
    if document.holds_only_values and not graphs:
        yield "a checkpoint, which holds values and no ops"


def _meta_graphs(document: Document, every: bool) -> list[Document]:
    """Return a document for each meta graph, or only for the chosen one unless `every` is set."""
    source = graph_document(document)
    graphs = []
    for index in range(len(source.model.meta_graphs)):
        if index == source.meta_index:
            graphs.append(source)
        elif every:
            graphs.append(with_meta_graph(source, index))
    return graphs


def scan_document(document: Document, every: bool = True, denied: Collection[str] = ()) -> Scan:
    """Find the risks of one model, the worst kind first.

    Unless `every` is set, only the document's own meta graph is read.
    """
    jobs.begin("Scanning")
    graphs = _meta_graphs(document, every)
    scan = Scan(document.location, covered=list(_list_covered_parts(document, graphs)))
    where = document.location
    risks = list(storage_risks(document.keras_file, where.path)) if document.keras_file else []
    scan.unscanned = files_with_code(where.path) if where.is_folder else []
    # A model without a graph may still have a Keras configuration to scan.
    for graph in graphs or [document]:
        own = [*config_risks(graph), *_graph_risks(graph, denied)]
        # A ref is looked up in `document`, so one into another graph is dropped.
        if graph is not document:
            label = f"tags {','.join(graph.tags)}" if len(graphs) > 1 else graph.graph_file.name
            own = [replace(risk, where=f"{label}: {risk.where}", ref=None) for risk in own]
        risks += own
        if graph.ops and any(graph.ops.ops_of_kind(PYTHON_OPS.__contains__)):
            # The note is assigned and not appended, so that several graphs give it once.
            scan.notes = ["It has Python callbacks, but the file holds no code for them."]
    parts = [Part.GRAPH, Part.KERAS_METADATA]
    # Without a graph the stored values are what is scanned, so their damage counts too.
    if not graphs:
        parts.append(Part.TENSORS)
    risks += map(unread, document.problems(*parts))
    beside = Path(f"{document.location.path}.meta")
    # A .meta file beside the checkpoint that gave no graph must not pass as harmless.
    if document.holds_only_values and not graphs and os.path.lexists(beside):
        risks.append(Risk(RiskKind.OPAQUE, When.LOAD, beside.name, "This graph was not read."))
    left_out = len(graph_document(document).model.meta_graphs) - len(graphs)
    if left_out:
        scan.notes.append(f"As asked, {counted(left_out, 'other meta graph')} went unread.")
    if others := [name for name in document.strangers if name not in scan.unscanned]:
        scan.notes.append(f"Not read, as no part of this model: {listed(others, 8)}.")
    kinds, times = list(RiskKind), list(When)
    scan.risks = sorted(risks, key=lambda risk: (kinds.index(risk.kind), times.index(risk.when)))
    return scan


def _scan_model(where: Location, tags: Tags, denied: Collection[str]) -> Scan:
    try:
        document = read_document(where, tags)
    except ExplorerError as error:
        # A mistake of the caller's, such as tags that no meta graph has, is no risk of the model.
        if error.code == "wrong-call":
            raise
        return Scan(where, [unread(error)])
    return scan_document(document, every=tags is None, denied=denied)


def scan_path(
    path: str | os.PathLike[str], tags: Tags = None, denied: Collection[str] = ()
) -> list[Scan]:
    """Scan each model that a path leads to. One that cannot be read gives an opaque risk."""
    try:
        where = locate(path)
    except ExplorerError as error:
        if error.code in _NOTHING_TO_SCAN:
            raise
        return [Scan(Location(ModelKind.FOLDER, as_path(path)), [unread(error)])]
    models = list(where.others)
    if not where.is_collection:
        models.insert(0, where)
    scans = [_scan_model(model, tags, denied) for model in models]
    # Files with code are sought under all that was given, which may hold more than the models.
    top = as_path(path)
    if where.unpacked and where.unpacked.archive == top:
        top = where.unpacked.folder
    is_the_only_model = top == where.path and not where.is_collection and not where.others
    if os.path.isdir(top) and not is_the_only_model:
        # The files of the whole download are named once, in the first verdict.
        for scan in scans:
            scan.unscanned = []
        scans[0].unscanned = files_with_code(top)
    if where.search_limit:
        message = f"The search stopped at {where.search_limit}, so models beyond were not read."
        scans[0].risks.append(Risk(RiskKind.OPAQUE, When.LOAD, as_path(path).name, message))
    return scans
