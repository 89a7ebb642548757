"""Ask a worker process for a prediction. These classes are what goes there and comes back."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from savedmodel_explorer import child_calls, jobs
from savedmodel_explorer.analysis.calls.given import Given
from savedmodel_explorer.errors import GAVE_UP, ExplorerError
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.text import size_text

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.tensors.statistics import Statistics
    from savedmodel_explorer.formats.tensor import Array, Tensor
    from savedmodel_explorer.model.document import Document

DEFAULT_SECONDS = 120
DEFAULT_GIGABYTES = 4
DEFAULT_CAPS = child_calls.Caps(DEFAULT_SECONDS, DEFAULT_GIGABYTES * 10**9)
LayerPath = tuple[str, ...]


class Source(NamedTuple):
    """All that another process needs to open a model."""

    where: Location
    tags: list[str] | str | None = None

    @staticmethod
    def of(document: Document) -> Source:
        return Source(document.location, document.tags or None)


@dataclass
class Question:
    model: Source
    given: Given = field(default_factory=Given)
    signature: str | None = None
    wants_layers: bool = False
    """Statistics are kept for every layer."""
    kept_layer: str | None = None
    """The values of the layer with this path are kept too."""
    other: Source | None = None
    labels: Path | None = None
    checks_health: bool = True


class Figures(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    statistics: Statistics


class Activation(NamedTuple):
    path: LayerPath
    outputs: list[Figures]

    @property
    def magnitude(self) -> float:
        """Return the root of the mean square of its first output's finite values."""
        known = self.outputs[0].statistics if self.outputs else None
        return math.hypot(known.mean or 0, known.std or 0) if known else 0.0

    @property
    def is_dead(self) -> bool:
        """Say whether all that it gives is zero."""
        counts = [(one.statistics.zeros, one.statistics.count) for one in self.outputs]
        return sum(count for _, count in counts) > 1 and all(a == b for a, b in counts)


class NonFinite(NamedTuple):
    path: LayerPath
    kind: str
    """This is NaN, infinity or minus infinity."""
    weight: str | None = None
    fault: str = ""
    """This says what is wrong with the weight."""


class Gap(NamedTuple):
    """How far apart two models are at one layer or output."""

    path: LayerPath
    other_path: LayerPath
    error: float | None
    """This is the largest difference over the largest value. It is None if the shapes differ."""
    differs: bool


@dataclass
class Comparison:
    layers: list[Gap]
    outputs: list[Gap]
    unpaired: list[str]
    """These layers and outputs are in one model alone, and were not compared."""
    tolerance: float

    @property
    def first(self) -> Gap | None:
        return next((gap for gap in (*self.layers, *self.outputs) if gap.differs), None)


class Classes(NamedTuple):
    output: str
    labels: list[str]
    are_named: bool
    """It is false where the labels are only the classes' numbers."""
    meaning: str | None


@dataclass
class Prediction:
    outputs: dict[str, Tensor]
    notes: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    pictures: list[Array] = field(default_factory=list)
    """These are the first images as they were sent, in RGB bytes."""
    classes: Classes | None = None
    activations: list[Activation] | None = None
    kept: dict[str, Tensor] = field(default_factory=dict)
    non_finite: NonFinite | None = None
    comparison: Comparison | None = None
    health_errors: list[tuple[str, str]] = field(default_factory=list)
    """Each has the code and the message of a finding."""
    input_notes: int = 0
    """So many of the first notes only say what was done to an input."""
    is_random: bool = False
    seconds: float = 0.0

    @property
    def has_finding(self) -> bool:
        differs = self.comparison and self.comparison.first
        return bool(self.non_finite or differs)


def predict(question: Question, caps: child_calls.Caps = DEFAULT_CAPS) -> Prediction:
    jobs.begin("Starting the prediction")
    answer: Prediction = compute_within("compute_prediction", question, question.model, caps)
    return answer


def compute_within(
    work: str, question: Any, model: Source, caps: child_calls.Caps = DEFAULT_CAPS
) -> Any:
    """Compute in a worker process, which is ended at a cap or when the job is cancelled."""
    try:
        return child_calls.ask_within(work, question, caps)
    except TimeoutError:
        cause = f"gave no answer within the cap of {caps.seconds:g} s"
        fix = "It may loop for ever. Otherwise, allow more time or send less."
    except MemoryError:
        cause = f"needs more memory than the cap of {size_text(caps.memory)}, or than is free"
        fix = "It may fill a huge tensor. Otherwise, allow more memory or send less."
    except (child_calls.ChildFailed, OSError):
        cause = "was not computed, since the worker process did not start or did not finish"
        fix = "See that there is free memory, and room in the folder for temporary files."
    raise ExplorerError(GAVE_UP, model.where.shown_path, cause, fix)
