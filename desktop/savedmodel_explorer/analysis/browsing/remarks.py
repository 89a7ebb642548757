"""Say what sets a trace apart, and which variables are unused or written."""

import re
from collections.abc import Iterator

from savedmodel_explorer.analysis.browsing.relations import traces_capturing
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.parameters import weights_by_node
from savedmodel_explorer.model.objects.functions import Function, read_function
from savedmodel_explorer.model.objects.saved import SavedObjects
from savedmodel_explorer.model.ops.origins import origins
from savedmodel_explorer.model.ops.view import OpsView
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.signatures import trace_names
from savedmodel_explorer.schema import messages

_WRITES = re.compile(
    r"Assign\w*VariableOp|Resource(Scatter|Apply|SparseApply|StridedSliceAssign)\w*"
)


def trace_labels(document: Document, node: int, function: Function) -> list[tuple[str, str]]:
    """Give each trace its name in the tree, and the arguments in which it differs."""
    graph = document.objects
    names = {}
    for name, child in graph.edges[node]:
        message = graph.message(child) if graph.has(child) else None
        if isinstance(message, messages.SavedObject) and message.HasField("bare_concrete_function"):
            names[trace_names(message)[0]] = name
    return [
        (
            names.get(trace.name, f"trace_{number}"),
            ", ".join(
                f"{a.name or position}={a.brief}"
                for position, a in enumerate(trace.arguments)
                if a.differs
            ),
        )
        for number, trace in enumerate(function.traces)
    ]


def _trace_remarks(
    document: Document, graph: SavedObjects, view: OpsView
) -> Iterator[tuple[int, str]]:
    stored = view.meta.object_graph_def
    for node in jobs.each({holders[0] for holders in view.exposed.values()}):
        if len(trace_names(stored.nodes[node])) > 1 and graph.edges[node]:
            for name, text in trace_labels(
                document, node, read_function(stored, stored.nodes[node])
            ):
                if text and (child := graph.child(node, name)) is not None:
                    yield child, shorten(text, 120)


def _find_written_nodes(view: OpsView) -> set[int | None]:
    """A restore function writes too, but only at load."""
    writers = (
        op
        for op in view.ops_of_kind(_WRITES.fullmatch)
        if "_traced_restore" not in op.ref.function
        and view.restorers.isdisjoint(view.exposed.get(op.ref.function, [])[:1])
    )
    return {view.capture_of(handle) for op in writers for handle, _ in origins(view, op.input(0))}


def object_remarks(document: Document) -> dict[int, str]:
    """Map nodes to a short remark: "unused", "written", or what sets a trace apart."""
    graph, view = document.saved_objects, document.ops
    if not graph or not view or document.damage(Part.GRAPH):
        return {}
    by_node, captured = weights_by_node(document), traces_capturing(document)
    used = {by_node[node] for node in captured if node in by_node}
    remarks = {
        node: "unused" for node, weight in by_node.items() if weight not in used and captured
    }
    remarks |= {node: "written" for node in _find_written_nodes(view) if node is not None}
    return remarks | dict(_trace_remarks(document, graph, view))
