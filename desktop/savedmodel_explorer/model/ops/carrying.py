"""Follow values back through the ops that only move, pick or convert them."""

from savedmodel_explorer.model.ops.origins import origins
from savedmodel_explorer.model.ops.view import OpOutput, OpsView
from savedmodel_explorer.model.walks import breadth_first

_FIRST_INPUT = (
    "Cast Reshape Squeeze ExpandDims StridedSlice Slice Transpose Unpack EnsureShape Tile"
    " TensorListGetItem TensorListFromTensor PlaceholderWithDefault DecodeBase64 LogicalNot"
    " TensorSliceDataset Gather GatherV2 GatherNd Unique"
)
CARRIED_INPUT = dict.fromkeys(_FIRST_INPUT.split(), 0)
CARRIED_INPUT |= {"TensorArrayReadV3": 2, "TensorArrayScatterV3": 2, "RaggedTensorToTensor": 1}
CARRIED_INPUT |= {"SparseToDense": 2, "SparseFillEmptyRows": 1}
"""For each kind of op that carries values on, the index of the input that they come from."""
GATHERS = ("ResourceGather", "GatherV2", "Gather")
"""The kinds of op that can look up the rows of an embedding."""


def carried_to(view: OpsView, op_output: OpOutput) -> list[OpOutput]:
    """List where the values of a tensor can come from, whoever calls its function."""

    def sources_of(later: OpOutput) -> list[OpOutput]:
        position = CARRIED_INPUT.get(later.op.kind)
        return [] if position is None else origins(view, later.op.input(position))

    visited = breadth_first(origins(view, op_output), sources_of)
    return [source for source in visited if source.op.kind not in CARRIED_INPUT]
