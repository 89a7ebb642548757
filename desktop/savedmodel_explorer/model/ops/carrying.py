"""This module follows values back through the ops that only move, pick or convert them."""

from collections.abc import Container
from typing import NamedTuple

from savedmodel_explorer.model.ops.origins import origins
from savedmodel_explorer.model.ops.view import OpsView, Wire

_FIRST_INPUT = (
    "Cast Reshape Squeeze ExpandDims StridedSlice Slice Transpose Unpack EnsureShape Tile"
    " TensorListGetItem TensorListFromTensor PlaceholderWithDefault DecodeBase64 LogicalNot"
    " TensorSliceDataset GatherV2 GatherNd Unique"
)
_CARRIED_INPUT = dict.fromkeys(_FIRST_INPUT.split(), 0)
_CARRIED_INPUT |= {"TensorArrayReadV3": 2, "TensorArrayScatterV3": 2, "RaggedTensorToTensor": 1}
_CARRIED_INPUT |= {"SparseToDense": 2, "SparseFillEmptyRows": 1}
GATHERS = ("ResourceGather", "GatherV2", "Gather")


class Carried(NamedTuple):
    sources: list[Wire]
    through: set[str]
    """These are the kinds of the ops on the way."""


def carried_to(view: OpsView, wire: Wire, stop: Container[Wire] = ()) -> Carried:
    carried, pending, seen = Carried([], set()), [wire], set()
    for current in pending:
        for root in origins(view, current, stop):
            if root in seen:
                continue
            seen.add(root)
            if root in stop or root.op.kind not in _CARRIED_INPUT:
                carried.sources.append(root)
            else:
                carried.through.add(root.op.kind)
                pending.append(root.op.input(_CARRIED_INPUT[root.op.kind]))
    return carried
