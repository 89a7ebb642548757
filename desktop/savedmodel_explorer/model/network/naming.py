"""Give each stored value one readable name, such as bottleneck/kernel."""

import re
from collections import Counter
from collections.abc import Callable
from sys import intern
from typing import NamedTuple

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.base.text import USUAL_ENDING
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.weight_nodes import FROZEN_READ
from savedmodel_explorer.model.objects.graph import ROOT, ObjectKind
from savedmodel_explorer.model.ops.view import OpsView
from savedmodel_explorer.model.refs import TOP_LEVEL

POSITIONAL = re.compile(r"layer(_with_weights)?-[0-9]+|[0-9]+")
_INNER_SCOPE = re.compile(r"(query|key|value|attention_output|(for|back)ward_.*|.*_cell)(_[0-9]+)?")
"""A built-in layer makes these scopes inside itself."""
_LONGEST_SCOPE = 400
_ROLES_BY_INPUT = {
    "Conv2D Conv3D Conv2DBackpropInput MatMul BatchMatMulV2 Einsum": {1: "kernel"},
    "DepthwiseConv2dNative": {1: "depthwise_kernel"},
    "BiasAdd": {1: "bias"},
    "GatherV2": {0: "embeddings"},
    "FusedBatchNormV3": {1: "gamma", 2: "beta", 3: "moving_mean", 4: "moving_variance"},
}
_ROLES = {kind: roles for kinds, roles in _ROLES_BY_INPUT.items() for kind in kinds.split()}


class _Scope(NamedTuple):
    path: str | None
    """The scope's path, ending in a slash, or None if it has grown too long to read."""
    in_layer: str = ""
    """The path of the nearest layer that has a name."""
    is_positional: bool = False


@once_per_owner
def _scopes(document: Document) -> dict[int, _Scope]:
    graph, tree = document.objects, document.tree
    scopes = {ROOT: _Scope("")}
    for node in jobs.each(tree.order[1:]):
        if graph.edges[node]:
            above = scopes.get(tree.parent[node], _Scope(None))
            name = tree.edge_name[node]
            info = graph.info(node) if graph.stored else None
            if info and info.kind == ObjectKind.LAYER and info.name:
                path = f"{above.in_layer}{info.name}/"
                scopes[node] = _Scope(path, path) if len(path) < _LONGEST_SCOPE else _Scope(None)
            elif above.path is None or len(above.path) > _LONGEST_SCOPE:
                scopes[node] = _Scope(None)
            else:
                is_positional = above.is_positional or bool(POSITIONAL.fullmatch(name))
                scopes[node] = _Scope(f"{above.path}{name}/", above.in_layer, is_positional)
    return scopes


def _frozen_name(view: OpsView, name: str) -> str:
    """Freezing names a weight after the op that read it, so its use says more."""
    body = view.body(TOP_LEVEL)
    scope = FROZEN_READ.sub("", name)
    position = body.positions.get(name, body.absent)
    for _ in range(4):
        if not (readers := body.readers.get(position)):
            break
        sources = [source for source, _ in body.inputs(readers[0])]
        index = sources.index(position)
        position = readers[0]
        if role := _ROLES.get(body.kinds[position], {}).get(index):
            return f"{scope.rpartition('/')[0]}/{role}".lstrip("/")
        if body.kinds[position] not in ("Identity", "Cast", "ExpandDims"):
            break
    return scope


def _without_wrapper(names: dict[int, str]) -> dict[int, str]:
    """A Sequential or subclassed model puts its own name before those of all its layers."""
    split = [name.split("/", 2) for name in names.values()]
    if len({steps[0] for steps in split}) != 1 or any(len(steps) < 3 for steps in split):
        return names
    if any(_INNER_SCOPE.fullmatch(steps[1]) for steps in split):
        return names
    return {node: name.partition("/")[2] for node, name in names.items()}


def _named_by_readers(document: Document, names: dict[int, str]) -> dict[int, str]:
    """Keras 3 may name all variables after the model alone, but the ops that read them do not."""
    from savedmodel_explorer.model.network.scopes import scope_tree

    try:
        tree = scope_tree(document)
    except ExplorerError:
        return {}
    scopes = tree.weight_scopes() if tree else {}
    return {n: scopes[n] + name.rpartition("/")[2] for n, name in names.items() if n in scopes}


