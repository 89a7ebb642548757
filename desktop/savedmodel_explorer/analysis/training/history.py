"""Follow one value across the checkpoints that a training run has kept."""

from dataclasses import dataclass

from savedmodel_explorer.analysis.training.run import folder_of
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.stores import open_checkpoint


@dataclass
class Reading:
    """One value as one checkpoint holds it, or a note on why there is none."""

    checkpoint: str
    value: float | None
    """A scalar's value or a tensor's L2 norm; None where there is none."""
    note: str = ""


def history(document: Document, key: str) -> list[Reading]:
    """Read the tensor with this key from each checkpoint in the document's folder."""
    # This imports NumPy, which is slow to load.
    from savedmodel_explorer.analysis.tensors.statistics import statistics

    folder = folder_of(document)
    if not folder:
        return []
    readings = []
    for name, kept in folder.checkpoints.items():
        try:
            store = open_checkpoint(kept.prefix)
            tensor = store.get(key) if store else None
            figures = statistics(tensor) if tensor else None
        except ExplorerError as error:
            readings.append(Reading(name, None, error.brief))
            continue
        if figures is None:
            readings.append(Reading(name, None, "not stored"))
        elif figures.nan or figures.inf:
            readings.append(Reading(name, None, "NaN or Inf"))
        else:
            readings.append(Reading(name, figures.mean if figures.count == 1 else figures.norm))
    return readings
