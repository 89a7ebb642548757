"""Every kind of generated Python runs."""

import json
import os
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
import json, sys
for code in json.load(sys.stdin):
    print(code, file=sys.stderr)
    exec(code, {})
"""
LOADED = """
loading/keras2-savedmodel loading/legacy-optimizer-slots loading/custom-objects/loss.keras
loading/wrong-extension/hdf5-inside.keras loading/wrong-extension/zip-inside.h5
loading/weights-only/model.json loading/weights-only/model.h5 loading/unzipped-model/model
loading/keras-generations/keras2.keras loading/frozen-named-saved-model/m/1 made/tf1-two-graphs
verdicts/check-gpu-pinned/m made/guide-checkpoints made/tf1-checkpoint/model.ckpt-5.meta
"""
CALLED = """verdicts/request-jpeg/m verdicts/request-ragged/m verdicts/request-sparse/m
verdicts/request-two-examples/m verdicts/request-zero-dimension/m verdicts/request-no-inputs/m
loading/scalar-switch-input/m/1 networks/twins-keras3/model.keras
networks/recurrent-keras2/model.h5 loading/frozen-named-saved-model/m/1"""


def run_all(snippets, folder):
    words = [os.environ["TENSORFLOW_PYTHON"], "-c", RUNNER]
    done = subprocess.run(
        words, input=json.dumps(snippets), text=True, capture_output=True, cwd=folder
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_the_code_for_each_loader_loads_the_model(tmp_path):
    own = AUTHORS_CODE.format(architecture=str(FIXTURES / "loading/weights-only/model.json"))
    answers = (explorer.open(FIXTURES / name).loaders() for name in LOADED.split())
    snippets = [own + way["code"] for ways in answers for way in ways.values() if way["code"]]
    assert len(snippets) > 20
    run_all(snippets, tmp_path)


def test_the_code_for_custom_objects_loads_the_model(tmp_path):
    shutil.unpack_archive(FIXTURES / "keras-forms/loading.tar.xz", tmp_path, filter="data")
    own = "import keras\nclass Mine(keras.layers.Layer):\n  def call(self, x): return x\n"
    own += "Registered = Mine\nmy_function = lambda x: x\n"
    names = ["own-layer-3.keras", "own-layer-3.h5", "registered-3.keras", "own-activation-3.keras"]
    codes = (explorer.open(tmp_path / name).loaders()["keras3"]["code"] for name in names)
    run_all([own + code for code in codes], tmp_path)


def test_each_request_runs_in_python(tmp_path):
    requests = (explorer.open(FIXTURES / name).request() for name in CALLED.split())
    run_all([request["snippets"]["python"] for request in requests], tmp_path)


@pytest.mark.parametrize("name", CALLED.split()[:5])
def test_each_sample_input_runs_in_a_session(name):
    assert explorer.open(FIXTURES / name).run(python=os.environ["TENSORFLOW_PYTHON"], seed=1)
