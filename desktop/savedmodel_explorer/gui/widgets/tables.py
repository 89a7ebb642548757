"""Table views that share one look, and stay quick on any model."""

from PySide6.QtCore import QAbstractItemModel, Qt
from PySide6.QtGui import QFont, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from savedmodel_explorer.gui.adapters import roles
from savedmodel_explorer.gui.widgets.columns import LONGEST_MEASURED, PADDING, Columns


class TableView(QTableView):
    """A table with rows of one fixed height, which stays quick however many there are."""

    def __init__(self, name: str, font: QFont | None = None) -> None:
        super().__init__()
        if font:
            self.setFont(font)
        self.setAccessibleName(name)
        self.setFrameShape(QTableView.Shape.NoFrame)
        self.setWordWrap(False)
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setAlternatingRowColors(True)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        for header in (self.verticalHeader(), self.horizontalHeader()):
            # To highlight a section, Qt asks for the flags of every cell in it.
            header.setHighlightSections(False)

    def keyboardSearch(self, search: str) -> None:
        """Do nothing, since Qt's own search would read every row."""


class ListTable(TableView):
    """A table of rows of text, one of which can be selected, in columns that fit them."""

    def __init__(self, name: str, model: QAbstractItemModel) -> None:
        super().__init__(name)
        self.setModel(model)
        self.columns = Columns(self, self.horizontalHeader(), self._wanted_widths)
        self.columns.follow_model()
        self.setSelectionBehavior(TableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(TableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(TableView.ScrollMode.ScrollPerPixel)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.verticalHeader().hide()

    def _wanted_widths(self) -> list[int]:
        model = self.model()
        measure = self.fontMetrics().horizontalAdvance
        first = max(0, self.rowAt(0))
        in_sight = self.viewport().height() // self.verticalHeader().defaultSectionSize() + 1
        rows = range(first, min(first + in_sight, model.rowCount()))
        widths = []
        for position in range(model.columnCount()):
            widest = 0
            for row in rows:
                text = str(model.data(model.index(row, position), roles.DISPLAY) or "")
                widest = max(widest, measure(text[:LONGEST_MEASURED]))
            widths.append(widest + PADDING)
        return widths

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.columns.share_room()
        self.columns.fit_soon()
