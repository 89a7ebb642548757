"""`match` on Keras files says what Keras's own load_weights did."""

import json
import shutil
from unittest import mock

import pytest

from savedmodel_explorer.analysis.restore.explain import explain
from savedmodel_explorer.base import child_calls
from savedmodel_explorer.model.opening import open_document
from support import FIXTURES, ask, call

MISFITS = FIXTURES / "loading" / "weights-do-not-fit"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    shutil.unpack_archive(FIXTURES / "keras-forms/load-weights.tar.xz", folder, filter="data")
    with mock.patch.object(child_calls, "available", False):
        paths = [path for path in folder.iterdir() if path.suffix != ".json"]
        documents = {path.name: open_document(path) for path in paths}
    return documents, json.loads((folder / "verdicts.json").read_text())


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_every_recorded_pair_gets_the_verdict_of_keras(recorded, suffix):
    documents, verdicts = recorded
    assert len(verdicts) == 576 and 150 < sum(loads for *_, loads in verdicts) < 400
    wrong = [
        (saved, live, loads)
        for saved, live, loads in verdicts
        if explain(documents[saved], documents[live + suffix]).restore_fails == loads
    ]
    assert wrong == []


def test_a_clash_has_both_shapes_and_a_way_around_it():
    answer = ask("match", MISFITS / "wider.weights.h5", MISFITS / "model.keras")
    clash = answer["clashes"][0]
    assert clash["target_name"] == "fc1/kernel"
    assert clash["checkpoint_type"] != clash["target_type"]
    assert answer["hints"][0]["code"] == "model.load_weights(path, skip_mismatch=True)"


def test_a_missing_layer_in_the_older_layout_needs_by_name():
    answer = ask("match", MISFITS / "fewer-legacy.h5", MISFITS / "model-legacy.h5")
    assert [hint["code"] for hint in answer["hints"]] == ["model.load_weights(path, by_name=True)"]


def test_an_architecture_alone_can_be_the_target():
    forms = FIXTURES / "keras-forms"
    assert call("match", forms / "plain.h5", forms / "architecture.json").status == 0
    assert call("match", forms / "lookup.keras", forms / "architecture.json").status == 1
