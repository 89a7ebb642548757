"""Pick one index, or all, on each axis that a flat view cannot show."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QSlider, QWidget

from savedmodel_explorer.analysis.tensors.values import Grid
from savedmodel_explorer.gui.widgets.basics import Label

_ALL = -1
_MOST_SLIDERS = 4


class AxisSliders(QWidget):
    """Up to four sliders, each of which picks one index of an axis, or all at its left end."""

    moved = Signal(int, str)
    """The axis whose slider moved, and that axis's part of a slice."""

    def __init__(self) -> None:
        super().__init__()
        self._axes: Sequence[int] = ()
        self.sliders = [QSlider(Qt.Orientation.Horizontal) for _ in range(_MOST_SLIDERS)]
        self._labels = [Label(" ") for _ in self.sliders]
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for place, (label, slider) in enumerate(zip(self._labels, self.sliders, strict=True)):
            label.setMinimumWidth(self.fontMetrics().horizontalAdvance("Axis 0: 0000"))
            slider.setAccessibleName("Index on an axis")
            layout.addWidget(label, place // 2, place % 2 * 2)
            layout.addWidget(slider, place // 2, place % 2 * 2 + 1)
            slider.valueChanged.connect(
                lambda index, n=place: self.moved.emit(
                    self._axes[n], ":" if index == _ALL else str(index)
                )
            )

    def show_grid(self, grid: Grid) -> None:
        """Give a slider to each row axis but the last that has several indexes."""
        shape = grid.tensor.shape
        self._axes = [axis for axis in grid.row_axes[:-1] if shape[axis] > 1][:_MOST_SLIDERS]
        for position, (label, slider) in enumerate(zip(self._labels, self.sliders, strict=True)):
            slider.setVisible(position < len(self._axes))
            label.setVisible(position < len(self._axes))
        for axis, label, slider in zip(self._axes, self._labels, self.sliders, strict=False):
            chosen = grid.region[axis]
            index = chosen[0] if len(chosen) == 1 else _ALL
            slider.blockSignals(True)
            slider.setRange(_ALL, min(shape[axis] - 1, 2**30))
            slider.setValue(min(index, 2**30))
            slider.blockSignals(False)
            slider.setAccessibleName(f"Index on axis {axis}")
            several = "all" if len(chosen) == shape[axis] else "some"
            label.say(f"Axis {axis}: {several if index == _ALL else index}")
        self.setVisible(bool(self._axes))
