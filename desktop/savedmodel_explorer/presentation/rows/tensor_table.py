"""Turn the stored tensors into rows, whose statistics arrive later."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from savedmodel_explorer.analysis.tensors.lookup import all_tensors
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import figure_text, natural_key, shape_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import key_name
from savedmodel_explorer.presentation.tone import Tone

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.tensors.statistics import Statistics

FIGURES = {
    "min": "Min",
    "max": "Max",
    "mean": "Mean",
    "std": "Std",
    "zeros": "Zeros",
    "nan": "NaN",
    "inf": "Inf",
}
"""The heading of each column of statistics, by the attribute of `Statistics` that it shows."""
_NAME, _DTYPE, _SHAPE, _BYTES, _SHARD, _FIRST_FIGURE = range(6)
"""The positions of the table's columns."""
_LARGE_TENSOR_BYTES = 2**24


@dataclass(slots=True)
class TensorRow:
    """One stored tensor in the table, with the lower-case text that the filter searches."""

    tensor: Tensor
    name: str
    searched: str
    problem: str = ""
    figures: "Statistics | None" = None

    @property
    def key(self) -> str:
        """The key that the tensor is stored under, which `name` makes readable."""
        return self.tensor.key

    @property
    def tone(self) -> str:
        """The row's tone: an error if it is unreadable, and a warning for NaN or Inf."""
        flawed = self.figures and (self.figures.nan or self.figures.inf)
        if self.problem:
            return Tone.ERROR
        return Tone.WARNING if flawed else ""

    def _figure(self, column: int) -> float | None:
        known = self.figures
        # Strings and variants are only counted, so their figures of 0 would mean nothing.
        if not known or self.tensor.dtype in ("string", "variant"):
            return None
        attribute = list(FIGURES)[column - _FIRST_FIGURE]
        value: float | None = getattr(known, attribute)
        return value

    def cell(self, column: int) -> str:
        """Return the text of one column."""
        tensor = self.tensor
        if column >= _FIRST_FIGURE:
            return figure_text(self._figure(column))
        shards = ", ".join(map(str, tensor.shards))
        cells = (self.name, tensor.dtype, shape_text(tensor.shape), f"{tensor.nbytes:,}", shards)
        return cells[column]

    def sort_key(self, column: int) -> Any:
        """Return what a column sorts by. A missing figure comes before any other."""
        if column >= _FIRST_FIGURE:
            value = self._figure(column)
            return (value is not None, value or 0)
        tensor = self.tensor
        if column == _NAME:
            return natural_key(self.name)
        if column == _DTYPE:
            return tensor.dtype
        if column == _SHAPE:
            return tensor.size, tensor.shape
        if column == _BYTES:
            return tensor.nbytes
        return tensor.shards


def tensor_rows(document: Document) -> list[TensorRow]:
    """Make a row for each of a document's tensors, without statistics yet."""
    rows = []
    for tensor in jobs.each(all_tensors(document)):
        name = key_name(document, tensor.key)
        searched = f"{name} {tensor.key} {tensor.dtype}{shape_text(tensor.shape)}".lower()
        problem = tensor.problem()
        rows.append(TensorRow(tensor, name, searched, problem.brief if problem else ""))
    return rows


def fill_statistics(rows: list[TensorRow]) -> None:
    """Compute the statistics that the rows lack, or record why one cannot be read.

    Small tensors come first, so that one huge one does not hold up the rest.
    """
    from savedmodel_explorer.analysis.tensors.statistics import statistics

    wanted = [row for row in rows if not row.problem and not row.figures]
    jobs.begin("Computing statistics", sum(row.tensor.nbytes for row in wanted))
    small = [row for row in wanted if row.tensor.nbytes <= _LARGE_TENSOR_BYTES]
    large = [row for row in wanted if row.tensor.nbytes > _LARGE_TENSOR_BYTES]
    for row in small + large:
        try:
            row.figures = statistics(row.tensor)
        except ExplorerError as error:
            row.problem = error.brief
