"""Turn tensors into terms, each of which stands for all that one tensor computes.

Two graphs that compute alike share their terms.
"""

import re
from collections import Counter
from collections.abc import Generator, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from savedmodel_explorer.analysis.diff.labels import Label, constant_label, op_label
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.flow.inlining import Inliner, too_many_ops
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.ops.body import ABSENT, ARGUMENT, Link
from savedmodel_explorer.model.ops.origins import resource_name
from savedmodel_explorer.model.ops.view import (
    BRANCH_OPS,
    COPYING_OPS,
    PURE_SCATTERS,
    TABLE_OPS,
    Op,
    OpOutput,
)
from savedmodel_explorer.schema import messages, op_table

_WRITES = re.compile(
    r"Assign\w*|\w*Scatter\w*|(Resource)?(Sparse)?Apply[A-Z]\w*|Assert|Print\w*|Write\w+"
    r"|LookupTable(Import|Insert|Remove)\w*|InitializeTable\w*|Rng\w*Skip|Save\w*|\w*PyFunc"
    r"|(Resource)?(StridedSliceAssign|CountUpTo)|\w*Enqueue\w*|MakeIterator|MergeV2Checkpoints"
)
"""The ops that change state, or have an effect outside the graph."""
_DRAWS = re.compile(r"Random\w+|\w*TruncatedNormal|Multinomial|Placeholder(V2)?|TensorArrayV[23]")
"""The ops of which two give different results even when they look the same."""
_SAVER_OPS = re.compile(
    r"Save(V2|Slices)?|Restore\w*|ShardedFilename|\w*Summary(V2)?|IsVariableInitialized"
    r"|VarIsInitializedOp"
)
"""The ops that are fed the names of variables or of temporary files, which are no real change."""
_SWITCHES = ("Switch", "RefSwitch")
OUTPUT, AFTER, BRANCH = "output", "after", "branch"
"""The kinds of term that are no op: a later output of an op, a value that waits for an effect,
and the choice between the results of branches."""


@dataclass(eq=False, slots=True)
class Term:
    """One computation: a label applied to the terms of its inputs."""

    label: Label
    inputs: "tuple[Term, ...]"
    number: int
    """The order of making. A term is made after its inputs, so sources have the lowest numbers."""
    uses_saver: bool
    """Whether the term, or any that it is computed from, is one of `_SAVER_OPS`."""


class Terms:
    """A pool with one object for each distinct term, so that `is` compares whole computations."""

    def __init__(self) -> None:
        self._known: dict[tuple[Label, tuple[Term, ...]], Term] = {}

    def make(self, label: Label, *inputs: Term) -> Term:
        """Return the one term that has this label and these inputs, making it on first use."""
        term = self._known.get((label, inputs))
        if term is None:
            uses_saver = _is_saver(label.kind) or any(source.uses_saver for source in inputs)
            term = self._known[label, inputs] = Term(label, inputs, len(self._known), uses_saver)
        return term

    def leaf(self, kind: str, identity: Hashable) -> Term:
        """Return a term without inputs, such as that of a variable."""
        return self.make(Label(kind, (), identity))

    def all_of(self, effects: Iterable[Term | None]) -> Term | None:
        """Join effects into one term, whatever their order. Return None if there are none."""
        distinct = sorted(set(filter(None, effects)), key=lambda term: term.number)
        if len(distinct) > 1:
            return self.make(Label("effects"), *distinct)
        return distinct[0] if distinct else None

    def after(self, value: Term, effect: Term | None) -> Term:
        """Return the term of a value that waits for an effect, or the value if there is none."""
        return value if effect is None else self.make(Label(AFTER), value, effect)


@lru_cache(4096)
def _is_saver(kind: str) -> bool:
    return bool(_SAVER_OPS.fullmatch(kind))


@lru_cache(4096)
def _has_effect(kind: str) -> bool:
    facts = op_table.facts_of(kind)
    # These scatters match `_WRITES`, but return a new value and change no variable.
    is_pure = kind.startswith(("TensorScatter", "TensorListScatter")) or kind in PURE_SCATTERS
    # An op without facts is in no stock release, and could do anything.
    return facts is None or (bool(_WRITES.fullmatch(kind)) and not is_pure)


class Result(NamedTuple):
    """What a step or a function gives."""

    outputs: Sequence[Term] | Term
    """The term of each output, or one term for the whole op, whose outputs are picked by number."""
    effect: Term | None = None
    """The writes that an op waits for when it waits for this one."""


class _Call(NamedTuple):
    function: str
    arguments: tuple[Term, ...]


_Known = dict[Step, Result]
_Work = Generator[_Call, Result, Result]
"""An evaluation that yields each call that it needs, and is sent that call's result.

`Evaluator._finish` runs these on a stack of its own, since calls nest deeper than Python may.
"""


