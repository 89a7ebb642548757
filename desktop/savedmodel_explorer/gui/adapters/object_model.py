"""The QAbstractItemModel over the object graph."""

from collections.abc import Mapping, Sequence
from typing import Any

from PySide6.QtCore import QModelIndex, QObject

from savedmodel_explorer.base.text import shorten, size_text
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.adapters import roles
from savedmodel_explorer.gui.adapters.lazy_tree import LazyTreeModel
from savedmodel_explorer.model.objects.graph import ObjectKind
from savedmodel_explorer.presentation.rows.object_tree import ObjectTree, TreeRow

DEEPEST = 32
"""A deeper object is shown below a nearby ancestor instead of below the root.

A higher limit shows more of the way to an object, but builds more rows and indents them further.
"""
_LEVELS_AFTER_REBASE = 8
"""The levels from that nearby ancestor down to the object, with both of them counted."""
_LONGEST_PATH = 600
_NAME_COLUMN, _TYPE_COLUMN, _SIZE_COLUMN = range(3)
_ICONS = {
    ObjectKind.DICT: "list",
    ObjectKind.METRIC: "object",
    ObjectKind.TRACE: "function",
    ObjectKind.CAPTURED: "constant",
    ObjectKind.ITERATOR: "resource",
    ObjectKind.SCOPE: "folder",
    ObjectKind.ASSET: "file",
}
"""The icon of each kind that has none under its own name."""


class ObjectTreeModel(LazyTreeModel[TreeRow]):
    """The stored objects as rows, with their sizes, remarks and marks of findings."""

    def __init__(self, tree: ObjectTree, owner: QObject) -> None:
        super().__init__(("Name", "Type", "Size"), [_SIZE_COLUMN], owner)
        self.tree = tree
        self.bytes_below: Sequence[int] = ()
        self.marks: dict[int, tuple[str, str]] = {}
        """By node, the severity and the message of a finding at or below it."""
        self.remarks: Mapping[int, str] = {}
        """By node, a note on what sets a trace apart, or how a variable is used."""
        self.base: int | None = None
        """The node in the top row, or None while the tree starts at the root."""
        self.set_top(tree.top())

    def show_from(self, base: int | None) -> None:
        """Reset the tree to start at the node `base`, or at the root for None."""
        self.base = base
        self.set_top(self.tree.top() if base is None else [TreeRow(f"… #{base}", base)])

    def index_of(self, node: int) -> QModelIndex:
        """Find the node's own row. The model is reset if that lies outside what it shows."""
        chain = self.tree.tree.chain(node)
        route = self.tree.route(node)
        # The present base stays while it is near enough above the node, which spares a reset.
        near_ancestors = chain[-DEEPEST:-1]
        if self.base not in near_ancestors:
            base = chain[-_LEVELS_AFTER_REBASE] if len(chain) > DEEPEST else None
            if base != self.base:
                self.show_from(base)
        if self.base is not None:
            steps_below_base = len(chain) - 1 - chain.index(self.base)
            route = [0, *route[-steps_below_base:]]  # The base is the only top row.
        return self.index_along(route)

    def children_of(self, item: TreeRow) -> Sequence[TreeRow]:
        return self.tree.children(item)

    def cells_of(self, item: TreeRow) -> Sequence[str]:
        # A slot's link, as under its optimizer, shows a type and a size like the slot's own row.
        is_plain_link = item.is_link and not item.is_slot
        has_size = 0 <= item.node < len(self.bytes_below) and not is_plain_link
        size = self.bytes_below[item.node] if has_size else 0
        name, kind, detail = self.tree.cells(item)
        remark = "" if item.is_link else self.remarks.get(item.node, "")
        # A detail or a remark replaces the kind, since the icon shows that too.
        text = kind if is_plain_link else "  ".join(filter(None, (detail, remark)))
        return name, text or kind, size_text(size) if size else ""

    def help_of(self, item: TreeRow, column: int) -> str:
        if column == _SIZE_COLUMN and self.cells_of(item)[_SIZE_COLUMN]:
            return "Stored bytes, with everything below it, optimizer slots included"
        if column != _NAME_COLUMN or self.tree.is_group(item):
            return self.cells_of(item)[column]
        lines = [shorten(self.tree.tree.path(item.node), _LONGEST_PATH)]
        if item.is_link:
            lines.append("Double-click to go there.")
        if item.node in self.marks:
            _, message = self.marks[item.node]
            lines.append(message)
        return "\n".join(lines)

    def style_of(self, item: TreeRow, column: int, role: int) -> Any:
        if role == roles.ICON and column == _NAME_COLUMN:
            return theme.icon(self._icon_name(item))
        if role != roles.COLOUR:
            return None
        if column == _TYPE_COLUMN and item.is_link:
            return theme.colour("link" if self.tree.graph.has(item.node) else "error")
        if column == _NAME_COLUMN and item.node in self.marks:
            severity, _ = self.marks[item.node]
            return theme.colour(severity)
        has_no_node = item.node < 0
        return theme.colour("muted") if column != _NAME_COLUMN or has_no_node else None

    def _icon_name(self, item: TreeRow) -> str:
        if self.tree.is_group(item):
            return "folder"
        if not self.tree.graph.has(item.node):
            return "error"
        if item.node in self.marks:
            severity, _ = self.marks[item.node]
            return severity
        if item.is_link:
            return "link"
        if item.is_slot:
            return "slot"
        kind = self.tree.graph.info(item.node).kind
        return _ICONS.get(kind, kind)
