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
_SIDEWAYS_LAYER_GAP = _LAYER_GAP + 22
_LABELLED_LAYER_GAP = _LAYER_GAP + 18
"""The gap before a box in a sideways picture, on top of the width of its arrow's label."""
_NARROWEST_BOX = 56.0
_NARROWEST_ROW = 600.0
_BACKWARD_SHIFT = 10.0
_ARROWHEAD_ROOM = 8
_SIDEWAYS_LABEL_MARGIN = 10
_LABEL_RIGHT, _LABEL_DOWN = 6, 5
_RECENT_ARROWS = 400
"""A label is checked for overlap against the labels of only this many arrows before it."""
_WIDE_SHARE, _CAPITAL_SHARE, _USUAL_SHARE, _NARROW_SHARE = 1.0, 0.72, 0.64, 0.38
"""The width of each kind of character, as a share of the font's size."""
_BOLD_FACTOR = 1.12
_TEXT_MARGIN = 4
_MEASURED_CHARACTERS = 100
"""Even this many narrow characters are wider than `_WIDEST_TEXT`, so more would change no box."""
_ROOM_FOR_DOT = "   "
"""Blanks that are measured in place of the coloured dot before a label."""
_PADDING_ABOVE_AND_BELOW = 1.25 * PADDING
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
        self.boxes += [
            replace(box, x=box.x + x, y=box.y + y, depth=box.depth + depth) for box in other.boxes
        ]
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
        # Unicode marks wide characters with W, and full-width ones with F.
        if unicodedata.east_asian_width(character) in "WF" or character in "mwMW":
            return _WIDE_SHARE
        if character in "ijlt.,:/[] fr":
            return _NARROW_SHARE
        return _CAPITAL_SHARE if character.isupper() else _USUAL_SHARE

    width = sum(map(share, text[:_MEASURED_CHARACTERS])) * pixels
    if bold:
        width *= _BOLD_FACTOR
    return width + _TEXT_MARGIN


def _room_for(text: str, pixels: int, bold: bool = False) -> float:
    return min(_WIDEST_TEXT, text_width(text, pixels, bold))


def _header_size(box: Box) -> tuple[float, float]:
    small = [box.subtitle] if box.subtitle else []
    small += [_ROOM_FOR_DOT + label.text for label in box.labels]
    title = _room_for(box.title, TITLE_PIXELS, bold=True)
    if box.badge:
        title += _room_for(box.badge, SMALL_PIXELS) + PADDING
    if box.can_toggle:
        title += TOGGLE_WIDTH
    width = max(_NARROWEST_BOX, title, *(_room_for(line, SMALL_PIXELS) for line in small))
    height = TITLE_LINE + SMALL_LINE * len(small) + _PADDING_ABOVE_AND_BELOW
    return round(width) + 2 * PADDING, height


def _finishing_order(count: int, edges: Sequence[tuple[int, int]]) -> dict[int, int]:
    """Number the nodes as a depth-first walk finishes them, starting from those without inputs."""
    targets: list[list[int]] = [[] for _ in range(count)]
    for source, target in edges:
        targets[source].append(target)
    fed = {target for _, target in edges}
    unfed = [node for node in range(count) if node not in fed]
    finished: dict[int, int] = {}
    seen = set()
    for start in [*unfed, *sorted(fed)]:
        if start in seen:
            continue
        seen.add(start)
        stack = [(start, iter(targets[start]))]
        while stack:
            node, remaining = stack[-1]
            child = next((target for target in remaining if target not in seen), None)
            if child is None:
                stack.pop()
                finished[node] = len(finished)
            else:
                seen.add(child)
                stack.append((child, iter(targets[child])))
    return finished


