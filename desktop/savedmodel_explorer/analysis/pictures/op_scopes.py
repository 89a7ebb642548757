"""Group ops into boxes: by name scope, by Keras block, or by what they feed."""

import re
from collections import deque
from collections.abc import Container
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from savedmodel_explorer.analysis.pictures.diagram import BoxRole
from savedmodel_explorer.analysis.pictures.op_flow import OUTPUT, Unit

_MOST_PORTS = 5
_CROWDED = 40
"""A level with more boxes than this is grouped further."""
_DEEPEST = 24
"""Scopes nest no deeper than this, so a name with very many slashes cannot exhaust the stack."""
_MOST_SCOPES_IN_BLOCK = 12
_FEWEST_SCOPES_TO_GROUP = 3
_MOST_SHARE_OF_GROUP = 0.6
"""A group with this share of all units would hide the model."""
_SHARE_OF_MAIN_SCOPE = 0.8
_FEW_SIBLINGS = 4
_BLOCK = re.compile(r"((?:[^_]*?[0-9][a-z]?_)|(?:[a-z]+_[0-9]+_))(?=[^_])")
"""Matches the start of a name that numbers a block, such as "conv2_", "block1a_" or "block_3_"."""


@dataclass
class Scope:
    """A group of ops that is drawn as one box, or a single op."""

    title: str
    units: list[str]
    parts: "list[Scope]" = field(default_factory=list)
    """Empty for a single op."""
    id: str = ""


def _is_port(scope: Scope, units: dict[str, Unit]) -> bool:
    return units[scope.units[0]].is_port


def _units_of(scopes: list[Scope]) -> list[str]:
    return [unit for scope in scopes for unit in scope.units]


def _group_by_name(paths: dict[str, list[str]], depth: int = 0) -> list[Scope]:
    """Group units by the first part of their names. `paths` holds what is left of each name."""
    groups: dict[tuple[str, bool], dict[str, list[str]]] = {}
    # A scope's result is often an op with the scope's own name.
    scope_names = {path[0] for path in paths.values() if len(path) > 1}
    for unit, path in paths.items():
        nested = path[0] in scope_names and depth < _DEEPEST
        title = path[0] if nested else unit
        groups.setdefault((title, nested), {})[unit] = path
    scopes = []
    for (title, nested), members in groups.items():
        if not nested:
            # The group is a single op, and its title is that unit's id.
            scopes.append(Scope("/".join(members[title]), [title]))
            continue
        # An op with the scope's own name keeps that name inside the scope.
        inner_paths = {unit: path[1:] if len(path) > 1 else path for unit, path in members.items()}
        parts = _group_by_name(inner_paths, depth + 1)
        if len(parts) == 1 and parts[0].parts:
            # A scope that holds only one other scope shares a box with it.
            # A name that is in both titles is shown once.
            joined = "/".join(dict.fromkeys([title, *parts[0].title.split("/")]))
            scopes.append(Scope(joined, list(members), parts[0].parts))
        else:
            # A scope that holds only one op is drawn as that op, under the scope's name.
            scopes.append(Scope(title, list(members), parts if len(members) > 1 else []))
    return scopes


def links_between(scopes: list[Scope], units: dict[str, Unit]) -> dict[tuple[int, int], str]:
    """Map each pair of positions in `scopes` that a tensor joins to its label."""
    position_of = {unit: position for position, scope in enumerate(scopes) for unit in scope.units}
    found: dict[tuple[int, int], str] = {}
    for unit, target in position_of.items():
        for source, label in units[unit].sources.items():
            if source in position_of and position_of[source] != target:
                found.setdefault((position_of[source], target), label)
    return found


def _has_cycle(scopes: list[Scope], units: dict[str, Unit]) -> bool:
    order: TopologicalSorter[int] = TopologicalSorter()
    for source, target in links_between(scopes, units):
        order.add(target, source)
    try:
        order.prepare()
    except CycleError:
        return True
    return False


