"""Write the JSON of `tensors`."""

from typing import TYPE_CHECKING

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import key_name
from savedmodel_explorer.presentation.answers.basics import Json, error_json

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.tensors.statistics import Statistics


def statistics_json(figures: "Statistics") -> Json:
    """Give a tensor's count, range, mean and deviation, and its zeros, NaNs and infinities."""
    return {
        "count": figures.count,
        "min": figures.min,
        "max": figures.max,
        "mean": figures.mean,
        "std": figures.std,
        "zeros": figures.zeros,
        "nan": figures.nan,
        "inf": figures.inf,
    }


def tensor_json(tensor: Tensor, stats: bool, sha256: bool) -> Json:
    """Describe a tensor, with statistics and a hash if asked, or an error if it is unreadable."""
    shape = list(tensor.shape)
    row: Json = {"key": tensor.key, "dtype": tensor.dtype, "shape": shape, "bytes": tensor.nbytes}
    try:
        tensor.require_readable()
        if stats or sha256:
            # This imports NumPy, which a plain listing does not need.
            from savedmodel_explorer.analysis.tensors import statistics

            if stats:
                row["stats"] = statistics_json(statistics.statistics(tensor))
            if sha256 and (digest := statistics.sha256(tensor)):
                row["sha256"] = digest
    except ExplorerError as error:
        row["error"] = error_json(error)
    return row


def named_tensor_json(document: Document, tensor: Tensor, stats: bool, sha256: bool) -> Json:
    """Describe a tensor as `tensor_json` does, with the name that its key stands for."""
    return {"name": key_name(document, tensor.key)} | tensor_json(tensor, stats, sha256)
