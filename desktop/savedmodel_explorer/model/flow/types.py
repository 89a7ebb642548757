"""Give each tensor of a flow its type, by the rules and by what the file stores."""

import weakref
from collections.abc import Mapping, Sequence
from functools import reduce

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
"""Functions that nest deeper stay untyped, since each level takes several frames of the stack."""
_MOST_PASSES = 12
"""The types in a loop count as unknown if they still change after this many passes."""
_MOST_RULES_PER_OP = 4
"""No more rules are run after this many times limits.INLINED_OPS."""
_RULES_PER_JOB_STEP = 64

_Solved = dict[Step, list[TensorType]]
_FunctionKey = tuple[str, tuple[TensorType, ...], bool]
"""A function's name, its argument types, and whether its stored shapes are outdated."""


def stored_shapes(op: Op) -> list[Shape]:
    """Read an op's _output_shapes attribute, or return [] if it has none."""
    stored = op.node.attr.get("_output_shapes")
    return [] if stored is None else [dtypes.shape_of(shape) for shape in stored.list.shape]


def _output_type(outputs: Sequence[TensorType], index: int) -> TensorType:
    return outputs[index] if index < len(outputs) else UNKNOWN


def _without_values(known: TensorType) -> TensorType:
    """Forget a tensor's values. A list keeps its length, which a loop seldom changes."""
    return known if known.dtype == "variant" else known._replace(values=None)


class _Shared:
    """The state that a flow's Types shares with the Types of every function that it runs."""

    def __init__(self, is_resized: bool) -> None:
        self.is_resized = is_resized
        """Whether the caller gave input shapes, for which the stored shapes may not hold."""
        self.function_types: dict[_FunctionKey, Types] = {}
        self.rules_run = 0
        self.misfits = 0
        """How often a rule has found that an op cannot take the shapes that reach it."""


