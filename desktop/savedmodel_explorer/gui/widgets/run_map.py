"""Draw a training run: a heatmap of layers by checkpoints, and a layer's curves."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from savedmodel_explorer.base.text import printable
from savedmodel_explorer.gui import theme
from savedmodel_explorer.presentation.picture_style import blend
from savedmodel_explorer.presentation.tone import Tone

_ROW_HEIGHT = 20
_NAMES_WIDTH = 170
"""The width of the layers' names, at the left of the cells."""
_LABEL_HEIGHT = 22
"""The height of a line of checkpoints' names."""
_LEAST_DECADES = 0.3
"""The fewest powers of ten that a scale spans, which is a factor of about 2."""
_MOST_DECADES = 6
"""The most powers of ten that the shades span, so that one diverged value cannot use them up."""
_MOST_DOTS = 200
"""Only this many of a curve's first points get a dot. Its line goes through them all."""
_WIDEST_LABEL = 160
"""A checkpoint's name asks for at most this width, and is shortened if it gets too little."""
_KERAS_SUFFIX = r"(\.weights)?\.(h5|hdf5|keras)$"
"""The ending of a Keras file's name, such as `.keras` or `.weights.h5`."""
_BEFORE_FIRST_DIGIT = "^[^0-9]+(?=[0-9])"
"""All that comes before a name's first digit, if it has one."""
_SHADES = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
_CURVE_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
MOST_CURVES = len(_CURVE_COLOURS)
_NOT_FINITE = "NaN/Inf"
_CENTRE = Qt.AlignmentFlag.AlignCenter
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
Values = Sequence[float | None]
"""A measure at each checkpoint: None if it is unknown, and NaN if a weight is not finite."""


def log_range(rows: Iterable[Values]) -> tuple[float, float]:
    """Return the least and greatest log10 of the finite, non-zero values, at least 0.3 apart."""
    powers: list[float] = []
    for row in rows:
        powers += [math.log10(value) for value in row if value and math.isfinite(value)]
    low, high = min(powers, default=0), max(powers, default=0)
    return low, max(high, low + _LEAST_DECADES)


def shade_at(share: float) -> QColor:
    """Return the heatmap's colour at a share, from 0 to 1, of its range."""
    # The share stops short of 1, so that there is always a next shade to blend with.
    position = min(max(share, 0), 0.999) * (len(_SHADES) - 1)
    index = int(position)
    return QColor(blend(_SHADES[index + 1], _SHADES[index], position - index))


def _elide(painter: QPainter, text: str, width: float) -> str:
    return painter.fontMetrics().elidedText(
        printable(text), Qt.TextElideMode.ElideMiddle, int(width)
    )


