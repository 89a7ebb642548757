"""Fold ops into their name scopes, as boxes that open in place."""

from collections import Counter
from collections.abc import Mapping

from savedmodel_explorer.analysis.pictures.diagram import (
    Arrow,
    Box,
    BoxLabel,
    BoxRole,
    Diagram,
    Side,
)
from savedmodel_explorer.analysis.pictures.families import family_of_op
from savedmodel_explorer.analysis.pictures.op_flow import OUTPUT, Unit
from savedmodel_explorer.analysis.pictures.op_scopes import Scope, fold, links_between
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ObjectKind

_MOST_BOX_LINES = 4
_TELLING = (
    BoxRole.SEQUENCE,
    BoxRole.CONVOLUTION,
    BoxRole.DENSE,
    BoxRole.EMBEDDING,
    BoxRole.NORMALIZATION,
)


@once_per_owner
def _layer_classes(document: Document) -> dict[str, str]:
    graph = document.objects
    infos = (graph.info(node) for node in range(len(graph)) if graph.edges[node])
    return {info.name: info.class_name for info in infos if info.kind == ObjectKind.LAYER}


class FoldedOps:
    """The ops of one picture, grouped into nested scopes that can be opened."""

    def __init__(self, document: Document, units: dict[str, Unit]) -> None:
        self._units = units
        self._classes = _layer_classes(document)
        self._scopes = fold(units, self._classes)

    def scopes_around(self, unit: str) -> list[str]:
        """List the ids of the boxes to open so that an op shows, outermost first."""
        ids = []
        scopes = self._scopes
        while scope := next((s for s in scopes if s.parts and unit in s.units), None):
            ids.append(scope.id)
            scopes = scope.parts
        return ids

    def diagram(self, toggled: Mapping[str, int], scopes: list[Scope] | None = None) -> Diagram:
        """Build the diagram of some scopes, or of the top level, with the toggled ones open."""
        scopes = self._scopes if scopes is None else scopes
        boxes = [self._scope_box(s, toggled) if s.parts else self._op_box(s) for s in scopes]
        links = links_between(scopes, self._units).items()
        return Diagram(boxes, [Arrow(scopes[a].id, scopes[b].id, label) for (a, b), label in links])

    def _op_box(self, scope: Scope) -> Box:
        unit = self._units[scope.units[0]]
        if unit.is_port:
            port = Box(
                scope.id, unit.name, unit.kind, BoxRole.PORT, unit.ref, _limit_labels(unit.labels)
            )
            port.side = Side.OUTPUT if scope.units[0].startswith(OUTPUT) else Side.INPUT
            return port
        calls = any(label.role == BoxRole.CALL for label in unit.labels)
        role = BoxRole.CALL if calls else family_of_op(unit.kind)
        title = unit.kind
        subtitle = "" if scope.title == unit.kind else scope.title
        if scope.title in self._classes or not unit.name.endswith(scope.title):
            title = scope.title
            subtitle = self._classes.get(scope.title) or unit.kind
        return Box(
            scope.id, title, subtitle, role, unit.ref, _limit_labels(unit.labels), tooltip=unit.name
        )

    def _scope_box(self, scope: Scope, toggled: Mapping[str, int]) -> Box:
        units = [self._units[unit] for unit in scope.units]
        kinds = Counter(unit.kind for unit in units)
        class_name = self._classes.get(scope.title.rpartition("/")[2])
        brief = (
            ", ".join(kinds) if len(kinds) <= 2 and len(units) <= 4 else counted(len(units), "op")
        )
        box = Box(scope.id, scope.title, class_name or brief, BoxRole.SCOPE, can_toggle=True)
        # A scope takes the colour of the weightiest thing that it does.
        families = {family_of_op(kind) for kind in kinds}
        box.role = next((family for family in _TELLING if family in families), box.role)
        if units[0].is_port:
            box.role = BoxRole.PORT
            box.subtitle = counted(len(units), "tensor")
        box.tooltip = f"{scope.title}: {listed((f'{n} {k}' for k, n in kinds.most_common()), 8)}"
        if toggled.get(scope.id, 0) % 2:
            box.inside = self.diagram(toggled, scope.parts)
            box.is_open = True
            return box
        labels = [c for u in units for c in u.labels if c.role in (BoxRole.VARIABLE, BoxRole.CALL)]
        labels = list(dict.fromkeys(labels))
        variables = sum(label.role == BoxRole.VARIABLE for label in labels)
        if variables > _MOST_BOX_LINES:
            box.labels = [BoxLabel(counted(variables, "variable"), BoxRole.VARIABLE, None)]
        elif len(labels) - variables > 2:
            box.labels = [label for label in labels if label.role == BoxRole.VARIABLE]
        else:
            box.labels = _limit_labels(labels)
        return box


def _limit_labels(labels: list[BoxLabel]) -> list[BoxLabel]:
    """Replace the labels that do not fit by one that counts them.

    Calls are all kept, since they are the only way in.
    """
    calls = [label for label in labels if label.role == BoxRole.CALL]
    values = [label for label in labels if label.role != BoxRole.CALL]
    if len(values) > _MOST_BOX_LINES:
        more = BoxLabel(f"and {len(values) - _MOST_BOX_LINES + 1:,} more", BoxRole.CONSTANT, None)
        values = [*values[: _MOST_BOX_LINES - 1], more]
    return calls + values
