"""A model is read part by part, so that damage to one part spares the others."""

from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar

from savedmodel_explorer.errors import ExplorerError

T = TypeVar("T")


class Part(StrEnum):
    """A piece of a model that is read, and can be damaged, by itself.

    The parts that are files of their own are named by their path in an export.
    """

    GRAPH = "graph"
    TENSORS = "tensors"
    OBJECTS = "objects"
    CARD = "card"
    FINGERPRINT = "fingerprint.pb"
    KERAS_METADATA = "keras_metadata.pb"
    DEBUG_INFO = "debug/saved_model_debug_info.pb"


class Salvaged(NamedTuple, Generic[T]):
    """What could be read of a part, with the reason if that is not all of it."""

    value: T | None = None
    damage: ExplorerError | None = None
