"""Runs and generated requests, against a real TensorFlow named by TENSORFLOW_PYTHON."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import FAULTY, MADE, ROOT, SAVED_MODELS, ask, call, snapshot
from support.building import copy_of

PYTHON = os.environ.get("TENSORFLOW_PYTHON", "")
FROZEN = os.environ.get("FROZEN_PROGRAM", "")
pytestmark = pytest.mark.skipif(
    not PYTHON, reason="set TENSORFLOW_PYTHON to a Python with TensorFlow"
)
# These two were edited into shapes that TensorFlow does not load, or need a registered saver.
LOADABLE = [name for name in SAVED_MODELS if name not in ("edited-fields", "every-field")]


def shell(line, folder):
    path = f"{Path(PYTHON).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", line],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.mark.parametrize(
    ("name", "key", "shape"),
    [("keras2-tf215", "image", (2, 8, 8, 1)), ("multi-shard", "features", (3, 8))],
)
def test_run_gives_the_numbers_of_saved_model_cli(name, key, shape, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random(shape, "float32"))
    flags = ["--dir", MADE / name, "--tag_set", "serve", "--signature_def", "serving_default"]
    flags += ["--inputs", f"{key}={tmp_path / 'x.npy'}"]
    words = [
        Path(PYTHON).with_name("saved_model_cli"),
        "run",
        *flags,
        "--outdir",
        tmp_path / "theirs",
    ]
    subprocess.run(words, check=True, capture_output=True)
    assert call("run", *flags, "--python", PYTHON, "--outdir", tmp_path / "ours").status == 0
    ours, theirs = (np.load(tmp_path / side / "scores.npy") for side in ("ours", "theirs"))
    assert ours.any() and np.array_equal(ours, theirs)


def test_every_python_snippet_executes_and_every_rest_body_is_accepted(tmp_path):
    cases = []
    for name in LOADABLE:
        graphs = ask("show", MADE / name)["meta_graphs"]
        keys = next(graph for graph in graphs if graph["tags"] == ["serve"])["signatures"]
        for key in (key for key in keys if not key.startswith("__")):
            cases.append(
                {"model": str(MADE / name), **ask("request", MADE / name, "--signature_def", key)}
            )
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    said = shell(f"python '{Path(__file__).with_name('try_requests.py')}' cases.json", tmp_path)
    assert said.splitlines()[-1] == f"{len(cases)} requests accepted" and len(cases) > 15


@pytest.mark.parametrize(
    "name", ["keras2-tf215", "example-input", "serving-repo/ranker/10", "tf1-two-graphs"]
)
def test_the_cli_line_executes(name, tmp_path):
    assert "Result for output key" in shell(
        call("request", MADE / name, "--format", "cli").out, tmp_path
    )


def test_twice_and_against_another_version():
    old, new = (MADE / f"serving-repo/ranker/{n}" for n in (1, 2))
    answer = ask("run", old, "--python", PYTHON, "--seed", 1, "--twice", "--compare", new)
    assert (
        answer["deterministic"]
        and answer["differences_from_other"]["scores"]["max_abs_difference"] > 0
    )
    # On one row, two draws of this small dropout layer often agree by chance.
    rows = ("--seed", 1, "--input_exprs", "features=np.random.rand(64, 8)")
    dropout = ask("run", FAULTY / "training-mode", "--python", PYTHON, *rows, "--twice")
    assert not dropout["deterministic"]


def test_it_loads_as_a_server_does_and_shows_tensorflows_error():
    answer = call("run", FAULTY / "variable-not-restored", "--python", PYTHON)
    assert answer.status == 2 and "Could not find variable" in answer.err


def test_a_model_that_writes_a_file_leaves_its_folder_alone(tmp_path):
    before = snapshot(model := copy_of("file-io-op", tmp_path, FAULTY))
    answer = call("run", model, "--python", PYTHON)
    assert answer.status == 0 and "file-io-op" in answer.err and snapshot(model) == before


def test_the_package_imports_beside_tensorflow(tmp_path):
    code = "import tensorflow, savedmodel_explorer as s; print(s.open('%s').tags)"
    ours = Path(np.__file__).parents[1]
    setup = f"import sys; sys.path += ['{ROOT / 'desktop'}', '{ours}']; "
    assert shell(f'python -c "{setup}{code % (MADE / "debug-info")}"', tmp_path) == "['serve']\n"


@pytest.mark.skipif(not FROZEN, reason="set FROZEN_PROGRAM to a built program")
def test_the_frozen_build_runs_without_leaking_its_libraries(tmp_path):
    spy = tmp_path / "python"
    spy.write_text(f"#!/bin/sh\nenv > '{tmp_path}/seen'\nexec '{PYTHON}' \"$@\"\n")
    spy.chmod(0o755)
    words = [FROZEN, "run", MADE / "debug-info", "--python", spy, "--json"]
    assert json.loads(subprocess.check_output(words))["outputs"]["scores"]["shape"] == [1, 3]
    seen = (tmp_path / "seen").read_text()
    assert "_internal" not in seen and "_PYI" not in seen


def test_the_try_panel_runs_in_tensorflow_only_when_asked(qtbot):
    from savedmodel_explorer.gui.window.main_window import MainWindow
    from savedmodel_explorer.system.settings import Settings
    from support.driving import User

    qtbot.addWidget(window := MainWindow(Settings(python=PYTHON)))
    (user := User(window)).open(MADE / "debug-info")
    panel = user.panel("Try")
    panel.engine.setCurrentIndex(1)
    panel.engine.activated.emit(1)
    user.wait()
    panel.inputs.fields["features"].setText("np.ones((5, 8))")
    panel.inputs.entered.emit()
    user.wait()
    assert not panel.results.prediction.outputs
    panel.start.click()
    user.wait()
    assert panel.results.values.table.model().rowCount() == 5
    assert "Ran in TensorFlow" in panel.outcome.toPlainText()


def test_the_api_runs_as_the_command_does():
    import savedmodel_explorer

    model, words = savedmodel_explorer.open(MADE / "multi-shard"), ["--python", PYTHON]
    printed = ask("run", model.path, *words, "--input_exprs", "features=np.ones((2, 8))")
    assert model.run({"features": np.ones((2, 8))}, python=PYTHON) == printed
