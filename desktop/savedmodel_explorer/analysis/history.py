"""One value across the checkpoints that a training run has kept."""

from dataclasses import dataclass

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import checkpoint_folder, files, location
from savedmodel_explorer.formats.checkpoint_folder import CheckpointFolder
from savedmodel_explorer.jobs import UNWATCHED, Job
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.lazy import once_per_owner
from savedmodel_explorer.model.stores import open_checkpoint


@dataclass
class Point:
    checkpoint: str
    value: float | None
    """A scalar's value or a tensor's L2 norm; None where there is none."""
    note: str = ""


@once_per_owner
def folder_of(document: Document) -> CheckpointFolder | None:
    if document.kind != location.CHECKPOINT:
        return None
    return checkpoint_folder.read_checkpoint_folder(document.location.folder)


def history(document: Document, key: str, job: Job = UNWATCHED) -> list[Point]:
    from savedmodel_explorer.analysis.statistics import statistics

    folder, points = folder_of(document), []
    for name, kept in folder.checkpoints.items() if folder else ():
        try:
            store = open_checkpoint(kept.prefix)
            tensor = store.get(key) if store else None
            figures = statistics(tensor, job) if tensor else None
        except ExplorerError as error:
            points.append(Point(name, None, error.brief))
            continue
        if figures is None:
            points.append(Point(name, None, "not stored"))
        elif figures.nan or figures.inf:
            points.append(Point(name, None, "NaN or Inf"))
        else:
            points.append(Point(name, figures.mean if figures.count == 1 else figures.norm))
    return points


def changed_on_disk(document: Document) -> bool:
    """Also true when a training run has kept a new checkpoint beside this one."""
    where = document.location
    if where.unpacked:
        return False
    if document.is_saved_model:
        return files.files_below(where.path) != document.files
    if folder := folder_of(document):
        indexes = {name for name in files.names_in(where.folder) if name.endswith(".index")}
        if indexes - {f"{name}.index" for name in folder.checkpoints}:
            now = checkpoint_folder.read_checkpoint_folder(where.folder)
            if now.checkpoints.keys() != folder.checkpoints.keys():
                return True
    return any(files.stamp_of(path) != stamp for path, stamp in document.files.items())
