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
"""A layer that several others hold is listed in each, which could multiply without end."""
_HOLDERS = (ObjectKind.LAYER, ObjectKind.OBJECT, *CONTAINERS)
_SCOPE_PATH = re.compile(r"[^/]+/.+")


def is_built_in_leaf(layer: Layer) -> bool:
    """Say whether Keras defines the layer, and lists no layers inside it."""
    return has_rule(layer.config.kind if layer.config else layer.class_name)


def make_names_unique(layers: Sequence[Layer]) -> None:
    """Number the later layers that share a name, as in "dense (2)"."""
    seen: Counter[str] = Counter()
    for layer in layers:
        seen[layer.name] += 1
        if seen[layer.name] > 1:
            layer.name += f" ({seen[layer.name]})"


def _common_scopes(weights: Iterable[Weight]) -> list[str]:
    return list(common_start(weight.name.split("/")[:-1] for weight in weights))


class Nesting:
    """The tree of layers as the configuration, the object graph or the HDF5 groups have it."""

    def __init__(self, document: Document) -> None:
        self._graph, self._tree = document.objects, document.tree
        self._weights = parameters(document)
        self._holds_weights = self._nodes_above_weights()
        self._first_at: dict[int, Layer] = {}
        self._repeats: list[tuple[Layer, Layer]] = []
        self._count = 0
        self._unnamed: set[Layer] = set()
        self.is_cut_short = False
        self.listed_weights: set[Weight] = set()
        """The weights that only a list or a name holds, so nothing stored tells their layer."""
        stored = self._graph.config(ROOT)
        config = LayerConfig(stored, document.keras_version.startswith("1.")) if stored else None
        self.model = self._layer("", ROOT, config)
        if self._graph.stored or self._graph.has_layers:
            self._fill(self.model)
        self._give_weights()
        self._name_by_weights(self.model, [])

    def _nodes_above_weights(self) -> set[int]:
        above: set[int] = set()
        for weight in jobs.each(self._weights):
            node = self._tree.parent[weight.node]
            while node >= 0 and node not in above:
                above.add(node)
                node = self._tree.parent[node]
        return above

    def _layer(self, name: str, node: int | None, config: LayerConfig | None) -> Layer:
        layer = Layer(name, node=node, config=config)
        if config:
            layer.name = name or config.name or ("" if node == ROOT else "layer")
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
        """Find the objects directly inside one that are layers, each with the edges to it."""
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
                    inner.append((child, f"{path}/{edge}"[-200:].lstrip("/")))
            stack += reversed(inner)
        return found

    def _fill(self, model: Layer) -> None:
        """Go level by level, so that a shared layer is first met where its path is shortest."""
        level: list[tuple[Layer, tuple[int | None, ...]]] = [(model, ())]
        for _ in range(limits.LAYER_NESTING):
            deeper = []
            for holder, around in jobs.each(level):
                is_repeat = holder.node is not None and self._first_at[holder.node] is not holder
                if self._count > limits.LAYERS:
                    self.is_cut_short = True
                elif not is_built_in_leaf(holder) and not (
                    is_repeat and len(self._repeats) > _MOST_REPEATS
                ):
                    holder.layers = self._inner_layers(holder, (*around, holder.node))
                    deeper += [(inner, (*around, holder.node)) for inner in holder.layers]
            level = deeper
        self.is_cut_short |= any(layer.config and layer.config.inner for layer, _ in level)

    def _inner_layers(self, holder: Layer, around: tuple[int | None, ...]) -> list[Layer]:
        graph = self._graph
        stored = {} if holder.node is None else self._stored_layers(holder.node)
        by_name = {graph.info(node).name: node for node in reversed(stored) if node not in around}
        listed = holder.config.inner if holder.config else []
        nodes = {config: by_name.get(config.name) for config in listed}
        for node in nodes.values():
            stored.pop(-1 if node is None else node, None)
        layers = []
        for config, node in nodes.items():
            # A custom layer without get_config has no name in the list, but has its place there.
            alike = (n for n in stored if graph.info(n).class_name == config.class_name)
            if node is None:
                node = next(alike, None)
                if node is not None:
                    del stored[node]
            layers.append(self._layer("" if node is None else graph.info(node).name, node, config))
        is_complete = bool(holder.config and holder.config.kind and holder.config.inner)
        for node, path in stored.items():
            info = graph.info(node)
            entry = graph.config(node)
            is_extra = is_complete and node not in self._holds_weights
            if node not in around and info.class_name != "InputLayer" and not is_extra:
                layers.append(self._layer(info.name or path, node, entry and LayerConfig(entry)))
                if not info.name and POSITIONAL.fullmatch(path.rpartition("/")[2]):
                    self._unnamed.add(layers[-1])
        return layers

    def _give_weights(self) -> None:
        tree = self._tree
        owners = dict[int, Layer]()
        for node in jobs.each(tree.order):
            owners[node] = self._first_at.get(node) or owners.get(tree.parent[node], self.model)
        has_owners = self._graph.stored or self._graph.has_layers
        for weight in self._weights:
            owner = owners[weight.node]
            owner.own_weights.append(weight)
            is_attribute = has_owners and tree.parent[weight.node] == owner.node
            if not is_attribute and not is_built_in_leaf(owner):
                self.listed_weights.add(weight)
        for repeat, first in self._repeats:
            repeat.own_weights = list(first.own_weights if repeat.layers else first.weights)

    def _name_by_weights(self, holder: Layer, outer: list[str]) -> None:
        """Where an object has only a position, the names of its variables may say more."""
        candidates = holder.layers if self._unnamed else []
        for layer in candidates:
            scopes = _common_scopes(layer.weights)
            own = scopes[len(outer) :] if scopes[: len(outer)] == outer else scopes
            is_path = f"/{layer.name}/" in f"/{'/'.join(scopes)}/"
            if layer in self._unnamed and scopes and not is_path:
                layer.name = own[0] if own else scopes[-1]
            depth = len(outer) + len(layer.name.split("/"))
            self._name_by_weights(layer, scopes[:depth])
        make_names_unique(holder.layers)

    def group_by_names(self) -> None:
        """Make layers of the listed weights that nothing has claimed, by their names' scopes."""
        for _, holder in list(every_layer([self.model])):
            loose = [
                w for w in holder.own_weights if w in self.listed_weights and self._is_named(w)
            ]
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
        """Say whether a weight's name has scopes, and is not just its place in some list."""
        if not self._graph.stored:
            return not self._graph.has_layers
        is_scoped = _SCOPE_PATH.fullmatch(self._graph.info(weight.node).name)
        return bool(is_scoped) and weight.name != self._tree.path(weight.node)
