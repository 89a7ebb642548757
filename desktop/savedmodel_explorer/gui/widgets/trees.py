"""Tree views that stay quick on any model."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import (
    QAbstractItemModel,
    QItemSelection,
    QModelIndex,
    QPoint,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QFontMetrics, QKeyEvent, QKeySequence, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QTreeView

from savedmodel_explorer.analysis.tensors.cells import table_text
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.adapters import roles
from savedmodel_explorer.gui.adapters.lazy_tree import LazyTreeModel
from savedmodel_explorer.gui.adapters.outline_model import OutlineModel
from savedmodel_explorer.gui.adapters.roles import TOP
from savedmodel_explorer.gui.widgets.basics import Commands, offer_menu
from savedmodel_explorer.gui.widgets.columns import LONGEST_MEASURED, PADDING, Columns
from savedmodel_explorer.presentation.rows.outline import Entry

_MOST_EXPANDED_ROWS = 2000
_DEEPEST_EXPANSION = 24
"""One expansion stops at these limits, since the window waits while Qt lays out the rows."""
_ICON_WIDTH = 22


def on_row_selected(view: QAbstractItemView, tell: Callable[[QModelIndex], object]) -> None:
    """Call `tell` with the first cell of each row that becomes selected.

    The current row is no guide, since a view also changes that when it merely gains focus.
    """

    def changed(selected: QItemSelection) -> None:
        if not selected.isEmpty():
            corner = selected.first().topLeft()
            tell(corner.sibling(corner.row(), 0))

    view.selectionModel().selectionChanged.connect(changed)


class TreeView(QTreeView):
    """A view of a `LazyTreeModel`, with fitted columns and a limit on how much it expands."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.columns = Columns(self, self.header(), self._wanted_widths)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        for signal in (self.expanded, self.collapsed):
            signal.connect(self.columns.fit_soon)
        self.setAccessibleName(name)
        self.setUniformRowHeights(True)
        self.setIndentation(14)
        self.setIconSize(QSize(16, 16))
        self.setAllColumnsShowFocus(True)
        self.setFrameShape(QTreeView.Shape.NoFrame)
        self.setHorizontalScrollMode(QTreeView.ScrollMode.ScrollPerPixel)
        self.header().setSectionsMovable(False)
        # Calling `dict` gives no commands.
        self.menu_commands: Callable[[], Commands] = dict
        """A source of further commands, after those that every tree's context menu has."""
        offer_menu(self, self._context_commands)

    def _context_commands(self) -> Commands:
        if not self.currentIndex().isValid():
            return {}
        commands: Commands = {"Copy": self.copy}
        return commands | self.menu_commands()

    def offer_actions(self, show_menu: Callable[[QPoint], object]) -> None:
        """Replace the context menu with a call of `show_menu`, which gets the screen position."""
        self.customContextMenuRequested.disconnect()
        self.customContextMenuRequested.connect(
            lambda point: show_menu(self.viewport().mapToGlobal(point))
        )

    def setModel(self, model: QAbstractItemModel | None) -> None:
        super().setModel(model)
        self.columns.follow_model()

    def _wanted_widths(self) -> list[int]:
        model: Any = self.model()
        plain = self.fontMetrics()
        bold = QFontMetrics(theme.font(bold=True))
        wanted = [0] * model.columnCount()
        top_left = QPoint(1, 1)
        index = self.indexAt(top_left).siblingAtColumn(0)
        most_rows_in_sight = self.viewport().height() // plain.height() + 1
        for _ in range(most_rows_in_sight):
            if not index.isValid():
                break
            depth, cells = model.depth_and_cells(index)
            for position, cell in enumerate(cells[: len(wanted)]):
                is_first = position == 0
                # The only font that a model gives is the bold one of a heading.
                is_heading = is_first and model.data(index, roles.FONT)
                metrics = bold if is_heading else plain
                width = metrics.horizontalAdvance(cell[:LONGEST_MEASURED]) + PADDING
                if is_first:
                    indents = depth + 1 if self.rootIsDecorated() else depth
                    width += indents * self.indentation()
                    if model.data(index, roles.ICON) is not None:
                        width += _ICON_WIDTH
                wanted[position] = max(wanted[position], width)
            index = self.indexBelow(index)
        return wanted

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.columns.share_room()
        self.columns.fit_soon()

    def expand_some(
        self, top: QModelIndex = TOP, wanted: Callable[[QModelIndex], bool] = lambda _: True
    ) -> bool:
        """Open rows breadth first while the view can bear it, and return whether all opened."""
        model = self.model()
        pending = deque([(top, 0)])
        room = _MOST_EXPANDED_ROWS
        # With a layout pending, expanding only takes note instead of laying out each time.
        self.scheduleDelayedItemsLayout()
        complete = True
        while pending:
            index, depth = pending.popleft()
            count = model.rowCount(index)
            if count > room or depth > _DEEPEST_EXPANSION:
                complete = False
                continue
            room -= count
            self.expand(index)
            for position in range(count):
                child = model.index(position, 0, index)
                if model.hasChildren(child) and wanted(child):
                    pending.append((child, depth + 1))
        return complete

    def commands(self) -> dict[str, Callable[[], object]]:
        """Return the commands that expand and collapse the tree, by menu name."""
        return {"expand_all": self.expand_some, "collapse_all": self.collapseAll}

    def copy(self) -> None:
        """Put the current row's cells on the clipboard, separated by tabs."""
        index = self.currentIndex()
        model = self.model()
        if isinstance(model, LazyTreeModel) and (item := model.item(index)) is not None:
            QApplication.clipboard().setText(table_text([model.cells_of(item)]).rstrip("\t"))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Qt's own handling of this key would expand everything below the row, with no limit.
        if event.key() == Qt.Key.Key_Asterisk:
            self.expand_some(self.currentIndex().siblingAtColumn(0))
        elif event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Do nothing, since Qt's own search reads every row. The search box finds things."""


