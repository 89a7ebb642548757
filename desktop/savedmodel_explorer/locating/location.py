"""Describe where a model was found, and of which kind it is."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from savedmodel_explorer.formats.archive import Unpacked


class ModelKind(StrEnum):
    """What was found at a path: a model in some format, or a collection of models."""

    SAVED_MODEL = "saved_model"
    CHECKPOINT = "checkpoint"
    GRAPH_DEF = "graph_def"
    META_GRAPH = "meta_graph"
    KERAS = "keras"
    REPOSITORY = "serving_repository"
    FOLDER = "folder"


KIND_NAMES = {
    ModelKind.SAVED_MODEL: "SavedModel",
    ModelKind.CHECKPOINT: "Checkpoint",
    ModelKind.GRAPH_DEF: "GraphDef",
    ModelKind.META_GRAPH: "Meta graph",
    ModelKind.KERAS: "Keras file",
    ModelKind.REPOSITORY: "Serving repository",
    ModelKind.FOLDER: "Folder of models",
}


@dataclass(frozen=True)
class Location:
    """The kind and the paths of a model that was found, before it is read."""

    kind: ModelKind
    path: Path
    """A SavedModel's or repository's folder, a checkpoint's prefix, or else the one file."""
    file: Path | None = None
    """A SavedModel's graph, a Keras folder's config, or an architecture's weights."""
    others: tuple["Location", ...] = ()
    """The members of a repository or folder; for a model, what else was found beside it."""
    by_state: bool = False
    """True for a checkpoint that was reached through its folder or state file."""
    unpacked: "Unpacked | None" = None
    """The temporary copy of an archive, which this reference keeps from removal."""
    search_limit: str = field(default="", compare=False)
    """The limit at which the search for other models stopped, in words, if it did."""

    @property
    def is_collection(self) -> bool:
        return self.kind in (ModelKind.REPOSITORY, ModelKind.FOLDER)

    @property
    def is_folder(self) -> bool:
        """Whether `path` is a folder. A Keras model is one if `file` lies directly in `path`."""
        holds_file = self.file is not None and self.file.parent == self.path
        return holds_file or self.kind == ModelKind.SAVED_MODEL or self.is_collection

    @property
    def folder(self) -> Path:
        """The folder that the model is, or else the one that it lies in."""
        return self.path if self.is_folder else self.path.parent

    @property
    def shown_path(self) -> Path:
        """The path that the user knows. Inside an archive it is like models.zip/export."""
        if self.unpacked and self.path.is_relative_to(self.unpacked.folder):
            return self.unpacked.archive / self.path.relative_to(self.unpacked.folder)
        return self.path

    @property
    def source(self) -> Path:
        """Return the path on the user's disk: the archive, if the model was unpacked from one."""
        return self.unpacked.outermost if self.unpacked else self.path

    @property
    def title(self) -> str:
        """A short name, with the parent's before that of a version or of "saved_model"."""
        path = self.shown_path
        is_generic_name = path.name.isdigit() or path.name == "saved_model"
        if self.kind == ModelKind.SAVED_MODEL and is_generic_name:
            return f"{path.parent.name}/{path.name}"
        return path.name or str(path)
