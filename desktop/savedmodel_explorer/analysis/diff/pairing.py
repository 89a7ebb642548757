"""This module tells which object of one graph is which of another. Node ids play no part."""

from collections import Counter

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.diff.change import pair_renumbered
from savedmodel_explorer.model.objects.bookkeeping import ALL_VARIABLES
from savedmodel_explorer.model.objects.graph import ROOT, ObjectGraph

_VARIABLE_LISTS = ("variables", "trainable_variables", "non_trainable_variables", ALL_VARIABLES)


def _children_by_own_name(graph: ObjectGraph, node: int) -> dict[str, int]:
    named = [(graph.info(child).name, child) for _, child in graph.edges[node] if graph.has(child)]
    counts = Counter(name for name, _ in named)
    return {name: child for name, child in named if name and counts[name] == 1}


def pair_objects(old: ObjectGraph, new: ObjectGraph) -> dict[int, int]:
    """Walk both graphs by edge name, in an order that does not depend on which is which."""
    pairs, taken, queue = {ROOT: ROOT}, {ROOT}, [ROOT]
    # A Keras 3 export keeps no layers, only lists in which a new layer shifts the rest.
    flat = all(graph.child(ROOT, ALL_VARIABLES) is not None for graph in (old, new))
    flat_lists = {old.child(ROOT, name) for name in _VARIABLE_LISTS} if flat else set()

    def link(ours: int, theirs: int) -> None:
        if old.has(ours) and new.has(theirs) and ours not in pairs and theirs not in taken:
            pairs[ours] = theirs
            taken.add(theirs)
            queue.append(ours)

    for node in jobs.each(queue):
        if not old.edges[node]:
            continue
        if node in flat_lists:
            ours, theirs = _children_by_own_name(old, node), _children_by_own_name(new, pairs[node])
            for before, after in pair_renumbered(ours, theirs):
                link(ours[before], theirs[after])
        ours, theirs = dict(old.edges[node]), dict(new.edges[pairs[node]])
        if old.stored or new.stored:
            common = sorted(ours.keys() & theirs.keys(), key=lambda n: (n == ALL_VARIABLES, n))
            names = [(name, name) for name in common]
        else:
            names = pair_renumbered(ours, theirs)
        for before, after in names:
            link(ours[before], theirs[after])
    their_slots = {slot[:3]: slot.node for slot in new.slots}
    for slot in old.slots:
        wanted = (pairs.get(slot.optimizer, -1), pairs.get(slot.variable, -1), slot.name)
        link(slot.node, their_slots.get(wanted, -1))
    return pairs
