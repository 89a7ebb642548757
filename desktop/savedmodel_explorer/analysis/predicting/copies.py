"""Ask the engine whether an edited copy computes what its source does."""

from typing import NamedTuple

from savedmodel_explorer.analysis.predicting.prediction import DEFAULT_CAPS, Source
from savedmodel_explorer.base import child_calls

_VERDICTS_WORST_FIRST = (False, None, True)


class Correspondence(NamedTuple):
    """One call of a copy, paired with the call of its source that must give the same."""

    # These two are the keys of signatures. None stands for the default call of the model.
    source_key: str | None
    copy_key: str | None
    inputs: dict[str, str]
    outputs: dict[str, str]
    """The source's key for each output key of the copy, as `inputs` has for the inputs."""
    layer: str | None = None
    """For a copy that was cut, the layer of the source whose values it gives."""


class Confirmation(NamedTuple):
    """A verdict on whether a copy computes what its source does, and a text that says so."""

    is_same: bool | None
    """Whether the two agree, or None where that could not be told of every call."""
    text: str


def unconfirmed(reason: str) -> Confirmation:
    """Make the verdict for a comparison that could not be made, with its reason."""
    return Confirmation(None, f"It is not confirmed that the copy computes the same. {reason}")


def confirm_copy(source: Source, copy: Source, calls: list[Correspondence]) -> Confirmation:
    """Compare each call of a copy with its source in a worker, and return the worst verdict."""
    if not calls:
        return unconfirmed("The two have no computation in common to compare.")
    try:
        answers = child_calls.ask_within("compare_copy", (source, copy, calls), DEFAULT_CAPS)
    except TimeoutError:
        return unconfirmed("Computing it took too much time.")
    except MemoryError:
        return unconfirmed("Computing it took too much memory.")
    except (OSError, child_calls.ChildFailed):
        return unconfirmed(
            "The worker process did not start or did not finish. "
            "See that there is free memory, and room in the folder for temporary files."
        )
    worst: Confirmation = min(answers, key=lambda one: _VERDICTS_WORST_FIRST.index(one.is_same))
    return worst
