"""Run the steps of a flow in order, with both of TensorFlow's kinds of control flow."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from savedmodel_explorer.base import jobs
from savedmodel_explorer.inference.binding import value_of
from savedmodel_explorer.inference.declaring import Unsupported, Value, require
from savedmodel_explorer.inference.failures import failure_in
from savedmodel_explorer.inference.kernels.table import State
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.walks import sources_first

DEAD = object()
"""The value that TensorFlow 1 sends down the branch that is not taken. It spreads until a Merge."""
ROUTING_OPS = {"Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"}
ROUTING_OPS |= {f"Ref{kind}" for kind in ROUTING_OPS}
Compute = Callable[[Step, Sequence[Value], State], Sequence[Value]]
Watcher = Callable[[Step, Sequence[Value]], None]
Values = dict[Step, Sequence[Value] | None]
"""The outputs of each step that has run, or None for a step that was dead."""


def _routing_kind(step: Step) -> str:
    """Return a routing op's kind without its Ref prefix, or "" for any other op."""
    return step.kind.removeprefix("Ref") if step.kind in ROUTING_OPS else ""


@dataclass(eq=False)
class _Loop:
    """A TensorFlow 1 loop is the steps between its Enter ops and its Exit ops."""

    parent: "_Loop | None"
    members: "list[Step | _Loop]" = field(default_factory=list)

    def routing_steps(self, kind: str) -> list[Step]:
        """List the loop's own routing ops of one kind, without those of the loops inside it."""
        return [
            step for step in self.members if isinstance(step, Step) and _routing_kind(step) == kind
        ]


def _group_by_loop(steps: Sequence[Step], fed: Collection[Step]) -> _Loop:
    """Group the steps by loop, and order each loop's members so that sources come first."""
    top = _Loop(None)
    loop_of: dict[Step, _Loop] = {}
    loops: dict[tuple[_Loop, object, object], _Loop] = {}

    def sources(step: Step) -> Iterator[Step]:
        """Yield what a step waits for, apart from the edges that lead back round a loop."""
        if step in fed:
            return
        for source, _ in step.inputs:
            if not source.closes_loop:
                yield source
        for source in step.controls:
            if not source.closes_loop:
                yield source

    for step in steps:
        # A step lies in the loop of its first source, unless an Exit or an Enter is between them.
        first = next(sources(step), None)
        loop = loop_of.get(first, top) if first else top
        if first and _routing_kind(first) == "Exit":
            loop = loop.parent or top
        if _routing_kind(step) == "Enter":
            # Two inlined calls of one function have the same frame_name, and each has its own loop.
            key = loop, step.op.frame, step.attribute("frame_name")
            if key not in loops:
                loops[key] = _Loop(loop)
                loop.members.append(loops[key])
            loop = loops[key]
        loop_of[step] = loop
        loop.members.append(step)

    def member_holding(loop: _Loop, step: Step) -> "Step | _Loop | None":
        """Return the member of a loop that is or holds the step, or None if it lies outside."""
        member: Step | _Loop = step
        around: _Loop | None = loop_of.get(step)
        while around and around is not loop:
            member, around = around, around.parent
        return member if around else None

    def members_needed(loop: _Loop, member: Step | _Loop) -> "Iterator[Step | _Loop]":
        """Yield the members of a loop that must run before this one."""
        readers = [member] if isinstance(member, Step) else member.routing_steps("Enter")
        for reader in readers:
            for source in sources(reader):
                if needed := member_holding(loop, source):
                    yield needed

    if loops:
        for loop in (top, *loops.values()):
            loop.members = sources_first(loop.members, partial(members_needed, loop))
    return top


