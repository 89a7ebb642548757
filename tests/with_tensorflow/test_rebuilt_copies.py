"""TensorFlow and Keras load each frozen, cut or reshaped copy, and get the source's values."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import savedmodel_explorer
from support import FIXTURES

PYTHON = os.environ.get("TENSORFLOW_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="TENSORFLOW_PYTHON is not set")
EXPORTS = [
    "networks/recurrent-keras3/export",
    "networks/recurrent-keras2/export",
    "networks/transformer-keras3/export",
    "networks/transformer-keras2/export",
    "networks/segmenter-keras3/export",
    "made/text-lookup",
    "predictions/sentences/export",
    "predictions/masked-words/export",
    "predictions/resized/export",
    "predictions/groups-and-dilation/export",
    "converting/map-over-the-batch",
    "converting/inverse-in-a-branch",
    "converting/table-of-numbers",
    "converting/inverse-in-second-signature",
    "converting/lstm-unrolled",
    "production/bert/saved_model",
]
KERAS_FILES = {
    "networks/recurrent-keras3/model.keras": "keras",
    "networks/transformer-keras3/model.keras": "keras",
    "networks/segmenter-keras3/model.keras": "keras",
    "predictions/sentences/model.keras": "keras",
    "predictions/nan-weight/keras2.h5": "tf_keras",
    "predictions/resized/keras2.h5": "tf_keras",
}


def copies(folder):
    """Make each kind of copy of each model, and yield what TensorFlow is to check."""
    for number, name in enumerate([*EXPORTS, *KERAS_FILES]):
        model, package = savedmodel_explorer.open(FIXTURES / name), KERAS_FILES.get(name)
        summary, key = model.summary(), next(iter(model.signatures), None)
        edits = [
            [
                ("input-shape", f"{port}={','.join(str(size or 2) for size in known['shape'])}")
                for port, known in summary["inputs"].items()
            ]
        ]
        edits += [] if package else [[("freeze", "")], [("keep-only", key)]]
        reference = (FIXTURES / name).with_name("model.keras")
        if package or "keras3" in name:
            names = [
                layer["name"]
                for layer in savedmodel_explorer.open(
                    FIXTURES / name if package else reference
                ).summary()["layers"]
            ]
            edits += [[("cut-at", names[len(names) // 2])], [("cut-at", names[-2])]]
        for place, together in enumerate(edits):
            edit, value = together[0]
            suffix = ".pb" if edit == "freeze" else Path(name).suffix
            answer = model.edit(folder / f"{number}-{place}{suffix}", together)
            assert answer["refused"] == [], (name, edit)
            assert answer["computes_the_same"] or "cannot compute" in answer["confirmation"], (
                name,
                edit,
            )
            case = {
                "source": str(FIXTURES / name),
                "copy": answer["written"],
                "edit": edit,
                "key": key,
            }
            yield case | {
                "package": package,
                "reference": str(reference),
                "layer": value if edit == "cut-at" else None,
            }


@pytest.mark.timeout(900)
def test_every_kind_of_copy_gives_the_values_of_its_source(tmp_path):
    cases, script = list(copies(tmp_path)), Path(__file__).with_name("load_rebuilt.py")
    done = subprocess.run(
        [PYTHON, script], input=json.dumps(cases), capture_output=True, text=True, check=True
    )
    assert len(cases) > 60
    assert json.loads(done.stdout.splitlines()[-1]) == []
