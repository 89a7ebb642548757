"""The four rules of the network hold on every fixture, whatever its layers are called."""

import json
import math
import random
import zipfile

import pytest

from savedmodel_explorer.model.keras.weight_names import (
    is_never_trained,
    names_by_shape,
    weight_order,
)
from savedmodel_explorer.model.network.building import build_network
from savedmodel_explorer.model.network.layer import Layer
from savedmodel_explorer.model.network.nesting import make_names_unique
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.walks import breadth_first
from support import FIXTURES, ask
from support.recorded import rows
from support.renaming import renamed_copy

pytestmark = pytest.mark.usefixtures("in_this_process")

MODELS = sorted(
    {
        folder / row["target"]
        for table in ("STRUCTURES.json", "NETWORKS.json")
        for folder, row in rows(table)
    }
)
RENAMABLE = [
    model
    for model in MODELS
    if model.suffix == ".pb"
    or (model.suffix == ".keras" and b'"layers": [' in zipfile.ZipFile(model).read("config.json"))
    or (model.name == "export" and not (model / "keras_metadata.pb").exists())
]
NETWORKS = sorted(folder for folder in (FIXTURES / "networks").iterdir() if folder.is_dir())
ALWAYS_GUESSED = {"Dense", "Conv1D", "Conv2D", "DepthwiseConv2D", "Conv2DTranspose", "Embedding"}
ALWAYS_GUESSED |= {"BatchNormalization", "LayerNormalization"}
RECURRENT = {"Bidirectional", "LSTM", "GRU"}


def each(models):
    ids = [model.relative_to(FIXTURES).as_posix() for model in models]
    return pytest.mark.parametrize("model", models, ids=ids)


def every_layer(holder):
    for layer in holder["layers"]:
        yield layer
        yield from every_layer(layer)


def without_names(holder):
    """Give the tree, with each feed as the place of its layer, or as -1 for an input."""
    places = {layer["name"]: place for place, layer in enumerate(holder["layers"])}
    return [
        {
            **{
                key: layer[key] for key in ("class", "parameters", "multiply_adds", "output_shapes")
            },
            "inputs": sorted(places.get(name, -1) for name in layer["inputs"]),
            "weights": sorted(weight["shape"] for weight in layer["weights"]),
            "layers": without_names(layer),
        }
        for layer in holder["layers"]
    ]


@each(RENAMABLE)
def test_renaming_changes_no_count_shape_edge_or_class(model, tmp_path):
    before = ask("summary", model)
    names = {layer["name"] for layer in every_layer(before)}
    after = ask("summary", renamed_copy(model, tmp_path, names, random.Random(model.parent.name)))
    assert without_names(after) == without_names(before)
    for total in ("parameters", "trainable_parameters", "multiply_adds"):
        assert after[total] == before[total]
    for side in ("inputs", "outputs"):
        ours, theirs = (
            sorted(str(port | {"layer": None}) for port in summary[side].values())
            for summary in (after, before)
        )
        assert ours == theirs
    assert not names or {layer["name"] for layer in every_layer(after)} != names


@each(MODELS)
def test_parameters_add_up_at_every_level(model):
    summary = ask("summary", model)
    for layer in every_layer(summary):
        weights = {weight["key"] or weight["name"]: weight for weight in layer["weights"]}
        assert len(weights) == len(layer["weights"])
        assert layer["parameters"] == sum(math.prod(w["shape"]) for w in weights.values())
        inside = [w["key"] or w["name"] for inner in layer["layers"] for w in inner["weights"]]
        assert set(inside) <= weights.keys()
    held = {w["key"]: math.prod(w["shape"]) for k in summary["layers"] for w in k["weights"]}
    assert sum(held.values()) <= summary["parameters"]


def weighted_layers(summary):
    """Layers without weights may leave no op in a graph, as dropout does."""
    return [
        (layer["name"], layer["parameters"], sorted(map(str, layer["output_shapes"])))
        for layer in summary["layers"]
        if layer["parameters"]
    ]


@each(NETWORKS)
def test_one_model_gives_one_tree_in_each_format(model):
    formats = [path for path in MODELS if path.parent == model]
    trees = {path.name: sorted(weighted_layers(ask("summary", path))) for path in formats}
    assert len(trees) >= 2
    assert trees == dict.fromkeys(trees, trees["export"])


