"""Hold what is known of one converter and one model."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from savedmodel_explorer.model.refs import Ref


class Converter(StrEnum):
    """A tool that converts a model, named by the format that it writes."""

    TFLITE = "tflite"
    ONNX = "onnx"


TITLES = {Converter.TFLITE: "TFLite", Converter.ONNX: "ONNX"}
VERSIONS = {Converter.TFLITE: "TensorFlow 2.22", Converter.ONNX: "tf2onnx 1.17 at opset 15"}
"""The releases with which the rules and the tables of ops were tried."""


class Objection(NamedTuple):
    """A reason for which a converter fails, and the way around it."""

    why: str
    fix: str


class Obstacle(NamedTuple):
    """An objection to one op, with the layer that the op is in."""

    op: str
    layer: str | None
    why: str
    fix: str
    ref: Ref | None = None


@dataclass
class Conversion:
    """One converter's verdict on a model, with the code to run if nothing is in the way."""

    obstacles: list[Obstacle] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    """The things of which it cannot be told whether the converter takes them."""
    warnings: list[str] = field(default_factory=list)
    code: str = ""

    @property
    def converts(self) -> bool | None:
        """Whether the model converts, or None where that cannot be told."""
        if self.obstacles:
            return False
        return None if self.unknown else True
