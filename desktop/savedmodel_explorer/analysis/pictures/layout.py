"""Give a diagram its geometry. Text is measured by a fixed rule, so it never varies."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from savedmodel_explorer.analysis.pictures import ranking
from savedmodel_explorer.analysis.pictures.diagram import Arrow, Box, Diagram
from savedmodel_explorer.analysis.pictures.spacing import Component, space_out
from savedmodel_explorer.base import jobs

TITLE_PIXELS, SMALL_PIXELS = 13, 11
PADDING, TITLE_LINE, SMALL_LINE, TOGGLE_WIDTH = 8.0, 18.0, 16.0, 20.0
_WIDEST_TEXT = 260.0
_WIDEST_LABEL = 150.0
_INSET = 18.0
_PART_GAP = 36.0
_LAYER_GAP = 32.0
Point = tuple[float, float]


@dataclass
class PlacedBox:
    """A box with its top left corner, its size, and the number of open boxes around it."""

    box: Box
    x: float
    y: float
    width: float
    height: float
    depth: int = 0


@dataclass
class PlacedArrow:
    """An arrow with its route, and the rectangle of its label if one is drawn."""

    arrow: Arrow
    points: list[Point]
    """Straight pieces and curves alternate, starting and ending with a straight one."""
    sideways: bool
    label_box: tuple[float, float, float, float] | None = None
    depth: int = 0


@dataclass
class Picture:
    """A diagram after layout, with the boxes and arrows of every depth in flat lists."""

    boxes: list[PlacedBox] = field(default_factory=list)
    arrows: list[PlacedArrow] = field(default_factory=list)
    width: float = 0
    height: float = 0

    def include(self, other: "Picture", x: float, y: float, depth: int) -> None:
        """Add another picture's contents, moved by `x`, `y` and `depth`, and grow to fit."""
        self.boxes += [replace(b, x=b.x + x, y=b.y + y, depth=b.depth + depth) for b in other.boxes]
        for arrow in other.arrows:
            points = [(px + x, py + y) for px, py in arrow.points]
            label = None
            if arrow.label_box:
                left, top, width, height = arrow.label_box
                label = (left + x, top + y, width, height)
            self.arrows.append(
                replace(arrow, points=points, label_box=label, depth=arrow.depth + depth)
            )
        self.width = max(self.width, x + other.width)
        self.height = max(self.height, y + other.height)


