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
_SMALLEST_TILE = 60
"""A part needs more than this many square pixels to get a tile of its own."""
_HUE_SHIFTS = (0, -50, 40, -25, 70, -80, 20)
"""The degrees by which one layer after another departs from the hue of its class."""
_BOLD_WIDENING = 1.15
"""About how many times as wide a text is in bold."""
_LONGEST_TEXT = 200
"""Only this many characters at the end of a name are measured and drawn."""
_LEAST_TITLED_LINES = 2.5
_LEAST_TITLED_WIDTH = 50
"""A class gets a title only if it is higher and wider than these, which leaves room for tiles."""
_LEFT_MARGIN, _RIGHT_MARGIN, _VERTICAL_MARGIN = 4, 3, 2
_TELLING_LETTERS = 12
_LEAST_SHOWN_SHARE = 0.7
"""A tile gets a label only if this share of the label's first `_TELLING_LETTERS` letters fits."""


def _tile(amounts: Sequence[int], area: QRectF) -> list[QRectF]:
    """Divide an area into a rectangle for each amount, in proportion to it."""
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
        self._tiled_size: object = None
        """The size of the widget for which the tiles were laid out."""
        self.setAccessibleName("Treemap of sizes; the table below has the same figures")
        self.setMinimumHeight(120)

    def show_sizes(self, found: Sizes) -> None:
        self.sizes = found
        self._tiled_size = None
        self.update()

    def tiles(self) -> list[tuple[QRectF, SizeItem]]:
        """Return each part with its rectangle, laying them out again after a resize."""
        if self._tiled_size != self.size():
            self._tiled_size = self.size()
            self._tiles = []
            self._titles = []
            totals = {name: self.sizes.bytes_of(name) for name in self.sizes.classes}
            areas = _tile(list(totals.values()), QRectF(self.rect()))
            for (name, total), area in zip(totals.items(), areas, strict=True):
                self._add_class(name, total, area.adjusted(1, 1, -1, -1))
        return self._tiles

    def _add_class(self, name: SizeClass, total: int, area: QRectF) -> None:
        line_height = self.fontMetrics().height() + 4
        if area.height() > _LEAST_TITLED_LINES * line_height and area.width() > _LEAST_TITLED_WIDTH:
            title = QRectF(area.x(), area.y(), area.width(), line_height)
            text = f"{name}  {size_text(total)}"
            fits = _BOLD_WIDENING * self.fontMetrics().horizontalAdvance(text) < area.width()
            self._titles.append((title, text if fits else name))
            area.setTop(area.top() + line_height)
        all_parts = self.sizes.classes[name]
        bytes_per_pixel = total / max(1.0, area.width() * area.height())
        least_bytes = _SMALLEST_TILE * bytes_per_pixel
        parts = [part for part in all_parts[:_MOST_TILES] if part.nbytes > least_bytes]
        if rest := total - sum(part.nbytes for part in parts):
            left_out = len(all_parts) - len(parts)
            parts.append(SizeItem(name, f"{left_out:,} smaller parts", rest, ModelRef()))
        self._tiles += zip(_tile([part.nbytes for part in parts], area), parts, strict=True)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        base = self.palette().base().color()
        painter.fillRect(self.rect(), base)
        line_height = self.fontMetrics().height()
        layer_numbers: dict[tuple[SizeClass, str], int] = {}
        for area, part in self.tiles():
            # `function_title` shortens a traced function's name, and leaves other names alone.
            layer, _, own = function_title(part.name).rpartition("/")
            # The parts of one layer share a hue, near to that of their class.
            colour = QColor(_COLOURS[part.size_class])
            layer_number = layer_numbers.setdefault((part.size_class, layer), len(layer_numbers))
            if layer:
                hue = (colour.hue() + _HUE_SHIFTS[layer_number % len(_HUE_SHIFTS)]) % 360
                colour = QColor.fromHsv(hue, colour.saturation(), colour.value())
            painter.setBrush(QColor(blend(colour.name(), base.name(), 0.5)))
            painter.setPen(QPen(base, 1))
            painter.drawRect(area)
            _, _, layer_name = layer.rpartition("/")
            texts = [text for text in (layer_name, own, size_text(part.nbytes)) if text]
            self._label_tile(painter, area, texts, line_height)
            if part is self.selected:
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.setPen(QPen(theme.colour("text"), 2))
                painter.drawRect(area.adjusted(1, 1, -2, -2))
        painter.setFont(theme.font(bold=True))
        for area, title in self._titles:
            self._write(painter, area, title, elide_middle=False)
        painter.end()

    def _label_tile(
        self, painter: QPainter, area: QRectF, texts: list[str], line_height: int
    ) -> None:
        """Write as many of the texts as the tile has lines for."""
        # Where only a few letters would fit, the label is left to the tooltip.
        start_width = self.fontMetrics().horizontalAdvance(texts[0][:_TELLING_LETTERS])
        if _LEAST_SHOWN_SHARE * start_width < area.width() - (_LEFT_MARGIN + _RIGHT_MARGIN):
            lines_that_fit = int((area.height() - 2 * _VERTICAL_MARGIN) // line_height)
            for position, text in enumerate(texts[:lines_that_fit]):
                top = area.y() + _VERTICAL_MARGIN + position * line_height
                self._write(
                    painter,
                    QRectF(area.x(), top, area.width(), line_height),
                    text,
                    elide_middle=True,
                )

    def _write(self, painter: QPainter, area: QRectF, text: str, elide_middle: bool) -> None:
        area = area.adjusted(_LEFT_MARGIN, 0, -_RIGHT_MARGIN, 0)
        mode = Qt.TextElideMode.ElideMiddle if elide_middle else Qt.TextElideMode.ElideRight
        ending = printable(text[-_LONGEST_TEXT:])
        fitted = painter.fontMetrics().elidedText(ending, mode, int(area.width()))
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
