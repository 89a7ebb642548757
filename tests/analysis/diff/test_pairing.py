"""Which weight or layer of one model is which of the other, within a format and across two."""

import shutil

import numpy as np
import pytest

from savedmodel_explorer.formats.checkpoint.table import Table
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.opening import open_document
from support import FIXTURES, MADE, VALUE, ask
from support.building import copy_of, editing, write_checkpoint, write_objects, write_table

CLASSIFIER = MADE / "keras3-files/classifier.keras"
SAME_WEIGHTS = "The weights are the same; the format differs."


@pytest.fixture(scope="module")
def weights():
    document = open_document(CLASSIFIER)
    return {weight.name: document.tensors[weight.key].array() for weight in parameters(document)}


def tensor_changes(answer):
    return sorted((c["weight"], c["change"]) for c in answer["changes"] if c["area"] == "tensor")


def test_a_weight_under_another_key_is_found_through_its_object(tmp_path):
    old = write_objects(tmp_path / "old", [{"a": 1, "b": 2}, {}, {}], {1: [1, 2], 2: [3, 4]})
    new = write_objects(tmp_path / "new", [{"a": 2, "b": 3}, {}, {}, {}], {2: [1, 2], 3: [3, 9]})
    changes = [c for c in ask("diff", old, new)["changes"] if c["area"] == "tensor"]
    assert [(c["name"], c["change"], c["new"]) for c in changes] == [
        (f"v2{VALUE}", "changed", "1 of 2 values differ, by at most 5 (relative 0.527)"),
        (f"v1{VALUE}", "renamed", f"v2{VALUE}"),
        (f"v2{VALUE}", "renamed", f"v3{VALUE}"),
    ]


def test_a_keras_3_exports_variables_go_by_name_and_not_by_place(tmp_path):
    """Gamma and beta trade places in each list, and so trade their keys."""
    with editing(copy := copy_of("keras3-export", tmp_path)) as meta:
        nodes = meta.object_graph_def.nodes
        names = [node.variable.name for node in nodes]
        gamma, beta = names.index("norm/gamma"), names.index("norm/beta")
        for edge in (edge for node in nodes for edge in node.children):
            edge.node_id = {gamma: beta, beta: gamma}.get(edge.node_id, edge.node_id)
    records, _ = Table(index := copy / "variables/variables.index").records()
    first, second = (f"variables/{place}{VALUE}".encode() for place in (2, 3))
    write_table(index, records | {first: records[second], second: records[first]})
    assert tensor_changes(ask("diff", MADE / "keras3-export", copy)) == [
        ("norm/beta", "renamed"),
        ("norm/gamma", "renamed"),
    ]


def test_a_renamed_layer_is_not_taken_for_new_wiring(tmp_path):
    source = FIXTURES / "networks/twins-keras2"
    file = copy_of("export", tmp_path, source) / "keras_metadata.pb"
    file.write_bytes(file.read_bytes().replace(b'"first"', b'"early"'))
    changes = ask("diff", source / "export", file.parent)["changes"]
    assert [(c["change"], c["old"], c["new"]) for c in changes] == [("renamed", "first", "early")]


@pytest.mark.parametrize("spelling", ["{}/{}", "classifier/{}/{}", "{}/lstm_cell_1/{}", "{}_3/{}"])
def test_retrained_weights_are_paired_however_a_format_spells_them(spelling, weights, tmp_path):
    retrained = {spelling.format(*name.split("/")): array + 1 for name, array in weights.items()}
    answer = ask("diff", CLASSIFIER, write_checkpoint(tmp_path / "new", retrained))
    assert tensor_changes(answer) == sorted((name, "changed") for name in weights)
    differences = [c["max_abs_difference"] for c in answer["changes"] if c["area"] == "tensor"]
    assert differences == pytest.approx([1] * 8)
    assert answer["summary"] == "The two differ."


def test_the_only_weight_left_of_a_shape_is_paired_whatever_its_name(weights, tmp_path):
    retrained = {name.replace("gamma", "scale"): array + 1 for name, array in weights.items()}
    answer = ask("diff", CLASSIFIER, write_checkpoint(tmp_path / "new", retrained))
    assert tensor_changes(answer) == sorted((name, "changed") for name in weights)


def test_a_weight_that_one_format_lacks_is_listed(weights, tmp_path):
    other = weights | {"extra/kernel": np.ones((2, 2), np.float32)}
    del other["scores/bias"]
    answer = ask("diff", CLASSIFIER, write_checkpoint(tmp_path / "new", other))
    assert tensor_changes(answer) == [("extra/kernel", "added"), ("scores/bias", "removed")]
    assert answer["summary"] == "The two differ."


def test_training_state_is_only_counted_across_formats(weights, tmp_path):
    trained = write_checkpoint(tmp_path / "new", weights | {"global_step": np.array(77)})

    def state(old, new):
        answer = ask("diff", old, new)
        assert tensor_changes(answer) == [] and answer["summary"] == SAME_WEIGHTS
        rows = [c for c in answer["changes"] if c["name"] == "state and copies"]
        return [(c["change"], c["old"], c["new"]) for c in rows]

    # The optimizer has a step, a learning rate, and two slots for each of six trained weights.
    assert state(CLASSIFIER, trained) == [("removed", "14 tensors", ""), ("added", "", "1 tensor")]
    assert state(trained, CLASSIFIER) == [("removed", "1 tensor", ""), ("added", "", "14 tensors")]


@pytest.mark.parametrize(
    ("labels", "summary"),
    [
        ("cat dog owl", "The layers and weights are the same; the format differs."),
        ("cat dog hen", "The two differ."),
        ("dog cat owl", "Existing clients will break: 1 breaking change."),
    ],
)
def test_two_formats_are_the_same_only_with_the_same_labels(labels, summary, tmp_path):
    for side, names in (("old", "cat dog owl"), ("new", labels)):
        (tmp_path / side).mkdir()
        (tmp_path / side / "labels.txt").write_text(names.replace(" ", "\n"))
    old = shutil.copy(CLASSIFIER, tmp_path / "old")
    new = shutil.copy(CLASSIFIER.with_suffix(".h5"), tmp_path / "new")
    assert ask("diff", old, new)["summary"] == summary
