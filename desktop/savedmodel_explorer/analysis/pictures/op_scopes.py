"""Group ops into boxes: by name scope, by Keras block, or by what they feed."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from savedmodel_explorer.analysis.pictures.diagram import BoxRole
from savedmodel_explorer.analysis.pictures.op_flow import OUTPUT, Unit

_MOST_PORTS = 5
_CROWDED = 40
_DEEPEST = 24
_BLOCK = re.compile(r"((?:[^_]*?[0-9][a-z]?_)|(?:[a-z]+_[0-9]+_))(?=[^_])")


@dataclass
class Scope:
    """A group of ops that is drawn as one box, or a single op."""

    title: str
    units: list[str]
    parts: "list[Scope]" = field(default_factory=list)
    """Empty for a single op."""
    id: str = ""


def _split(steps: dict[str, list[str]], depth: int = 0) -> list[Scope]:
    """Group units by the first step of their names; `steps` holds what is left of each name."""
    groups: dict[tuple[str, bool], dict[str, list[str]]] = {}
    # A scope's result is often an op with the scope's own name.
    named = {path[0] for path in steps.values() if len(path) > 1}
    for unit, path in steps.items():
        nested = path[0] in named and depth < _DEEPEST
        groups.setdefault((path[0] if nested else unit, nested), {})[unit] = path
    scopes = []
    for (title, nested), members in groups.items():
        if not nested:
            scopes.append(Scope("/".join(members[title]), [title]))
            continue
        parts = _split({unit: path[1:] or path for unit, path in members.items()}, depth + 1)
        if len(parts) == 1 and parts[0].parts:
            joined = "/".join(dict.fromkeys([title, *parts[0].title.split("/")]))
            scopes.append(Scope(joined, list(members), parts[0].parts))
        else:
            scopes.append(Scope(title, list(members), parts if len(members) > 1 else []))
    return scopes


def links_between(scopes: list[Scope], units: dict[str, Unit]) -> dict[tuple[int, int], str]:
    """Map each pair of positions in `scopes` that a tensor joins to its label."""
    place = {unit: i for i, scope in enumerate(scopes) for unit in scope.units}
    found: dict[tuple[int, int], str] = {}
    for unit, target in place.items():
        for source, label in units[unit].sources.items():
            if place.get(source, target) != target:
                found.setdefault((place[source], target), label)
    return found


def _into_blocks(scopes: list[Scope], units: dict[str, Unit], prefix: str = "") -> list[Scope]:
    """Keras has no scope for a block, but names like conv2_block1_out give it away."""
    groups: dict[object, list[Scope]] = {}
    for position, scope in enumerate(scopes):
        block = None if units[scope.units[0]].is_port else _BLOCK.match(scope.title, len(prefix))
        groups.setdefault(prefix + block[1] if block else position, []).append(scope)
    blocks = []
    for name, members in groups.items():
        if len(members) == 1:
            blocks += members
            continue
        inner = _into_blocks(members, units, str(name)) if len(members) > 12 else members
        blocks.append(Scope(str(name)[:-1], [u for s in members for u in s.units], inner))
    order: TopologicalSorter[int] = TopologicalSorter()
    for source, target in links_between(blocks, units):
        order.add(target, source)
    try:
        order.prepare()
    except CycleError:
        return scopes  # conv2d_1 and conv2d_7 share a class, not a block
    return blocks if len(blocks) > 1 else scopes


def _with_ports_folded(scopes: list[Scope], units: dict[str, Unit]) -> list[Scope]:
    """Many inputs, or many outputs, are grouped by the first step of their keys."""
    groups: dict[object, list[Scope]] = {}
    for position, scope in enumerate(scopes):
        unit = units[scope.units[0]]
        family = unit.name.partition("/")[0] if "/" in unit.name else ""
        side = "outputs" if scope.units[0].startswith(OUTPUT) else "inputs"
        group = f"{family} {side}".strip() if unit.is_port else position
        groups.setdefault(group, []).append(scope)
    folded = []
    for title, members in groups.items():
        if len(members) > _MOST_PORTS:
            folded.append(Scope(str(title), [scope.units[0] for scope in members], members))
        else:
            folded += members
    return folded


def _with_side_effects_folded(scopes: list[Scope], units: dict[str, Unit]) -> list[Scope]:
    """Assertions and updates of state send no tensor towards an output, and can share a box."""
    needed = {unit for unit in units if unit.startswith(OUTPUT)}
    queue = list(needed)
    for unit in queue:
        fresh = units[unit].sources.keys() - needed
        needed |= fresh
        queue += fresh
    aside = [s for s in scopes if needed.isdisjoint(s.units) and not units[s.units[0]].is_port]
    if len(aside) < 3 or not queue:
        return scopes
    members = [unit for scope in aside for unit in scope.units]
    firsts = {scope.units[0] for scope in aside}
    rest = [scope for scope in scopes if scope.units[0] not in firsts]
    return [*rest, Scope("checks and updates", members, _with_helpers_folded(aside, units))]


def _with_helpers_folded(scopes: list[Scope], units: dict[str, Unit]) -> list[Scope]:
    """Where names give no structure, whatever feeds only one box joins that box.

    Scopes that hold weights are the model itself, and stay in sight.
    """
    readers: dict[int, set[int]] = {place: set() for place in range(len(scopes))}
    for source, target in links_between(scopes, units):
        readers[source].add(target)
    owner = list(readers)
    waiting = {place: len(targets) for place, targets in readers.items()}
    feeders: dict[int, list[int]] = {}
    for source, targets in readers.items():
        for target in targets:
            feeders.setdefault(target, []).append(source)
    ready = [place for place, count in waiting.items() if not count]
    for place in ready:
        inside = [units[unit] for unit in scopes[place].units]
        weighty = scopes[place].parts and any(
            label.role == BoxRole.VARIABLE and "[]" not in label.text
            for u in inside
            for label in u.labels
        )
        owners = {owner[reader] for reader in readers[place]}
        if len(owners) == 1 and not weighty and not inside[0].is_port:
            owner[place] = owners.pop()
        for feeder in feeders.get(place, ()):
            waiting[feeder] -= 1
            if not waiting[feeder]:
                ready.append(feeder)
    groups: dict[int, list[Scope]] = {}
    for place, scope in enumerate(scopes):
        is_port = units[scope.units[0]].is_port
        # A port's helpers get a box of their own, under a number that no scope has.
        apart = not is_port and units[scopes[owner[place]].units[0]].is_port
        groups.setdefault(owner[place] + (len(scopes) if apart else 0), []).append(scope)
    folded = []
    for place, own_scopes in groups.items():
        last = scopes[place % len(scopes)]
        first = units[last.units[0]]
        title = first.name if first.is_port and not last.parts else last.title
        title = f"towards {title}" if place >= len(scopes) else f"up to {title}"
        members = [unit for scope in own_scopes for unit in scope.units]
        telling = len(own_scopes) > 2 and len(members) < 0.6 * len(units)
        folded += [Scope(title, members, own_scopes)] if telling else own_scopes
    return folded


def fold(units: dict[str, Unit], layers: Container[str]) -> list[Scope]:
    """Group the units into nested scopes, and give each scope an id.

    `layers` are the names of the model's Keras layers.
    """
    scopes = _split({id: [id] if unit.is_port else id.split("/") for id, unit in units.items()})
    # A scope that holds nearly everything is the model's own name, and says nothing.
    working = sum(not unit.is_port for unit in units.values())
    while main := next((s for s in scopes if s.parts and len(s.units) > 0.8 * working), None):
        if len(main.parts) > _CROWDED and sum(not units[s.units[0]].is_port for s in scopes) > 4:
            break
        scopes = [part for scope in scopes for part in (main.parts if scope is main else [scope])]
    scopes = _with_ports_folded(scopes, units)
    if len(scopes) > _CROWDED:
        scopes = _into_blocks(scopes, units)
    unnamed = len(scopes) > _CROWDED and not any(s.title in layers for s in scopes)
    if unnamed:
        scopes = _with_helpers_folded(_with_side_effects_folded(scopes, units), units)
    pending = [("scope", scopes)]
    for above, members in pending:
        for position, scope in enumerate(members):
            scope.id = f"{above} {position}" if scope.parts else scope.units[0]
            pending.append((scope.id, scope.parts))
    return scopes
