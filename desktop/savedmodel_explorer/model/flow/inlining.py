"""Turn ops into steps, whose edges lead straight through calls to the op behind them."""

import math
from collections.abc import Container, Iterable
from operator import attrgetter
from typing import NamedTuple

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.flow.step import CallSite, Step, Tensor
from savedmodel_explorer.model.ops.body import ARGUMENT
from savedmodel_explorer.model.ops.view import Frame, Op, OpOutput, OpsView, output_at, results_of
from savedmodel_explorer.model.walks import breadth_first, sources_first

_LONGEST_SCOPE = 1000
"""A scope stops growing before this length, or memory would go with the square of the depth."""
_MOST_POSITIONS = 64
"""A CallSite keeps the positions of only this many outermost calls, which also bounds memory."""
_ENDLESS_OP_COUNT = 1e18
"""Counts of inlined ops are capped here, which is also the count of a recursive function."""
_MOST_GROWTH = 4
"""Beyond limits.REPEATED_OPS, a function may inline to this many times the file's stored ops."""


class Function(NamedTuple):
    """The ends of a function that a branch, a loop or a call that is not inlined runs."""

    arguments: list[Step]
    results: list[Tensor]
    controls: list[Step]
    """The steps that run even if no result needs them."""


def too_many_ops(view: OpsView) -> ExplorerError:
    """Build the error for a graph that inlining takes over the limit of ops."""
    cause = f"has over {limits.INLINED_OPS:,} ops once its calls are inlined"
    fix = "Its functions can still be looked at one by one."
    return ExplorerError("over-limit", view.computation.file, cause, fix)


