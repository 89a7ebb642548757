"""The command palette finds any menu item by a few of its letters."""

import re
from collections.abc import Iterable, Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialog, QLineEdit, QMenu, QWidget

from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.presentation.rows.outline import Entry

_MNEMONIC = "&(.)"
"""An ampersand in a menu's text, with the character that it marks as the group."""


def _list_commands(actions: Iterable[QAction], above: str = "") -> Iterator[tuple[str, QAction]]:
    """Yield each command with its title, which starts with that of any submenu around it."""
    for action in actions:
        if not action.isEnabled() or not action.text():
            continue
        title = above + re.sub(_MNEMONIC, r"\1", action.text())
        menu = action.menu()
        if isinstance(menu, QMenu):
            menu.aboutToShow.emit()  # A submenu is filled only then.
            yield from _list_commands(menu.actions(), f"{title}: ")
        else:
            yield title, action


class Palette(QDialog):
    """A dialog that filters the enabled menu items by typed words, and runs the chosen one."""

    def __init__(self, owner: QWidget, actions: Iterable[QAction]) -> None:
        super().__init__(owner)
        self._actions = list(_list_commands(actions))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Find a Command")
        self.query = QLineEdit(placeholderText="Type a command's name")
        self.query.setAccessibleName("Command")
        # The keys count as numeric so that they are aligned to the right.
        self.view = OutlineView("Commands", ("Command", "Keys"), numeric=[1], muted=[1])
        self.view.setHeaderHidden(True)
        self.view.setRootIsDecorated(False)
        self.view.setFocusProxy(self.query)
        self.query.textChanged.connect(self._filter)
        self.query.returnPressed.connect(self._run)
        self.view.clicked.connect(self._run)
        self.setLayout(column(self.query, self.view, margin=8))
        self.resize(480, 380)
        self._filter("")

    def _filter(self, text: str) -> None:
        """List the commands with every typed word. Those that start with the text come first."""
        query = text.lower()
        words = query.split()
        native = QKeySequence.SequenceFormat.NativeText
        starting: list[Entry] = []
        others: list[Entry] = []
        for title, action in self._actions:
            if not all(word in title.lower() for word in words):
                continue
            entry = Entry((title, action.shortcut().toString(native)), payload=action)
            if title.lower().startswith(query):
                starting.append(entry)
            else:
                others.append(entry)
        self.view.show_entries(starting + others)
        self.view.setCurrentIndex(self.view.outline.index(0, 0))

    def _run(self) -> None:
        if entry := self.view.current_entry():
            self.close()
            entry.payload.trigger()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.view.keyPressEvent(event)
        else:
            super().keyPressEvent(event)
