"""Give likely reasons for a poor match, each only where the graphs fit it."""

import keyword
from collections.abc import Container, Iterator
from itertools import islice, product

from savedmodel_explorer.analysis.browsing.naming import python_expression
from savedmodel_explorer.analysis.diff.renumbering import pair_renumbered, without_numbering
from savedmodel_explorer.analysis.restore.binding import Binding, bind
from savedmodel_explorer.analysis.restore.outcome import Hint, Method, Outcome
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.bookkeeping import ALL_VARIABLES
from savedmodel_explorer.model.objects.graph import CONTAINERS, ROOT, ObjectGraph, ObjectKind

_MOST_TRIES = 400
"""Each try binds a whole subtree, so more tries find more hints but take longer."""
_MOST_REWIRING_HINTS = 3
_MOST_VALUES_TRACED = 1000
"""Only so many lost weights are followed up to the root, which bounds the time."""
_MOST_NAMES_SHOWN = 3


def _checkpoint_code(name: str, value: str) -> str:
    """Write the code of a tf.train.Checkpoint that holds one value under a name."""
    if name.isidentifier() and not keyword.iskeyword(name):
        argument = f"{name}={value}"
    else:
        argument = f"**{{{name!r}: {value}}}"
    return f"tf.train.Checkpoint({argument})"


def _live_name(outcome: Outcome, node: int) -> str:
    expression = python_expression(outcome.live, node, root="program")
    return expression or "program"


def _unbound_children(graph: ObjectGraph, node: int, bound: Container[int]) -> list[int]:
    return [child for _, child in graph.edges[node] if graph.has(child) and child not in bound]


def _hint_at_rewiring(outcome: Outcome, binding: Binding) -> Iterator[Hint]:
    """Try each unmatched part of the checkpoint against each part of the program near it.

    In each pair, `node` is the checkpoint's object and `other` is the program's.
    """
    saved, live = outcome.saved.objects, outcome.live.objects
    unused_types = {item.saved_node: item.saved_type for item in outcome.unused}
    unfilled_types = {item.live_node: item.live_type for item in outcome.initial}

    def gain(start: tuple[int, int]) -> int:
        """Count the unused values that binding from `start` would restore."""
        pairs = bind(saved, live, start).pairs.items()
        return sum(
            node in unused_types and unused_types[node] == unfilled_types.get(other)
            for node, other in pairs
        )

    def candidates() -> Iterator[tuple[int, int]]:
        bound = set(binding.pairs.values())
        for node, other in binding.pairs.items():
            ours = _unbound_children(saved, node, binding.pairs)
            theirs = _unbound_children(live, other, bound)
            yield from ((node, child) for child in theirs)  # The program has a wrapper.
            yield from ((child, other) for child in ours)  # The checkpoint has a wrapper.
            yield from product(ours, theirs)  # A child was renamed.

    gains = {start: gain(start) for start in islice(candidates(), _MOST_TRIES)}
    taken_saved: set[int] = set()
    taken_live: set[int] = set()
    for node, other in sorted(gains, key=lambda start: -gains[start]):
        count = gains[node, other]
        if not count or len(taken_saved) >= _MOST_REWIRING_HINTS:
            break
        if node in taken_saved or other in taken_live:
            continue
        taken_saved.add(node)
        taken_live.add(other)
        tree = outcome.saved.tree
        target = _live_name(outcome, other)
        # The code wraps the target in one Checkpoint for each edge down to the saved node.
        # The root has no such edge, but still needs a Checkpoint to call read on.
        code = target if node != ROOT else f"tf.train.Checkpoint({target})"
        for step in reversed(tree.chain(node)[1:]):
            code = _checkpoint_code(tree.edge_name[step], code)
        renames = []
        if node in binding.pairs:
            why = f"The program is wrapped a level deeper, under {outcome.live.tree.path(other)}"
        elif other in binding.pairs.values():
            why = f"The checkpoint is wrapped a level deeper, under {tree.path(node)}"
        else:
            why = f"{tree.path(node)} seems to have been renamed {outcome.live.tree.path(other)}"
            renames = [(tree.path(node), outcome.live.tree.edge_name[other])]
        text = f"{why}. This restores {counted(count, 'more value')}:"
        yield Hint(text, f"{code}.read(path)", renames)


def _is_or_holds_variable(graph: ObjectGraph, node: int) -> bool:
    if graph.info(node).kind == ObjectKind.VARIABLE:
        return True
    children = (child for _, child in graph.edges[node] if graph.has(child))
    return any(graph.info(child).kind == ObjectKind.VARIABLE for child in children)


