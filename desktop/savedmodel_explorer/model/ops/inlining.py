"""This module lists all that one entry computes, with every plain call inlined."""

from dataclasses import dataclass, field

from savedmodel_explorer import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.ops.body import ARGUMENT, BACK_EDGES
from savedmodel_explorer.model.ops.entries import EntryPoint
from savedmodel_explorer.model.ops.view import Frame, Op, OpsView, Wire, wire_at


@dataclass(eq=False, slots=True)
class Step:
    """A step is one op at one place in the inlined graph."""

    op: Op
    path: str
    """This is the op's name, after the scopes of the calls that lead to it."""
    inputs: "list[tuple[Step, int]]" = field(default_factory=list)
    is_fed: bool = False
    """Its value depends on an input of the entry."""
    input_keys: dict[int, str] | None = None
    """These name its outputs, if they are inputs of the entry."""


def too_many_ops(view: OpsView) -> ExplorerError:
    most = f"{limits.INLINED_OPS:,} ops or {limits.INLINED_CALLS:,} calls"
    cause = f"has over {most} once its calls are inlined"
    fix = "Its functions can still be looked at one by one."
    return ExplorerError("over-limit", view.computation.file, cause, fix)


class Inlined:
    """Calls and arguments are gone from it: an edge leads straight to the op behind them."""

    def __init__(self, view: OpsView, entry: EntryPoint) -> None:
        self._view = view
        self._fed = {wire: key for key, wire in entry.inputs.items()}
        self._made: dict[Op, Step] = {}
        self._scopes: dict[Frame, str] = {}
        self.steps: list[Step] = []
        """Each comes after its inputs, except where a loop closes."""
        self.captures: dict[Step, int] = {}
        """These steps stand for an object of the model."""
        self._work = 0
        self.outputs = {key: self._step_of(wire) for key, wire in entry.outputs.items()}
        self._add_sources()

    def _scope(self, frame: Frame) -> str:
        if frame not in self._scopes:
            caller = frame.caller
            above = self._scopes.get(caller.frame, "") + caller.name if caller else ""
            self._scopes[frame] = above[: above.rfind("/") + 1][:1000]
        return self._scopes[frame]

    def _step_of(self, wire: Wire) -> tuple[Step, int]:
        view, captured = self._view, None
        while True:
            op = wire.op
            if (step := self._made.get(op)) is not None or wire in self._fed:
                break
            self._scope(op.frame)
            if op.kind == ARGUMENT:
                captured = view.capture_of(op) if captured is None else captured
                if (passed := view.passed(op)) is None:
                    break
                wire = passed
            elif (inner := view.inlined(op)) and wire.output < len(inner.body.results):
                wire = wire_at(inner, inner.body.results[wire.output])
            else:
                break
            self._count()
        if step is None:
            step = self._made[op] = Step(op, self._scope(op.frame) + op.name)
            self._count()
        if wire in self._fed:
            step.is_fed, step.input_keys = (
                True,
                (step.input_keys or {}) | {wire.output: self._fed[wire]},
            )
        if captured is not None:
            self.captures.setdefault(step, captured)
        return step, wire.output

    def _count(self) -> None:
        self._work += 1
        if self._work > limits.INLINED_OPS or len(self._scopes) > limits.INLINED_CALLS:
            raise too_many_ops(self._view)

    def _add_sources(self) -> None:
        seen: set[Step] = set()
        roots = [step for step, _ in self.outputs.values()]
        for root in roots:
            stack = [(root, False)]
            while stack:
                step, is_ready = stack.pop()
                if is_ready:
                    step.is_fed = step.is_fed or any(source.is_fed for source, _ in step.inputs)
                    self.steps.append(step)
                    if not len(self.steps) % 64:
                        jobs.step()
                elif step not in seen:
                    seen.add(step)
                    stack.append((step, True))
                    if step.input_keys is None:
                        step.inputs = [self._step_of(wire) for wire in step.op.inputs]
                    for source, _ in reversed(step.inputs):
                        if source.op.kind in BACK_EDGES:
                            roots.append(source)
                        else:
                            stack.append((source, False))
        if len(roots) > len(self.outputs):
            self._feed_loops()

    def _feed_loops(self) -> None:
        """A loop's state may start as a constant, and depend on the input from its second turn."""
        readers: dict[Step, list[Step]] = {}
        for step in self.steps:
            for source, _ in step.inputs:
                readers.setdefault(source, []).append(step)
        fed = [step for step in self.steps if step.is_fed]
        for step in fed:
            for reader in readers.get(step, ()):
                if not reader.is_fed:
                    reader.is_fed = True
                    fed.append(reader)
