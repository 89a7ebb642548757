import hashlib
import json
import sys
import tempfile

import h5py
import numpy as np
import pytest

from savedmodel_explorer.base import child_calls, child_side
from savedmodel_explorer.formats.keras import hdf5_child
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.opening import open_document
from support import MADE, RECORDED, ask
from support.building import flip_byte, hanging_hdf5


@pytest.mark.parametrize("name", ["classifier.keras", "classifier.h5", "classifier.weights.h5"])
def test_keras_weights_equal_what_keras_reads(name):
    wanted = json.loads((RECORDED / "keras-weights.json").read_text())["files"][name]
    document = open_document(MADE / "keras3-files" / name)
    got = {
        layer.name: sorted(
            hashlib.sha256(document.tensors[w.key].array().tobytes()).hexdigest()
            for w in layer.weights
        )
        for layer in network_of(document).model.layers
        if layer.weights
    }
    assert got == {layer: sorted(digests) for layer, digests in wanted.items()}


def test_hdf5_links_and_external_storage_are_not_followed(tmp_path):
    (tmp_path / "secret").write_bytes(bytes(range(16)))
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["w"] = np.ones(2)
    with h5py.File(tmp_path / "m.weights.h5", "w") as file:
        file["layers/a/vars/0"] = np.ones(2)
        file["layers/a/vars/1"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "w")
        file.create_dataset(
            "layers/a/vars/2", (16,), "u1", external=[(str(tmp_path / "secret"), 0, 16)]
        )
    tensors = ask("tensors", tmp_path / "m.weights.h5", "--hash")["tensors"]
    assert [(t["key"][-1], "sha256" in t) for t in tensors] == [("0", True), ("2", False)]


def test_damage_that_hangs_the_hdf5_library_still_leaves_the_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(child_side, "LONGEST_STEP_SECONDS", 0.5)
    whole, damaged = MADE / "keras3-files" / "classifier.h5", hanging_hdf5(tmp_path)
    document = open_document(damaged)
    assert "gave up" in document.keras_file.problem.brief
    assert "damaged" not in document.keras_file.problem.brief
    for key, tensor in open_document(whole).tensors.items():
        assert np.array_equal(document.tensors[key].array(), tensor.array())


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [(sys, "executable", "/absent"), (sys, "executable", None), (tempfile, "tempdir", "/absent")],
)
def test_a_keras_file_opens_where_no_child_can_start(owner, name, value, monkeypatch):
    monkeypatch.setattr(owner, name, value)
    assert len(open_document(MADE / "keras3-files" / "classifier.h5").tensors) > 3


@pytest.mark.parametrize("in_attribute", [False, True])
def test_damaged_hdf5_text_costs_no_numbers(in_attribute, tmp_path):
    with h5py.File(path := tmp_path / "m.weights.h5", "w") as file:
        file["a/vars/1"] = np.arange(3.0)
        (file.attrs if in_attribute else file["a/vars"])["0"] = "text"
    flip_byte(path, path.read_bytes().index(b"GCOL"))
    assert open_document(path).tensors["a/vars/1"].array().tolist() == [0, 1, 2]


def test_giving_up_is_a_check_not_run_and_no_damage(monkeypatch):
    def give_up(*_):
        raise child_calls.ChildFailed(has_crashed=False)

    monkeypatch.setattr(child_calls, "ask", give_up)
    for name in ("classifier.h5", "classifier.keras"):
        answer = ask("check", MADE / "keras3-files" / name)
        assert [finding["code"] for finding in answer["findings"]] == ["not-checked"]
        assert "gave up" in answer["findings"][0]["message"] and "damaged" not in str(answer)


@pytest.mark.parametrize(
    ("work", "question"),
    [
        (hdf5_child.list_hdf5, ([("absent.h5", 0, 0)], False)),
        (hdf5_child.decode_hdf5, (("absent.h5", 0, 0), [], "")),
    ],
)
def test_the_watch_for_a_hang_starts_only_once_h5py_is_imported(work, question, monkeypatch):
    beats = []
    monkeypatch.setattr(child_side.Pulse, "step", lambda pulse: beats.append(pulse))
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError):
        work(question)
    assert beats == []
