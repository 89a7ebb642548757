"""Multiply-adds are counted for one example, and are unknown where the data decides them."""

import json

import numpy as np
import pytest

from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.keras.weight_shapes import needed_weights
from savedmodel_explorer.schema import messages
from support import MADE, ask
from support.graphs import constant, node, write_graph


def product_function(name, repeats):
    """Make a function that multiplies its [1, 4] argument by a [4, 4] matrix so many times."""
    function, last = messages.FunctionDef(), "a"
    function.signature.name = name
    function.signature.input_arg.add(name="a", type=1)
    function.signature.output_arg.add(name="r", type=1)
    function.node_def.append(constant("w", np.eye(4, dtype="float32")))
    for number in range(repeats):
        function.node_def.append(node(f"m{number}", "MatMul", [last, "w:output:0"], T="float32"))
        last = f"m{number}:product:0"
    function.ret["r"] = last
    return function.SerializeToString()


@pytest.mark.parametrize(("repeats", "cost"), [((2, 2), 32), ((1, 2), None), ((0, 0), 0)])
def test_a_branch_has_a_cost_only_if_both_ways_have_the_same(repeats, cost, tmp_path):
    branch = node(
        "y", "StatelessIf", ["test", "x"], Tcond="bool", Tin=["float32"], Tout=["float32"]
    )
    branch.attr["then_branch"].func.name, branch.attr["else_branch"].func.name = "yes", "no"
    path = write_graph(
        tmp_path / "graph.pb",
        node("x", "Placeholder", dtype="float32", shape=(1, 4)),
        node("test", "Placeholder", dtype="bool", shape=()),
        branch,
    )
    graph = messages.GraphDef.FromString(path.read_bytes())
    graph.library.function.extend(map(product_function, ("yes", "no"), repeats))
    path.write_bytes(graph.SerializeToString())
    assert ask("summary", path)["multiply_adds"] == cost


def model_of(kind, settings, shapes):
    names = [f"x{number}" for number in range(len(shapes))]
    inputs = [
        {"class_name": "InputLayer", "config": {"name": name, "batch_input_shape": [None, *shape]}}
        for name, shape in zip(names, shapes, strict=True)
    ]
    layer = {
        "class_name": kind,
        "config": {"name": "y", **settings},
        "inbound_nodes": [[[name, 0, 0, {}] for name in names]],
    }
    ends = {"input_layers": [[name, 0, 0] for name in names], "output_layers": [["y", 0, 0]]}
    return {"class_name": "Functional", "config": {"name": "m", "layers": [*inputs, layer], **ends}}


WINDOW = {"filters": 5, "kernel_size": [3, 2], "strides": [2, 2], "padding": "same"}


@pytest.mark.parametrize(
    ("kind", "settings", "shapes", "cost"),
    [
        ("Dense", {"units": 5}, [(7, 3)], 7 * 3 * 5),
        ("Conv2D", WINDOW, [(8, 6, 4)], (4 * 3) * (3 * 2 * 4 * 5)),
        ("Conv2D", WINDOW | {"data_format": "channels_first"}, [(4, 8, 6)], 12 * 120),
        ("Conv2DTranspose", WINDOW, [(8, 6, 4)], (8 * 6) * (3 * 2 * 4 * 5)),
        ("SimpleRNN", {"units": 2}, [(7, 3)], 7 * (3 + 2) * 2),
        ("GRU", {"units": 2}, [(7, 3)], 3 * 7 * (3 + 2) * 2),
        ("LSTM", {"units": 2}, [(7, 3)], 4 * 7 * (3 + 2) * 2),
        ("Dot", {"axes": [2, 1]}, [(7, 3), (3, 5)], 7 * 3 * 5),
        ("Attention", {}, [(7, 3), (5, 3)], 7 * 5 * (3 + 3)),
        ("EinsumDense", {"equation": "abc,cd->abd", "output_shape": [None, 5]}, [(7, 3)], 105),
        ("MaxPooling1D", {"pool_size": [2], "strides": [2], "padding": "valid"}, [(8, 3)], 0),
    ],
)
def test_a_layer_costs_what_its_products_take(kind, settings, shapes, cost, tmp_path):
    (file := tmp_path / "model.json").write_text(json.dumps(model_of(kind, settings, shapes)))
    assert ask("summary", file)["multiply_adds"] == cost


def test_a_layer_that_the_signature_never_reads_costs_nothing():
    summary = ask("summary", MADE / "cycles-and-sharing")
    costs = {layer["name"]: layer["multiply_adds"] for layer in summary["layers"]}
    assert costs["ladder"] == 0 and summary["multiply_adds"] > 0


@pytest.mark.parametrize(("equation", "rows"), [("ab...,bc->ac...", 4), ("...b,bc->...c", 5)])
def test_an_einsum_kernel_takes_the_axis_that_the_ellipsis_leaves(equation, rows):
    settings = {"equation": equation, "output_shape": [3]}
    layer = LayerConfig({"class_name": "EinsumDense", "config": settings})
    assert needed_weights(layer, [(None, 4, 5)], None)["kernel"][0] == rows
