"""A timeline finds where a run went wrong, and stays quiet on a sound one."""

import os
import shutil

import h5py
import numpy as np
import pytest

import savedmodel_explorer as explorer
from savedmodel_explorer.analysis.training.run import changed_on_disk
from savedmodel_explorer.locating.keras_forms import run_around
from savedmodel_explorer.model.opening import open_document
from support import FIXTURES, MADE, RECORDED, ask, call
from support.building import copy_of, write_checkpoint, write_objects

VALUES = FIXTURES / "values"


def test_real_trainings_are_told_apart(tmp_path):
    shutil.unpack_archive(RECORDED / "trainings.tar.xz", tmp_path, filter="data")
    runs = {run.name: explorer.timeline(run) for run in tmp_path.iterdir()}
    diverged = {name for name in runs if name.startswith("diverged")}
    assert len(diverged) >= 4 and len(runs) - len(diverged) >= 20
    wrong = {
        n: r["summary"] for n, r in runs.items() if bool(r["first_anomaly"]) != (n in diverged)
    }
    assert wrong == {}


def test_the_sentence_names_the_weight_and_the_last_good_checkpoint():
    answer = ask("timeline", VALUES / "run-diverged")
    assert answer["summary"] == (
        "bottleneck/kernel grew 30 times at ckpt-2000; the first NaN is at ckpt-3500; "
        "the last good checkpoint is ckpt-1500."
    )
    assert answer["checkpoints"][0]["learning_rate"] == pytest.approx(0.01)


def test_a_damaged_checkpoint_is_a_gap_and_never_the_last_good_one(tmp_path):
    run = copy_of("run-healthy", tmp_path, VALUES)
    os.truncate(run / "ckpt-4000.data-00000-of-00001", 10)
    (run / "ckpt-1000.index").write_bytes(b"")
    answer = call("timeline", run, "--json")
    gaps = [checkpoint["name"] for checkpoint in answer.json["checkpoints"] if checkpoint["gap"]]
    assert (answer.status, gaps, answer.json["last_good"]) == (
        1,
        ["ckpt-1000", "ckpt-4000"],
        "ckpt-3500",
    )


def test_a_layer_that_never_moves_is_named_and_one_changed_row_is_a_move(tmp_path):
    still = np.ones((300, 100), np.float32)
    for step in range(3):
        moved = still.copy()
        moved[7, 3] += step
        write_checkpoint(tmp_path / f"c-{step}", {"frozen/w": still, "sparse/w": moved})
    assert explorer.timeline(tmp_path)["unmoved"] == ["frozen"]


@pytest.mark.parametrize(
    ("run", "good"), [("run-diverged", "ckpt-1500"), ("run-keras-weights", "epoch-15.weights.h5")]
)
def test_a_check_of_the_folder_names_the_last_good_checkpoint(run, good):
    assert (
        f"The last good checkpoint is {good}."
        in ask("check", VALUES / run)["findings"][0]["message"]
    )


def test_a_folder_of_keras_files_opens_on_the_newest():
    assert explorer.open(VALUES / "run-keras-weights").path.name == "epoch-24.weights.h5"
    names = ["w.09-nan.h5", "w.10-0.25.h5", "w.2-1.50.h5", "other.h5"]
    assert run_around("w.10-0.25.h5", names) == ["w.2-1.50.h5", "w.09-nan.h5", "w.10-0.25.h5"]
    assert run_around("other.h5", names) == []


def test_the_report_on_a_run_says_where_it_diverged(tmp_path):
    call("check", VALUES / "run-diverged", "--report", page := tmp_path / "report.html")
    step = ask("timeline", VALUES / "run-diverged")["summary"].partition(",")[0]
    assert "Timeline" in page.read_text("utf-8") and step in page.read_text("utf-8")


@pytest.mark.parametrize(("best", "is_sound"), [((np.inf, 2, 1), True), ((2, 1, np.inf), False)])
def test_a_best_loss_that_starts_at_infinity_is_no_divergence(best, is_sound, tmp_path):
    for step, value in enumerate(best, 1):
        arrays = {"kernel": np.ones((4, 4), np.float32), "best": np.array(value, np.float32)}
        write_checkpoint(tmp_path / f"ckpt-{step}", arrays)
    assert (explorer.timeline(tmp_path)["first_anomaly"] is None) == is_sound


def test_a_keras_run_has_its_steps_and_rates(tmp_path):
    for epoch, rate in enumerate((0.5, 3.0), 1):
        with h5py.File(tmp_path / f"model.{epoch:02}.weights.h5", "w") as file:
            file["layers/dense/vars/0"] = np.ones((4, 4), np.float32)
            file["optimizer/vars/0"] = np.int64(10 * epoch)
            file["optimizer/vars/1"] = np.float32(rate)
    rows = explorer.timeline(tmp_path)["checkpoints"]
    assert [(row["step"], row["learning_rate"]) for row in rows] == [(10, 0.5), (20, 3.0)]


def test_a_run_that_drops_its_oldest_keras_file_for_a_new_one_has_changed(
    tmp_path, in_this_process
):
    for number in (1, 2, 3):
        shutil.copy(MADE / "keras3-files" / "classifier.keras", tmp_path / f"m-0{number}.keras")
    document = open_document(tmp_path / "m-02.keras")
    assert not changed_on_disk(document)
    (tmp_path / "m-01.keras").rename(tmp_path / "m-04.keras")
    assert changed_on_disk(document)


@pytest.mark.parametrize(("values", "word"), [((np.inf, 1), "Inf"), ((np.inf, np.nan), "NaN")])
def test_an_infinity_is_not_called_nan(values, word, tmp_path):
    for step, row in enumerate([(1, 1), (50, 50), values], 1):
        write_checkpoint(tmp_path / f"ckpt-{step}", {"kernel": np.array([row], np.float32)})
    text = call("timeline", tmp_path).out
    assert f"the first {word} is at ckpt-3" in text and f"bad: first {word}" in text


@pytest.mark.parametrize(("rate", "good"), [(0.1, "c-2"), (np.nan, "c-1"), (np.inf, "c-1")])
def test_an_optimizers_scalar_must_be_finite_to_resume_from(rate, good, tmp_path):
    edges = [{"kernel": 1, "optimizer": 2}, {}, {"learning_rate": 3}, {}]
    for step, value in enumerate((0.1, rate), 1):
        write_objects(tmp_path / f"c-{step}", edges, {1: np.ones((2, 2)), 3: value})
    assert explorer.timeline(tmp_path)["last_good"] == good
