"""Tell which edges are Keras's or TensorFlow's bookkeeping, and fold them away."""

import re
from collections.abc import Sequence

from savedmodel_explorer.model.objects.graph import ROOT, Edge, ObjectGraph, ObjectKind
from savedmodel_explorer.model.objects.spanning_tree import NOWHERE, SpanningTree

ALL_VARIABLES = "_all_variables"
"""A list that only a Keras 3 export has. Its order differs from one export to the next."""
_INTERNAL_EDGES = frozenset(
    {
        "keras_api",
        "layer_regularization_losses",
        "layer_metrics",
        "call_and_return_all_conditional_losses",
        "call_and_return_conditional_losses",
        "_default_save_signature",
        "_self_saveable_object_factories",
        "_inbound_nodes",
        "_outbound_nodes",
        "_index_dict",
        ALL_VARIABLES,
        "_trainable_variables",
        "_functional",
        "_layers",
        "_operations_by_depth",
        "_nodes_by_depth",
    }
)
_ALIAS_LISTS = frozenset(
    {"variables", "trainable_variables", "non_trainable_variables", "regularization_losses"}
)
_BOOKKEEPING_EDGES = _INTERNAL_EDGES | _ALIAS_LISTS
_BORROWED = ("_trainable_variables",)
"""The edges by which an optimizer lists weights that it does not own."""
_MOST_LOOSE_OPS = 60
"""A root with more children than this hides the ops that are outside any name scope."""
_MOST_FOLDED_EDGES = 5000
"""A node with more edges is a list or dict of the user's own, and is shown as it is."""
_GRAPH_PLUMBING = re.compile(r"(save|gradients|init|report_uninitialized_\w+?)(_[0-9]+)?")
"""Matches the top-level scopes that TensorFlow 1 adds to a graph, such as save_1."""


class _Folding:
    """A function that lists the edges of a node, without those that are bookkeeping."""

    def __init__(self, graph: ObjectGraph) -> None:
        self._graph = graph
        self.kept: set[tuple[int, str]] = set()
        """Edges that look like bookkeeping but are the only way to some variable."""

    def __call__(self, node: int) -> Sequence[Edge]:
        graph = self._graph
        edges = self._graph.edges[node]
        if not graph.stored:
            return self._scope_edges(node, edges)
        if len(edges) > _MOST_FOLDED_EDGES:
            return edges
        shown = []
        layers = set()
        kept = self.kept
        for edge in edges:
            name, child = edge
            # Keras lists a layer as both layer_with_weights-N and layer-N, and one is enough.
            if name.startswith("layer") and "-" in name:
                if child in layers:
                    continue
                layers.add(child)
            is_bookkeeping = name in _BOOKKEEPING_EDGES or self._is_empty_container(child)
            if not is_bookkeeping or (node, name) in kept:
                shown.append(edge)
        return shown

    def _is_empty_container(self, node: int) -> bool:
        graph = self._graph
        return graph.has(node) and not graph.edges[node] and graph.is_container(node)

    def _scope_edges(self, node: int, edges: Sequence[Edge]) -> Sequence[Edge]:
        """List the edges to show in a tree that was made from name scopes."""
        graph = self._graph
        # Below a variable lie its own ops, such as Assign. Only stored values are worth showing.
        if graph.info(node).kind == ObjectKind.VARIABLE:
            return [
                (name, child)
                for name, child in edges
                if graph.keys(child) or (node, name) in self.kept
            ]
        if node != ROOT:
            return edges
        crowded = len(edges) > _MOST_LOOSE_OPS
        shown = []
        for name, child in edges:
            is_hidden = _GRAPH_PLUMBING.fullmatch(name) or (crowded and self._is_loose_op(child))
            if not is_hidden or (node, name) in self.kept:
                shown.append((name, child))
        return shown

    def _is_loose_op(self, node: int) -> bool:
        """Say whether a child of the root is a plain op: no scope, input or stored value."""
        info = self._graph.info(node)
        if info.kind == ObjectKind.SCOPE or self._graph.keys(node):
            return False
        return info.kind != ObjectKind.VARIABLE and info.class_name != "Placeholder"


def tidy_tree(graph: ObjectGraph) -> SpanningTree:
    """Build the spanning tree that leaves bookkeeping edges out.

    Bookkeeping becomes orphans, but no variable is ever folded away with it.
    """
    folding = _Folding(graph)
    tree = SpanningTree(graph, folding)
    # An optimizer's slot is not lost, since the tree puts it under its variable without an edge.
    lost = [
        node
        for node in tree.order[tree.reached_by_edges :]
        if node not in tree.slot_at and graph.is_variable(node)
    ]
    if not lost:
        return tree

    def owning_edges(node: int) -> list[Edge]:
        return [(name, child) for name, child in graph.edges[node] if name not in _BORROWED]

    # An optimizer lists the weights that it trains, but they belong under the model.
    by_owner = SpanningTree(graph, owning_edges)
    owned = set(by_owner.order[: by_owner.reached_by_edges])
    by_any = SpanningTree(graph)
    shown = set(tree.order[: tree.reached_by_edges])
    # Each lost variable keeps the edges that lead to it from a node that is shown.
    for node in lost:
        source = by_owner if node in owned else by_any
        while node not in shown and source.parent[node] != NOWHERE:
            shown.add(node)
            folding.kept.add((source.parent[node], source.edge_name[node]))
            node = source.parent[node]
    return SpanningTree(graph, folding)
