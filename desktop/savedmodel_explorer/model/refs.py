"""A ref names each thing in a document that can be selected or linked to."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

TOP_LEVEL = ""
"""Stands for the top-level graph wherever a function's name is expected."""


@dataclass(frozen=True, slots=True)
class ModelRef:
    """A reference to the document as a whole."""


@dataclass(frozen=True, slots=True)
class ObjectRef:
    """A reference to a node of the object graph."""

    node: int


@dataclass(frozen=True, slots=True)
class TensorRef:
    """A reference to a stored tensor, by its key."""

    key: str


@dataclass(frozen=True, slots=True)
class SignatureRef:
    """A reference to a signature of the chosen meta graph."""

    key: str


@dataclass(frozen=True, slots=True)
class FunctionRef:
    """A reference to a function of the graph's library."""

    name: str


@dataclass(frozen=True, slots=True)
class OpRef:
    """A reference to an op in a function, or in the TOP_LEVEL graph."""

    function: str
    name: str


@dataclass(frozen=True, slots=True)
class LayerRef:
    """A reference to a layer of the network, or to a block of layers."""

    path: tuple[str, ...]
    """The names of the layers around this one, and then its own."""
    through: str = ""
    """The name of a block's last layer. The path then leads to the block's first layer."""


@dataclass(frozen=True, slots=True)
class FileRef:
    """A reference to one of the model's files."""

    path: Path


@dataclass(frozen=True, slots=True)
class TokenRef:
    """A reference to a vocabulary, or to one id in it."""

    vocabulary: int
    """A position in the document's list of vocabularies."""
    id: int | None = None


@dataclass(frozen=True, slots=True)
class EdgeRef:
    """A reference to a tensor between two boxes of a picture, each with its title."""

    source: "tuple[str, Ref | None]"
    target: "tuple[str, Ref | None]"
    type_text: str


Ref = (
    EdgeRef
    | TokenRef
    | ModelRef
    | ObjectRef
    | TensorRef
    | SignatureRef
    | FunctionRef
    | OpRef
    | LayerRef
    | FileRef
)


class InPanel(NamedTuple):
    """A link that also says which panel should explain its target."""

    ref: Ref
    panel: str
