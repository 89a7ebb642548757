"""Show a tensor's elements, and copy even those that are not on screen."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QPaintEvent
from PySide6.QtWidgets import QApplication

from savedmodel_explorer.analysis.tensors.cells import table_text
from savedmodel_explorer.analysis.tensors.values import Grid
from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.adapters.grid_model import GridModel, Tiles
from savedmodel_explorer.gui.tasks import Tasks, ask_workers_to_pause
from savedmodel_explorer.gui.widgets.columns import PADDING
from savedmodel_explorer.gui.widgets.tables import TableView

_MOST_COPIED = 1_000_000
_CHARACTERS = {"float64": 23, "complex64": 28, "complex128": 46, "string": 30, "variant": 30}
_CHARACTERS |= {"int64": 20, "uint64": 20, "bool": 7, "int8": 7, "uint8": 7}
"""The width of a column in characters, for the dtypes that differ from the usual."""
_USUAL_CHARACTERS = 14


class GridView(TableView):
    """A table of a tensor's elements, in which one block of cells can be selected."""

    refused = Signal(object)
    """Carries the ExplorerError that says why the selected cells were not copied."""

    def __init__(self, tasks: Tasks) -> None:
        super().__init__("Values", theme.code_font())
        self._tasks = tasks
        self.cells = GridModel(tasks, self)
        self.cells.filled.connect(self.viewport().update)
        self.setModel(self.cells)
        self.setSelectionMode(TableView.SelectionMode.ContiguousSelection)
        for header in (self.verticalHeader(), self.horizontalHeader()):
            # A click would select a whole row or column, and Qt then asks for each cell's flags.
            header.setSectionsClickable(False)

    def show_grid(self, grid: Grid | None, tiles: Tiles | None = None, page: int = 0) -> None:
        """Show one page of a grid, in columns as wide as its dtype needs."""
        self.cells.set_grid(grid, tiles, page)
        if grid:
            characters = _CHARACTERS.get(grid.tensor.dtype, _USUAL_CHARACTERS)
            width = self.fontMetrics().horizontalAdvance("0" * characters)
            self.horizontalHeader().setDefaultSectionSize(width + PADDING)
            is_list = grid.columns == 1 and grid.tensor.dtype == "string"
            self.horizontalHeader().setStretchLastSection(is_list)

    def paintEvent(self, event: QPaintEvent) -> None:
        ask_workers_to_pause()
        super().paintEvent(event)

    def copy(self) -> None:
        """Read the selected cells onto the clipboard, or refuse if there are over a million."""
        selection = self.selectionModel().selection()
        grid = self.cells.grid
        if selection.isEmpty() or not grid:
            return
        block = selection.first()
        rows = self.cells.rows[block.top() : block.bottom() + 1]
        columns = self.cells.columns[block.left() : block.right() + 1]
        if len(rows) * len(columns) > _MOST_COPIED:
            self.refused.emit(wrong_call("That is too many cells to copy", "Export them instead."))
            return
        self._tasks.start(
            self,
            lambda: table_text(jobs.each(grid.read(rows, columns))),
            QApplication.clipboard().setText,
            self.refused.emit,
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        else:
            super().keyPressEvent(event)
