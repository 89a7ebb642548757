"""Build the tree of layers that a file stores, and give each weight to its owner."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.keras.output_shapes import has_rule
from savedmodel_explorer.model.network.layer import Layer, Weight, every_layer
from savedmodel_explorer.model.network.naming import POSITIONAL
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.objects.graph import CONTAINERS, ROOT, ObjectKind
from savedmodel_explorer.model.walks import common_start

_MOST_REPEATS = 10_000
"""The limit on listing a shared layer again in each holder, which could multiply without end."""
_LONGEST_PATH = 200
"""A layer without a name goes by its path, of which only so many last characters are kept."""
_HOLDERS = (ObjectKind.LAYER, ObjectKind.OBJECT, *CONTAINERS)
_SCOPE_PATH = re.compile(r"[^/]+/.+")
"""Matches a variable's name that starts with a scope, such as dense/kernel."""


def is_built_in_leaf(layer: Layer) -> bool:
    """Say whether Keras defines the layer, and lists no layers inside it."""
    return has_rule(layer.config.kind if layer.config else layer.class_name)


def make_names_unique(layers: Sequence[Layer]) -> None:
    """Number the later layers that share a name, as in "dense (2)"."""
    seen: Counter[str] = Counter()
    for layer in layers:
        seen[layer.name] += 1
        # The numbered name may itself be taken.
        while seen[layer.name] > 1:
            layer.name += f" ({seen[layer.name]})"
            seen[layer.name] += 1


def _common_scopes(weights: Iterable[Weight]) -> list[str]:
    return list(common_start(weight.name.split("/")[:-1] for weight in weights))


