"""Draw the best classes as labelled bars."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from savedmodel_explorer.analysis.predicting.classes import Score
from savedmodel_explorer.base.text import printable
from savedmodel_explorer.gui import theme
from savedmodel_explorer.presentation.blocks.prediction import score_text

_GAP = 10
_BAR_MARGIN = 7
_CORNER_RADIUS = 3


class ScoreBars(QWidget):
    """A labelled bar for each of the best classes, as many as fit."""

    def __init__(self) -> None:
        super().__init__()
        self.scores: Sequence[Score] = ()
        self.setAccessibleName("Best classes")

    def show_scores(self, scores: Sequence[Score]) -> None:
        self.scores = scores
        described = (f"{score.label} {score_text(score)}" for score in scores)
        self.setAccessibleDescription("; ".join(described))
        self.updateGeometry()
        self.update()

    @property
    def _row_height(self) -> int:
        return self.fontMetrics().height() + 12

    def minimumSizeHint(self) -> QSize:
        return QSize(200, self._row_height * min(3, len(self.scores)))

    def _shares(self) -> list[float]:
        """Return the length of each bar, from 0 to 1.

        A score that is no probability is scaled to the range that holds all the scores and 0.
        """
        plain = [score.score for score in self.scores]
        low, high = min([0, *plain]), max([0, *plain])
        span = (high - low) or 1
        shares: list[float] = []
        for score in self.scores:
            share = (score.score - low) / span if score.probability is None else score.probability
            shares.append(share if 0 <= share <= 1 else 0)  # NaN fails this test too.
        return shares

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        height = self._row_height
        bar_height = height - 2 * _BAR_MARGIN
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        # The columns are measured in bold, so that the first row, which is bold, fits too.
        painter.setFont(theme.font(bold=True))
        labels = [printable(score.label) for score in self.scores]
        metrics = painter.fontMetrics()
        widest_label = max(map(metrics.horizontalAdvance, labels), default=0)
        # The measured width is rounded, and without some slack Qt may elide a label that fits.
        label_width = min(self.width() // 2, widest_label + 2)
        score_width = max(
            (metrics.horizontalAdvance(score_text(score)) for score in self.scores), default=0
        )
        room = self.width() - label_width - score_width - 2 * _GAP
        middle = Qt.AlignmentFlag.AlignVCenter
        rows_that_fit = self.height() // height
        for position, share in enumerate(self._shares()[:rows_that_fit]):
            line = QRectF(0, position * height, self.width(), height)
            painter.setFont(theme.font(bold=position == 0))
            painter.setPen(theme.colour("text"))
            painter.drawText(
                line,
                middle,
                metrics.elidedText(labels[position], Qt.TextElideMode.ElideRight, label_width),
            )
            painter.drawText(
                line, middle | Qt.AlignmentFlag.AlignRight, score_text(self.scores[position])
            )
            painter.setPen(Qt.PenStyle.NoPen)
            # A track of the full width is drawn first, and the bar over it.
            for tone, width in (("rule", room), ("link", room * share)):
                painter.setBrush(theme.colour(tone))
                bar = QRectF(label_width + _GAP, line.top() + _BAR_MARGIN, width, bar_height)
                painter.drawRoundedRect(bar, _CORNER_RADIUS, _CORNER_RADIUS)
        painter.end()
