"""Give each tensor of a flow its type, by the rules and by what the file stores."""

import weakref
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import chain, repeat

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.flow.inlining import Inliner
from savedmodel_explorer.model.flow.rules.folding import as_dtype
from savedmodel_explorer.model.flow.rules.table import (
    MOST_VALUES,
    SHAPE_RULES,
    VALUE_RULES,
    Answer,
    Given,
)
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.ops.body import ARGUMENT
from savedmodel_explorer.model.ops.view import BRANCH_OPS, LOOP_OPS, Frame, Op, OpOutput
from savedmodel_explorer.model.shapes import MISFIT, UNKNOWN, TensorType
from savedmodel_explorer.schema import dtypes

_DEEPEST_FUNCTION = 48
_MOST_PASSES = 12

_Solved = dict[Step, list[TensorType]]
_Inner = dict[tuple[str, tuple[TensorType, ...], bool], "Types"]


def stored_shapes(op: Op) -> list[Shape]:
    """Read an op's _output_shapes attribute, or return [] if it has none."""
    stored = op.node.attr.get("_output_shapes")
    return [] if stored is None else [dtypes.shape_of(shape) for shape in stored.list.shape]


def _at(outputs: Sequence[TensorType], index: int) -> TensorType:
    return outputs[index] if index < len(outputs) else UNKNOWN


def _without_values(known: TensorType) -> TensorType:
    """A list keeps its length, which a loop seldom changes."""
    return known if known.dtype == "variant" else known._replace(values=None)


class _Shared:
    """The types of a flow, and those of every function that it runs, have this in common."""

    def __init__(self, is_resized: bool) -> None:
        self.is_resized = is_resized
        self.inner: _Inner = {}
        self.work = 0
        self.misfits = 0


