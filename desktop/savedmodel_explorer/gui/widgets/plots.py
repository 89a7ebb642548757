"""Draw the plots with pyqtgraph. plot_loading.py says how to import this module."""

import math
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QRectF
from PySide6.QtWidgets import QApplication, QWidget

from savedmodel_explorer.analysis.training.history import Reading
from savedmodel_explorer.base.text import printable
from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.presentation.colour_maps import (
    AUTOMATIC,
    COLOUR_MAPS,
    DIVERGING,
    SEQUENTIAL,
)
from savedmodel_explorer.presentation.tone import Tone

_ACCENT = "#3584e4"
_NOT_FINITE = (255, 0, 255, 255)
"""Magenta as RGBA, which marks NaN and Inf."""
_MOST_CHECKPOINTS_NAMED = 6
_SCALE_WIDTH = 80
"""The width in pixels of the colour bar, with its ticks and its label."""
_NARROWEST_RANGE = 1e-150
"""A heatmap whose values lie no further apart than this is coloured as a constant."""
_LARGEST = 1e150
"""The largest magnitude that is drawn, since pyqtgraph squares the lengths of its axes."""


def _drawable(values: Array) -> Array:
    """Clip the huge values, and turn Inf into NaN, which is not drawn."""
    return np.where(np.isfinite(values), np.clip(values, -_LARGEST, _LARGEST), np.nan)


class _Axis(pg.AxisItem):  # type: ignore[misc]
    """An axis whose ticks can be kept to whole numbers, and to the length of a picture."""

    whole_numbers = False
    length: int | None = None
    """The picture's length along this axis, or None if the plot is no picture."""

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        levels: list[tuple[float, list[float]]] = super().tickValues(low, high, size)
        if (length := self.length) is None:
            return levels
        return [(step, [tick for tick in ticks if 0 <= tick < length]) for step, ticks in levels]

    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        levels: list[tuple[float, float]] = super().tickSpacing(low, high, size)
        if not self.whole_numbers:
            return levels
        whole_levels = [(spacing, offset) for spacing, offset in levels if spacing % 1 == 0]
        return whole_levels or [(1, 0)]


