"""Define the colours and text positions of pictures, for the screen and for files alike."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from savedmodel_explorer.analysis.pictures.diagram import BoxRole
from savedmodel_explorer.analysis.pictures.layout import (
    PADDING,
    SMALL_LINE,
    TITLE_LINE,
    TOGGLE_WIDTH,
    Picture,
    PlacedArrow,
    PlacedBox,
    Point,
)

# The families from CONVOLUTION to MERGE take the colours of Okabe and Ito, which stay apart in
# colour blindness. Their yellow is darkened here.
ROLE_COLOURS = {
    BoxRole.NEUTRAL: "#8a939d",
    BoxRole.VARIABLE: "#3584e4",
    BoxRole.OPTIMIZER: "#e0454f",
    BoxRole.SLOT: "#ee8a1d",
    BoxRole.SCOPE: "#6f86a8",
    BoxRole.CALL: "#9a62dd",
    BoxRole.PORT: "#8a939d",
    BoxRole.CONSTANT: "#8a939d",
    BoxRole.MORE: "#8a939d",
    BoxRole.CONVOLUTION: "#0072b2",
    BoxRole.DENSE: "#56b4e9",
    BoxRole.SEQUENCE: "#cc79a7",
    BoxRole.EMBEDDING: "#d8ca2a",
    BoxRole.NORMALIZATION: "#009e73",
    BoxRole.ACTIVATION: "#e69f00",
    BoxRole.MERGE: "#d55e00",
    BoxRole.SHAPE: "#77808b",
    BoxRole.ARITHMETIC: "#a6845c",
    BoxRole.BLOCK: "#7d6fc0",
}
HEAT_COLOUR = "#d55e00"
LABEL_TONES = {BoxRole.VARIABLE: "link", BoxRole.CALL: "value"}
"""By a label's role, the name of the theme's colour for its text. Other labels are muted."""
_ROLES = list(BoxRole)
_LAYER_FAMILIES = _ROLES[_ROLES.index(BoxRole.CONVOLUTION) :]
"""The roles that stand for a family of layers, which `BoxRole` lists last."""
_OTHER_NAMES = {
    BoxRole.VARIABLE: "variable",
    BoxRole.OPTIMIZER: "optimizer",
    BoxRole.SLOT: "slot variable",
    BoxRole.SCOPE: "name scope",
    BoxRole.CALL: "call",
}
_FULL_HEAT_SHARE = 0.6
"""The share of `HEAT_COLOUR` in the fill of the hottest box."""
_FAINT_SHARE, _USUAL_SHARE, _STRONG_SHARE = 0.05, 0.15, 0.26
"""The share of a role's colour in a box's fill. The rest is the background."""
_TOP_PADDING = 0.6 * PADDING
_ARROW_HEAD_LENGTH = 7
_ARROW_HEAD_HALF_WIDTH = 3.5
Area = tuple[float, float, float, float]
"""A rectangle as its left, top, width and height."""


def blend(over: str, under: str, share: float) -> str:
    """Mix two #rrggbb colours, taking `share` of the first."""
    channels = zip(bytes.fromhex(over[1:]), bytes.fromhex(under[1:]), strict=True)
    mixed = bytes(round(upper * share + lower * (1 - share)) for upper, lower in channels)
    return "#" + mixed.hex()


@lru_cache(1024)
def box_colours(
    role: BoxRole, is_open: bool, heat: float | None, background: str
) -> tuple[str, str]:
    """Give the colours of a box's outline and of its fill, by its heat or else by its role."""
    if heat is not None:
        edge = HEAT_COLOUR if heat else ROLE_COLOURS[BoxRole.NEUTRAL]
        return edge, blend(HEAT_COLOUR, background, _FULL_HEAT_SHARE * heat)
    if is_open or role == BoxRole.PORT:
        share = _FAINT_SHARE
    elif role in _LAYER_FAMILIES:
        share = _STRONG_SHARE
    else:
        share = _USUAL_SHARE
    return ROLE_COLOURS[role], blend(ROLE_COLOURS[role], background, share)


def legend_of(picture: Picture) -> dict[BoxRole, str]:
    """Return the legend's name for each role that occurs in the picture."""
    present = {placed.box.role for placed in picture.boxes}
    names = {role: role.value for role in _LAYER_FAMILIES} | _OTHER_NAMES
    return {role: name for role, name in names.items() if role in present}


def corner_radius(placed: PlacedBox) -> float:
    """Return how round a box's corners are. Inputs and outputs are the roundest."""
    return 14 if placed.box.role == BoxRole.PORT else 5


def title_area(placed: PlacedBox, has_button: bool) -> Area:
    """Return the area of a box's title, which leaves room for a button if there is one."""
    width = placed.width - 2 * PADDING - (TOGGLE_WIDTH if has_button else 0)
    return placed.x + PADDING, placed.y + _TOP_PADDING, width, TITLE_LINE


def toggle_area(placed: PlacedBox) -> Area:
    """Return the area of the button that opens or closes a box, at its top right."""
    left = placed.x + placed.width - TOGGLE_WIDTH - PADDING / 2
    return left, placed.y + _TOP_PADDING, TOGGLE_WIDTH, TITLE_LINE


def line_area(placed: PlacedBox, line: int) -> Area:
    """Return the area of one line below a box's title.

    The lines below the title are the subtitle, if there is one, and then the labels.
    """
    top = placed.y + _TOP_PADDING + TITLE_LINE + line * SMALL_LINE
    return placed.x + PADDING, top, placed.width - 2 * PADDING, SMALL_LINE


def arrow_pieces(placed: PlacedArrow) -> Iterator[list[Point]]:
    """Yield an arrow's pieces, which are straight and curved by turns.

    A piece is the end of a line, or the two handles and the end of a curve.
    """
    for number, ((start_x, start_y), (end_x, end_y)) in enumerate(pairwise(placed.points)):
        is_straight = number % 2 == 0
        if is_straight:
            yield [(end_x, end_y)]
        elif placed.sideways:
            middle_x = (start_x + end_x) / 2
            yield [(middle_x, start_y), (middle_x, end_y), (end_x, end_y)]
        else:
            middle_y = (start_y + end_y) / 2
            yield [(start_x, middle_y), (end_x, middle_y), (end_x, end_y)]


def arrow_head(placed: PlacedArrow) -> list[Point]:
    """Return the three corners of the triangle at an arrow's end, tip first."""
    x, y = placed.points[-1]
    start_x, start_y = placed.points[0]
    length, half_width = _ARROW_HEAD_LENGTH, _ARROW_HEAD_HALF_WIDTH
    if placed.sideways:
        base_x = x - length if x > start_x else x + length
        return [(x, y), (base_x, y - half_width), (base_x, y + half_width)]
    base_y = y - length if y > start_y else y + length
    return [(x, y), (x - half_width, base_y), (x + half_width, base_y)]
