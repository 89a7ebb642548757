"""This module gives each tensor its type: as stored, or else by the rules."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import chain, repeat

from savedmodel_explorer import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.ops.body import BACK_EDGES, Body, Link
from savedmodel_explorer.model.ops.rules.folding import as_dtype
from savedmodel_explorer.model.ops.rules.table import (
    MOST_VALUES,
    SHAPE_RULES,
    VALUE_RULES,
    Answer,
    Given,
)
from savedmodel_explorer.model.ops.view import (
    BRANCH_OPS,
    CALL_OPS,
    LOOP_OPS,
    Frame,
    Op,
    OpsView,
    Wire,
)
from savedmodel_explorer.model.shapes import MISFIT, UNKNOWN, TensorType
from savedmodel_explorer.schema import dtypes
from savedmodel_explorer.text import Shape

_DEEPEST_CALL = 48
_MOST_PASSES = 12


def stored_shapes(body: Body, position: int) -> list[Shape] | None:
    stored = body.node(position).attr.get("_output_shapes")
    return None if stored is None else [dtypes.shape_of(shape) for shape in stored.list.shape]


def _without_values(known: TensorType) -> TensorType:
    """A list keeps its length, which a loop seldom changes."""
    return known if known.dtype == "variant" else known._replace(values=None)


def _refined(known: TensorType, shape: Shape) -> TensorType:
    """Where the two disagree, the shape that the file states is the one to trust."""
    try:
        return known._replace(shape=shapes.merged(known.shape, shape))
    except ValueError:
        return TensorType(known.dtype, shape)


class Types:
    """It works on demand, and once for each function and each set of argument types.

    Each question gets one of its own, since work that is cancelled leaves it half done.
    """

    def __init__(self, view: OpsView, fed: Mapping[Wire, Shape] | None = None) -> None:
        self._view, self._fed = view, fed or {}
        self._solver = _Solver(view)
        self._frames: dict[Frame, _BodyTypes] = {}

    def of(self, wire: Wire) -> TensorType:
        op = wire.op
        body = op.frame.body
        stored = None if self._fed else stored_shapes(body, op.position)
        if stored and wire.output < len(stored):
            types = body.output_dtypes(op.position)
            return TensorType(
                types[wire.output] if wire.output < len(types) else "", stored[wire.output]
            )
        return self.inferred(wire)

    def inferred(self, wire: Wire) -> TensorType:
        """This also holds the values of small tensors, which no file stores."""
        return self._in(wire.op.frame).of(self._solver, (wire.op.position, wire.output))

    def outputs(self, op: Op) -> list[TensorType]:
        count = len(
            op.frame.body.output_dtypes(op.position)
            or stored_shapes(op.frame.body, op.position)
            or ()
        )
        return [self.of(Wire(op, output)) for output in range(count)]

    def _in(self, frame: Frame) -> "_BodyTypes":
        if frame not in self._frames:
            caller = frame.caller
            if caller is None or frame.depth > _DEEPEST_CALL:
                fed = {
                    (w.op.position, w.output): s
                    for w, s in self._fed.items()
                    if w.op.frame is frame
                }
                self._frames[frame] = _BodyTypes(frame.body, (), fed)
            else:
                passed = [self.inferred(wire) for wire in caller.inputs]
                arguments = self._solver.arguments(caller.frame.body, caller.position, passed)
                self._frames[frame] = self._solver.called(frame.body.function, arguments)
        return self._frames[frame]


class _Solver:
    """It runs the rules through calls, branches and loops."""

    def __init__(self, view: OpsView) -> None:
        self._view = view
        self._called: dict[tuple[str, tuple[TensorType, ...]], _BodyTypes] = {}
        self._active: set[str] = set()
        self._work = 0

    def called(self, function: str, arguments: Sequence[TensorType]) -> "_BodyTypes":
        body = self._view.body(function)
        key = (function, tuple(arguments) if len(arguments) == body.argument_count else ())
        if key not in self._called:
            self._called[key] = _BodyTypes(body, key[1], {})
        return self._called[key]

    def _results(self, function: str, arguments: Sequence[TensorType]) -> list[TensorType]:
        is_known = function in self._view.computation.positions
        if not is_known or function in self._active or len(self._active) >= _DEEPEST_CALL:
            return []
        self._active.add(function)
        try:
            inner = self.called(function, arguments)
            return [inner.of(self, link) for link in inner.body.results]
        finally:
            self._active.remove(function)

    def arguments(self, body: Body, position: int, inputs: list[TensorType]) -> list[TensorType]:
        """Return what the functions of an op are called with, on any run of them."""
        kind = body.kinds[position]
        if kind in BRANCH_OPS:
            return inputs[1:]
        if kind not in LOOP_OPS:
            return inputs if kind in CALL_OPS or kind in self._view.computation.positions else []
        function = str(body.attribute(position, "body"))
        for _ in range(_MOST_PASSES):
            results = self._results(function, inputs)
            if len(results) != len(inputs):
                break
            if (widened := list(map(shapes.either_type, inputs, results))) == inputs:
                return inputs
            inputs = widened
        return [TensorType(given.dtype) for given in inputs]

    def _through_functions(self, body: Body, position: int, given: Given) -> list[TensorType]:
        arguments = self.arguments(body, position, list(given.inputs))
        if given.kind in LOOP_OPS:
            results = arguments
        else:
            branches = [self._results(callee, arguments) for callee in body.callees(position)]
            results = [reduce(shapes.either_type, types) for types in zip(*branches, strict=True)]
        stated = given.attribute("output_shapes") or ()
        return list(map(_refined, results, stated)) if len(stated) == len(results) else results

    def _by_rule(self, body: Body, position: int, given: Given) -> Sequence[Answer]:
        kind = given.kind
        if kind in self._view.computation.positions or kind in _FUNCTION_OPS:
            return self._through_functions(body, position, given)
        if (rule := SHAPE_RULES.get(kind)) is None:
            return []
        answer = rule(given)
        if kind == "Placeholder" and answer == () and self._view.computation.hides_unknown_shapes:
            return []
        return answer if isinstance(answer, list) else [answer]

    def outputs(self, body: Body, position: int, inputs: list[TensorType]) -> list[TensorType]:
        self._work += 1
        if not self._work % 64:
            jobs.step()
        given = Given(body, position, inputs)
        try:
            answers = (
                self._by_rule(body, position, given) if self._work < 4 * limits.INLINED_OPS else []
            )
        except MISFIT:
            answers = []
        declared = body.output_dtypes(position) or [""] * len(answers)
        outputs = []
        for dtype, answer in zip(declared, chain(answers, repeat(None)), strict=False):
            if isinstance(answer, TensorType):
                known = TensorType(dtype or answer.dtype, *answer[1:])
            else:
                known = TensorType(dtype, answer)
            outputs.append(known if shapes.is_sound(known.shape) else TensorType(dtype))
        if outputs and given.kind in VALUE_RULES:
            outputs[0] = _folded(given, outputs[0])
        if any(known.shape is None or None in known.shape for known in outputs) or not outputs:
            stored = stored_shapes(body, position) or []
            outputs += [UNKNOWN] * (len(stored) - len(outputs))
            outputs[: len(stored)] = map(_refined, outputs, stored)
        return outputs


_FUNCTION_OPS = frozenset({*CALL_OPS, *BRANCH_OPS, *LOOP_OPS})


def _folded(given: Given, output: TensorType) -> TensorType:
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


class _BodyTypes:
    def __init__(
        self, body: Body, arguments: Sequence[TensorType], fed: Mapping[Link, Shape]
    ) -> None:
        self.body, self._fed = body, fed
        self._known: dict[int, list[TensorType]] = {body.absent: []}
        for position in range(body.argument_count):
            passed = arguments[position] if arguments else UNKNOWN
            self._known[position] = self._with_fed(position, [self._argument(position, passed)])

    def _argument(self, position: int, passed: TensorType) -> TensorType:
        if passed.element or shapes.product(passed.shape) is not None:
            return passed
        stored = stored_shapes(self.body, position) or [None]
        return _refined(passed._replace(dtype=self.body.output_dtypes(position)[0]), stored[0])

    def _at(self, link: Link) -> TensorType:
        outputs = self._known.get(link[0], ())
        return outputs[link[1]] if link[1] < len(outputs) else UNKNOWN

    def of(self, solver: _Solver, link: Link) -> TensorType:
        if link[0] not in self._known:
            self._solve(solver, self.body.upstream([link[0]], self._known))
        return self._at(link)

    def _solve(self, solver: _Solver, order: list[int]) -> None:
        """A TensorFlow 1 loop is gone through again until what comes round adds nothing new."""
        body, kinds = self.body, self.body.kinds
        closing = {position for position in order if kinds[position] in BACK_EDGES}
        came_round: dict[int, TensorType] = {}
        for attempt in range(_MOST_PASSES + 1):
            if attempt == _MOST_PASSES:
                came_round = dict.fromkeys(closing, UNKNOWN)
            for position in order:
                links = body.inputs(position)
                if closing and any(at in closing for at, _ in links):
                    inputs = [
                        _without_values(self._at(link)) for link in links if link[0] not in closing
                    ]
                    inputs += [came_round[at] for at, _ in links if at in came_round]
                else:
                    inputs = [self._at(link) for link in links]
                outputs = solver.outputs(body, position, inputs)
                self._known[position] = self._with_fed(position, outputs) if self._fed else outputs
            latest = {position: self._at((position, 0)) for position in closing}
            widened = {at: shapes.either_type(came_round.get(at, t), t) for at, t in latest.items()}
            if widened == came_round:
                return
            came_round = widened

    def _with_fed(self, position: int, outputs: list[TensorType]) -> list[TensorType]:
        return [
            TensorType(known.dtype, self._fed[position, index])
            if (position, index) in self._fed
            else known
            for index, known in enumerate(outputs)
        ]