def _without_cycles(count: int, edges: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Turn round the edges that close a cycle, and drop self-loops."""
    finished = _finishing_order(count, edges)
    turned = []
    for source, target in edges:
        if source != target:
            closes_cycle = finished[source] < finished[target]
            turned.append((target, source) if closes_cycle else (source, target))
    return list(dict.fromkeys(turned))


class _Level:
    """The boxes that lie directly in one diagram, with the connected ones numbered first."""

    def __init__(self, diagram: Diagram) -> None:
        self.diagram = diagram
        ends: set[str] = set()
        for arrow in diagram.arrows:
            if arrow.source != arrow.target:
                ends.update((arrow.source, arrow.target))
        self.boxes = [box for box in diagram.boxes if box.id in ends]
        self.boxes += [box for box in diagram.boxes if box.id not in ends]
        self.connected = len(ends)
        """The number of boxes that an arrow joins to another."""
        self.number = {box.id: number for number, box in enumerate(self.boxes)}
        pairs = [(self.number[arrow.source], self.number[arrow.target]) for arrow in diagram.arrows]
        self.edges = _without_cycles(len(self.boxes), pairs)
        self.inner = {
            number: _Level(box.inside) for number, box in enumerate(self.boxes) if box.inside
        }
        self.ranked: Any = []
        """The grid of each connected part, which `lay_out` gets from `ranking.py`."""

    def all_levels(self) -> Iterator["_Level"]:
        yield self
        for level in self.inner.values():
            yield from level.all_levels()

    def _place_box(self, number: int) -> Picture:
        """Lay out one box, with whatever is open inside it."""
        width, height = _header_size(self.boxes[number])
        inside = self.inner[number].picture() if number in self.inner else None
        top = height + _INSET / 2
        if inside:
            width = max(width, inside.width + 2 * _INSET)
            height = top + inside.height + _INSET
        block = Picture([PlacedBox(self.boxes[number], 0, 0, width, height)], [], width, height)
        if inside:
            block.include(inside, (width - inside.width) / 2, top, depth=1)
        return block

    def picture(self) -> Picture:
        """Lay out this level and all that is open inside it."""
        blocks = [self._place_box(number) for number in range(len(self.boxes))]
        parts = [self._place_part(ranked, blocks) for ranked in self.ranked]
        parts.sort(key=lambda part: -len(part.boxes))
        # Further parts go to the right of the largest, in rows about as wide as they are tall.
        rest = parts[1:] + blocks[self.connected :]
        whole = Picture()
        if parts:
            whole.include(parts[0], 0, 0, depth=0)
        area = sum((part.width + _PART_GAP) * (part.height + _PART_GAP) for part in rest)
        row_width = max(_NARROWEST_ROW, area**0.5)
        left = (whole.width + _PART_GAP) if parts else 0.0
        x = left
        y = bottom = 0.0
        for part in rest:
            if x > left and x + part.width > left + row_width:
                x, y = left, bottom + _PART_GAP
            whole.include(part, x, y, depth=0)
            x = x + part.width + _PART_GAP
            bottom = max(bottom, y + part.height)
        return whole

    def _to_point(self, across: float, along: float) -> Point:
        """Turn a position within a layer and from layer to layer into x and y."""
        return (along, across) if self.diagram.sideways else (across, along)

    def _place_part(self, ranked: Any, blocks: list[Picture]) -> Picture:
        """Lay out one connected part, given its grid and the picture of each box."""
        sideways = self.diagram.sideways
        sizes = [
            (block.height, block.width) if sideways else (block.width, block.height)
            for block in blocks[: self.connected]
        ]
        labels = [
            min(_WIDEST_LABEL, _room_for(arrow.label, SMALL_PIXELS))
            for arrow in self.diagram.arrows
        ]
        gaps = [_SIDEWAYS_LAYER_GAP if sideways else _LAYER_GAP] * len(sizes)
        if sideways:
            for arrow, width in zip(self.diagram.arrows, labels, strict=True):
                target = self.number[arrow.target]
                # A box whose only arrow is a self-loop is not connected, and has no gap.
                if target < len(gaps):
                    gaps[target] = max(gaps[target], _LABELLED_LAYER_GAP + width)
        part = space_out(ranked, sizes, gaps)
        picture = Picture()
        # The higher numbers are the bend points of arrows.
        for node in sorted(node for node in part.across if node < self.connected):
            breadth, _ = sizes[node]
            band_start, _ = part.bands[part.layer_of[node]]
            x, y = self._to_point(part.across[node] - breadth / 2, band_start)
            picture.include(blocks[node], x, y, depth=0)
        for arrow, label_width in zip(self.diagram.arrows, labels, strict=True):
            source, target = self.number[arrow.source], self.number[arrow.target]
            # An arrow has no route here if it is a self-loop, or lies in another part.
            if (source, target) in part.routes or (target, source) in part.routes:
                placed = self._route_arrow(arrow, part, sizes, (source, target))
                _add_label(picture, placed, label_width if arrow.label else 0)
                picture.arrows.append(placed)
        # An arrow may bend further out than any box lies.
        if sideways:
            picture.height = max(picture.height, part.width)
        else:
            picture.width = max(picture.width, part.width)
        return picture

    def _route_arrow(
        self,
        arrow: Arrow,
        part: Component,
        sizes: list[tuple[float, float]],
        ends: tuple[int, int],
    ) -> PlacedArrow:
        """Route an arrow straight through each layer and curved between, so it crosses no box."""
        forward = ends in part.routes
        first, last = ends if forward else ends[::-1]
        start, end = part.bands[part.layer_of[first]]
        # An edge that was turned round runs beside any that goes the usual way.
        shift = 0.0 if forward else _BACKWARD_SHIFT
        _, box_length = sizes[first]
        points = [(part.across[first] + shift, along) for along in (start + box_length, end)]
        for bend in part.routes[first, last]:
            start, end = part.bands[part.layer_of[bend]]
            points += [(part.across[bend], start), (part.across[bend], end)]
        arrival, _ = part.bands[part.layer_of[last]]
        # The curve from the last layer passed takes at most the usual gap, and leaves a straight
        # piece for the arrowhead and for any label.
        straight_from = min(arrival - _ARROWHEAD_ROOM, end + _LAYER_GAP)
        points += [(part.across[last] + shift, along) for along in (straight_from, arrival)]
        points = [self._to_point(across, along) for across, along in points]
        return PlacedArrow(arrow, points if forward else points[::-1], self.diagram.sideways)


def _add_label(picture: Picture, placed: PlacedArrow, width: float) -> None:
    """Put a label beside an arrow's end if there is room. Its tooltip has the text either way."""
    if not width:
        return
    if placed.sideways:
        # The label goes just before the right end, above the line or else below it.
        x, y = max(placed.points[0], placed.points[-1])
        left = x - width - _SIDEWAYS_LABEL_MARGIN
        positions = [(left, y - SMALL_LINE), (left, y)]
    else:
        # The label goes where the straight piece at the upper end stops.
        x, y = min(placed.points[1], placed.points[-2], key=_y_of)
        positions = [(x + _LABEL_RIGHT, y + _LABEL_DOWN)]
    taken = [other.label_box for other in picture.arrows[-_RECENT_ARROWS:] if other.label_box]
    for x, y in positions:
        overlaps = any(
            x < other_x + other_width and other_x < x + width and abs(y - other_y) < SMALL_LINE
            for other_x, other_y, other_width, _ in taken
        )
        if not overlaps:
            placed.label_box = (x, y, width, SMALL_LINE)
            picture.width = max(picture.width, x + width)
            return


def _y_of(point: Point) -> float:
    _, y = point
    return y


def _smallest_node_number(ranked_part: Any) -> int:
    """Return the key that puts connected parts in the order of the diagram's boxes."""
    positions, _links = ranked_part
    smallest: int = min(node for node, _point in positions)
    return smallest


Ranker = Callable[[Sequence[ranking.Edges]], list[Any]]


def lay_out(diagram: Diagram, rank: Ranker = ranking.rank_in_child) -> Picture:
    """Place every box and route every arrow of a diagram, at all depths."""
    jobs.begin("Laying out the graph")
    top = _Level(diagram)
    levels = list(top.all_levels())
    for level, ranked in zip(levels, rank([level.edges for level in levels]), strict=True):
        level.ranked = sorted(ranked, key=_smallest_node_number)
    return top.picture()
