"""This module follows a tensor to its source, across the calls that pass it into functions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.ops.computation import CALL_OPS, output_index, producer
from savedmodel_explorer.model.refs import TOP_LEVEL, OpRef
from savedmodel_explorer.schema import messages

_PASS_THROUGH = ("Identity", "ReadVariableOp", "Enter", "RefEnter", "DisableCopyOnRead")


class Origin(NamedTuple):
    function: str
    name: str
    op: "messages.NodeDef | None" = None
    """None for an argument that no known call explains, or for a capture."""
    captured: int | None = None
    """The object that the function captured."""


def data_inputs(op: "messages.NodeDef") -> list[str]:
    return [name for name in op.input if not name.startswith("^")]


def origin(document: Document, function: str, tensor: str, calls: Sequence[OpRef]) -> Origin:
    """`calls` are those that lead to `function`, outermost first."""
    computation, calls, name = document.computation, list(calls), producer(tensor)
    for _ in range(1000):  # a damaged graph may loop
        if not computation or not document.meta:
            break
        op = computation.op(OpRef(function, name))
        if op is not None and not (op.op in _PASS_THROUGH and op.input):
            return Origin(function, name, op)
        if op is not None:
            name = producer(op.input[0])
            continue
        arguments = computation.arguments(function)
        if name not in arguments:
            break
        # Captures come last, and a branch's call has a condition first: count from the end.
        from_end = len(arguments) - arguments[name]
        trace = document.meta.object_graph_def.concrete_functions.get(function)
        if trace and from_end <= len(trace.bound_inputs):
            return Origin(function, name, captured=trace.bound_inputs[-from_end])
        call = computation.op(calls[-1]) if calls else None
        passed = data_inputs(call) if call and "Dataset" not in call.op else []
        if from_end > len(passed):
            break
        function, name = calls.pop().function, producer(passed[-from_end])
    return Origin(function, name)


def maker_of(document: Document, tensor: str) -> tuple["messages.NodeDef | None", str]:
    """The op behind a top-level tensor, through calls and Identity ops, and its own name for it."""
    computation, function = document.computation, TOP_LEVEL
    for _ in range(1000):  # a damaged graph may loop
        if not computation or (op := computation.op(OpRef(function, producer(tensor)))) is None:
            break
        callees = computation.callees(op) if op.op in CALL_OPS else []
        if op.op == "Identity" and op.input:
            tensor = op.input[0]
        elif callees:
            function = callees[0]
            body, index = computation.function(function), output_index(tensor)
            results = body.signature.output_arg
            tensor = body.ret.get(results[index].name, "") if index < len(results) else ""
        else:
            return op, tensor
    return None, ""


def upstream(
    document: Document,
    function: str,
    tensors: Sequence[str],
    stop_at: Sequence[str] = (),
    control: bool = True,
) -> Iterator["messages.NodeDef"]:
    """The ops of one function that some tensors depend on, nearest first."""
    ops = document.computation.ops_by_name(function) if document.computation else {}
    queue = list(dict.fromkeys(map(producer, tensors)))
    seen = set(queue)
    for name in queue:
        if (op := ops.get(name)) is not None and op.op not in stop_at:
            yield op
            inputs = op.input if control else data_inputs(op)
            fresh = [n for n in dict.fromkeys(map(producer, inputs)) if n not in seen]
            seen.update(fresh)
            queue += fresh


def constant_at(document: Document, found: Origin) -> "messages.TensorProto | None":
    if not document.computation or not document.meta:
        return None
    nodes = document.meta.object_graph_def.nodes
    if found.captured is not None and 0 <= found.captured < len(nodes):
        return document.computation.constant(TOP_LEVEL, nodes[found.captured].constant.operation)
    return document.computation.constant(found.function, found.name)