class Types:
    """The types of tensors, solved on demand and once for each set of a function's arguments."""

    def __init__(self, inliner: Inliner, sizes: Mapping[Tensor, Shape] | None = None) -> None:
        """Start with nothing solved. `sizes` gives some tensors shapes that overrule the file's."""
        self._inliner = inliner
        self._given: dict[Step, dict[int, TensorType]] = {}
        """The types that no rule decides, by step and output: given sizes, or arguments."""
        for (step, output), shape in (sizes or {}).items():
            self._given.setdefault(step, {})[output] = TensorType("", shape)
        self._shared = _Shared(is_resized=bool(sizes))
        self._enclosing_functions: tuple[str, ...] = ()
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
        return _output_type(self._output_types(tensor.step), tensor.output)

    def of_output(self, op_output: OpOutput) -> TensorType:
        """Return the type of a stored tensor, as the calls that lead to its frame make it."""
        types, frame = self._enter_frame(op_output.op.frame)
        op = Op(frame, op_output.op.position)
        return types.of(self._inliner.tensor(OpOutput(op, op_output.output)))

    def of_op(self, op: Op) -> list[TensorType]:
        """List the type of each output of a stored op."""
        count = len(op.frame.body.output_dtypes(op.position) or stored_shapes(op))
        return [self.of_output(OpOutput(op, output)) for output in range(count)]

    def _enter_frame(self, frame: Frame) -> "tuple[Types, Frame]":
        """Follow the calls that lead to a frame, and return the types and the frame of its steps.

        The calls may lead through a branch or a loop, whose steps all callers share in one frame.
        """
        # Every op of a frame is reached by the same calls, so any position will do.
        calls = Op(frame, 0).calls
        if not calls:
            return self, frame
        view = self._inliner.view
        types = self
        current = calls[0].frame
        entered_frames = [*(call.frame for call in calls[1:]), frame]
        for call, entered in zip(calls, entered_frames, strict=True):
            step = self._inliner.step(Op(current, call.position))
            function = entered.body.function
            if not step.inlined:
                # A function that cannot be typed from its call is typed without its arguments.
                types = types.inside(step, function) or Types(self._inliner)
            current = step.inlined or view.frame(function)
        return types, current

    def inside(self, step: Step, function: str) -> "Types | None":
        """Return the types within a function that a step runs.

        A function that is unknown, recursive or nested too deep has None.
        """
        inputs = [self.inferred(tensor) for tensor in self._inliner.link(step).inputs]
        return self._get_function_types(step, function, self._argument_types(step, inputs))

    def _output_types(self, step: Step) -> list[TensorType]:
        if step not in self._solved:
            order = self._inliner.upstream([step], known=self._solved, fed=self._given)
            # Nothing is kept of work that was cancelled half way through a loop.
            self._solved.update(self._solve(order))
        return self._solved[step]

    def _solve(self, order: list[Step]) -> _Solved:
        """Type the steps in order.

        With a TensorFlow 1 loop, this is repeated until the types on its back edges stop changing.
        """
        back_edges = {step for step in order if step.closes_loop}
        carried: dict[Step, TensorType] = {}
        fresh: _Solved = {}

        def type_of(tensor: Tensor) -> TensorType:
            solved = fresh if tensor.step in fresh else self._solved
            return _output_type(solved.get(tensor.step, []), tensor.output)

        for attempt in range(_MOST_PASSES + 1):
            if attempt == _MOST_PASSES:
                carried = dict.fromkeys(back_edges, UNKNOWN)
            for step in order:
                if back_edges and any(source in back_edges for source, _ in step.inputs):
                    # A loop variable's first value does not hold for later iterations.
                    # A back edge adds no type in the first pass, since nothing is carried yet.
                    entering = (tensor for tensor in step.inputs if tensor.step not in back_edges)
                    inputs = [_without_values(type_of(tensor)) for tensor in entering]
                    inputs += [carried[source] for source, _ in step.inputs if source in carried]
                else:
                    inputs = [type_of(tensor) for tensor in step.inputs]
                fresh[step] = self._solve_step(step, inputs)
            widened = {}
            for step in back_edges:
                latest = _output_type(fresh[step], 0)
                widened[step] = shapes.either_type(carried.get(step, latest), latest)
            if widened == carried:
                break
            carried = widened
        return fresh

    def _solve_step(self, step: Step, inputs: list[TensorType]) -> list[TensorType]:
        if self._outdated and any(source in self._outdated for source, _ in step.inputs):
            self._outdated.add(step)
        given = self._given.get(step)
        if given is None:
            outputs = self._apply_rule(step, inputs)
        else:
            outputs = _apply_given_types(step, given)
        is_vague = not outputs or any(out.shape is None or None in out.shape for out in outputs)
        # With given sizes, even a complete shape is compared, to find where the file's is outdated.
        if is_vague or self._shared.is_resized:
            return self._merge_stored_shapes(step, outputs, stored_shapes(step.op))
        return outputs

    def _merge_stored_shapes(
        self, step: Step, outputs: list[TensorType], stored: Sequence[Shape]
    ) -> list[TensorType]:
        """Merge the file's shapes into the outputs. The file wins unless sizes were given."""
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
                # The rule disagrees with the file, so the values that it gave are dropped too.
                refined[index] = TensorType(known.dtype, shape)
        return refined

    def _apply_rule(self, step: Step, inputs: list[TensorType]) -> list[TensorType]:
        shared = self._shared
        op = step.op
        shared.rules_run += 1
        if shared.rules_run % _RULES_PER_JOB_STEP == 0:
            jobs.step()
        given = Given(op.frame.body, op.position, inputs)
        is_within_limit = shared.rules_run < _MOST_RULES_PER_OP * limits.INLINED_OPS
        try:
            answers = self._run_rule(step, given) if is_within_limit else []
        except MISFIT as error:
            # Rules raise ValueError where sizes disagree, and the others on what is unknown.
            if isinstance(error, ValueError):
                shared.misfits += 1
            answers = []
        declared = op.frame.body.output_dtypes(op.position) or [""] * len(answers)
        outputs = []
        for index, dtype in enumerate(declared):
            answer = answers[index] if index < len(answers) else None
            if isinstance(answer, TensorType):
                # Only the dtype changes, but this is faster than `_replace`.
                known = TensorType(
                    dtype or answer.dtype,
                    answer.shape,
                    answer.values,
                    answer.element,
                    answer.is_unwritten,
                )
            else:
                known = TensorType(dtype, answer)
            outputs.append(known if shapes.is_sound(known.shape) else TensorType(dtype))
        if outputs and step.kind in VALUE_RULES:
            outputs[0] = _fold_values(given, outputs[0])
        return outputs

    def _run_rule(self, step: Step, given: Given) -> Sequence[Answer]:
        view = self._inliner.view
        if view.runs_in_place(step.kind):
            return self._solve_functions(step, list(given.inputs))
        if (rule := SHAPE_RULES.get(step.kind)) is None:
            return []
        answer = rule(given)
        # In so old a graph, what looks like a scalar's shape may be an unknown one.
        if step.kind == "Placeholder" and answer == () and view.computation.hides_unknown_shapes:
            return []
        return answer if isinstance(answer, list) else [answer]

    def _solve_functions(self, step: Step, inputs: list[TensorType]) -> list[TensorType]:
        """Type the outputs of a call, a branch or a loop from the functions that it runs."""
        arguments = self._argument_types(step, inputs)
        if step.kind in LOOP_OPS:
            # A loop returns its variables, whose types already hold for every iteration.
            results = arguments
        else:
            branches = [self._result_types(step, callee, arguments) for callee in step.op.callees]
            result_counts = {len(branch) for branch in branches}
            if len(result_counts) != 1:
                return []
            results = [reduce(shapes.either_type, types) for types in zip(*branches, strict=True)]
        stated = step.attribute("output_shapes") or ()
        if len(stated) != len(results):
            return results
        return self._merge_stored_shapes(step, results, stated)

    def _argument_types(self, step: Step, inputs: list[TensorType]) -> list[TensorType]:
        """Return what the functions of a step are called with, on any run of them."""
        if step.kind in BRANCH_OPS:
            # The first input only chooses the branch.
            return inputs[1:]
        if step.kind not in LOOP_OPS:
            return inputs if self._inliner.view.runs_in_place(step.kind) else []
        for _ in range(_MOST_PASSES):
            results = self._result_types(step, str(step.attribute("body")), inputs)
            if len(results) != len(inputs):
                break
            widened = list(map(shapes.either_type, inputs, results))
            if widened == inputs:
                return inputs
            inputs = widened
        # The types did not settle, or the body does not fit them, so only the dtypes are kept.
        return [TensorType(known.dtype) for known in inputs]

    def _result_types(
        self, step: Step, function: str, arguments: list[TensorType]
    ) -> list[TensorType]:
        if (inner := self._get_function_types(step, function, arguments)) is None:
            return []
        return [inner.inferred(tensor) for tensor in self._inliner.function(function).results]

    def _get_function_types(
        self, step: Step, function: str, arguments: list[TensorType]
    ) -> "Types | None":
        """Return a function's types for these arguments, made once.

        A function that is unknown, recursive or nested too deep has None.
        """
        enclosing = self._enclosing_functions
        if function not in self._inliner.view.computation.positions or function in enclosing:
            return None
        if len(enclosing) >= _DEEPEST_FUNCTION:
            return None
        key = (function, tuple(arguments), step in self._outdated)
        if key not in self._shared.function_types:
            inner = Types(self._inliner)
            # A strong reference would be a cycle, which only a collection could free.
            # Where there are enclosing functions, `self._shared` is a weak proxy already.
            inner._shared = self._shared if enclosing else weakref.proxy(self._shared)
            inner._enclosing_functions = (*enclosing, function)
            parameters = self._inliner.function(function).arguments
            if len(parameters) == len(arguments):
                for parameter, known in zip(parameters, arguments, strict=True):
                    inner._given[parameter] = {0: known}
            if step in self._outdated:
                inner._outdated.update(parameters)
            self._shared.function_types[key] = inner
        return self._shared.function_types[key]


def _apply_given_types(step: Step, given: dict[int, TensorType]) -> list[TensorType]:
    """Complete the given types of a step's outputs with the dtypes that its op declares."""
    # An unknown op declares nothing, and is taken to have one output.
    declared = step.op.frame.body.output_dtypes(step.op.position) or [""]
    outputs = [given.get(index, UNKNOWN) for index in range(len(declared))]
    # The caller's dtype wins, since an argument that an attribute types is declared as "invalid".
    if step.kind == ARGUMENT and outputs[0].dtype:
        return outputs
    return [known._replace(dtype=dtype) for known, dtype in zip(outputs, declared, strict=True)]


def _fold_values(given: Given, output: TensorType) -> TensorType:
    """Add its values to the type of a small output, if the op's value rule knows any of them."""
    count = shapes.product(output.shape)
    if count is None or count > MOST_VALUES:
        return output
    try:
        values = VALUE_RULES[given.kind](given)
    except MISFIT:
        return output
    if values is None or len(values) != count:
        return output
    # An empty tuple is kept, since it is the known value of a scalar's shape.
    if values and all(value is None for value in values):
        return output
    return output._replace(values=tuple(as_dtype(value, output.dtype) for value in values))
