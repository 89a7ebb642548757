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
_KERAS_SUFFIX = re.compile(r"(\.weights)?\.(keras|h5|hdf5|zip)$")


class KerasForm(StrEnum):
    """The ways in which a Keras model can be laid out on disk."""

    ARCHIVE = "archive"
    FOLDER = "folder"
    HDF5 = "hdf5"
    SHARDS = "shards"
    ARCHITECTURE = "architecture"


@dataclass
class KerasFile:
    """The configuration, weights and files that were read of one Keras model."""

    form: KerasForm
    files: list[Path]
    """The files on disk. Unless the model is a folder, the first is the one that describes it."""
    members: dict[str, Member] = field(default_factory=dict)
    """The files inside an archive or a folder, by name."""
    version: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    """The model's class_name and config, or empty for weights alone."""
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The attributes of each HDF5 group, by path."""
    tensors: list[Tensor] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    """The HDF5 links, each with the other file that it leads to, or "". No link is followed."""
    has_weights: bool = True
    """False only for an architecture file that has no weights file with it."""
    has_backslashes: bool = False
    """Whether the path of any HDF5 group was stored with a backslash."""
    problem: ExplorerError | None = None
    """The error that stopped the reading after a part of the model had been read."""
    publisher: Publisher | None = None
    card: dict[str, Any] = field(default_factory=dict)
    """A pretrained model's description: transformers' config.json, or a preset's task.json."""
    card_problem: ExplorerError | None = None
    strangers: list[str] = field(default_factory=list)
    """The files that lie in a pretrained model's folder, and are no part of it."""

    @property
    def has_named_weights(self) -> bool:
        """Say whether the file has the older layout, where a weight has a name and not a number."""
        top = self.groups.get("", {})
        # Keras splits a list that is too long for one attribute into layer_names0, 1 and so on.
        return "model_weights" in self.groups or "layer_names" in top or "layer_names0" in top

    @property
    def proper_name(self) -> str:
        """The file name that Keras needs, or "" where the file's own one fits.

        Keras picks its reader by the suffix. An HDF5 file with neither tensors nor a configuration
        is not judged.
        """
        name = self.files[0].name
        stem = _KERAS_SUFFIX.sub("", name)
        if self.form == KerasForm.ARCHIVE:
            return "" if name.endswith(".keras") else f"{stem}.keras"
        if self.form != KerasForm.HDF5 or not (self.tensors or self.config):
            return ""
        if self.has_named_weights or self.config:
            fits = name.endswith((".h5", ".hdf5")) and not name.endswith(".weights.h5")
            return "" if fits else f"{stem}.h5"
        # The newer layout numbers each layer's weights, in a group called vars.
        is_numbered = any(group.rpartition("/")[2] == "vars" for group in self.groups)
        # A LoRA adapter has that layout too, under a suffix of its own.
        fits = name.endswith((".weights.h5", ".lora.h5"))
        return f"{stem}.weights.h5" if is_numbered and not fits else ""
