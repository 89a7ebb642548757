"""The base class of pages, with the methods that each offers to the window."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from savedmodel_explorer.gui.host import Host
from savedmodel_explorer.gui.tasks import Tasks
from savedmodel_explorer.gui.widgets.basics import Commands

if TYPE_CHECKING:
    from savedmodel_explorer.gui.loading import Request


class StatusBadge(NamedTuple):
    """A button of the status line, and the name of the command that it runs."""

    text: str
    icon: str
    command: str


class Page(QWidget):
    """The base class of whatever fills a tab, with the background tasks that end with it."""

    changed = Signal()
    """The page's status line or its commands have changed."""
    said = Signal(str, str)
    """A message for the status line, and its tone."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.host = host
        self.tasks = Tasks()

    @property
    def status(self) -> str:
        """The text of the status line."""
        return ""

    @property
    def path(self) -> Path | None:
        """The file or folder that a file manager would show for this page."""
        return None

    @property
    def badges(self) -> list[StatusBadge]:
        """List the buttons of the status line, each of which runs a command."""
        return []

    def fill(self) -> None:
        """Build the contents that the constructor left out. This comes before the page is shown."""

    def begin(self) -> None:
        """Start background work. This comes after the first paint, which it would slow down."""

    def commands(self) -> Commands:
        """Return what the page can do just now, by the names of the menu items."""
        return {}

    def settings_changed(self) -> None:
        """Bring the page up to date with the host's settings."""

    def again(self) -> "Request | None":
        """Return the request for a reload, or None if that is the same as at first."""
        return None

    def by_paths(self) -> "Request | None":
        """Return a request that reopens the page once it is closed, and holds no document."""
        return None

    def take_over_from(self, other: "Page") -> None:
        """Show what was asked of another page of the same model, which is about to close."""
