"""Word the two ways in which a prediction ends without an answer."""

from collections.abc import Iterable

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import listed, shorten
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.inference.declaring import Unsupported

CANNOT_PREDICT, CALL_FAILS = "cannot-predict", "call-fails"
_MOST_OBSTACLES = 60
_USE_TENSORFLOW = (
    "If you trust it, run it in your own TensorFlow, as the run command does for a SavedModel."
)


def cannot_predict(obstacles: Iterable[str], fix: str = _USE_TENSORFLOW) -> ExplorerError:
    """Make the error that lists what the engine cannot compute, each thing once."""
    cause = f"This program cannot compute {listed(dict.fromkeys(obstacles), _MOST_OBSTACLES)}"
    return ExplorerError(CANNOT_PREDICT, None, cause, fix)


def failure_in(where: str, error: Exception) -> Exception:
    """Turn an exception from a kernel into the error to show.

    A ValueError or an IndexError means that the inputs do not fit. Others are gaps in the engine.
    """
    if isinstance(error, ExplorerError | jobs.Cancelled | MemoryError):
        return error
    if isinstance(error, ValueError | IndexError):
        cause = f"The call fails in {shorten(where)}: {shorten(str(error), 400).rstrip('. ')}"
        return ExplorerError(
            CALL_FAILS, None, cause, "Check the shapes and the values of the inputs."
        )
    detail = str(error) if isinstance(error, Unsupported) else f"these values ({error!r})"
    return cannot_predict([f"{shorten(where)} with {shorten(detail)}"])
