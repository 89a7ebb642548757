"""This module folds a long list of layers into blocks, and equal blocks into one."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from itertools import chain, takewhile

from savedmodel_explorer.analysis.pictures.diagram import BoxRole
from savedmodel_explorer.analysis.pictures.families import family_of
from savedmodel_explorer.lazy import once
from savedmodel_explorer.model.layers.layer import Layer

_LARGE = 32
"""A model with more layers is shown block by block."""
_LONGEST_PERIOD = 12
_TRAILING = (BoxRole.NORMALIZATION, BoxRole.ACTIVATION)
_STEM = re.compile(r"(.*?[0-9]+[a-z]?)[_/.-].")


@dataclass(eq=False)
class Fold:
    parts: "list[Layer | Fold]"
    times: int = 1
    """Above one, each part is one repetition."""

    @once
    def layers(self) -> list[Layer]:
        return [layer for part in self.parts for layer in layers_in(part)]

    @property
    def name(self) -> str:
        names = [layer.name for layer in self.layers]
        if self.times > 1:
            first, last = self.parts[0].name, self.parts[-1].name
            stem = first.rstrip("0123456789")
            if stem != first and last.startswith(stem) and "…" not in first:
                return f"{first}–{last.removeprefix(stem)}"
        columns = zip(*(name.split("_") for name in names), strict=False)
        stem = "_".join(words[0] for words in takewhile(lambda words: len({*words}) == 1, columns))
        return stem or f"{names[0]} … {names[-1]}"


Piece = Layer | Fold


def layers_in(part: Piece) -> list[Layer]:
    return part.layers if isinstance(part, Fold) else [part]


def _segments(layers: list[Layer], results: Collection[str]) -> list[list[Layer]]:
    """Cut wherever only one tensor passes. What feeds many places, such as a mask, is no bar."""
    places = {layer.name: place for place, layer in enumerate(layers)}
    uses = Counter(source for layer in layers for source in layer.inputs)
    last_use = dict.fromkeys(range(len(layers)), 0)
    for place, layer in enumerate(layers):
        for source in (name for name in layer.inputs if name in places):
            if uses[source] <= 6 or place - places[source] < _LARGE:
                last_use[places[source]] = place
    segments: list[list[Layer]] = [[]]
    reach = 0
    for place, layer in enumerate(layers):
        segments[-1].append(layer)
        if reach <= place or layer.name in results:
            segments.append([])
        reach = max(reach, last_use[place])
    return list(filter(None, segments))


def _stem(layer: Layer) -> str:
    return stem[1] if (stem := _STEM.match(layer.name)) else ""


def _joined(segments: list[list[Layer]]) -> list[list[Layer]]:
    """A lone layer joins the block before it, if it only finishes that or shares its name."""
    joined = segments[:1]
    for segment in segments[1:]:
        layer, before = segment[0], joined[-1][-1]
        is_kin = family_of(layer) in _TRAILING or _stem(layer) == _stem(before) != ""
        if len(segment) == 1 and is_kin and layer.inputs == [before.name]:
            joined[-1].append(layer)
        else:
            joined.append(segment)
    return joined


def _pattern(segment: list[Layer], with_sizes: bool) -> Hashable:
    places = {layer.name: place for place, layer in enumerate(segment)}
    return tuple(
        (
            layer.class_name,
            tuple(inner.class_name for inner in layer.layers),
            tuple(places.get(source) for source in layer.inputs),
            (layer.parameters, tuple(layer.outputs or ())) if with_sizes else None,
        )
        for layer in segment
    )


def _longest_run(patterns: list[int], start: int, longest: int) -> tuple[int, int]:
    """Give the period and the number of repetitions that cover the most."""
    best = (1, 1)
    for period in range(1, longest + 1):
        unit, times = patterns[start : start + period], 1
        while patterns[start + times * period : start + (times + 1) * period] == unit:
            times += 1
        if times > 1 and period * times > best[0] * best[1]:
            best = (period, times)
    return best


def _as_part(parts: Sequence[Piece]) -> Piece:
    return parts[0] if len(parts) == 1 else Fold(list(parts))


def folded(layers: list[Layer], results: Collection[str]) -> list[Piece]:
    is_large = len(layers) > _LARGE
    segments = _segments(layers, results)
    segments = _joined(segments) if is_large else segments
    numbers: dict[Hashable, int] = {}
    exact, alike = (
        [numbers.setdefault(_pattern(segment, with_sizes), len(numbers)) for segment in segments]
        for with_sizes in (True, False)
    )
    parts: list[Piece] = []
    start = 0
    while start < len(segments):
        period, times = _longest_run(exact, start, _LONGEST_PERIOD)
        # The blocks of a DenseNet differ only in their widths.
        if (
            is_large
            and len(segments[start]) > 2
            and (run := _longest_run(alike, start, 1))[1] > period * times
        ):
            period, times = run
        firsts = range(start, start + period * times, period)
        units = [list(chain.from_iterable(segments[at : at + period])) for at in firsts]
        if times > 1 and len(units[0]) * times >= (4 if is_large else 8):
            parts.append(Fold([_as_part(unit) for unit in units], times))
            start += period * times
            continue
        # A block that is most of the model would hide all of it.
        is_block = is_large and len(segments[start]) <= len(layers) / 2
        parts += [_as_part(segments[start])] if is_block else segments[start]
        start += 1
    return parts
