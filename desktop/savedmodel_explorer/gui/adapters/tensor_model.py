"""A table of tensors that sorts and filters itself, since a proxy model is far too slow."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QObject, Qt

from savedmodel_explorer.base.text import printable
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.adapters import roles
from savedmodel_explorer.gui.adapters.roles import TOP, Index
from savedmodel_explorer.gui.tasks import ask_workers_to_pause
from savedmodel_explorer.presentation.markup import tooltip
from savedmodel_explorer.presentation.rows.tensor_table import FIGURES, TensorRow

HEADINGS = ("Name", "Dtype", "Shape", "Bytes", "Shard", *FIGURES.values())
_FIRST_NUMERIC_COLUMN = 3


class TensorTableModel(QAbstractTableModel):
    """A row for each stored tensor that passes the filter."""

    def __init__(self, owner: QObject) -> None:
        super().__init__(owner)
        self.rows: list[TensorRow] = []
        self._all: list[TensorRow] = []
        self._words: list[str] = []

    def set_rows(self, rows: list[TensorRow]) -> None:
        self._all = list(rows)
        self._refilter()

    def set_filter(self, text: str) -> None:
        """Keep only the rows that contain every word of the text, in any case."""
        self._words = text.lower().split()
        self._refilter()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if column >= 0:  # Qt passes -1 while no column has the sort indicator.
            descending = order == Qt.SortOrder.DescendingOrder
            self._all.sort(key=lambda row: row.sort_key(column), reverse=descending)
            self._refilter()

    def _refilter(self) -> None:
        rows = list(self._all)
        for word in self._words:
            rows = [row for row in rows if word in row.searched]
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation != roles.HORIZONTAL:
            return None
        if role == roles.ALIGNMENT:
            return roles.RIGHT if section >= _FIRST_NUMERIC_COLUMN else roles.LEFT
        return HEADINGS[section] if role == roles.DISPLAY else None

    def data(self, index: Index, role: int = 0) -> Any:
        ask_workers_to_pause()
        if (column := index.column()) < 0:  # An invalid index has the column -1.
            return None
        row = self.rows[index.row()]
        if role == roles.DISPLAY:
            return printable(row.cell(column))
        if role == roles.ALIGNMENT and column >= _FIRST_NUMERIC_COLUMN:
            return roles.RIGHT
        if role == roles.TOOLTIP:
            return tooltip(f"{row.name}\nstored as {row.key}\n{row.problem}".strip())
        if role == roles.COLOUR and row.tone:
            return theme.colour(row.tone)
        if role == roles.ICON and row.tone and column == 0:
            return theme.icon(row.tone)
        return None
