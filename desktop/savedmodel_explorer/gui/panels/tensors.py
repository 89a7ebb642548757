"""Show the table of stored tensors."""

from functools import partial

from PySide6.QtCore import QModelIndex, Qt, QTimer
from PySide6.QtWidgets import QLineEdit

from savedmodel_explorer.base.text import counted, size_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.adapters.tensor_model import TensorTableModel
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import Label, column, row
from savedmodel_explorer.gui.widgets.tables import ListTable
from savedmodel_explorer.gui.widgets.trees import on_row_selected
from savedmodel_explorer.model.refs import Ref, TensorRef
from savedmodel_explorer.presentation.rows.tensor_table import (
    TensorRow,
    fill_statistics,
    tensor_rows,
)
from savedmodel_explorer.presentation.tone import Tone

_SHARD_COLUMN = 4
_REPAINT_EVERY_MS = 300


class TensorsPanel(Panel):
    """A table of the stored tensors with a filter, whose statistics fill in later."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.model = TensorTableModel(self)
        self.view = ListTable("Tensors", self.model)
        self._total = Label(tone=Tone.MUTED)
        self.filter = QLineEdit(
            placeholderText="Filter by name, key, dtype or shape", clearButtonEnabled=True
        )
        self.filter.setAccessibleName("Filter the tensors")
        self.filter.textChanged.connect(self.model.set_filter)
        view = self.view
        view.columns.scrolls = True
        # Enabling sorting sorts at once by the marked column, and -1 marks none.
        view.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        view.setSortingEnabled(True)
        on_row_selected(view, self._select_row)
        self._repaint = QTimer(self, interval=_REPAINT_EVERY_MS)
        self._repaint.timeout.connect(view.viewport().update)
        self.set_content(column(row(self.filter, self._total, margin=6), view, spacing=0))
        document = self.document
        self.ask(lambda: tensor_rows(document), self._present)

    def _present(self, rows: list[TensorRow]) -> None:
        self.model.set_rows(rows)
        tensors = [tensor_row.tensor for tensor_row in rows]
        # Shards are numbered from 0, so any other number means that there are several.
        is_sharded = any(shard != 0 for tensor in tensors for shard in tensor.shards)
        self.view.setColumnHidden(_SHARD_COLUMN, not is_sharded)
        total = sum(tensor.nbytes for tensor in tensors)
        self._total.say(f"{counted(len(rows), 'tensor')}, {size_text(total)}")
        # The thread fills the statistics into the rows in place, and the timer shows them.
        self._repaint.start()
        fill = partial(fill_statistics, rows)
        self.session.tasks.start(
            (self, "statistics"), fill, self._on_statistics_ended, self._on_statistics_ended
        )

    def _on_statistics_ended(self, error: ExplorerError | None) -> None:
        """Show the final figures. Work that succeeds returns None, which arrives as `error`."""
        if error:
            self.session.complain(error)
        self._repaint.stop()
        self.view.columns.fit()
        self.view.viewport().update()

    def _select_row(self, index: QModelIndex) -> None:
        if index.isValid():
            self.session.select(TensorRef(self.model.rows[index.row()].key), self)

    def show_ref(self, ref: Ref) -> None:
        """Unmark the row, since the selection was made elsewhere. No row is looked up."""
        self.view.selectionModel().clear()
