"""Rename or drop an object of a checkpoint, or a key of one that goes by names."""

from collections import deque
from contextlib import closing
from typing import Any

from savedmodel_explorer.analysis.restore.explain import explain
from savedmodel_explorer.base.text import size_text
from savedmodel_explorer.editing.draft import Draft, keep_only
from savedmodel_explorer.editing.edits import Edit, EditKind, RefusedEdit
from savedmodel_explorer.locating.location import ModelKind
from savedmodel_explorer.model.network.naming import find_node
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.objects.spanning_tree import NOWHERE
from savedmodel_explorer.model.opening import open_document


def _has_objects(draft: Draft) -> bool:
    """Say whether a checkpoint has an object graph, and refuse any other kind of model."""
    if draft.document.kind != ModelKind.CHECKPOINT:
        raise RefusedEdit("objects are renamed and dropped only in a checkpoint")
    return GRAPH_KEY in draft.bundle


def _keys_under(draft: Draft, path: str) -> dict[str, str]:
    """Map the current name of each key that a path selects to the key as it is stored.

    A path that is a key selects only that key, so that a variable can be edited apart from the
    slots below it. Any other path is a scope, and selects all below it.
    """
    # The keys that an earlier edit left out all fall under None, which no path matches.
    current = {draft.new_keys.get(key, key): key for key in draft.bundle}
    if path in current:
        return {path: current[path]}
    under = {now: key for now, key in current.items() if now and now.startswith(f"{path}/")}
    if not under:
        raise RefusedEdit(f"there is no key or scope {path}")
    return under


def _find_edge(draft: Draft, path: str) -> tuple[Any, Any]:
    """Give the object that holds the path's last edge, and that edge."""
    nodes = draft.objects().nodes
    node = ROOT
    for name in path.strip("/").split("/"):
        holder = nodes[node]
        edge = next((child for child in holder.children if child.local_name == name), None)
        if edge is None:
            return _find_edge_by_name(draft, path)
        node = edge.node_id
    return holder, edge


def _find_edge_by_name(draft: Draft, name: str) -> tuple[Any, Any]:
    """Give the holder and the edge of a weight that goes by its readable name."""
    document = draft.document
    node = find_node(document, name)
    tree = document.tree
    # A name that is the node's path in the source was already tried on the draft, so an earlier
    # edit has renamed or dropped it.
    if node is not None and tree.parent[node] != NOWHERE and tree.path(node) != name:
        holder = draft.objects().nodes[tree.parent[node]]
        for edge in holder.children:
            if edge.node_id == node:
                return holder, edge
    raise RefusedEdit(f"there is no object {name}")


def rename_object(draft: Draft, edit: Edit) -> str:
    """Rename the edge to an object, or a key or scope in a checkpoint that goes by names.

    A restore follows the names of edges, and keys are only labels.
    """
    if _has_objects(draft):
        holder, edge = _find_edge(draft, edit.subject)
        if "/" in edit.new or any(other.local_name == edit.new for other in holder.children):
            raise RefusedEdit(
                f"the new name {edit.new} must be one name, which no object beside it has"
            )
        edge.local_name = edit.new
    else:
        under = _keys_under(draft, edit.subject)
        renamed = {key: edit.new + now.removeprefix(edit.subject) for now, key in under.items()}
        others = {draft.new_keys.get(key, key) for key in draft.bundle if key not in renamed}
        if taken := sorted(set(renamed.values()) & others):
            raise RefusedEdit(f"the key {taken[0]} is taken")
        draft.new_keys |= renamed
    return f"{edit.subject} is now {edit.new}."


def _reachable(nodes: Any) -> set[int]:
    seen = {ROOT}
    pending = deque([ROOT])
    while pending:
        fresh = {edge.node_id for edge in nodes[pending.popleft()].children} - seen
        seen |= fresh
        pending.extend(fresh)
    return seen


def drop_object(draft: Draft, edit: Edit) -> str:
    """Leave an object, or a key or scope, out of a checkpoint.

    Every edge to it goes too. Otherwise a restore would still match the emptied object, and would
    pass for complete without its values.
    """
    if not _has_objects(draft):
        keys = list(_keys_under(draft, edit.subject).values())
        return f"{edit.subject} is left out, which saves {size_text(draft.drop_keys(keys))}."
    nodes = draft.objects().nodes
    _, dropped_edge = _find_edge(draft, edit.subject)
    dropped = dropped_edge.node_id
    if any(node.HasField("registered_saver") for node in nodes):
        raise RefusedEdit("a registered saver keeps some values, under keys of its own")
    for node in nodes:
        keep_only(node.children, lambda edge: edge.node_id != dropped)
    kept = _reachable(nodes)
    # No edge leads to an optimizer's slot. It stays if the optimizer and its variable both do.
    for holder in list(kept):
        keep_only(nodes[holder].slot_variables, lambda slot: slot.original_variable_node_id in kept)
        kept.update(slot.slot_variable_node_id for slot in nodes[holder].slot_variables)
    graph = draft.document.objects
    gone = [position for position in range(len(nodes)) if position not in kept]
    keys = [key for position in gone for key in graph.keys(position)]
    # The objects are emptied and not deleted, so that no other object's number changes.
    for position in gone:
        nodes[position].Clear()
    saved = draft.drop_keys(key for key in keys if key in draft.bundle)
    return f"{edit.subject} is left out, which saves {size_text(saved)}."


def apply_match(draft: Draft, edit: Edit) -> str:
    """Make the renames that a match with the target suggests."""
    with closing(open_document(edit.subject)) as target:
        hints = explain(draft.document, target).hints
    renames = [
        Edit(EditKind.RENAME_OBJECT, old, new) for hint in hints for old, new in hint.renames
    ]
    if not renames:
        raise RefusedEdit("a match with this target suggests no rename")
    # Each path is one of the source, and would not be found once a parent had been renamed.
    deepest_first = sorted(renames, key=lambda rename: -rename.subject.count("/"))
    return " ".join(rename_object(draft, rename) for rename in deepest_first)