class Plot(QWidget):
    """One pyqtgraph plot, which shows a heatmap, a histogram or curves."""

    def __init__(self) -> None:
        super().__init__()
        self._view = pg.GraphicsLayoutWidget()
        self._plot = self._view.addPlot(
            enableMenu=False, axisItems={side: _Axis(side) for side in ("left", "bottom")}
        )
        self._image = pg.ImageItem(axisOrder="row-major")
        self._non_finite_marks = pg.ImageItem(axisOrder="row-major")
        self._scale = pg.ColorBarItem(interactive=False, width=12, colorMapMenu=False)
        self._scale.setMaximumWidth(_SCALE_WIDTH)
        self._scale.setImageItem(self._image)
        self._view.addItem(self._scale)
        # This must come before any label is set. On an axis with a label, even turning the prefix
        # off makes pyqtgraph scale the ticks once more, and that scale would stay.
        for axis in self._axes():
            axis.enableAutoSIPrefix(False)
        self.setAccessibleName("Plot")
        self.setLayout(column(self._view))
        self._recolour()

    def _axes(self) -> list[Any]:
        return [self._scale.axis, *map(self._plot.getAxis, ("left", "bottom"))]

    def copy(self) -> None:
        """Put a picture of the plot on the clipboard."""
        QApplication.clipboard().setPixmap(self.grab())

    def _recolour(self) -> None:
        self._view.setBackground(self.palette().base().color())
        for axis in self._axes():
            axis.setPen(theme.colour(Tone.MUTED))
            axis.setTextPen(theme.colour("text"))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._recolour()

    def _reset(self, across: str, up: str, heatmap: bool = False) -> None:
        self._plot.clear()
        self._plot.invertY(heatmap)
        for side in ("left", "bottom"):
            self._plot.getAxis(side).length = None
        self._plot.setAspectLocked(False)
        self._plot.getAxis("bottom").whole_numbers = heatmap
        self._plot.getAxis("left").whole_numbers = heatmap
        self._plot.getAxis("bottom").setTicks(None)
        self._plot.setLabels(bottom=across, left=up)
        self._scale.setVisible(heatmap)
        self._plot.enableAutoRange()

    def show_heatmap(
        self,
        values: Array,
        blank: Array | bool,
        size: tuple[int, int],
        titles: tuple[str, str],
        colours: str = AUTOMATIC,
        is_logarithmic: bool = False,
    ) -> None:
        """Draw `values`, which sample a grid of `size`. Nothing is drawn where `blank` is true.

        `size` and `titles` each give the horizontal axis first.
        """
        self._reset(*titles, heatmap=True)
        self._plot.getAxis("bottom").length, self._plot.getAxis("left").length = size
        blank = np.broadcast_to(blank, values.shape)
        finite = np.isfinite(values)
        values = _drawable(np.where(finite, values, 0))
        if is_logarithmic:
            sizes = np.abs(values)
            # Zero has no logarithm, so it is raised to the least other magnitude, or to 1 at most.
            values = np.log10(np.maximum(sizes, sizes.min(where=sizes > 0, initial=1)))
        self._scale.axis.setLabel("log10 of the magnitude" if is_logarithmic else "value")
        is_known = finite & ~blank
        known = values[is_known] if is_known.any() else np.zeros(1)
        low, high = float(known.min()), float(known.max())
        is_signed = low < 0 < high and not is_logarithmic
        if colours == AUTOMATIC:
            colours = DIVERGING if is_signed else SEQUENTIAL
        # A range that is symmetric puts zero at the middle colour.
        if is_signed and colours == DIVERGING:
            high = max(-low, high)
            low = -high
        values[blank] = np.nan  # pyqtgraph draws NaN as transparent.
        self._image.setImage(values, autoLevels=False)  # The colour bar sets its levels.
        self._scale.setColorMap(pg.ColorMap(None, COLOUR_MAPS[colours]))
        if high - low <= _NARROWEST_RANGE:
            high = low + max(1, abs(low))
        self._scale.setLevels((low, high))
        marks = np.zeros((*values.shape, 4), np.uint8)
        marks[~finite] = _NOT_FINITE
        self._non_finite_marks.setImage(marks, autoLevels=False)
        for image in (self._image, self._non_finite_marks):
            # The half step centres each cell on the tick of its index.
            image.setRect(QRectF(-0.5, -0.5, *size))
            self._plot.addItem(image)
        self._plot.autoRange(padding=0)

    def show_histogram(self, counts: Array, edges: Array, is_logarithmic: bool = False) -> None:
        """Draw a bar for each count, between its two edges."""
        self._reset("value", "log10 of 1 + count" if is_logarithmic else "count")
        self._plot.getAxis("left").whole_numbers = not is_logarithmic
        counts = np.log10(1 + counts) if is_logarithmic else counts
        edges = _drawable(edges)
        outline = self.palette().base().color()
        bars = pg.BarGraphItem(
            x0=edges[:-1], x1=edges[1:], height=counts, brush=_ACCENT, pen=outline
        )
        self._plot.addItem(bars)

    def keep_aspect(self, ratio: float) -> None:
        """Draw one step across this many times as long as one step down."""
        self._plot.setAspectLocked(True, ratio)
        self._plot.autoRange(padding=0)

    def show_curves(self, values: Array, title: str) -> None:
        """Draw a curve for each column."""
        self._reset("step", title)
        self._plot.getAxis("bottom").whole_numbers = True
        for number, curve in enumerate(_drawable(values).T):
            colour = _ACCENT if number == 0 else pg.intColor(number, values.shape[1], maxValue=200)
            self._plot.plot(curve, pen=pg.mkPen(colour, width=2), connect="finite")

    def show_history(self, points: list[Reading], scalar: bool) -> None:
        """Draw a tensor's norm at each checkpoint, or its value if it is a scalar."""
        self._reset("checkpoint", "value" if scalar else "L2 norm")
        readings = [np.nan if point.value is None else point.value for point in points]
        values = _drawable(np.array(readings))
        ticks = [
            (i, printable(f"{point.checkpoint} ({point.note})" if point.note else point.checkpoint))
            for i, point in enumerate(points)
        ]
        stride = max(1, math.ceil(len(ticks) / _MOST_CHECKPOINTS_NAMED))
        self._plot.getAxis("bottom").setTicks([ticks[::stride]])
        known = np.flatnonzero(np.isfinite(values))
        pen = pg.mkPen(_ACCENT, width=2)
        self._plot.plot(
            known, values[known], pen=pen, symbol="o", symbolBrush=_ACCENT, symbolPen=None
        )
        self._plot.setXRange(-0.5, len(points) - 0.5)
