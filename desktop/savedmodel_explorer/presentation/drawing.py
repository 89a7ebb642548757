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

# All lengths are in the picture's pixels.
_LINE_WIDTH = 1.2
_EMPHASIZED_ARROW_WIDTH = 2
_EMPHASIZED_OUTLINE_WIDTH = 2.4
_BUTTON_SIDE = 12
_SIGN_ARM = 3
"""Half the length of a stroke in a button's plus or minus sign."""
_DOT_RADIUS = 2.6
_LABEL_INDENT = 10
_CARD_SHIFTS = (6, 3, 0)
"""The offsets of the cards in the stack that stands for a repeated block, from back to front."""
_FLAG_HEIGHT = 16
_FLAG_PADDING = 6
_FLAG_OVERHANG, _FLAG_RISE = 8, 11
"""How far a flag sticks out of its box, to the right and at the top."""


class Pen(NamedTuple):
    """The look of a line or an outline."""

    colour: str
    width: float = _LINE_WIDTH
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
    """By box id, how strongly an overlay colours the box, or None if there is no overlay."""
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


def _draw_toggle_button(placed: PlacedBox, style: Style) -> Iterator[Command]:
    """Draw a small square with a minus sign for an open box, or a plus sign for a closed one."""
    left, top, width, height = toggle_area(placed)
    x = left + width / 2
    y = top + height / 2
    pen = Pen(style.colours["muted"])
    square = (x - _BUTTON_SIDE / 2, y - _BUTTON_SIDE / 2, _BUTTON_SIDE, _BUTTON_SIDE)
    yield Rectangle(square, style.background, pen, radius=2)
    yield Line((x - _SIGN_ARM, y), [[(x + _SIGN_ARM, y)]], pen)
    if not placed.box.is_open:
        yield Line((x, y - _SIGN_ARM), [[(x, y + _SIGN_ARM)]], pen)


def _draw_box_text(placed: PlacedBox, style: Style) -> Iterator[Command]:
    box, colours = placed.box, style.colours
    x, y, width, height = title_area(placed, box.can_toggle and style.has_buttons)
    if box.badge:
        yield Text((x, y, width, height), box.badge, colours["text"], at_right=True)
        # The title makes room for the badge, but keeps at least half of the line.
        width -= min(width / 2, text_width(box.badge, SMALL_PIXELS))
    yield Text((x, y, width, height), box.title, colours["text"], is_title=True)
    if box.subtitle:
        yield Text(line_area(placed, 0), box.subtitle, colours["muted"])
    first_label_line = 1 if box.subtitle else 0
    for line, label in enumerate(box.labels, first_label_line):
        x, y, width, height = line_area(placed, line)
        dot = (x, y + height / 2 - _DOT_RADIUS, 2 * _DOT_RADIUS, 2 * _DOT_RADIUS)
        yield Rectangle(dot, ROLE_COLOURS[label.role], radius=_DOT_RADIUS)
        ink = colours[LABEL_TONES.get(label.role, "muted")]
        yield Text((x + _LABEL_INDENT, y, width - _LABEL_INDENT, height), label.text, ink)


def _draw_flag(placed: PlacedBox, flag: tuple[str, str], style: Style) -> Iterator[Command]:
    """Draw a flag's words in a coloured pill over the top right corner of a box."""
    colour_name, words = flag
    width = text_width(words, SMALL_PIXELS) + 2 * _FLAG_PADDING
    left = placed.x + placed.width - width + _FLAG_OVERHANG
    top = placed.y - _FLAG_RISE
    pill = (left, top, width, _FLAG_HEIGHT)
    # The text may run into the right padding before it is cut, as its width is only an estimate.
    text_area = (left + _FLAG_PADDING, top, width - _FLAG_PADDING, _FLAG_HEIGHT)
    yield Rectangle(pill, style.colours[colour_name], radius=_FLAG_HEIGHT // 2)
    yield Text(text_area, words, style.background)


def _draw_box(placed: PlacedBox, style: Style) -> Iterator[Command]:
    box, heats = placed.box, style.emphasis.heats
    # Rounding lets boxes of nearly the same heat share an answer in the cache of `box_colours`.
    heat = None if heats is None else round(heats.get(box.id, 0), 2)
    edge, fill = box_colours(box.role, bool(box.inside), heat, style.background)
    pen = Pen(edge, is_dashed=box.role == BoxRole.MORE)
    if flag := style.emphasis.flags.get(box.id):
        colour_name, _ = flag
        pen = Pen(style.colours[colour_name], _EMPHASIZED_OUTLINE_WIDTH)
    if box.id == style.emphasis.selected:
        pen = Pen(style.colours["text"], _EMPHASIZED_OUTLINE_WIDTH)
    # A stack of cards says at a glance that a block repeats.
    shifts = _CARD_SHIFTS if box.repeats > 1 and not box.inside else (0,)
    for shift in shifts:
        area = (placed.x + shift, placed.y + shift, placed.width, placed.height)
        yield Rectangle(area, fill, pen, corner_radius(placed))
    if not style.is_legible:
        return
    yield from _draw_box_text(placed, style)
    if flag:
        yield from _draw_flag(placed, flag, style)
    if style.has_buttons and box.can_toggle:
        yield from _draw_toggle_button(placed, style)


def _draw_arrow(placed: PlacedArrow, style: Style) -> Iterator[Command]:
    arrow = placed.arrow
    # Only the arrows to slot variables are dashed, and they keep that colour under any emphasis.
    role = BoxRole.SLOT if arrow.dashed else BoxRole.NEUTRAL
    pen = Pen(ROLE_COLOURS[role], _LINE_WIDTH, arrow.dashed)
    if not arrow.dashed and (tone := style.emphasis.arrows.get((arrow.source, arrow.target))):
        pen = Pen(style.colours[tone], _EMPHASIZED_ARROW_WIDTH)
    yield Line(placed.points[0], list(arrow_pieces(placed)), pen)
    if style.is_legible:
        yield Polygon(arrow_head(placed), pen.colour)


def _draw_arrow_label(placed: PlacedArrow, style: Style) -> Iterator[Command]:
    if not placed.label_box or not style.is_legible:
        return
    x, y, room, height = placed.label_box
    text = placed.arrow.label
    # A backdrop keeps the label legible where other arrows cross it. A sideways picture goes
    # without, and its layout widens the gap between boxes for the label.
    if not placed.sideways:
        # The estimate of a text's width is generous, so the backdrop takes a little less.
        width = min(room, 0.9 * text_width(text, SMALL_PIXELS))
        yield Rectangle((x, y + 2, width, height - 4), style.background, opacity=0.85)
    yield Text(placed.label_box, text, style.colours["muted"], at_right=placed.sideways)


def drawing_commands(
    boxes: Iterable[PlacedBox], arrows: Iterable[PlacedArrow], style: Style
) -> Iterator[Command]:
    """Yield the commands from back to front: open boxes, arrows, labels, closed boxes."""
    boxes, arrows = list(boxes), list(arrows)
    open_boxes = [placed for placed in boxes if placed.box.inside]
    for placed in sorted(open_boxes, key=lambda placed: placed.depth):
        yield from _draw_box(placed, style)
    for arrow in arrows:
        yield from _draw_arrow(arrow, style)
    for arrow in arrows:
        yield from _draw_arrow_label(arrow, style)
    for placed in boxes:
        if not placed.box.inside:
            yield from _draw_box(placed, style)
