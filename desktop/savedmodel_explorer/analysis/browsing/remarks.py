"""Say what sets a trace apart, and which variables are unused or written."""

import re
from collections.abc import Iterator

from savedmodel_explorer.analysis.browsing.relations import traces_capturing
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.parameters import weights_by_node
from savedmodel_explorer.model.objects.functions import Function, Trace, read_function
from savedmodel_explorer.model.objects.saved import SavedObjects
from savedmodel_explorer.model.ops.origins import origins
from savedmodel_explorer.model.ops.view import OpsView
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.signatures import trace_names
from savedmodel_explorer.schema import messages

_WRITES = re.compile(
    r"Assign\w*VariableOp|Resource(Scatter|Apply|SparseApply|StridedSliceAssign)\w*"
)
"""The ops that write to the variable that is their first input."""
_LONGEST_REMARK = 120


def _differing_arguments_text(trace: Trace) -> str:
    return ", ".join(
        f"{argument.name or position}={argument.brief}"
        for position, argument in enumerate(trace.arguments)
        if argument.differs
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
        (names.get(trace.name, f"trace_{number}"), _differing_arguments_text(trace))
        for number, trace in enumerate(function.traces)
    ]


def _trace_remarks(
    document: Document, graph: SavedObjects, view: OpsView
) -> Iterator[tuple[int, str]]:
    """Yield the node of each trace that has siblings, with the arguments that set it apart."""
    stored = view.meta.object_graph_def
    # The first holder of a trace is its function.
    for node in jobs.each({holders[0] for holders in view.exposed.values()}):
        has_several_traces = len(trace_names(stored.nodes[node])) > 1
        # A remark goes on a trace's own node, which is a child of the function's.
        if has_several_traces and graph.edges[node]:
            function = read_function(stored, stored.nodes[node])
            for name, text in trace_labels(document, node, function):
                child = graph.child(node, name) if text else None
                if child is not None:
                    yield child, shorten(text, _LONGEST_REMARK)


def _is_restore_function(view: OpsView, function: str) -> bool:
    """Say whether a function restores the whole checkpoint, or the values of one object."""
    # TensorFlow gives this name to the first kind, which no object holds.
    if "_traced_restore" in function:
        return True
    holders = view.exposed.get(function)
    return holders[0] in view.restorers if holders else False


def _find_written_nodes(view: OpsView) -> set[int | None]:
    """Find the variables that some op writes, apart from the restore that runs at load."""
    written: set[int | None] = set()
    for op in view.ops_of_kind(_WRITES.fullmatch):
        if not _is_restore_function(view, op.ref.function):
            written.update(view.capture_of(handle) for handle, _ in origins(view, op.input(0)))
    return written


def object_remarks(document: Document) -> dict[int, str]:
    """Map nodes to a short remark: "unused", "written", or what sets a trace apart."""
    graph, view = document.saved_objects, document.ops
    if not graph or not view or document.damage(Part.GRAPH):
        return {}
    by_node, captured = weights_by_node(document), traces_capturing(document)
    used = {by_node[node] for node in captured if node in by_node}
    remarks: dict[int, str] = {}
    # Where no trace captures anything, the file does not tell which weights are used.
    if captured:
        remarks = {node: "unused" for node, weight in by_node.items() if weight not in used}
    remarks |= {node: "written" for node in _find_written_nodes(view) if node is not None}
    return remarks | dict(_trace_remarks(document, graph, view))