class Heatmap(QWidget):
    """A row for each layer and a column for each checkpoint, coloured on a log scale."""

    picked = Signal()
    opened = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.rows: dict[str, Values] = {}
        self.columns = 1
        self.cell = (0, 0)
        """The row and the column that are selected."""
        self.range = (0.0, 1.0)
        """The log10 of the values that get the first shade and the last."""
        self.setAccessibleName("Layers by checkpoints")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def show_rows(self, rows: dict[str, Values], columns: int) -> None:
        """Show each layer's values, with room for `columns` checkpoints."""
        low, high = log_range(rows.values())
        self.rows = rows
        self.columns = max(1, columns)
        self.range = (low, min(high, low + _MOST_DECADES))
        self.setMinimumHeight(_ROW_HEIGHT * len(rows))
        self.update()

    def area_of(self, row: int, column: int) -> QRectF:
        """Return the rectangle of a cell, in the widget's coordinates."""
        width = (self.width() - _NAMES_WIDTH) / self.columns
        return QRectF(_NAMES_WIDTH + column * width, row * _ROW_HEIGHT, width, _ROW_HEIGHT)

    def _paint_cell(self, painter: QPainter, area: QRectF, value: float | None) -> None:
        gap = 1 if area.width() > 6 else 0  # A gap would take too much of a narrow cell.
        area = area.adjusted(0, 0, -gap, -1)
        low, high = self.range
        if value is None:
            painter.fillRect(area, QBrush(theme.colour("rule"), Qt.BrushStyle.BDiagPattern))
        elif math.isnan(value):
            painter.fillRect(area, QColor("#c3222f"))
            painter.setPen(QColor("white"))
            has_room = painter.fontMetrics().horizontalAdvance(_NOT_FINITE) < area.width()
            painter.drawText(area, _CENTRE, _NOT_FINITE if has_room else "×")
        elif value == 0:
            painter.fillRect(area, theme.colour("shade"))
        else:
            painter.fillRect(area, shade_at((math.log10(value) - low) / (high - low)))

    def paintEvent(self, event: QPaintEvent) -> None:
        first, last = event.rect().top() // _ROW_HEIGHT, event.rect().bottom() // _ROW_HEIGHT
        selected_row, _ = self.cell
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), self.palette().base())
            for row, (name, values) in islice(enumerate(self.rows.items()), first, last + 1):
                painter.setPen(theme.colour("link" if row == selected_row else "text"))
                label = QRectF(8, row * _ROW_HEIGHT, _NAMES_WIDTH - 14, _ROW_HEIGHT)
                painter.drawText(label, _LEFT, _elide(painter, name, label.width()))
                for column, value in enumerate(values):
                    self._paint_cell(painter, self.area_of(row, column), value)
            # The selection has a black ring and a white one, so that it shows on every shade.
            for inset, ink in ((0, "black"), (1, "white"), (2, "white")):
                painter.setPen(QColor(ink))
                # The 2 is a pixel for the gap after a cell, and one that `drawRect` adds.
                painter.drawRect(
                    self.area_of(*self.cell).adjusted(inset, inset, -2 - inset, -2 - inset)
                )

    def _cell_at(self, point: QPointF) -> tuple[int, int]:
        """Return the row and column at a point. A point on a name keeps the selected column."""
        row = int(point.y() // _ROW_HEIGHT)
        across = (point.x() - _NAMES_WIDTH) / max(1, self.width() - _NAMES_WIDTH) * self.columns
        _, selected_column = self.cell
        column = int(across) if across >= 0 else selected_column
        return row, column

    def pick(self, row: int, column: int) -> None:
        """Select the nearest cell that exists, and emit `picked`."""
        row = max(0, min(row, len(self.rows) - 1))
        column = max(0, min(column, self.columns - 1))
        self.cell = (row, column)
        self.update()
        self.picked.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.pick(*self._cell_at(event.position()))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.opened.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys = Qt.Key
        steps: dict[int, tuple[int, int]] = {
            keys.Key_Up: (-1, 0),
            keys.Key_Down: (1, 0),
            keys.Key_Left: (0, -1),
            keys.Key_Right: (0, 1),
        }
        if step := steps.get(event.key()):
            row, column = self.cell
            down, across = step
            self.pick(row + down, column + across)
        elif event.key() in (keys.Key_Return, keys.Key_Enter):
            self.opened.emit()
        else:
            super().keyPressEvent(event)


def _widest_label(painter: QPainter, names: Sequence[str]) -> int:
    return max(map(painter.fontMetrics().horizontalAdvance, names), default=0) + 8


def _have_one_prefix(names: Sequence[str]) -> bool:
    """Say whether the names are all the same up to their first digits."""
    prefixes = {re.split("[0-9]", name)[0] for name in names}
    return len(prefixes) == 1


def _paint_names(painter: QPainter, heatmap: Heatmap, names: Sequence[str], top: float) -> None:
    """Name as many of the heatmap's columns as there is room for."""
    width = max(1.0, heatmap.area_of(0, 0).width())
    names = [re.sub(_KERAS_SUFFIX, "", name) for name in names]
    widest = _widest_label(painter, names)
    # A shared prefix is left out where room is short, so that more columns can be named.
    if widest > width and _have_one_prefix(names):
        names = [re.sub(_BEFORE_FIRST_DIGIT, "", name) for name in names]
        widest = _widest_label(painter, names)
    stride = math.ceil(min(widest, _WIDEST_LABEL) / width)
    alignment = _CENTRE if stride == 1 else _LEFT
    for column in range(0, len(names), stride):
        area = QRectF(heatmap.area_of(0, column).left(), top, width * stride, _LABEL_HEIGHT)
        painter.drawText(area, alignment, _elide(painter, names[column], area.width()))


class ColumnHeads(QWidget):
    """The names of the heatmap's columns, each above a stripe that says whether it is good."""

    def __init__(self, below: Heatmap) -> None:
        super().__init__()
        self._heatmap = below
        self.names = list[str]()
        self.tones = list[str]()
        self.setFixedHeight(_LABEL_HEIGHT + 6)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().base())
            painter.setPen(theme.colour(Tone.MUTED))
            painter.drawText(
                QRectF(8, 0, _NAMES_WIDTH, _LABEL_HEIGHT), _LEFT, "Layer, by checkpoint"
            )
            _paint_names(painter, self._heatmap, self.names, 0)
            for column, tone in enumerate(self.tones):
                area = self._heatmap.area_of(0, column)
                painter.fillRect(
                    QRectF(area.left(), _LABEL_HEIGHT, area.width() - 1, 4), theme.colour(tone)
                )


