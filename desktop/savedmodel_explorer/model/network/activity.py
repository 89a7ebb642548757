"""Pick the steps of a flow that work on inputs or on weights. The rest only make constants."""

from savedmodel_explorer.base import jobs
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.roles import SHAPE_OPS
from savedmodel_explorer.model.flow.step import Step, past_copies
from savedmodel_explorer.model.network.weight_nodes import WeightNodes
from savedmodel_explorer.model.ops.view import COPYING_OPS


def only_copies(step: Step) -> bool:
    """Say whether a step hands its inputs on unchanged, as Identity does."""
    return step.kind in COPYING_OPS


class Activity:
    """The steps of a flow that depend on an input or a weight, and what they read."""

    def __init__(self, flow: Flow, weight_nodes: WeightNodes) -> None:
        self.flow = flow
        self.steps: dict[Step, int] = {}
        """The active steps, sources first, each with its position in that order."""
        self.reads: dict[Step, list[int]] = {}
        """The steps that take weights as they are stored, each with the weights' nodes."""
        self.shapes_only: set[Step] = set()
        """The steps that depend on the shapes of their inputs, and on none of the values."""
        fed = flow.fed
        for step in jobs.each(flow.forward):
            if flow.is_input(step):
                continue
            sources = [source for source, _ in step.inputs]
            active = [source for source in sources if source in self.steps or flow.is_input(source)]
            # A stored weight comes from an inactive source. Its reader is the step that uses it,
            # and not a copy on the way there.
            if len(active) < len(sources) and not only_copies(step):
                stored = (weight_nodes.of_step(past_copies(tensor).step) for tensor in step.inputs)
                if nodes := [node for node in stored if node is not None]:
                    self.reads[step] = list(dict.fromkeys(nodes))
            # `fed` adds a loop's Merge, whose only active source may come later in this order.
            if not (active or step in fed or step in self.reads):
                continue
            self.steps[step] = len(self.steps)
            follows_shapes = bool(active) and self.shapes_only.issuperset(active)
            if step.kind in SHAPE_OPS:
                # A step is placed in a layer by the weights that it reads. Taking a weight's shape
                # does not count, since a layer may ask for the shape of another's tied weight.
                self.reads.pop(step, None)
                self.shapes_only.add(step)
            elif follows_shapes and step not in self.reads:
                self.shapes_only.add(step)

    def read_nodes(self) -> set[int]:
        """Return the nodes of all the weights that some step reads."""
        return {node for nodes in self.reads.values() for node in nodes}
