"""Ask the engine whether an edited copy computes what its source does."""

from typing import NamedTuple

from savedmodel_explorer import child_calls
from savedmodel_explorer.analysis.predicting.prediction import DEFAULT_CAPS, Source


class Correspondence(NamedTuple):
    """One call of a copy, paired with the call of its source that must give the same."""

    source_key: str | None
    copy_key: str | None
    inputs: dict[str, str]
    outputs: dict[str, str]
    """These and the inputs lead from the copy's keys to the source's."""
    layer: str | None = None
    """The copy was cut, and gives what this layer of the source does."""


class Confirmation(NamedTuple):
    is_same: bool | None
    """It is None where that could not be told of every call."""
    text: str


def unconfirmed(reason: str) -> Confirmation:
    return Confirmation(None, f"It is not confirmed that the copy computes the same. {reason}")


def confirm_copy(source: Source, copy: Source, calls: list[Correspondence]) -> Confirmation:
    if not calls:
        return unconfirmed("The two have no computation in common to compare.")
    try:
        answers = child_calls.ask_within("compare_copy", (source, copy, calls), DEFAULT_CAPS)
    except (TimeoutError, MemoryError, OSError, child_calls.ChildFailed):
        return unconfirmed("Computing it took too much time or memory.")
    worst: Confirmation = min(answers, key=lambda one: (False, None, True).index(one.is_same))
    return worst
