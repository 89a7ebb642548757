"""Hold what is known of one converter and one model."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from savedmodel_explorer.model.refs import Ref


class Converter(StrEnum):
    TFLITE = "tflite"
    ONNX = "onnx"


TITLES = {Converter.TFLITE: "TFLite", Converter.ONNX: "ONNX"}
VERSIONS = {Converter.TFLITE: "TensorFlow 2.22", Converter.ONNX: "tf2onnx 1.17 at opset 15"}
"""The rules and the tables of ops were tried with these."""


class Objection(NamedTuple):
    why: str
    fix: str


class Obstacle(NamedTuple):
    op: str
    layer: str | None
    why: str
    fix: str
    ref: Ref | None = None


@dataclass
class Conversion:
    obstacles: list[Obstacle] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    """It cannot be told whether the converter takes these."""
    warnings: list[str] = field(default_factory=list)
    code: str = ""

    @property
    def converts(self) -> bool | None:
        return False if self.obstacles else None if self.unknown else True
