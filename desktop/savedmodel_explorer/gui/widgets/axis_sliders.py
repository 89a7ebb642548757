"""Pick one index, or all, on each axis that a flat view cannot show."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QSlider, QWidget

from savedmodel_explorer.analysis.tensors.values import Grid
from savedmodel_explorer.gui.widgets.basics import Label

_ALL = -1
_MOST_SLIDERS = 4
_SLIDERS_PER_ROW = 2
_LARGEST_INDEX = 2**30
"""A slider holds a 32-bit integer, and an axis can be longer than that."""


class AxisSliders(QWidget):
    """Up to four sliders, each of which picks one index of an axis, or all at its left end."""

    moved = Signal(int, str)
    """The axis whose slider moved, and that axis's part of a slice."""

    def __init__(self) -> None:
        super().__init__()
        self._axes: Sequence[int] = ()
        self.sliders = [QSlider(Qt.Orientation.Horizontal) for _ in range(_MOST_SLIDERS)]
        # The text is a space, since an empty `Label` hides itself.
        self._labels = [Label(" ") for _ in self.sliders]
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for position, (label, slider) in enumerate(zip(self._labels, self.sliders, strict=True)):
            label.setMinimumWidth(self.fontMetrics().horizontalAdvance("Axis 0: 0000"))
            slider.setAccessibleName("Index on an axis")
            grid_row, position_in_row = divmod(position, _SLIDERS_PER_ROW)
            label_column = 2 * position_in_row
            layout.addWidget(label, grid_row, label_column)
            layout.addWidget(slider, grid_row, label_column + 1)
            slider.valueChanged.connect(
                lambda index, position=position: self._emit_moved(position, index)
            )

    def _emit_moved(self, position: int, index: int) -> None:
        self.moved.emit(self._axes[position], ":" if index == _ALL else str(index))

    def show_grid(self, grid: Grid) -> None:
        """Give a slider to each row axis that has several indexes, apart from the last axis."""
        shape = grid.tensor.shape
        # The last row axis stays whole, since it is the one that runs down a flat view.
        self._axes = [axis for axis in grid.row_axes[:-1] if shape[axis] > 1][:_MOST_SLIDERS]
        for position, (label, slider) in enumerate(zip(self._labels, self.sliders, strict=True)):
            slider.setVisible(position < len(self._axes))
            label.setVisible(position < len(self._axes))
        for axis, label, slider in zip(self._axes, self._labels, self.sliders, strict=False):
            chosen = grid.region[axis]
            index = chosen[0] if len(chosen) == 1 else _ALL
            slider.blockSignals(True)
            slider.setRange(_ALL, min(shape[axis] - 1, _LARGEST_INDEX))
            slider.setValue(min(index, _LARGEST_INDEX))
            slider.blockSignals(False)
            slider.setAccessibleName(f"Index on axis {axis}")
            several = "all" if len(chosen) == shape[axis] else "some"
            label.say(f"Axis {axis}: {several if index == _ALL else index}")
        self.setVisible(bool(self._axes))
