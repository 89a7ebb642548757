"""Which changes in shapes and in tf.Example features break clients."""

import numpy as np
import pytest

from savedmodel_explorer.editing.rebuilding.nodes import listed_constant, set_shape
from savedmodel_explorer.schema import messages
from support import ask
from support.building import editing
from support.graphs import constant, node


def served(folder, nodes, dtype, input_shape, output_shape):
    model = messages.SavedModel()
    meta = model.meta_graphs.add()
    meta.graph_def.node.extend(nodes)
    signature = meta.signature_def["s"]
    signature.inputs["x"].name, signature.inputs["x"].dtype = "x:0", dtype
    signature.outputs["y"].name, signature.outputs["y"].dtype = "y:0", dtype
    set_shape(signature.inputs["x"].tensor_shape, input_shape)
    set_shape(signature.outputs["y"].tensor_shape, output_shape)
    folder.mkdir()
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    return folder


def signature_changes(old, new):
    return [c for c in ask("diff", old, new)["changes"] if c["area"] == "signature"]


@pytest.mark.parametrize(
    ("input_shape", "output_shape", "breaks"),
    [
        ((None, 4), (None, 3), False),
        (None, (None, 3), False),
        ((8, 4), (None, 3), True),
        ((8, None), (None, 3), True),
        ((None, 4), (None, 5), True),
        ((None, 4), (None, None), True),
        ((None, 4), (16, 3), True),
        ((None, 4), (None, 3, 1), True),
        ((None, 4), None, True),
    ],
)
def test_an_output_may_lose_only_a_size_that_an_input_lost(
    input_shape, output_shape, breaks, tmp_path
):
    nodes = [node("x", "Placeholder"), node("y", "Sin", ["x"])]
    old = served(tmp_path / "old", nodes, 1, (8, 4), (8, 3))
    new = served(tmp_path / "new", nodes, 1, input_shape, output_shape)
    breaking = {c["name"]: c["breaking"] for c in signature_changes(old, new)}
    assert breaking["s output y"] == breaks


def parsing(folder, dtype="float32", size=3, required=False):
    """Write a model that parses the one feature `f`."""
    parser = node("parse", "ParseExample", ["x", "names", "key", "default"], Tdense=[dtype])
    set_shape(parser.attr["dense_shapes"].list.shape.add(), (size,))
    nodes = [
        node("x", "Placeholder", dtype="string"),
        listed_constant("names", [], "string"),
        listed_constant("key", [b"f"], "string"),
        constant("default", np.zeros(0 if required else size or 1, dtype)),
        parser,
        node("y", "AsString", ["parse"]),
    ]
    return served(folder, nodes, 7, (None,), None)


@pytest.mark.parametrize(
    ("before", "after", "text", "breaks"),
    [
        ({}, {"dtype": "int64"}, "int64[3], optional", True),
        ({}, {"size": 4}, "float32[4], optional", True),
        ({}, {"required": True}, "float32[3], required", True),
        ({"size": None}, {}, "float32[3], optional", True),
        ({}, {"size": None}, "float32[?], optional", False),
        ({"required": True}, {}, "float32[3], optional", False),
    ],
)
def test_a_feature_breaks_clients_if_it_accepts_less(before, after, text, breaks, tmp_path):
    old, new = parsing(tmp_path / "old", **before), parsing(tmp_path / "new", **after)
    changes = [(c["name"], c["new"], c["breaking"]) for c in signature_changes(old, new)]
    assert changes == [("s input x feature f", text, breaks)]


def test_the_order_of_tags_does_not_make_another_meta_graph(tmp_path):
    nodes = [node("x", "Placeholder"), node("y", "Sin", ["x"])]
    for name, tags, size in (("old", ["serve", "gpu"], 3), ("new", ["gpu", "serve"], 5)):
        with editing(served(tmp_path / name, nodes, 1, (4,), (size,))) as meta:
            meta.meta_info_def.tags[:] = tags
    (change,) = signature_changes(tmp_path / "old", tmp_path / "new")
    assert change["name"] == "s output y"
