"""A picture becomes SVG here, with a legend and without buttons."""

from collections.abc import Iterable, Iterator

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.pictures.diagram import BoxRole
from savedmodel_explorer.analysis.pictures.layout import (
    SMALL_LINE,
    SMALL_PIXELS,
    TITLE_PIXELS,
    Picture,
    PlacedArrow,
    PlacedBox,
    Point,
    text_width,
)
from savedmodel_explorer.presentation.markup import LIGHT, Html, tag
from savedmodel_explorer.presentation.picture_style import (
    CHIP_TONES,
    ROLE_COLOURS,
    Area,
    arrow_head,
    arrow_pieces,
    box_colours,
    corner_radius,
    legend_of,
    line_area,
    title_area,
)
from savedmodel_explorer.text import shorten_middle

_MARGIN = 24
_BACKGROUND = "#ffffff"
_LEGEND_WIDTH = 170


def _shape(name: str, *content: str, **attributes: object) -> Html:
    written = {
        key.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
        for key, value in attributes.items()
    }
    return tag(name, *content, **written)


def _text(area: Area, text: str, ink: str, is_title: bool = False, at_end: bool = False) -> Html:
    x, y, width, height = area
    pixels, shown = TITLE_PIXELS if is_title else SMALL_PIXELS, shorten_middle(text, 44)
    while len(shown) > 3 and text_width(shown, pixels, is_title) > width + 6:
        shown = shorten_middle(text, len(shown) - 1)
    return _shape(
        "text",
        shown,
        x=float(x + width * at_end),
        y=y + height / 2 + 0.35 * pixels,
        fill=LIGHT[ink],
        font_size=pixels,
        font_weight="bold" if is_title else "normal",
        text_anchor="end" if at_end else "start",
    )


def _box(placed: PlacedBox) -> Iterator[Html]:
    box = placed.box
    edge, fill = box_colours(box.role, bool(box.inside), None, _BACKGROUND)
    place = {"x": placed.x, "y": placed.y, "width": placed.width, "height": placed.height}
    yield _shape(
        "rect", **place, rx=corner_radius(placed), fill=fill, stroke=edge, stroke_width=1.2
    )
    yield _text(title_area(placed, False), box.title, "text", is_title=True)
    if box.badge:
        yield _text(title_area(placed, False), box.badge, "text", at_end=True)
    lines = [(box.subtitle, "muted")] if box.subtitle else []
    lines += [(chip.text, CHIP_TONES.get(chip.role, "muted")) for chip in box.chips]
    for line, (text, ink) in enumerate(lines):
        yield _text(line_area(placed, line), text, ink)


def _points(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _arrow(placed: PlacedArrow) -> Iterator[Html]:
    ink = ROLE_COLOURS[BoxRole.SLOT if placed.arrow.dashed else BoxRole.NEUTRAL]
    pieces = (f"{'C' if piece[1:] else 'L'}{_points(piece)}" for piece in arrow_pieces(placed))
    path = f"M{_points(placed.points[:1])} {' '.join(pieces)}"
    dashes = "5,3" if placed.arrow.dashed else "none"
    yield _shape("path", d=path, fill="none", stroke=ink, stroke_width=1.2, stroke_dasharray=dashes)
    yield _shape("polygon", points=_points(arrow_head(placed)), fill=ink)


def _label(placed: PlacedArrow) -> Iterator[Html]:
    if not placed.label_box:
        return
    (x, y, room, height), text = placed.label_box, placed.arrow.label
    if not placed.sideways:  # Arrows may pass behind it.
        width = float(min(room, text_width(text, SMALL_PIXELS, False)))
        veil = {"fill": _BACKGROUND, "fill_opacity": "0.85"}
        yield _shape("rect", x=x, y=y + 2, width=width, height=height - 4, **veil)
    yield _text(placed.label_box, text, "muted", at_end=placed.sideways)


def _legend(picture: Picture) -> Iterator[Html]:
    left = picture.width + _MARGIN
    for line, (role, name) in enumerate(legend_of(picture).items()):
        edge, fill = box_colours(role, False, None, _BACKGROUND)
        yield _shape("rect", x=left, y=line * 20 + 2, width=12, height=12, fill=fill, stroke=edge)
        yield _text((left + 18, line * 20, _LEGEND_WIDTH, SMALL_LINE), name, "muted")


def as_svg(picture: Picture) -> Html:
    legend = list(_legend(picture))
    width = round(picture.width + 2 * _MARGIN + (_LEGEND_WIDTH if legend else 0))
    height = round(max(picture.height, 10 * len(legend)) + 2 * _MARGIN)
    frames = sorted(
        (placed for placed in picture.boxes if placed.box.inside), key=lambda p: p.depth
    )
    return _shape(
        "svg",
        _shape("rect", x=-_MARGIN, y=-_MARGIN, width=width, height=height, fill=_BACKGROUND),
        *(part for placed in frames for part in _box(placed)),
        *(part for placed in jobs.each(picture.arrows) for part in _arrow(placed)),
        *(part for placed in picture.arrows for part in _label(placed)),
        *(part for placed in picture.boxes if not placed.box.inside for part in _box(placed)),
        *legend,
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"{-_MARGIN} {-_MARGIN} {width} {height}",
        font_family="sans-serif",
    )
