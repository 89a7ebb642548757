"""One value across the checkpoints that a training run has kept."""

from dataclasses import dataclass

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.jobs import UNWATCHED, Job
from savedmodel_explorer.locating import checkpoint_folder, location
from savedmodel_explorer.locating.checkpoint_folder import CheckpointFolder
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


def is_earlier(other: object, document: Document | None) -> bool:
    """Whether `other` is a checkpoint that the same training run wrote before this one."""
    where = other.location if isinstance(other, Document) else other
    folder = folder_of(document) if document else None
    if not document or not folder or not isinstance(where, location.Location):
        return False
    order = [kept.prefix for kept in folder.checkpoints.values()]
    own = document.location.path
    return own in order and where.path in order[: order.index(own)]


def history(document: Document, key: str, job: Job = UNWATCHED) -> list[Point]:
    from savedmodel_explorer.analysis.tensors.statistics import statistics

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
