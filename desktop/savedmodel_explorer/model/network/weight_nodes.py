"""Find the parameter that an op stands for."""

import re

from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.step import Step
from savedmodel_explorer.model.ops.view import Op

FROZEN_READ = re.compile(r"/ReadVariableOp(_[0-9]+)?(/resource)?$")
"""Matches the end of a frozen weight's name, which is that of the op that read the variable."""


class WeightNodes:
    """An index from ops and steps to the nodes of the parameters that they stand for."""

    def __init__(self, document: Document) -> None:
        values = weights.inventory(document).values
        graph = document.objects
        self.originals = {value.node: value.node for value in values if value.is_parameter}
        """A map from each parameter's node to itself, and from a second copy's to the first."""
        for value in values:
            # A weight that merely equals another has a `copy_of` too, but stays its own parameter.
            if value.copy_of in self.originals and not value.is_parameter:
                self.originals[value.node] = value.copy_of
        # Only a model without an object graph keeps its weights in top-level ops.
        in_ops = {} if graph.stored else self.originals
        self._by_op = {graph.info(node).name: original for node, original in in_ops.items()}

    def of_op(self, op: Op, capture: int | None) -> int | None:
        """Return the parameter's node for an op's captured object, or else for its name."""
        if capture is not None:
            return self.originals.get(capture)
        return self._by_op.get(op.name) if op.is_top_level else None

    def of_step(self, step: Step) -> int | None:
        return self.of_op(step.op, step.capture)


@once_per_owner
def weight_nodes(document: Document) -> WeightNodes:
    """Return a document's index from ops to parameters, built once."""
    return WeightNodes(document)
