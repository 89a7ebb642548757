"""Find the blocks of layers that repeat in a row, from their classes, sizes and wiring."""

import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from savedmodel_explorer.analysis.summary.settings import main_settings
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.base.text import counted
from savedmodel_explorer.model.network.layer import Layer
from savedmodel_explorer.model.walks import common_start

LARGE = 32
"""A parent with more direct layers than this is large. In it, even two equal blocks can fold."""
_LONGEST_BLOCK = 64
_MOST_COMPARISONS = 4_000_000
"""The search costs about layers × (longest block)², so a huge model gets shorter blocks only."""
_ALWAYS_FOLDED = 6
"""So many repetitions fold however small their blocks are."""
_FEWEST_REPEATS_IF_SMALL = 3
_FEWEST_LAYERS_IF_SMALL = 8
"""In a parent that is not large, a shorter run needs so many repetitions and layers in all."""
_FEWEST_LAYERS_IF_LARGE = 4
"""In a large parent, a run needs only so many layers in all."""
_CLASSES_NAMED = 2
_COUNTER = re.compile(r"[0-9]+$|(?<=[0-9])[a-z]$")
"""Matches the end of a name that counts blocks: the 3 of block_3, or the b of block2b."""
_FINISHING = re.compile(r"Norm|Activation|Re[Ll][Uu]|ELU|Softmax|Sigmoid|Tanh|Dropout|Noise")
"""Matches the classes that usually end a block and seldom begin one."""


@dataclass(eq=False)
class Fold:
    """Several layers that are shown as one."""

    parts: "list[Layer | Fold]"
    times: int = 1
    """The number of repetitions. If there are several, each part is one of them."""

    @once
    def layers(self) -> list[Layer]:
        """List the layers of all parts, with inner folds flattened."""
        return [layer for part in self.parts for layer in layers_in(part)]

    @property
    def name(self) -> str:
        """Name it by what the names of its layers share, such as block_0–5."""
        names = [layer.name for layer in self.layers if not layer.is_op]
        names = names or [layer.name for layer in self.layers]
        if self.times > 1:
            first, last = self.parts[0].name, self.parts[-1].name
            stem = _COUNTER.sub("", first)
            has_counter = stem != first
            only_counters_differ = first != last and _COUNTER.sub("", last) == stem
            is_a_range_already = "…" in first
            if has_counter and only_counters_differ and not is_a_range_already:
                return f"{first}–{last.removeprefix(stem)}"
            has_one_layer_per_block = len(names) == self.times
            if has_one_layer_per_block:
                return f"{first} … {last}"
        stem = "_".join(common_start(name.split("_") for name in names))
        return stem or f"{names[0]} … {names[-1]}"

    @property
    def contents(self) -> str:
        """Name the classes of one block. Those with the most weights say most about it."""
        layers = layers_in(self.parts[0]) if self.times > 1 else self.layers
        if not any(layer.class_name for layer in layers):
            # A parent counts as the layers inside it, and any other layer as one.
            return counted(sum(layer.tally.layers or 1 for layer in layers), "layer")
        counts = Counter(layer.class_name or "layer" for layer in layers)
        heaviest = sorted(layers, key=lambda layer: -layer.parameters)
        classes = list(dict.fromkeys(layer.class_name or "layer" for layer in heaviest))
        names = classes[:_CLASSES_NAMED]
        text = ", ".join(f"{counts[name]} {name}" if counts[name] > 1 else name for name in names)
        rest = len(layers) - sum(counts[name] for name in names)
        return f"{text}, {rest} more" if rest else text


Piece = Layer | Fold


def layers_in(piece: Piece) -> list[Layer]:
    """List the layers of a fold, or a lone layer by itself."""
    return piece.layers if isinstance(piece, Fold) else [piece]


def as_piece(layers: Sequence[Layer]) -> Piece:
    """Wrap several layers in a fold, and return a lone layer as it is."""
    return layers[0] if len(layers) == 1 else Fold(list(layers))


