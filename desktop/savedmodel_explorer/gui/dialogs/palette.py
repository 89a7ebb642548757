"""The command palette finds any menu item by a few of its letters."""

import re
from collections.abc import Iterable, Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialog, QLineEdit, QMenu, QWidget

from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.presentation.rows.outline import Entry


def _list_commands(actions: Iterable[QAction], above: str = "") -> Iterator[tuple[str, QAction]]:
    """Yield each command with its title, which starts with that of any submenu around it."""
    for action in (action for action in actions if action.isEnabled() and action.text()):
        title = above + re.sub("&(.)", r"\1", action.text())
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
        words = text.lower().split()
        matching = [pair for pair in self._actions if all(w in pair[0].lower() for w in words)]
        matching.sort(key=lambda pair: not pair[0].lower().startswith(text.lower()))
        native = QKeySequence.SequenceFormat.NativeText
        self.view.show_entries(
            [Entry((title, a.shortcut().toString(native)), payload=a) for title, a in matching]
        )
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
