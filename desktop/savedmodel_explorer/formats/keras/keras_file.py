"""Hold what was read of a Keras model, in any of its forms."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.keras.pretrained import Publisher
from savedmodel_explorer.formats.members import Member
from savedmodel_explorer.formats.tensor import Tensor

WEIGHTS_NAMES = ("model.weights.h5", "model.weights.json", "model.weights.npz")


class KerasForm(StrEnum):
    ARCHIVE = "archive"
    FOLDER = "folder"
    HDF5 = "hdf5"
    SHARDS = "shards"
    ARCHITECTURE = "architecture"


@dataclass
class KerasFile:
    form: KerasForm
    files: list[Path]
    """These are on disk, and the first is the one that describes the model."""
    members: dict[str, Member] = field(default_factory=dict)
    """An archive and a folder have these."""
    version: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    """It holds the model's class_name and config, and is empty for weights alone."""
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The attributes of each HDF5 group are here, by path."""
    tensors: list[Tensor] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    """Links are never followed. Each has the file that it leads to, if that is another."""
    has_weights: bool = True
    has_backslashes: bool = False
    problem: ExplorerError | None = None
    publisher: Publisher | None = None
    card: dict[str, Any] = field(default_factory=dict)
    """This describes a pretrained model: transformers' config.json, or a preset's task.json."""
    card_problem: ExplorerError | None = None
    strangers: list[str] = field(default_factory=list)
    """These files lie in a pretrained model's folder, and are no part of it."""

    @property
    def has_named_weights(self) -> bool:
        """Say whether the file has the older layout, where a weight has a name and not a number."""
        top = self.groups.get("", {})
        return "model_weights" in self.groups or "layer_names" in top or "layer_names0" in top

    @property
    def proper_name(self) -> str:
        """Keras picks its reader by the suffix. This is empty where the file's own one fits."""
        name = self.files[0].name if self.files else ""
        stem = re.sub(r"(\.weights)?\.(keras|h5|hdf5|zip)$", "", name)
        if self.form == KerasForm.ARCHIVE:
            return "" if name.endswith(".keras") else f"{stem}.keras"
        if self.form != KerasForm.HDF5 or not self.tensors:
            return ""
        if self.has_named_weights or self.config:
            fits = name.endswith((".h5", ".hdf5")) and not name.endswith(".weights.h5")
            return "" if fits else f"{stem}.h5"
        is_numbered = any(group.endswith("vars") for group in self.groups)
        fits = name.endswith((".weights.h5", ".lora.h5"))
        return f"{stem}.weights.h5" if is_numbered and not fits else ""
