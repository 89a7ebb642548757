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

# The families take the colours of Okabe and Ito, which stay apart in colour blindness.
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
_FAMILIES = list(BoxRole)[list(BoxRole).index(BoxRole.CONVOLUTION) :]
_OTHER_NAMES = {
    BoxRole.VARIABLE: "variable",
    BoxRole.OPTIMIZER: "optimizer",
    BoxRole.SLOT: "slot variable",
    BoxRole.SCOPE: "name scope",
    BoxRole.CALL: "call",
}
Area = tuple[float, float, float, float]


def blend(over: str, under: str, share: float) -> str:
    """Mix two #rrggbb colours, taking `share` of the first."""
    pairs = zip(bytes.fromhex(over[1:]), bytes.fromhex(under[1:]), strict=True)
    return "#" + bytes(round(a * share + b * (1 - share)) for a, b in pairs).hex()


@lru_cache(1024)
def box_colours(
    role: BoxRole, is_open: bool, heat: float | None, background: str
) -> tuple[str, str]:
    """Give the colours of the edge and of the fill."""
    if heat is not None:
        edge = HEAT_COLOUR if heat else ROLE_COLOURS[BoxRole.NEUTRAL]
        return edge, blend(HEAT_COLOUR, background, 0.6 * heat)
    if is_open or role == BoxRole.PORT:
        share = 0.05
    elif role in _FAMILIES:
        share = 0.26
    else:
        share = 0.15
    return ROLE_COLOURS[role], blend(ROLE_COLOURS[role], background, share)


def legend_of(picture: Picture) -> dict[BoxRole, str]:
    """Name only the colours that the picture has."""
    present = {placed.box.role for placed in picture.boxes}
    names = {role: role.value for role in _FAMILIES} | _OTHER_NAMES
    return {role: name for role, name in names.items() if role in present}


def corner_radius(placed: PlacedBox) -> float:
    """Return how round a box's corners are. Inputs and outputs are the roundest."""
    return 14 if placed.box.role == BoxRole.PORT else 5


def title_area(placed: PlacedBox, has_button: bool) -> Area:
    """Return the area of a box's title, which leaves room for a button if there is one."""
    width = placed.width - 2 * PADDING - (TOGGLE_WIDTH if has_button else 0)
    return placed.x + PADDING, placed.y + 0.6 * PADDING, width, TITLE_LINE


def toggle_area(placed: PlacedBox) -> Area:
    """Return the area of the button that opens or closes a box, at its top right."""
    left = placed.x + placed.width - TOGGLE_WIDTH - PADDING / 2
    return left, placed.y + 0.6 * PADDING, TOGGLE_WIDTH, TITLE_LINE


def line_area(placed: PlacedBox, line: int) -> Area:
    """Return the area of one line below a box's title.

    The lines below the title are the subtitle, if there is one, and then the labels.
    """
    top = placed.y + 0.6 * PADDING + TITLE_LINE + line * SMALL_LINE
    return placed.x + PADDING, top, placed.width - 2 * PADDING, SMALL_LINE


def arrow_pieces(placed: PlacedArrow) -> Iterator[list[Point]]:
    """Yield an arrow's pieces, which are straight and curved by turns.

    A piece is the end of a line, or the two handles and the end of a curve.
    """
    for number, ((ax, ay), (bx, by)) in enumerate(pairwise(placed.points)):
        x, y = (ax + bx) / 2, (ay + by) / 2
        handles = [(x, ay), (x, by)] if placed.sideways else [(ax, y), (bx, y)]
        yield [*handles, (bx, by)] if number % 2 else [(bx, by)]


def arrow_head(placed: PlacedArrow) -> list[Point]:
    """Return the three corners of the triangle at an arrow's end, tip first."""
    x, y = placed.points[-1]
    axis = 0 if placed.sideways else 1
    back = -7 if placed.points[-1][axis] > placed.points[0][axis] else 7
    wings = [(x + back, y + s) if placed.sideways else (x + s, y + back) for s in (-3.5, 3.5)]
    return [(x, y), *wings]


AUTOMATIC, SEQUENTIAL, DIVERGING = "Colours by sign", "Violet to yellow", "Blue to red"
COLOUR_MAPS = {
    SEQUENTIAL: ["#3b1460", "#2d6f8e", "#35b779", "#fbe723"],
    DIVERGING: ["#1f5fb8", "#f4f4f4", "#c5283a"],
    "Black to white": ["#000000", "#ffffff"],
}
