import shutil
import sys
from functools import partial

import numpy as np
import pytest

import savedmodel_explorer
from support import FAULTY, MADE, TRUTH, ask
from support.building import copy_of, flip_byte


def test_the_python_api(tmp_path):
    with savedmodel_explorer.open(MADE / "keras2-tf215") as model:
        assert (model.kind, model.tags) == ("saved_model", ["serve"])
        assert model.signatures["serving_default"]["inputs"]["image"]["shape"] == [None, 8, 8, 1]
        assert model.objects()[0]["path"] == []
        assert len(model.tensors()) == len(TRUTH["keras2-tf215"]["tensors"])
        assert [finding["code"] for finding in model.check()] == ["training-state"]
        kernel = model.tensor("layer_with_weights-0/kernel")
        model.export(tmp_path / "kernel.npy", "layer_with_weights-0/kernel")
    assert kernel.shape == (3, 3, 1, 4)
    assert np.array_equal(np.load(tmp_path / "kernel.npy"), kernel)
    with pytest.raises(savedmodel_explorer.ExplorerError, match="does not exist"):
        savedmodel_explorer.open(tmp_path / "absent")


RANKER, PAIRS = MADE / "serving-repo" / "ranker", MADE / "restore-pairs"
SOUND_AND_DAMAGED = [
    MADE / "example-input",
    FAULTY / "shard-missing",
    FAULTY / "model-file-corrupt",
]
each_model = pytest.mark.parametrize("path", SOUND_AND_DAMAGED, ids=lambda path: path.name)


def assert_same_as_command(ask_api, *words):
    """Comparing the reprs also proves that no enum or tuple hides in the answer."""
    try:
        answer = ask_api()
    except savedmodel_explorer.ExplorerError as error:
        answer = {"error": {"code": error.code, "message": str(error)}}
    assert repr(answer) == repr(ask(*words))


@each_model
def test_each_answer_about_one_model_is_the_commands(path):
    model = savedmodel_explorer.open(path)
    assert_same_as_command(model.sizes, "sizes", path)
    assert_same_as_command(model.request, "request", path)
    assert_same_as_command(
        lambda: savedmodel_explorer.show(path, list_ops=True), "show", path, "--list_ops"
    )
    assert_same_as_command(lambda: savedmodel_explorer.check(path), "check", path)
    listed = ask("objects", path)
    assert repr(model.objects()) == repr(listed["objects"])
    assert model.concrete_functions() == listed["concrete_functions"]


@each_model
def test_each_answer_about_two_models_is_the_commands(path):
    for name in ("diff", "match"):
        answer = partial(getattr(savedmodel_explorer, name), RANKER / "1", path)
        assert_same_as_command(answer, name, RANKER / "1", path)


def test_folders_are_shown_and_checked():
    assert_same_as_command(lambda: savedmodel_explorer.show(RANKER), "show", RANKER)
    checked = savedmodel_explorer.check(RANKER, quick=True, ignore=["temp-leftover"])
    assert [finding["code"] for finding in checked["findings"]] == ["version-breaks-clients"]


def test_open_models_can_be_compared_and_stay_open(tmp_path):
    archive = shutil.make_archive(tmp_path / "2", "zip", RANKER / "2")
    with savedmodel_explorer.open(archive) as old:
        assert savedmodel_explorer.diff(old, RANKER / "10")["breaking"]
        assert all("error" not in row for row in old.tensors(stats=True))
    assert savedmodel_explorer.match(PAIRS / "saved", PAIRS / "wider")["restore_fails"]


@pytest.mark.parametrize(
    ("path", "codes"),
    [
        (MADE / "keras2-tf215", []),
        (FAULTY / "model-file-corrupt", ["model-file-corrupt"]),
        (FAULTY / "variables-missing", ["variables-missing"]),
    ],
)
def test_problems_tell_of_damage(path, codes):
    assert [problem["code"] for problem in savedmodel_explorer.open(path).problems] == codes


def test_a_request_is_for_the_export_beside_the_checkpoints(tmp_path):
    copy_of("serving-repo/ranker", folder := copy_of("guide-checkpoints", tmp_path))
    assert "ranker/versions/10" in savedmodel_explorer.open(folder).request()["url"]


def test_a_run_says_how_to_get_tensorflow():
    with pytest.raises(savedmodel_explorer.ExplorerError, match="pip install tensorflow"):
        savedmodel_explorer.open(RANKER / "1").run(python=sys.executable)


def test_a_report_is_written_outside_the_model_and_over_nothing(tmp_path):
    model = savedmodel_explorer.open(copy_of("checksum-mismatch", tmp_path, FAULTY))
    model.save_report(page := tmp_path / "report.html")
    assert "[checksum-mismatch]" in page.read_text("utf-8")
    for refused in (page, model.path / "report.html"):
        with pytest.raises(savedmodel_explorer.ExplorerError):
            model.save_report(refused)
    assert not (model.path / "report.html").exists()


def test_no_converter_is_promised_a_model_with_damaged_weights(tmp_path):
    path = copy_of("keras2-tf215", tmp_path)
    assert savedmodel_explorer.open(path).converters(["tflite"])["tflite"]["converts"]
    flip_byte(path / "variables/variables.data-00000-of-00001", 20)
    verdicts = savedmodel_explorer.open(path).converters(["tflite"])
    assert verdicts["tflite"]["converts"] is None
    assert verdicts == savedmodel_explorer.check(path, converters=["tflite"])["converters"]