def text_width(text: str, pixels: int, bold: bool = False) -> float:
    """Estimate how many pixels wide the first 100 characters of a text are, without a font."""

    def share(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF" or character in "mwMW":
            return 1.0
        if character in "ijlt.,:/[] fr":
            return 0.38
        return 0.72 if character.isupper() else 0.64

    return sum(map(share, text[:100])) * pixels * (1.12 if bold else 1) + 4


def _room_for(text: str, pixels: int, bold: bool = False) -> float:
    return min(_WIDEST_TEXT, text_width(text, pixels, bold))


def _header_size(box: Box) -> tuple[float, float]:
    small = [box.subtitle] if box.subtitle else []
    small += [f"   {label.text}" for label in box.labels]
    title = _room_for(box.title, TITLE_PIXELS, bold=True)
    if box.badge:
        title += _room_for(box.badge, SMALL_PIXELS) + PADDING
    if box.can_toggle:
        title += TOGGLE_WIDTH
    width = max(56.0, title, *(_room_for(line, SMALL_PIXELS) for line in small))
    return round(width) + 2 * PADDING, TITLE_LINE + SMALL_LINE * len(small) + 1.25 * PADDING


def _acyclic(count: int, edges: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Turn round the edges that close a cycle, and drop self-loops."""
    targets: list[list[int]] = [[] for _ in range(count)]
    for source, target in edges:
        targets[source].append(target)
    fed = {target for _, target in edges}
    finished: dict[int, int] = {}
    seen = set()
    for start in sorted(range(count), key=fed.__contains__):
        stack = [] if start in seen else [(start, iter(targets[start]))]
        seen.add(start)
        while stack:
            child = next((t for t in stack[-1][1] if t not in seen), None)
            if child is None:
                finished[stack.pop()[0]] = len(finished)
            else:
                seen.add(child)
                stack.append((child, iter(targets[child])))
    turned = ((a, b) if finished[a] > finished[b] else (b, a) for a, b in edges if a != b)
    return list(dict.fromkeys(turned))


class _Level:
    """The boxes that lie directly in one diagram, with the connected ones numbered first."""

    def __init__(self, diagram: Diagram) -> None:
        self.diagram = diagram
        ends = {end for a in diagram.arrows if a.source != a.target for end in (a.source, a.target)}
        self.boxes = sorted(diagram.boxes, key=lambda box: box.id not in ends)
        self.connected = len(ends)
        self.number = {box.id: i for i, box in enumerate(self.boxes)}
        pairs = [(self.number[a.source], self.number[a.target]) for a in diagram.arrows]
        self.edges = _acyclic(len(self.boxes), pairs)
        self.inner = {i: _Level(box.inside) for i, box in enumerate(self.boxes) if box.inside}
        self.ranked: Any = []

    def all_levels(self) -> Iterator["_Level"]:
        yield self
        for level in self.inner.values():
            yield from level.all_levels()

    def _block(self, number: int) -> Picture:
        """One box, with whatever is open inside it."""
        width, height = _header_size(self.boxes[number])
        inside = self.inner[number].picture() if number in self.inner else None
        top = height + _INSET / 2
        if inside:
            width = max(width, inside.width + 2 * _INSET)
            height = top + inside.height + _INSET
        block = Picture([PlacedBox(self.boxes[number], 0, 0, width, height)], [], width, height)
        if inside:
            block.include(inside, (width - inside.width) / 2, top, 1)
        return block

    def picture(self) -> Picture:
        blocks = [self._block(number) for number in range(len(self.boxes))]
        parts = [self._part(ranked, blocks) for ranked in self.ranked]
        parts.sort(key=lambda part: -len(part.boxes))
        # Further parts go to the right of the largest, in rows about as wide as they are tall.
        rest = parts[1:] + blocks[self.connected :]
        whole = Picture()
        if parts:
            whole.include(parts[0], 0, 0, 0)
        area = sum((part.width + _PART_GAP) * (part.height + _PART_GAP) for part in rest)
        left = x = whole.width + _PART_GAP if parts else 0.0
        y = bottom = 0.0
        for part in rest:
            if x > left and x + part.width > left + max(600.0, area**0.5):
                x, y = left, bottom + _PART_GAP
            whole.include(part, x, y, 0)
            x = x + part.width + _PART_GAP
            bottom = max(bottom, y + part.height)
        return whole

    def _part(self, ranked: Any, blocks: list[Picture]) -> Picture:
        sideways = self.diagram.sideways
        sizes = [
            (b.height, b.width) if sideways else (b.width, b.height)
            for b in blocks[: self.connected]
        ]
        labels = [min(_WIDEST_LABEL, _room_for(a.label, SMALL_PIXELS)) for a in self.diagram.arrows]
        gaps = [_LAYER_GAP + 22 if sideways else _LAYER_GAP] * len(sizes)
        if sideways:
            for arrow, width in zip(self.diagram.arrows, labels, strict=True):
                target = self.number[arrow.target]
                if target < len(gaps):
                    gaps[target] = max(gaps[target], _LAYER_GAP + 18 + width)
        part = space_out(ranked, sizes, gaps)
        picture = Picture()
        for node in sorted(node for node in part.across if node < self.connected):
            corner = (part.across[node] - sizes[node][0] / 2, part.bands[part.layer_of[node]][0])
            picture.include(blocks[node], *(corner[::-1] if sideways else corner), 0)
        for arrow, label_width in zip(self.diagram.arrows, labels, strict=True):
            source, target = self.number[arrow.source], self.number[arrow.target]
            if (source, target) in part.routes or (target, source) in part.routes:
                placed = self._arrow(arrow, part, sizes, (source, target))
                _add_label(picture, placed, label_width if arrow.label else 0)
                picture.arrows.append(placed)
        if sideways:
            picture.height = max(picture.height, part.width)
        else:
            picture.width = max(picture.width, part.width)
        return picture

    def _arrow(
        self,
        arrow: Arrow,
        part: Component,
        sizes: list[tuple[float, float]],
        ends: tuple[int, int],
    ) -> PlacedArrow:
        """Straight through each layer and curved between them, so that it crosses no box."""
        forward = ends in part.routes
        first, last = ends if forward else ends[::-1]
        start, end = part.bands[part.layer_of[first]]
        # An edge that was turned round runs beside any that goes the usual way.
        shift = 0.0 if forward else 10.0
        points = [(part.across[first] + shift, along) for along in (start + sizes[first][1], end)]
        for bend in part.routes[first, last]:
            points += [(part.across[bend], along) for along in part.bands[part.layer_of[bend]]]
        arrival = part.bands[part.layer_of[last]][0]
        straight_from = min(arrival - 8, points[-1][1] + _LAYER_GAP)
        points += [(part.across[last] + shift, along) for along in (straight_from, arrival)]
        sideways = self.diagram.sideways
        points = [(along, across) if sideways else (across, along) for across, along in points]
        return PlacedArrow(arrow, points if forward else points[::-1], sideways)


def _add_label(picture: Picture, placed: PlacedArrow, width: float) -> None:
    """Beside the arrow's end, unless the place is taken; its tooltip still has the text."""
    if not width:
        return
    if placed.sideways:
        x, y = max(placed.points[0], placed.points[-1])
        positions = [(x - width - 10, y - SMALL_LINE), (x - width - 10, y)]
    else:
        x, y = min(placed.points[1], placed.points[-2], key=lambda point: point[1])
        positions = [(x + 6, y + 5)]
    taken = [other.label_box for other in picture.arrows[-400:] if other.label_box]
    for x, y in positions:
        if not any(
            x < ox + ow and ox < x + width and abs(y - oy) < SMALL_LINE for ox, oy, ow, _ in taken
        ):
            placed.label_box = (x, y, width, SMALL_LINE)
            picture.width = max(picture.width, x + width)
            return


Ranker = Callable[[Sequence[ranking.Edges]], list[Any]]


def lay_out(diagram: Diagram, rank: Ranker = ranking.rank_in_child) -> Picture:
    """Place every box and route every arrow of a diagram, at all depths."""
    jobs.begin("Laying out the graph")
    top = _Level(diagram)
    levels = list(top.all_levels())
    for level, ranked in zip(levels, rank([level.edges for level in levels]), strict=True):
        level.ranked = sorted(ranked, key=lambda part: min(node for node, _ in part[0]))
    return top.picture()
