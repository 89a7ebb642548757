"""TFLite's table of ops says nothing of the other floating-point types."""

import pytest

from support import MADE, ask
from support.building import editing_keras
from support.graphs import node, write_graph


def converts(path):
    return ask("check", path, "--for", "tflite")["converters"]["tflite"]["converts"]


@pytest.mark.parametrize(
    ("kind", "dtype", "verdict"),
    [
        ("Conv2D", "float32", True),
        ("Conv2D", "float64", False),
        ("Conv2D", "float16", False),
        ("Conv2D", "bfloat16", None),
        ("Mul", "float16", True),
        ("Mul", "float64", None),
    ],
)
def test_an_op_is_cleared_only_in_a_dtype_that_was_tried(kind, dtype, verdict, tmp_path):
    given = node("x", "Placeholder", dtype=dtype, shape=(1, 1, 1, 1))
    op = node("y", kind, ["x", "x"], T=dtype)
    if kind == "Conv2D":
        op.attr["padding"].s = b"SAME"
        op.attr["strides"].list.i.extend([1, 1, 1, 1])
    assert converts(write_graph(tmp_path / "g.pb", given, op)) is verdict


@pytest.mark.parametrize(
    ("class_name", "dtype", "verdict"),
    [("Dense", "float32", True), ("Dense", "mixed_bfloat16", None), ("Dropout", "float64", None)],
)
def test_a_layer_is_cleared_only_in_a_dtype_that_was_tried(class_name, dtype, verdict, tmp_path):
    with editing_keras(MADE / "keras3-files/classifier.keras", tmp_path / "m.keras") as config:
        layer = next(
            item for item in config["config"]["layers"] if item["class_name"] == class_name
        )
        layer["config"]["dtype"] = dtype
    assert converts(tmp_path / "m.keras") is verdict


@pytest.mark.parametrize(
    ("class_name", "dtype", "use_bias", "ops"),
    [
        ("Dense", "mixed_float16", True, ["BiasAdd"]),
        ("Dense", "mixed_float16", False, []),
        ("Dense", "float64", False, ["MatMul"]),
        ("Conv2D", "float16", False, ["Conv2D"]),
        ("Conv3D", "float16", False, ["Conv3D"]),
        ("Conv2DTranspose", "float64", False, ["Conv2DBackpropInput"]),
    ],
)
def test_a_layer_is_blamed_only_for_an_op_that_it_has(class_name, dtype, use_bias, ops, tmp_path):
    with editing_keras(MADE / "keras3-files/classifier.keras", tmp_path / "m.keras") as config:
        layer = config["config"]["layers"][-1]
        layer["class_name"] = class_name
        layer["config"] |= {"dtype": dtype, "use_bias": use_bias}
    verdict = ask("check", tmp_path / "m.keras", "--for", "tflite")["converters"]["tflite"]
    assert [obstacle["op"] for obstacle in verdict["obstacles"]] == ops