def finishes_another(layer: Layer) -> bool:
    """Say whether a layer is a normalization, an activation or a dropout."""
    return not layer.layers and bool(_FINISHING.search(layer.class_name))


def _settings(layer: Layer) -> str:
    """Return a layer's main settings as comparable text, without the rate of dropout.

    That rate often grows with the depth, in blocks that are otherwise equal.
    """
    return repr({name: value for name, value in main_settings(layer).items() if name != "rate"})


def _shapes(layer: Layer) -> Hashable:
    return tuple(known.shape for known in layer.outputs or ())


def _exact_form(layer: Layer) -> Hashable:
    """Return a key that is equal for layers of the same class, settings and sizes."""
    if not layer.layers:
        return layer.class_name, _settings(layer), layer.parameters, _shapes(layer)
    inner = tuple(_exact_form(other) for other in layer.layers if not other.is_op)
    return layer.class_name, layer.parameters, inner


def _growing_form(layer: Layer) -> Hashable:
    """Return a key like `_exact_form`, but without the sizes that follow the input's width.

    In a DenseNet each block takes a wider input than the last, and adds as much to it. So the
    shapes count only for a layer with a kernel, which sets the width of its own output.
    """
    has_kernel = any(len(weight.shape or ()) > 1 for weight in layer.own_weights)
    inner = tuple(_growing_form(other) for other in layer.layers if not other.is_op)
    return layer.class_name, _settings(layer), _shapes(layer) if has_kernel else None, inner


def _ends_in_concatenation(layer: Layer) -> bool:
    if layer.layers:
        return _ends_in_concatenation(layer.layers[-1])
    return "Concat" in layer.class_name


class _Run(NamedTuple):
    """Several equal blocks of layers in a row."""

    start: int
    length: int
    """The number of layers in one block."""
    times: int
    carried: int
    """The number of layers of one block that feed the next."""

    @property
    def end(self) -> int:
        return self.start + self.length * self.times


