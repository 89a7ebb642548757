"""Sum the changed weights up by block, which says what fine-tuning moved and what it froze."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.layer import Weight
from savedmodel_explorer.model.network.parameters import parameters


class BlockChange(NamedTuple):
    """How many of one block's weights moved, and how far."""

    name: str
    weights: int
    moved: int
    relative_difference: float | None
    """The figure over the matrices that moved, or over the other weights if no matrix did.

    It is None if one of them changed its shape or went.
    """


def _group_by_layer(weights: Sequence[Weight], depth: int) -> dict[str, list[Weight]]:
    """Group weights by the layer that holds them at some depth, in the network's order."""
    parts: dict[str, list[Weight]] = {}
    for weight in weights:
        # A weight outside any layer is a group of its own.
        layers = weight.name.split("/")[:-1] or [weight.name]
        parts.setdefault("/".join(layers[: depth + 1]), []).append(weight)
    return parts


def _find_repeated_parts(parts: dict[str, list[Weight]], depth: int) -> set[str]:
    """Find the parts that have layers inside, and the same shapes as another."""
    nested = {name: own for name, own in parts.items() if len(_group_by_layer(own, depth + 1)) > 1}
    shapes = {name: tuple(weight.shape for weight in own) for name, own in nested.items()}
    counts = Counter(shapes.values())
    return {name for name in nested if counts[shapes[name]] > 1}


def _blocks(
    weights: Sequence[Weight], total: int, depth: int
) -> Iterator[tuple[str, list[Weight]]]:
    """Yield the name and the weights of each block.

    A part is split further if it holds a row of blocks or most of the model, but never if it
    stands beside repeated parts, since it is then a block itself.
    """
    parts = _group_by_layer(weights, depth)
    repeated = _find_repeated_parts(parts, depth)
    for name, own in parts.items():
        inner = _group_by_layer(own, depth + 1)
        holds_most = len(own) > total / 2
        holds_blocks = holds_most or bool(_find_repeated_parts(inner, depth + 1))
        has_inner_layers = list(inner) != [name]
        if holds_blocks and not repeated and has_inner_layers and depth < limits.LAYER_NESTING:
            yield from _blocks(own, total, depth + 1)
        else:
            yield name, own


def _tree_order_key(document: Document, node: int) -> list[int]:
    """Return a key that lists a layer's weights together, in the order in which it is stored."""
    ranks = _ranks(document)
    return [ranks[step] for step in document.tree.chain(node)]


@once_per_owner
def _ranks(document: Document) -> dict[int, int]:
    return {node: rank for rank, node in enumerate(document.tree.order)}


def _combine_relative_differences(changes: list[Change]) -> float | None:
    """Return the relative difference of several tensors taken as one, or None if one has none."""
    difference_norms, value_norms = [], []
    for change in changes:
        difference = change.figures.get("norm_of_difference")
        relative = change.figures.get("relative_difference")
        if difference is None or relative is None:
            return None
        # The figures are 0 if values changed only to or from NaN or infinity.
        if difference and relative:
            difference_norms.append(difference)
            # This recovers the larger of the old and the new norm, which the figures do not hold.
            value_norms.append(difference / relative)
    if not difference_norms:
        return 0.0
    return math.hypot(*difference_norms) / math.hypot(*value_norms)


def block_changes(old: Document, changes: Sequence[Change]) -> list[BlockChange]:
    """List the old model's blocks in order, or return [] if no weight's values moved."""
    kinds = (ChangeKind.CHANGED, ChangeKind.REMOVED)
    moved = {
        change.name: change
        for change in changes
        if change.area == Area.TENSOR and change.change in kinds
    }
    if not any(change.figures for change in moved.values()):
        return []
    weights = parameters(old)
    if not any(weight.key in moved for weight in weights):
        return []
    weights = sorted(weights, key=lambda weight: _tree_order_key(old, weight.node))
    blocks = []
    for name, own in _blocks(weights, len(weights), 0):
        changed = [weight for weight in own if weight.key in moved]
        # Biases start at 0 and scales at 1, so either would distort the figure of the matrices.
        matrices = [weight for weight in changed if len(weight.shape or ()) > 1]
        measured = matrices or changed
        # Every changed weight has a key, so `or ""` is only for mypy.
        relative = _combine_relative_differences([moved[weight.key or ""] for weight in measured])
        blocks.append(BlockChange(name, len(own), len(changed), relative))
    return blocks
