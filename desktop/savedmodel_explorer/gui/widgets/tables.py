"""Our tables share this look and these speed settings."""

from PySide6.QtGui import QFont
from PySide6.QtWidgets import QHeaderView, QTableView


class TableView(QTableView):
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
        """Qt's own would read every row."""
