"""Every page offers these methods to the window."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from savedmodel_explorer.gui.host import Host
from savedmodel_explorer.gui.tasks import Tasks
from savedmodel_explorer.gui.widgets.basics import Commands

if TYPE_CHECKING:
    from savedmodel_explorer.gui.loading import Request


class StatusChip(NamedTuple):
    text: str
    icon: str
    command: str


class Page(QWidget):
    changed = Signal()
    """Its status line or its commands have changed."""
    said = Signal(str, str)

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.host, self.tasks = host, Tasks()

    @property
    def status(self) -> str:
        return ""

    @property
    def path(self) -> Path | None:
        """A file manager would show this for it."""
        return None

    @property
    def chips(self) -> list[StatusChip]:
        """List the buttons of the status line, each of which runs a command."""
        return []

    def begin(self) -> None:
        """Start background work. This comes after the first paint, which it would slow down."""

    def commands(self) -> Commands:
        return {}

    def settings_changed(self) -> None:
        pass

    def again(self) -> "Request | None":
        """A reload asks for this, if it is not the same as at first."""
        return None

    def by_paths(self) -> "Request | None":
        """Return a request that shows the same, and keeps no document alive."""
        return None

    def take_over_from(self, other: "Page") -> None:
        """Show what was asked of another page of the same model, which is about to close."""
