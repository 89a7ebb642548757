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
"""Matches an edge name that is only a position, such as layer_with_weights-3 or 0."""
_INNER_SCOPE = re.compile(r"(query|key|value|attention_output|(for|back)ward_.*|.*_cell)(_[0-9]+)?")
"""Matches the scopes that a built-in layer makes inside itself."""
_LONGEST_SCOPE = 400
"""Values below a scope of more characters go by their keys, so deep nesting stays cheap."""
_MOST_OPS_TO_USE = 4
"""How many ops are followed from a frozen weight to the op that uses it."""
_PASSES_WEIGHT_ON = ("Identity", "Cast", "ExpandDims")
_ROLES_BY_INPUT = {
    "Conv2D Conv3D Conv2DBackpropInput MatMul BatchMatMulV2 Einsum": {1: "kernel"},
    "DepthwiseConv2dNative": {1: "depthwise_kernel"},
    "BiasAdd": {1: "bias"},
    "GatherV2": {0: "embeddings"},
    "FusedBatchNormV3": {1: "gamma", 2: "beta", 3: "moving_mean", 4: "moving_variance"},
}
_ROLES = {kind: roles for kinds, roles in _ROLES_BY_INPUT.items() for kind in kinds.split()}
"""For each kind of op, Keras's name for the weight at each input index."""


class _Scope(NamedTuple):
    """The prefix that an object gives to the names of the values inside it."""

    path: str | None
    """The scope's path, ending in a slash, or None if it has grown too long to read."""
    in_layer: str = ""
    """The path of the nearest layer that has a name."""
    is_positional: bool = False
    """Some edge below that layer is only a position."""

    @property
    def is_named_layer(self) -> bool:
        return self.in_layer != "" and self.path == self.in_layer


@once_per_owner
def _scopes(document: Document) -> dict[int, _Scope]:
    """Give the scope of each object that has children, by node."""
    graph, tree = document.objects, document.tree
    scopes = {ROOT: _Scope("")}
    for node in jobs.each(tree.order[1:]):
        if not graph.edges[node]:
            continue
        above = scopes.get(tree.parent[node], _Scope(None))
        name = tree.edge_name[node]
        # A tree that was made up from names already has the layers' names on its edges.
        info = graph.info(node) if graph.stored else None
        if info and info.kind == ObjectKind.LAYER and info.name:
            path = f"{above.in_layer}{info.name}/"
            is_short = len(path) < _LONGEST_SCOPE
            scopes[node] = _Scope(path, in_layer=path) if is_short else _Scope(None)
        elif above.path is None or len(above.path) > _LONGEST_SCOPE:
            scopes[node] = _Scope(None)
        else:
            is_positional = above.is_positional or bool(POSITIONAL.fullmatch(name))
            scopes[node] = _Scope(f"{above.path}{name}/", above.in_layer, is_positional)
    return scopes


def _frozen_name(view: OpsView, name: str) -> str:
    """Name a frozen weight by its use, such as dense/kernel for the second input of a MatMul.

    Freezing names a weight after the op that read it, which says less.
    """
    body = view.body(TOP_LEVEL)
    scope = FROZEN_READ.sub("", name)
    position = body.positions.get(name, body.absent)
    for _ in range(_MOST_OPS_TO_USE):
        if not (readers := body.readers.get(position)):
            break
        sources = [source for source, _ in body.inputs(readers[0])]
        index = sources.index(position)
        position = readers[0]
        if role := _ROLES.get(body.kinds[position], {}).get(index):
            return f"{scope.rpartition('/')[0]}/{role}".lstrip("/")
        if body.kinds[position] not in _PASSES_WEIGHT_ON:
            break
    return scope


def _without_wrapper(names: dict[int, str]) -> dict[int, str]:
    """Take the model's name off names that are all of the form model/layer/weight.

    A Sequential or subclassed model puts its own name before those of all its layers.
    """
    split = [name.split("/", 2) for name in names.values()]
    if any(len(parts) < 3 for parts in split):
        return names
    if len({model for model, _, _ in split}) != 1:
        return names
    # In a name such as attention/query/kernel, the first part is a layer and not the model.
    if any(_INNER_SCOPE.fullmatch(layer) for _, layer, _ in split):
        return names
    return {node: name.partition("/")[2] for node, name in names.items()}


