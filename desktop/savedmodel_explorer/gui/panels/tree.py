"""Show the model as a tree: its layers, or the objects as they are stored."""

from collections import deque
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
"""The items of both trees' context menu, by their names in menus.py."""
_ROWS_AT_FIRST = 24
"""A tree with no more rows than this starts with its top rows open."""
_FEW_TOP_ROWS = 2
"""A tree with no more top rows than this starts with them open, however large it is."""
_TYPE_COLUMN = 1
_PARAMETERS_COLUMN = 2


class TreePanel(Panel):
    """The navigator that switches between the tree of layers and that of stored objects."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._entries: list[Entry] | None = None
        self._routes: dict[Ref, list[int]] = {}
        """For each ref, the position at each level on the way down to its row."""
        self._by_node: dict[int, Entry] = {}
        self._is_revealing = False
        """Whether the current row is being moved to follow the selection, not to change it."""
        self.stored: ObjectsPanel | None = None
        """The tree of stored objects, which is imported and built when it is first shown."""
        self.layers = OutlineView(
            "Layers and their weights",
            ("Name", "Type", "Parameters"),
            numeric=[_PARAMETERS_COLUMN],
            muted=[_TYPE_COLUMN, _PARAMETERS_COLUMN],
        )
        self.layers.columns.first_share = 0.6
        self.layers.columns.spare_column = _PARAMETERS_COLUMN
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
        if self.stored and self._stack.currentWidget() is self.stored:
            return self.stored.view
        return self.layers

    def _show_stored(self, is_stored: bool) -> None:
        if is_stored and not self.stored:
            from savedmodel_explorer.gui.panels.objects import ObjectsPanel

            self.stored = ObjectsPanel(self.session, self)
            self.stored.view.offer_actions(partial(self.session.host.show_menu, MENU))
            self._stack.addWidget(self.stored)
        had_focus = self.view.hasFocus()
        self._stack.setCurrentWidget(self.stored if self.stored and is_stored else self.layers)
        layers_toggle, stored_toggle = self.toggles
        layers_toggle.setChecked(not is_stored)
        stored_toggle.setChecked(is_stored)
        self.setFocusProxy(self.view)
        if had_focus:
            self.view.setFocus()

    def _index_entries(self, entries: list[Entry]) -> None:
        """Record the row of each ref and node, and mark whether the top rows start open.

        A ref with several rows leads to the one nearest the top level.
        """
        pending = deque((entry, [position]) for position, entry in enumerate(entries))
        row_count = 0
        while pending:
            entry, route = pending.popleft()
            row_count += 1
            for position, child in enumerate(entry.children):
                pending.append((child, [*route, position]))
            # The payload is the row's node among the stored objects.
            if entry.payload is not None:
                self._by_node[entry.payload] = entry
                self._routes.setdefault(ObjectRef(entry.payload), route)
            if entry.ref:
                self._routes.setdefault(entry.ref, route)
        for entry in entries:
            entry.expanded = row_count <= _ROWS_AT_FIRST or len(entries) <= _FEW_TOP_ROWS

    def _show_new_answers(self) -> None:
        entries = self.session.layer_tree
        is_new = entries is not self._entries
        # Rows are taken once, but Check Again may bring those that a failed first try left empty.
        if entries is not None and is_new and not self._entries:
            self._entries = entries
            self._index_entries(entries)
            self._state.say("")
            self.layers.show_entries(entries)
            layers_toggle, _stored_toggle = self.toggles
            layers_toggle.setEnabled(bool(entries))
            self.show_ref(self.session.ref)
        for node, (severity, message) in self.session.marks.items():
            if entry := self._by_node.get(node):
                entry.icon = severity
                entry.tone = Tone(severity)
                entry.help = message
        self.layers.viewport().update()

    def _select_entry(self, entry: Entry) -> None:
        if entry.ref and not self._is_revealing:
            self.session.select(entry.ref, self)

    def _prefers_stored(self) -> bool:
        has_no_layers = self._entries == []  # None means that the layers are not known yet.
        return self.session.host.settings.show_stored or has_no_layers

    def settings_changed(self) -> None:
        if self.stored:
            self.stored.settings_changed()
        self._show_stored(self._prefers_stored())
        # This keeps `show_ref` from being called next. For an object that is no layer, it would
        # switch straight back to the stored objects when the user has just pressed Layers.
        self.shown_ref = self.session.ref
        self._reveal(self.session.ref)

    def show_ref(self, ref: Ref) -> None:
        """Reveal the selection in whichever tree has a row for it.

        An object that is no layer or weight has a row only in the tree of stored objects.
        """
        is_only_stored = (
            isinstance(ref, ObjectRef) and self._entries is not None and ref not in self._routes
        )
        self._show_stored(self._prefers_stored() or is_only_stored)
        self._reveal(ref)

    def _reveal(self, ref: Ref) -> None:
        if self.stored and self.view is not self.layers:
            self.stored.show_ref(ref)
        elif route := self._routes.get(ref):
            self._is_revealing = True
            index = self.layers.outline.index_along(route)
            self.layers.setCurrentIndex(index)
            self.layers.scrollTo(index)
            self._is_revealing = False
        else:
            self.layers.selectionModel().clear()

    def focus(self) -> None:
        self.view.setFocus()

    def commands(self) -> Commands:
        if self.stored and self.view is not self.layers:
            return self.stored.commands()
        return self.layers.commands()
