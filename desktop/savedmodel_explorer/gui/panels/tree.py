"""Show the model as a tree: its layers, or the objects as they are stored."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QStackedWidget

from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import (
    STRETCH,
    Commands,
    Label,
    column,
    row,
    tool_button,
)
from savedmodel_explorer.gui.widgets.trees import OutlineView, TreeView
from savedmodel_explorer.model.refs import ObjectRef, Ref
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone

if TYPE_CHECKING:
    from savedmodel_explorer.gui.panels.objects import ObjectsPanel

MENU = ("copy_path", "copy_python", "export_values", "rename", "drop", "expand_all", "collapse_all")
_ROWS_AT_FIRST = 24


class TreePanel(Panel):
    """The navigator that switches between the tree of layers and that of stored objects."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._entries: list[Entry] | None = None
        self._routes: dict[Ref, list[int]] = {}
        self._by_node: dict[int, Entry] = {}
        self._following = False
        self.stored: ObjectsPanel | None = None
        self.layers = OutlineView(
            "Layers and their weights", ("Name", "Type", "Parameters"), [2], muted=[1, 2]
        )
        self.layers.columns.first_share = 0.6
        self.layers.columns.spare_column = 2
        self.layers.chosen.connect(self._select_entry)
        self.layers.offer_actions(partial(session.host.show_menu, MENU))
        self._stack = QStackedWidget()
        self._state = Label("Finding the layers…", Tone.MUTED)
        self._stack.addWidget(self.layers)
        self.toggles = [
            tool_button("Layers", partial(session.host.change_settings, show_stored=False)),
            tool_button("As Stored", partial(session.host.change_settings, show_stored=True)),
        ]
        for toggle in self.toggles:
            toggle.setCheckable(True)
        self.set_content(
            column(row(*self.toggles, self._state, STRETCH, margin=2), self._stack, spacing=0)
        )
        self.setFocusProxy(self.layers)
        session.learned.connect(self._show_new_answers)
        self._show_stored(session.host.settings.show_stored)
        self._show_new_answers()

    @property
    def view(self) -> TreeView:
        """Return the tree that is in front."""
        return (
            self.stored.view
            if self.stored and self._stack.currentWidget() is self.stored
            else self.layers
        )

    def _show_stored(self, is_stored: bool) -> None:
        if is_stored and not self.stored:
            from savedmodel_explorer.gui.panels.objects import ObjectsPanel

            self.stored = ObjectsPanel(self.session, self)
            self.stored.view.offer_actions(partial(self.session.host.show_menu, MENU))
            self._stack.addWidget(self.stored)
        had_focus = self.view.hasFocus()
        self._stack.setCurrentWidget(self.stored if self.stored and is_stored else self.layers)
        for toggle, is_on in zip(self.toggles, (not is_stored, is_stored), strict=True):
            toggle.setChecked(is_on)
        self.setFocusProxy(self.view)
        if had_focus:
            self.view.setFocus()

    def _index(self, entries: list[Entry]) -> None:
        pending = [(entry, [position]) for position, entry in enumerate(entries)]
        for entry, route in pending:
            pending += [
                (inner, [*route, position]) for position, inner in enumerate(entry.children)
            ]
            if entry.payload is not None:
                self._by_node[entry.payload] = entry
                self._routes.setdefault(ObjectRef(entry.payload), route)
            if entry.ref:
                self._routes.setdefault(entry.ref, route)
        for entry in entries:
            entry.expanded = len(pending) <= _ROWS_AT_FIRST or len(entries) < 3

    def _show_new_answers(self) -> None:
        entries = self.session.layer_tree
        if self._entries is None and entries is not None:
            self._entries = entries
            self._index(entries)
            self._state.say("")
            self.layers.show_entries(entries)
            self.toggles[0].setEnabled(bool(entries))
            self.show_ref(self.session.ref)
        for node, (severity, message) in self.session.marks.items():
            if entry := self._by_node.get(node):
                entry.icon = severity
                entry.tone = Tone(severity)
                entry.help = message
        self.layers.viewport().update()

    def _select_entry(self, entry: Entry) -> None:
        if entry.ref and not self._following:
            self.session.select(entry.ref, self)

    def settings_changed(self) -> None:
        super().settings_changed()
        if self.stored:
            self.stored.settings_changed()
        self._show_stored(self.session.host.settings.show_stored or self._entries == [])
        self.shown_ref = self.session.ref
        self._reveal(self.session.ref)

    def show_ref(self, ref: Ref) -> None:
        """Reveal the selection in whichever tree has a row for it.

        An object that is no layer or weight has its place only among the stored ones.
        """
        is_only_stored = (
            isinstance(ref, ObjectRef) and self._entries is not None and ref not in self._routes
        )
        self._show_stored(
            self.session.host.settings.show_stored or self._entries == [] or is_only_stored
        )
        self._reveal(ref)

    def _reveal(self, ref: Ref) -> None:
        if self.stored and self.view is not self.layers:
            self.stored.show_ref(ref)
        elif route := self._routes.get(ref):
            self._following = True
            index = self.layers.outline.index_along(route)
            self.layers.setCurrentIndex(index)
            self.layers.scrollTo(index)
            self._following = False
        else:
            self.layers.selectionModel().clear()

    def focus(self) -> None:
        self.view.setFocus()

    def commands(self) -> Commands:
        return (
            self.stored.commands()
            if self.stored and self.view is not self.layers
            else self.layers.commands()
        )
