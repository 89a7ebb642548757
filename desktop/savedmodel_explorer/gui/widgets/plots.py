"""This widget draws the plots. plot_loading.py says how it is imported."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QRectF
from PySide6.QtWidgets import QWidget

from savedmodel_explorer.analysis.training.history import Reading
from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.text import printable

_ACCENT = "#3584e4"
_NOT_FINITE = (255, 0, 255, 255)
_LARGEST = 1e150
"""pyqtgraph squares the lengths of its axes."""


def _drawable(values: Array) -> Array:
    return np.clip(values, -_LARGEST, _LARGEST)


class _Axis(pg.AxisItem):  # type: ignore[misc]
    whole_numbers = False

    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        levels: list[tuple[float, float]] = super().tickSpacing(low, high, size)
        if not self.whole_numbers:
            return levels
        return [level for level in levels if not level[0] % 1] or [(1, 0)]


class Plot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._view = pg.GraphicsLayoutWidget()
        self._plot = self._view.addPlot(
            enableMenu=False, axisItems={side: _Axis(side) for side in ("left", "bottom")}
        )
        self._image = pg.ImageItem(axisOrder="row-major")
        self._flaws = pg.ImageItem(axisOrder="row-major")
        self._scale = pg.ColorBarItem(interactive=False, width=12, colorMapMenu=False)
        self._scale.setImageItem(self._image)
        self._view.addItem(self._scale)
        self.setAccessibleName("Plot")
        self.setLayout(column(self._view))
        self._recolour()

    def _recolour(self) -> None:
        self._view.setBackground(self.palette().base().color())
        for axis in (self._scale.axis, *map(self._plot.getAxis, ("left", "bottom"))):
            axis.setPen(theme.colour(Tone.MUTED))
            axis.setTextPen(theme.colour("text"))
            axis.enableAutoSIPrefix(False)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._recolour()

    def _start(self, across: str, up: str, heatmap: bool = False) -> None:
        self._plot.clear()
        self._plot.invertY(heatmap)
        self._plot.getAxis("bottom").whole_numbers = heatmap
        self._plot.getAxis("left").whole_numbers = heatmap or up == "count"
        self._plot.getAxis("bottom").setTicks(None)
        self._plot.setLabels(bottom=across, left=up)
        self._scale.setVisible(heatmap)
        self._scale.setMaximumWidth(80 if heatmap else 0)
        self._plot.enableAutoRange()

    def show_heatmap(self, values: Array, rows: int, columns: int) -> None:
        """`values` is a sample of a grid of that many rows and columns."""
        self._start("column", "row", heatmap=True)
        finite = np.isfinite(values)
        values = _drawable(np.where(finite, values, 0))
        known = values[finite] if finite.any() else np.zeros(1)
        low, high = float(known.min()), float(known.max())
        if low < 0 < high:
            low, high = -max(-low, high), max(-low, high)
            stops = ["#1f5fb8", "#f4f4f4", "#c5283a"]
        else:
            stops = ["#3b1460", "#2d6f8e", "#35b779", "#fbe723"]
        self._image.setImage(values, autoLevels=False, levels=(0, 1))
        self._scale.setColorMap(pg.ColorMap(None, stops))
        self._scale.setLevels((low, high if high - low > 1e-150 else low + max(1, abs(low))))
        marks = np.zeros((*values.shape, 4), np.uint8)
        marks[~finite] = _NOT_FINITE
        self._flaws.setImage(marks, autoLevels=False)
        for image in (self._image, self._flaws):
            image.setRect(QRectF(-0.5, -0.5, columns, rows))
            self._plot.addItem(image)
        self._plot.autoRange(padding=0)

    def show_histogram(self, counts: Array, edges: Array) -> None:
        self._start("value", "count")
        edges = _drawable(edges)
        outline = self.palette().base().color()
        bars = pg.BarGraphItem(
            x0=edges[:-1], x1=edges[1:], height=counts, brush=_ACCENT, pen=outline
        )
        self._plot.addItem(bars)

    def show_history(self, points: list[Reading], scalar: bool) -> None:
        self._start("checkpoint", "value" if scalar else "L2 norm")
        values = _drawable(np.array([np.nan if p.value is None else p.value for p in points]))
        ticks = [
            (i, printable(f"{point.checkpoint} ({point.note})" if point.note else point.checkpoint))
            for i, point in enumerate(points)
        ]
        self._plot.getAxis("bottom").setTicks([ticks[:: -(-len(ticks) // 6) or 1]])
        known = np.flatnonzero(np.isfinite(values))
        pen = pg.mkPen(_ACCENT, width=2)
        self._plot.plot(
            known, values[known], pen=pen, symbol="o", symbolBrush=_ACCENT, symbolPen=None
        )
        self._plot.setXRange(-0.5, len(points) - 0.5)
