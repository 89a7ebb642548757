"""Ask a worker process for a prediction. These classes are what goes there and comes back."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from savedmodel_explorer.analysis.calls.given import Given
from savedmodel_explorer.base import child_calls, jobs
from savedmodel_explorer.base.text import size_text
from savedmodel_explorer.errors import GAVE_UP, ExplorerError
from savedmodel_explorer.locating.location import Location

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
        """Return the location and tags that open the same document again."""
        return Source(document.location, document.tags if document.meta else None)


@dataclass
class Question:
    """A request to run a model on some inputs, with what to keep and to compare."""

    model: Source
    given: Given = field(default_factory=Given)
    signature: str | None = None
    wants_layers: bool = False
    """Whether statistics are kept for every layer."""
    kept_layer: str | None = None
    """The path of a layer whose values are kept too."""
    # A second model, which is run on the same inputs and compared with the first.
    other: Source | None = None
    # A file of class names, which is used in place of any that come with the model.
    labels: Path | None = None
    checks_health: bool = True
    """Whether the prediction's `health_errors` are filled in."""


class Figures(NamedTuple):
    """The type, shape and statistics of one output of a layer."""

    dtype: str
    shape: tuple[int, ...]
    statistics: Statistics


class Activation(NamedTuple):
    """The figures of all that one layer gave."""

    path: LayerPath
    outputs: list[Figures]

    @property
    def magnitude(self) -> float:
        """Return the root of the mean square of its first output's finite values."""
        if not self.outputs:
            return 0.0
        first = self.outputs[0].statistics
        return math.hypot(first.mean or 0, first.std or 0)

    @property
    def is_dead(self) -> bool:
        """Say whether the layer gives more than one value, and all of them are zero."""
        figures = [output.statistics for output in self.outputs]
        total = sum(one.count for one in figures)
        return total > 1 and all(one.zeros == one.count for one in figures)


class NonFinite(NamedTuple):
    """The first layer or output that is not finite, and the weight at fault if one is found."""

    path: LayerPath
    kind: str
    """One of "NaN", "infinity" and "minus infinity"."""
    weight: str | None = None
    fault: str = ""
    """What is wrong with the weight."""


class Gap(NamedTuple):
    """How far apart two models are at one layer or output."""

    path: LayerPath
    other_path: LayerPath
    error: float | None
    """The largest difference over the largest value, or None if the shapes differ."""
    differs: bool


@dataclass
class Comparison:
    """The gaps between two models that ran on the same input."""

    layers: list[Gap]
    outputs: list[Gap]
    unpaired: list[str]
    """The layers and outputs that are in one model alone, and were not compared."""
    tolerance: float

    @property
    def first(self) -> Gap | None:
        """Return the first layer, or else output, at which the two differ."""
        return next((gap for gap in (*self.layers, *self.outputs) if gap.differs), None)


class Classes(NamedTuple):
    """The output that holds the scores of classes, with a label for each class."""

    output: str
    labels: list[str]
    are_named: bool
    """False where the labels are only the classes' numbers."""
    # A `Meaning`, such as probabilities or logits, or None if the kind of score is unknown.
    meaning: str | None


@dataclass
class Prediction:
    """A model's outputs for some inputs, with all that was noticed while it ran."""

    outputs: dict[str, Tensor]
    notes: list[str] = field(default_factory=list)
    # The names of the examples, where they came from files or lines.
    examples: list[str] = field(default_factory=list)
    pictures: list[Array] = field(default_factory=list)
    """The first images as they were sent, in RGB bytes."""
    classes: Classes | None = None
    activations: list[Activation] | None = None
    kept: dict[str, Tensor] = field(default_factory=dict)
    """The outputs of the question's `kept_layer`, under the keys path, path:1 and so on."""
    non_finite: NonFinite | None = None
    comparison: Comparison | None = None
    health_errors: list[tuple[str, str]] = field(default_factory=list)
    """The code and the message of each finding that is an error."""
    input_notes: int = 0
    """The number of leading notes that only say what was done to an input."""
    is_random: bool = False
    seconds: float = 0.0

    @property
    def has_finding(self) -> bool:
        """Say whether a value was not finite, or the other model differs."""
        differs = self.comparison and self.comparison.first
        return bool(self.non_finite or differs)


def predict(question: Question, caps: child_calls.Caps = DEFAULT_CAPS) -> Prediction:
    """Run a model in a worker process, within caps on time and memory."""
    jobs.begin("Starting the prediction")
    answer: Prediction = compute_within("compute_prediction", question, question.model, caps)
    return answer


def compute_within(
    work: str, question: Any, model: Source, caps: child_calls.Caps = DEFAULT_CAPS
) -> Any:
    """Compute in a worker process, which is ended at a cap or when the job is cancelled.

    `work` names a function that `base/child_side.py` lists. `model` is only named in errors.
    """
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
