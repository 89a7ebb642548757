"""Give each node of the object graph one row, and make every other way to it a link."""

from collections.abc import Sequence
from typing import NamedTuple

from savedmodel_explorer.analysis.browsing import naming
from savedmodel_explorer.base.text import counted, shorten
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ROOT, Edge, ObjectKind, Slot
from savedmodel_explorer.presentation.rows.outline import Lazy

ORPHANS = -1
_REPEATS_CHECKED_BELOW = 1000
"""A node with this many edges is not searched for repeated ones, which takes quadratic time."""


class TreeRow(NamedTuple):
    """A row of the object tree: a node as reached by one edge."""

    name: str
    node: int
    """The node's id, or ORPHANS for the row that gathers what no edge reaches."""
    is_link: bool = False
    is_slot: bool = False


class ObjectTree:
    """The rows of a document's objects. With `raw`, they follow the raw graph."""

    def __init__(self, document: Document, raw: bool = False) -> None:
        self.graph = document.objects
        self.tree = document.raw_tree if raw else document.tree
        self._orphan_title = "unattached" if raw else "bookkeeping, unattached"
        self._edges: dict[int, Sequence[Edge]] = {}

    def top(self) -> list[TreeRow]:
        """Return the root's row, and a row for the unattached objects if there are any."""
        orphans = [TreeRow(self._orphan_title, ORPHANS)] if self.tree.orphans else []
        return [TreeRow("root", ROOT), *orphans]

    def is_group(self, row: TreeRow) -> bool:
        """Return whether this is the row that gathers the unattached objects."""
        # An edge in a damaged file may point at node -1 too, but its row is a link.
        return row.node == ORPHANS and not row.is_link

    def _shown_edges(self, node: int) -> Sequence[Edge]:
        # A leaf is spared the call of `edges_of`, which may be slow, and a place in the cache.
        if not self.graph.edges[node]:
            return ()
        if node not in self._edges:
            self._edges[node] = self.tree.edges_of(node)
        return self._edges[node]

    def children(self, row: TreeRow) -> Sequence[TreeRow]:
        """Return the rows below a row, edges before slots. A link has none."""
        if row.is_link:
            return ()
        if row.node == ORPHANS:
            orphans = self.tree.orphans
            return Lazy(len(orphans), lambda i: TreeRow(self.tree.path(orphans[i]), orphans[i]))
        node = row.node
        edges = self._shown_edges(node)
        slots = self.graph.slots_of.get(node, ())

        def child(position: int) -> TreeRow:
            if position >= len(edges):
                return self._slot_row(node, slots[position - len(edges)])
            name, target = edges[position]
            is_tree_edge = (
                self.graph.has(target)
                and self.tree.parent[target] == node
                and self.tree.edge_name[target] == name
            )
            if not is_tree_edge:
                return TreeRow(name, target, is_link=True)
            # A damaged file may hold the very same edge twice.
            is_repeat = len(edges) < _REPEATS_CHECKED_BELOW and (name, target) in edges[:position]
            return TreeRow(name, target, is_link=is_repeat)

        return Lazy(len(edges) + len(slots), child)

    def _slot_row(self, holder: int, slot: Slot) -> TreeRow:
        """Make a slot's row: under its variable its own row, and under its optimizer a link."""
        if holder == slot.variable:
            # The tree places a node as this slot only if no edge or earlier slot reached it.
            is_shown_elsewhere = self.tree.slot_at.get(slot.node) is not slot
            return TreeRow(slot.name, slot.node, is_link=is_shown_elsewhere, is_slot=True)
        name = f"{slot.name} of {self.tree.path(slot.variable)}"
        return TreeRow(name, slot.node, is_link=True, is_slot=True)

    def route(self, node: int) -> list[int]:
        """Give the position of each row on the way from the top to a node's own row."""
        chain = self.tree.chain(node)
        # The top rows are the root and then the group of unattached objects.
        positions = [0] if chain[0] == ROOT else [1, self.tree.orphans.index(chain[0])]
        for step in chain[1:]:
            parent = self.tree.parent[step]
            edges = self._shown_edges(parent)
            if slot := self.tree.slot_at.get(step):
                positions.append(len(edges) + self.graph.slots_of[parent].index(slot))
            else:
                positions.append(edges.index((self.tree.edge_name[step], step)))
        return positions

    def cells(self, row: TreeRow) -> tuple[str, str, str]:
        """Give the name, the kind or Keras class, and the type."""
        if self.is_group(row):
            return row.name, counted(len(self.tree.orphans), "object"), ""
        if not self.graph.has(row.node):
            return row.name, f"missing object #{row.node}", ""
        info = self.graph.info(row.node)
        if row.is_link and not row.is_slot:
            return row.name, f"→ {shorten(self.tree.path(row.node))}", info.type_text
        kind = "slot" if row.is_slot else (info.class_name or info.kind)
        detail = info.name if info.kind == ObjectKind.ASSET else info.type_text
        return naming.edge_label(self.graph, row.name, row.node), kind, detail
