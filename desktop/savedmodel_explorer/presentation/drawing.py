"""Turn a laid-out picture into drawing commands, which the screen and the SVG both follow."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from savedmodel_explorer.analysis.pictures.diagram import BoxRole
from savedmodel_explorer.analysis.pictures.layout import (
    SMALL_PIXELS,
    TITLE_PIXELS,
    PlacedArrow,
    PlacedBox,
    Point,
    text_width,
)
from savedmodel_explorer.presentation.picture_style import (
    LABEL_TONES,
    ROLE_COLOURS,
    Area,
    arrow_head,
    arrow_pieces,
    box_colours,
    corner_radius,
    line_area,
    title_area,
    toggle_area,
)


class Pen(NamedTuple):
    """The look of a line or an outline."""

    colour: str
    width: float = 1.2
    is_dashed: bool = False


class Rectangle(NamedTuple):
    """A command to fill an area, perhaps with an outline and round corners."""

    area: Area
    fill: str
    pen: Pen | None = None
    radius: float = 0
    opacity: float = 1


class Line(NamedTuple):
    """A command to stroke a path of straight and curved pieces."""

    start: Point
    pieces: list[list[Point]]
    """A piece is the end of a straight part, or the two handles and the end of a curve."""
    pen: Pen


class Polygon(NamedTuple):
    """A command to fill a closed shape, such as an arrow's head."""

    points: list[Point]
    fill: str


class Text(NamedTuple):
    """A command to write one line. Text that is wider than its area is cut in the middle."""

    area: Area
    text: str
    colour: str
    is_title: bool = False
    at_right: bool = False

    @property
    def pixels(self) -> int:
        """The size of the font."""
        return TITLE_PIXELS if self.is_title else SMALL_PIXELS


Command = Rectangle | Line | Polygon | Text


@dataclass
class Emphasis:
    """The things that stand out in a picture. Each arrow is known by its two ends."""

    selected: str | None = None
    arrows: dict[tuple[str, str], str] = field(default_factory=dict)
    """The name of the colour of each arrow that stands out."""
    heats: Mapping[str, float] | None = None
    flags: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """By box id, the name of a colour and some words to stand beside the box."""


@dataclass
class Style:
    """The colours and the level of detail with which a picture is drawn."""

    colours: Mapping[str, str]
    """The theme's colours, by name."""
    background: str
    has_buttons: bool = False
    is_legible: bool = True
    """False from far away, where only the shapes are drawn."""
    emphasis: Emphasis = field(default_factory=Emphasis)


def _button(placed: PlacedBox, style: Style) -> Iterator[Command]:
    left, top, width, height = toggle_area(placed)
    x = left + width / 2
    y = top + height / 2
    pen = Pen(style.colours["muted"])
    yield Rectangle((x - 6, y - 6, 12, 12), style.background, pen, 2)
    yield Line((x - 3, y), [[(x + 3, y)]], pen)
    if not placed.box.is_open:
        yield Line((x, y - 3), [[(x, y + 3)]], pen)


def _words(placed: PlacedBox, style: Style) -> Iterator[Command]:
    box, colours = placed.box, style.colours
    x, y, width, height = title_area(placed, box.can_toggle and style.has_buttons)
    if box.badge:
        yield Text((x, y, width, height), box.badge, colours["text"], at_right=True)
        width -= min(width / 2, text_width(box.badge, SMALL_PIXELS))
    yield Text((x, y, width, height), box.title, colours["text"], is_title=True)
    if box.subtitle:
        yield Text(line_area(placed, 0), box.subtitle, colours["muted"])
    for line, label in enumerate(box.labels, bool(box.subtitle)):
        x, y, width, height = line_area(placed, line)
        yield Rectangle((x, y + height / 2 - 2.6, 5.2, 5.2), ROLE_COLOURS[label.role], radius=2.6)
        ink = colours[LABEL_TONES.get(label.role, "muted")]
        yield Text((x + 10, y, width - 10, height), label.text, ink)


def _box(placed: PlacedBox, style: Style) -> Iterator[Command]:
    box, heats = placed.box, style.emphasis.heats
    heat = None if heats is None else round(heats.get(box.id, 0), 2)
    edge, fill = box_colours(box.role, bool(box.inside), heat, style.background)
    pen = Pen(edge, is_dashed=box.role == BoxRole.MORE)
    if flag := style.emphasis.flags.get(box.id):
        pen = Pen(style.colours[flag[0]], 2.4)
    if box.id == style.emphasis.selected:
        pen = Pen(style.colours["text"], 2.4)
    # A stack of cards says at a glance that a block repeats.
    shifts = (6, 3, 0) if box.repeats > 1 and not box.inside else (0,)
    for shift in shifts:
        area = (placed.x + shift, placed.y + shift, placed.width, placed.height)
        yield Rectangle(area, fill, pen, corner_radius(placed))
    if style.is_legible:
        yield from _words(placed, style)
    if style.is_legible and flag:
        width = text_width(flag[1], SMALL_PIXELS) + 12
        left, top = placed.x + placed.width - width + 8, placed.y - 11
        yield Rectangle((left, top, width, 16), style.colours[flag[0]], radius=8)
        yield Text((left + 6, top, width - 6, 16), flag[1], style.background)
    if style.is_legible and style.has_buttons and box.can_toggle:
        yield from _button(placed, style)


def _arrow(placed: PlacedArrow, style: Style) -> Iterator[Command]:
    arrow = placed.arrow
    pen = Pen(ROLE_COLOURS[BoxRole.SLOT if arrow.dashed else BoxRole.NEUTRAL], 1.2, arrow.dashed)
    if not arrow.dashed and (tone := style.emphasis.arrows.get((arrow.source, arrow.target))):
        pen = Pen(style.colours[tone], 2)
    yield Line(placed.points[0], list(arrow_pieces(placed)), pen)
    if style.is_legible:
        yield Polygon(arrow_head(placed), pen.colour)


def _label(placed: PlacedArrow, style: Style) -> Iterator[Command]:
    if not placed.label_box or not style.is_legible:
        return
    (x, y, room, height), text = placed.label_box, placed.arrow.label
    if not placed.sideways:  # Other arrows may pass behind it.
        width = min(room, 0.9 * text_width(text, SMALL_PIXELS))
        yield Rectangle((x, y + 2, width, height - 4), style.background, opacity=0.85)
    yield Text(placed.label_box, text, style.colours["muted"], at_right=placed.sideways)


def drawing_commands(
    boxes: Iterable[PlacedBox], arrows: Iterable[PlacedArrow], style: Style
) -> Iterator[Command]:
    """Yield the commands from back to front: open boxes, arrows, labels, closed boxes."""
    boxes, arrows = list(boxes), list(arrows)
    for frame in sorted((b for b in boxes if b.box.inside), key=lambda placed: placed.depth):
        yield from _box(frame, style)
    for arrow in arrows:
        yield from _arrow(arrow, style)
    for arrow in arrows:
        yield from _label(arrow, style)
    for closed in (placed for placed in boxes if not placed.box.inside):
        yield from _box(closed, style)