def _group_into_blocks(
    scopes: list[Scope], units: dict[str, Unit], prefix: str = ""
) -> list[Scope]:
    """Group scopes whose names go on alike after `prefix`.

    Keras has no scope for a block, but names like conv2_block1_out give it away.
    """
    # A scope outside any block stays alone, under its position.
    groups: dict[str | int, list[Scope]] = {}
    for position, scope in enumerate(scopes):
        block = None if _is_port(scope, units) else _BLOCK.match(scope.title, len(prefix))
        key = prefix + block.group() if block else position
        groups.setdefault(key, []).append(scope)
    blocks = []
    for key, members in groups.items():
        if len(members) == 1:
            blocks += members
            continue
        name = str(key)
        is_large = len(members) > _MOST_SCOPES_IN_BLOCK
        inner = _group_into_blocks(members, units, name) if is_large else members
        blocks.append(Scope(name.removesuffix("_"), _units_of(members), inner))
    if _has_cycle(blocks, units):
        # The names misled: conv2d_1 and conv2d_7 share a class, not a block.
        return scopes
    # One block around everything would only add a box to open.
    return blocks if len(blocks) > 1 else scopes


def _with_ports_folded(scopes: list[Scope], units: dict[str, Unit]) -> list[Scope]:
    """Group many inputs, or many outputs, by the first part of their keys."""
    groups: dict[object, list[Scope]] = {}
    for position, scope in enumerate(scopes):
        unit = units[scope.units[0]]
        first_part, slash, _ = unit.name.partition("/")
        family = first_part if slash else ""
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


def _units_behind_outputs(units: dict[str, Unit]) -> set[str]:
    """Return the outputs and all the units that send a tensor towards one."""
    needed = {unit for unit in units if unit.startswith(OUTPUT)}
    pending = list(needed)
    while pending:
        fresh = units[pending.pop()].sources.keys() - needed
        needed |= fresh
        pending += fresh
    return needed


def _with_side_effects_folded(scopes: list[Scope], units: dict[str, Unit]) -> list[Scope]:
    """Put in one box what no output needs, such as assertions and updates of state."""
    needed = _units_behind_outputs(units)
    aside = [
        scope for scope in scopes if needed.isdisjoint(scope.units) and not _is_port(scope, units)
    ]
    # Nothing is needed in a picture without outputs, where the box would hide every op.
    if len(aside) < _FEWEST_SCOPES_TO_GROUP or not needed:
        return scopes
    firsts = {scope.units[0] for scope in aside}
    rest = [scope for scope in scopes if scope.units[0] not in firsts]
    inner = _with_helpers_folded(aside, units)
    return [*rest, Scope("checks and updates", _units_of(aside), inner)]


def _holds_weights(scope: Scope, units: dict[str, Unit]) -> bool:
    """Say whether a scope is a group, not a single op, and reads a variable that is no scalar."""
    # A graph without name scopes has only single ops. Keeping each one that reads a weight in
    # sight would leave its picture crowded.
    if not scope.parts:
        return False
    labels = (label for unit in scope.units for label in units[unit].labels)
    # A label shows a scalar's shape as [].
    return any(label.role == BoxRole.VARIABLE and "[]" not in label.text for label in labels)


def _find_owners(scopes: list[Scope], units: dict[str, Unit]) -> list[int]:
    """Return for each scope the position of the scope whose box it joins, which may be its own.

    Scopes are settled from the outputs backwards, each after all that read it. Those that lie on
    a cycle, or lead to one, are never settled and keep their own boxes.
    """
    readers: dict[int, set[int]] = {position: set() for position in range(len(scopes))}
    for source, target in links_between(scopes, units):
        readers[source].add(target)
    feeders: dict[int, list[int]] = {}
    for source, targets in readers.items():
        for target in targets:
            feeders.setdefault(target, []).append(source)
    owner = list(range(len(scopes)))
    unsettled_readers = {position: len(targets) for position, targets in readers.items()}
    ready = deque(position for position, count in unsettled_readers.items() if not count)
    while ready:
        position = ready.popleft()
        scope = scopes[position]
        owners = {owner[reader] for reader in readers[position]}
        if len(owners) == 1 and not _holds_weights(scope, units) and not _is_port(scope, units):
            owner[position] = owners.pop()
        for feeder in feeders.get(position, ()):
            unsettled_readers[feeder] -= 1
            if not unsettled_readers[feeder]:
                ready.append(feeder)
    return owner


