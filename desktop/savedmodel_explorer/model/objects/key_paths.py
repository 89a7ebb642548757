"""Find the object that each checkpoint key belongs to, from the path that the key spells."""

import re
from collections.abc import Iterable
from functools import cache

from savedmodel_explorer.base import jobs
from savedmodel_explorer.model.objects.graph import ROOT, ObjectGraph
from savedmodel_explorer.model.objects.spanning_tree import NOWHERE, SLOT_MARK

_ESCAPE = re.compile(r"\.([.S])")
"""Matches an escape in a key, where ".S" stands for a slash and ".." for a dot."""


def _unescaped(step: str) -> str:
    return _ESCAPE.sub(lambda found: "/" if found[1] == "S" else ".", step)


def keys_by_node(graph: ObjectGraph, keys: Iterable[str]) -> dict[int, list[str]]:
    """Group checkpoint keys by the node that their path leads to, and drop the rest."""
    slots = {(slot.optimizer, slot.variable, slot.name): slot.node for slot in graph.slots}

    @cache
    def children(node: int) -> dict[str, int]:
        return dict(graph.edges[node]) if graph.has(node) else {}

    def follow(path: str) -> int:
        if not path:
            return ROOT
        node = ROOT
        for step in path.split("/"):
            node = children(node).get(_unescaped(step), NOWHERE)
        return node

    found: dict[int, list[str]] = {}
    for key in jobs.each(keys):
        path, is_attribute, _ = key.partition("/.ATTRIBUTES/")
        holder, is_slot, rest = path.partition(f"/{SLOT_MARK}/")
        node = follow(holder)
        if is_slot:
            optimizer, _, name = rest.rpartition("/")
            node = slots.get((follow(optimizer), node, _unescaped(name)), NOWHERE)
        if is_attribute and graph.has(node):
            found.setdefault(node, []).append(key)
    return found
