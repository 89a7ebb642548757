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


class ScoreBars(QWidget):
    """A labelled bar for each of the best classes, as many as fit."""

    def __init__(self) -> None:
        super().__init__()
        self.scores: Sequence[Score] = ()
        self.setAccessibleName("Best classes")

    def show_scores(self, scores: Sequence[Score]) -> None:
        self.scores = scores
        self.setAccessibleDescription("; ".join(f"{s.label} {score_text(s)}" for s in scores))
        self.updateGeometry()
        self.update()

    @property
    def _row_height(self) -> int:
        return self.fontMetrics().height() + 12

    def minimumSizeHint(self) -> QSize:
        return QSize(200, self._row_height * min(3, len(self.scores)))

    def _shares(self) -> list[float]:
        """Scores that are no probabilities are drawn from the least to the largest."""
        plain = [one.score for one in self.scores]
        low, high = min([0, *plain]), max([0, *plain])
        shares = (
            (one.score - low) / (high - low or 1) if one.probability is None else one.probability
            for one in self.scores
        )
        return [share if 0 <= share <= 1 else 0 for share in shares]

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        height = self._row_height
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(theme.font(bold=True))
        labels = [printable(one.label) for one in self.scores]
        metrics = painter.fontMetrics()
        left = min(self.width() // 2, max(map(metrics.horizontalAdvance, ["", *labels])) + 2)
        right = max(metrics.horizontalAdvance(text) for text in ("", *map(score_text, self.scores)))
        room = self.width() - left - right - 2 * _GAP
        middle = Qt.AlignmentFlag.AlignVCenter
        for position, share in enumerate(self._shares()[: self.height() // height]):
            line = QRectF(0, position * height, self.width(), height)
            painter.setFont(theme.font(bold=not position))
            painter.setPen(theme.colour("text"))
            painter.drawText(
                line,
                middle,
                metrics.elidedText(labels[position], Qt.TextElideMode.ElideRight, left),
            )
            painter.drawText(
                line, middle | Qt.AlignmentFlag.AlignRight, score_text(self.scores[position])
            )
            painter.setPen(Qt.PenStyle.NoPen)
            for tone, width in (("rule", room), ("link", room * share)):
                painter.setBrush(theme.colour(tone))
                painter.drawRoundedRect(
                    QRectF(left + _GAP, line.top() + 7, width, height - 14), 3, 3
                )
        painter.end()
