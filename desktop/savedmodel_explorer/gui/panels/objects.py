"""Show the objects as they are stored, as one side of the tree panel."""

from functools import partial

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from savedmodel_explorer.analysis.browsing import relations, resolving
from savedmodel_explorer.gui.adapters.object_model import ObjectTreeModel
from savedmodel_explorer.gui.adapters.roles import Index
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import Commands, column
from savedmodel_explorer.gui.widgets.trees import TreeView, on_row_selected
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import ObjectRef, Ref, SignatureRef
from savedmodel_explorer.presentation.rows.object_tree import ObjectTree
from savedmodel_explorer.presentation.tone import Tone

_ROWS_AT_FIRST = 24
_LEVELS_AT_FIRST = 3
"""The most levels below the root that start open, if they fit in `_ROWS_AT_FIRST` rows."""
_SIZE_COLUMN = 2


class _NameDelegate(QStyledItemDelegate):
    """A delegate that elides a path in the middle, where other names are elided at the right.

    A layer's name says more than the position after it, but paths differ at their ends.
    """

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        if "/" in option.text:
            option.textElideMode = Qt.TextElideMode.ElideMiddle


class ObjectsPanel(Panel):
    """The tree of stored objects. Its selections name `holder` as the panel they came from."""

    def __init__(self, session: Session, holder: Panel) -> None:
        super().__init__(session)
        self._holder = holder
        self._is_revealing = False
        self._raw = session.host.settings.show_raw
        self.view = TreeView("Objects")
        self.view.columns.first_share = 0.6
        self.view.columns.spare_column = _SIZE_COLUMN
        # Only a stored graph has rows that are labelled with a name and then a position.
        if self.document.objects.stored:
            self.view.setTextElideMode(Qt.TextElideMode.ElideRight)
            self.view.setItemDelegateForColumn(0, _NameDelegate(self))
        self.model = ObjectTreeModel(ObjectTree(self.document, self._raw), self)
        self.view.setModel(self.model)
        on_row_selected(self.view, self._select_row)
        # A row may be marked for a layer or a tensor. A click on it must still select the object.
        self.view.clicked.connect(self._select_row)
        self.view.activated.connect(self._follow_row)
        self.set_content(column(self.view))
        session.learned.connect(self._show_new_answers)
        self._show_new_answers()
        self._expand_top_levels()

    def _expand_top_levels(self) -> None:
        """Open as many levels as fit on about one screen."""
        model = self.model
        root = model.index(0, 0)
        self.view.expand(root)
        level = [root]
        rows = model.rowCount(root)
        for _ in range(_LEVELS_AT_FIRST):
            if rows > _ROWS_AT_FIRST:
                return
            level = self._children_of(level)
            rows += sum(map(model.rowCount, level))
            if rows <= _ROWS_AT_FIRST:
                for index in level:
                    self.view.expand(index)

    def _children_of(self, parents: list[QModelIndex]) -> list[QModelIndex]:
        children: list[QModelIndex] = []
        for parent in parents:
            count = self.model.rowCount(parent)
            children += [self.model.index(position, 0, parent) for position in range(count)]
        return children

    def _show_new_answers(self) -> None:
        # Marks need no `forget_cells`, since the model caches only the text of a row.
        self.model.marks = self.session.marks
        if self.model.bytes_below is not self.session.bytes_below:
            self.model.bytes_below = self.session.bytes_below
            self.model.forget_cells()
        if self.model.remarks is not self.session.remarks:
            self.model.remarks = self.session.remarks
            self.model.forget_cells()
        self.view.columns.fit_soon()
        self.view.viewport().update()

    def settings_changed(self) -> None:
        super().settings_changed()
        document, raw = self.document, self.session.host.settings.show_raw
        if raw != self._raw:
            self._raw = raw
            self.ask(lambda: ObjectTree(document, raw), self._show_tree)

    def _show_tree(self, tree: ObjectTree) -> None:
        self.model.tree = tree
        self.model.show_from(None)
        self._expand_top_levels()
        self.show_ref(self.session.ref)

    def _select_row(self, index: QModelIndex) -> None:
        row = self.model.item(index)
        # Two kinds of row have no object: the group of unattached ones, and a damaged edge.
        if not self._is_revealing and row and self.document.objects.has(row.node):
            if ObjectRef(row.node) != self.session.ref:
                self.session.select(ObjectRef(row.node), self._holder)
            self.view.columns.fit_soon()

    def _follow_row(self, index: QModelIndex) -> None:
        row = self.model.item(index)
        # A link, or the top row of a tree that starts below the root, leads to the node's own row.
        if row and (row.is_link or row.node == self.model.base):
            self.show_ref(ObjectRef(row.node))

    def show_ref(self, ref: Ref) -> None:
        document = self.document
        slot = (self, "reveal")
        self.session.tasks.drop(slot)
        if isinstance(ref, ObjectRef):
            self._reveal(resolving.node_of(document, ref))
        elif isinstance(ref, SignatureRef):
            self._reveal(relations.signature_node(document, ref.key))
        else:
            # The node of a layer or a tensor can be slow to find, so a thread looks for it.
            find = partial(resolving.node_of, document, ref)
            self.session.tasks.start(slot, find, self._reveal, self.session.complain, quiet=True)

    def _reveal(self, node: int | None) -> None:
        """Mark a node's row, or none for None, without making that a new selection."""
        self._is_revealing = True
        try:
            if node is None:
                self.view.selectionModel().clear()
            else:
                index = self.model.index_of(node)
                self.view.setCurrentIndex(index)
                self.view.columns.fit_soon()
                self.view.scrollTo(index)
        finally:
            self._is_revealing = False

    def expand_all(self) -> None:
        """Open as many rows as the view can bear, and say so if some stay closed."""
        if not self.view.expand_some():
            self.session.said.emit("Some rows stay closed; search finds them all.", Tone.MUTED)

    def collapse_all(self) -> None:
        """Show the tree from its root again, with only the root open."""
        self.model.show_from(None)
        self.view.expand(self.model.index_of(ROOT))

    def commands(self) -> Commands:
        return {"expand_all": self.expand_all, "collapse_all": self.collapse_all}
