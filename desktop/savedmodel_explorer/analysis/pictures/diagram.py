"""A diagram is a picture before it has any geometry."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from savedmodel_explorer.model.network.layer import Layer
from savedmodel_explorer.model.refs import Ref


class BoxRole(StrEnum):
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
    INPUT = "input"
    OUTPUT = "output"


class StepIn(NamedTuple):
    """Show the function that the op in a box calls."""

    box: str
    function: str


class Chip(NamedTuple):
    """A line inside a box that links somewhere of its own."""

    text: str
    role: BoxRole
    target: Ref | StepIn | None


@dataclass
class Box:
    id: str
    title: str
    subtitle: str = ""
    role: BoxRole = BoxRole.NEUTRAL
    ref: Ref | None = None
    chips: list[Chip] = field(default_factory=list)
    can_toggle: bool = False
    is_open: bool = False
    inside: "Diagram | None" = None
    tooltip: str = ""
    badge: str = ""
    """It stands at the right of the title."""
    repeats: int = 1
    """The box stands for so many equal blocks."""
    side: Side | None = None
    """This is set for an input or an output of the whole picture."""
    layers: Sequence[Layer] = ()
    """An overlay colours the box by these."""


@dataclass
class Arrow:
    source: str
    target: str
    label: str = ""
    dashed: bool = False


@dataclass
class Diagram:
    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    sideways: bool = False
    """Left to right, with a label on each arrow; else downwards, with one for each source."""
