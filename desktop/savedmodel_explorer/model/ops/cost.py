"""This module counts the multiply-adds of convolutions and matrix products."""

import re
from collections.abc import Sequence
from itertools import islice

from savedmodel_explorer import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.ops.body import ARGUMENT, BACK_EDGES
from savedmodel_explorer.model.ops.inference import Types
from savedmodel_explorer.model.ops.inlining import Step
from savedmodel_explorer.model.ops.rules.arithmetic import MATRIX_PRODUCTS, matrices
from savedmodel_explorer.model.ops.rules.networks import CONVOLUTIONS, TRANSPOSED_CONVOLUTIONS
from savedmodel_explorer.model.ops.rules.table import Given
from savedmodel_explorer.model.ops.view import BRANCH_OPS, LOOP_OPS, Op, OpsView, Wire, results_of
from savedmodel_explorer.model.shapes import Size
from savedmodel_explorer.schema import op_table

_CONVOLUTIONS = frozenset(CONVOLUTIONS.split())
_TRANSPOSED = frozenset(TRANSPOSED_CONVOLUTIONS.split())
_PRODUCTS = frozenset(MATRIX_PRODUCTS.split())
_UNCOUNTED = re.compile(r"Conv(?!ert)|MatMul|LSTM|GRU|RNN|Xla(Dot|Einsum|CallModule)|PyFunc")
"""These ops do such work too, or may, but in a way that their shapes do not tell."""
_DEEPEST_FUNCTION = 16


class Cost:
    def __init__(self, view: OpsView, types: Types) -> None:
        self._view, self._types = view, types
        self._is_free: dict[str, bool] = {}
        self._work = 0

    def of_steps(self, steps: Sequence[Step]) -> dict[Step, Size]:
        """Steps that cost nothing are left out."""
        costs: dict[Step, Size] = {}
        depths: dict[Step, int] = {}
        for step in jobs.each(steps):
            depths[step] = _condition_depth(step, depths)
            if step.input_keys is None and (count := self.of(step.op)) != 0:
                # Nothing says how often a TensorFlow 1 branch or loop runs.
                costs[step] = None if depths[step] else count
        return costs

    def _costs_nothing(self, kind: str) -> bool:
        if kind not in self._is_free:
            facts = op_table.facts_of(kind)
            is_plain = facts is not None and not facts.function_attributes
            counts = kind == "Einsum" or _UNCOUNTED.search(kind)
            self._is_free[kind] = kind == ARGUMENT or "Dataset" in kind or (is_plain and not counts)
        return self._is_free[kind]

    def of(self, op: Op) -> Size:
        if self._costs_nothing(op.kind):
            return 0
        self._work += 1
        if self._work > limits.INLINED_OPS // 10:
            return None
        try:
            return self._of_functions(op) if op.callees else self._of_product(op)
        except shapes.MISFIT:
            return None

    def _of_product(self, op: Op) -> Size:
        given = Given(op.frame.body, op.position, [self._types.inferred(w) for w in op.inputs])
        result, kind = self._types.inferred(Wire(op)).shape, op.kind
        if kind == "Einsum":
            return shapes.einsum(op.attribute("equation").decode(), given.shapes).multiply_adds
        if kind in _PRODUCTS:
            first, second = matrices(given)
            inner = (first or (None,))[-1] or (second or (None, None))[-2]
            return shapes.product([shapes.product(result), inner])
        if kind not in _CONVOLUTIONS and kind not in _TRANSPOSED:
            return None
        if (kernel := given.shape(1)) is None:
            return None
        # Each element on the side with the kernel's last axis meets the rest of the kernel once.
        elements = shapes.product(given.shape(2) if kind in _TRANSPOSED else result)
        return shapes.product([elements, *kernel[: -2 if kind.startswith("Depthwise") else -1]])

    def _of_frame(self, function: str, caller: Op) -> Size:
        frame = self._view.frame(function, caller)
        needed = frame.body.upstream(position for position, _ in frame.body.results)
        return shapes.total(self.of(Op(frame, position)) for position in needed)

    def _of_functions(self, op: Op) -> Size:
        if op.frame.depth > _DEEPEST_FUNCTION:
            return None
        counts = {function: self._of_frame(function, op) for function in op.callees}
        if set(counts.values()) == {0}:
            return 0
        if op.kind in LOOP_OPS:
            return shapes.product([self._turns(op), counts[op.attribute("body")]])
        is_called_once = op.kind in BRANCH_OPS or self._view.inlined(op)
        agreed = set(counts.values())
        return agreed.pop() if is_called_once and len(agreed) == 1 else None

    def _turns(self, loop: Op) -> Size:
        """Only a loop whose every condition is a counter below a known limit is understood."""
        view = self._view
        test, body = (view.frame(loop.attribute(name), loop) for name in ("cond", "body"))
        conditions, turns = results_of(test)[:1], []
        for wire in islice(conditions, 16):
            op = view.maker(wire).op
            if op.kind == "LogicalAnd":
                conditions += op.inputs
                continue
            counter = view.maker(op.input(0)).op
            if op.kind != "Less" or counter.kind != ARGUMENT:
                return None
            advance = view.maker(results_of(body)[counter.position]).op
            start, limit, stride = map(
                self._number, (loop.input(counter.position), op.input(1), advance.input(1))
            )
            counts_up = advance.kind in ("Add", "AddV2") and stride == 1
            if not counts_up or view.maker(advance.input(0)).op != Op(body, counter.position):
                return None
            if start is None or limit is None:
                return None
            turns.append(max(0, limit - start))
        return min(turns)

    def _number(self, wire: Wire) -> Size:
        values = self._types.inferred(wire).values
        return values[0] if values and isinstance(values[0], int) else None


def _condition_depth(step: Step, depths: dict[Step, int]) -> int:
    depth = max((depths.get(source, 0) for source, _ in step.inputs), default=0)
    kind = step.op.kind.removeprefix("Ref")
    if kind == "Switch":
        return depth + 1
    closes_loop = kind == "Merge" and any(s.op.kind in BACK_EDGES for s, _ in step.inputs)
    return max(0, depth - 1) if kind in ("Merge", "Exit") and not closes_loop else depth
