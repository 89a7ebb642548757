"""Rules that cover TensorArrays and lists of tensors, which loops read and fill.

The type of a handle or a list says what each element is, and a list's one value is its length.
An output whose dtype is left as "" takes the one that its op declares.
"""

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.flow.rules.table import (
    Answer,
    Given,
    shape_rule,
)
from savedmodel_explorer.model.shapes import UNKNOWN, Size, TensorType, of_rank


def _list_type(op: Given, element: Shape, length: Size) -> TensorType:
    # A reserved list learns the shape of its elements from the first item that is set.
    is_reserved = op.kind == "TensorListReserve"
    held = TensorType(op.attribute("element_dtype"), element, is_unwritten=is_reserved)
    return TensorType("variant", (), (length,), held)


def _stated_element(op: Given, position: int) -> Shape:
    """Read the element shape in an input. A scalar is an unknown rank, and -1 an unknown size."""
    sizes = None if op.shape(position) in ((), None) else op.sizes(position)
    return None if sizes is None else tuple(None if size == -1 else size for size in sizes)


def _get_element_shape(op: Given) -> Shape:
    return (op.inputs[0].element or UNKNOWN).shape


def _stack_shape(length: Size, element: Shape) -> Shape:
    return None if element is None else (length, *element)


@shape_rule("TensorListReserve")
def _reserve(op: Given) -> Answer:
    return _list_type(op, _stated_element(op, 0), op.number(1))


@shape_rule("EmptyTensorList")
def _empty_list(op: Given) -> Answer:
    return _list_type(op, _stated_element(op, 0), 0)


@shape_rule("TensorListFromTensor")
def _from_tensor(op: Given) -> Answer:
    if (shape := op.shape()) is None:
        return _list_type(op, _stated_element(op, 1), None)
    return _list_type(op, shapes.merged(shape[1:], _stated_element(op, 1)), shape[0])


@shape_rule("TensorListSetItem")
def _set_item(op: Given) -> Answer:
    grows = op.attribute("resize_if_index_out_of_bounds")
    list_type = op.inputs[0]
    if held := list_type.element:
        item_shape = op.shape(2)
        # The first item tells the shape. A later one leaves only what it shares with the others,
        # but one of unknown rank is taken to be like them.
        if item_shape is None or held.is_unwritten:
            shape = shapes.merged(held.shape, item_shape)
        else:
            shape = shapes.either(held.shape, item_shape)
        list_type = list_type._replace(element=TensorType(held.dtype, shape))
    return list_type._replace(values=None) if grows else list_type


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
    # Without num_elements, the length is the list's one value.
    return _stack_shape(op.number(0) if stated < 0 else stated, element)


@shape_rule("TensorListGather")
def _gather_list(op: Given) -> Answer:
    (count,) = of_rank(op.shape(1), 1)
    element = shapes.merged(_get_element_shape(op), _stated_element(op, 2))
    return _stack_shape(count, element)


@shape_rule("TensorArrayV3")
def _array(op: Given) -> list[Answer]:
    element = TensorType(op.attribute("dtype"), op.attribute("element_shape"))
    # TensorFlow gives the handle two elements. The second output is the scalar flow.
    return [TensorType("resource", (2,), element=element), ()]


@shape_rule("TensorArrayGradV3")
def _array_gradient(op: Given) -> list[Answer]:
    return [op.inputs[0], ()]


@shape_rule("TensorArrayScatterV3")
def _scatter_array(op: Given) -> Answer:
    """Type the op's flow output, which carries the written shape to all that read the array."""
    shape = op.shape(2)
    # Input 3 is the flow. After an earlier write, the array may hold other shapes too.
    is_first = op.inputs[3].element is None
    element = TensorType("", shape[1:]) if shape and is_first else None
    return TensorType("", (), element=element)


@shape_rule("TensorArrayWriteV3 TensorArraySplitV3")
def _write_array(op: Given) -> Answer:
    """Type the flow output. Its UNKNOWN element tells a later scatter that it is not the first."""
    return TensorType("", (), element=UNKNOWN)


def _array_element_shape(op: Given) -> Shape:
    """Merge the element shapes that the array's handle and its flow input carry."""
    return shapes.merged(_get_element_shape(op), (op.inputs[2].element or UNKNOWN).shape)


@shape_rule("TensorArrayReadV3")
def _read_array(op: Given) -> Answer:
    return _array_element_shape(op)


@shape_rule("TensorArrayGatherV3")
def _gather_array(op: Given) -> Answer:
    element = shapes.merged(_array_element_shape(op), op.attribute("element_shape"))
    (count,) = of_rank(op.shape(1), 1)
    return _stack_shape(count, element)


@shape_rule("StackPushV2")
def _push(op: Given) -> Answer:
    return op.shape(1)
