"""This module finds the weights that are indexed by row, and where their ids come from."""

from typing import NamedTuple

from savedmodel_explorer.lazy import once_per_owner
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.layers.layer import Weight
from savedmodel_explorer.model.layers.parameters import parameters
from savedmodel_explorer.model.ops.carrying import GATHERS, carried_to
from savedmodel_explorer.model.ops.view import Op


class Lookup(NamedTuple):
    op: Op
    weight: Weight

    @property
    def rows(self) -> int | None:
        return self.weight.shape[0] if self.weight.shape else None


@once_per_owner
def weights_by_node(document: Document) -> dict[int, Weight]:
    """A second copy of a weight leads to the first."""
    by_node = {weight.node: weight for weight in parameters(document)}
    for value in weights.inventory(document).values:
        if value.copy_of in by_node and not value.is_parameter:
            by_node[value.node] = by_node[value.copy_of]
    return by_node


def weights_by_op(document: Document) -> dict[str, Weight]:
    """Only a model without an object graph keeps its weights in top-level ops."""
    graph = document.objects
    if graph.stored:
        return {}
    return {graph.info(node).name: weight for node, weight in weights_by_node(document).items()}


@once_per_owner
def row_lookups(document: Document) -> list[Lookup]:
    if not (view := document.ops):
        return []
    by_node, by_name, lookups = weights_by_node(document), weights_by_op(document), []
    for op in view.ops_of_kind(GATHERS.__contains__):
        axis = view.constant(op.input(2)) if op.kind == "GatherV2" else None
        if axis and any((*axis.int_val, *axis.int64_val)):
            continue
        for source, _ in carried_to(view, op.input(0)).sources:
            node = view.capture_of(source)
            weight = by_name.get(source.name) if source.is_top_level else by_node.get(node or -1)
            if weight and len(weight.shape or ()) > 1:
                lookups.append(Lookup(op, weight))
                break
    return lookups
