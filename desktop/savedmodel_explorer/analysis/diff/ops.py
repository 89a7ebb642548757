"""Compare what each output, function and init op computes."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import cast

from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind
from savedmodel_explorer.analysis.diff.labels import Label
from savedmodel_explorer.analysis.diff.parting import Partings
from savedmodel_explorer.analysis.diff.renumbering import pair_keys, without_numbering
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
"""The most partings that one change lists, and the most changes from ops that no output needs."""
_Feeds = dict[Link, Term]
"""The term that is fed to each input tensor of an entry point."""


def _count_ops(document: Document) -> Counter[str]:
    total = Counter[str]()
    if document.computation:
        for counts in document.computation.op_counts.values():
            total.update(counts)
    return total


def count_changes(old: Document, new: Document) -> Iterator[Change]:
    """Yield a change for each kind of op that the two graphs store in different numbers."""
    before, after = _count_ops(old), _count_ops(new)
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


def _paired_entry_points(old: Side, new: Side) -> Iterator[tuple[EntryPoint, EntryPoint]]:
    ours, theirs = old.document.signatures, new.document.signatures
    for signature in old.document.public_signatures:
        if signature.key in theirs:
            before, after = (side.flows.of_signature(signature.key) for side in (old, new))
            yield before.entry, after.entry
    has_objects = old.document.objects.stored or new.document.objects.stored
    are_bare_graphs = not (ours or theirs or has_objects)
    if are_bare_graphs:
        yield old.flows.bare.entry, new.flows.bare.entry


def _link(op_output: OpOutput) -> Link:
    return op_output.op.position, op_output.output


def _input_term(side: Side, identity: str, key: str) -> Term:
    return side.named(INPUT, identity, partial(str, f"the input {key}"))


class _Evaluators:
    """The evaluators of one side's entry points.

    Signatures whose inputs agree share one, so that the ops they share are evaluated once.
    """

    def __init__(self, side: Side, all_feeds: list[_Feeds]) -> None:
        self._side = side
        self._shared: _Feeds = {}
        kinds = side.view.body(TOP_LEVEL).kinds
        for feeds in all_feeds:
            for link, term in feeds.items():
                position, _ = link
                # Any other tensor that one signature feeds may be computed by the next.
                if kinds[position] in PLACEHOLDER_OPS:
                    self._shared.setdefault(link, term)
        self._by_extra_feeds: dict[frozenset[tuple[Link, Term]], Evaluator] = {}

    def for_feeds(self, feeds: _Feeds) -> Evaluator:
        """Return the evaluator of all signatures that add the same feeds to the shared ones."""
        extra = {link: term for link, term in feeds.items() if self._shared.get(link) is not term}
        key = frozenset(extra.items())
        if key not in self._by_extra_feeds:
            self._by_extra_feeds[key] = self._side.evaluator(self._shared | extra)
        return self._by_extra_feeds[key]


class Dataflow:
    """The comparison of what one meta graph and its counterpart compute."""

    def __init__(self, old: Side, new: Side, pairs: Mapping[int, int]) -> None:
        self._old, self._new, self._pairs = old, new, pairs
        self._partings = Partings(old, new)
        self._reported: set[Hashable] = set()
        self.changes: list[Change] = []

    def compare(self) -> None:
        """Fill `changes` from the entry points, the saved functions and then any other ops.

        The other ops are a last resort, for a graph that has no objects and so no saved functions.
        """
        self._compare_entries()
        self._compare_functions()
        if not self.changes and not self._old.document.objects.stored:
            self._compare_the_rest()

    def _report(self, name: str, old: Term, new: Term, only_if_new: bool = False) -> None:
        """Add a change if two terms differ, or with `only_if_new` if they differ at new ops."""
        if old is new:
            return
        partings = self._partings.between(old, new)[:_MOST_DETAILS]
        keys = [self._partings.key_of(parting) for parting in partings]
        if only_if_new and self._reported.issuperset(keys):
            return
        self._reported.update(keys)
        first = partings[0]
        change = Change(Area.OP, ChangeKind.CHANGED, name, new=self._partings.sentence(first))
        change.details = [self._partings.row(parting) for parting in partings[1:]]
        change.old_ref, change.new_ref = self._partings.refs(first)
        self.changes.append(change)
        if first.old.label.kind == "Const" and first.new.label.kind == "Const":
            # A constant's identity is that of its ProtoTensor: the dtype, the shape and a hash.
            dtype, shape, _ = cast(tuple[str, Shape, bytes], first.new.label.identity)
            if shape and dtypes.is_inexact(dtype) and self._old.document.is_servable:
                # A weight that was frozen into a SavedModel counts as a tensor change too.
                # A GraphDef's constants are among its tensors already.
                self.changes.append(replace(change, area=Area.TENSOR, details=[]))

    def _input_terms(self, old: EntryPoint, new: EntryPoint) -> tuple[_Feeds, _Feeds]:
        """Return the feeds of both entry points, in which paired inputs get the same term."""
        old_feeds: _Feeds = {}
        new_feeds: _Feeds = {}
        for old_key, new_key in pair_keys(old.inputs, new.inputs):
            # The tensor's name lets signatures that feed it under different keys share its term.
            identity = old.inputs[old_key].name
            old_feeds[_link(old.inputs[old_key])] = _input_term(self._old, identity, old_key)
            new_feeds[_link(new.inputs[new_key])] = _input_term(self._new, identity, new_key)
        return old_feeds, new_feeds

    def _compare_entries(self) -> None:
        entries = list(_paired_entry_points(self._old, self._new))
        inputs = [self._input_terms(old, new) for old, new in entries]
        ours = _Evaluators(self._old, [old_feeds for old_feeds, _ in inputs])
        theirs = _Evaluators(self._new, [new_feeds for _, new_feeds in inputs])
        outputs = []
        # This is an ordered set, so that loops are always reported in the same order.
        used: dict[tuple[Evaluator, Evaluator], None] = {}
        for (old, new), (old_feeds, new_feeds) in zip(entries, inputs, strict=True):
            before, after = ours.for_feeds(old_feeds), theirs.for_feeds(new_feeds)
            used[before, after] = None
            for was, now in pair_keys(old.outputs, new.outputs):
                terms = before.tensor(old.outputs[was]), after.tensor(new.outputs[now])
                # A bare graph's entry point has an empty key, which would leave a space in front.
                outputs.append((f"{old.key} output {was}".lstrip(), *terms))
        # All is evaluated first, so that a tensor which merely moved is known on both sides.
        for name, old_term, new_term in outputs:
            self._report(name, old_term, new_term)
        for before, after in used:
            # Both sides share one pool of terms, so a Merge that did not change is the same key.
            for merge, old_term in before.loops.items():
                if merge in after.loops:
                    self._report("a loop", old_term, after.loops[merge], only_if_new=True)

    def _saved_functions(self) -> Iterator[tuple[int, int]]:
        """Yield the old and the new node of each saved function that is worth comparing.

        A Keras layer's `__call__` is left out when the model has its own, which runs them all.
        """
        document = self._old.document
        graph, tree = document.objects, document.tree
        # The orphans are left out, since they are bookkeeping, whose changes are not reported.
        reached = set(tree.order[: tree.reached_by_edges])
        has_model_call = (
            graph.child(ROOT, "__call__") is not None and graph.config(ROOT) is not None
        )
        for node, other in self._pairs.items():
            if node in reached and graph.info(node).kind in (ObjectKind.FUNCTION, ObjectKind.TRACE):
                holder = tree.parent[node]
                in_layer = holder != ROOT and graph.info(holder).kind == ObjectKind.LAYER
                if not (has_model_call and in_layer and tree.edge_name[node] == "__call__"):
                    yield node, other

    def _compare_functions(self) -> None:
        old_graph, new_graph = self._old.document.saved_objects, self._new.document.saved_objects
        if not old_graph or not new_graph:
            return
        # An exact evaluator would let one more random op in a function renumber its twins in all
        # the later functions, which would then seem changed.
        old_evaluator = self._old.evaluator({}, is_exact=False)
        new_evaluator = self._new.evaluator({}, is_exact=False)
        for old_node, new_node in jobs.each(self._saved_functions()):
            ours = read_function(self._old.view.meta.object_graph_def, old_graph.message(old_node))
            theirs = read_function(
                self._new.view.meta.object_graph_def, new_graph.message(new_node)
            )
            name = f"function {self._old.document.tree.path(old_node)}"
            for old_trace, new_trace in _paired_traces(ours.traces, theirs.traces):
                before = _result_terms(self._old, old_evaluator, old_trace)
                after = _result_terms(self._new, new_evaluator, new_trace)
                for old, new in zip(before, after, strict=False):
                    self._report(name, old, new, only_if_new=True)
                if len(before) != len(after):
                    # Both sides share one pool of terms, so the old side's serves for the new.
                    old_whole = self._old.terms.make(Label("results"), *before)
                    new_whole = self._old.terms.make(Label("results"), *after)
                    self._report(name, old_whole, new_whole, only_if_new=True)

    def _compare_the_rest(self) -> None:
        """Compare the ops that no output needs, such as TensorFlow 1's training ops."""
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
    """Pair traces by their arguments, or in order if none agree and there are equally many."""

    def called_with(trace: Trace) -> str:
        return without_numbering(", ".join(argument.text for argument in trace.arguments))

    theirs: dict[str, deque[Trace]] = defaultdict(deque)
    for trace in new:
        theirs[called_with(trace)].append(trace)
    pairs = []
    for trace in old:
        if candidates := theirs[called_with(trace)]:
            pairs.append((trace, candidates.popleft()))
    if not pairs and len(old) == len(new):
        return list(zip(old, new, strict=True))
    return pairs


def _result_terms(side: Side, evaluator: Evaluator, trace: Trace) -> list[Term]:
    body = side.view.body(trace.name)
    # A function takes what the caller passes first, and then one argument for each capture.
    # A damaged file may list more captures than there are arguments.
    passed = body.names[: max(0, body.argument_count - len(trace.captures))]
    arguments = [
        side.named("parameter", position, partial(str, f"the argument {name}"))
        for position, name in enumerate(passed)
    ]
    arguments += [side.captured(node, evaluator) for node in trace.captures]
    return evaluator.function(trace.name, arguments)


def _loose_ends(side: Side) -> dict[Term, None]:
    """Return, as an ordered set, the terms of the writes and of the ops that nothing reads.

    Savers and summaries are left out, since their constants hold names, which are no change.
    """
    frame = side.view.frame()
    # The ops are met in stored order, which is no change either, so twins must not be numbered.
    evaluator = side.evaluator({}, is_exact=False)
    ends = [
        evaluator.tensor(OpOutput(Op(frame, position)))
        for position in jobs.each(frame.body.op_positions)
        if position not in frame.body.readers
    ]
    return {term: None for term in (*ends, *evaluator.writes) if not term.uses_saver}
