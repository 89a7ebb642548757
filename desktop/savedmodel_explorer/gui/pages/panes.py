"""Arrange a model's three panes. In a narrow window, the inspector goes under the navigator."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

from savedmodel_explorer.gui import layout_memory
from savedmodel_explorer.gui.host import Host

_NARROW = 1000
"""The width in pixels below which the panes stand in two columns."""
_SHARES = (0.27, 0.51, 0.22)
"""The parts of the width that the columns get, from left to right."""
_NARROW_SHARES = (0.35, 0.65)


class Panes(QSplitter):
    """The splitter that holds the navigator, the middle view and the inspector."""

    def __init__(self, navigator: QWidget, middle: QWidget, inspector: QWidget, host: Host) -> None:
        super().__init__()
        self._navigator, self._inspector = navigator, inspector
        self._side = QSplitter(Qt.Orientation.Vertical)
        self._side.addWidget(navigator)
        for position, widget in enumerate((self._side, middle, inspector)):
            self.addWidget(widget)
            self.setStretchFactor(position, 1)
            widget.setMinimumWidth(320 if widget is middle else 160)
        self.setChildrenCollapsible(False)
        # There is no width yet. Qt scales sizes that are too large down in proportion.
        self.setSizes([round(10_000 * share) for share in _SHARES])
        layout_memory.keep(self, "panes", host)

    def fold_navigator(self) -> None:
        """Hide the navigator, or show it again."""
        self._navigator.setVisible(self._navigator.isHidden())
        self._hide_side_if_empty()

    def fold_inspector(self) -> None:
        """Hide the inspector, or show it again."""
        self._inspector.setVisible(self._inspector.isHidden())
        self._hide_side_if_empty()

    def _hide_side_if_empty(self) -> None:
        """Show the left column only while a pane in it is shown."""
        shows_inspector = self._inspector.parent() is self._side and not self._inspector.isHidden()
        self._side.setVisible(shows_inspector or not self._navigator.isHidden())

    def resizeEvent(self, event: QResizeEvent) -> None:
        holder = self._side if self.width() < _NARROW else self
        is_elsewhere = holder.indexOf(self._inspector) < 0
        if is_elsewhere:
            holder.addWidget(self._inspector)
            self._hide_side_if_empty()
            shares = _SHARES if holder is self else _NARROW_SHARES
            self.setSizes([round(self.width() * share) for share in shares])
            self._side.setSizes([self.height() // 2] * self._side.count())
        super().resizeEvent(event)
