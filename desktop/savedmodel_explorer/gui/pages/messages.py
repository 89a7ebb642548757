"""The pages of a tab that is still reading, or that could read nothing."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QLayout

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.pages.page import Host, Page
from savedmodel_explorer.gui.widgets.basics import (
    STRETCH,
    Label,
    boxed,
    button,
    column,
    heading,
    row,
)
from savedmodel_explorer.gui.widgets.progress import Progress


def centred(content: QLayout, width: int = 560) -> QLayout:
    box = boxed(content)
    box.setFixedWidth(width)
    whole = column(STRETCH, row(STRETCH, box, STRETCH), STRETCH)
    whole.setStretch(0, 2)
    whole.setStretch(2, 3)
    return whole


def picture(name: str, size: int) -> QLabel:
    label = QLabel()
    label.setPixmap(theme.icon(name).pixmap(size, size))
    label.setFixedSize(size, size)
    return label


class WaitingPage(Page):
    def __init__(self, host: Host, title: str) -> None:
        super().__init__(host)
        label = Label(f"Opening {title}…", "muted")
        label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(centred(column(label, row(STRETCH, Progress(self.tasks.shown), STRETCH))))


class FailurePage(Page):
    def __init__(self, host: Host, attempt: str, error: ExplorerError) -> None:
        super().__init__(host)
        self.error = error
        cancelled = error.code == "cancelled"
        name = heading(f"Did not {attempt}" if cancelled else f"Cannot {attempt}", 1.4)
        name.setWordWrap(True)
        top = row(picture("info" if cancelled else "error", 28), name, spacing=10)
        texts = [Label(error.brief, wrap=True), Label(error.fix, wrap=True)]
        texts.append(Label(str(error.file or ""), "muted", wrap=True))
        actions = row(
            button("Try Again", lambda: host.run_command("reload")),
            button("Open Another…", lambda: host.run_command("open_folder")),
            STRETCH,
        )
        self.setLayout(centred(column(top, *texts, actions, spacing=12)))

    @property
    def path(self) -> Path | None:
        return self.error.file
