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
"""TensorFlow 1 sends this down the branch that is not taken. It spreads until a Merge."""
ROUTING_OPS = {"Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"}
ROUTING_OPS |= {f"Ref{kind}" for kind in ROUTING_OPS}
Compute = Callable[[Step, Sequence[Value], State], Sequence[Value]]
Watcher = Callable[[Step, Sequence[Value]], None]
Values = dict[Step, Sequence[Value] | None]
"""The outputs of each step that has run, or None for a step that was dead."""


def _routing(step: Step) -> str:
    return step.kind.removeprefix("Ref") if step.kind in ROUTING_OPS else ""


@dataclass(eq=False)
class _Loop:
    """A TensorFlow 1 loop is the steps between its Enter ops and its Exit ops."""

    parent: "_Loop | None"
    members: "list[Step | _Loop]" = field(default_factory=list)


def _nest(steps: Sequence[Step], fed: Collection[Step]) -> _Loop:
    """Group the steps by loop, and order each loop's members so that sources come first."""
    top = _Loop(None)
    home: dict[Step, _Loop] = {}
    loops: dict[tuple[_Loop, object, object], _Loop] = {}

    def sources(step: Step) -> Iterator[Step]:
        every = () if step in fed else (*(source for source, _ in step.inputs), *step.controls)
        return (source for source in every if not source.closes_loop)

    for step in steps:
        first = next(sources(step), None)
        loop = home.get(first, top) if first else top
        if first and _routing(first) == "Exit":
            loop = loop.parent or top
        if _routing(step) == "Enter":
            key = loop, step.op.frame, step.attribute("frame_name")
            if key not in loops:
                loops[key] = _Loop(loop)
                loop.members.append(loops[key])
            loop = loops[key]
        home[step] = loop
        loop.members.append(step)

    def member_of(loop: _Loop, step: Step) -> "Step | _Loop | None":
        member: Step | _Loop = step
        around: _Loop | None = home.get(step)
        while around and around is not loop:
            member, around = around, around.parent
        return member if around else None

    def needs(loop: _Loop, member: Step | _Loop) -> "Iterator[Step | _Loop]":
        own = (
            [member]
            if isinstance(member, Step)
            else [m for m in member.members if isinstance(m, Step) and _routing(m) == "Enter"]
        )
        return filter(None, (member_of(loop, source) for step in own for source in sources(step)))

    if loops:
        for loop in (top, *loops.values()):
            loop.members = sources_first(loop.members, partial(needs, loop))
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
        self._top = _nest(steps, self._fed_steps)
        self._has_routing = any(step.kind in ROUTING_OPS for step in steps)
        self._readers = Counter(
            source for step in steps if step not in self._fed_steps for source, _ in step.inputs
        )
        self._readers.update(step for step, _ in results)
        self.length = len(self._top.members)

    def run(
        self, feeds: Mapping[Tensor, Value], state: State, watch: Watcher | None = None
    ) -> list[Value]:
        """Compute the results from the feeds, and show `watch` the outputs on the way.

        Of a TensorFlow 1 loop, it is shown only the Exit ops.
        """
        values: Values = {}
        for (step, output), value in feeds.items():
            outputs = list(values.get(step) or ())
            outputs += [None] * (output + 1 - len(outputs))
            outputs[output] = value
            values[step] = outputs
        unread = self._readers.copy()
        for member in self._top.members:
            if isinstance(member, _Loop):
                self._repeat(member, values, state)
                for inner in member.members:
                    if watch and isinstance(inner, Step) and _routing(inner) == "Exit":
                        watch(inner, values[inner] or ())
            elif member not in self._fed_steps:
                values[member] = outputs_now = self._run_step(member, values, state)
                if watch and outputs_now is not None:
                    watch(member, outputs_now)
                # A value is freed after its last use. Its step stays marked as alive.
                for source, _ in member.inputs:
                    unread[source] -= 1
                    if not unread[source] and values.get(source):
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
                if _routing(step) == "Merge":
                    return next(
                        ([x, np.int32(n)] for n, x in enumerate(inputs) if x is not DEAD), None
                    )
                if any(x is DEAD for x in inputs) or any(
                    values.get(c) is None for c in step.controls
                ):
                    return None
                if _routing(step) == "Switch":
                    require(np.size(inputs[1]) == 1, "a condition must be one value")
                    return [DEAD, inputs[0]] if value_of(inputs[1]) else [inputs[0], DEAD]
                if _routing(step):
                    return inputs
            return self._compute(step, inputs, state)
        except Exception as error:
            raise failure_in(f"{step.path} ({step.kind})", error) from None

    def _repeat(self, loop: _Loop, values: Values, state: State) -> None:
        steps = [member for member in loop.members if isinstance(member, Step)]
        returning = [step for step in steps if step.closes_loop]
        starting = [s for s in steps if _routing(s) == "Enter" and not s.attribute("is_constant")]
        values.update(dict.fromkeys(returning))
        exits: Values = {step: None for step in steps if _routing(step) == "Exit"}
        skipped: set[Step] = set()
        while True:
            jobs.step()
            for member in loop.members:
                if isinstance(member, _Loop):
                    self._repeat(member, values, state)
                elif not member.closes_loop and member not in skipped:
                    values[member] = self._run_step(member, values, state)
            exits = {step: found or values[step] for step, found in exits.items()}
            following = {step: self._run_step(step, values, state) for step in returning}
            # The last round sends only dead values back, though what enters as a constant lives.
            if not any(following.values()) or any(exits.values()):
                values.update(exits)
                return
            values.update(following | dict.fromkeys(starting))
            skipped = set(starting)


def _output(values: Values, tensor: Tensor) -> Value:
    outputs = values.get(tensor.step)
    if outputs is None:
        return DEAD
    if tensor.output >= len(outputs) or outputs[tensor.output] is None:
        raise Unsupported(f"an output of {tensor.step.path} that is not fed")
    return outputs[tensor.output]
