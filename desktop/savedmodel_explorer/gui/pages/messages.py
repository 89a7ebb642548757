"""The pages that a tab shows while it is reading, or if it could read nothing."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.host import Host
from savedmodel_explorer.gui.pages.page import Page
from savedmodel_explorer.gui.widgets.basics import (
    STRETCH,
    Label,
    boxed,
    button,
    column,
    heading,
    icon_label,
    row,
)
from savedmodel_explorer.gui.widgets.progress import Progress
from savedmodel_explorer.presentation.tone import Tone


def centred(content: QLayout, width: int = 560) -> QLayout:
    """Return a layout that holds the content at a fixed width, a little above the middle."""
    box = boxed(content)
    box.setFixedWidth(width)
    whole = column(STRETCH, row(STRETCH, box, STRETCH), STRETCH)
    # The gaps above and below share the spare height as 2 to 3.
    whole.setStretch(0, 2)
    whole.setStretch(2, 3)
    return whole


class WaitingPage(Page):
    """The progress bar that a tab shows while it reads."""

    def __init__(self, host: Host, title: str) -> None:
        super().__init__(host)
        label = Label(f"Opening {title}…", Tone.MUTED)
        label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(centred(column(label, row(STRETCH, Progress(self.tasks.shown), STRETCH))))


class FailurePage(Page):
    """The error of a reading that failed or was cancelled, with a button to try again."""

    def __init__(self, host: Host, attempt: str, error: ExplorerError) -> None:
        super().__init__(host)
        self.error = error
        cancelled = error.code == "cancelled"
        name = heading(f"Did not {attempt}" if cancelled else f"Cannot {attempt}", 1.4)
        name.setWordWrap(True)
        top = row(icon_label(Tone.INFO if cancelled else Tone.ERROR, 28), name, spacing=10)
        texts = [Label(error.brief, wrap=True), Label(error.fix, wrap=True)]
        texts.append(Label(str(error.file or ""), Tone.MUTED, wrap=True))
        actions = row(
            button("Try Again", lambda: host.run_command("reload")),
            button("Open Another…", lambda: host.run_command("open")),
            STRETCH,
        )
        self.setLayout(centred(column(top, *texts, actions, spacing=12)))

    @property
    def path(self) -> Path | None:
        return self.error.file
