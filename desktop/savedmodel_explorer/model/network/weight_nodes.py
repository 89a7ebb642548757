"""Find the parameter that an op stands for."""

import re

from savedmodel_explorer.lazy import once_per_owner
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.step import Step
from savedmodel_explorer.model.ops.view import Op

FROZEN_READ = re.compile(r"/ReadVariableOp(_[0-9]+)?(/resource)?$")
"""Freezing names a weight after the op that read it."""


class WeightNodes:
    def __init__(self, document: Document) -> None:
        values, graph = weights.inventory(document).values, document.objects
        self.originals = {value.node: value.node for value in values if value.is_parameter}
        """Each parameter's node leads to itself, and that of a second copy to the first."""
        for value in values:
            if value.copy_of in self.originals and not value.is_parameter:
                self.originals[value.node] = value.copy_of
        # Only a model without an object graph keeps its weights in top-level ops.
        in_ops = {} if graph.stored else self.originals
        self._by_op = {graph.info(node).name: original for node, original in in_ops.items()}

    def of_op(self, op: Op, capture: int | None) -> int | None:
        if capture is not None:
            return self.originals.get(capture)
        return self._by_op.get(op.name) if op.is_top_level else None

    def of_step(self, step: Step) -> int | None:
        return self.of_op(step.op, step.capture)


@once_per_owner
def weight_nodes(document: Document) -> WeightNodes:
    return WeightNodes(document)
