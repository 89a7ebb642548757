"""The toolbar holds Back and Forward, the breadcrumbs, the pickers and the search box."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from savedmodel_explorer.analysis.browsing import naming
from savedmodel_explorer.analysis.training.run import checkpoints_of
from savedmodel_explorer.base.text import printable
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import picker, row, tool_button
from savedmodel_explorer.gui.widgets.breadcrumbs import Breadcrumbs
from savedmodel_explorer.model.opening import with_meta_graph


class SearchBox(QLineEdit):
    """A line edit in which Escape clears, and Up and Down step through the results."""

    stepped = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setPlaceholderText("Search names, kinds, ops")
        self.setClearButtonEnabled(True)
        self.setAccessibleName("Search")
        self.setFixedWidth(260)
        self.addAction(theme.icon("search"), QLineEdit.ActionPosition.LeadingPosition)

    def begin(self) -> None:
        """Take the keyboard and select the text, so that typing replaces it."""
        self.setFocus()
        self.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.clear()
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.stepped.emit(1 if event.key() == Qt.Key.Key_Down else -1)
        else:
            super().keyPressEvent(event)


class Toolbar(QWidget):
    """The row of controls above a model's panes."""

    switched = Signal(object)
    """The user chose another meta graph's document, or another checkpoint's location."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._back = tool_button("Back", lambda: session.step(-1), "back")
        self._forward = tool_button("Forward", lambda: session.step(1), "forward")
        self.breadcrumbs = Breadcrumbs()
        self.search = SearchBox()
        self.breadcrumbs.chosen.connect(session.select)
        self.versions = self._meta_graph_picker() or self._checkpoint_picker()
        pickers = [self.versions] if self.versions else []
        bar = row(
            self._back, self._forward, self.breadcrumbs, *pickers, self.search, margin=4, spacing=4
        )
        bar.setStretchFactor(self.breadcrumbs, 1)
        self.setLayout(bar)
        session.selected.connect(self._refresh)

    def _refresh(self) -> None:
        session = self._session
        self._back.setEnabled(session.can_step(-1))
        self._forward.setEnabled(session.can_step(1))
        self.breadcrumbs.show_steps(naming.steps_to(session.document, session.ref))

    def _meta_graph_picker(self) -> QComboBox | None:
        document = self._session.document
        graphs = document.model.meta_graphs
        if len(graphs) < 2:
            return None
        box = picker(
            "Meta graph", lambda index: self.switched.emit(with_meta_graph(document, index))
        )
        for graph in graphs:
            box.addItem(printable(f"tags: {', '.join(graph.meta_info_def.tags)}"))
        box.setCurrentIndex(document.meta_index)
        return box

    def _checkpoint_picker(self) -> QComboBox | None:
        document = self._session.document
        members = checkpoints_of(document)
        if len(members) < 2:
            return None
        box = picker(
            "Checkpoint", lambda index: self.switched.emit(members[index].location), width=22
        )
        for member in members:
            box.addItem(printable(f"{member.name} (latest)" if member.is_latest else member.name))
        paths = [member.location.path for member in members]
        shown = document.location.path
        # Training may have deleted the open checkpoint by now, and -1 leaves the picker blank.
        box.setCurrentIndex(paths.index(shown) if shown in paths else -1)
        return box
