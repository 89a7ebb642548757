"""Follow values back through the ops that only move, pick or convert them."""

from savedmodel_explorer.model.ops.origins import origins
from savedmodel_explorer.model.ops.view import OpsView, Wire
from savedmodel_explorer.model.walks import breadth_first

_FIRST_INPUT = (
    "Cast Reshape Squeeze ExpandDims StridedSlice Slice Transpose Unpack EnsureShape Tile"
    " TensorListGetItem TensorListFromTensor PlaceholderWithDefault DecodeBase64 LogicalNot"
    " TensorSliceDataset GatherV2 GatherNd Unique"
)
CARRIED_INPUT = dict.fromkeys(_FIRST_INPUT.split(), 0)
CARRIED_INPUT |= {"TensorArrayReadV3": 2, "TensorArrayScatterV3": 2, "RaggedTensorToTensor": 1}
CARRIED_INPUT |= {"SparseToDense": 2, "SparseFillEmptyRows": 1}
GATHERS = ("ResourceGather", "GatherV2", "Gather")


def carried_to(view: OpsView, wire: Wire) -> list[Wire]:
    """List where the values of a tensor can come from, whoever calls its function."""

    def earlier(later: Wire) -> list[Wire]:
        place = CARRIED_INPUT.get(later.op.kind)
        return [] if place is None else origins(view, later.op.input(place))

    way = breadth_first(origins(view, wire), earlier)
    return [source for source in way if source.op.kind not in CARRIED_INPUT]
