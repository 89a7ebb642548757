"""This module finds every op that a tensor can come from, whoever calls its function."""

from collections.abc import Container, Iterator

from savedmodel_explorer import jobs
from savedmodel_explorer.model.ops.body import ARGUMENT
from savedmodel_explorer.model.ops.view import (
    BRANCH_OPS,
    CALL_OPS,
    COPYING_OPS,
    LOOP_OPS,
    Op,
    OpsView,
    Wire,
    wire_at,
)
from savedmodel_explorer.model.refs import TOP_LEVEL
from savedmodel_explorer.model.traces import trace_names

_CHOICES = {"Select": (1, 2), "SelectV2": (1, 2), "Switch": (0,), "RefSwitch": (0,)}
_MERGES = ("Merge", "RefMerge")


def origins(view: OpsView, wire: Wire, stop: Container[Wire] = ()) -> list[Wire]:
    """An argument is among them where a user, a dataset or a loader supplies its value."""
    pending = [Wire(Op(view.frame(wire.op.ref.function), wire.op.position), wire.output)]
    seen, roots = set(pending), []
    for current in jobs.each(pending):
        earlier = [current] if current in stop else list(_step_back(view, current))
        if current in earlier or not earlier:
            roots.append(current)
        for source in earlier:
            if source not in seen:
                seen.add(source)
                pending.append(source)
    return roots


def _step_back(view: OpsView, wire: Wire) -> Iterator[Wire]:
    """A wire that yields itself is an origin, whatever else it may come from."""
    op, kind = wire.op, wire.op.kind
    if kind in COPYING_OPS:
        yield op.input(wire.output)
    elif kind in _CHOICES:
        yield from map(op.input, _CHOICES[kind])
    elif kind in _MERGES and not wire.output:
        yield from op.inputs
    elif kind == ARGUMENT:
        yield from _supplied(view, op)
    elif kind in (*CALL_OPS, *BRANCH_OPS) or kind in view.computation.positions:
        for callee in op.callees:
            yield from _result(view, callee, wire.output)
    elif kind in LOOP_OPS:
        yield op.input(wire.output)
        yield from _result(view, op.attribute("body") or TOP_LEVEL, wire.output)


def _result(view: OpsView, function: str, place: int) -> Iterator[Wire]:
    frame = view.frame(function)
    results = frame.body.results
    yield wire_at(frame, results[place] if place < len(results) else (frame.body.absent, 0))


def _supplied(view: OpsView, argument: Op) -> Iterator[Wire]:
    body = argument.frame.body
    callers = view.callers(body.function)
    if (node := view.capture_of(argument)) is not None:
        yield from _captured(view, node) or [Wire(argument)]
    elif not callers or body.function in view.exposed:
        yield Wire(argument)
    for caller in callers:
        inputs = caller.inputs
        if caller.kind in (*CALL_OPS, *BRANCH_OPS, *LOOP_OPS, body.function):
            # A branch's call has a condition first, so the arguments are counted from the end.
            yield caller.input(len(inputs) - body.argument_count + argument.position)
            if caller.kind in LOOP_OPS:
                yield from _result(view, caller.attribute("body") or TOP_LEVEL, argument.position)
            continue
        # A dataset's function takes an element, and then the tensors that it captured.
        captures = caller.attribute("Targuments")
        count = len(captures) if isinstance(captures, list) and len(caller.callees) == 1 else 0
        place = argument.position - (body.argument_count - count)
        yield caller.input(1 + place) if place >= 0 else Wire(caller)


def _captured(view: OpsView, node: int) -> list[Wire]:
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
    """Handles with one shared name are one variable or table."""
    shared = op.attribute("shared_name")
    return shared.decode(errors="replace") if shared and isinstance(shared, bytes) else op.name