@once_per_owner
def value_names(document: Document) -> dict[int, str]:
    """Give each stored value a readable name, by node. No two are the same."""
    graph = document.objects
    tree = document.tree
    values = weights.inventory(document).values
    scopes = _scopes(document)
    paths = {}
    # Where a path is only positions, the name that the variable was made with says more.
    made: dict[int, str] = {}
    for value in jobs.each(values):
        node = value.node
        own = value.info.name.removesuffix(":0")
        scope = scopes.get(tree.parent[node], _Scope(None))
        edge = tree.edge_name[node]
        if scope.path is None:
            paths[node] = (value.key or f"#{node}").removesuffix(USUAL_ENDING)
            scope = _Scope("", "", True)
        else:
            last = own.rpartition("/")[2]
            is_named = (
                graph.stored
                and scope.path == scope.in_layer != ""
                and last
                and not last.startswith("Variable")
            )
            paths[node] = intern(scope.path + (last if is_named else edge))
        is_positional = scope.is_positional or POSITIONAL.fullmatch(edge)
        if graph.stored and is_positional and not scope.in_layer and "/" in own:
            made[node] = own
        elif document.ops and not graph.stored and FROZEN_READ.search(own):
            made[node] = _frozen_name(document.ops, own)
    made |= _without_wrapper(
        {v.node: made[v.node] for v in values if v.is_parameter and v.node in made}
    )
    own_names = {v.node: made[v.node] for v in values if v.is_parameter and v.node in made}
    if graph.stored and len(set(own_names.values())) < len(own_names):
        made |= _named_by_readers(document, own_names)
    for value in values:
        if value.copy_of is not None and not value.is_parameter:
            made[value.node] = f"{made.get(value.copy_of, paths[value.copy_of])} (copy)"
    names = _replace_duplicates(paths | made, paths.__getitem__)
    for node, slot in tree.slot_at.items():
        if node in names and slot.variable in names:
            made[node] = f"{names[slot.variable]}/{slot.name}"
    return _replace_duplicates(names | {n: made[n] for n in tree.slot_at if n in made}, tree.path)


def _replace_duplicates(names: dict[int, str], otherwise: Callable[[int], str]) -> dict[int, str]:
    counts = Counter(names.values())
    return {node: name if counts[name] == 1 else otherwise(node) for node, name in names.items()}


@once_per_owner
def key_names(document: Document) -> dict[str, str]:
    """Map checkpoint keys to readable names.

    An object that stores several values, such as a table, leaves them their keys.
    """
    names = value_names(document)
    values = weights.inventory(document).values
    counts = Counter(value.node for value in values)
    return {v.key: names[v.node] for v in values if v.key is not None and counts[v.node] == 1}


def key_name(document: Document, key: str) -> str:
    """Return a key's readable name, or else the key without its usual ending."""
    return key_names(document).get(key) or key.removesuffix(USUAL_ENDING)


def node_name(document: Document, node: int) -> str:
    """Return the readable name of an object's value, or its path if it stores none."""
    return value_names(document).get(node) or document.tree.path(node)


def shown_name(document: Document, node: int) -> str:
    """Return the one name that the window gives an object: by its layer, and not by position."""
    if name := value_names(document).get(node):
        return name
    scopes = _scopes(document)
    tree = document.tree
    if not document.objects.has(node) or node == ROOT:
        return tree.path(node)
    if (own := scopes.get(node)) and own.in_layer and own.path:
        return own.path.removesuffix("/")
    above = scopes.get(tree.parent[node])
    info = document.objects.info(node)
    if above and info.kind == ObjectKind.LAYER and info.name:
        return above.in_layer + info.name
    if above and above.in_layer and above.path:
        return above.path + tree.edge_name[node]
    return tree.path(node)


def find_node(document: Document, text: str) -> int | None:
    """Find the object that a path or a readable name means.

    An object's path comes before a readable name, since scripts may rely on it.
    """
    if (node := document.tree.find(text)) is not None:
        return node
    return next((node for node, name in value_names(document).items() if name == text), None)