def _named_by_readers(document: Document, names: dict[int, str]) -> dict[int, str]:
    """Rename weights after the scopes of the ops that read them.

    Keras 3 may name all variables after the model alone, but it names the ops after the layers.
    """
    # Most models never get here, and this import brings in the flow and all its shape rules.
    from savedmodel_explorer.model.network.scopes import scope_tree

    try:
        tree = scope_tree(document)
    except ExplorerError:
        # The weights still get names if the flow cannot be built: duplicates go by their paths.
        return {}
    scopes = tree.weight_scopes() if tree else {}
    return {
        node: scopes[node] + name.rpartition("/")[2]
        for node, name in names.items()
        if node in scopes
    }


def _candidate_names(document: Document) -> tuple[dict[int, str], dict[int, str]]:
    """Return the path of every value, and a preferred name for some of them, both by node.

    Where a path is only positions, the name that the variable was made with says more.
    """
    graph = document.objects
    tree = document.tree
    scopes = _scopes(document)
    paths: dict[int, str] = {}
    preferred: dict[int, str] = {}
    for value in jobs.each(weights.inventory(document).values):
        node = value.node
        variable_name = value.info.name.removesuffix(":0")
        scope = scopes.get(tree.parent[node], _Scope(None))
        edge = tree.edge_name[node]
        if scope.path is None:
            paths[node] = (value.key or f"#{node}").removesuffix(USUAL_ENDING)
            # Such a value counts as positional, so that its variable's name may replace the key.
            scope = _Scope("", in_layer="", is_positional=True)
        else:
            base_name = variable_name.rpartition("/")[2]
            # TensorFlow calls a variable that was given no name Variable, Variable_1 and so on.
            is_named = base_name != "" and not base_name.startswith("Variable")
            is_named_in_layer = graph.stored and is_named and scope.is_named_layer
            # A layer's weight goes by its own name, and not by the attribute that holds it.
            last_part = base_name if is_named_in_layer else edge
            # Interning saves memory where a path equals a name or a key that is already held.
            paths[node] = intern(scope.path + last_part)
        is_positional = scope.is_positional or POSITIONAL.fullmatch(edge)
        name_tells_layer = "/" in variable_name
        if graph.stored and is_positional and not scope.in_layer and name_tells_layer:
            preferred[node] = variable_name
        elif document.ops and not graph.stored and FROZEN_READ.search(variable_name):
            preferred[node] = _frozen_name(document.ops, variable_name)
    return paths, preferred


@once_per_owner
def value_names(document: Document) -> dict[int, str]:
    """Give each stored value a readable name, by node. No two are the same."""
    graph = document.objects
    tree = document.tree
    values = weights.inventory(document).values
    paths, preferred = _candidate_names(document)
    parameter_names = {
        value.node: preferred[value.node]
        for value in values
        if value.is_parameter and value.node in preferred
    }
    parameter_names = _without_wrapper(parameter_names)
    preferred |= parameter_names
    has_duplicates = len(set(parameter_names.values())) < len(parameter_names)
    if graph.stored and has_duplicates:
        preferred |= _named_by_readers(document, parameter_names)
    for value in values:
        if value.copy_of is not None and not value.is_parameter:
            original = preferred.get(value.copy_of, paths[value.copy_of])
            preferred[value.node] = f"{original} (copy)"
    names = _replace_duplicates(paths | preferred, paths.__getitem__)
    # An optimizer's slot is named after its variable, so it must wait for that name.
    for node, slot in tree.slot_at.items():
        if node in names and slot.variable in names:
            preferred[node] = f"{names[slot.variable]}/{slot.name}"
    slot_names = {node: preferred[node] for node in tree.slot_at if node in preferred}
    return _replace_duplicates(names | slot_names, tree.path)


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
    return {
        value.key: names[value.node]
        for value in values
        if value.key is not None and counts[value.node] == 1
    }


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
    # Only an object with children has a scope of its own. Any other goes by its parent's.
    own = scopes.get(node)
    if own and own.in_layer and own.path:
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
