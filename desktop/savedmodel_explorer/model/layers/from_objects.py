"""This module joins layers to the object graph, which holds their weights and more layers."""

from savedmodel_explorer import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.keras.output_shapes import has_rule
from savedmodel_explorer.model.keras.weight_names import RECURRENT
from savedmodel_explorer.model.layers.from_config import Tracer
from savedmodel_explorer.model.layers.from_names import add_by_name
from savedmodel_explorer.model.layers.layer import Layer, Weight, every_layer
from savedmodel_explorer.model.layers.parameters import parameters
from savedmodel_explorer.model.objects.graph import CONTAINERS, ROOT, ObjectKind
from savedmodel_explorer.model.shapes import TensorType


class _Joiner:
    def __init__(self, document: Document, tracer: Tracer) -> None:
        self._graph, self._tree, self._tracer = document.objects, document.tree, tracer
        self.layer_at: dict[int, Layer] = {}

    def _layer_nodes(self, node: int) -> list[int]:
        """These are the nearest layers below an object, through any lists and plain objects."""
        graph, layers, seen, stack = self._graph, [], {node}, [node]
        while stack:
            holder = stack.pop()
            if holder != node and graph.info(holder).kind == ObjectKind.LAYER:
                layers.append(holder)
                continue
            edges = self._tree.edges_of(holder) if graph.edges[holder] else ()
            fresh = [
                c for c in dict.fromkeys(c for _, c in edges) if graph.has(c) and c not in seen
            ]
            seen.update(fresh)
            stack += [c for c in reversed(fresh) if graph.info(c).kind in _HOLDERS]
        return layers

    def _new_layer(self, node: int) -> Layer:
        info, stored = self._graph.info(node), self._graph.config(node)
        if stored is None:
            return Layer(info.name or self._tree.edge_name[node], info.class_name)
        config = LayerConfig(stored)
        layer = self._tracer.layer_of(config)
        if shape := config.built_shape:
            self._tracer.call(config, [TensorType("", shape)])
            # How often the model calls it, and on what, only its ops can tell.
            for _, inner in every_layer([layer]):
                inner.multiply_adds = None
        return layer

    def join(self, layer: Layer, node: int, depth: int = 0) -> None:
        layer.node = node
        if self.layer_at.setdefault(node, layer) is not layer or depth >= limits.LAYER_NESTING:
            return
        config = self._tracer.configs.get(layer)
        kind = config.kind if config else layer.class_name
        if has_rule(kind) or RECURRENT.fullmatch(kind):
            return
        listed = {inner.name: inner for inner in layer.layers}
        for child in jobs.each(self._layer_nodes(node)):
            info = self._graph.info(child)
            if info.name not in listed:
                if child in self.layer_at or info.class_name == "InputLayer":
                    continue
                layer.layers.append(self._new_layer(child))
            self.join(listed.get(info.name) or layer.layers[-1], child, depth + 1)


_HOLDERS = (ObjectKind.LAYER, ObjectKind.OBJECT, *CONTAINERS)


def join_objects(document: Document, model: Layer, tracer: Tracer) -> None:
    joiner, tree = _Joiner(document, tracer), document.tree
    joiner.join(model, ROOT)
    owners: dict[int, Layer] = {}
    for node in jobs.each(tree.order):
        owners[node] = joiner.layer_at.get(node) or owners.get(tree.parent[node], model)
    loose: list[Weight] = []
    for weight in parameters(document):
        owner = owners[weight.node]
        (loose if owner is model else owner.own_weights).append(weight)
    add_by_name(model, loose)
    # A layer that two nested models share has its weights in both.
    for _, layer in every_layer(model.layers):
        if layer.node is not None and (first := joiner.layer_at[layer.node]) is not layer:
            layer.own_weights = first.weights
