"""Every form of a Keras model opens as one whole model."""

import json
import shutil

import pytest

from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.refs import FileRef
from savedmodel_explorer.presentation.rows.inspection import inspect
from support import FIXTURES, ask, call
from support.building import flip_byte

FORMS = FIXTURES / "keras-forms"


@pytest.mark.parametrize(
    "name", ["npz.keras", "windows.keras", "keras1.h5", "architecture.json", "user-block.h5"]
)
def test_each_form_gives_the_same_network(name):
    summary = ask("summary", FORMS / name)
    layers = [
        (layer["name"], layer["output_shapes"], [weight["name"] for weight in layer["weights"]])
        for layer in summary["layers"]
    ]
    assert layers == [
        ("fc0", [[None, 8]], ["fc0/kernel", "fc0/bias"]),
        ("fc1", [[None, 3]], ["fc1/kernel", "fc1/bias"]),
    ]
    assert summary["parameters"] == 67 and call("check", FORMS / name).status == 0


@pytest.mark.parametrize("name", ["npz.keras", "user-block.h5"])
def test_each_form_gives_the_same_values(name):
    changes = ask("diff", FORMS / "plain.h5", FORMS / name)["changes"]
    assert [change for change in changes if change["area"] != "metadata"] == []


def test_a_custom_layer_in_an_architecture_leaves_the_count_unknown(tmp_path):
    config = json.loads((FORMS / "architecture.json").read_text())
    config["config"]["layers"][-1] |= {"module": None, "class_name": "Head"}
    (path := tmp_path / "model.json").write_text(json.dumps(config))
    assert ask("summary", path)["parameters"] is None
    assert "at least 40 parameters" in call("summary", path).out


def test_a_pandas_store_is_named_for_what_it_is():
    answer = call("show", FORMS / "table.h5")
    assert answer.status == 2 and "a pandas store" in answer.err


def test_the_members_of_an_archive_are_listed_and_previewed():
    document = open_document(FORMS / "lookup.keras")
    paths = {path.name: path for path in document.contents}
    assert inspect(document, FileRef(paths["vocabulary.txt"])).preview.endswith("cat\ndog")
    assert '"class_name": "Sequential"' in inspect(document, FileRef(paths["config.json"])).preview


def test_a_large_initializer_is_named_among_the_sizes():
    text = call("sizes", FORMS / "lookup.keras").out
    assert "embeddings_initializer of embed" in text and "vocabulary.txt" in text


def test_a_member_that_fails_the_checksum_of_the_zip_is_found(tmp_path):
    path = shutil.copyfile(FORMS / "lookup.keras", tmp_path / "m.keras")
    flip_byte(path, path.read_bytes().rindex(b"cat\ndog"))
    (finding,) = ask("check", path)["findings"]
    assert finding["code"] == "checksum-mismatch" and "vocabulary.txt" in finding["message"]
