"""Place the weights of the older HDF5 layout, which its loader hands out in stored order."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import natural_key
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.keras.keras_file import KerasFile
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.keras.config import as_list
from savedmodel_explorer.model.keras.output_shapes import has_rule
from savedmodel_explorer.model.keras.stored_order import WeightOwner, stored_order
from savedmodel_explorer.model.keras.weight_names import ATTENTION, RECURRENT
from savedmodel_explorer.model.objects.graph import ROOT, ObjectInfo, ObjectKind
from savedmodel_explorer.model.objects.keras_objects import KerasObjects
from savedmodel_explorer.model.walks import breadth_first

TOP_LEVEL_WEIGHTS = "top_level_model_weights"
_COMPARED_SIZE = 32
"""Two tensors are compared in this many of their first elements along each axis.

More would make a false tie less likely, and read more of the file when it is opened.
"""

_Named = list[tuple[str, Tensor]]
"""The weights of one group in stored order, each with its variable's name."""


def _read_split_list(attributes: dict[str, Any], name: str) -> list[str]:
    """Read a list attribute, which Keras splits over numbered attributes when it is long."""
    parts = sorted(
        (key for key in attributes if re.fullmatch(f"{name}[0-9]*", key)), key=natural_key
    )
    return [str(item) for key in parts for item in as_list(attributes[key])]


def _top_group(file: KerasFile) -> str:
    return "model_weights/" if "model_weights" in file.groups else ""


def named_weight_keys(file: KerasFile) -> dict[str, list[str]]:
    """Give the keys of each of the model's own layers, in stored order."""
    top = _top_group(file)
    layers = _read_split_list(file.groups[top.removesuffix("/")], "layer_names")
    keys = {}
    for layer in [*layers, TOP_LEVEL_WEIGHTS]:
        names = _read_split_list(file.groups.get(top + layer, {}), "weight_names")
        keys[layer] = [f"{top}{layer}/{name}" for name in names]
    return keys


def _without_repeats(names: list[str]) -> list[str]:
    """Drop each name that repeats the one before it, as in dense/dense/kernel."""
    return [name for name, _ in groupby(names)]


def _make_group_path(key: str) -> str:
    """Return the path along the file's groups, which leads to a weight too.

    It starts as the tree's paths do: with a layer's name, or with "optimizer".
    """
    path = key.removeprefix("model_weights/").replace("optimizer_weights/", "optimizer/")
    return "/".join(_without_repeats(path.split("/")))


def _strip_number(scope: str) -> str:
    """Remove the number that TensorFlow adds to a scope that it has made before."""
    return re.sub(r"_[0-9]+$", "", scope)


def _start_alike(first: Tensor, second: Tensor) -> bool:
    """Say whether two tensors have one type and shape, and the same values in a first corner."""
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return False
    corner = tuple(range(min(size, _COMPARED_SIZE)) for size in first.shape)
    try:
        return first.read(corner).tobytes() == second.read(corner).tobytes()
    except ExplorerError:
        # Values that cannot be read show no tie, and must not keep the tree from being built.
        return False


