"""List a model's parameters, and say which of them training changes."""

from contextlib import suppress

from google.protobuf.message import DecodeError

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.keras.weight_names import is_never_trained
from savedmodel_explorer.model.network.layer import Weight
from savedmodel_explorer.model.network.naming import value_names
from savedmodel_explorer.model.network.weight_nodes import weight_nodes
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.ops.computation import producer
from savedmodel_explorer.schema import dtypes, messages

_BATCH_NORM_WEIGHTS = 4
"""A batch normalization stores gamma and beta, and then its two moving statistics."""


def _trained_by_list(document: Document) -> set[int] | None:
    """Return the nodes in the model's trainable_variables, or None if it has no such list.

    The list is the better source, since a frozen layer's variables still call themselves trainable.
    """
    graph = document.objects
    listed = graph.child(ROOT, "trainable_variables") if graph.stored else None
    return None if listed is None else {child for _, child in graph.edges[listed]}


def _trained_by_collection(document: Document) -> set[str] | None:
    """Return the names in TensorFlow 1's trainable collection, or None if none is kept."""
    collections = document.meta.collection_def if document.meta else {}
    # An empty collection is not saved, so "variables" alone means that none is trainable.
    if "variables" not in collections and "trainable_variables" not in collections:
        return None
    names = set()
    stored = collections.get("trainable_variables") or messages.CollectionDef()
    for data in stored.bytes_list.value:
        with suppress(DecodeError):
            variable = messages.VariableDef.FromString(data)
            # A slice of a partitioned variable also names the whole, under which it is saved.
            names |= {producer(variable.variable_name), variable.save_slice_info_def.full_name}
    return names


def _nodes_in_frozen_layers(document: Document) -> set[int]:
    graph, tree = document.objects, document.tree
    frozen = set()
    for node in jobs.each(tree.order):
        # A node without edges holds no weights, so its configuration is not worth parsing.
        config = graph.config(node) if graph.edges[node] else None
        if tree.parent[node] in frozen or (config and not LayerConfig(config).is_trainable):
            frozen.add(node)
    return frozen


def _is_trained_in_keras_file(document: Document, value: weights.Value) -> bool | None:
    graph, tree = document.objects, document.tree
    holder, name = tree.parent[value.node], tree.edge_name[value.node]
    if is_never_trained(graph.info(holder).class_name, name):
        return False
    # This runs for each weight, so it reads only enough edges to rule out a batch normalization.
    edges = graph.edges[holder][: _BATCH_NORM_WEIGHTS + 1]
    shapes = [graph.info(child).shape for _, child in edges]
    # Four numbered vectors inside a custom layer may well be a batch normalization.
    may_be_batch_norm = len(shapes) == _BATCH_NORM_WEIGHTS and len(set(shapes)) == 1
    may_be_statistics = may_be_batch_norm and name in ("2", "3")
    return None if may_be_statistics else dtypes.is_inexact(value.info.dtype)


@once_per_owner
def parameters(document: Document) -> list[Weight]:
    """List a model's weights in tree order, each with its name and whether it is trained."""
    graph = document.objects
    names = value_names(document)
    by_list = _trained_by_list(document)
    by_name = _trained_by_collection(document)
    has_config = graph.config(ROOT) is not None
    frozen = _nodes_in_frozen_layers(document) if by_list is None else set()

    def is_trained(value: weights.Value) -> bool | None:
        if by_list is not None:
            return value.node in by_list
        if value.node in frozen:
            return False
        if graph.has_layers:
            # This is a Keras file. Without a configuration, it does not say what is frozen.
            return _is_trained_in_keras_file(document, value) if has_config else None
        # The variables of an object graph are not looked up by name, which several may share.
        if by_name is not None and not graph.stored:
            return value.info.name in by_name
        return value.info.trainable

    return [
        Weight(
            names[value.node],
            value.key,
            value.node,
            dtypes.base_dtype(value.info.dtype),
            _fullest_shape(document, value),
            value.elements,
            is_trained(value),
        )
        for value in jobs.each(weights.inventory(document).values)
        if value.is_parameter
    ]


def _fullest_shape(document: Document, value: weights.Value) -> Shape:
    """Return a variable's declared shape, or its stored value's where that leaves sizes open."""
    shape = value.info.shape
    # A scalar is looked up too, since a missing declaration reads as the shape of one.
    if (not shape or None in shape) and document.tensors and value.key is not None:
        return document.tensors[value.key].shape
    return shape


@once_per_owner
def weights_by_node(document: Document) -> dict[int, Weight]:
    """Map each parameter's node to its weight.

    A second copy of a weight leads to the first.
    """
    by_node = {weight.node: weight for weight in parameters(document)}
    return {node: by_node[first] for node, first in weight_nodes(document).originals.items()}
