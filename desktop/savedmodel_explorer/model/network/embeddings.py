"""Find the weights that are indexed by row, and the ops that pick their rows."""

from collections.abc import Iterable
from typing import NamedTuple

from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.step import Step
from savedmodel_explorer.model.network.layer import Weight
from savedmodel_explorer.model.network.parameters import weights_by_node
from savedmodel_explorer.model.network.weight_nodes import weight_nodes
from savedmodel_explorer.model.ops.carrying import CARRIED_INPUT, GATHERS, carried_to
from savedmodel_explorer.model.ops.view import Op, OpsView

_AXIS_INPUT = 2
"""The index of the axis among the inputs of GatherV2."""


class Lookup(NamedTuple):
    """An op that picks rows of a weight, with that weight."""

    op: Op
    weight: Weight

    @property
    def rows(self) -> int | None:
        """The number of rows that the weight has, if that is known."""
        return self.weight.shape[0] if self.weight.shape else None


def _picks_rows(view: OpsView, op: Op) -> bool:
    """Say whether a gather works on axis 0. An axis that is not a constant counts as 0."""
    axis = view.constant(op.input(_AXIS_INPUT)) if op.kind == "GatherV2" else None
    return not axis or not any((*axis.int_val, *axis.int64_val))


def _lookup_of_first_matrix(
    document: Document, op: Op, nodes: Iterable[int | None]
) -> Lookup | None:
    for node in nodes:
        if node is not None:
            weight = weights_by_node(document)[node]
            if len(weight.shape or ()) > 1:
                return Lookup(op, weight)
    return None


def row_lookup(document: Document, flow: Flow, step: Step) -> Lookup | None:
    """Return the lookup that a step of a flow makes, if it picks rows of a weight."""
    has_table_and_ids = len(step.inputs) >= 2
    if step.kind not in GATHERS or not has_table_and_ids:
        return None
    if not _picks_rows(flow.inliner.view, step.op):
        return None
    sources = (source for source, _ in flow.trace_back(step.inputs[0], CARRIED_INPUT))
    return _lookup_of_first_matrix(document, step.op, map(weight_nodes(document).of_step, sources))


@once_per_owner
def row_lookups(document: Document) -> list[Lookup]:
    """List the lookups in every function of the file, whether or not a signature calls it."""
    if not (view := document.ops):
        return []
    index = weight_nodes(document)
    lookups = []
    for op in view.ops_of_kind(lambda kind: kind in GATHERS):
        sources = (source for source, _ in carried_to(view, op.input(0)))
        nodes = (index.of_op(source, view.capture_of(source)) for source in sources)
        if _picks_rows(view, op) and (lookup := _lookup_of_first_matrix(document, op, nodes)):
            lookups.append(lookup)
    return lookups
