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


def _element(name: str, *content: str, **attributes: object) -> Html:
    written = {
        key.replace("_", "-"): f"{value:.2f}" if isinstance(value, float) else str(value)
        for key, value in attributes.items()
    }
    return tag(name, *content, **written)


def _points(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _stroke(pen: Pen | None) -> dict[str, object]:
    if pen is None:
        return {}
    dashes = {"stroke_dasharray": "5,3"} if pen.is_dashed else {}
    return {"stroke": pen.colour, "stroke_width": pen.width, **dashes}


def _text(command: Text) -> Html:
    x, y, width, height = command.area
    shown = shorten_middle(command.text, 44)
    while len(shown) > 3 and text_width(shown, command.pixels, command.is_title) > width + 6:
        shown = shorten_middle(command.text, len(shown) - 1)
    return _element(
        "text",
        shown,
        x=x + width if command.at_right else x,
        y=y + height / 2 + 0.35 * command.pixels,
        fill=command.colour,
        font_size=command.pixels,
        font_weight="bold" if command.is_title else "normal",
        text_anchor="end" if command.at_right else "start",
    )


def _write_command(command: Command) -> Html:
    match command:
        case Rectangle((x, y, width, height), fill, pen, radius, opacity):
            look = {"rx": radius, "fill": fill, "fill_opacity": opacity, **_stroke(pen)}
            return _element("rect", x=x, y=y, width=width, height=height, **look)
        case Line(start, pieces, pen):
            steps = " ".join(f"{'C' if piece[1:] else 'L'}{_points(piece)}" for piece in pieces)
            return _element("path", d=f"M{_points([start])} {steps}", fill="none", **_stroke(pen))
        case Polygon(points, fill):
            return _element("polygon", points=_points(points), fill=fill)
        case Text():
            return _text(command)
    raise TypeError(command)


def _legend(picture: Picture) -> Iterator[Command]:
    left = picture.width + _MARGIN
    for line, (role, name) in enumerate(legend_of(picture).items()):
        edge, fill = box_colours(role, False, None, _BACKGROUND)
        yield Rectangle((left, line * _LEGEND_LINE + 2, 12, 12), fill, Pen(edge, 1))
        yield Text(
            (left + 18, line * _LEGEND_LINE, _LEGEND_WIDTH, SMALL_LINE), name, LIGHT["muted"]
        )


def as_svg(picture: Picture) -> Html:
    """Render a whole picture as one SVG element, in light colours with a legend at its right."""
    entries = len(legend_of(picture))
    width = round(picture.width + 2 * _MARGIN + (_LEGEND_WIDTH if entries else 0))
    height = round(max(picture.height, _LEGEND_LINE * entries) + 2 * _MARGIN)
    commands = [
        Rectangle((-_MARGIN, -_MARGIN, width, height), _BACKGROUND),
        *drawing_commands(picture.boxes, picture.arrows, Style(LIGHT, _BACKGROUND)),
        *_legend(picture),
    ]
    return _element(
        "svg",
        *map(_write_command, jobs.each(commands)),
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"{-_MARGIN} {-_MARGIN} {width} {height}",
        font_family="sans-serif",
    )
