"""Show the tab's summary, a passing message, and the progress of slow work in the status line."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QStatusBar

from savedmodel_explorer.base.text import printable
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.pages.page import StatusBadge
from savedmodel_explorer.gui.tasks import Task
from savedmodel_explorer.gui.widgets.basics import Label, tool_button
from savedmodel_explorer.gui.widgets.progress import Progress
from savedmodel_explorer.presentation.markup import tooltip
from savedmodel_explorer.presentation.tone import Tone

_MESSAGE_MS = 4000
_PROBLEM_MESSAGE_MS = 12_000


class StatusLine(QStatusBar):
    """The bar at the foot of the window, in which a message covers the summary for a while."""

    def __init__(self, current: Callable[[], Task | None], run: Callable[[str], None]) -> None:
        super().__init__()
        self._summary = ""
        self.label = Label(" ")  # A `Label` with no text would hide itself.
        self.progress = Progress(current)
        self.label.setIndent(6)
        self.addWidget(self.label, 1)
        self.addPermanentWidget(self.progress)
        self._badges: list[StatusBadge] = []
        # A button shows only while there is a badge at its position, whose command it runs.
        self.buttons = [
            tool_button("Health", lambda: run(self._badges[0].command)),
            tool_button("Safety", lambda: run(self._badges[1].command)),
        ]
        for button in self.buttons:
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            self.addPermanentWidget(button)
            button.hide()
        self._message_timer = QTimer(self, singleShot=True)
        # When a message has had its time, the summary shows again.
        self._message_timer.timeout.connect(lambda: self.summarize(self._summary))

    def show_badges(self, badges: list[StatusBadge]) -> None:
        """Give the buttons these texts and icons, and hide any that are left over."""
        if badges != self._badges:
            self._badges = badges
            for position, button in enumerate(self.buttons):
                button.setVisible(position < len(badges))
            for button, badge in zip(self.buttons, badges, strict=False):
                button.setText(badge.text)
                button.setIcon(theme.icon(badge.icon))

    def summarize(self, text: str) -> None:
        """Set the lasting text, which shows whenever no passing message does."""
        self._summary = text
        if not self._message_timer.isActive():
            self._show(text, Tone.MUTED)

    def say(self, text: str, tone: Tone) -> None:
        """Show a message for a few seconds, or longer if it is an error or a warning."""
        self._show(text, tone)
        is_problem = tone in (Tone.ERROR, Tone.WARNING)
        self._message_timer.start(_PROBLEM_MESSAGE_MS if is_problem else _MESSAGE_MS)

    def _show(self, text: str, tone: Tone) -> None:
        self.label.say(printable(text) or " ", tone)
        self.label.setToolTip(tooltip(text))
