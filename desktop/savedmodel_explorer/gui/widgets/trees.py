"""These tree views stay quick on any model."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QItemSelection, QModelIndex, QPoint, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QTreeView

from savedmodel_explorer.analysis.tensors.cells import table_text
from savedmodel_explorer.gui.adapters.lazy_tree import LazyTreeModel
from savedmodel_explorer.gui.adapters.outline_model import OutlineModel
from savedmodel_explorer.gui.adapters.roles import TOP
from savedmodel_explorer.presentation.rows.outline import Entry

_MOST_EXPANDED_ROWS = 2000
_DEEPEST_EXPANSION = 24
_NARROWEST_NAME = 140
_ROWS_MEASURED = 36


def on_row_selected(view: QAbstractItemView, tell: Callable[[QModelIndex], object]) -> None:
    """The current row is no guide, since a view also changes that when it merely gains focus."""

    def changed(selected: QItemSelection) -> None:
        if not selected.isEmpty():
            corner = selected.first().topLeft()
            tell(corner.sibling(corner.row(), 0))

    view.selectionModel().selectionChanged.connect(changed)


def shared_out(wanted: Sequence[int], room: int, first_share: float) -> list[int]:
    """The first column is served first. Of the others, narrow ones get all that they want."""
    widths, waiting = list(wanted), [place for place, width in enumerate(wanted) if place and width]
    widths[0] = min(wanted[0], max(int(room * first_share), room - sum(wanted[1:])))
    room -= widths[0]
    for left, place in enumerate(sorted(waiting, key=wanted.__getitem__)):
        widths[place] = min(wanted[place], room // (len(waiting) - left))
        room -= widths[place]
    widths[max(range(len(wanted)), key=wanted.__getitem__)] += room
    return widths


class TreeView(QTreeView):
    """The columns share the width by what is in sight, until the user drags one."""

    def __init__(self, name: str, shares: Sequence[float]) -> None:
        super().__init__()
        self._shares = list(shares)
        self._wanted: list[int] = []
        self._fitting = False
        self._least_unit = 0
        self._kept_in_sight: Sequence[int] = ()
        self._by_content, self.first_share = True, 0.6
        self.spare_column = 0
        """Where the room is short, this column gives up its own."""
        self._refit = QTimer(self, singleShot=True, interval=30)
        self._refit.timeout.connect(self.fit_columns)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.header().setStretchLastSection(False)
        for signal in (self.expanded, self.collapsed, self.verticalScrollBar().valueChanged):
            signal.connect(self.refit_soon)
        self.setAccessibleName(name)
        self.setUniformRowHeights(True)
        self.setIndentation(14)
        self.setIconSize(QSize(16, 16))
        self.setAllColumnsShowFocus(True)
        self.setFrameShape(QTreeView.Shape.NoFrame)
        self.setHorizontalScrollMode(QTreeView.ScrollMode.ScrollPerPixel)
        self.header().setSectionsMovable(False)
        self.header().setMinimumSectionSize(0)
        self.header().sectionResized.connect(self._column_dragged)

    def _column_dragged(self, section: int, before: int, after: int) -> None:
        dragging = QApplication.mouseButtons() == Qt.MouseButton.LeftButton
        if dragging and self.header().underMouse() and not self._fitting:
            self._shares = [self.columnWidth(i) for i in range(len(self._shares))]
            self._by_content, self._kept_in_sight = False, ()

    def set_least_widths(self, widths: Sequence[int], kept_in_sight: Sequence[int]) -> None:
        """The columns grow in proportion to these, and scroll rather than shrink below them.

        Only the first gives way, to those kept in sight: a clipped number reads as another.
        """
        self._kept_in_sight = kept_in_sight
        self._shares = [0 if self.isColumnHidden(n) else width for n, width in enumerate(widths)]
        self._least_unit, self._by_content = 1, False
        self.fit_columns()

    def refit_soon(self) -> None:
        self._refit.start()

    def _wanted_widths(self) -> list[int]:
        model: Any = self.model()
        measure = self.fontMetrics().horizontalAdvance
        places = [place for place in range(len(self._shares)) if not self.isColumnHidden(place)]
        wanted = [0] * len(self._shares)
        for place in places:
            heading = (
                ""
                if self.isHeaderHidden()
                else model.headerData(place, Qt.Orientation.Horizontal, 0)
            )
            wanted[place] = measure(heading) + 14
        index, indent = self.indexAt(QPoint(1, 1)).siblingAtColumn(0), self.indentation()
        for _ in range(_ROWS_MEASURED):
            if not index.isValid():
                break
            depth, cells = model.depth_and_cells(index)
            widths = [measure(cell[:200]) + 10 for cell in cells]
            has_icon = model.data(index, Qt.ItemDataRole.DecorationRole) is not None
            widths[0] += (depth + self.rootIsDecorated()) * indent + 22 * has_icon
            for place in places:
                wanted[place] = max([wanted[place], *widths[place : place + 1]])
            index = self.indexBelow(index)
        return wanted

    def fit_columns(self) -> None:
        self._wanted = []
        self._share_room()

    def _share_room(self) -> None:
        room = self.viewport().width()
        if self._by_content and self.model():
            self._wanted = self._wanted or self._wanted_widths()
            wanted = list(self._wanted)
            if self.spare_column and sum(wanted) > room:
                wanted[self.spare_column] = 0
            widths = shared_out(wanted, room, self.first_share)
        else:
            unit = max(self._least_unit, room / sum(self._shares))
            widths = [int(share * unit) for share in self._shares]
            if self._kept_in_sight:
                left = room - sum(widths[place] for place in self._kept_in_sight)
                widths[0] = min(widths[0], max(left, _NARROWEST_NAME))
        self._fitting = True
        for place, width in enumerate(widths):
            self.setColumnWidth(place, width)
        self._fitting = False

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._share_room()
        self.refit_soon()

    def expand_some(
        self, top: QModelIndex = TOP, wanted: Callable[[QModelIndex], bool] = lambda _: True
    ) -> bool:
        """Go breadth first, while a view can bear it. The result says whether all were opened."""
        model, queue, room = self.model(), [(top, 0)], _MOST_EXPANDED_ROWS
        # With a layout pending, expanding only takes note instead of laying out each time.
        self.scheduleDelayedItemsLayout()
        complete = True
        for index, depth in queue:
            count = model.rowCount(index)
            if count > room or depth > _DEEPEST_EXPANSION:
                complete = False
                continue
            room -= count
            self.expand(index)
            below = (model.index(place, 0, index) for place in range(count))
            queue += [(i, depth + 1) for i in below if model.hasChildren(i) and wanted(i)]
        return complete

    def commands(self) -> dict[str, Callable[[], object]]:
        return {"expand_all": self.expand_some, "collapse_all": self.collapseAll}

    def copy(self) -> None:
        index, model = self.currentIndex(), self.model()
        if isinstance(model, LazyTreeModel) and (item := model.item(index)) is not None:
            QApplication.clipboard().setText(table_text([model.cells_of(item)]).rstrip("\t"))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Asterisk:
            self.expand_some(self.currentIndex().siblingAtColumn(0))
        elif event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Qt's own reads every row; the search box is the way to find things."""


