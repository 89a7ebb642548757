"""A Keras configuration is read as Keras means it."""

import base64

import pytest

from savedmodel_explorer.model.keras.bytecode import python_needed, stored_bytes
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.keras.op_layers import op_shape
from savedmodel_explorer.model.keras.validation import config_faults

PYTHON_3_6_CODE = b"\xe3" + b"\x01\0\0\0" * 5 + b"\xf3\x04\0\0\0|\0S\0"


def layer(class_name, **settings):
    return LayerConfig({"class_name": class_name, "config": settings})


def keras_2_op(function):
    return layer("TFOpLambda", function=function)


def keras_3_op(class_name, **settings):
    entry = {"module": "keras.src.ops.numpy", "class_name": class_name, "config": settings}
    return LayerConfig(entry)


@pytest.mark.parametrize(
    ("op", "inputs", "arguments", "shape"),
    [
        (keras_2_op("where"), [(None, 4)], {}, (None, 2)),
        (keras_2_op("where"), [(None, 4)], {"x": 1.0, "y": 0.0}, (None, 4)),
        (keras_2_op("where"), [(None, 1), (None, 4), (4,)], {}, (None, 4)),
        (keras_2_op("compat.v1.where"), [(2, 4, 5)], {}, (None, 3)),
        (keras_2_op("compat.v1.where"), [(2,), (2, 4), (2, 4)], {}, (2, 4)),
        (layer("TensorFlowOpLayer", node_def={"op": "Where"}), [(None, 4)], {}, (None, 2)),
        (keras_3_op("Where"), [(None, 4)], {}, None),
        (keras_3_op("Where"), [(None, 4)], {"1": 1.0, "2": 0.0}, (None, 4)),
        (keras_3_op("Cumsum", axis=None), [(2, 4)], {}, (8,)),
        (keras_3_op("Cumsum", axis=1), [(2, 4)], {}, (2, 4)),
        (keras_2_op("math.cumsum"), [(2, 4)], {}, (2, 4)),
    ],
)
def test_an_op_that_is_element_wise_only_in_some_calls(op, inputs, arguments, shape):
    assert op_shape(op, inputs, arguments) == shape


@pytest.mark.parametrize(
    "stored",
    [PYTHON_3_6_CODE.decode("raw_unicode_escape"), base64.encodebytes(PYTHON_3_6_CODE).decode()],
    ids=["raw", "base64"],
)
def test_stored_code_gives_its_bytes_back(stored):
    assert stored_bytes([stored, None, None]) == PYTHON_3_6_CODE
    assert python_needed(stored) == "Python 3.7 or earlier"


def test_stored_code_may_hold_a_lone_surrogate():
    assert python_needed("\ud800") == "the Python that saved it"


@pytest.mark.parametrize(
    ("class_name", "setting"),
    [
        ("SeparableConv2D", "filters"),
        ("DepthwiseConv2D", "depth_multiplier"),
        ("LocallyConnected1D", "kernel_size"),
    ],
)
def test_a_count_may_not_be_null(class_name, setting):
    assert list(config_faults(layer(class_name, **{setting: None}))) == [
        ((), f"has {setting}=null, which must be a whole number")
    ]
    assert list(config_faults(layer(class_name, **{setting: 3}))) == []


def test_a_layer_in_a_custom_wrapper_of_keras_1_has_its_names_updated():
    dense = layer("Dense", trainable=True, output_dim=3).entry
    wrapper = LayerConfig(layer("Own", layer=dense).entry, is_keras_1=True)
    assert wrapper.wrapped["layer"].settings["units"] == 3


def test_a_layer_that_an_op_maps_is_no_layer_of_the_model():
    dense = layer("Dense", trainable=True, units=3).entry
    assert keras_3_op("VectorizedMap", function=dense).inner == []
