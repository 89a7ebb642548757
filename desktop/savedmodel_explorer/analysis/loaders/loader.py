"""Hold the answer for one loader."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class LoaderName(StrEnum):
    KERAS_3 = "keras3"
    KERAS_2 = "keras2"
    TENSORFLOW = "tensorflow"
    SESSION = "session"


LOADER_TITLES = {
    LoaderName.KERAS_3: "Keras 3",
    LoaderName.KERAS_2: "tf-keras",
    LoaderName.TENSORFLOW: "tf.saved_model.load",
    LoaderName.SESSION: "Session or server",
}


MENDABLE = "it takes a mended copy"


@dataclass(frozen=True)
class Loading:
    loads: bool | None
    """It says whether the plain call works, and is None where that cannot be told."""
    why: str = ""
    needs: tuple[str, ...] = ()
    code: str = ""
    applies: bool = True
    """It is false for a loader that is not meant for this kind of file."""
    is_finding: bool = False
    """The reason repeats a finding of the health check."""
    other_way: str = ""
    """This kind of file has no plain call, and is rightly read in this way."""

    @property
    def is_mendable(self) -> bool:
        return MENDABLE in self.why


def best_code(loaders: Mapping[LoaderName, Loading]) -> str:
    """A plain call comes before one that needs more."""
    ranked = sorted(loaders.values(), key=lambda loading: not loading.loads)
    return next((loading.code for loading in ranked if loading.code), "")
