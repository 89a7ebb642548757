"""A checkpoint is seen here among the others that its training run has kept."""

from typing import NamedTuple

from savedmodel_explorer import jobs
from savedmodel_explorer.locating import checkpoint_folder
from savedmodel_explorer.locating.checkpoint_folder import CheckpointFolder
from savedmodel_explorer.locating.location import Location, ModelKind
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.lazy import once_per_owner


class RunMember(NamedTuple):
    name: str
    location: Location
    size: int
    written: float
    is_latest: bool
    """The state file names this one."""


@once_per_owner
def folder_of(document: Document) -> CheckpointFolder | None:
    if document.kind != ModelKind.CHECKPOINT:
        return None
    return checkpoint_folder.read_checkpoint_folder(document.location.folder)


@once_per_owner
def checkpoints_of(document: Document) -> list[RunMember]:
    """They come oldest first, and are read once, so that showing them touches no file."""
    if not (folder := folder_of(document)):
        return []
    latest = folder.resolve(folder.named_latest)
    return [
        RunMember(
            name,
            Location(ModelKind.CHECKPOINT, kept.prefix, unpacked=document.location.unpacked),
            kept.size,
            folder.written_at(kept),
            kept is latest,
        )
        for name, kept in jobs.each(folder.checkpoints.items())
    ]


def is_earlier(other: Location, document: Document) -> bool:
    """Say whether the same training run wrote `other` before this document."""
    order = [member.location.path for member in checkpoints_of(document)]
    own_path = document.location.path
    return own_path in order and other.path in order[: order.index(own_path)]