class Nesting:
    """The tree of layers as the configuration, the object graph or the HDF5 groups have it."""

    def __init__(self, document: Document) -> None:
        self._graph, self._tree = document.objects, document.tree
        self._weights = parameters(document)
        self._holds_weights = self._nodes_above_weights()
        self._first_at: dict[int, Layer] = {}
        """The first layer that was made for each node."""
        self._repeats: list[tuple[Layer, Layer]] = []
        """Each later layer for the same node, paired with the first."""
        self._count = 0
        self._unnamed: set[Layer] = set()
        self.is_cut_short = False
        self.listed_weights: set[Weight] = set()
        """The weights that only a list or a name holds, so nothing stored tells their layer."""
        stored = self._graph.config(ROOT)
        config = LayerConfig(stored, document.keras_version.startswith("1.")) if stored else None
        self.model = self._make_layer("", ROOT, config)
        if self._graph.stored or self._graph.has_layers:
            self._add_inner_layers(self.model)
        self._give_weights()
        if self._unnamed:
            self._name_by_weights(self.model, [])
        # The wiring tells the layers of one holder apart by their names.
        for _, layer in every_layer([self.model]):
            make_names_unique(layer.layers)

    def _nodes_above_weights(self) -> set[int]:
        above: set[int] = set()
        for weight in jobs.each(self._weights):
            node = self._tree.parent[weight.node]
            while node >= 0 and node not in above:
                above.add(node)
                node = self._tree.parent[node]
        return above

    def _make_layer(self, name: str, node: int | None, config: LayerConfig | None) -> Layer:
        layer = Layer(name, node=node, config=config)
        if config:
            default_name = "" if node == ROOT else "layer"
            layer.name = name or config.name or default_name
            # A class that its author registered is stored as "package>Class".
            layer.class_name = config.class_name.rpartition(">")[2]
            layer.is_op = config.is_op
            layer.settings = config.settings
        elif node is not None and self._graph.info(node).kind == ObjectKind.LAYER:
            layer.class_name = self._graph.info(node).class_name
        if node is not None:
            first = self._first_at.setdefault(node, layer)
            if first is not layer:
                self._repeats.append((layer, first))
        self._count += 1
        return layer

    def _stored_layers(self, holder: int) -> dict[int, str]:
        """Find the objects directly inside one that are layers, each with its path by node."""
        graph, tree = self._graph, self._tree
        found = {}
        seen = {holder}
        stack = [(holder, "")]
        while stack:
            node, path = stack.pop()
            kind = graph.info(node).kind
            if node != holder and kind not in CONTAINERS:
                found[node] = path
                continue
            # Skipping a leaf saves a call of `edges_of`, which may be slow.
            if not graph.edges[node]:
                continue
            inner = []
            for edge, child in tree.edges_of(node):
                if child in seen or not graph.has(child):
                    continue
                kind = graph.info(child).kind
                # A plain object is a layer only where its weights are, and Keras's own anywhere.
                is_owned = child in self._holds_weights and tree.parent[child] == node
                if kind in (ObjectKind.LAYER, *CONTAINERS) or (kind in _HOLDERS and is_owned):
                    seen.add(child)
                    inner.append((child, f"{path}/{edge}"[-_LONGEST_PATH:].lstrip("/")))
            stack += reversed(inner)
        return found

    def _add_inner_layers(self, model: Layer) -> None:
        """Give a model its layers, and those their own, as far as the limits allow.

        Going level by level meets a shared layer first where its path is shortest.
        """
        level: list[tuple[Layer, tuple[int | None, ...]]] = [(model, ())]
        for _ in range(limits.LAYER_NESTING):
            deeper = []
            for holder, outer_nodes in jobs.each(level):
                if self._count > limits.LAYERS:
                    self.is_cut_short = True
                    continue
                is_repeat = holder.node is not None and self._first_at[holder.node] is not holder
                if is_built_in_leaf(holder) or (is_repeat and len(self._repeats) > _MOST_REPEATS):
                    continue
                ancestors = (*outer_nodes, holder.node)
                holder.layers = self._inner_layers(holder, ancestors)
                deeper += [(inner, ancestors) for inner in holder.layers]
            level = deeper
        # Any layers still in `level` lie at the limit of depth, and were not opened.
        if any(layer.config and layer.config.inner for layer, _ in level):
            self.is_cut_short = True

    def _configured_layers(
        self, holder: Layer, stored: dict[int, str], ancestors: tuple[int | None, ...]
    ) -> list[Layer]:
        """Make the layers that a configuration lists, and take their nodes out of `stored`."""
        graph = self._graph
        # The order is reversed so that the first of several objects with one name wins.
        by_name = {
            graph.info(node).name: node for node in reversed(stored) if node not in ancestors
        }
        listed = holder.config.inner if holder.config else []
        nodes = {config: by_name.get(config.name) for config in listed}
        # Two layers in a custom one may have one name, and then their attributes tell them apart.
        wrapped = holder.config.wrapped if holder.config else {}
        for child, path in stored.items():
            is_wrapped = path in wrapped and wrapped[path].name == graph.info(child).name
            if is_wrapped and child not in ancestors:
                nodes[wrapped[path]] = child
        for node in nodes.values():
            if node is not None:
                stored.pop(node, None)
        layers = []
        for config, node in nodes.items():
            if node is None:
                # A custom layer without get_config is listed without a name, so go by its class.
                node = self._first_of_class(stored, config.class_name)
                if node is not None:
                    del stored[node]
            name = "" if node is None else graph.info(node).name
            layers.append(self._make_layer(name, node, config))
        return layers

    def _first_of_class(self, nodes: Iterable[int], class_name: str) -> int | None:
        for node in nodes:
            if self._graph.info(node).class_name == class_name:
                return node
        return None

    def _inner_layers(self, holder: Layer, ancestors: tuple[int | None, ...]) -> list[Layer]:
        """Make the layers directly inside one: the configured ones, then the other stored ones."""
        graph = self._graph
        stored = {} if holder.node is None else self._stored_layers(holder.node)
        layers = self._configured_layers(holder, stored, ancestors)
        # Where a built-in class lists its layers, any other object counts only if it has weights.
        is_complete = bool(holder.config and holder.config.kind and holder.config.inner)
        for node, path in stored.items():
            info = graph.info(node)
            entry = graph.config(node)
            is_extra = is_complete and node not in self._holds_weights
            # An input layer counts only where a Functional model's configuration lists it.
            if node in ancestors or info.class_name == "InputLayer" or is_extra:
                continue
            layer = self._make_layer(info.name or path, node, LayerConfig(entry) if entry else None)
            layers.append(layer)
            if not info.name and POSITIONAL.fullmatch(path.rpartition("/")[2]):
                self._unnamed.add(layer)
        return layers

    def _give_weights(self) -> None:
        """Give each weight to the nearest layer above it in the object tree."""
        tree = self._tree
        owners: dict[int, Layer] = {}
        for node in jobs.each(tree.order):
            owners[node] = self._first_at.get(node) or owners.get(tree.parent[node], self.model)
        # In a tree of mere name scopes, no weight is known to be a layer's attribute.
        has_owners = self._graph.stored or self._graph.has_layers
        for weight in self._weights:
            owner = owners[weight.node]
            owner.own_weights.append(weight)
            is_attribute = has_owners and tree.parent[weight.node] == owner.node
            if not is_attribute and not is_built_in_leaf(owner):
                self.listed_weights.add(weight)
        for repeat, first in self._repeats:
            # A repeat whose inner layers are not listed takes their weights as its own.
            repeat.own_weights = list(first.own_weights if repeat.layers else first.weights)

    def _name_by_weights(self, holder: Layer, outer: list[str]) -> None:
        """Name the layers that have only a position after the scopes of their variables.

        `outer` has the scopes that belong to the holder and the layers around it.
        """
        for layer in holder.layers:
            scopes = _common_scopes(layer.weights)
            starts_with_outer = scopes[: len(outer)] == outer
            own = scopes[len(outer) :] if starts_with_outer else scopes
            # The weights may go by their paths too, and then offer no better name.
            name_is_in_scopes = f"/{layer.name}/" in f"/{'/'.join(scopes)}/"
            if layer in self._unnamed and scopes and not name_is_in_scopes:
                layer.name = own[0] if own else scopes[-1]
            # A name with slashes stands for several scopes.
            depth = len(outer) + len(layer.name.split("/"))
            self._name_by_weights(layer, scopes[:depth])

    def group_by_names(self) -> None:
        """Make layers of the listed weights that nothing has claimed, by their names' scopes."""
        for _, holder in list(every_layer([self.model])):
            loose = [
                weight
                for weight in holder.own_weights
                if weight in self.listed_weights and self._is_named(weight)
            ]
            # An inner holder already stands for the scopes that all these weights share.
            skipped = 0 if holder is self.model else len(_common_scopes(loose))
            children: dict[Layer, dict[str, Layer]] = {}
            moved = set()
            for weight in jobs.each(loose):
                layer = holder
                for name in weight.name.split("/", limits.LAYER_NESTING)[skipped:-1]:
                    if layer not in children:
                        children[layer] = {inner.name: inner for inner in layer.layers}
                    if name not in children[layer]:
                        children[layer][name] = Layer(name)
                        layer.layers.append(children[layer][name])
                    layer = children[layer][name]
                if layer is not holder:
                    layer.own_weights.append(weight)
                    moved.add(weight)
            holder.own_weights = [weight for weight in holder.own_weights if weight not in moved]

    def _is_named(self, weight: Weight) -> bool:
        """Say whether a weight's name has scopes, and is not just its index in some list."""
        if not self._graph.stored:
            # With no stored object graph, the tree's nodes are name scopes, or layers already.
            return not self._graph.has_layers
        is_scoped = _SCOPE_PATH.fullmatch(self._graph.info(weight.node).name)
        # A weight may go by its path even so, as when another variable has the same name.
        return bool(is_scoped) and weight.name != self._tree.path(weight.node)
