"""These checks read a Keras file's configuration."""

import json
import shutil

import h5py
import pytest

from support import FIXTURES, MADE, ask
from support.building import editing_keras

DROPOUT = {"class_name": "Dropout", "config": {"name": "inner", "rate": 0.5}}


@pytest.mark.parametrize(
    ("class_name", "settings", "training", "is_found"),
    [
        ("Dropout", {"rate": 0.5}, True, True),
        ("Dropout", {"rate": 0.5}, False, False),
        ("Dropout", {"rate": 0.0}, True, False),
        ("GaussianNoise", {"stddev": 0.1}, True, True),
        ("GaussianNoise", {"stddev": 0.0}, True, False),
        ("LSTM", {"dropout": 0.5}, True, True),
        ("LSTM", {"dropout": 0.0}, True, False),
        ("RNN", {"cell": {"class_name": "GRUCell", "config": {"dropout": 0.5}}}, True, True),
        ("TimeDistributed", {"layer": DROPOUT}, True, True),
        ("TimeDistributed", {"layer": DROPOUT}, False, False),
        ("RandomFourierFeatures", {}, True, False),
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


@pytest.mark.parametrize(("is_model", "is_found"), [(True, True), (False, False)])
def test_the_suffix_of_a_model_without_weights_is_judged(is_model, is_found, tmp_path):
    with h5py.File(path := tmp_path / "m.keras", "w") as file:
        if is_model:
            config = {"class_name": "Sequential", "config": {"name": "m", "layers": [DROPOUT]}}
            file.attrs["model_config"] = json.dumps(config)
        else:
            file["covars/values"] = [1.0]
    assert ("wrong-suffix" in str(ask("check", path)["findings"])) == is_found


@pytest.mark.parametrize(
    ("activation", "runtime", "is_found"),
    [("celu", "3.3", True), ("celu", "3.16", False), ("homemade", "3.3", False)],
)
def test_a_runtime_lacks_a_function_of_a_newer_keras(activation, runtime, is_found, tmp_path):
    with editing_keras(MADE / "keras3-files/classifier.keras", tmp_path / "m.keras") as config:
        config["config"]["layers"][-1]["config"]["activation"] = activation
    findings = ask("check", tmp_path / "m.keras", "--runtime", runtime)["findings"]
    assert (activation in str(findings)) == is_found