class _Placer:
    """The builder that puts the weights of each group under their layer in the tree."""

    def __init__(self, tree: KerasObjects) -> None:
        self._tree = tree
        self._is_keras_3 = tree.file.version.startswith("3.")
        self._first_stored: dict[str, tuple[Tensor, int]] = {}
        """For each variable's name, the first tensor that has it, with that tensor's node."""

    def layers_of(self, groups: list[str]) -> list[int]:
        """Pair the groups that have weights with the model's own layers."""
        tree = self._tree
        model = self._tree.configs.get(ROOT)
        layers = model.inner if model else []
        if not {layer.name for layer in layers}.issuperset(groups):
            # The loader goes by order alone, so the names in the two places need not agree.
            orders = {layer: stored_order(layer, self._is_keras_3) for layer in layers}
            weighted = [layer for layer, order in orders.items() if order]
            if len(weighted) == len(groups) and None not in orders.values():
                return [tree.node_of_config[layer] for layer in weighted]
        return [self._scope_below(ROOT, [group]) for group in groups]

    def place(self, layer: int, weights: _Named) -> None:
        """Add a group's weights by the order that its layer is known to have, or else by name."""
        # The model's group has only its own weights, but its order would list those of all layers.
        config = self._tree.configs.get(layer) if layer != ROOT else None
        order = stored_order(config, self._is_keras_3) if config else None
        if order is not None and len(order) == len(weights):
            for owner, (name, tensor) in zip(order, weights, strict=True):
                self._add_to_owner(owner, name, tensor)
            return
        if config and config.inner:
            self._tree.placed_by_name.add(layer)
        self._place_by_name(layer, weights)

    def _scope_below(self, node: int, scopes: Sequence[str]) -> int:
        """Return the node that these scopes lead to from a node, and make any that is missing."""
        for scope in scopes:
            node = self._tree.add_holder(node, scope, ObjectInfo(ObjectKind.OBJECT, name=scope))
        return node

    def _add_to_owner(self, owner: WeightOwner, stored_name: str, tensor: Tensor) -> None:
        *scopes, role = owner.name.split("/")
        *stored_scopes, last = stored_name.removesuffix(":0").split("/")
        # The order has decided the owner. The stored name adds only labels: the scope of an
        # RNN's cell, and a weight's older name. A lone scope is the layer's own, and no cell's.
        if RECURRENT.fullmatch(owner.layer.kind) and len(stored_scopes) > 1:
            innermost = stored_scopes[-1]
            is_cell = owner.layer.name not in (innermost, _strip_number(innermost))
            scopes = [innermost] if is_cell else []
        # Keras 2 says depthwise_kernel where Keras 3 says kernel.
        # Some versions of SpectralNormalization say sn_u where Keras says vector_u.
        is_older_name = last in (f"depthwise_{role}", "sn_u")
        label = last if is_older_name else role
        holder = self._scope_below(self._tree.node_of_config[owner.layer], scopes)
        self._tree.add_weight(holder, label, tensor, _make_group_path(tensor.key))

    def _place_by_name(self, layer: int, weights: _Named) -> None:
        tree = self._tree
        layers_by_name: dict[str, list[int]] = {}
        for node in breadth_first([layer], lambda node: tree.nodes[node].children.values()):
            if node != layer and node in tree.configs:
                layers_by_name.setdefault(tree.configs[node].name, []).append(node)
        own_scopes = self._own_scopes(layer, weights)
        tied = self._find_tied_names(weights)
        for name, tensor in weights:
            *scopes, last = name.removesuffix(":0").split("/")
            if name in tied:
                # The scopes in its name are those of the layer that made the variable.
                holder = layer
            else:
                holder = self._find_holder(layer, scopes, own_scopes, layers_by_name)
            node = tree.add_weight(holder, last, tensor, _make_group_path(tensor.key))
            _, first = self._first_stored.setdefault(name, (tensor, node))
            if name in tied:
                tree.tied[node] = first

    def _own_scopes(self, layer: int, weights: _Named) -> set[str]:
        """Find the scopes that stand for the layer itself: its name, or that with a number."""
        own = self._tree.info(layer).name
        common = set.intersection(*(set(name.split("/")[:-1]) for name, _ in weights))
        return {own} | {scope for scope in common if _strip_number(scope) == own}

    def _find_tied_names(self, weights: _Named) -> set[str]:
        """Name the weights that are tied to ones that an earlier layer stored.

        A tied weight is stored again, under the same name, for each layer that uses it.
        This holds only for a file of weights alone: from a configuration, Keras makes two
        variables.
        """
        if self._tree.configs or not self._first_stored:
            return set()
        by_scope: dict[str, _Named] = {}
        for name, tensor in weights:
            by_scope.setdefault(name.rpartition("/")[0], []).append((name, tensor))
        tied: set[str] = set()
        for scope, members in by_scope.items():
            # Unrelated variables share a name that has no scope, such as Variable:0.
            if scope and self._were_stored_before(members):
                tied.update(name for name, _ in members)
        return tied

    def _were_stored_before(self, weights: _Named) -> bool:
        """Say whether the weights of one scope all repeat earlier ones of the same names."""
        # Biases and scales start out equal, so it takes a matrix to show a tie.
        if not any(len(tensor.shape) > 1 for _, tensor in weights):
            return False
        if not all(name in self._first_stored for name, _ in weights):
            return False
        for name, tensor in weights:
            earlier, _ = self._first_stored[name]
            if not _start_alike(earlier, tensor):
                return False
        return True

    def _find_holder(
        self,
        layer: int,
        scopes: list[str],
        own_scopes: set[str],
        layers_by_name: dict[str, list[int]],
    ) -> int:
        """Follow a variable's scopes to the layer that they name, and make the scopes past it."""
        tree = self._tree
        node = layer
        # These are the scopes since the last one that named a layer.
        rest: list[str] = []
        has_passed_own = False
        for scope in scopes:
            named = layers_by_name.get(scope) or layers_by_name.get(_strip_number(scope), [])
            below = (other for other in named if tree.paths[other].startswith(tree.paths[node]))
            # The layer's own scope is dropped. Once other scopes have followed it, the same name
            # is that of an inner layer.
            names_inner_layer = has_passed_own and bool(rest)
            if scope in own_scopes and node == layer and not names_inner_layer:
                rest = []
                has_passed_own = True
            elif (other := next(below, None)) is not None:
                node, rest = other, []
            else:
                rest.append(scope)
        kind = tree.configs[node].kind if node in tree.configs else ""
        has_parts = kind in ATTENTION or kind == "RNN" or RECURRENT.fullmatch(kind)
        if has_rule(kind):
            # A layer of a known class keeps only the scope of a part, such as its cell or query.
            # A lone scope is the layer's own, and no part's.
            ends_in_part = has_parts and len(scopes) > 1
            rest = rest[-1:] if ends_in_part else []
        return self._scope_below(node, rest)

    def add_unlisted(self, tensor: Tensor, top: str) -> None:
        """Add a tensor that no layer lists: the optimizer's, or one that the loader passes over."""
        first, *rest = tensor.key.removeprefix(top).removesuffix(":0").split("/")
        if first == "optimizer_weights" and rest:
            holder, steps = self._tree.add_optimizer(first), rest
        else:
            holder, steps = ROOT, _without_repeats([first, *rest])
        holder = self._scope_below(holder, steps[:-1])
        self._tree.add_weight(holder, steps[-1], tensor, _make_group_path(tensor.key))


def place_by_order(tree: KerasObjects) -> None:
    """Add the tensors of an older HDF5 file to the tree, each under the layer that loads it."""
    file = tree.file
    placer = _Placer(tree)
    top = _top_group(tree.file)
    unplaced = {tensor.key: tensor for tensor in file.tensors}
    groups: dict[str, _Named] = {}
    for group, keys in named_weight_keys(file).items():
        prefix = f"{top}{group}/"
        weights = []
        for key in keys:
            if key in unplaced:
                weights.append((key.removeprefix(prefix), unplaced.pop(key)))
        if weights:
            groups[group] = weights
    own = groups.pop(TOP_LEVEL_WEIGHTS, None)
    layers = list(zip(placer.layers_of(list(groups)), groups.values(), strict=True))
    if own:
        layers.append((ROOT, own))
    for layer, weights in jobs.each(layers):
        placer.place(layer, weights)
    # The optimizer's weights go first, so that they keep the order in which it lists them.
    optimizer = _read_split_list(file.groups.get("optimizer_weights", {}), "weight_names")
    for key in [*(f"optimizer_weights/{name}" for name in optimizer), *unplaced]:
        if key in unplaced:
            placer.add_unlisted(unplaced.pop(key), top)
