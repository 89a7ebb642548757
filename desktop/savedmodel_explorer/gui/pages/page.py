"""What every page is, and what it may ask of the window."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QWidget

from savedmodel_explorer.gui.tasks import Tasks
from savedmodel_explorer.system.settings import Settings

if TYPE_CHECKING:
    from savedmodel_explorer.gui.loading import Request
    from savedmodel_explorer.model.document import Document
    from savedmodel_explorer.model.refs import Ref

Commands = dict[str, Callable[[], object]]
"""What can be done just now, by the names of menus.py."""


class Host(Protocol):
    settings: Settings

    def open_request(self, request: "Request", in_place: bool = False) -> object: ...
    def show_document(self, document: "Document", ref: "Ref") -> None: ...
    def documents(self) -> "list[Document]": ...
    def change_settings(self, **values: Any) -> None: ...
    def run_command(self, name: str) -> None: ...
    def show_menu(self, names: Sequence[str], at: QPoint) -> None: ...


class Page(QWidget):
    changed = Signal()
    """Its status line or its commands."""
    said = Signal(str, str)

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.host, self.tasks = host, Tasks()

    @property
    def status(self) -> str:
        return ""

    @property
    def path(self) -> Path | None:
        """What a file manager would show for it."""
        return None

    def begin(self) -> None:
        """Start background work. Called after the first paint, which it would slow down."""

    def commands(self) -> Commands:
        return {}

    def settings_changed(self) -> None:
        pass

    def again(self) -> "Request | None":
        """What a reload should ask for, if not the same as at first."""
        return None
