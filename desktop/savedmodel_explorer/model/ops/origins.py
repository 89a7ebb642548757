"""Find every op that a tensor can come from, whoever calls its function."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from savedmodel_explorer.model.ops.body import ARGUMENT
from savedmodel_explorer.model.ops.view import (
    COPYING_OPS,
    LOOP_OPS,
    VARIABLE_OPS,
    Op,
    OpOutput,
    OpsView,
    output_at,
)
from savedmodel_explorer.model.signatures import trace_names
from savedmodel_explorer.model.walks import breadth_first

_CHOICES = {"Select": (1, 2), "SelectV2": (1, 2), "Switch": (0,), "RefSwitch": (0,)}
"""For each op that chooses, the inputs whose value it can hand on."""
_MERGES = ("Merge", "RefMerge")


def handed_on(op: Op, output: int) -> Sequence[int]:
    """List the inputs of an op whose value one of its outputs can be, unchanged."""
    # A loop whose body never runs gives its inputs back.
    if op.kind in COPYING_OPS or op.kind in LOOP_OPS:
        return [output]
    # A Merge's second output is only the index of the input that it chose.
    if op.kind in _MERGES and output == 0:
        return range(len(op.frame.body.inputs(op.position)))
    return _CHOICES.get(op.kind, ())


def origins(view: OpsView, op_output: OpOutput, stop: Container[OpOutput] = ()) -> list[OpOutput]:
    """List where a tensor can come from. The search goes no further back than a tensor in `stop`.

    An argument is among them where a user or a loader supplies its value. A dataset's element
    comes from the op that runs the function on it.
    """
    roots = []

    def sources_of(current: OpOutput) -> list[OpOutput]:
        sources = [current] if current in stop else list(_step_back(view, current))
        if current in sources or not sources:
            roots.append(current)
        return sources

    # The walk starts in a frame with no caller, so that every caller counts.
    frame = view.frame(op_output.op.ref.function)
    start = OpOutput(Op(frame, op_output.op.position), op_output.output)
    # The walk is run only for the roots that `sources_of` collects.
    list(breadth_first([start], sources_of))
    return roots


def _step_back(view: OpsView, op_output: OpOutput) -> Iterator[OpOutput]:
    """Yield the outputs of which this one can be a direct copy.

    An output that yields itself is an origin, whatever else it may come from.
    """
    op = op_output.op
    yield from map(op.input, handed_on(op, op_output.output))
    if op.kind == ARGUMENT:
        yield from _find_argument_sources(view, op)
    elif view.runs_in_place(op.kind):
        for function in view.result_functions(op):
            yield _function_result(view, function, op_output.output)


def _function_result(view: OpsView, function: str, position: int) -> OpOutput:
    """Return one result of a function. One that a damaged function lacks is absent."""
    frame = view.frame(function)
    results = frame.body.results
    link = results[position] if position < len(results) else (frame.body.absent, 0)
    return output_at(frame, link)


def _find_argument_sources(view: OpsView, argument: Op) -> Iterator[OpOutput]:
    body = argument.frame.body
    callers = view.callers(body.function)
    if (node := view.capture_of(argument)) is not None:
        # A captured object that no op makes, such as a variable, leaves the argument as origin.
        yield from _find_captured_outputs(view, node) or [OpOutput(argument)]
    elif not callers or body.function in view.exposed:
        yield OpOutput(argument)
    for caller in callers:
        position = view.input_for(caller, argument)
        # An argument that no input gives, such as a dataset's element, comes from the op itself.
        yield OpOutput(caller) if position is None else caller.input(position)
        # From the second iteration on, the argument is what the loop's body returned.
        if caller.kind in LOOP_OPS:
            yield _function_result(view, str(caller.attribute("body")), argument.position)


def _find_captured_outputs(view: OpsView, node: int) -> list[OpOutput]:
    """List the tensors that hold a captured object.

    A constant is an op of the top-level graph, and a resource is made by its own function.
    """
    nodes = view.meta.object_graph_def.nodes
    if not 0 <= node < len(nodes):
        return []
    if nodes[node].HasField("constant"):
        return [view.output_named(nodes[node].constant.operation)]
    handles = []
    for child in nodes[node].children:
        if child.local_name == "_create_resource" and 0 <= child.node_id < len(nodes):
            for trace in trace_names(nodes[child.node_id]):
                handles.append(_function_result(view, trace, 0))
    return handles


def resource_name(op: Op) -> str:
    """Return a handle's shared name, or else its op's name.

    Handles with one shared name are one variable or table.
    """
    shared = op.attribute("shared_name")
    return shared.decode(errors="replace") if shared and isinstance(shared, bytes) else op.name


def ambiguous_variables(view: OpsView) -> set[str]:
    """Return each resource name that several variables have.

    TensorFlow also tells variables apart by their container, and by whether they are resources.
    """
    namespaces: dict[str, set[tuple[bytes, bool]]] = defaultdict(set)
    for op in view.ops_of_kind(VARIABLE_OPS.__contains__):
        is_resource = op.kind == "VarHandleOp"
        namespaces[resource_name(op)].add((op.attribute("container") or b"", is_resource))
    return {name for name, found in namespaces.items() if len(found) > 1}
