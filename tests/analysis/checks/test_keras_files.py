"""These checks read a Keras file's configuration."""

import json
import shutil

import h5py
import pytest

from support import FIXTURES, MADE, ask
from support.building import editing_keras


@pytest.mark.parametrize(
    ("class_name", "settings", "training", "is_found"),
    [
        ("Dropout", {"rate": 0.5}, True, True),
        ("Dropout", {"rate": 0.5}, False, False),
        ("Dropout", {"rate": 0.0}, True, False),
        ("BatchNormalization", {}, True, True),
        ("BatchNormalization", {"trainable": False}, True, False),
    ],
)
def test_a_layer_that_is_always_called_for_training(
    class_name, settings, training, is_found, tmp_path
):
    with editing_keras(MADE / "keras3-files/classifier.keras", tmp_path / "m.keras") as config:
        layer = {"class_name": class_name, "config": {"name": "extra", **settings}}
        layer["inbound_nodes"] = [{"args": [], "kwargs": {"training": training}}]
        config["config"]["layers"].append(layer)
    codes = [finding["code"] for finding in ask("check", tmp_path / "m.keras")["findings"]]
    assert ("training-mode" in codes) == is_found


def test_a_file_that_is_older_than_the_runtime_is_not_told_to_upgrade():
    file = FIXTURES / "networks/recurrent-keras2/model.h5"
    (finding,) = ask("check", file, "--runtime", "3.16")["findings"]
    assert "older than that runtime" in finding["fix"]


@pytest.mark.parametrize(
    ("class_name", "is_found"), [("LayerNormalization", True), ("Activation", False)]
)
def test_weights_in_a_layer_that_calls_for_none_are_no_all_clear(class_name, is_found, tmp_path):
    shutil.copyfile(MADE / "keras3-files/classifier.h5", copy := tmp_path / "m.h5")
    with h5py.File(copy, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        last = config["config"]["layers"][-1]
        last["class_name"] = class_name
        last["config"] = {"name": last["config"]["name"], "center": False, "scale": False}
        file.attrs["model_config"] = json.dumps(config)
    answer = ask("check", copy)
    assert ("needs 0 weights, and the file has 2" in str(answer["findings"])) == is_found
    assert ("usually has none" in str(answer["not_run"])) != is_found