class Types:
    """The types of tensors, solved on demand and once for each set of a function's arguments."""

    def __init__(self, inliner: Inliner, sizes: Mapping[Tensor, Shape] | None = None) -> None:
        """`sizes` gives some tensors another shape, against which no stored shape counts."""
        self._inliner = inliner
        self._given: dict[Step, dict[int, TensorType]] = {}
        for (step, output), shape in (sizes or {}).items():
            self._given.setdefault(step, {})[output] = TensorType("", shape)
        self._shared = _Shared(is_resized=bool(sizes))
        self._functions_around: tuple[str, ...] = ()
        self._solved: _Solved = {}
        self._outdated: set[Step] = set()
        """The steps whose stored shapes were made for other sizes than the given ones."""

    @property
    def has_misfit(self) -> bool:
        """Say whether some op that was solved so far cannot take the shapes that reach it."""
        return self._shared.misfits > 0

    def of(self, tensor: Tensor) -> TensorType:
        """Return the type and shape. A stored shape that lacks only the batch needs no rules."""
        step, output = tensor
        if not self._shared.is_resized and step not in self._solved:
            stored = stored_shapes(step.op)
            if output < len(stored) and (shape := stored[output]) is not None:
                declared = step.op.frame.body.output_dtypes(step.op.position)
                if None not in shape[1:] and output < len(declared):
                    return TensorType(declared[output], shape)
        return self.inferred(tensor)

    def inferred(self, tensor: Tensor) -> TensorType:
        """Return the type by the rules, with the values of a small tensor."""
        return _at(self._outputs(tensor.step), tensor.output)

    def of_output(self, op_output: OpOutput) -> TensorType:
        """Return the type of a stored tensor, as the calls that lead to its frame make it."""
        types, frame = self._enter_frame(op_output.op.frame)
        return types.of(
            self._inliner.tensor(OpOutput(Op(frame, op_output.op.position), op_output.output))
        )

    def of_op(self, op: Op) -> list[TensorType]:
        """List the type of each output of a stored op."""
        count = len(op.frame.body.output_dtypes(op.position) or stored_shapes(op))
        return [self.of_output(OpOutput(op, output)) for output in range(count)]

    def _enter_frame(self, frame: Frame) -> "tuple[Types, Frame]":
        """A chain of calls may lead through a branch or a loop, whose steps all callers share."""
        calls = Op(frame, 0).calls
        view = self._inliner.view
        types = self
        current = calls[0].frame if calls else frame
        for call, entered in zip(calls, [*(c.frame for c in calls[1:]), frame], strict=False):
            step = self._inliner.step(Op(current, call.position))
            function = entered.body.function
            if not step.inlined:
                types = types.inside(step, function) or Types(self._inliner)
            current = step.inlined or view.frame(function)
        return types, current

    def inside(self, step: Step, function: str) -> "Types | None":
        """Return the types within a function that a step runs, or None if calls nest too deep."""
        inputs = [self.inferred(tensor) for tensor in self._inliner.link(step).inputs]
        return self._get_function_types(step, function, self._arguments(step, inputs))

    def _outputs(self, step: Step) -> list[TensorType]:
        if step not in self._solved:
            order = self._inliner.upstream([step], known=self._solved, fed=self._given)
            # Nothing is kept of work that was cancelled half way through a loop.
            self._solved.update(self._solve(order))
        return self._solved[step]

    def _solve(self, order: list[Step]) -> _Solved:
        """Go through a TensorFlow 1 loop again until what comes round adds nothing new."""
        closing = {step for step in order if step.closes_loop}
        came_round: dict[Step, TensorType] = {}
        fresh: _Solved = {}

        def type_of(tensor: Tensor) -> TensorType:
            solved = fresh if tensor.step in fresh else self._solved
            return _at(solved.get(tensor.step, []), tensor.output)

        for attempt in range(_MOST_PASSES + 1):
            if attempt == _MOST_PASSES:
                came_round = dict.fromkeys(closing, UNKNOWN)
            for step in order:
                if closing and any(source in closing for source, _ in step.inputs):
                    entering = (tensor for tensor in step.inputs if tensor.step not in closing)
                    inputs = [_without_values(type_of(tensor)) for tensor in entering]
                    inputs += [came_round[s] for s, _ in step.inputs if s in came_round]
                else:
                    inputs = [type_of(tensor) for tensor in step.inputs]
                fresh[step] = self._solve_step(step, inputs)
            latest = {step: _at(fresh[step], 0) for step in closing}
            widened = {s: shapes.either_type(came_round.get(s, t), t) for s, t in latest.items()}
            if widened == came_round:
                break
            came_round = widened
        return fresh

    def _solve_step(self, step: Step, inputs: list[TensorType]) -> list[TensorType]:
        if self._outdated and any(source in self._outdated for source, _ in step.inputs):
            self._outdated.add(step)
        given = self._given.get(step)
        outputs = (
            self._apply_rule(step, inputs) if given is None else _apply_given_types(step, given)
        )
        is_vague = not outputs or any(t.shape is None or None in t.shape for t in outputs)
        if is_vague or self._shared.is_resized:
            return self._with_stored(step, outputs, stored_shapes(step.op))
        return outputs

    def _with_stored(
        self, step: Step, outputs: list[TensorType], stored: Sequence[Shape]
    ) -> list[TensorType]:
        """Add what the file says. Where it disagrees, it wins unless sizes were given."""
        if not stored or step in self._outdated:
            return outputs
        refined = outputs + [UNKNOWN] * (len(stored) - len(outputs))
        for index, shape in enumerate(stored):
            known = refined[index]
            try:
                refined[index] = known._replace(shape=shapes.merged(known.shape, shape))
            except ValueError:
                if self._shared.is_resized:
                    self._outdated.add(step)
                    return outputs
                refined[index] = TensorType(known.dtype, shape)
        return refined

    def _apply_rule(self, step: Step, inputs: list[TensorType]) -> list[TensorType]:
        shared = self._shared
        op = step.op
        shared.work += 1
        if not shared.work % 64:
            jobs.step()
        given = Given(op.frame.body, op.position, inputs)
        try:
            answers = self._answers(step, given) if shared.work < 4 * limits.INLINED_OPS else []
        except MISFIT as error:
            # Rules raise ValueError where sizes disagree, and the others on what is unknown.
            if isinstance(error, ValueError):
                shared.misfits += 1
            answers = []
        declared = op.frame.body.output_dtypes(op.position) or [""] * len(answers)
        outputs = []
        for dtype, answer in zip(declared, chain(answers, repeat(None)), strict=False):
            if isinstance(answer, TensorType):
                known = TensorType(dtype or answer.dtype, *answer[1:])
            else:
                known = TensorType(dtype, answer)
            outputs.append(known if shapes.is_sound(known.shape) else TensorType(dtype))
        if outputs and step.kind in VALUE_RULES:
            outputs[0] = _fold_values(given, outputs[0])
        return outputs

    def _answers(self, step: Step, given: Given) -> Sequence[Answer]:
        view = self._inliner.view
        if view.runs_in_place(step.kind):
            return self._through_functions(step, list(given.inputs))
        if (rule := SHAPE_RULES.get(step.kind)) is None:
            return []
        answer = rule(given)
        if step.kind == "Placeholder" and answer == () and view.computation.hides_unknown_shapes:
            return []
        return answer if isinstance(answer, list) else [answer]

    def _through_functions(self, step: Step, inputs: list[TensorType]) -> list[TensorType]:
        results = arguments = self._arguments(step, inputs)
        if step.kind not in LOOP_OPS:
            branches = [self._results(step, callee, arguments) for callee in step.op.callees]
            if len({len(branch) for branch in branches}) != 1:
                return []
            results = [reduce(shapes.either_type, types) for types in zip(*branches, strict=True)]
        stated = step.attribute("output_shapes") or ()
        return self._with_stored(step, results, stated) if len(stated) == len(results) else results

    def _arguments(self, step: Step, inputs: list[TensorType]) -> list[TensorType]:
        """Return what the functions of a step are called with, on any run of them."""
        if step.kind in BRANCH_OPS:
            return inputs[1:]
        if step.kind not in LOOP_OPS:
            return inputs if self._inliner.view.runs_in_place(step.kind) else []
        for _ in range(_MOST_PASSES):
            results = self._results(step, str(step.attribute("body")), inputs)
            if len(results) != len(inputs):
                break
            widened = list(map(shapes.either_type, inputs, results))
            if widened == inputs:
                return inputs
            inputs = widened
        return [TensorType(known.dtype) for known in inputs]

    def _results(self, step: Step, function: str, arguments: list[TensorType]) -> list[TensorType]:
        if (inner := self._get_function_types(step, function, arguments)) is None:
            return []
        return [inner.inferred(tensor) for tensor in self._inliner.function(function).results]

    def _get_function_types(
        self, step: Step, function: str, arguments: list[TensorType]
    ) -> "Types | None":
        around = self._functions_around
        if function not in self._inliner.view.computation.positions or function in around:
            return None
        if len(around) >= _DEEPEST_FUNCTION:
            return None
        key = (function, tuple(arguments), step in self._outdated)
        if key not in self._shared.inner:
            inner = Types(self._inliner)
            # A strong reference would be a cycle, which only a collection could free.
            inner._shared = weakref.proxy(self._shared) if not around else self._shared
            inner._functions_around = (*around, function)
            steps = self._inliner.function(function).arguments
            if len(steps) == len(arguments):
                inner._given = {s: {0: known} for s, known in zip(steps, arguments, strict=True)}
            if step in self._outdated:
                inner._outdated.update(steps)
            self._shared.inner[key] = inner
        return self._shared.inner[key]


def _apply_given_types(step: Step, given: dict[int, TensorType]) -> list[TensorType]:
    declared = step.op.frame.body.output_dtypes(step.op.position) or [""]
    outputs = [given.get(index, UNKNOWN) for index in range(len(declared))]
    if step.kind == ARGUMENT and outputs[0].dtype:
        return outputs
    return [known._replace(dtype=dtype) for known, dtype in zip(outputs, declared, strict=True)]


def _fold_values(given: Given, output: TensorType) -> TensorType:
    count = shapes.product(output.shape)
    if count is None or count > MOST_VALUES:
        return output
    try:
        values = VALUE_RULES[given.kind](given)
    except MISFIT:
        return output
    if values is None or len(values) != count or (count and values.count(None) == count):
        return output
    return output._replace(values=tuple(as_dtype(value, output.dtype) for value in values))
