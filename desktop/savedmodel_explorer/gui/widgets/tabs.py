"""Tabs a little taller than the style's own, which clip their labels on Windows."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QTabBar, QTabWidget


class TabBar(QTabBar):
    """A tab bar that is four pixels taller than the style asks for."""

    def tabSizeHint(self, index: int) -> QSize:
        return super().tabSizeHint(index) + QSize(0, 4)


class Tabs(QTabWidget):
    """A frameless tab widget with the taller `TabBar`."""

    def __init__(self) -> None:
        super().__init__()
        self.setTabBar(TabBar(self, expanding=False))
        self.setDocumentMode(True)
