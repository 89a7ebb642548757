"""Count the multiply-adds of convolutions and matrix products."""

import re
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

from savedmodel_explorer.base import jobs
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.inlining import Inliner
from savedmodel_explorer.model.flow.roles import conditional_steps
from savedmodel_explorer.model.flow.rules.arithmetic import MATRIX_PRODUCTS, matrices
from savedmodel_explorer.model.flow.rules.networks import CONVOLUTIONS, TRANSPOSED_CONVOLUTIONS
from savedmodel_explorer.model.flow.rules.table import Given
from savedmodel_explorer.model.flow.step import Step, Tensor, past_copies
from savedmodel_explorer.model.flow.types import Types
from savedmodel_explorer.model.ops.body import ABSENT, ARGUMENT
from savedmodel_explorer.model.ops.view import LOOP_OPS
from savedmodel_explorer.model.shapes import Size
from savedmodel_explorer.model.walks import drain
from savedmodel_explorer.schema import op_table

_CONVOLUTIONS = frozenset(CONVOLUTIONS.split())
_TRANSPOSED = frozenset(TRANSPOSED_CONVOLUTIONS.split())
_PRODUCTS = frozenset(MATRIX_PRODUCTS.split())
_MAY_MULTIPLY = re.compile(r"Conv(?!ert)|MatMul|LSTM|GRU|RNN|Xla(Dot|Einsum|CallModule)|PyFunc")
"""Matches the ops that may do multiply-adds, whether or not their shapes tell how many."""
_MOST_CONDITIONS = 16
"""A loop whose test has more parts, or is a cycle in a damaged file, gets no count."""


def step_costs(flow: Flow, types: Types) -> dict[Step, Size]:
    """Count the multiply-adds of each forward step. Steps that cost nothing are left out."""
    steps = [step for step in flow.forward if not flow.is_input(step)]
    return _CostCounter(flow.inliner).of_steps(steps, types)


@lru_cache(4096)
def costs_nothing(kind: str) -> bool:
    """Say whether a kind of op is known to add no multiply-adds to the count."""
    facts = op_table.facts_of(kind)
    # The functions that a dataset runs are an input pipeline, which is left out of the count.
    if kind in (ARGUMENT, ABSENT) or "Dataset" in kind:
        return True
    # An unknown op may do anything, and so may one that runs a function.
    if facts is None or facts.function_attributes:
        return False
    return kind != "Einsum" and not _MAY_MULTIPLY.search(kind)


def _count_product(step: Step, types: Types) -> Size:
    """Count an einsum, a matrix product or a convolution. Any other op gives None."""
    inputs = [types.inferred(tensor) for tensor in step.inputs]
    given = Given(step.op.frame.body, step.op.position, inputs)
    kind = step.kind
    result = types.inferred(Tensor(step)).shape
    if kind == "Einsum":
        return shapes.einsum(step.attribute("equation").decode(), given.shapes).multiply_adds
    if kind in _PRODUCTS:
        first, second = matrices(given)
        inner = first[-1] if first else None
        # The second factor has the shared size too, in case the first one's is unknown.
        if not inner:
            inner = second[-2] if second else None
        return shapes.product([shapes.product(result), inner])
    if kind not in _CONVOLUTIONS and kind not in _TRANSPOSED:
        return None
    if (kernel := given.shape(1)) is None:
        return None
    # A convolution's output has the channels of the kernel's last axis, as a transposed one's
    # input does. Each of its elements takes one multiply-add for each weight of its channel.
    # A transposed convolution takes the sizes of its result, its kernel, and then its input.
    elements = shapes.product(given.shape(2) if kind in _TRANSPOSED else result)
    # In a depthwise kernel, the last two axes together make up those channels.
    rest_of_kernel = kernel[:-2] if kind.startswith("Depthwise") else kernel[:-1]
    return shapes.product([elements, *rest_of_kernel])


def _known_integer(types: Types, tensor: Tensor) -> Size:
    values = types.inferred(tensor).values
    return values[0] if values and isinstance(values[0], int) else None


class _CostCounter:
    """A counter of multiply-adds, which counts a function once for each set of argument types."""

    def __init__(self, inliner: Inliner) -> None:
        self._inliner = inliner
        self._of_function: dict[Types, Size] = {}

    def of_steps(self, steps: Sequence[Step], types: Types) -> dict[Step, Size]:
        costs: dict[Step, Size] = {}
        conditional = conditional_steps(steps)
        for step in jobs.each(steps):
            if costs_nothing(step.kind):
                continue
            count = self._count_step(step, types)
            if count != 0:
                # Nothing says how often a TensorFlow 1 branch or loop runs.
                costs[step] = None if step in conditional else count
        return costs

    def _count_step(self, step: Step, types: Types) -> Size:
        try:
            if step.op.callees:
                return self._count_functions(step, types)
            return _count_product(step, types)
        except shapes.MISFIT:
            return None

    def _count_call(self, step: Step, function: str, types: Types) -> Size:
        if (inner := types.inside(step, function)) is None:
            return None
        if inner not in self._of_function:
            self._of_function[inner] = None  # A function that calls itself has no count.
            results = self._inliner.function(function).results
            steps = self._inliner.upstream(source for source, _ in results)
            self._of_function[inner] = shapes.total(self.of_steps(steps, inner).values())
        return self._of_function[inner]

    def _count_functions(self, step: Step, types: Types) -> Size:
        """Count a call, a loop, or a branch whose functions all cost the same."""
        counts = {function: self._count_call(step, function, types) for function in step.op.callees}
        distinct = set(counts.values())
        # Functions that cost nothing do so however often they run.
        if distinct == {0}:
            return 0
        if step.kind in LOOP_OPS:
            iterations = self._count_iterations(step, types)
            return shapes.product([iterations, counts[step.attribute("body")]])
        is_called_once = self._inliner.view.runs_in_place(step.kind)
        return distinct.pop() if is_called_once and len(distinct) == 1 else None

    def _count_iterations(self, loop: Step, types: Types) -> Size:
        """Count how often a loop runs, if its every condition is a counter below a known limit."""
        test_name, body_name = loop.attribute("cond"), loop.attribute("body")
        test, body = self._inliner.function(test_name), self._inliner.function(body_name)
        test_types, body_types = types.inside(loop, test_name), types.inside(loop, body_name)
        if test_types is None or body_types is None:
            return None
        # This walk links the steps, so that their inputs can be read below.
        self._inliner.upstream(step for step, _ in (*test.results, *body.results))
        conditions = deque([test.results[0]])
        counts = []
        for condition in islice(drain(conditions), _MOST_CONDITIONS):
            step = past_copies(condition).step
            if step.kind == "LogicalAnd":
                conditions += step.inputs
                continue
            counter = past_copies(step.inputs[0]).step
            if step.kind != "Less" or counter not in test.arguments:
                return None
            # Arguments are a function's first ops, so this also indexes its inputs and results.
            position = counter.op.position
            advance = past_copies(body.results[position]).step
            if advance.kind not in ("Add", "AddV2"):
                return None
            if _known_integer(body_types, advance.inputs[1]) != 1:
                return None
            start = _known_integer(types, loop.inputs[position])
            limit = _known_integer(test_types, step.inputs[1])
            is_counter = past_copies(advance.inputs[0]).step is body.arguments[position]
            if not is_counter or start is None or limit is None:
                return None
            counts.append(max(0, limit - start))
        # A condition that was not looked at may end the loop sooner.
        return None if conditions else min(counts)
