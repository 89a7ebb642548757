"""Show the neighbourhood of one object."""

from collections.abc import Mapping

from savedmodel_explorer.analysis.pictures.diagram import Arrow, Box, BoxRole, Diagram
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ROOT, Edge, ObjectKind
from savedmodel_explorer.model.refs import ObjectRef

_CHILDREN_AT_ONCE = 16
_BOXES_AT_FIRST = 26
_ANCESTORS = 3
_ROLES = {ObjectKind.VARIABLE: BoxRole.VARIABLE, ObjectKind.OPTIMIZER: BoxRole.OPTIMIZER}


class _Builder:
    def __init__(self, document: Document, toggled: Mapping[str, int], raw: bool) -> None:
        self.graph = document.objects
        self.tree = document.raw_tree if raw else document.tree
        self.toggled = toggled
        self.boxes: dict[int, Box] = {}
        self.extra = Diagram()

    def edges(self, node: int) -> list[Edge]:
        edges = self.tree.edges_of(node) if self.graph.edges[node] else ()
        return [edge for edge in edges if self.graph.has(edge[1])]

    def add(self, node: int) -> None:
        if node in self.boxes:
            return
        info = self.graph.info(node)
        slot = self.tree.slot_at.get(node)
        title = (
            info.name if info.kind == ObjectKind.LAYER and info.name else self.tree.edge_name[node]
        )
        subtitle = info.type_text or info.class_name or info.kind
        role = BoxRole.SLOT if slot else _ROLES.get(info.kind, BoxRole.NEUTRAL)
        title = title or self.tree.step_name(node)
        box = Box(str(node), title, subtitle, role, ObjectRef(node), tooltip=self.tree.path(node))
        box.can_toggle = bool(self.graph.edges[node] and self.edges(node))
        self.boxes[node] = box

    def open(self, node: int) -> list[int]:
        """Show a node's children, and return the new ones."""
        edges = self.edges(node)
        more = f"more {node}"
        shown = edges[: _CHILDREN_AT_ONCE * (1 + self.toggled.get(more, 0))]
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

    def grow(self, queue: list[int], budget: int) -> None:
        """Open what fits, then follow the user's own toggles, so that those move nothing else."""
        by_default = set()
        planned = set(self.boxes)
        pending = list(queue)
        for node in pending:
            fresh = [c for _, c in self.edges(node)[:_CHILDREN_AT_ONCE] if c not in planned]
            if node == pending[0] or len(planned) + len(fresh) <= budget:
                by_default.add(node)
                planned.update(fresh)
                pending += fresh
        queue = list(self.boxes)
        for node in queue:
            if (node in by_default) != bool(self.toggled.get(str(node), 0) % 2):
                queue += self.open(node)

    def arrows(self) -> list[Arrow]:
        names: dict[tuple[int, int], list[str]] = {}
        for node in self.boxes:
            for name, child in self.edges(node):
                if child in self.boxes:
                    names.setdefault((node, child), []).append(name)
        arrows = [Arrow(str(a), str(b), ", ".join(labels)) for (a, b), labels in names.items()]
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
    chain = builder.tree.chain(centre)
    for node in chain[-_ANCESTORS - 1 :]:
        builder.add(node)
    for _, parent in document.objects.parents(centre)[:8]:
        if builder.tree.chain(parent)[0] == ROOT:
            builder.add(parent)
    # A leaf alone says little, so its siblings come with it.
    top = next((n for n in reversed(chain[-_ANCESTORS:]) if builder.edges(n)), centre)
    builder.grow([top], _BOXES_AT_FIRST)
    arrows = builder.arrows()
    boxes = [*builder.boxes.values(), *builder.extra.boxes]
    return Diagram(boxes, arrows + builder.extra.arrows, sideways=True)
