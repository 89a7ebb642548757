"""TensorFlow and Keras load what `edit` writes, and it answers as its original does."""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest

import savedmodel_explorer as explorer
from support import FIXTURES, MADE

pytestmark = pytest.mark.skipif(
    "TENSORFLOW_PYTHON" not in os.environ, reason="set TENSORFLOW_PYTHON"
)
SOURCES = [
    "networks/twins-keras2/export",
    "networks/twins-keras3/export",
    "loading/legacy-optimizer-slots",
    "faulty/training-state",
    "made/keras2-tf215",
    "made/keras2-tf23",
    "made/tf1-two-graphs",
    "made/text-lookup",
    "verdicts/diff-swapped-inputs/old",
    "verdicts/diff-swapped-outputs/old",
]


def judge(cases):
    script = Path(__file__).with_name("load_copies.py")
    words = [os.environ["TENSORFLOW_PYTHON"], script]
    done = subprocess.run(words, input=json.dumps(cases), text=True, capture_output=True)
    assert done.returncode == 0, done.stderr[-3000:]


def random_case(source, copy, seed):
    """Each map leads from a name in the copy to that in the original."""
    chance, model = random.Random(seed), explorer.open(source)
    names = {"signatures": {key: key for key in model.signatures}}
    for side in ("inputs", "outputs"):
        names[side] = {key: key for ports in model.signatures.values() for key in ports[side]}
    edits = chance.sample(["clear-devices", "strip-debug-info", "fix"], 1)
    edits += ["strip-training-state"] * (seed % 2)
    for number, side in enumerate(["inputs", "outputs", *chance.choices(list(names), k=4)]):
        old, new = chance.choice(sorted(names[side])), f"{chance.choice('Amz')}{number}"
        is_alias = side == "signatures" and chance.random() < 0.5
        names[side][new] = names[side][old] if is_alias else names[side].pop(old)
        edits.append((f"{'alias' if is_alias else 'rename'}-{side[:-1]}", f"{old}={new}"))
    if len(names["signatures"]) > 1:
        edits.append(("drop-signature", names["signatures"].popitem()[0]))
    assert model.edit(copy, edits)["refused"] == []
    is_keras_2 = model.loaders()["keras2"]["loads"]
    return {
        "kind": "export",
        "source": str(source),
        "copy": str(copy),
        "is_keras_2": is_keras_2,
    } | names


@pytest.mark.parametrize("source", SOURCES)
def test_random_edits_keep_every_answer(source, tmp_path):
    judge([random_case(FIXTURES / source, tmp_path / str(seed), seed) for seed in range(4)])


def test_mended_keras_files_and_an_edited_checkpoint_load(tmp_path):
    cases = []
    for name in ("depthwise.h5", "lstm.h5"):
        source = FIXTURES / "loading/keras2-h5-arguments" / name
        copy = explorer.open(source).edit(tmp_path / name, ["fix"])["written"]
        cases.append({"kind": "keras", "reference": str(source), "copy": copy, "package": "keras"})
    source = FIXTURES / "listed-output" / "keras2.h5"
    copy = explorer.open(source).edit(tmp_path / "nested.h5", ["fix"])["written"]
    cases.append({"kind": "keras", "reference": str(source), "copy": copy, "package": "keras"})
    windows = explorer.open(FIXTURES / "keras-forms/windows.keras")
    copy = windows.edit(tmp_path / "mended.keras", ["fix"])["written"]
    cases.append({"kind": "keras", "reference": copy, "copy": copy, "package": "tf_keras"})
    run = explorer.open(MADE / "guide-checkpoints")
    spare = {item["path"][0] for item in run.objects() if item["path"]} - {"net", "save_counter"}
    edits = [("rename-object", "net=model"), *(("drop-object", name) for name in spare)]
    copy = run.edit(tmp_path / "run", edits)["written"]
    judge([*cases, {"kind": "checkpoint", "source": str(run.path), "copy": copy}])
