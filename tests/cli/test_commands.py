import os
import shutil
import subprocess
import sys

import pytest

from support import FAULTY, MADE, ask, call, snapshot
from support.building import copy_of, editing

READERS = (["show"], ["show", "--all"], ["objects"], ["tensors", "--stats", "--hash"])
READERS += (["check"], ["sizes"], ["request"])


@pytest.mark.parametrize("name", ["text-lookup", "guide-checkpoints", "keras3-files"])
def test_no_command_changes_the_models_folder(name, tmp_path):
    model = copy_of(name, tmp_path)
    before = snapshot(model)
    writers = (
        ["tensors", "--out", tmp_path / "all.npz"],
        ["check", "--report", tmp_path / "r.html"],
    )
    for words in (*READERS, *writers, ["diff", model], ["match", model]):
        call(*words, model)
    assert (tmp_path / "all.npz").exists() and (tmp_path / "r.html").exists()
    assert snapshot(model) == before


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (0, ["check", FAULTY / "stale-shard"]),
        (1, ["check", FAULTY / "stale-shard", "--fail-on", "warning"]),
        (0, ["check", FAULTY / "checksum-mismatch", "--ignore", "checksum-mismatch"]),
        (0, ["check", FAULTY / "checksum-mismatch", "--quick"]),
        (0, ["show", FAULTY / "shard-missing"]),
        (1, ["tensors", FAULTY / "shard-missing"]),
        (1, ["diff", MADE / "serving-repo/ranker/1", MADE / "serving-repo/ranker/2"]),
        (
            0,
            ["diff", *(MADE / f"serving-repo/ranker/{n}" for n in (1, 2)), "--fail-on", "breaking"],
        ),
        (2, ["show", MADE / "nothing"]),
        (2, ["show", MADE / "tf1-two-graphs", "--tag_set", "gpu"]),
        (2, ["check", MADE / "multi-shard", "--ignore", "typo"]),
        (2, ["show", "--unknown"]),
    ],
)
def test_exit_status(status, words):
    assert call(*words).status == status


def test_tag_set_picks_the_meta_graph():
    text = call("show", "--dir", MADE / "tf1-two-graphs", "--tag_set", "train").out
    assert text.splitlines()[1:] == ['SignatureDef key: "loss"']


def test_a_report_keeps_names_as_text(tmp_path):
    model = copy_of("multi-shard", tmp_path)
    with editing(model) as meta:
        meta.signature_def["<script>x</script>"].CopyFrom(meta.signature_def["serving_default"])
    call("check", model, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page and "href" not in page


def test_check_sums_up_a_folder_of_models():
    answer = ask("check", MADE / "serving-repo")
    assert len(answer["models"]) == 4
    assert "version-breaks-clients" in {finding["code"] for finding in answer["findings"]}


def test_show_imports_nothing_heavy():
    code = (
        "import sys; from savedmodel_explorer.__main__ import main; main();"
        "print({'PySide6', 'numpy', 'h5py', 'tensorflow'} & set(sys.modules))"
    )
    words = [sys.executable, "-c", code, "show", "--dir", MADE / "keras2-tf215", "--all"]
    assert subprocess.check_output(words, text=True).splitlines()[-1] == "set()"


def test_the_window_without_a_screen_says_so():
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform != "linux":
        pytest.skip("only Linux can lack a screen")
    environment = {name: value for name, value in os.environ.items() if name not in screens}
    words = [sys.executable, "-m", "savedmodel_explorer"]
    done = subprocess.run(words, env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and "no screen" in done.stderr


def test_a_mistyped_command_opens_no_window():
    done = subprocess.run(
        [sys.executable, "-m", "savedmodel_explorer", "chek", "x"], capture_output=True
    )
    assert done.returncode == 2 and b"Did you mean check?" in done.stderr


def test_request_finds_the_export_beside_the_checkpoints(tmp_path):
    copy_of("serving-repo/ranker", folder := copy_of("guide-checkpoints", tmp_path))
    assert "ranker/versions/10" in ask("request", folder)["url"]


def test_a_long_name_in_another_script_can_be_written(tmp_path):
    out = tmp_path / ("模" * 82 + ".npz")
    assert call("tensors", MADE / "debug-info", "--out", out).status == 0 and out.exists()


@pytest.mark.parametrize(
    ("second", "converts"),
    [(MADE / "debug-info", True), (MADE / "text-lookup", False), (None, None)],
)
def test_a_folder_converts_only_if_each_of_its_models_does(second, converts, tmp_path):
    shutil.copytree(MADE / "debug-info", tmp_path / "a")
    shutil.copytree(second or MADE / "debug-info", tmp_path / "b")
    if not second:
        (tmp_path / "b" / "saved_model.pb").write_bytes(b"")
    verdict = ask("check", tmp_path, "--for", "tflite", "--quick")["converters"]["tflite"]
    assert (verdict["converts"], verdict["code"]) == (converts, None)
    reasons = [obstacle["why"] for obstacle in verdict["obstacles"]] + verdict["unknown"]
    assert bool(reasons) != bool(converts)
    assert all(reason.startswith(f"{tmp_path / 'b'}: ") for reason in reasons)


def test_a_warm_up_file_is_written_while_a_body_is_judged(tmp_path):
    (body := tmp_path / "body.json").write_text("{}")
    call("request", MADE / "debug-info", "--warmup", tmp_path / "alone")
    answer = call("request", MADE / "debug-info", "--validate", body, "--warmup", tmp_path / "both")
    assert answer.status == 1 and "Refused" in answer.out
    assert (tmp_path / "both").read_bytes() == (tmp_path / "alone").read_bytes()


def test_a_mistyped_input_shape_is_refused_before_the_model_is_read():
    answer = call("summary", MADE / "nothing", "--input_shape", "x=1,two")
    assert answer.status == 2 and "is not a shape" in answer.err
