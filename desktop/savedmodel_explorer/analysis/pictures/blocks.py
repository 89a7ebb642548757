"""Group a long list of layers into blocks, so that its picture fits on a few screens."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby

from savedmodel_explorer.analysis.summary.repeats import (
    LARGE,
    Fold,
    Piece,
    as_piece,
    finishes_another,
    fold_repeats,
    layers_in,
)
from savedmodel_explorer.model.network.layer import Layer

_FEW_READERS = 6
"""A tensor with more readers than this, such as a mask, may skip far over the ends of blocks.

Otherwise, all the layers up to its last reader would be one block.
"""


def _block_ends(layers: Sequence[Layer], results: Collection[str]) -> set[Layer]:
    """Find the layers that no tensor skips over, and those that give the model's results.

    A tensor with many readers counts only for those that lie fewer than `LARGE` layers after it.
    """
    positions = {layer.name: position for position, layer in enumerate(layers)}
    uses = Counter(source for layer in layers for source in layer.inputs)
    last_use = [0] * len(layers)
    for position, layer in enumerate(layers):
        for source in layer.inputs:
            if source not in positions:
                continue
            is_near = position - positions[source] < LARGE
            if is_near or uses[source] <= _FEW_READERS:
                last_use[positions[source]] = position
    ends = set()
    reach = 0  # This is the last position that reads any of the layers so far.
    for position, layer in enumerate(layers):
        if reach <= position or layer.name in results:
            ends.add(layer)
        reach = max(reach, last_use[position])
    return ends


def _split_into_blocks(layers: Sequence[Layer], ends: set[Layer]) -> list[list[Layer]]:
    """Split the layers into blocks at the given ends.

    A lone normalization or activation joins the block that it finishes.
    """
    blocks: list[list[Layer]] = []
    for layer in layers:
        last = blocks[-1][-1] if blocks else None
        finishes = (
            last and layer in ends and finishes_another(layer) and layer.inputs == [last.name]
        )
        if last is None or (last in ends and not finishes):
            blocks.append([])
        blocks[-1].append(layer)
    return blocks


def folded(layers: Sequence[Layer], results: Collection[str]) -> list[Piece]:
    """Fold the repeats, and in a large model also each block between them."""
    pieces = fold_repeats(layers)
    if len(layers) <= LARGE:
        return pieces
    ends = _block_ends(layers, results)
    grouped: list[Piece] = []
    for is_fold, run in groupby(pieces, lambda piece: isinstance(piece, Fold)):
        if is_fold:
            grouped += run
            continue
        unfolded = [layer for piece in run for layer in layers_in(piece)]
        for block in _split_into_blocks(unfolded, ends):
            # A block that is most of the model would hide all of it.
            grouped += [as_piece(block)] if len(block) <= len(layers) / 2 else block
    return grouped
