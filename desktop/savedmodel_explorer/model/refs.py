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
    node: int


@dataclass(frozen=True, slots=True)
class TensorRef:
    key: str


@dataclass(frozen=True, slots=True)
class SignatureRef:
    key: str


@dataclass(frozen=True, slots=True)
class FunctionRef:
    name: str


@dataclass(frozen=True, slots=True)
class OpRef:
    function: str
    name: str


@dataclass(frozen=True, slots=True)
class LayerRef:
    path: tuple[str, ...]
    """It holds the names of the layers around this one, and then its own."""
    through: str = ""
    """In a block of layers, this names the last, and the path leads to the first."""


@dataclass(frozen=True, slots=True)
class FileRef:
    path: Path


@dataclass(frozen=True, slots=True)
class TokenRef:
    vocabulary: int
    """It is a place in the document's list of vocabularies."""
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
