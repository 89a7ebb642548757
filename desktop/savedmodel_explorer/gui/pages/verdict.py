"""The top of a page that answers a yes-or-no question about two documents."""

from collections.abc import Sequence

from PySide6.QtWidgets import QLayout, QWidget

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.pages.messages import picture
from savedmodel_explorer.gui.widgets.basics import Label, column, heading, row


def verdict_header(
    verdict: str, tone: str, lines: Sequence[str], problems: Sequence[ExplorerError], tool: QWidget
) -> QLayout:
    title = heading(verdict, 1.3)
    title.setWordWrap(True)
    labels = [Label(line, "muted") for line in lines]
    labels += [Label(error.with_fix, "error", wrap=True) for error in problems[:3]]
    header = row(picture(tone, 28), column(title, *labels, spacing=2), tool, margin=12, spacing=12)
    header.setStretch(1, 1)
    return header
