"""Find the blocks of layers that repeat in a row, from their classes, sizes and wiring."""

import math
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
"""In a model with more layers than this, even two equal blocks fold."""
_LONGEST_BLOCK = 64
_MOST_COMPARISONS = 4_000_000
_ALWAYS_FOLDED = 6
_COUNTER = re.compile(r"[0-9]+$|(?<=[0-9])[a-z]$")
_FINISHING = re.compile(r"Norm|Activation|Re[Ll][Uu]|ELU|Softmax|Sigmoid|Tanh|Dropout|Noise")


@dataclass(eq=False)
class Fold:
    """Several layers that are shown as one."""

    parts: "list[Layer | Fold]"
    times: int = 1
    """Above one, each part is one repetition."""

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
            if stem != first != last and _COUNTER.sub("", last) == stem and "…" not in first:
                return f"{first}–{last.removeprefix(stem)}"
            if len(names) == self.times:
                return f"{first} … {last}"
        stem = "_".join(common_start(name.split("_") for name in names))
        return stem or f"{names[0]} … {names[-1]}"

    @property
    def contents(self) -> str:
        """Name the classes of one block. Those with the most weights say most about it."""
        layers = layers_in(self.parts[0]) if self.times > 1 else self.layers
        if not any(layer.class_name for layer in layers):
            return counted(sum(layer.tally.layers or 1 for layer in layers), "layer")
        counts = Counter(layer.class_name or "layer" for layer in layers)
        heaviest = sorted(layers, key=lambda layer: -layer.parameters)
        names = list(dict.fromkeys(layer.class_name or "layer" for layer in heaviest))[:2]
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
    """The rate of dropout often grows with the depth, in blocks that are otherwise equal."""
    return repr({name: value for name, value in main_settings(layer).items() if name != "rate"})


def _shapes(layer: Layer) -> Hashable:
    return tuple(known.shape for known in layer.outputs or ())


def _exact_form(layer: Layer) -> Hashable:
    if not layer.layers:
        return layer.class_name, _settings(layer), layer.parameters, _shapes(layer)
    inner = tuple(_exact_form(other) for other in layer.layers if not other.is_op)
    return layer.class_name, layer.parameters, inner


def _growing_form(layer: Layer) -> Hashable:
    """In a DenseNet each block takes a wider input than the last, and adds as much to it."""
    has_kernel = any(len(weight.shape or ()) > 1 for weight in layer.own_weights)
    inner = tuple(_growing_form(other) for other in layer.layers if not other.is_op)
    return layer.class_name, _settings(layer), _shapes(layer) if has_kernel else None, inner


def _ends_in_concatenation(layer: Layer) -> bool:
    return (
        _ends_in_concatenation(layer.layers[-1]) if layer.layers else "Concat" in layer.class_name
    )


class _Run(NamedTuple):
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
    for are_equal, group in groupby(map(int.__eq__, forms, forms[length:])):
        end = start + len(list(group))
        if are_equal and end - start >= length:
            yield start, end + length
        start = end


class _Finder:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = layers
        positions = {layer.name: position for position, layer in enumerate(layers)}
        self._sources = [[positions.get(name, name) for name in layer.inputs] for layer in layers]
        self._is_wired = any(self._sources)
        self._longest = min(_LONGEST_BLOCK, math.isqrt(_MOST_COMPARISONS // max(1, len(layers))))

    def runs(self, form_of: Callable[[Layer], Hashable]) -> Iterator[_Run]:
        numbers: dict[Hashable, int] = {}
        forms = [numbers.setdefault(form_of(layer), len(numbers)) for layer in self._layers]
        found: dict[int, list[_Run]] = {}
        longest = self._longest if self._is_wired else 1
        for length in range(1, longest + 1):
            jobs.step()
            shorter = [run for size, runs in found.items() if length % size == 0 for run in runs]
            found[length] = []
            for start, end in _periodic_stretches(forms, length):
                # Two or more blocks taken as one can do no better than cover the same layers.
                most = (end - start) // length * length
                inside = (run for run in shorter if start <= run.start and run.end <= end)
                if all(run.end - run.start < most for run in inside):
                    found[length] += self._runs_within(start, end, length)
            yield from found[length]

    def _runs_within(self, start: int, end: int, length: int) -> Iterator[_Run]:
        """Try each place at which a block could begin, in a stretch whose classes repeat."""
        if self._is_wired and not any(self._sources[start:end]):
            return
        for first in range(start, min(start + length, end - 2 * length + 1)):
            while first + 2 * length <= end:
                times, carried = 1, 0
                while first + (times + 1) * length <= end:
                    count = self._carried(first + (times - 1) * length, length, times == 1)
                    if count is None:
                        break
                    times += 1
                    carried = count
                if times > 1:
                    yield _Run(first, length, times, carried)
                first += times * length

    def _carried(self, start: int, length: int, is_first: bool) -> int | None:
        """Count the layers of a block that feed the next. Return None if the two differ."""
        if not self._is_wired:
            return 0 if self._layers[start].layers else None
        carried = set()
        for position in range(start, start + length):
            ours, theirs = self._sources[position], self._sources[position + length]
            if len(ours) != len(theirs):
                return None
            for source, other in zip(ours, theirs, strict=True):
                comes_from_outside = not isinstance(source, int) or source < start
                if isinstance(other, int) and start <= other < start + length:
                    carried.add(other)
                    if not (source == other - length or (is_first and comes_from_outside)):
                        return None
                # What feeds every block alike, such as a mask, is no difference.
                elif source != other and (comes_from_outside or other != int(source) + length):
                    return None
        return len(carried) or None

    def keeps_its_input(self, run: _Run) -> bool:
        """Say whether each block ends by joining what it computed to what it was given."""
        last = run.start + 2 * run.length - 1
        return (
            _ends_in_concatenation(self._layers[last]) and last - run.length in self._sources[last]
        )

    def is_worth_folding(self, run: _Run) -> bool:
        block = self._layers[run.start : run.start + run.length]
        size = run.times * sum(1 + layer.tally.layers for layer in block)
        if len(self._layers) > LARGE:
            return size >= 4
        return run.times >= _ALWAYS_FOLDED or (run.times >= 3 and size >= 8)

    def rank(self, run: _Run) -> tuple[int, ...]:
        """Prefer the run that covers most, and then blocks that begin where a person would say."""
        begins_late = finishes_another(self._layers[run.start])
        return run.start - run.end, run.length, run.carried, begins_late, run.start


def fold_repeats(layers: Sequence[Layer]) -> list[Piece]:
    """Return the layers in order, with each run of equal blocks as one fold."""
    if len(layers) < 3:
        return list(layers)
    finder = _Finder(layers)
    runs = list(finder.runs(_exact_form))
    if any(map(_ends_in_concatenation, layers)):
        growing = finder.runs(_growing_form)
        runs += filter(finder.keeps_its_input, growing)
    is_taken = bytearray(len(layers))
    chosen = {}
    for run in sorted(filter(finder.is_worth_folding, runs), key=finder.rank):
        if not any(is_taken[run.start : run.end]):
            is_taken[run.start : run.end] = b"\1" * (run.end - run.start)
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