class OutlineView(TreeView):
    """A tree of `Entry` items, whose signals carry entries instead of indexes."""

    chosen = Signal(object)
    """The current entry changed."""
    opened = Signal(object)
    """An entry was activated, or its link was clicked."""

    def __init__(
        self,
        name: str,
        headings: Sequence[str],
        numeric: Sequence[int] = (),
        muted: Sequence[int] = (),
        link_column: int | None = None,
    ) -> None:
        super().__init__(name)
        self.outline = OutlineModel(headings, numeric, self)
        self.outline.link_column, self.outline.muted_columns = link_column, muted
        self.setModel(self.outline)
        self.setMouseTracking(link_column is not None)
        on_row_selected(self, lambda index: self._emit_entry(self.chosen, index))
        self.activated.connect(lambda index: self._emit_entry(self.opened, index))

    def _emit_entry(self, signal: Any, index: QModelIndex) -> None:
        if entry := self.outline.item(index):
            signal.emit(entry)

    def show_entries(self, entries: Sequence[Entry]) -> None:
        """Replace the rows, and open those that are marked as expanded."""

        def starts_open(index: QModelIndex) -> bool:
            entry = self.outline.item(index)
            return bool(entry and entry.expanded)

        self.outline.set_top(entries)
        self.expand_some(wanted=starts_open)
        self.columns.fit()

    def current_entry(self) -> Entry | None:
        return self.outline.item(self.currentIndex())

    def _link_at(self, point: QPoint) -> Entry | None:
        index = self.indexAt(point)
        entry = self.outline.item(index)
        if entry and entry.ref and index.column() == self.outline.link_column:
            return entry
        return None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        on_link = self._link_at(event.position().toPoint())
        shape = Qt.CursorShape.PointingHandCursor if on_link else Qt.CursorShape.ArrowCursor
        self.viewport().setCursor(shape)
        super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        entry = self._link_at(event.position().toPoint())
        # The entry is not the current one if the rows were replaced since the press.
        if entry and entry is self.current_entry() and event.button() == Qt.MouseButton.LeftButton:
            self.opened.emit(entry)
