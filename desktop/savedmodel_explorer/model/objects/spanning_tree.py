"""A spanning tree gives every node of an object graph one place, and so one path."""

from collections.abc import Callable, Sequence

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.model.objects.graph import ROOT, Edge, ObjectGraph, Slot

NOWHERE = -1
SLOT_MARK = ".OPTIMIZER_SLOT"


class SpanningTree:
    """One parent for each node, found breadth-first over `edges_of`, in stored order.

    Slots then go under their variable. What is still left starts a tree of its own, as an orphan.
    """

    def __init__(
        self, graph: ObjectGraph, edges_of: Callable[[int], Sequence[Edge]] | None = None
    ) -> None:
        self.graph = graph
        self._folds = edges_of is not None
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
        """So many nodes at the start of `order` hang from the root by child edges alone."""
        for slot in graph.slots:
            known = graph.has(slot.node) and graph.has(slot.variable)
            if known and self._placed[slot.variable] and not self._placed[slot.node]:
                self.parent[slot.node], self.edge_name[slot.node] = slot.variable, slot.name
                self.slot_at[slot.node] = slot
                self._grow(slot.node)
        while (orphan := self._placed.find(0, self.orphans[-1] if self.orphans else 0)) >= 0:
            self.orphans.append(orphan)
            if graph.edges[orphan]:
                self._grow(orphan)
            else:
                self._placed[orphan] = 1
                self.order.append(orphan)

    def _grow(self, top: int) -> None:
        placed = self._placed
        parent = self.parent
        edge_name = self.edge_name
        count = len(self.graph)
        all_edges = self.graph.edges
        placed[top] = 1
        queue = [top]
        for node in jobs.each(queue):
            if not all_edges[node]:
                continue
            for name, child in self.edges_of(node):
                if 0 <= child < count and not placed[child]:
                    placed[child], parent[child], edge_name[child] = 1, node, name
                    queue.append(child)
        self.order += queue

    @once
    def _unfolded(self) -> "SpanningTree":
        """What was folded away is still called by its real path."""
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
            if node != ROOT and self._folds and self._unfolded.parent[node] != NOWHERE:
                return self._unfolded.path(node)
            return "root" if node == ROOT else f"#{node}"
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
        head, _, rest = path.partition("/")
        starts = [(ROOT, f"{path}/")]
        if head == "root":
            starts.insert(0, (ROOT, f"{rest}/"))
        elif head[:1] == "#" and head[1:].isdecimal() and self.graph.has(int(head[1:20])):
            starts.insert(0, (int(head[1:]), f"{rest}/" if rest else ""))
        seen = set()
        while starts:
            node, rest = starts.pop()
            if not rest:
                return node
            slots = self.graph.slots_of.get(node, ())
            steps = [(self.step_name(s.node), s.node) for s in slots if s.node in self.slot_at]
            for name, child in (*self.graph.edges[node], *steps):
                state = (child, len(rest) - len(name))
                if rest.startswith(f"{name}/") and self.graph.has(child) and state not in seen:
                    seen.add(state)
                    starts.append((child, rest[len(name) + 1 :]))
        return self.graph.other_paths.get(path)