class Program:
    """The steps that lead from some fed tensors to some results, in the order to run them."""

    def __init__(
        self,
        steps: Sequence[Step],
        fed: Iterable[Tensor],
        results: Sequence[Tensor],
        compute: Compute,
    ) -> None:
        self._fed_steps = {step for step, _ in fed}
        self._results, self._compute = results, compute
        self._top = _group_by_loop(steps, self._fed_steps)
        self._has_routing = any(step.kind in ROUTING_OPS for step in steps)
        computed = [step for step in steps if step not in self._fed_steps]
        self._read_counts = Counter(source for step in computed for source, _ in step.inputs)
        # Each result counts as one more read, which keeps it from being freed.
        self._read_counts.update(step for step, _ in results)
        self.length = len(self._top.members)
        """The number of steps for a progress bar, with each TensorFlow 1 loop counted as one."""

    def run(
        self, feeds: Mapping[Tensor, Value], state: State, watch: Watcher | None = None
    ) -> list[Value]:
        """Compute the results from the feeds, and show `watch` the outputs on the way.

        Of a TensorFlow 1 loop, it is shown only the Exit ops.
        """
        values: Values = {}
        for (step, output), value in feeds.items():
            outputs = list(values.get(step) or ())
            # None marks those of a fed step's outputs that are not fed themselves.
            outputs += [None] * (output + 1 - len(outputs))
            outputs[output] = value
            values[step] = outputs
        reads_left = self._read_counts.copy()
        for member in self._top.members:
            if isinstance(member, _Loop):
                self._run_loop(member, values, state)
                if watch:
                    for exit_step in member.routing_steps("Exit"):
                        watch(exit_step, values[exit_step] or ())
            elif member not in self._fed_steps:
                values[member] = outputs_now = self._run_step(member, values, state)
                if watch and outputs_now is not None:
                    watch(member, outputs_now)
                # A value is freed after its last use. A live step gets (); a dead one keeps None.
                for source, _ in member.inputs:
                    reads_left[source] -= 1
                    if not reads_left[source] and values.get(source):
                        values[source] = ()
        results = [_output(values, tensor) for tensor in self._results]
        require(
            not any(x is DEAD for x in results), "an output lies on a branch that was not taken"
        )
        return results

    def _run_step(self, step: Step, values: Values, state: State) -> Sequence[Value] | None:
        try:
            inputs = [_output(values, tensor) for tensor in step.inputs]
            if self._has_routing:
                routing = _routing_kind(step)
                if routing == "Merge":
                    return _merge_outputs(inputs)
                if any(x is DEAD for x in inputs):
                    return None
                if any(values.get(control) is None for control in step.controls):
                    return None
                if routing == "Switch":
                    return _switch_outputs(inputs[0], inputs[1])
                if routing:
                    return inputs
            return self._compute(step, inputs, state)
        except Exception as error:
            raise failure_in(f"{step.path} ({step.kind})", error) from None

    def _run_loop(self, loop: _Loop, values: Values, state: State) -> None:
        """Run a TensorFlow 1 loop round by round, and leave its Exit ops' outputs in `values`."""
        steps = [member for member in loop.members if isinstance(member, Step)]
        back_edges = [step for step in steps if step.closes_loop]
        # These give their values to the first round, and are dead in all later ones.
        first_round_only = [
            step for step in loop.routing_steps("Enter") if not step.attribute("is_constant")
        ]
        # The back edges are dead in the first round, so each Merge takes the value of its Enter.
        values.update(dict.fromkeys(back_edges, None))
        exit_steps = loop.routing_steps("Exit")
        skipped: set[Step] = set()
        while True:
            jobs.step()
            for member in loop.members:
                if isinstance(member, _Loop):
                    self._run_loop(member, values, state)
                elif not member.closes_loop and member not in skipped:
                    values[member] = self._run_step(member, values, state)
            exits = {step: values[step] for step in exit_steps}
            sent_back = {step: self._run_step(step, values, state) for step in back_edges}
            # A live Exit marks the last round, in which a back edge that is fed by a constant
            # Enter is still alive. In a loop on a dead branch, no Exit and no back edge lives.
            if not any(sent_back.values()) or any(exits.values()):
                values.update(exits)
                return
            values.update(sent_back)
            values.update(dict.fromkeys(first_round_only, None))
            skipped = set(first_round_only)


def _merge_outputs(inputs: Sequence[Value]) -> list[Value] | None:
    """Return the first live input and its position, or None if all are dead."""
    for position, x in enumerate(inputs):
        if x is not DEAD:
            return [x, np.int32(position)]
    return None


def _switch_outputs(data: Value, condition: Value) -> list[Value]:
    """Send the data to output 1 if the condition is true, and else to output 0."""
    require(np.size(condition) == 1, "a condition must be one value")
    return [DEAD, data] if value_of(condition) else [data, DEAD]


def _output(values: Values, tensor: Tensor) -> Value:
    outputs = values.get(tensor.step)
    if outputs is None:
        return DEAD
    if tensor.output >= len(outputs) or outputs[tensor.output] is None:
        raise Unsupported(f"an output of {tensor.step.path} that is not fed")
    return outputs[tensor.output]
