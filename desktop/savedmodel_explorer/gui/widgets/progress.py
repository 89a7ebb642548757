"""A progress bar with a Cancel button, which appears only while slow work runs."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QWidget

from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.gui.tasks import Task
from savedmodel_explorer.gui.widgets.basics import Label, row, tool_button
from savedmodel_explorer.presentation.tone import Tone

_BAR_STEPS = 1000


class Progress(QWidget):
    """A label, a bar and a Cancel button for whichever task `current` returns."""

    def __init__(self, current: Callable[[], Task | None]) -> None:
        super().__init__()
        self._current = current
        self._label = Label(tone=Tone.MUTED)
        self._bar = QProgressBar()
        self._bar.setFixedSize(120, 12)
        self._bar.setTextVisible(False)
        self._bar.setAccessibleName("Progress")
        self._cancel = tool_button("Cancel", self.cancel)
        self.setLayout(row(self._label, self._bar, self._cancel))
        # The widget keeps its height while `refresh` hides the button.
        self.setMinimumHeight(self._cancel.sizeHint().height())
        timer = QTimer(self, interval=120)
        timer.timeout.connect(self.refresh)
        timer.start()
        self.refresh()

    def cancel(self) -> None:
        if task := self._current():
            task.job.cancelled = True

    def refresh(self) -> None:
        """Show how far the current task has come, or hide the controls if there is none."""
        task = self._current()
        self._bar.setVisible(bool(task))
        self._cancel.setVisible(bool(task))
        self._label.say(shorten(task.job.label or "Working", 50) if task else "")
        if task:
            fraction = task.job.fraction
            # With a maximum of 0, Qt shows a bar that is only busy.
            self._bar.setMaximum(0 if fraction is None else _BAR_STEPS)
            self._bar.setValue(round(_BAR_STEPS * (fraction or 0)))
