"""Tell which edges are Keras's or TensorFlow's bookkeeping, and fold them away."""

import re
from collections.abc import Sequence

from savedmodel_explorer.model.objects.graph import ROOT, Edge, ObjectGraph, ObjectKind
from savedmodel_explorer.model.objects.spanning_tree import SpanningTree

ALL_VARIABLES = "_all_variables"
"""A list that only a Keras 3 export has. Its order differs from one export to the next."""
_ALWAYS = frozenset(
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
_TOLD_BY_NAME = _ALWAYS | _ALIAS_LISTS
_BORROWED = ("_trainable_variables",)
_MOST_LOOSE_OPS = 60
_GRAPH_PLUMBING = re.compile(r"(save|gradients|init|report_uninitialized_\w+?)(_[0-9]+)?")


class _Folding:
    def __init__(self, graph: ObjectGraph) -> None:
        self._graph = graph
        self.kept: set[tuple[int, str]] = set()
        """Edges that look like bookkeeping but are the only way to some variable."""

    def __call__(self, node: int) -> Sequence[Edge]:
        graph = self._graph
        edges = self._graph.edges[node]
        if not graph.stored:
            return self._scope_edges(node, edges)
        if len(edges) > 5000:  # a list or dict of the user's own
            return edges
        shown = []
        layers = set()
        kept = self.kept
        for edge in edges:
            name, child = edge
            if name.startswith("layer") and "-" in name:
                if child in layers:
                    continue
                layers.add(child)
            if not (name in _TOLD_BY_NAME or self._is_empty(child)) or (node, name) in kept:
                shown.append(edge)
        return shown

    def _is_empty(self, node: int) -> bool:
        graph = self._graph
        return graph.has(node) and not graph.edges[node] and graph.is_container(node)

    def _scope_edges(self, node: int, edges: Sequence[Edge]) -> Sequence[Edge]:
        graph = self._graph
        if graph.info(node).kind == ObjectKind.VARIABLE:
            return [e for e in edges if graph.keys(e[1]) or (node, e[0]) in self.kept]
        if node != ROOT:
            return edges
        crowded = len(edges) > _MOST_LOOSE_OPS
        return [
            (name, child)
            for name, child in edges
            if (node, name) in self.kept
            or not (_GRAPH_PLUMBING.fullmatch(name) or (crowded and self._is_loose_op(child)))
        ]

    def _is_loose_op(self, node: int) -> bool:
        """Outside any name scope, and neither an input nor a stored value."""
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
    lost = [
        node
        for node in tree.order[tree.reached_by_edges :]
        if node not in tree.slot_at and graph.is_variable(node)
    ]
    if not lost:
        return tree
    # An optimizer lists the weights that it trains, but they belong under the model.
    by_owner = SpanningTree(
        graph, lambda node: [e for e in graph.edges[node] if e[0] not in _BORROWED]
    )
    owned = set(by_owner.order[: by_owner.reached_by_edges])
    by_any = SpanningTree(graph)
    done = set(tree.order[: tree.reached_by_edges])
    for node in lost:
        raw = by_owner if node in owned else by_any
        while node not in done and raw.parent[node] >= 0:
            done.add(node)
            folding.kept.add((raw.parent[node], raw.edge_name[node]))
            node = raw.parent[node]
    return SpanningTree(graph, folding)
