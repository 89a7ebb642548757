"""The treemap draws the bytes of a model as nested rectangles."""

from collections.abc import Sequence

import squarify
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QToolTip, QWidget

from savedmodel_explorer.analysis.browsing.naming import function_title
from savedmodel_explorer.analysis.sizes.breakdown import SizeClass, SizeItem, Sizes
from savedmodel_explorer.base.text import printable, size_text
from savedmodel_explorer.gui import theme
from savedmodel_explorer.model.refs import ModelRef
from savedmodel_explorer.presentation.markup import tooltip
from savedmodel_explorer.presentation.picture_style import blend

_COLOURS = dict(
    zip(
        SizeClass,
        ("#3584e4", "#e0454f", "#ee8a1d", "#17a2a8", "#9a62dd", "#8a939d", "#2fa25a", "#b8960c"),
        strict=True,
    )
)
_MOST_TILES = 150
_HUE_SHIFTS = (0, -50, 40, -25, 70, -80, 20)


def _tile(amounts: Sequence[int], area: QRectF) -> list[QRectF]:
    if area.width() < 1 or area.height() < 1:
        return [QRectF() for _ in amounts]
    shares = squarify.normalize_sizes(amounts, area.width(), area.height())
    made = squarify.squarify(shares, area.x(), area.y(), area.width(), area.height())
    return [QRectF(tile["x"], tile["y"], tile["dx"], tile["dy"]) for tile in made]


class Treemap(QWidget):
    """A rectangle for each class of bytes, tiled with its largest parts."""

    picked = Signal(object)
    opened = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.sizes = Sizes(0, {})
        self.selected: SizeItem | None = None
        self._tiles: list[tuple[QRectF, SizeItem]] = []
        self._titles: list[tuple[QRectF, str]] = []
        self._tiled: object = None
        self.setAccessibleName("Treemap of sizes; the table below has the same figures")
        self.setMinimumHeight(120)

    def show_sizes(self, found: Sizes) -> None:
        self.sizes = found
        self._tiled = None
        self.update()

    def tiles(self) -> list[tuple[QRectF, SizeItem]]:
        """Return each part with its rectangle, laying them out again after a resize."""
        if self._tiled != self.size():
            self._tiled = self.size()
            self._tiles = []
            self._titles = []
            totals = {name: self.sizes.bytes_of(name) for name in self.sizes.classes}
            areas = _tile(list(totals.values()), QRectF(self.rect())) if totals else []
            for (name, total), area in zip(totals.items(), areas, strict=True):
                self._add_class(name, total, area.adjusted(1, 1, -1, -1))
        return self._tiles

    def _add_class(self, name: SizeClass, total: int, area: QRectF) -> None:
        line = self.fontMetrics().height() + 4
        if area.height() > 2.5 * line and area.width() > 50:
            title = QRectF(area.x(), area.y(), area.width(), line)
            text = f"{name}  {size_text(total)}"
            fits = 1.15 * self.fontMetrics().horizontalAdvance(text) < area.width()
            self._titles.append((title, text if fits else name))
            area.setTop(area.top() + line)
        every = self.sizes.classes[name]
        per_pixel = total / max(1.0, area.width() * area.height())
        parts = [part for part in every[:_MOST_TILES] if part.nbytes > 60 * per_pixel]
        if rest := total - sum(part.nbytes for part in parts):
            parts.append(
                SizeItem(name, f"{len(every) - len(parts):,} smaller parts", rest, ModelRef())
            )
        self._tiles += zip(_tile([part.nbytes for part in parts], area), parts, strict=True)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        base = self.palette().base().color()
        painter.fillRect(self.rect(), base)
        line = self.fontMetrics().height()
        layers: dict[tuple[SizeClass, str], int] = {}
        for area, part in self.tiles():
            # The parts of one layer share a hue, near to that of their class.
            layer, _, own = function_title(part.name).rpartition("/")
            colour = QColor(_COLOURS[part.size_class])
            turn = layers.setdefault((part.size_class, layer), len(layers))
            if layer:
                colour = QColor.fromHsv(
                    (colour.hue() + _HUE_SHIFTS[turn % len(_HUE_SHIFTS)]) % 360,
                    colour.saturation(),
                    colour.value(),
                )
            painter.setBrush(QColor(blend(colour.name(), base.name(), 0.5)))
            painter.setPen(QPen(base, 1))
            painter.drawRect(area)
            # Where only a few letters would fit, the label is left to the tooltip.
            texts = list(filter(None, (layer.rpartition("/")[2], own, size_text(part.nbytes))))
            if 0.7 * self.fontMetrics().horizontalAdvance(texts[0][:12]) < area.width() - 7:
                for position, text in enumerate(texts[: int((area.height() - 4) // line)]):
                    top = area.y() + 2 + position * line
                    self._write(painter, QRectF(area.x(), top, area.width(), line), text, True)
            if part is self.selected:
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.setPen(QPen(theme.colour("text"), 2))
                painter.drawRect(area.adjusted(1, 1, -2, -2))
        painter.setFont(theme.font(bold=True))
        for area, title in self._titles:
            self._write(painter, area, title, False)
        painter.end()

    def _write(self, painter: QPainter, area: QRectF, text: str, keep_end: bool) -> None:
        area = area.adjusted(4, 0, -3, 0)
        mode = Qt.TextElideMode.ElideMiddle if keep_end else Qt.TextElideMode.ElideRight
        fitted = painter.fontMetrics().elidedText(printable(text[-200:]), mode, int(area.width()))
        painter.setPen(theme.colour("text"))
        painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, fitted)

    def _part_at(self, point: QPointF) -> SizeItem | None:
        return next((part for area, part in self.tiles() if area.contains(point)), None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if part := self._part_at(event.position()):
            self.picked.emit(part)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if part := self._part_at(event.position()):
            self.opened.emit(part)

    def event(self, event: QEvent) -> bool:
        if event.type() != QEvent.Type.ToolTip or not isinstance(event, QHelpEvent):
            return super().event(event)
        part = self._part_at(QPointF(event.pos()))
        text = f"{part.name}\n{size_text(part.nbytes)} of {part.size_class}" if part else ""
        QToolTip.showText(event.globalPos(), tooltip(text), self)
        return True