@each(MODELS)
def test_the_picture_is_connected(model, tmp_path):
    picture = ask("picture", model, "--out", tmp_path / "picture.svg")
    roles = {box["id"]: box["role"] for box in picture["boxes"]}
    outputs = [box for box, role in roles.items() if role == "output"]
    assert len(outputs) == len(ask("summary", model)["outputs"])

    def sources(box):
        return [edge["from"] for edge in picture["edges"] if edge["to"] == box]

    # A file without wiring, such as one of weights alone, has no outputs to lead to.
    if outputs:
        feeding = set(breadth_first(outputs, sources))
        assert [box for box, role in roles.items() if role == "layer" and box not in feeding] == []
        for output in outputs:
            assert "input" in {roles[box] for box in breadth_first([output], sources)}


@each([model for model in NETWORKS if (model / "model.keras").exists()])
@pytest.mark.parametrize("graph", ["export", "frozen.pb"])
def test_a_guess_from_the_ops_agrees_with_the_configuration(model, graph):
    configured = {one["name"]: one for one in every_layer(ask("summary", model / "model.keras"))}
    found = [one for one in every_layer(ask("summary", model / graph)) if one["name"] in configured]
    # Freezing takes a loop apart, and with it what tells one recurrent layer from another.
    guessed = ALWAYS_GUESSED | (RECURRENT if graph == "export" else set())
    for layer in found:
        truth = configured[layer["name"]]
        if layer["parameters"] and truth["class"] in guessed:
            assert layer["class"] == truth["class"], layer["name"]
        if layer["class"] == truth["class"]:
            for setting in {"kernel_size", "pool_size", "strides"} & truth["settings"].keys():
                assert layer["settings"].get(setting) == truth["settings"][setting], layer["name"]
    assert len(found) > 1


@pytest.mark.parametrize(
    ("shapes", "names"),
    [
        ([(4,), (4,)], ["gamma", "beta"]),
        ([(4,)] * 4, ["gamma", "beta", "moving_mean", "moving_variance"]),
        ([(4,)] * 3, None),
        ([(3, 4), (4,)], ["kernel", "bias"]),
        ([(3, 4), (5,)], None),
        ([(3, 8), (2, 8), (8,)], ["kernel", "recurrent_kernel", "bias"]),
        ([(3, 8), (4, 8), (8,)], None),
        ([(3, 3, 2, 4)], ["kernel"]),
        ([(3, 4)], None),
    ],
)
def test_numbered_weights_are_named_only_where_their_shapes_tell(shapes, names):
    assert names_by_shape(shapes) == names


def test_a_numbered_name_that_is_taken_is_numbered_again():
    layers = [Layer(name) for name in ("a", "a", "a (2)")]
    make_names_unique(layers)
    assert len({layer.name for layer in layers}) == 3


def test_only_the_scales_of_quantization_are_never_trained():
    assert is_never_trained("Dense", "kernel_scale") and not is_never_trained("", "logit_scale")


def test_a_reversible_embedding_is_tied_unless_it_says_otherwise():
    assert weight_order("ReversibleEmbedding", {}) == ["embeddings"]
    assert len(weight_order("ReversibleEmbedding", {"tie_weights": False})) == 2


def block_of_two(folder, first, second):
    """Summarize a custom layer whose configuration holds two layers, and give those."""
    block = {"class_name": "Block", "config": {"name": "block", "a": first, "b": second}}
    model = {"class_name": "Sequential", "config": {"name": "model", "layers": [block]}}
    (folder / "model.json").write_text(json.dumps(model))
    return build_network(open_document(folder / "model.json"), {}).find(["block"]).layers


def dense_entry(units, **beside):
    settings = {"name": "d", "trainable": True, "units": units}
    return {"class_name": "Dense", "config": settings, **beside}


def test_nested_layers_with_one_name_stay_apart(tmp_path):
    first, second = block_of_two(tmp_path, dense_entry(3), dense_entry(5))
    assert (first.name, second.name) == ("d", "d (2)")
    assert first.node != second.node


def test_a_layer_that_a_block_holds_twice_is_one_object(tmp_path):
    shared = dense_entry(3, shared_object_id=1)
    first, second = block_of_two(tmp_path, shared, shared)
    assert first.node == second.node


def test_layers_that_share_a_scope_get_their_own_ops():
    network = build_network(open_document(FIXTURES / "nesting/namesakes-keras2"), {})
    assert [
        (layer.name, layer.inputs, layer.outputs[0].shape, layer.multiply_adds)
        for layer in network.find(["block"]).layers
    ] == [("d", ["input_1"], (None, 3), 6), ("d (2)", ["d"], (None, 5), 15)]
