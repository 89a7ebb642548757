"""Define what pages and panels may ask of the window that holds them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from PySide6.QtCore import QPoint

from savedmodel_explorer.gui.loading import Request
from savedmodel_explorer.system.settings import Settings

if TYPE_CHECKING:
    from savedmodel_explorer.model.document import Document
    from savedmodel_explorer.model.refs import Ref


class Host(Protocol):
    """The window, as its pages and panels see it."""

    settings: Settings

    def open_request(self, request: Request, in_place: bool = False) -> object:
        """Show a request in a new tab, or with `in_place` in the current one."""

    def show_document(self, document: "Document", ref: "Ref") -> None:
        """Select something in a document's tab, which is opened if there is none."""

    def try_both(self, document: "Document", rival: "Document") -> None:
        """Open a model's Try panel, ready to send the same input to another model."""

    def document_titles(self) -> "dict[Document, str]":
        """Return each open document with the title of its tab."""

    def change_settings(self, **values: Any) -> None:
        """Store new values of settings, and apply them to the window."""

    def run_command(self, name: str) -> None:
        """Run the menu item of this name, if it is possible just now."""

    def show_menu(self, names: Sequence[str], at: QPoint) -> None:
        """Pop up the named menu items at a point on the screen."""