class Curves(QWidget):
    """A plot of a layer's weights over the run, in columns that stand under the heatmap's."""

    def __init__(self, above: Heatmap) -> None:
        super().__init__()
        self._heatmap = above
        self.curves: dict[str, Values] = {}
        self._names: Sequence[str] = ()
        self._title = ""
        self.setAccessibleName("The curves of the selected layer")
        self.setMinimumHeight(150)

    def show_curves(self, curves: dict[str, Values], names: Sequence[str], title: str) -> None:
        """Draw curves over the checkpoints' `names`. Pass no more than MOST_CURVES of them."""
        self._title = title
        self.curves = curves
        self._names = names
        self.update()

    def _centre_x(self, column: int) -> float:
        return self._heatmap.area_of(0, column).center().x()

    def _paint_axes(self, painter: QPainter, plot: QRectF, low: float, high: float) -> None:
        for power, y in ((high, plot.top()), (low, plot.bottom())):
            painter.setPen(theme.colour("rule"))
            painter.drawLine(QPointF(plot.left(), y), QPointF(plot.right(), y))
            painter.setPen(theme.colour(Tone.MUTED))
            label = QRectF(0, y - _ROW_HEIGHT / 2, _NAMES_WIDTH - 6, _ROW_HEIGHT)
            painter.drawText(label, _RIGHT, f"{10**power:.2g}")
        painter.drawText(
            QRectF(plot.left() + 4, plot.top(), plot.width(), _ROW_HEIGHT),
            _LEFT,
            f"{self._title}, on a log scale",
        )
        _paint_names(painter, self._heatmap, self._names, plot.bottom() + 4)

    def paintEvent(self, event: QPaintEvent) -> None:
        low, high = log_range(self.curves.values())
        plot = QRectF(
            _NAMES_WIDTH,
            14,
            self._heatmap.width() - _NAMES_WIDTH,
            self.height() - _LABEL_HEIGHT - 20,
        )
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().base())
            self._paint_axes(painter, plot, low, high)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for number, (name, values) in enumerate(self.curves.items()):
                painter.setPen(QPen(QColor(_CURVE_COLOURS[number]), 2))
                label = QRectF(8, 20 + number * (_ROW_HEIGHT - 3), _NAMES_WIDTH - 60, _ROW_HEIGHT)
                painter.drawText(label, _LEFT, _elide(painter, name, label.width()))
                points = [
                    QPointF(
                        self._centre_x(column),
                        plot.bottom() - plot.height() * (math.log10(value) - low) / (high - low),
                    )
                    for column, value in enumerate(values)
                    if value and math.isfinite(value)
                ]
                painter.drawPolyline(points)
                for point in points[:_MOST_DOTS]:
                    painter.drawEllipse(point, 1.5, 1.5)