class OutlineView(TreeView):
    chosen = Signal(object)
    """The current entry changed."""
    opened = Signal(object)
    """An entry was activated, or its link was clicked."""

    def __init__(
        self,
        name: str,
        columns: dict[str, float],
        numeric: Sequence[int] = (),
        muted: Sequence[int] = (),
        link_column: int | None = None,
    ) -> None:
        super().__init__(name, list(columns.values()))
        self.outline = OutlineModel(list(columns), numeric, self)
        self.outline.link_column, self.outline.muted_columns = link_column, muted
        self.setModel(self.outline)
        self.setMouseTracking(link_column is not None)
        on_row_selected(self, lambda index: self._tell(self.chosen, index))
        self.activated.connect(lambda index: self._tell(self.opened, index))

    def _tell(self, signal: Any, index: QModelIndex) -> None:
        if entry := self.outline.item(index):
            signal.emit(entry)

    def show_entries(self, entries: Sequence[Entry]) -> None:
        def starts_open(index: QModelIndex) -> bool:
            entry = self.outline.item(index)
            return bool(entry and entry.expanded)

        self.outline.set_top(entries)
        self.expand_some(wanted=starts_open)
        self.fit_columns()

    def current_entry(self) -> Entry | None:
        return self.outline.item(self.currentIndex())

    def _link_at(self, point: QPoint) -> Entry | None:
        index = self.indexAt(point)
        entry = self.outline.item(index)
        return entry if entry and entry.ref and index.column() == self.outline.link_column else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        on_link = self._link_at(event.position().toPoint())
        shape = Qt.CursorShape.PointingHandCursor if on_link else Qt.CursorShape.ArrowCursor
        self.viewport().setCursor(shape)
        super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        entry = self._link_at(event.position().toPoint())
        if entry and entry is self.current_entry() and event.button() == Qt.MouseButton.LeftButton:
            self.opened.emit(entry)
