"""Write a picture as SVG, with a legend and without buttons."""

from collections.abc import Iterable, Iterator

from savedmodel_explorer.analysis.pictures.layout import SMALL_LINE, Picture, Point, text_width
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import shorten_middle
from savedmodel_explorer.presentation.drawing import (
    Command,
    Line,
    Pen,
    Polygon,
    Rectangle,
    Style,
    Text,
    drawing_commands,
)
from savedmodel_explorer.presentation.markup import LIGHT, Html, tag
from savedmodel_explorer.presentation.picture_style import box_colours, legend_of

_MARGIN = 24
_BACKGROUND = "#ffffff"
_LEGEND_WIDTH = 170
_LEGEND_LINE = 20
_SWATCH_SIDE = 12
_SWATCH_GAP = 6
_LONGEST_TEXT = 44
"""A text is first cut to this many characters, and then one at a time until it fits its area."""
_SHORTEST_CUT_TEXT = 3
_OVERHANG = 6
"""The pixels by which a text's estimated width may exceed its area before the text is cut."""
_BASELINE_DROP = 0.35
"""How far the baseline lies below the middle of a line, as a share of the font's size."""


def _element(name: str, *content: str, **attributes: object) -> Html:
    """Build an SVG element. An underscore in an attribute's name stands for a hyphen."""
    written = {
        key.replace("_", "-"): f"{value:.2f}" if isinstance(value, float) else str(value)
        for key, value in attributes.items()
    }
    return tag(name, *content, **written)


def _points_text(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _stroke_attributes(pen: Pen | None) -> dict[str, object]:
    if pen is None:
        return {}
    dashes = {"stroke_dasharray": "5,3"} if pen.is_dashed else {}
    return {"stroke": pen.colour, "stroke_width": pen.width, **dashes}


def _path_step(piece: list[Point]) -> str:
    """Write a piece of a line as SVG's "curve to" or "line to"."""
    is_curve = len(piece) > 1
    return f"{'C' if is_curve else 'L'}{_points_text(piece)}"


def _text_element(command: Text) -> Html:
    x, y, width, height = command.area
    shown = shorten_middle(command.text, _LONGEST_TEXT)
    while (
        len(shown) > _SHORTEST_CUT_TEXT
        and text_width(shown, command.pixels, command.is_title) > width + _OVERHANG
    ):
        shown = shorten_middle(command.text, len(shown) - 1)
    return _element(
        "text",
        shown,
        x=x + width if command.at_right else x,
        y=y + height / 2 + _BASELINE_DROP * command.pixels,
        fill=command.colour,
        font_size=command.pixels,
        font_weight="bold" if command.is_title else "normal",
        text_anchor="end" if command.at_right else "start",
    )


def _command_element(command: Command) -> Html:
    match command:
        case Rectangle((x, y, width, height), fill, pen, radius, opacity):
            look = {"rx": radius, "fill": fill, "fill_opacity": opacity, **_stroke_attributes(pen)}
            return _element("rect", x=x, y=y, width=width, height=height, **look)
        case Line(start, pieces, pen):
            steps = " ".join(map(_path_step, pieces))
            path = f"M{_points_text([start])} {steps}"
            return _element("path", d=path, fill="none", **_stroke_attributes(pen))
        case Polygon(points, fill):
            return _element("polygon", points=_points_text(points), fill=fill)
        case Text():
            return _text_element(command)
    raise TypeError(command)


def _legend_commands(picture: Picture) -> Iterator[Command]:
    left = picture.width + _MARGIN
    for line, (role, name) in enumerate(legend_of(picture).items()):
        edge, fill = box_colours(role, is_open=False, heat=None, background=_BACKGROUND)
        top = line * _LEGEND_LINE
        # The swatch is lowered to the middle of its line of text.
        swatch_area = (left, top + 2, _SWATCH_SIDE, _SWATCH_SIDE)
        name_area = (left + _SWATCH_SIDE + _SWATCH_GAP, top, _LEGEND_WIDTH, SMALL_LINE)
        yield Rectangle(swatch_area, fill, Pen(edge, width=1))
        yield Text(name_area, name, LIGHT["muted"])


def as_svg(picture: Picture) -> Html:
    """Render a whole picture as one SVG element, in light colours with a legend at its right."""
    entries = len(legend_of(picture))
    width = round(picture.width + 2 * _MARGIN + (_LEGEND_WIDTH if entries else 0))
    height = round(max(picture.height, _LEGEND_LINE * entries) + 2 * _MARGIN)
    commands = [
        Rectangle((-_MARGIN, -_MARGIN, width, height), _BACKGROUND),
        *drawing_commands(picture.boxes, picture.arrows, Style(LIGHT, _BACKGROUND)),
        *_legend_commands(picture),
    ]
    return _element(
        "svg",
        *map(_command_element, jobs.each(commands)),
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"{-_MARGIN} {-_MARGIN} {width} {height}",
        font_family="sans-serif",
    )
