"""Pages and panels may ask these things of the window that holds them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from PySide6.QtCore import QPoint

from savedmodel_explorer.gui.loading import Request
from savedmodel_explorer.system.settings import Settings

if TYPE_CHECKING:
    from savedmodel_explorer.model.document import Document
    from savedmodel_explorer.model.refs import Ref


class Host(Protocol):
    settings: Settings

    def open_request(self, request: Request, in_place: bool = False) -> object: ...
    def show_document(self, document: "Document", ref: "Ref") -> None: ...
    def try_both(self, document: "Document", rival: "Document") -> None: ...

    def document_titles(self) -> "dict[Document, str]": ...
    def change_settings(self, **values: Any) -> None: ...
    def run_command(self, name: str) -> None: ...
    def show_menu(self, names: Sequence[str], at: QPoint) -> None: ...
