"""A Keras configuration is read as Keras means it."""

import base64

import pytest

from savedmodel_explorer.model.keras.bytecode import python_needed, stored_bytes
from savedmodel_explorer.model.keras.config import LayerConfig, Source
from savedmodel_explorer.model.keras.op_layers import op_shape
from savedmodel_explorer.model.keras.stored_order import stored_order
from savedmodel_explorer.model.keras.validation import config_faults
from savedmodel_explorer.model.keras.weight_names import is_never_trained
from savedmodel_explorer.model.keras.weight_shapes import needed_weights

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


X = ["dense", 0, 0]


def constant(value, **keywords):
    return ["_CONSTANT_VALUE", -1, value, keywords]


def call_of(node):
    return LayerConfig({"inbound_nodes": [node]}).calls[0]


def test_a_call_may_start_with_a_constant():
    assert call_of(constant(1.0, y=X)) == ([Source(*X)], {"0": 1.0})
    assert call_of([*X, {"y": 1.0}]) == ([Source(*X)], {"y": 1.0})


@pytest.mark.parametrize(
    ("function", "node", "shape"),
    [
        ("where", [[[constant(flag, x=X, y=X)]] for flag in (True, False)], (2, 1, 3)),
        ("math.add", constant([[[1.0]], [[2.0]]], y=X), (2, 1, 3)),
        ("stack", [constant([[1.0, 2.0, 3.0]]), [*X, {}]], (2, 1, 3)),
        ("stack", [[*X, {}]], (1, 1, 3)),
        ("concat", [[*X, {"axis": 1}], constant([[1.0]], axis=1)], (1, 4)),
        ("math.reduce_sum", constant([[1.0]], axis=X), None),
    ],
)
def test_a_constant_counts_in_the_shape_of_an_op(function, node, shape):
    call = call_of(node)
    assert op_shape(keras_2_op(function), [(1, 3)] * len(call.sources), call.arguments) == shape


def quantized_weights(class_name, mode):
    settings = {"units": 6, "input_dim": 10, "output_dim": 256, "dtype": {"config": {"mode": mode}}}
    if class_name == "ReversibleEmbedding":
        settings["tie_weights"] = False
    return needed_weights(layer(class_name, **settings), [(None, 256)], None)


@pytest.mark.parametrize(
    ("class_name", "mode", "names"),
    [
        ("Embedding", "int4/128", "embeddings embeddings_scale embeddings_zero g_idx"),
        ("Embedding", "int4/-1", "embeddings embeddings_scale"),
        ("Dense", "int4/128", "kernel bias kernel_scale kernel_zero g_idx"),
        ("Dense", "int4/-1", "kernel bias kernel_scale"),
        ("Dense", "int4", "kernel bias kernel_scale"),
        ("Dense", "ternary", "kernel bias kernel_scale"),
        ("Dense", "gptq/4/128", "bias quantized_kernel kernel_scale kernel_zero g_idx"),
        ("Dense", "awq/4/128", "bias quantized_kernel kernel_scale kernel_zero awq_scales g_idx"),
        (
            "ReversibleEmbedding",
            "int4/128",
            "embeddings embeddings_scale embeddings_zero g_idx"
            " reverse_embeddings reverse_embeddings_scale reverse_embeddings_zero",
        ),
    ],
)
def test_packed_weights_have_names_but_no_expected_shapes(class_name, mode, names):
    needed = quantized_weights(class_name, mode)
    assert list(needed.items()) == [(name, None) for name in names.split()]
    added = [name for name in needed if not name.endswith(("kernel", "bias", "embeddings"))]
    assert all(is_never_trained(class_name, name) for name in added)


def test_weights_of_eight_bits_keep_their_shapes():
    assert quantized_weights("ReversibleEmbedding", "int8") == {
        "embeddings": (10, 256),
        "embeddings_scale": None,
        "reverse_embeddings": (256, 10),
        "reverse_embeddings_scale": None,
    }


@pytest.mark.parametrize(
    ("policy", "names"),
    [("int8_from_float32", ["bias", "kernel", "kernel_scale"]), ("float32", ["kernel", "bias"])],
)
def test_an_h5_file_stores_a_kernel_of_integers_after_the_bias(policy, names):
    assert [weight.name for weight in stored_order(layer("Dense", dtype=policy), True)] == names


@pytest.mark.parametrize(("module", "is_chain"), [("keras", True), ("own", False)])
def test_an_authors_class_is_no_chain_for_being_named_sequential(module, is_chain):
    entry = layer("Sequential", layers=[layer("Dense").entry]).entry
    assert LayerConfig(entry | {"module": module}).is_sequential == is_chain


@pytest.mark.parametrize(
    ("instructions", "python"),
    [
        pytest.param([135, 0, 135, 1, 135, 2, 135, 3, 151, 0], "3.11 or 3.12", id="four-cells"),
        pytest.param([149, 1, 151, 0], "3.11 or 3.12", id="closure"),
        pytest.param([62, 1, 149, 0], "3.13", id="newer-closure"),
        pytest.param([124, 0, 149, 1, 83, 0], "3.7 or earlier", id="unpacked-list"),
    ],
)
def test_the_python_is_told_whatever_a_function_starts_with(instructions, python):
    header = b"\xe3" + bytes(20) + b"s" + len(instructions).to_bytes(4, "little")
    # What follows the instructions may look like one of them.
    code = header + bytes(instructions) + bytes([151, 0])
    assert python_needed(base64.b64encode(code).decode()) == f"Python {python}"
