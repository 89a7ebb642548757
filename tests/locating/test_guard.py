"""No command, export or screenshot writes over a file of a model, whichever file was opened."""

import shutil
import subprocess
import sys

import pytest

import savedmodel_explorer
from savedmodel_explorer.schema import messages
from support import FAULTY, MADE, call, snapshot
from support.building import copy_of


def frozen_graph_in_an_export(folder):
    model = copy_of("tf1-assets", folder)
    graph = messages.SavedModel.FromString((model / "saved_model.pb").read_bytes())
    (model / "saved_model.pb").write_bytes(graph.meta_graphs[0].graph_def.SerializeToString())
    return model


def alone(name):
    def make(folder):
        (folder / "model").mkdir()
        shutil.copyfile(MADE / name, folder / "model" / (MADE / name).name)
        return folder / "model"

    return make


def archive(folder):
    shutil.make_archive(folder / "model" / "packed", "zip", MADE / "debug-info")
    return folder / "model"


def fixture(name, source=MADE):
    return lambda folder: copy_of(name, folder, source)


KINDS = {
    "export": fixture("text-lookup"),
    "text export": fixture("tf1-two-graphs-pbtxt"),
    "checkpoints": fixture("guide-checkpoints"),
    "meta graph and checkpoint": fixture("tf1-checkpoint"),
    "V1 checkpoint": fixture("tf1-v1-format"),
    "frozen graph in an export": frozen_graph_in_an_export,
    "keras": alone("keras3-files/classifier.keras"),
    "h5": alone("keras3-files/classifier.h5"),
    "archive": archive,
    "damaged": fixture("model-file-corrupt", FAULTY),
    "pointers": fixture("lfs-pointer", FAULTY),
}


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("kind", KINDS)
def test_a_report_replaces_no_file_of_the_model_whichever_was_opened(kind, tmp_path):
    model = KINDS[kind](tmp_path)
    before = snapshot(model)
    for opened in (model, *files_in(model)):
        for victim in files_in(model):
            answer = call("check", opened, "--report", victim, "--overwrite")
            refusals = ("inside the model", "is not a TensorFlow model")
            assert answer.status == 2 and any(text in answer.err for text in refusals)
    assert snapshot(model) == before


@pytest.mark.parametrize("name", ["multi-shard", "tf1-checkpoint/model.ckpt-5.meta"])
def test_an_export_stays_out_of_the_models_folder(name, tmp_path):
    folder = copy_of(name.partition("/")[0], tmp_path)
    answer = call("tensors", tmp_path / name, "--out", folder / "all.npz")
    assert answer.status == 2 and "inside the model" in answer.err
    with pytest.raises(savedmodel_explorer.ExplorerError, match="inside the model"):
        savedmodel_explorer.open(tmp_path / name).export(folder / "all.npz")


def test_every_version_of_a_repository_is_protected(tmp_path):
    repository = copy_of("serving-repo", tmp_path)
    victim = repository / "ranker" / "1" / "saved_model.pb"
    assert call("check", repository, "--report", victim, "--overwrite").status == 2
    assert call("tensors", repository, "--out", victim.with_name("all.npz")).status == 2


@pytest.mark.skipif(sys.platform == "win32", reason="links need an administrator")
def test_neither_end_of_a_link_in_a_hub_cache_is_replaced(tmp_path):
    model = copy_of("debug-info", tmp_path)
    link, blob = model / "saved_model.pb", tmp_path / "blob"
    link.symlink_to(link.rename(blob))
    for victim in (link, blob):
        assert call("check", model, "--report", victim, "--overwrite").status == 2
    assert link.is_symlink() and blob.read_bytes()[:1] == b"\x08"


@pytest.mark.parametrize("name", ["keras3-files/classifier.h5", "tf1-checkpoint/model.ckpt-5.meta"])
def test_a_report_may_lie_beside_a_model_that_is_one_file(name, tmp_path):
    folder = alone(name)(tmp_path)
    assert call("check", *files_in(folder), "--report", folder / "report.html").status == 0


@pytest.mark.parametrize(
    ("kind", "opened", "victim"),
    [
        ("meta graph and checkpoint", "model.ckpt-5.meta", "model.ckpt-5.index"),
        ("pointers", ".", "saved_model.pb"),
    ],
)
def test_a_screenshot_replaces_no_file_of_any_tab(kind, opened, victim, tmp_path):
    model = KINDS[kind](tmp_path)
    before = snapshot(model)
    words = [MADE / "debug-info", model / opened, "--screenshot", model / victim]
    done = subprocess.run(
        [sys.executable, "-m", "savedmodel_explorer", *words], capture_output=True
    )
    assert done.returncode == 2 and snapshot(model) == before


def test_the_outermost_archive_is_protected(tmp_path):
    shutil.make_archive(tmp_path / "source" / "inner", "zip", MADE / "multi-shard")
    outer = shutil.make_archive(tmp_path / "outer", "zip", tmp_path / "source")
    model = savedmodel_explorer.open(f"{outer}/inner.zip")
    with pytest.raises(savedmodel_explorer.ExplorerError, match="inside the model"):
        model.save_report(outer, overwrite=True)
    model.export(tmp_path / "beside.npz")