def _output_terms(result: Result) -> Sequence[Term]:
    return [result.outputs] if isinstance(result.outputs, Term) else result.outputs


def _comes_from_switch(term: Term) -> bool:
    op_term = term.inputs[0] if term.label.kind == OUTPUT else term
    return op_term.label.kind in _SWITCHES


class Evaluator:
    """A translator of the tensors of one meta graph's flows into terms."""

    def __init__(
        self,
        terms: Terms,
        inliner: Inliner,
        given: Mapping[Link, Term],
        tables: Mapping[str, Term],
        origins: dict[Term, Op],
        is_exact: bool,
        with_seeds: bool,
    ) -> None:
        """Start from `given`, the terms of the inputs and variables of the top-level graph.

        `tables` holds the term of each table by its resource's name. `origins` is filled with the
        first op that is found to compute each term. Random seeds count only if `with_seeds` is set.

        Only an exact evaluator tells twins apart, which are ops that look the same but give
        different results. That depends on order, since twins are numbered as they are met.
        """
        self._terms, self._inliner, self._given, self._origins = terms, inliner, given, origins
        self._tables, self._is_exact, self._with_seeds = tables, is_exact, with_seeds
        self._top: _Known = {}
        self._calls: dict[_Call, Result] = {}
        self._twins: Counter[Term] = Counter()
        self._steps_done = 0
        self.loops: dict[Term, Term] = {}
        """The term that comes round to each Merge of a TensorFlow 1 loop."""
        self.writes: list[Term] = []
        """The term of each op with an effect that was evaluated so far."""

    def tensor(self, op_output: OpOutput) -> Term:
        """Return the term of a tensor of the top-level graph."""
        given = self._given.get((op_output.op.position, op_output.output))
        if given is not None:
            return given
        controls: list[Step] = []
        tensor = self._inliner.tensor(op_output, controls)
        self._finish(self._evaluate([tensor.step, *controls], self._top))
        term = self._term_of(self._top, tensor)
        return self._terms.after(term, self._effect(self._top, controls))

    def function(self, name: str, arguments: Sequence[Term]) -> list[Term]:
        """Return the terms of a function's results, followed by its effect if it has one."""
        result = self._finish(self._call(name, tuple(arguments)))
        outputs = list(_output_terms(result))
        return [*outputs, result.effect] if result.effect else outputs

    def _call(self, name: str, arguments: tuple[Term, ...]) -> _Work:
        """Make an evaluation of just one call, so that `_finish` caches it like any other."""
        return (yield _Call(name, arguments))

    def _finish(self, work: _Work) -> Result:
        """Run an evaluation to its end, and work out each call that it yields only once."""
        stack: list[tuple[_Work, _Call | None]] = [(work, None)]
        active: set[str] = set()
        answer: Any = None
        while stack:
            current, current_call = stack[-1]
            try:
                call = current.send(answer)
            except StopIteration as finished:
                answer = finished.value
                stack.pop()
                if current_call:
                    self._calls[current_call] = answer
                    active.remove(current_call.function)
                continue
            if call.function in active:
                answer = Result(self._terms.make(Label("recursion"), *call.arguments))
                continue
            answer = self._calls.get(call)
            if answer is None:
                # The next turn sends this None, which is what starts a generator.
                active.add(call.function)
                stack.append((self._evaluate_function(call), call))
        result: Result = answer
        return result

    def _evaluate_function(self, call: _Call) -> _Work:
        function = self._inliner.function(call.function)
        passed = zip(function.arguments, call.arguments, strict=False)
        known = {step: Result([term]) for step, term in passed}
        result_steps = [tensor.step for tensor in function.results]
        yield from self._evaluate([*result_steps, *function.controls], known)
        results = [self._term_of(known, tensor) for tensor in function.results]
        return Result(results, self._effect(known, function.controls))

    def _effect(self, known: _Known, controls: Iterable[Step]) -> Term | None:
        # A step on a cycle, such as the end of a loop, may have no result yet.
        return self._terms.all_of(known[step].effect for step in controls if step in known)

    def _term_of(self, known: _Known, tensor: Tensor) -> Term:
        step, index = tensor
        if step.op.is_top_level and (given := self._given.get((step.op.position, index))):
            return given
        outputs = known[step].outputs if step in known else ()
        if isinstance(outputs, Term):
            return self._terms.make(Label(OUTPUT, (), index), outputs) if index else outputs
        return outputs[index] if index < len(outputs) else self._terms.leaf("absent", None)

    def _evaluate(self, roots: list[Step], known: _Known) -> _Work:
        """Add to `known` the result of each step that the roots need.

        The result that it returns is empty, and only serves to make it a `_Work` for `_finish`.
        """
        loop_ends = []
        for step in self._inliner.upstream(roots, known=known, controls=True):
            self._steps_done += 1
            # A step can be evaluated more than once, so the limit is wider than a flow's.
            if self._steps_done > 2 * limits.INLINED_OPS:
                raise too_many_ops(self._inliner.view)
            back = [tensor for tensor in step.inputs if tensor.step.closes_loop]
            if back:
                loop_ends.append((step, back[0]))
            inputs = [self._term_of(known, tensor) for tensor in step.inputs if tensor not in back]
            waited = self._effect(known, step.controls)
            known[step] = yield from self._evaluate_step(step, inputs, waited, bool(back))
        for merge, tensor in loop_ends:
            self.loops[self._term_of(known, Tensor(merge))] = self._term_of(known, tensor)
        return Result(())

    def _evaluate_step(
        self, step: Step, inputs: list[Term], waited: Term | None, starts_loop: bool
    ) -> _Work:
        """Work out one step's result. `waited` is the effect of its control inputs."""
        terms, op, kind = self._terms, step.op, step.kind
        if step.inlined or kind in COPYING_OPS or kind in ("NoOp", ABSENT, ARGUMENT):
            copies = [terms.after(term, waited) for term in inputs]
            if inputs and _comes_from_switch(inputs[0]):
                # An op in a TensorFlow 1 branch waits for a copy of the branch's condition.
                return Result(copies, effect=copies[0])
            return Result(copies, waited)
        # The test for "Table" only spares other ops the pattern.
        if "Table" in kind and TABLE_OPS.fullmatch(kind) and resource_name(op) in self._tables:
            return Result([self._tables[resource_name(op)]], waited)
        callees = op.callees
        if callees and self._inliner.view.is_plain_call(kind):
            inner = yield _Call(callees[0], tuple(terms.after(term, waited) for term in inputs))
            # Only a recursive call gives one term for all its outputs.
            if isinstance(inner.outputs, Term):
                return inner
            outputs = [terms.after(term, inner.effect) for term in inner.outputs]
            return Result(outputs, terms.all_of([inner.effect, waited]))
        if callees and inputs and kind in BRANCH_OPS:
            delayed = [terms.after(term, waited) for term in inputs]
            return (yield from self._evaluate_branches(op, delayed))
        has_effect = _has_effect(kind)
        # Any other function, such as a loop's body, is evaluated on stand-in arguments. Its
        # results count as inputs of the op, so that a change inside it changes the op's term.
        for name in callees:
            count = len(self._inliner.function(name).arguments)
            inner = yield _Call(name, tuple(terms.leaf("argument", n) for n in range(count)))
            inputs = [*inputs, *_output_terms(inner)]
            if inner.effect is not None:
                inputs.append(inner.effect)
                has_effect = True
        if kind == "Assert":
            # Only the condition counts, since what an assertion prints holds the names of tensors.
            inputs = inputs[:1]
        if waited is not None:
            inputs = [*inputs, waited]
        term = terms.make(self._label(op), *inputs)
        if self._is_exact and (starts_loop or _DRAWS.fullmatch(kind)):
            # Two such ops differ even when they look the same, so each gets a number.
            self._twins[term] += 1
            term = terms.make(term.label._replace(identity=self._twins[term]), *term.inputs)
        self._origins.setdefault(term, op)
        if has_effect:
            self.writes.append(term)
        return Result(term, term if has_effect else waited)

    def _label(self, op: Op) -> Label:
        value = op.attribute("value") if op.kind == "Const" else None
        if isinstance(value, messages.TensorProto):
            return constant_label(value)
        if op.kind == "Assert":
            # Its attributes describe only what it prints.
            return Label("Assert")
        return op_label(op.frame.body, op.position, with_seeds=self._with_seeds)

    def _evaluate_branches(self, op: Op, inputs: list[Term]) -> _Work:
        """Work out an If or a Case, each of whose outputs chooses among those of its branches."""
        terms = self._terms
        selector, *arguments = inputs
        results = []
        for name in op.callees:
            result = yield _Call(name, tuple(arguments))
            results.append(result)
        choices_by_output = zip(*map(_output_terms, results), strict=False)
        outputs = [terms.make(Label(BRANCH), selector, *choices) for choices in choices_by_output]
        effect = None
        if any(result.effect for result in results):
            effects = (result.effect or terms.leaf("nothing", None) for result in results)
            effect = terms.make(Label(BRANCH), selector, *effects)
        for term in filter(None, (*outputs, effect)):
            self._origins.setdefault(term, op)
        return Result([terms.after(term, effect) for term in outputs], effect)
