"""Compare what each output, function and init op computes."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import cast

from savedmodel_explorer.analysis.diff.change import (
    Area,
    Change,
    ChangeKind,
    pair_keys,
    without_numbering,
)
from savedmodel_explorer.analysis.diff.labels import Label
from savedmodel_explorer.analysis.diff.parting import Partings
from savedmodel_explorer.analysis.diff.side import INPUT, Side
from savedmodel_explorer.analysis.diff.terms import Evaluator, Term
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import EntryPoint
from savedmodel_explorer.model.objects.functions import Trace, read_function
from savedmodel_explorer.model.objects.graph import ROOT, ObjectKind
from savedmodel_explorer.model.ops.body import Link
from savedmodel_explorer.model.ops.view import PLACEHOLDER_OPS, Op, OpOutput
from savedmodel_explorer.model.refs import TOP_LEVEL
from savedmodel_explorer.schema import dtypes

_MOST_DETAILS = 50


def count_changes(old: Document, new: Document) -> Iterator[Change]:
    """Yield a change for each kind of op that the two graphs store in different numbers."""
    before, after = Counter[str](), Counter[str]()
    for total, side in ((before, old), (after, new)):
        if side.computation:
            for counts in side.computation.op_counts.values():
                total.update(counts)
    for op in sorted(before | after):
        if before[op] != after[op]:
            if not before[op]:
                kind = ChangeKind.ADDED
            elif not after[op]:
                kind = ChangeKind.REMOVED
            else:
                kind = ChangeKind.CHANGED
            was, now = (f"{count:,}" if count else "" for count in (before[op], after[op]))
            yield Change(Area.OP, kind, op, was, now)


def _entries(old: Side, new: Side) -> Iterator[tuple[EntryPoint, EntryPoint]]:
    ours, theirs = old.document.signatures, new.document.signatures
    for signature in old.document.public_signatures:
        if signature.key in theirs:
            before, after = (side.flows.of_signature(signature.key) for side in (old, new))
            yield before.entry, after.entry
    if not (ours or theirs or old.document.objects.stored or new.document.objects.stored):
        yield old.flows.bare.entry, new.flows.bare.entry


def _link(op_output: OpOutput) -> Link:
    return op_output.op.position, op_output.output


class _Feeds:
    """Signatures whose inputs agree share one evaluator, so that a trunk is gone through once."""

    def __init__(self, side: Side, every: list[dict[Link, Term]]) -> None:
        self._side = side
        self._shared: dict[Link, Term] = {}
        kinds = side.view.body(TOP_LEVEL).kinds
        for feeds in every:
            for link, term in feeds.items():
                if kinds[link[0]] in PLACEHOLDER_OPS:
                    self._shared.setdefault(link, term)
        self.evaluators: dict[frozenset[tuple[Link, Term]], Evaluator] = {}

    def evaluator(self, feeds: dict[Link, Term]) -> Evaluator:
        extra = {link: term for link, term in feeds.items() if self._shared.get(link) is not term}
        key = frozenset(extra.items())
        if key not in self.evaluators:
            self.evaluators[key] = self._side.evaluator(self._shared | extra)
        return self.evaluators[key]


class Dataflow:
    """The comparison of what one meta graph and its counterpart compute."""

    def __init__(self, old: Side, new: Side, pairs: Mapping[int, int]) -> None:
        self._old, self._new, self._pairs = old, new, pairs
        self._partings = Partings(old, new)
        self._reported: set[Hashable] = set()
        self.changes: list[Change] = []

    def compare(self) -> None:
        """Fill `changes` from the entry points, the saved functions and then any other ops."""
        self._compare_entries()
        self._compare_functions()
        if not self.changes and not self._old.document.objects.stored:
            self._compare_the_rest()

    def _report(self, name: str, old: Term, new: Term, only_if_new: bool = False) -> None:
        if old is new:
            return
        partings = self._partings.between(old, new)[:_MOST_DETAILS]
        positions = list(map(self._partings.key_of, partings))
        if only_if_new and self._reported.issuperset(positions):
            return
        self._reported.update(positions)
        first = partings[0]
        change = Change(Area.OP, ChangeKind.CHANGED, name, new=self._partings.sentence(first))
        change.details = [self._partings.row(parting) for parting in partings[1:]]
        change.old_ref, change.new_ref = self._partings.refs(first)
        self.changes.append(change)
        if first.old.label.kind == "Const" == first.new.label.kind:
            dtype, shape, _ = cast(tuple[str, Shape, bytes], first.new.label.identity)
            if shape and dtypes.is_inexact(dtype) and self._old.document.is_servable:
                # Weights that were frozen into the graph are tensors to whoever gates on them.
                self.changes.append(replace(change, area=Area.TENSOR, details=[]))

    def _input_terms(self, old: EntryPoint, new: EntryPoint) -> list[dict[Link, Term]]:
        feeds: list[dict[Link, Term]] = [{}, {}]
        for keys in pair_keys(old.inputs, new.inputs):
            identity = old.inputs[keys[0]].name
            for fed, side, entry, key in zip(
                feeds, (self._old, self._new), (old, new), keys, strict=True
            ):
                name = partial(str, f"the input {key}")
                fed[_link(entry.inputs[key])] = side.named(INPUT, identity, name)
        return feeds

    def _compare_entries(self) -> None:
        entries = list(_entries(self._old, self._new))
        inputs = [self._input_terms(*pair) for pair in entries]
        ours = _Feeds(self._old, [feeds[0] for feeds in inputs])
        theirs = _Feeds(self._new, [feeds[1] for feeds in inputs])
        outputs = []
        used: dict[tuple[Evaluator, Evaluator], None] = {}
        for (old, new), feeds in zip(entries, inputs, strict=True):
            before, after = ours.evaluator(feeds[0]), theirs.evaluator(feeds[1])
            used[before, after] = None
            for was, now in pair_keys(old.outputs, new.outputs):
                terms = before.tensor(old.outputs[was]), after.tensor(new.outputs[now])
                outputs.append((f"{old.key} output {was}".lstrip(), *terms))
        # All is evaluated first, so that a tensor which merely moved is known on both sides.
        for name, old_term, new_term in outputs:
            self._report(name, old_term, new_term)
        for before, after in used:
            for merge in (merge for merge in before.loops if merge in after.loops):
                self._report("a loop", before.loops[merge], after.loops[merge], True)

    def _saved_functions(self) -> Iterator[tuple[int, int]]:
        """The model's own functions run all that those of its Keras layers do."""
        document = self._old.document
        graph, tree = document.objects, document.tree
        shown = set(tree.order[: tree.reached_by_edges])
        is_called = graph.child(ROOT, "__call__") is not None and graph.config(ROOT) is not None
        for node, other in self._pairs.items():
            if node in shown and graph.info(node).kind in (ObjectKind.FUNCTION, ObjectKind.TRACE):
                holder = tree.parent[node]
                in_layer = holder != ROOT and graph.info(holder).kind == ObjectKind.LAYER
                if not (is_called and in_layer and tree.edge_name[node] == "__call__"):
                    yield node, other

    def _compare_functions(self) -> None:
        sides = self._old, self._new
        graphs = [graph for side in sides if (graph := side.document.saved_objects)]
        if len(graphs) < 2:
            return
        evaluators = [side.evaluator({}, is_exact=False) for side in sides]
        for nodes in jobs.each(self._saved_functions()):
            traces = [
                read_function(side.view.meta.object_graph_def, graph.message(node)).traces
                for side, graph, node in zip(sides, graphs, nodes, strict=True)
            ]
            name = f"function {self._old.document.tree.path(nodes[0])}"
            for pair in _paired_traces(*traces):
                before, after = map(_results, sides, evaluators, pair)
                for old, new in zip(before, after, strict=False):
                    self._report(name, old, new, only_if_new=True)
                if len(before) != len(after):
                    old_whole = self._old.terms.make(Label("results"), *before)
                    new_whole = self._old.terms.make(Label("results"), *after)
                    self._report(name, old_whole, new_whole, only_if_new=True)

    def _compare_the_rest(self) -> None:
        """A TensorFlow 1 graph also holds training ops and initializers, which no output needs."""
        before, after = _loose_ends(self._old), _loose_ends(self._new)
        gone = [term for term in before if term not in after]
        fresh = [term for term in after if term not in before]
        by_kind: dict[str, deque[Term]] = defaultdict(deque)
        for term in fresh:
            by_kind[term.label.kind].append(term)
        for term in gone:
            if len(self.changes) < _MOST_DETAILS and by_kind[term.label.kind]:
                other = by_kind[term.label.kind].popleft()
                self._report("the rest of the graph", term, other, only_if_new=True)