def _periodic_stretches(forms: Sequence[int], length: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each stretch in which the forms repeat with this period."""
    start = 0
    repeats_after_period = map(operator.eq, forms, forms[length:])
    for are_equal, group in groupby(repeats_after_period):
        end = start + len(list(group))
        if are_equal and end - start >= length:
            yield start, end + length
        start = end


class _Finder:
    """The search for runs of equal blocks among the layers of one parent."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = layers
        positions = {layer.name: position for position, layer in enumerate(layers)}
        self._sources = [[positions.get(name, name) for name in layer.inputs] for layer in layers]
        """For each layer, the positions of those that feed it, or the names of outside sources."""
        self._is_wired = any(self._sources)
        self._longest = min(_LONGEST_BLOCK, math.isqrt(_MOST_COMPARISONS // max(1, len(layers))))

    def runs(self, form_of: Callable[[Layer], Hashable]) -> Iterator[_Run]:
        """Yield the runs of blocks whose layers have equal forms, the shortest blocks first."""
        # Each distinct form gets a number, which is cheaper to compare.
        numbers: dict[Hashable, int] = {}
        forms = [numbers.setdefault(form_of(layer), len(numbers)) for layer in self._layers]
        found: dict[int, list[_Run]] = {}
        longest = self._longest if self._is_wired else 1
        for length in range(1, longest + 1):
            jobs.step()
            shorter: list[_Run] = []
            for shorter_length, runs in found.items():
                if length % shorter_length == 0:
                    shorter += runs
            found[length] = []
            for start, end in _periodic_stretches(forms, length):
                # A stretch is skipped if a run of shorter blocks already covers as many layers
                # as blocks of this length could.
                coverable = (end - start) // length * length
                inside = (run for run in shorter if start <= run.start and run.end <= end)
                if all(run.end - run.start < coverable for run in inside):
                    found[length] += self._runs_within(start, end, length)
            yield from found[length]

    def _runs_within(self, start: int, end: int, length: int) -> Iterator[_Run]:
        """Try each position at which a block could begin, in a stretch whose classes repeat."""
        # Layers without inputs cannot feed one another, so the search below would find nothing.
        if self._is_wired and not any(self._sources[start:end]):
            return
        for first in range(start, min(start + length, end - 2 * length + 1)):
            while first + 2 * length <= end:
                times, carried = 1, 0
                while first + (times + 1) * length <= end:
                    block_start = first + (times - 1) * length
                    count = self._count_carried(block_start, length, is_first=times == 1)
                    if count is None:
                        break
                    times += 1
                    carried = count
                if times > 1:
                    yield _Run(first, length, times, carried)
                first += times * length

    def _count_carried(self, start: int, length: int, is_first: bool) -> int | None:
        """Count the layers of a block that feed the next. Return None if the two differ."""
        if not self._is_wired:
            # Without wiring, only a layer that holds others can be told to be a block.
            return 0 if self._layers[start].layers else None
        carried = set()
        for position in range(start, start + length):
            ours, theirs = self._sources[position], self._sources[position + length]
            if len(ours) != len(theirs):
                return None
            for source, other in zip(ours, theirs, strict=True):
                comes_from_outside = not isinstance(source, int) or source < start
                if isinstance(other, int) and start <= other < start + length:
                    # The next block reads this one, which must read the one before it alike.
                    carried.add(other)
                    if not (source == other - length or (is_first and comes_from_outside)):
                        return None
                elif source == other:
                    # What feeds every block alike, such as a mask, is no difference.
                    continue
                # A source from inside is always a position, so the `int` is only for mypy.
                elif comes_from_outside or other != int(source) + length:
                    return None
        # Equal blocks that do not feed one another lie side by side, and are no run.
        return len(carried) or None

    def keeps_its_input(self, run: _Run) -> bool:
        """Say whether each block ends by joining what it computed to what it was given."""
        end_of_first = run.start + run.length - 1
        end_of_second = end_of_first + run.length
        joins = _ends_in_concatenation(self._layers[end_of_second])
        return joins and end_of_first in self._sources[end_of_second]

    def is_worth_folding(self, run: _Run) -> bool:
        block = self._layers[run.start : run.start + run.length]
        size = run.times * sum(1 + layer.tally.layers for layer in block)
        if len(self._layers) > LARGE:
            return size >= _FEWEST_LAYERS_IF_LARGE
        if run.times >= _ALWAYS_FOLDED:
            return True
        return run.times >= _FEWEST_REPEATS_IF_SMALL and size >= _FEWEST_LAYERS_IF_SMALL

    def rank(self, run: _Run) -> tuple[int, ...]:
        """Return a sort key that puts the best run first.

        The best covers most layers, and then has short blocks that begin where a person would say:
        where the fewest layers feed the next block, and not at a layer that finishes another.
        """
        covered = run.end - run.start
        begins_late = finishes_another(self._layers[run.start])
        return -covered, run.length, run.carried, begins_late, run.start


def fold_repeats(layers: Sequence[Layer]) -> list[Piece]:
    """Return the layers in order, with each run of equal blocks as one fold."""
    if len(layers) < _FEWEST_REPEATS_IF_SMALL:
        return list(layers)
    finder = _Finder(layers)
    runs = list(finder.runs(_exact_form))
    if any(map(_ends_in_concatenation, layers)):
        growing = finder.runs(_growing_form)
        runs += filter(finder.keeps_its_input, growing)
    is_taken = [False] * len(layers)
    chosen = {}
    for run in sorted(filter(finder.is_worth_folding, runs), key=finder.rank):
        if not any(is_taken[run.start : run.end]):
            is_taken[run.start : run.end] = [True] * (run.end - run.start)
            chosen[run.start] = run
    pieces: list[Piece] = []
    for position, layer in enumerate(layers):
        if found := chosen.get(position):
            starts = range(position, found.end, found.length)
            blocks = [as_piece(layers[start : start + found.length]) for start in starts]
            pieces.append(Fold(blocks, found.times))
        elif not is_taken[position]:
            pieces.append(layer)
    return pieces
