"""Pair the nodes of two object graphs that stand for the same objects."""

from collections import deque

from savedmodel_explorer.base import jobs
from savedmodel_explorer.model.objects.graph import ROOT, ObjectGraph
from savedmodel_explorer.model.walks import drain

_UNPAIRED = -1


def pair_by_edges(
    ours: ObjectGraph, theirs: ObjectGraph, start: tuple[int, int] = (ROOT, ROOT)
) -> dict[int, int]:
    """Map our nodes to theirs, by following edges of the same name from `start`.

    A node pairs once, with the first that an equal edge name leads to. Ids may differ.
    """
    our_start, their_start = start
    pairs = {our_start: their_start}
    pending = deque([our_start])
    our_count, their_count = len(ours), len(theirs)
    our_edges, their_edges = ours.edges, theirs.edges
    for node in jobs.each(drain(pending)):
        if edges := our_edges[node]:
            if edges == their_edges[pairs[node]]:
                # Two graphs of one model are mostly equal, and can share the memory.
                their_edges[pairs[node]] = edges
            by_name = dict(their_edges[pairs[node]])
            for name, child in edges:
                other = by_name.get(name, _UNPAIRED)
                if child not in pairs and 0 <= child < our_count and 0 <= other < their_count:
                    pairs[child] = other
                    pending.append(child)
    return pairs


def join(ours: ObjectGraph, theirs: ObjectGraph) -> dict[int, int]:
    """Map our nodes to the same objects in another graph, slots included.

    Slots have no edges, and pair by their optimizer, variable and name.
    """
    pairs = pair_by_edges(ours, theirs)
    # Without slots of ours to pair, indexing theirs would be wasted work.
    if not ours.slots:
        return pairs
    their_slots = {(slot.optimizer, slot.variable, slot.name): slot.node for slot in theirs.slots}
    for slot in ours.slots:
        wanted = (
            pairs.get(slot.optimizer, _UNPAIRED),
            pairs.get(slot.variable, _UNPAIRED),
            slot.name,
        )
        other = their_slots.get(wanted, _UNPAIRED)
        if ours.has(slot.node) and theirs.has(other):
            pairs.setdefault(slot.node, other)
    return pairs
