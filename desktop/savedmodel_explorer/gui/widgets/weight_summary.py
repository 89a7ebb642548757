"""Show a weight at a glance: a small histogram, and its statistics."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.gui.widgets.figures import Figures
from savedmodel_explorer.presentation.tone import Tone

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.tensors.statistics import Statistics

_TALLEST_BAR_PIXELS = 56


class Spread(NamedTuple):
    """A tensor's statistics, and the counts of its histogram."""

    figures: "Statistics"
    counts: Sequence[int]


def spread_of(tensor: Tensor) -> Spread:
    """Compute a tensor's statistics, and its histogram if it has a range of values."""
    # This imports NumPy, which the inspector does not need for its first paint.
    from savedmodel_explorer.analysis.tensors.statistics import histogram, statistics

    figures = statistics(tensor)
    if figures.min is None:
        return Spread(figures, ())
    counts, _edges = histogram(tensor, figures)
    return Spread(figures, counts.tolist())


class _Bars(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.spread: Spread | None = None
        self.setAccessibleName("Histogram of the weight")
        self.setFixedHeight(_TALLEST_BAR_PIXELS + self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.spread or not self.spread.counts:
            return
        counts = self.spread.counts
        floor = self.height() - self.fontMetrics().height()
        step = self.width() / len(counts)
        tallest, ink = max(counts), theme.colour("link")
        with QPainter(self) as painter:
            for position, count in enumerate(counts):
                if count:
                    height = max(1, floor * count / tallest)
                    painter.fillRect(QRectF(position * step, floor - height, step, height), ink)
            painter.setPen(theme.colour(Tone.MUTED))
            ends = (
                (Qt.AlignmentFlag.AlignLeft, self.spread.figures.min),
                (Qt.AlignmentFlag.AlignRight, self.spread.figures.max),
            )
            for side, end in ends:
                painter.drawText(self.rect(), side | Qt.AlignmentFlag.AlignBottom, f"{end:.3g}")


class WeightSummary(QWidget):
    """A small histogram above a line of statistics, for the inspector."""

    def __init__(self) -> None:
        super().__init__()
        self.bars = _Bars()
        self.figures = Figures()
        self.setLayout(column(self.bars, self.figures, margin=8, spacing=2))

    def show_spread(self, spread: Spread | None) -> None:
        """Fill the widget and show it. None, for a selection with no tensor, changes nothing."""
        if spread is None:
            return
        self.bars.spread = spread
        # A single bin holds every value, and so shows no spread.
        self.bars.setVisible(len(spread.counts) > 1)
        self.bars.update()
        self.figures.show_figures(spread.figures)
        self.show()
