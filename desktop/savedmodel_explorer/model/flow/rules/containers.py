"""Rules that cover TensorArrays and lists of tensors, which loops read and fill.

The type of a handle or a list says what each element is, and a list's one value is its length.
"""

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.flow.rules.table import (
    Answer,
    Given,
    shape_rule,
)
from savedmodel_explorer.model.shapes import UNKNOWN, Size, TensorType, of_rank


def _list(op: Given, element: Shape, length: Size) -> TensorType:
    is_empty = op.kind == "TensorListReserve"
    held = TensorType(op.attribute("element_dtype"), element, is_unwritten=is_empty)
    return TensorType("variant", (), (length,), held)


def _stated_element(op: Given, position: int) -> Shape:
    """A scalar stands for an unknown rank, and -1 for an unknown size."""
    sizes = None if op.shape(position) in ((), None) else op.sizes(position)
    return None if sizes is None else tuple(None if size == -1 else size for size in sizes)


def _get_element_shape(op: Given) -> Shape:
    return (op.inputs[0].element or UNKNOWN).shape


def _stack_shape(length: Size, element: Shape) -> Shape:
    return None if element is None else (length, *element)


@shape_rule("TensorListReserve")
def _reserve(op: Given) -> Answer:
    return _list(op, _stated_element(op, 0), op.number(1))


@shape_rule("EmptyTensorList")
def _empty_list(op: Given) -> Answer:
    return _list(op, _stated_element(op, 0), 0)


@shape_rule("TensorListFromTensor")
def _from_tensor(op: Given) -> Answer:
    if (shape := op.shape()) is None:
        return _list(op, _stated_element(op, 1), None)
    return _list(op, shapes.merged(shape[1:], _stated_element(op, 1)), shape[0])


@shape_rule("TensorListSetItem")
def _set_item(op: Given) -> Answer:
    grows = op.attribute("resize_if_index_out_of_bounds")
    listed, held = op.inputs[0], op.inputs[0].element
    if held:
        is_known = op.shape(2) is not None
        combine = shapes.either if is_known and not held.is_unwritten else shapes.merged
        listed = listed._replace(element=TensorType(held.dtype, combine(held.shape, op.shape(2))))
    return listed._replace(values=None) if grows else listed


@shape_rule("TensorListPushBack TensorListResize")
def _grow_list(op: Given) -> Answer:
    return op.inputs[0]._replace(values=None)


@shape_rule("TensorListGetItem")
def _get_item(op: Given) -> Answer:
    return shapes.merged(_get_element_shape(op), _stated_element(op, 2))


@shape_rule("TensorListStack")
def _stack_list(op: Given) -> Answer:
    stated = op.attribute("num_elements")
    element = shapes.merged(_get_element_shape(op), _stated_element(op, 1))
    return _stack_shape(op.number(0) if stated < 0 else stated, element)


@shape_rule("TensorListGather")
def _gather_list(op: Given) -> Answer:
    return _stack_shape(
        of_rank(op.shape(1), 1)[0], shapes.merged(_get_element_shape(op), _stated_element(op, 2))
    )


@shape_rule("TensorArrayV3")
def _array(op: Given) -> list[Answer]:
    element = TensorType(op.attribute("dtype"), op.attribute("element_shape"))
    return [TensorType("resource", (2,), None, element), ()]


@shape_rule("TensorArrayGradV3")
def _array_gradient(op: Given) -> list[Answer]:
    return [op.inputs[0], ()]


@shape_rule("TensorArrayScatterV3")
def _scatter_array(op: Given) -> Answer:
    """Whatever reads the array waits for this flow, so it can carry what was written."""
    shape = op.shape(2)
    is_first = op.inputs[3].element is None
    return TensorType("", (), None, TensorType("", shape[1:]) if shape and is_first else None)


@shape_rule("TensorArrayWriteV3 TensorArraySplitV3")
def _write_array(op: Given) -> Answer:
    return TensorType("", (), None, UNKNOWN)


def _in_array(op: Given) -> Shape:
    return shapes.merged(_get_element_shape(op), (op.inputs[2].element or UNKNOWN).shape)


@shape_rule("TensorArrayReadV3")
def _read_array(op: Given) -> Answer:
    return _in_array(op)


@shape_rule("TensorArrayGatherV3")
def _gather_array(op: Given) -> Answer:
    element = shapes.merged(_in_array(op), op.attribute("element_shape"))
    return _stack_shape(of_rank(op.shape(1), 1)[0], element)


@shape_rule("StackPushV2")
def _push(op: Given) -> Answer:
    return op.shape(1)
