"""Hold the answer for one loader."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class LoaderName(StrEnum):
    """One of the four ways to load a model."""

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
"""The words in a reason which say that the loader would take the copy from `edit --fix`."""


@dataclass(frozen=True)
class Loading:
    """One loader's answer for a model, with the reason and any code that loads it."""

    loads: bool | None
    """Whether the plain call works, or None where that cannot be told."""
    why: str = ""
    needs: tuple[str, ...] = ()
    """The packages, custom objects, ops or types that must be at hand for the model to load."""
    code: str = ""
    applies: bool = True
    """Whether the loader is meant for this kind of file."""
    is_finding: bool = False
    """Whether the reason repeats a finding of the health check."""
    other_way: str = ""
    """The right way to read a kind of file that has no plain call."""

    @property
    def is_mendable(self) -> bool:
        return MENDABLE in self.why


def best_code(loaders: Mapping[LoaderName, Loading]) -> str:
    """Pick the code that loads the model, preferring a plain call, or return ""."""
    with_code = [loading for loading in loaders.values() if loading.code]
    for loading in with_code:
        if loading.loads:
            return loading.code
    return with_code[0].code if with_code else ""
