"""The ops view holds the stored graph, and says how each call binds its function."""

import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.ops.body import ARGUMENT, Body, Definitions, Link
from savedmodel_explorer.model.ops.computation import Computation
from savedmodel_explorer.model.refs import TOP_LEVEL, OpRef
from savedmodel_explorer.model.signatures import trace_names
from savedmodel_explorer.schema import messages, op_table

CALL_OPS = ("StatefulPartitionedCall", "PartitionedCall")
BRANCH_OPS = ("If", "StatelessIf", "Case", "StatelessCase")
LOOP_OPS = ("While", "StatelessWhile")
VARIABLE_OPS = ("VarHandleOp", "VariableV2", "Variable")
PLACEHOLDER_OPS = ("Placeholder", "PlaceholderV2")
PURE_SCATTERS = ("ScatterNd", "ScatterNdNonAliasingAdd")
"""These are named like the ops that write to a variable, but make a new tensor."""
TABLE_OPS = re.compile(r"(Anonymous)?(Mutable)?(Dense)?HashTable(OfTensors)?(V2)?")
"""Matches the kinds of op that make a lookup table."""
COPYING_OPS = frozenset(
    {"Identity", "IdentityN", "RefIdentity", "Snapshot", "StopGradient", "PreventGradient"}
    | {"ReadVariableOp", "Enter", "RefEnter"}
)
"""The ops whose every output is the input in the same position."""
_CAPTURE_INPUTS = ("other_arguments", "captured_inputs")
"""The names that ops with one function give to the input that lists what it captured."""
_COMMON_FIELDS = {
    messages.SavedObject.DESCRIPTOR.fields_by_name[name]
    for name in ("children", "variable", "user_object")
}
"""The fields of a saved object that alone do not put it among the `uncommon_objects`."""


@dataclass(eq=False, slots=True)
class Frame:
    """One body as reached by one chain of calls."""

    body: Body
    caller: "Op | None" = None
    depth: int = 0


class Op(NamedTuple):
    """A stored op, as a position in a frame."""

    frame: Frame
    position: int

    @property
    def name(self) -> str:
        return self.frame.body.names[self.position]

    @property
    def kind(self) -> str:
        return self.frame.body.kinds[self.position]

    @property
    def ref(self) -> OpRef:
        """A reference by function and name, without the chain of calls."""
        return OpRef(self.frame.body.function, self.name)

    @property
    def node(self) -> "messages.NodeDef":
        """The op's NodeDef message."""
        return self.frame.body.node(self.position)

    @property
    def is_top_level(self) -> bool:
        return self.frame.body.function == TOP_LEVEL

    @property
    def inputs(self) -> "list[OpOutput]":
        frame = self.frame
        links = frame.body.inputs(self.position)
        return [OpOutput(Op(frame, source), output) for source, output in links]

    @property
    def callees(self) -> list[str]:
        """The library functions that the op names."""
        return self.frame.body.callees(self.position)

    @property
    def calls(self) -> "list[Op]":
        """List the calls that lead to the op's function, outermost first."""
        calls = []
        caller = self.frame.caller
        while caller:
            calls.append(caller)
            caller = caller.frame.caller
        return calls[::-1]

    def attribute(self, name: str) -> Any:
        return self.frame.body.attribute(self.position, name)

    def input(self, index: int) -> "OpOutput":
        """Return the tensor at an input's index. One that a damaged op lacks is absent."""
        body = self.frame.body
        links = body.inputs(self.position)
        source, output = links[index] if 0 <= index < len(links) else (body.absent, 0)
        return OpOutput(Op(self.frame, source), output)


class OpOutput(NamedTuple):
    """One output of an op."""

    op: Op
    output: int = 0

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.output}"


def output_at(frame: Frame, link: Link) -> OpOutput:
    """Turn a link within a body into an op's output in one frame of that body."""
    position, output = link
    return OpOutput(Op(frame, position), output)


def results_of(frame: Frame) -> list[OpOutput]:
    """List the outputs that a frame's function returns."""
    return [output_at(frame, link) for link in frame.body.results]


def _captured_inputs(op: Op) -> range:
    """Return the positions of the inputs that an op's function captured, where they are known."""
    facts = op_table.facts_of(op.kind)
    # An op with a list of functions, such as ChooseFastestBranchDataset, mixes their captures.
    if not facts or "list(func)" in facts.attribute_types.values():
        return range(0)
    start = 0
    for declared in facts.inputs:
        count = len(op.frame.body.types_in(op.position, declared))
        if declared.name in _CAPTURE_INPUTS:
            return range(start, start + count)
        start += count
    return range(0)


