"""Find every op that a tensor can come from, whoever calls its function."""

from collections.abc import Container, Iterator, Sequence

from savedmodel_explorer.model.ops.body import ARGUMENT
from savedmodel_explorer.model.ops.view import (
    COPYING_OPS,
    LOOP_OPS,
    Op,
    OpsView,
    Wire,
    wire_at,
)
from savedmodel_explorer.model.traces import trace_names
from savedmodel_explorer.model.walks import breadth_first

_CHOICES = {"Select": (1, 2), "SelectV2": (1, 2), "Switch": (0,), "RefSwitch": (0,)}
_MERGES = ("Merge", "RefMerge")


def handed_on(op: Op, output: int) -> Sequence[int]:
    """List the inputs of an op whose value one of its outputs can be, unchanged."""
    if op.kind in COPYING_OPS or op.kind in LOOP_OPS:
        return [output]
    if op.kind in _MERGES and not output:
        return range(len(op.frame.body.inputs(op.position)))
    return _CHOICES.get(op.kind, ())


def origins(view: OpsView, wire: Wire, stop: Container[Wire] = ()) -> list[Wire]:
    """List where a tensor can come from.

    An argument is among them where a user, a dataset or a loader supplies its value.
    """
    roots = []

    def earlier(current: Wire) -> list[Wire]:
        sources = [current] if current in stop else list(_step_back(view, current))
        if current in sources or not sources:
            roots.append(current)
        return sources

    start = Wire(Op(view.frame(wire.op.ref.function), wire.op.position), wire.output)
    list(breadth_first([start], earlier))
    return roots


def _step_back(view: OpsView, wire: Wire) -> Iterator[Wire]:
    """A wire that yields itself is an origin, whatever else it may come from."""
    op = wire.op
    yield from map(op.input, handed_on(op, wire.output))
    if op.kind == ARGUMENT:
        yield from _find_argument_sources(view, op)
    elif view.runs_in_place(op.kind):
        for function in view.result_functions(op):
            yield from _result(view, function, wire.output)


def _result(view: OpsView, function: str, place: int) -> Iterator[Wire]:
    frame = view.frame(function)
    results = frame.body.results
    yield wire_at(frame, results[place] if place < len(results) else (frame.body.absent, 0))


def _find_argument_sources(view: OpsView, argument: Op) -> Iterator[Wire]:
    body = argument.frame.body
    callers = view.callers(body.function)
    if (node := view.capture_of(argument)) is not None:
        yield from _find_captured_wires(view, node) or [Wire(argument)]
    elif not callers or body.function in view.exposed:
        yield Wire(argument)
    for caller in callers:
        place = view.input_for(caller, argument)
        yield Wire(caller) if place is None else caller.input(place)
        if caller.kind in LOOP_OPS:
            yield from _result(view, str(caller.attribute("body")), argument.position)


def _find_captured_wires(view: OpsView, node: int) -> list[Wire]:
    """A constant is an op of the top-level graph, and a resource is made by its own function."""
    nodes = view.meta.object_graph_def.nodes
    if not 0 <= node < len(nodes):
        return []
    if nodes[node].HasField("constant"):
        return [view.wire(nodes[node].constant.operation)]
    return [
        result
        for child in nodes[node].children
        if child.local_name == "_create_resource" and 0 <= child.node_id < len(nodes)
        for trace in trace_names(nodes[child.node_id])
        for result in _result(view, trace, 0)
    ]


def resource_name(op: Op) -> str:
    """Return a handle's shared name, or else its op's name.

    Handles with one shared name are one variable or table.
    """
    shared = op.attribute("shared_name")
    return shared.decode(errors="replace") if shared and isinstance(shared, bytes) else op.name