class Inliner:
    """The maker of one document's steps, each once and only when it is asked for."""

    def __init__(self, view: OpsView, fed: Iterable[OpOutput]) -> None:
        """Start with no steps.

        A call whose output is one of the `fed` tensors stays a call, so that it can still be fed.
        """
        self.view = view
        self._fed_ops = {op_output.op for op_output in fed}
        self._steps: dict[Op, Step] = {}
        self._sites: dict[Frame, CallSite] = {}
        self._functions: dict[str, Function] = {}
        self._inlined_op_counts: dict[str, float] = {}
        self._kept_as_calls: set[str] = set()

    def step(self, op: Op) -> Step:
        """Return the op's step. Its edges are there once it has been linked."""
        if (step := self._steps.get(op)) is None:
            # Two threads may make it at once, and both must then use the same one.
            step = self._steps.setdefault(
                op, Step(op, self._call_site(op.frame), self._find_inlined_frame(op))
            )
        return step

    def tensor(self, op_output: OpOutput, controls: list[Step] | None = None) -> Tensor:
        """Find the tensor behind an op's output, through any inlined calls.

        The steps that must run first because of those calls are added to `controls`. If an
        argument on the way is a captured object, that is noted in the found step's `capture`.
        """
        view = self.view
        capture = None
        controls = [] if controls is None else controls
        # Each level of calls may be passed twice: in by a result, and out by an argument.
        for _ in range(2 * limits.CALL_DEPTH):
            op = op_output.op
            if op.kind == ARGUMENT:
                # The innermost function that binds the argument to an object decides.
                if capture is None:
                    capture = view.capture_of(op)
                caller = op.frame.caller
                passed = view.passed(op)
                if caller is None or passed is None:
                    break
                controls += self._list_control_inputs(caller)
                op_output = passed
                continue
            call = self.step(op)
            if not call.inlined or op_output.output >= len(call.inlined.body.results):
                break
            controls.append(call)  # A reader of the result waits for the whole call to end.
            op_output = output_at(call.inlined, call.inlined.body.results[op_output.output])
        step = self.step(op_output.op)
        if capture is not None and step.capture is None:
            step.capture = capture
        return Tensor(step, op_output.output)

    def link(self, step: Step) -> Step:
        """Resolve a step's edges, if that has not happened yet."""
        if not step.is_linked:
            controls = self._list_control_inputs(step.op)
            if step.inlined:
                controls += self._list_control_results(step.inlined)
            else:
                step.inputs = [self.tensor(op_output, controls) for op_output in step.op.inputs]
            step.controls = tuple(dict.fromkeys(controls)) if controls else ()
            step.is_linked = True
        return step

    def upstream(
        self,
        roots: Iterable[Step],
        *,
        known: Container[Step] = (),
        fed: Container[Step] = (),
        controls: bool = False,
    ) -> list[Step]:
        """List the steps that the roots need, sources first. A `fed` step needs nothing."""
        visited = 0

        def sources_of(step: Step) -> list[Step]:
            nonlocal visited
            visited += 1
            if visited > limits.INLINED_OPS:
                raise too_many_ops(self.view)
            if step in fed:
                return []
            sources = [source for source, _ in self.link(step).inputs]
            return [*sources, *step.controls] if controls else sources

        return sources_first(roots, sources_of, known, attrgetter("closes_loop"))

    def function(self, name: str) -> Function:
        """Return the steps at the ends of a function, which all its callers share."""
        if name not in self._functions:
            frame = self.view.frame(name)
            controls = self._list_control_results(frame)
            positions = range(frame.body.argument_count)
            arguments = [self.step(Op(frame, position)) for position in positions]
            results = [self.tensor(op_output, controls) for op_output in results_of(frame)]
            self._functions[name] = Function(arguments, results, controls)
        return self._functions[name]

    def _list_control_inputs(self, op: Op) -> list[Step]:
        positions = op.frame.body.controls(op.position)
        return [self.step(Op(op.frame, position)) for position in positions]

    def _list_control_results(self, frame: Frame) -> list[Step]:
        body = frame.body
        names = body.stored.control_ret.values()
        positions = (body.positions.get(name, body.absent) for name in names)
        # control_ret is a map, which has no order of its own.
        return [self.step(Op(frame, position)) for position in sorted(positions)]

    def _call_site(self, frame: Frame) -> CallSite:
        """Return a frame's call site, after making any that are missing from the outermost in."""
        if frame not in self._sites:
            missing = []
            current = frame
            while current.caller and current not in self._sites:
                missing.append((current, current.caller))
                current = current.caller.frame
            self._sites.setdefault(current, CallSite())
            for called, caller in reversed(missing):
                outer = self._sites[caller.frame]
                caller_scope, slash, _ = caller.name.rpartition("/")
                scope = outer.scope + caller_scope + slash
                self._sites[called] = CallSite(
                    scope if len(scope) < _LONGEST_SCOPE else outer.scope,
                    (*outer.positions, caller.position)[:_MOST_POSITIONS],
                )
        return self._sites[frame]

    def _find_inlined_frame(self, op: Op) -> Frame | None:
        inner = self.view.inlined(op)
        if inner is None or op in self._fed_ops:
            return None
        function = inner.body.function
        if function not in self._kept_as_calls and self._would_multiply_ops(function):
            # All below it stay calls too, so that each function is gone through only once.
            self._kept_as_calls.update(breadth_first([function], self.view.plain_callees))
        return None if function in self._kept_as_calls else inner

    def _would_multiply_ops(self, function: str) -> bool:
        """Say whether inlining would make far more ops than the file stores, or never end."""
        view = self.view
        counts = self._inlined_op_counts
        for name in sources_first([function], view.plain_callees, known=counts):
            # Callees are counted first, so one that has no count yet is part of a recursion.
            called = sum(counts.get(callee, math.inf) for callee in view.plain_callees(name))
            counts[name] = min(len(view.body(name).kinds) + called, _ENDLESS_OP_COUNT)
        # Counting the stored ops parses every function, which a small count makes needless.
        if counts[function] <= limits.REPEATED_OPS:
            return False
        allowed = limits.REPEATED_OPS + _MOST_GROWTH * view.computation.stored_op_count
        return counts[function] > allowed
