"""A tree model that builds its rows only when a view asks for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QAbstractItemModel, QModelIndex, QObject, Qt

from savedmodel_explorer.base.text import printable
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.adapters import roles
from savedmodel_explorer.gui.adapters.roles import TOP, Index
from savedmodel_explorer.gui.tasks import ask_workers_to_pause
from savedmodel_explorer.presentation.markup import tooltip
from savedmodel_explorer.presentation.tone import Tone

T = TypeVar("T")
MOST_ROWS = 500
"""The most rows under one parent. More are put in buckets: rows that stand for a range of items."""


@dataclass(slots=True, eq=False)
class Row(Generic[T]):
    """One row of the tree. The model keeps it alive, because a QModelIndex does not."""

    parent: "Row[T] | None"
    position: int
    item: T | None
    """The item that the row shows, or None for a bucket."""
    source: Sequence[T]
    """The item's children, or for a bucket the whole sequence of which it holds a part."""
    span: range
    """The positions in `source` of the items that lie below this row."""
    children: "list[Row[T]] | None" = None
    cells: tuple[str, ...] | None = None

    @property
    def bucket_size(self) -> int:
        """The number of items that each child row stands for: 1, or a power of 100."""
        size = 1
        while len(self.span) > size * MOST_ROWS:
            size *= 100
        return size


class LazyTreeModel(QAbstractItemModel, Generic[T]):
    """A tree of any items, whose subclass says what each holds and how it looks."""

    def __init__(self, headings: Sequence[str], numeric: Sequence[int], owner: QObject) -> None:
        super().__init__(owner)
        self._headings, self._numeric = headings, numeric
        self._root: Row[T] = Row(None, 0, None, (), range(0))
        self.rows_built = 0
        """The number of rows made so far, by which the tests check that the tree stays lazy."""

    def children_of(self, item: T) -> Sequence[T]:
        """Return the items below an item, which may be a lazy sequence."""
        raise NotImplementedError

    def cells_of(self, item: T) -> Sequence[str]:
        """Return an item's text for each column."""
        raise NotImplementedError

    def style_of(self, item: T, column: int, role: int) -> Any:
        """Give a cell's icon, colour or font, as `role` asks."""
        raise NotImplementedError

    def help_of(self, item: T, column: int) -> str:
        """Return the text of a cell's tooltip."""
        return self.cells_of(item)[column]

    def set_top(self, items: Sequence[T]) -> None:
        """Replace the whole tree with these top-level items."""
        self.beginResetModel()
        # Views may still follow an old index until the reset has ended.
        retired, self._root = self._root, Row(None, 0, None, items, range(len(items)))
        self.endResetModel()
        del retired

    def _row(self, index: Index) -> Row[T]:
        row: Row[T] = index.internalPointer() or self._root
        return row

    def item(self, index: Index) -> T | None:
        """Return the item at an index, or None for a bucket or an invalid index."""
        return self._row(index).item

    def _children(self, row: Row[T]) -> list[Row[T]]:
        if row.children is None:
            span = row.span
            size = row.bucket_size
            children = []
            for position, start in enumerate(range(0, len(span), size)):
                if size > 1:
                    bucket_span = span[start : start + size]
                    children.append(Row(row, position, None, row.source, bucket_span))
                else:
                    item = row.source[span[start]]
                    below = self.children_of(item)
                    children.append(Row(row, position, item, below, range(len(below))))
            row.children = children
            self.rows_built += len(children)
        return row.children

    def _child_holding(self, row: Row[T], position: int) -> Row[T]:
        """Return the child row that is the item at a position, or the bucket that holds it."""
        return self._children(row)[(position - row.span.start) // row.bucket_size]

    def index_along(self, route: Iterable[int]) -> QModelIndex:
        """Return the index of the row at the end of a route from the top.

        `route` has each item's position among its siblings; buckets are passed through.
        """
        row = self._root
        for position in route:
            row = self._child_holding(row, position)
            while row.item is None:
                row = self._child_holding(row, position)
        return self.createIndex(row.position, 0, row)

    def index(self, row: int, column: int, parent: Index = TOP) -> QModelIndex:
        ask_workers_to_pause()
        # Views call this and `parent` very often, so both avoid calls of helpers where they can.
        above = parent.internalPointer() or self._root
        children = above.children or self._children(above)
        # In Qt, only the first column has children. The invalid index of the top has column -1.
        if 0 <= row < len(children) and 0 <= column < len(self._headings) and parent.column() < 1:
            return self.createIndex(row, column, children[row])
        return TOP

    def parent(self, index: Index) -> QModelIndex:  # type: ignore[override]
        above = (index.internalPointer() or self._root).parent
        if above is None or above.parent is None:  # The hidden root has no index of its own.
            return TOP
        return self.createIndex(above.position, 0, above)

    def rowCount(self, parent: Index = TOP) -> int:
        if parent.column() > 0:
            return 0
        row = self._row(parent)
        size = row.bucket_size
        return (len(row.span) + size - 1) // size

    def hasChildren(self, parent: Index = TOP) -> bool:
        return bool(self._row(parent).span) and parent.column() < 1

    def columnCount(self, parent: Index = TOP) -> int:
        return len(self._headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation != roles.HORIZONTAL or not 0 <= section < len(self._headings):
            return None
        if role == roles.ALIGNMENT:
            return roles.RIGHT if section in self._numeric else roles.LEFT
        return self._headings[section] if role == roles.DISPLAY else None

    def _cache_cells(self, row: Row[T]) -> tuple[str, ...]:
        if row.item is None:
            row.cells = (f"{row.span[0]:,} – {row.span[-1]:,}",)
        else:
            row.cells = tuple(map(printable, self.cells_of(row.item)))
        return row.cells

    def depth_and_cells(self, index: Index) -> tuple[int, tuple[str, ...]]:
        """Return how deep a row lies, and its texts.

        A view measures its columns by these, without a call through Qt for each.
        """
        depth = -1  # The hidden root does not count.
        row = self._row(index)
        above = row.parent
        while above:
            depth += 1
            above = above.parent
        return depth, row.cells or self._cache_cells(row)

    def data(self, index: Index, role: int = 0) -> Any:
        # A view asks every cell for seven roles, so the cheap answers come first.
        if role not in roles.ANSWERED:
            return None
        column = index.column()
        if column < 0:
            return None
        if role == roles.ALIGNMENT:
            return roles.RIGHT if column in self._numeric else None
        row = index.internalPointer()
        if role == roles.DISPLAY:
            cells = row.cells or self._cache_cells(row)
            return cells[column] if column < len(cells) else ""
        if row.item is None:
            return theme.colour(Tone.MUTED) if role == roles.COLOUR else None
        if role == roles.TOOLTIP:
            return tooltip(self.help_of(row.item, column))
        return self.style_of(row.item, column, role)

    def forget_cells(self) -> None:
        """Drop the cached text of every row.

        Call this when the same items have more to say. The view then needs repainting.
        """
        pending = [self._root]
        while pending:
            row = pending.pop()
            row.cells = None
            if row.children:
                pending += row.children
