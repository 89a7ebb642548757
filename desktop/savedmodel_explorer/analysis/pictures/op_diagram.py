"""Ops folded into their name scopes, as boxes that open in place."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from savedmodel_explorer.analysis.pictures import diagram
from savedmodel_explorer.analysis.pictures.diagram import Arrow, Box, Chip, Diagram
from savedmodel_explorer.analysis.pictures.op_flow import Unit
from savedmodel_explorer.model import objects
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.lazy import once_per_owner
from savedmodel_explorer.text import counted, listed

_MOST_CHIPS = 4
_CROWDED = 40
_DEEPEST = 24
_BLOCK = re.compile(r"((?:[^_]*?[0-9][a-z]?_)|(?:[a-z]+_[0-9]+_))(?=[^_])")


@dataclass
class _Scope:
    title: str
    units: list[str]
    parts: "list[_Scope]" = field(default_factory=list)
    """Empty for a single op."""
    id: str = ""


def _split(steps: dict[str, list[str]], depth: int = 0) -> list[_Scope]:
    """Group units by the first step of their names; `steps` holds what is left of each name."""
    groups: dict[tuple[str, bool], dict[str, list[str]]] = {}
    for unit, own in steps.items():
        nested = len(own) > 1 and depth < _DEEPEST
        groups.setdefault((own[0] if nested else unit, nested), {})[unit] = own
    scopes = []
    for (title, nested), members in groups.items():
        if not nested:
            scopes.append(_Scope("/".join(members[title]), [title]))
            continue
        parts = _split({unit: own[1:] for unit, own in members.items()}, depth + 1)
        if len(parts) == 1 and parts[0].parts:
            scopes.append(_Scope(f"{title}/{parts[0].title}", list(members), parts[0].parts))
        else:
            scopes.append(_Scope(title, list(members), parts if len(members) > 1 else []))
    return scopes


def _links(scopes: list[_Scope], units: dict[str, Unit]) -> dict[tuple[int, int], str]:
    place = {unit: i for i, scope in enumerate(scopes) for unit in scope.units}
    found: dict[tuple[int, int], str] = {}
    for unit, target in place.items():
        for source, label in units[unit].sources.items():
            if place.get(source, target) != target:
                found.setdefault((place[source], target), label)
    return found


def _into_blocks(scopes: list[_Scope], units: dict[str, Unit], prefix: str = "") -> list[_Scope]:
    """Keras has no scope for a block, but names like conv2_block1_out give it away."""
    groups: dict[object, list[_Scope]] = {}
    for position, scope in enumerate(scopes):
        found = None if units[scope.units[0]].is_port else _BLOCK.match(scope.title, len(prefix))
        groups.setdefault(prefix + found[1] if found else position, []).append(scope)
    blocks = []
    for name, members in groups.items():
        if len(members) == 1:
            blocks += members
            continue
        inner = _into_blocks(members, units, str(name)) if len(members) > 12 else members
        blocks.append(_Scope(str(name)[:-1], [u for s in members for u in s.units], inner))
    order: TopologicalSorter[int] = TopologicalSorter()
    for source, target in _links(blocks, units):
        order.add(target, source)
    try:
        order.prepare()
    except CycleError:
        return scopes  # conv2d_1 and conv2d_7 share a class, not a block
    return blocks if len(blocks) > 1 else scopes


@once_per_owner
def _layer_classes(document: Document) -> dict[str, str]:
    graph = document.objects
    infos = (graph.info(node) for node in range(len(graph)) if graph.edges[node])
    return {info.name: info.class_name for info in infos if info.kind == objects.LAYER}


class FoldedOps:
    def __init__(self, document: Document, units: dict[str, Unit]) -> None:
        self._units, self._classes = units, _layer_classes(document)
        scopes = _split({id: [id] if unit.is_port else id.split("/") for id, unit in units.items()})
        # A scope that holds nearly everything is the model's own name, and says nothing.
        working = sum(not unit.is_port for unit in units.values())
        while main := next((s for s in scopes if s.parts and len(s.units) > 0.8 * working), None):
            scopes = [
                part for scope in scopes for part in (main.parts if scope is main else [scope])
            ]
        self._scopes = _into_blocks(scopes, units) if len(scopes) > _CROWDED else scopes
        pending = [("scope", self._scopes)]
        for above, own in pending:
            for position, scope in enumerate(own):
                scope.id = f"{above} {position}" if scope.parts else scope.units[0]
                pending.append((scope.id, scope.parts))

    def scopes_around(self, unit: str) -> list[str]:
        """The ids of the boxes to open so that an op shows."""
        ids, scopes = [], self._scopes
        while scope := next((s for s in scopes if s.parts and unit in s.units), None):
            ids.append(scope.id)
            scopes = scope.parts
        return ids

    def diagram(self, toggled: Mapping[str, int], scopes: list[_Scope] | None = None) -> Diagram:
        scopes = self._scopes if scopes is None else scopes
        boxes = [self._scope_box(s, toggled) if s.parts else self._op_box(s) for s in scopes]
        links = _links(scopes, self._units).items()
        return Diagram(boxes, [Arrow(scopes[a].id, scopes[b].id, label) for (a, b), label in links])

    def _op_box(self, scope: _Scope) -> Box:
        unit = self._units[scope.units[0]]
        if unit.is_port:
            return Box(scope.id, unit.name, unit.kind, diagram.PORT, unit.ref, _few(unit.chips))
        calls = any(chip.role == diagram.CALL for chip in unit.chips)
        role = diagram.CALL if calls else diagram.NEUTRAL
        title, subtitle = unit.kind, "" if scope.title == unit.kind else scope.title
        if scope.title in self._classes or not unit.name.endswith(scope.title):
            title, subtitle = scope.title, self._classes.get(scope.title) or unit.kind
        return Box(scope.id, title, subtitle, role, unit.ref, _few(unit.chips), tooltip=unit.name)

    def _scope_box(self, scope: _Scope, toggled: Mapping[str, int]) -> Box:
        units = [self._units[unit] for unit in scope.units]
        kinds = Counter(unit.kind for unit in units)
        class_name = self._classes.get(scope.title.rpartition("/")[2])
        brief = (
            ", ".join(kinds) if len(kinds) <= 2 and len(units) <= 4 else counted(len(units), "op")
        )
        box = Box(scope.id, scope.title, class_name or brief, diagram.SCOPE, can_toggle=True)
        box.tooltip = f"{scope.title}: {listed((f'{n} {k}' for k, n in kinds.most_common()), 8)}"
        if toggled.get(scope.id, 0) % 2:
            box.is_open, box.inside = True, self.diagram(toggled, scope.parts)
            return box
        chips = [c for u in units for c in u.chips if c.role in (diagram.VARIABLE, diagram.CALL)]
        chips = list(dict.fromkeys(chips))
        variables = sum(chip.role == diagram.VARIABLE for chip in chips)
        if variables > _MOST_CHIPS:
            box.chips = [Chip(counted(variables, "variable"), diagram.VARIABLE, None)]
        else:
            box.chips = _few(chips)
        return box


def _few(chips: list[Chip]) -> list[Chip]:
    """Calls are all kept, since they are the only way in."""
    calls = [chip for chip in chips if chip.role == diagram.CALL]
    values = [chip for chip in chips if chip.role != diagram.CALL]
    if len(values) > _MOST_CHIPS:
        more = Chip(f"and {len(values) - _MOST_CHIPS + 1:,} more", diagram.CONSTANT, None)
        values = [*values[: _MOST_CHIPS - 1], more]
    return calls + values
