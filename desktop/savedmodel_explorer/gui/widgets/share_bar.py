"""Draw a row's share of the whole as a bar behind its figure."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QRectF
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.adapters.roles import Index


class ShareBar(QStyledItemDelegate):
    """A delegate that tints as much of a cell's width as `share_at` gives for it."""

    def __init__(self, share_at: Callable[[Index], float], owner: QObject) -> None:
        super().__init__(owner)
        self._share_at = share_at

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if share := self._share_at(index):
            room = QRectF(option.rect).adjusted(6, 3, -2, -3)
            room.setWidth(max(1.0, room.width() * share))
            tint = theme.colour("link")
            tint.setAlpha(70)
            painter.fillRect(room, tint)
