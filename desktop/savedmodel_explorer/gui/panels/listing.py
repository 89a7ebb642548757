"""The base class of the navigators that are a plain outline of things to select."""

from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import Commands
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.rows.outline import Entry


class Listing(Panel):
    """A panel around one outline, in which choosing an entry selects its ref."""

    def __init__(self, session: Session, view: OutlineView) -> None:
        super().__init__(session)
        self.view = view
        view.chosen.connect(self._select_entry)

    def _select_entry(self, entry: Entry) -> None:
        if entry.ref:
            self.session.select(entry.ref, self)

    def show_ref(self, ref: Ref) -> None:
        """Unmark the current row if something else was selected. No row is looked up for `ref`."""
        if (entry := self.view.current_entry()) and entry.ref != ref:
            self.view.selectionModel().clear()

    def commands(self) -> Commands:
        return self.view.commands()