def _with_helpers_folded(scopes: list[Scope], units: dict[str, Unit]) -> list[Scope]:
    """Put whatever feeds only one box into that box, for graphs whose names give no structure.

    Scopes that hold weights are the model itself, and stay in sight.
    """
    groups: dict[tuple[int, bool], list[Scope]] = {}
    for scope, owner in zip(scopes, _find_owners(scopes, units), strict=True):
        # A port stays in sight, so its helpers get a box of their own.
        helps_port = not _is_port(scope, units) and _is_port(scopes[owner], units)
        groups.setdefault((owner, helps_port), []).append(scope)
    folded = []
    for (owner, helps_port), own_scopes in groups.items():
        last = scopes[owner]
        first_unit = units[last.units[0]]
        # The title of a lone port is its unit's id, which is not meant to be shown.
        name = first_unit.name if first_unit.is_port and not last.parts else last.title
        title = f"towards {name}" if helps_port else f"up to {name}"
        members = _units_of(own_scopes)
        hides_model = len(members) >= _MOST_SHARE_OF_GROUP * len(units)
        if len(own_scopes) >= _FEWEST_SCOPES_TO_GROUP and not hides_model:
            folded.append(Scope(title, members, own_scopes))
        else:
            folded += own_scopes
    return folded


def _without_main_scopes(scopes: list[Scope], units: dict[str, Unit]) -> list[Scope]:
    """Replace a scope that holds nearly everything by its parts, as long as there is one.

    Such a scope is the model's own name, and says nothing.
    """
    op_count = sum(not unit.is_port for unit in units.values())
    nearly_all = _SHARE_OF_MAIN_SCOPE * op_count
    while True:
        main = next((each for each in scopes if each.parts and len(each.units) > nearly_all), None)
        if main is None:
            return scopes
        box_count = sum(not _is_port(scope, units) for scope in scopes)
        # Among more than a few other boxes, a crowd of parts is clearer in a box of its own.
        if len(main.parts) > _CROWDED and box_count > _FEW_SIBLINGS:
            return scopes
        opened = []
        for scope in scopes:
            opened += main.parts if scope is main else [scope]
        scopes = opened


def _assign_ids(scopes: list[Scope]) -> None:
    """Give each group an id made of its positions at every depth, and each op its unit's id."""
    pending = deque([("scope", scopes)])
    while pending:
        outer_id, members = pending.popleft()
        for position, scope in enumerate(members):
            scope.id = f"{outer_id} {position}" if scope.parts else scope.units[0]
            pending.append((scope.id, scope.parts))


def fold(units: dict[str, Unit], layers: Container[str]) -> list[Scope]:
    """Group the units into nested scopes, and give each scope an id.

    `layers` are the names of the model's Keras layers.
    """
    paths = {name: [name] if unit.is_port else name.split("/") for name, unit in units.items()}
    scopes = _without_main_scopes(_group_by_name(paths), units)
    scopes = _with_ports_folded(scopes, units)
    if len(scopes) > _CROWDED:
        scopes = _group_into_blocks(scopes, units)
    # Boxes that are named after layers are the model's structure, however many there are.
    if len(scopes) > _CROWDED and not any(scope.title in layers for scope in scopes):
        scopes = _with_helpers_folded(_with_side_effects_folded(scopes, units), units)
    _assign_ids(scopes)
    return scopes
