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
    is_open_after_toggles,
)
from savedmodel_explorer.analysis.pictures.families import family_of_op
from savedmodel_explorer.analysis.pictures.op_flow import OUTPUT, Unit
from savedmodel_explorer.analysis.pictures.op_scopes import Scope, fold, links_between
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ObjectKind

_MOST_BOX_LINES = 4
_MOST_CALL_LINES = 2
"""A closed scope with more calls lists none. They show once it is opened."""
_MOST_TOOLTIP_KINDS = 8
_FEW_KINDS, _FEW_OPS = 2, 4
"""A scope no larger than this names its kinds of op, and any other counts its ops."""
_WEIGHTIEST_FIRST = (
    BoxRole.SEQUENCE,
    BoxRole.CONVOLUTION,
    BoxRole.DENSE,
    BoxRole.EMBEDDING,
    BoxRole.NORMALIZATION,
)


@once_per_owner
def _layer_classes(document: Document) -> dict[str, str]:
    """Map the name of each layer to its class.

    Nodes without children, such as variables, are passed over to save reading their records.
    """
    graph = document.objects
    infos = (graph.info(node) for node in range(len(graph)) if graph.edges[node])
    return {info.name: info.class_name for info in infos if info.kind == ObjectKind.LAYER}


def _scope_holding(scopes: list[Scope], unit: str) -> Scope | None:
    return next((scope for scope in scopes if scope.parts and unit in scope.units), None)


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
        while scope := _scope_holding(scopes, unit):
            ids.append(scope.id)
            scopes = scope.parts
        return ids

    def diagram(self, toggled: Mapping[str, int], scopes: list[Scope] | None = None) -> Diagram:
        """Build the diagram of some scopes, or of the top level, with the toggled ones open."""
        scopes = self._scopes if scopes is None else scopes
        boxes = [
            self._scope_box(scope, toggled) if scope.parts else self._op_box(scope)
            for scope in scopes
        ]
        arrows = [
            Arrow(scopes[source].id, scopes[target].id, label)
            for (source, target), label in links_between(scopes, self._units).items()
        ]
        return Diagram(boxes, arrows)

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
        # An op that is alone in its scope has that scope's title, which says more than its kind.
        has_title_of_scope = not unit.name.endswith(scope.title)
        if scope.title in self._classes or has_title_of_scope:
            title = scope.title
            subtitle = self._classes.get(scope.title) or unit.kind
        return Box(
            scope.id, title, subtitle, role, unit.ref, _limit_labels(unit.labels), tooltip=unit.name
        )

    def _scope_box(self, scope: Scope, toggled: Mapping[str, int]) -> Box:
        units = [self._units[unit] for unit in scope.units]
        kinds = Counter(unit.kind for unit in units)
        _, _, short_title = scope.title.rpartition("/")
        class_name = self._classes.get(short_title)
        is_small = len(kinds) <= _FEW_KINDS and len(units) <= _FEW_OPS
        brief = ", ".join(kinds) if is_small else counted(len(units), "op")
        box = Box(scope.id, scope.title, class_name or brief, BoxRole.SCOPE, can_toggle=True)
        # A scope takes the colour of the weightiest thing that it does.
        families = {family_of_op(kind) for kind in kinds}
        box.role = next((family for family in _WEIGHTIEST_FIRST if family in families), box.role)
        is_group_of_ports = units[0].is_port
        if is_group_of_ports:
            box.role = BoxRole.PORT
            box.subtitle = counted(len(units), "tensor")
        counts = (f"{count} {kind}" for kind, count in kinds.most_common())
        box.tooltip = f"{scope.title}: {listed(counts, _MOST_TOOLTIP_KINDS)}"
        if is_open_after_toggles(scope.id, toggled, open_at_first=False):
            box.inside = self.diagram(toggled, scope.parts)
            box.is_open = True
        else:
            box.labels = _closed_scope_labels(units)
        return box


def _closed_scope_labels(units: list[Unit]) -> list[BoxLabel]:
    """List the variables and the calls of some units, as far as they fit in a box."""
    every_label = (label for unit in units for label in unit.labels)
    wanted = (label for label in every_label if label.role in (BoxRole.VARIABLE, BoxRole.CALL))
    labels = list(dict.fromkeys(wanted))
    variables = [label for label in labels if label.role == BoxRole.VARIABLE]
    if len(variables) > _MOST_BOX_LINES:
        return [BoxLabel(counted(len(variables), "variable"), BoxRole.VARIABLE, None)]
    call_count = len(labels) - len(variables)
    return variables if call_count > _MOST_CALL_LINES else _limit_labels(labels)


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
