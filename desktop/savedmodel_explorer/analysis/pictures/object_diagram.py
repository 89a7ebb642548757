"""Show the neighbourhood of one object."""

from collections import deque
from collections.abc import Mapping

from savedmodel_explorer.analysis.pictures.diagram import (
    Arrow,
    Box,
    BoxRole,
    Diagram,
    is_open_after_toggles,
)
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ROOT, Edge, ObjectKind
from savedmodel_explorer.model.refs import ObjectRef

_CHILDREN_AT_ONCE = 16
_BOXES_AT_FIRST = 26
_ANCESTORS = 3
_MOST_PARENTS = 8
_ROLES = {ObjectKind.VARIABLE: BoxRole.VARIABLE, ObjectKind.OPTIMIZER: BoxRole.OPTIMIZER}


class _Builder:
    """The boxes of an object picture while it grows."""

    def __init__(self, document: Document, toggled: Mapping[str, int], raw: bool) -> None:
        self.graph = document.objects
        self.tree = document.raw_tree if raw else document.tree
        self.toggled = toggled
        self.boxes: dict[int, Box] = {}
        self.extra = Diagram()
        """The boxes that stand for children not shown yet, with their arrows."""

    def edges(self, node: int) -> list[Edge]:
        """List the edges that the tree shows, without any that point at no node."""
        return [(name, child) for name, child in self.tree.edges_of(node) if self.graph.has(child)]

    def add(self, node: int) -> None:
        if node in self.boxes:
            return
        info = self.graph.info(node)
        slot = self.tree.slot_at.get(node)
        if info.kind == ObjectKind.LAYER and info.name:
            title = info.name
        else:
            # The root and an orphan have no edge. A slot's edge name is shorter than its step name.
            title = self.tree.edge_name[node] or self.tree.step_name(node)
        subtitle = info.type_text or info.class_name or info.kind
        role = BoxRole.SLOT if slot else _ROLES.get(info.kind, BoxRole.NEUTRAL)
        box = Box(str(node), title, subtitle, role, ObjectRef(node), tooltip=self.tree.path(node))
        box.can_toggle = bool(self.edges(node))
        self.boxes[node] = box

    def open(self, node: int) -> list[int]:
        """Show a node's children, and return the new ones."""
        edges = self.edges(node)
        more = f"more {node}"
        batches = 1 + self.toggled.get(more, 0)
        shown = edges[: batches * _CHILDREN_AT_ONCE]
        fresh = list(dict.fromkeys(child for _, child in shown if child not in self.boxes))
        for child in fresh:
            self.add(child)
        self.boxes[node].is_open = True
        if hidden := sum(child not in self.boxes for _, child in edges[len(shown) :]):
            self.extra.boxes.append(
                Box(more, f"{hidden:,} more", role=BoxRole.MORE, can_toggle=True)
            )
            self.extra.arrows.append(Arrow(str(node), more))
        return fresh

    def _nodes_open_at_first(self, start: int, budget: int) -> set[int]:
        """Choose `start`, and then the nearest nodes whose children fit in `budget` boxes."""
        chosen = set()
        planned = set(self.boxes)
        pending = deque([start])
        while pending:
            node = pending.popleft()
            edges = self.edges(node)[:_CHILDREN_AT_ONCE]
            fresh = [child for _, child in edges if child not in planned]
            if node == start or len(planned) + len(fresh) <= budget:
                chosen.add(node)
                planned.update(fresh)
                pending += fresh
        return chosen

    def grow(self, start: int, budget: int) -> None:
        """Open what fits, then follow the user's own toggles, so that those move nothing else."""
        open_at_first = self._nodes_open_at_first(start, budget)
        pending = deque(self.boxes)
        while pending:
            node = pending.popleft()
            if is_open_after_toggles(str(node), self.toggled, node in open_at_first):
                pending += self.open(node)

    def arrows(self) -> list[Arrow]:
        """List the arrows between the boxes, and add boxes for the slots of shown variables."""
        names: dict[tuple[int, int], list[str]] = {}
        for node in self.boxes:
            for name, child in self.edges(node):
                if child in self.boxes:
                    names.setdefault((node, child), []).append(name)
        arrows = [
            Arrow(str(parent), str(child), ", ".join(labels))
            for (parent, child), labels in names.items()
        ]
        for slot in self.graph.slots:
            if (
                slot.variable in self.boxes
                and self.graph.has(slot.node)
                and self.graph.has(slot.optimizer)
            ):
                self.add(slot.optimizer)
                self.add(slot.node)
                arrows.append(Arrow(str(slot.variable), str(slot.node), dashed=True))
                arrows.append(Arrow(str(slot.optimizer), str(slot.node), dashed=True))
        return arrows


def object_diagram(
    document: Document, centre: int, toggled: Mapping[str, int], raw: bool = False
) -> Diagram:
    """Build the picture of the objects around the node `centre`.

    `toggled` counts the times that each box has been opened or closed, by its id.
    """
    builder = _Builder(document, toggled, raw)
    chain = builder.tree.chain(centre)[-_ANCESTORS - 1 :]
    for node in chain:
        builder.add(node)
    for _, parent in document.objects.parents(centre)[:_MOST_PARENTS]:
        # A parent that the root does not reach is an orphan, such as folded bookkeeping.
        if builder.tree.chain(parent)[0] == ROOT:
            builder.add(parent)
    # A leaf alone says little, so the picture grows from the nearest ancestor that has edges.
    start = next((node for node in reversed(chain) if builder.edges(node)), centre)
    builder.grow(start, _BOXES_AT_FIRST)
    arrows = builder.arrows()
    boxes = [*builder.boxes.values(), *builder.extra.boxes]
    return Diagram(boxes, arrows + builder.extra.arrows, sideways=True)
