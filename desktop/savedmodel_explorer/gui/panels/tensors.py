"""This panel is the table of stored tensors."""

import heapq

from PySide6.QtCore import QModelIndex, Qt, QTimer
from PySide6.QtWidgets import QLineEdit

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.adapters.tensor_model import TensorTableModel
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import Label, column, row
from savedmodel_explorer.gui.widgets.tables import TableView
from savedmodel_explorer.gui.widgets.trees import on_row_selected
from savedmodel_explorer.model.refs import Ref, TensorRef
from savedmodel_explorer.presentation.rows.tensor_table import (
    TensorRow,
    fill_statistics,
    tensor_rows,
)
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.text import counted, size_text

_WIDTHS = (27, 8, 14, 10, 6, 14, 14, 13, 13, 10, 6, 6)
"""These are in characters."""


class TensorsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.model, self.view = TensorTableModel(self), TableView("Tensors")
        self._total = Label(tone=Tone.MUTED)
        self.filter = QLineEdit(
            placeholderText="Filter by name, key, dtype or shape", clearButtonEnabled=True
        )
        self.filter.setAccessibleName("Filter the tensors")
        self.filter.textChanged.connect(self.model.set_filter)
        view = self.view
        view.setModel(self.model)
        view.setSelectionBehavior(TableView.SelectionBehavior.SelectRows)
        view.setSelectionMode(TableView.SelectionMode.SingleSelection)
        view.setHorizontalScrollMode(TableView.ScrollMode.ScrollPerPixel)
        view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        view.verticalHeader().hide()
        view.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        view.setSortingEnabled(True)
        for place, width in enumerate(_WIDTHS):
            view.setColumnWidth(place, view.fontMetrics().horizontalAdvance("0" * width) + 8)
        on_row_selected(view, self._row_changed)
        self._repaint = QTimer(self, interval=300)
        self._repaint.timeout.connect(view.viewport().update)
        self.set_content(column(row(self.filter, self._total, margin=6), view, spacing=0))
        document = self.document
        self.ask(lambda: tensor_rows(document), self._present)

    def _present(self, rows: list[TensorRow]) -> None:
        self.model.set_rows(rows)
        sample = rows[:500] + heapq.nlargest(1, rows, key=lambda row: row.tensor.nbytes)
        for place in (1, 2, 3):
            longest = max((row.cell(place) for row in sample), key=len, default="")
            needed = self.view.fontMetrics().horizontalAdvance(longest[:24]) + 16
            self.view.setColumnWidth(place, max(56, needed))
        self.view.setColumnHidden(4, not any(any(row.tensor.shards) for row in rows))
        total = sum(row.tensor.nbytes for row in rows)
        self._total.say(f"{counted(len(rows), 'tensor')}, {size_text(total)}")
        self._repaint.start()
        fill = lambda: fill_statistics(rows)  # noqa: E731
        self.session.tasks.start((self, "statistics"), fill, self._filled, self._filled)

    def _filled(self, error: ExplorerError | None) -> None:
        if error:
            self.session.complain(error)
        self._repaint.stop()
        self.view.viewport().update()

    def _row_changed(self, index: QModelIndex) -> None:
        if index.isValid():
            self.session.select(TensorRef(self.model.rows[index.row()].key), self)

    def show_ref(self, ref: Ref) -> None:
        self.view.selectionModel().clear()