def _paired_traces(old: list[Trace], new: list[Trace]) -> list[tuple[Trace, Trace]]:
    def called_with(trace: Trace) -> str:
        return without_numbering(", ".join(argument.text for argument in trace.arguments))

    theirs: dict[str, deque[Trace]] = defaultdict(deque)
    for trace in new:
        theirs[called_with(trace)].append(trace)
    pairs = [(trace, same.popleft()) for trace in old if (same := theirs[called_with(trace)])]
    return pairs if pairs or len(old) != len(new) else list(zip(old, new, strict=True))


def _results(side: Side, evaluator: Evaluator, trace: Trace) -> list[Term]:
    body = side.view.body(trace.name)
    passed = body.names[: max(0, body.argument_count - len(trace.captures))]
    arguments = [
        side.named("parameter", position, partial(str, f"the argument {name}"))
        for position, name in enumerate(passed)
    ]
    arguments += [side.captured(node, evaluator) for node in trace.captures]
    return evaluator.function(trace.name, arguments)


def _loose_ends(side: Side) -> dict[Term, None]:
    frame = side.view.frame()
    evaluator = side.evaluator({}, is_exact=False)
    ends = [
        evaluator.tensor(OpOutput(Op(frame, position)))
        for position in jobs.each(frame.body.op_positions)
        if position not in frame.body.readers
    ]
    return {term: None for term in (*ends, *evaluator.writes) if not term.uses_saver}
