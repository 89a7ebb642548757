"""Describe a picture as boxes and arrows, before it has any geometry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from savedmodel_explorer.model.network.layer import Layer
from savedmodel_explorer.model.refs import Ref


class BoxRole(StrEnum):
    """The kind of thing that a box or a label shows, which decides its colour."""

    NEUTRAL = "neutral"
    VARIABLE = "variable"
    OPTIMIZER = "optimizer"
    SLOT = "slot"
    SCOPE = "scope"
    CALL = "call"
    PORT = "port"
    CONSTANT = "constant"
    MORE = "more"
    CONVOLUTION = "convolution"
    DENSE = "dense"
    SEQUENCE = "attention or recurrent"
    EMBEDDING = "embedding or lookup"
    NORMALIZATION = "normalization"
    ACTIVATION = "activation or dropout"
    MERGE = "merge"
    SHAPE = "pooling or shape"
    ARITHMETIC = "arithmetic"
    BLOCK = "block of layers"


class Side(StrEnum):
    """The end of the whole picture at which a port stands."""

    INPUT = "input"
    OUTPUT = "output"


class StepIn(NamedTuple):
    """A link to the function that the op in a box calls."""

    box: str
    function: str


class BoxLabel(NamedTuple):
    """A line inside a box that links somewhere of its own."""

    text: str
    role: BoxRole
    target: Ref | StepIn | None


@dataclass
class Box:
    """One node of a diagram, which may hold a diagram of its own when it is open."""

    id: str
    title: str
    subtitle: str = ""
    role: BoxRole = BoxRole.NEUTRAL
    ref: Ref | None = None
    labels: list[BoxLabel] = field(default_factory=list)
    can_toggle: bool = False
    is_open: bool = False
    inside: "Diagram | None" = None
    tooltip: str = ""
    badge: str = ""
    """A short text at the right of the title."""
    repeats: int = 1
    """The number of equal blocks that the box stands for."""
    side: Side | None = None
    """The side of an input or an output of the whole picture, and None for other boxes."""
    layers: Sequence[Layer] = ()
    """The layers by which an overlay colours the box."""


@dataclass
class Arrow:
    """An edge between two boxes, which are named by their ids."""

    source: str
    target: str
    label: str = ""
    dashed: bool = False


@dataclass
class Diagram:
    """The boxes and arrows of one level of a picture, without positions."""

    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    sideways: bool = False
    """Whether it runs from left to right, with labels at the arrows' right ends.

    Otherwise it runs downwards, with labels at their upper ends.
    """


def is_open_after_toggles(box_id: str, toggled: Mapping[str, int], open_at_first: bool) -> bool:
    """Say whether a box is open. `toggled` counts the times that each was opened or closed."""
    is_flipped = toggled.get(box_id, 0) % 2 == 1
    return not open_at_first if is_flipped else open_at_first