def _hint_at_unbuilt_layers(outcome: Outcome, binding: Binding) -> Iterator[Hint]:
    """Name the live objects that have no variables, where the checkpoint has weights for them."""
    live, tree = outcome.live.objects, outcome.saved.tree
    holders = {
        tree.parent[item.saved_node]
        for item in outcome.unused
        if item.saved_node is not None and item.saved_node != ROOT and not item.harmless
    }
    bound = [binding.pairs[node] for node in sorted(holders) if node in binding.pairs]
    bare = [outcome.live.tree.path(node) for node in bound if not _is_or_holds_variable(live, node)]
    if bare:
        yield Hint(
            f"No variables yet in {listed(bare)}. If that layer is just not built, its restore "
            "is deferred and happens when the variables are made:",
            "model(example_input)",
        )


def _unbound_collections(document: Document, bound: set[int], lost: list[int | None]) -> list[str]:
    """List the paths of the collections at which the way down to a lost weight stops matching."""
    tree = document.tree
    tops = set()
    for node in lost[:_MOST_VALUES_TRACED]:
        if node is not None:
            unbound = (ancestor for ancestor in tree.chain(node) if ancestor not in bound)
            tops.add(next(unbound, ROOT))
    return [
        tree.path(top)
        for top in sorted(tops)
        if top != ROOT and document.objects.info(top).kind in CONTAINERS
    ]


def _hint_at_untracked_collections(outcome: Outcome, binding: Binding) -> Iterator[Hint]:
    unused = [item.saved_node for item in outcome.unused if not item.harmless]
    unfilled = [item.live_node for item in outcome.initial if not item.harmless]
    absent_from = {
        "the program": _unbound_collections(outcome.saved, set(binding.pairs), unused),
        "the checkpoint": _unbound_collections(outcome.live, set(binding.pairs.values()), unfilled),
    }
    for other_side, names in absent_from.items():
        if names:
            yield Hint(
                f"The collection {listed(names)} is absent from {other_side}. Variables kept in a "
                "set or a defaultdict are never tracked; use a list or a plain dict."
            )


def _is_keras_3_export(document: Document) -> bool:
    return document.objects.child(ROOT, ALL_VARIABLES) is not None


def object_hints(outcome: Outcome, binding: Binding) -> list[Hint]:
    """Suggest why a match by object graph left values over, such as a rename or a wrapper."""
    only_one_is_export = _is_keras_3_export(outcome.saved) != _is_keras_3_export(outcome.live)
    if only_one_is_export and not outcome.restored:
        text = "A Keras 3 export keeps a flat list of variables, not the model's layers, so no "
        return [Hint(text + "checkpoint of the model matches it. Use a checkpoint for both sides.")]
    hints: list[Hint] = []
    if outcome.unused and outcome.initial:
        hints += _hint_at_rewiring(outcome, binding)
    if not hints:
        hints += _hint_at_unbuilt_layers(outcome, binding)
        hints += _hint_at_untracked_collections(outcome, binding)
    if any(item.saved_path == "save_counter" for item in outcome.unused):
        hints.append(
            Hint("save() wrote save_counter; restore() adds it to the program, read() does not.")
        )
    return hints


def name_hints(outcome: Outcome) -> list[Hint]:
    """Point out the names that fail to match only in their numbering."""
    saved = {without_numbering(item.saved_path) for item in outcome.unused}
    live = outcome.live.objects
    # Every item in `initial` has a live node, so `or ROOT` is only for mypy.
    names = [live.info(item.live_node or ROOT).name for item in outcome.initial]
    if drifted := [name for name in names if without_numbering(name) in saved]:
        examples = listed(drifted, _MOST_NAMES_SHOWN)
        text = f"Only the numbering differs for {examples}: name the layers, or build "
        renames = pair_renumbered([item.saved_path for item in outcome.unused], names)
        code = "tf.keras.backend.clear_session()"
        return [Hint(text + "the model once per process.", code, renames)]
    return []


def remedies(outcome: Outcome) -> list[Hint]:
    """Suggest how to get past clashes, or to silence the warnings about unused values."""
    if outcome.clashes:
        text = "Build the program with the checkpoint's shapes and dtypes, or restore through a "
        return [Hint(text + "tf.train.Checkpoint that leaves the clashing objects out.")]
    if outcome.unused and outcome.is_good and outcome.method == Method.OBJECTS:
        text = "The unused values cause TensorFlow's warnings \"Value in checkpoint could not be "
        text += 'found" and "Unresolved object in checkpoint". If you do not need them:'
        return [Hint(text, "checkpoint.restore(path).expect_partial()")]
    return []
