"""An entry point is a way to call a graph: a signature, or the loose ends of a bare graph."""

import re
from dataclasses import dataclass

from savedmodel_explorer import jobs
from savedmodel_explorer.model.ops.body import BACK_EDGES, Body
from savedmodel_explorer.model.ops.view import (
    PLACEHOLDER_OPS,
    VARIABLE_OPS,
    Op,
    OpsView,
    Wire,
    results_of,
)
from savedmodel_explorer.model.signatures import Port, Signature

_DATA_SOURCES = re.compile(r"IteratorGetNext(Sync)?|QueueDequeue(Many|UpTo)?(V2)?")
_TRAINING_OPS = re.compile(
    r"(Resource)?(Sparse)?Apply[A-Z]\w*|Assign\w*|(Resource)?Scatter(Add|Sub|Update)|Save\w*"
    r"|Restore\w*|\w*Summary(V2)?|\w+Grad(V[0-9])?|Queue(Enqueue|Close|Size)\w*|NoOp|Assert"
    r"|MergeV2Checkpoints|ShardedFilename|MakeIterator|\w+Dataset(V[0-9])?|InitializeTable\w*"
)
_TRAINING_SCOPE = re.compile(r"(^|/)(gradients|gradient_tape|save)(_[0-9]+)?/|^saver_filename")
_NO_RESULT = ("Const", "Switch", "RefSwitch", "Exit", *VARIABLE_OPS, *PLACEHOLDER_OPS, *BACK_EDGES)


@dataclass(frozen=True)
class EntryPoint:
    key: str
    """This is empty for a bare graph."""
    inputs: dict[str, Wire]
    outputs: dict[str, Wire]


def signature_entry(view: OpsView, signature: Signature) -> EntryPoint:
    def wires(ports: dict[str, Port]) -> dict[str, Wire]:
        """A sparse or composite value is several tensors."""
        return {
            key if port.name else f"{key}/{place}": view.wire(name)
            for key, port in ports.items()
            for place, name in enumerate(port.tensor_names)
        }

    return EntryPoint(signature.key, wires(signature.inputs), wires(signature.outputs))


def _forward_ops(body: Body) -> list[int]:
    """Leave out the saver, the summaries, the gradients and all that follows from them."""
    order = body.upstream(body.op_positions)
    training = {kind for kind in set(body.kinds) if _TRAINING_OPS.fullmatch(kind)}
    left_out = {body.absent}
    for position in jobs.each(order):
        if (
            body.kinds[position] in training
            or _TRAINING_SCOPE.search(body.names[position])
            or any(source in left_out for source, _ in body.inputs(position))
        ):
            left_out.add(position)
    return [position for position in order if position not in left_out]


def bare_entry(view: OpsView) -> EntryPoint:
    """The inputs are the placeholders, and the outputs are what they lead to and nothing reads."""
    top = view.frame()
    body, kinds = top.body, top.body.kinds
    forward = _forward_ops(body)
    sources = {kind for kind in set(kinds) if _DATA_SOURCES.fullmatch(kind)}
    sources |= {*PLACEHOLDER_OPS, "PlaceholderWithDefault"}
    starts = sorted(position for position in forward if kinds[position] in sources)
    fed, read = set(starts), set()
    for position in forward:
        for source, _ in body.inputs(position):
            read.add(source)
            if source in fed:
                fed.add(position)
    # An op that is only waited for is a step of a branch or an assertion, and no result.
    read.update(
        source
        for position in body.op_positions
        for source in body.controls(position)
        if kinds[position] != "NoOp"
    )
    has_variables = any(kind in VARIABLE_OPS for kind in kinds)
    ends = [
        position
        for position in sorted(forward)
        if position not in read and kinds[position] not in _NO_RESULT and body.inputs(position)
        if position in fed or not (has_variables or fed)
    ]
    outputs = {body.names[position]: Wire(Op(top, position)) for position in ends}
    inputs = {}
    for position in starts:
        for index in range(len(body.output_dtypes(position))):
            wire = Wire(Op(top, position), index)
            inputs[wire.name if index else wire.op.name] = wire
    return EntryPoint("", inputs, outputs)


def function_entry(view: OpsView, key: str, function: str) -> EntryPoint:
    frame = view.frame(function)
    arguments = (Op(frame, position) for position in range(frame.body.argument_count))
    inputs = {op.name: Wire(op) for op in arguments if view.capture_of(op) is None}
    return EntryPoint(
        key, inputs, {f"output_{n}": wire for n, wire in enumerate(results_of(frame))}
    )
