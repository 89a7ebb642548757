"""Every kind of generated Python runs."""

import contextlib
import json
import os
import re
import shutil
import subprocess

import pytest

import savedmodel_explorer as explorer
from support import FIXTURES

pytestmark = pytest.mark.skipif(
    "TENSORFLOW_PYTHON" not in os.environ, reason="set TENSORFLOW_PYTHON"
)
AUTHORS_CODE = """
import tf_keras
def build_model():
    return tf_keras.models.model_from_json(open({architecture!r}).read())
"""
RUNNER = """
import json, sys, tf_keras, keras
failures = []
for code in json.load(sys.stdin):
    try:
        exec(code, {})
    except Exception as error:
        failures.append(f"{code}\\n{type(error).__name__}: {str(error)[-300:]}")
    tf_keras.backend.clear_session()
sys.exit("\\n\\n".join(failures) or 0)
"""
NEEDS_MORE = re.compile(
    r"author's code|build_model|bytecode|Restore them|Put yours in"
    r"|import (tensorflow_|keras_|transformers)"
)
"""Such a snippet says that it needs the author's code, or a package that is not installed."""
CANNOT_ANSWER = {"no-cpu-kernel", "python-op", "file-io-op", "custom-op", "vocabulary-misread"}
CALLED = """verdicts/request-jpeg/m verdicts/request-ragged/m verdicts/request-sparse/m
verdicts/request-two-examples/m verdicts/request-zero-dimension/m"""


def run_all(snippets, folder):
    words = [os.environ["TENSORFLOW_PYTHON"], "-c", RUNNER]
    done = subprocess.run(
        words, input=json.dumps(snippets), text=True, capture_output=True, cwd=folder
    )
    assert done.returncode == 0, done.stderr[-30000:]


def models_in(folder):
    yield from (graph.parent for graph in folder.rglob("saved_model.pb*"))
    for pattern in ("*.keras", "*.h5", "*.meta", "frozen*.pb", "model.json"):
        yield from folder.rglob(pattern)


def snippets_of(path):
    """List the loading code and the request that are printed for a model."""
    try:
        model = explorer.open(path)
    except explorer.ExplorerError:
        return []
    # What a scan warns of is never run.
    if model.scan()["verdict"] == "risky":
        return []
    findings = model.check()
    snippets = [way["code"] for way in model.loaders().values() if way["code"]]
    # Every sample holds zeros, which have no inverse, and mark an empty place in this table.
    refuses_zero = "mutable-tables" in str(path) or "inverse" in path.name
    if not refuses_zero and not any(
        f["severity"] == "error" or f["code"] in CANNOT_ANSWER for f in findings
    ):
        with contextlib.suppress(explorer.ExplorerError):
            snippets.append(model.request()["snippets"]["python"])
    return [code for code in snippets if not NEEDS_MORE.search(code)]


def kind_of(code):
    """Leave out the texts and numbers, so that two snippets of one kind become the same."""
    lines = re.sub(r"'[^']*'|\[[^\]]*\]|\([\d, ]*\)|\d+", "", code).splitlines()
    return frozenset(lines)


@pytest.mark.timeout(1800)
def test_each_kind_of_snippet_runs(tmp_path):
    every = (code for path in sorted(models_in(FIXTURES)) for code in snippets_of(path))
    snippets = list({kind_of(code): code for code in every}.values())
    (tmp_path / "model.h5").write_text("mine")
    run_all(snippets, tmp_path)
    assert snippets and [(f.name, f.read_text()) for f in tmp_path.iterdir()] == [
        ("model.h5", "mine")
    ]


def test_weights_load_into_the_authors_model(tmp_path):
    own = AUTHORS_CODE.format(architecture=str(FIXTURES / "loading/weights-only/model.json"))
    code = explorer.open(FIXTURES / "loading/weights-only/model.h5").loaders()["keras2"]["code"]
    run_all([own + code], tmp_path)


def test_the_code_for_custom_objects_loads_the_model(tmp_path):
    shutil.unpack_archive(FIXTURES / "keras-forms/loading.tar.xz", tmp_path, filter="data")
    own = "import keras\nclass Mine(keras.layers.Layer):\n  def call(self, x): return x\n"
    own += "Registered = Mine\nmy_function = lambda x: x\n"
    names = ["own-layer-3.keras", "own-layer-3.h5", "registered-3.keras", "own-activation-3.keras"]
    codes = (explorer.open(tmp_path / name).loaders()["keras3"]["code"] for name in names)
    run_all([own + code for code in codes], tmp_path)


@pytest.mark.parametrize("name", CALLED.split())
def test_each_sample_input_runs_in_a_session(name):
    assert explorer.open(FIXTURES / name).run(python=os.environ["TENSORFLOW_PYTHON"], seed=1)
