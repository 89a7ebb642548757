"""A spanning tree gives every node of an object graph one parent, and so one path."""

from collections.abc import Callable, Sequence

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.model.objects.graph import ROOT, Edge, ObjectGraph, Slot

NOWHERE = -1
SLOT_MARK = ".OPTIMIZER_SLOT"
_MOST_ID_DIGITS = 19
"""A longer number in a path is no node id. It is not parsed, since int() refuses very long ones."""


class SpanningTree:
    """One parent for each node, found breadth-first over `edges_of`, in stored order.

    Slots then go under their variable. What is still left starts a tree of its own, as an orphan.
    """

    def __init__(
        self, graph: ObjectGraph, edges_of: Callable[[int], Sequence[Edge]] | None = None
    ) -> None:
        self.graph = graph
        self._hides_edges = edges_of is not None
        self.edges_of = edges_of or graph.edges.__getitem__
        self.parent = [NOWHERE] * len(graph)
        self.edge_name = [""] * len(graph)
        self.order: list[int] = []
        """Every node, parents before their children."""
        self.slot_at: dict[int, Slot] = {}
        self.orphans: list[int] = []
        self._placed = bytearray(len(graph))
        self._grow(ROOT)
        self.reached_by_edges = len(self.order)
        """The number of nodes at the start of `order` that child edges lead to from the root."""
        self._place_slots()
        self._place_orphans()

    def _place_slots(self) -> None:
        graph = self.graph
        for slot in graph.slots:
            known = graph.has(slot.node) and graph.has(slot.variable)
            if known and self._placed[slot.variable] and not self._placed[slot.node]:
                self.parent[slot.node], self.edge_name[slot.node] = slot.variable, slot.name
                self.slot_at[slot.node] = slot
                self._grow(slot.node)

    def _place_orphans(self) -> None:
        # A node that is not placed has a zero byte, which find() reaches faster than a loop.
        orphan = self._placed.find(0)
        while orphan >= 0:
            self.orphans.append(orphan)
            if self.graph.edges[orphan]:
                self._grow(orphan)
            else:
                # This is all that `_grow` would do for a leaf, without the cost of its set-up.
                self._placed[orphan] = 1
                self.order.append(orphan)
            orphan = self._placed.find(0, orphan)

    def _grow(self, top: int) -> None:
        """Place a node and, breadth-first, all that it leads to and that is not placed yet."""
        placed = self._placed
        parent = self.parent
        edge_name = self.edge_name
        count = len(self.graph)
        all_edges = self.graph.edges
        placed[top] = 1
        # The loop also visits the nodes that it appends, and leaves them in breadth-first order.
        queue = [top]
        for node in jobs.each(queue):
            # Skipping a leaf saves a call of `edges_of`, which may be slow.
            if not all_edges[node]:
                continue
            for name, child in self.edges_of(node):
                if 0 <= child < count and not placed[child]:
                    placed[child] = 1
                    parent[child] = node
                    edge_name[child] = name
                    queue.append(child)
        self.order += queue

    @once
    def _unfolded(self) -> "SpanningTree":
        """The tree over every edge, which gives a node that was folded away its real path."""
        return SpanningTree(self.graph)

    def chain(self, node: int) -> list[int]:
        """List the nodes from the root, or from an orphan, down to this one."""
        nodes = [node]
        while (node := self.parent[node]) != NOWHERE:
            nodes.append(node)
        return nodes[::-1]

    def step_name(self, node: int) -> str:
        """Return the part that a node adds to a path, even for a slot, an orphan or the root."""
        if self.parent[node] == NOWHERE:
            if node == ROOT:
                return "root"
            if self._hides_edges and self._unfolded.parent[node] != NOWHERE:
                return self._unfolded.path(node)
            return f"#{node}"
        if slot := self.slot_at.get(node):
            optimizer = self.chain(slot.optimizer)[1:]
            return "/".join([SLOT_MARK, *(self.edge_name[step] for step in optimizer), slot.name])
        return self.edge_name[node]

    def path(self, node: int) -> str:
        """Join the names that lead to a node with slashes. The root alone is "root"."""
        if not self.graph.has(node):
            return f"missing object #{node}"
        chain = self.chain(node)
        if chain[0] == ROOT and node != ROOT:
            chain = chain[1:]
        return "/".join(map(self.step_name, chain))

    def find(self, path: str) -> int | None:
        """Find the node at a path, by any of its aliases. Names may contain slashes."""
        if path in ("", "root"):
            return ROOT
        stack = self._list_path_starts(path)
        seen = set()
        while stack:
            node, rest = stack.pop()
            if not rest:
                return node
            slot_edges = [
                (self.step_name(slot.node), slot.node)
                for slot in self.graph.slots_of.get(node, ())
                if slot.node in self.slot_at
            ]
            for name, child in (*self.graph.edges[node], *slot_edges):
                # The length of what is left tells how much of the path has been used.
                state = (child, len(rest) - len(name))
                if rest.startswith(f"{name}/") and self.graph.has(child) and state not in seen:
                    seen.add(state)
                    stack.append((child, rest[len(name) + 1 :]))
        return self.graph.other_paths.get(path)

    def _list_path_starts(self, path: str) -> list[tuple[int, str]]:
        """List each node at which a path may start, with the rest of the path and a final slash.

        A first name of "root" or "#ID" may stand for a node. The last start is tried first.
        """
        head, _, rest = path.partition("/")
        starts = []
        if head == "root":
            starts.append((ROOT, f"{rest}/"))
        elif head.startswith("#"):
            digits = head.removeprefix("#")
            is_id = digits.isdecimal() and len(digits) <= _MOST_ID_DIGITS
            if is_id and self.graph.has(int(digits)):
                starts.append((int(digits), f"{rest}/" if rest else ""))
        starts.append((ROOT, f"{path}/"))
        return starts
