"""Give likely reasons for a poor match, each only where the graphs fit it."""

import keyword
from collections.abc import Iterator
from itertools import islice

from savedmodel_explorer.analysis.browsing.naming import python_expression
from savedmodel_explorer.analysis.diff.change import pair_renumbered, without_numbering
from savedmodel_explorer.analysis.restore.binding import Binding, bind
from savedmodel_explorer.analysis.restore.outcome import Hint, Method, Outcome
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.model.objects.bookkeeping import ALL_VARIABLES
from savedmodel_explorer.model.objects.graph import CONTAINERS, ROOT, ObjectKind

_MOST_TRIES = 400


def _checkpoint_of(arguments: dict[str, str]) -> str:
    plain = {n: v for n, v in arguments.items() if n.isidentifier() and not keyword.iskeyword(n)}
    parts = [f"{name}={value}" for name, value in plain.items()]
    odd = ", ".join(f"{name!r}: {value}" for name, value in arguments.items() if name not in plain)
    return f"tf.train.Checkpoint({', '.join([*parts, f'**{{{odd}}}'] if odd else parts)})"


def _live_name(outcome: Outcome, node: int) -> str:
    expression = python_expression(outcome.live, node, root="program")
    return expression or "program"


def _hint_at_rewiring(outcome: Outcome, binding: Binding) -> Iterator[Hint]:
    """Try each unmatched part of the checkpoint against each part of the program near it."""
    saved, live = outcome.saved.objects, outcome.live.objects
    spare = {item.saved_node: item.saved_type for item in outcome.unused}
    empty = {item.live_node: item.live_type for item in outcome.initial}

    def gain(start: tuple[int, int]) -> int:
        pairs = bind(saved, live, start).pairs.items()
        return sum(node in spare and spare[node] == empty.get(other) for node, other in pairs)

    def candidates() -> Iterator[tuple[int, int]]:
        bound = set(binding.pairs.values())
        for node, other in binding.pairs.items():
            ours = [c for _, c in saved.edges[node] if saved.has(c) and c not in binding.pairs]
            theirs = [c for _, c in live.edges[other] if live.has(c) and c not in bound]
            yield from ((node, child) for child in theirs)
            yield from ((child, other) for child in ours)
            yield from ((a, b) for a in ours for b in theirs)

    scored = [(gain(start), start) for start in islice(candidates(), _MOST_TRIES)]
    taken: set[object] = set()
    for count, (node, other) in sorted(scored, key=lambda pair: -pair[0]):
        if not count or len(taken) >= 6 or taken & {("saved", node), ("live", other)}:
            continue
        taken |= {("saved", node), ("live", other)}
        tree = outcome.saved.tree
        target = _live_name(outcome, other)
        code = target if node != ROOT else f"tf.train.Checkpoint({target})"
        for step in reversed(tree.chain(node)[1:]):
            code = _checkpoint_of({tree.edge_name[step]: code})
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


def _hint_at_unbuilt_layers(outcome: Outcome, binding: Binding) -> Iterator[Hint]:
    live, tree = outcome.live.objects, outcome.saved.tree
    holders = {tree.parent[i.saved_node] for i in outcome.unused if i.saved_node and not i.harmless}
    bare = [
        outcome.live.tree.path(other)
        for other in (binding.pairs[node] for node in sorted(holders) if node in binding.pairs)
        if live.info(other).kind != ObjectKind.VARIABLE
        if not any(
            live.has(c) and live.info(c).kind == ObjectKind.VARIABLE for _, c in live.edges[other]
        )
    ]
    if bare:
        yield Hint(
            f"No variables yet in {listed(bare)}. If that layer is just not built, its restore "
            "is deferred and happens when the variables are made:",
            "model(example_input)",
        )


def _hint_at_untracked_collections(outcome: Outcome, binding: Binding) -> Iterator[Hint]:
    sides = (
        (
            outcome.saved,
            set(binding.pairs),
            [i.saved_node for i in outcome.unused if not i.harmless],
        ),
        (
            outcome.live,
            set(binding.pairs.values()),
            [i.live_node for i in outcome.initial if not i.harmless],
        ),
    )
    for (document, bound, lost), other_side in zip(
        sides, ("the program", "the checkpoint"), strict=True
    ):
        tree = document.tree
        tops = {
            next((n for n in tree.chain(node) if n not in bound), ROOT)
            for node in lost[:1000]
            if node
        }
        names = [
            tree.path(top)
            for top in sorted(tops)
            if top and document.objects.info(top).kind in CONTAINERS
        ]
        if names:
            yield Hint(
                f"The collection {listed(names)} is absent from {other_side}. Variables kept in a "
                "set or a defaultdict are never tracked; use a list or a plain dict."
            )


def object_hints(outcome: Outcome, binding: Binding) -> list[Hint]:
    """Suggest why a match by object graph left values over, such as a rename or a wrapper."""
    exports = [
        d.objects.child(ROOT, ALL_VARIABLES) is not None for d in (outcome.saved, outcome.live)
    ]
    if any(exports) and not all(exports) and not outcome.restored:
        text = "A Keras 3 export keeps a flat list of variables, not the model's layers, so no "
        return [Hint(text + "checkpoint of the model matches it. Use a checkpoint for both sides.")]
    rewired = (
        list(_hint_at_rewiring(outcome, binding)) if outcome.unused and outcome.initial else []
    )
    hints = rewired or [
        *_hint_at_unbuilt_layers(outcome, binding),
        *_hint_at_untracked_collections(outcome, binding),
    ]
    if any(item.saved_path == "save_counter" for item in outcome.unused):
        hints.append(
            Hint("save() wrote save_counter; restore() adds it to the program, read() does not.")
        )
    return hints


def name_hints(outcome: Outcome) -> list[Hint]:
    """Point out the names that fail to match only in their numbering."""
    saved = {without_numbering(item.saved_path) for item in outcome.unused}
    live = outcome.live.objects
    names = [live.info(item.live_node or ROOT).name for item in outcome.initial]
    if drifted := [name for name in names if without_numbering(name) in saved]:
        text = f"Only the numbering differs for {listed(drifted, 3)}: name the layers, or build "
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