class OpsView:
    """The ops of a meta graph, with the means to follow a tensor in and out of calls."""

    def __init__(self, meta: "messages.MetaGraphDef", computation: Computation) -> None:
        self.meta = meta
        self.computation = computation
        self._definitions = Definitions(computation, meta.meta_info_def.stripped_op_list.op)
        self._bodies: dict[str, Body] = {}
        self._frames: dict[tuple[Op | None, str], Frame] = {}
        self._captures: dict[str, list[int]] = {}
        self._plain_callees: dict[str, list[str]] = {}

    def body(self, function: str) -> Body:
        """Return the ops of a function or of the TOP_LEVEL graph, indexed once."""
        if function not in self._bodies:
            # Two threads may build it at once, and both must then use the same one.
            self._bodies.setdefault(function, Body(function, self._definitions))
        return self._bodies[function]

    def frame(self, function: str = TOP_LEVEL, caller: Op | None = None) -> Frame:
        """Return the one frame of a function as `caller` reaches it."""
        if (known := self._frames.get((caller, function))) is not None:
            return known
        depth = caller.frame.depth + 1 if caller else 0
        return self._frames.setdefault(
            (caller, function), Frame(self.body(function), caller, depth)
        )

    def op(self, ref: OpRef) -> Op | None:
        """Find the stored op that a ref names, if there is one."""
        frame = self.frame(ref.function)
        position = frame.body.positions.get(ref.name, frame.body.absent)
        return Op(frame, position) if position in frame.body.op_positions else None

    def ops_of_kind(self, wanted: Callable[[str], object]) -> Iterator[Op]:
        """Yield the ops of the wanted kinds from every function, called or not."""
        for function, counts in self.computation.op_counts.items():
            if kinds := set(filter(wanted, counts)):
                frame = self.frame(function)
                for position, kind in enumerate(frame.body.kinds):
                    if kind in kinds:
                        yield Op(frame, position)

    @once
    def uncommon_objects(self) -> "dict[int, messages.SavedObject]":
        """Return the objects that have more than children and a variable's or a user's record.

        Few of a large model's objects have more, so they are picked out only once.
        """
        uncommon = {}
        for node, message in enumerate(jobs.each(self.meta.object_graph_def.nodes)):
            filled_fields = dict(message.ListFields())
            if not _COMMON_FIELDS.issuperset(filled_fields):
                uncommon[node] = message
        return uncommon

    @once
    def exposed(self) -> dict[str, list[int]]:
        """The traces that Python can call directly, each with the objects that hold it.

        A trace may be held by its function, and by an object of its own below that function. The
        holders are in the order of their nodes, which TensorFlow numbers breadth first. So the
        function comes first, unless the trace's own object is also reached in another way.
        """
        holders: dict[str, list[int]] = {}
        for node, message in self.uncommon_objects.items():
            for trace in trace_names(message):
                holders.setdefault(trace, []).append(node)
        return holders

    @once
    def restorers(self) -> set[int]:
        """Return the objects that are functions which restore the values of others."""
        return {
            saveable.restore_function
            for message in self.uncommon_objects.values()
            for saveable in message.saveable_objects.values()
        }

    def callers(self, function: str) -> list[Op]:
        """List the ops that name a function, anywhere in the file."""
        sites = self.computation.call_sites.get(function, ())
        return [op for site in sites if (op := self.op(site))]

    def output_named(self, tensor: str) -> OpOutput:
        """Find a tensor of the top-level graph by its name. "^op" gives that op's output 0."""
        top = self.frame()
        return output_at(top, top.body.link(tensor.lstrip("^")))

    def is_plain_call(self, kind: str) -> bool:
        """Say whether a kind of op calls one function once, unlike a branch or a loop."""
        return kind in CALL_OPS or kind in self.computation.positions

    def runs_in_place(self, kind: str) -> bool:
        """Say whether an op hands its inputs to a function, and gives what that returns."""
        return kind in BRANCH_OPS or kind in LOOP_OPS or self.is_plain_call(kind)

    def plain_callees(self, function: str) -> list[str]:
        """List the function of each plain call in a function."""
        if function not in self._plain_callees:
            body = self.body(function)
            call_kinds = {kind for kind in set(body.kinds) if self.is_plain_call(kind)}
            names = []
            for position, kind in enumerate(body.kinds):
                if kind in call_kinds and (callees := body.callees(position)):
                    names.append(callees[0])
            self._plain_callees[function] = names
        return self._plain_callees[function]

    def result_functions(self, op: Op) -> list[str]:
        """List the functions whose results can be the outputs of a call, a branch or a loop."""
        return [str(op.attribute("body"))] if op.kind in LOOP_OPS else op.callees

    def inlined(self, op: Op) -> Frame | None:
        """Step into a plain call. Branches and loops stay as they are."""
        # The limit on depth is what ends a recursive call.
        if not self.is_plain_call(op.kind) or op.frame.depth >= limits.CALL_DEPTH:
            return None
        callees = op.callees
        return self.frame(callees[0], op) if callees else None

    def input_for(self, caller: Op, argument: Op) -> int | None:
        """Return which of a caller's inputs an argument of its function is given."""
        from_end = argument.frame.body.argument_count - argument.position
        if self.runs_in_place(caller.kind):
            # A branch's call has a condition first, so the arguments are counted from the end.
            position = len(caller.frame.body.inputs(caller.position)) - from_end
            return position if position >= 0 else None
        # A dataset's function takes an element, and then the tensors that it captured.
        captures = _captured_inputs(caller)
        return captures[-from_end] if 0 < from_end <= len(captures) else None

    def passed(self, argument: Op) -> OpOutput | None:
        """Return what the caller passes for an argument, if it is the same on every run of it."""
        caller = argument.frame.caller
        if caller is None or (position := self.input_for(caller, argument)) is None:
            return None
        if caller.kind in LOOP_OPS:
            # The argument may belong to the condition, but only the body can change its value.
            loop_body = caller.attribute("body")
            if not loop_body:
                return None
            loop = self.frame(loop_body, caller)
            results = results_of(loop)
            # A loop variable is the same on every run only if the body returns it unchanged.
            if position >= len(results) or self.maker(results[position]).op != Op(loop, position):
                return None
        return caller.input(position)

    def trail(
        self, op_output: OpOutput, stop: Container[OpOutput] = (), calls: bool = True
    ) -> Iterator[OpOutput]:
        """Go from a tensor back to the op that makes it, through copies and in and out of calls."""
        seen: set[OpOutput] = set()
        # Nested calls can make a trail far longer than the file, so its length is capped.
        while op_output not in seen and len(seen) < limits.INLINED_OPS:
            yield op_output
            seen.add(op_output)
            op, kind = op_output.op, op_output.op.kind
            if op_output in stop:
                return
            if kind in COPYING_OPS:
                op_output = op.input(op_output.output)
            elif not calls:
                return
            elif kind == ARGUMENT and (passed := self.passed(op)):
                op_output = passed
            elif (inner := self.inlined(op)) and op_output.output < len(inner.body.results):
                op_output = output_at(inner, inner.body.results[op_output.output])
            else:
                return

    def source(self, op_output: OpOutput, stop: Container[OpOutput] = ()) -> OpOutput:
        """Return the output at which `trail` ends, past copies and calls."""
        *_, last = self.trail(op_output, stop)
        return last

    def maker(self, op_output: OpOutput, stop: Container[OpOutput] = ()) -> OpOutput:
        """Return the source of an op's output within its own function."""
        *_, last = self.trail(op_output, stop, calls=False)
        return last

    def capture_of(self, op: Op) -> int | None:
        """Return the object that a function binds to this argument."""
        body = op.frame.body
        if op.position >= body.argument_count:
            return None
        if body.function not in self._captures:
            trace = self.meta.object_graph_def.concrete_functions.get(body.function)
            self._captures[body.function] = list(trace.bound_inputs) if trace else []
        captures = self._captures[body.function]
        # The captured objects are a function's last arguments.
        from_end = body.argument_count - op.position
        return captures[-from_end] if from_end <= len(captures) else None

    def constant(self, op_output: OpOutput) -> "messages.TensorProto | None":
        """Return the value of a Const, which may be captured, or lie behind copies."""
        op = self.source(op_output).op
        node = self.capture_of(op)
        nodes = self.meta.object_graph_def.nodes
        if node is not None and 0 <= node < len(nodes):
            op = self.output_named(nodes[node].constant.operation).op
        value = op.attribute("value") if op.kind == "Const" else None
        return value if isinstance(value, messages.TensorProto) else None
