"""The status line holds what the tab is, a passing message, and the progress of slow work."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QStatusBar

from savedmodel_explorer.gui.tasks import Task
from savedmodel_explorer.gui.widgets.basics import Label
from savedmodel_explorer.gui.widgets.progress import Progress
from savedmodel_explorer.presentation.markup import tooltip
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.text import printable


class StatusLine(QStatusBar):
    def __init__(self, current: Callable[[], Task | None]) -> None:
        super().__init__()
        self._summary = ""
        self.label, self.progress = Label(" "), Progress(current)
        self.label.setIndent(6)
        self.addWidget(self.label, 1)
        self.addPermanentWidget(self.progress)
        self._passing = QTimer(self, singleShot=True)
        self._passing.timeout.connect(lambda: self.summarize(self._summary))

    def summarize(self, text: str) -> None:
        self._summary = text
        if not self._passing.isActive():
            self._show(text, Tone.MUTED)

    def say(self, text: str, tone: Tone) -> None:
        self._show(text, tone)
        self._passing.start(12_000 if tone in (Tone.ERROR, Tone.WARNING) else 4000)

    def _show(self, text: str, tone: Tone) -> None:
        self.label.say(printable(text) or " ", tone)
        self.label.setToolTip(tooltip(text))
