"""See a checkpoint among the others that its training run has kept."""

from typing import NamedTuple

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.formats import files
from savedmodel_explorer.locating import checkpoint_folder
from savedmodel_explorer.locating.checkpoint_folder import CheckpointFolder
from savedmodel_explorer.locating.keras_forms import run_around
from savedmodel_explorer.locating.location import Location, ModelKind
from savedmodel_explorer.model.document import Document


class RunMember(NamedTuple):
    """One checkpoint or numbered Keras file of a training run."""

    name: str
    location: Location
    size: int
    written: float
    """The time of writing, in seconds since the epoch."""
    is_latest: bool
    """Whether the state file names this one, or it is the last of the Keras files."""


@once_per_owner
def folder_of(document: Document) -> CheckpointFolder | None:
    """Read the checkpoint folder around a document that holds only values, or return None."""
    if not document.holds_only_values:
        return None
    return checkpoint_folder.read_checkpoint_folder(document.location.folder)


def _keras_members(where: Location) -> list[RunMember]:
    names = run_around(where.path.name, files.names_in(where.path.parent))
    members = []
    for name in names:
        path = where.path.with_name(name)
        if stamp := files.stamp_of(path):
            location = Location(ModelKind.KERAS, path, unpacked=where.unpacked)
            seconds = stamp.modified_ns / 1e9
            is_latest = path.name == names[-1]
            members.append(RunMember(path.name, location, stamp.size, seconds, is_latest))
    return members


@once_per_owner
def checkpoints_of(document: Document) -> list[RunMember]:
    """List the run's checkpoints, oldest first. The folder is read only once."""
    return members_on_disk(document.location, folder_of(document))


def members_on_disk(where: Location, folder: CheckpointFolder | None = None) -> list[RunMember]:
    """List the run that a location belongs to, from `folder` if that is already read."""
    if where.kind == ModelKind.KERAS:
        return _keras_members(where)
    if where.kind != ModelKind.CHECKPOINT:
        return []
    folder = folder or checkpoint_folder.read_checkpoint_folder(where.folder)
    latest = folder.resolve(folder.named_latest)
    return [
        RunMember(
            name,
            Location(ModelKind.CHECKPOINT, kept.prefix, unpacked=where.unpacked),
            kept.size,
            folder.written_at(kept),
            is_latest=kept is latest,
        )
        for name, kept in jobs.each(folder.checkpoints.items())
    ]


def is_earlier(other: Location, document: Document) -> bool:
    """Say whether the same training run wrote `other` before this document."""
    order = [member.location.path for member in checkpoints_of(document)]
    own_path = document.location.path
    return own_path in order and other.path in order[: order.index(own_path)]


def changed_on_disk(document: Document) -> bool:
    """Say whether a file has changed, or a training run has kept a new checkpoint beside it."""
    where = document.location
    # The files of an archive are a temporary copy, which no training run writes to.
    if where.unpacked:
        return False
    if document.owns_its_folder:
        return files.files_below(where.path) != document.files
    if folder := folder_of(document):
        # The folder is read again in full only if a listing shows an index that is not known.
        indexes = {name for name in files.names_in(where.folder) if name.endswith(".index")}
        if indexes - {f"{name}.index" for name in folder.checkpoints}:
            now = checkpoint_folder.read_checkpoint_folder(where.folder)
            if now.checkpoints.keys() != folder.checkpoints.keys():
                return True
    else:
        known = [member.name for member in checkpoints_of(document)]
        if known and [member.name for member in members_on_disk(where)] != known:
            return True
    return any(files.stamp_of(path) != stamp for path, stamp in document.files.items())
