"""The tables of each Keras release give the verdicts that Keras itself gave."""

import ast
import json
import shutil
import zipfile

import pytest

import savedmodel_explorer as explorer
from savedmodel_explorer import child_calls
from support import FAULTY, FIXTURES, MADE, ask
from support.faults import with_op

LOADING = FIXTURES / "loading"


def test_every_recorded_file_gets_the_verdicts_of_both_generations(tmp_path, monkeypatch):
    monkeypatch.setattr(child_calls, "available", False)
    shutil.unpack_archive(FIXTURES / "keras-forms/loading.tar.xz", tmp_path, filter="data")
    recorded = json.loads((tmp_path / "verdicts.json").read_text())
    answers = {name: explorer.open(tmp_path / name).loaders() for name in recorded}
    wrong = [
        (name, loader, verdict, answers[name][loader]["why"])
        for name, verdicts in recorded.items()
        for loader, verdict in verdicts.items()
        if answers[name][loader]["loads"] != (verdict is True)
    ]
    assert len(recorded) > 200 and wrong == []


@pytest.mark.parametrize(
    ("name", "runtime", "is_refused"),
    [
        ("keras3.keras", "3.16", False),
        ("keras3.keras", "2.19", False),
        ("keras3.keras", "3.5", True),
        ("keras3.h5", "2.15", True),
        ("keras2.keras", "3.16", True),
    ],
)
def test_a_runtime_applies_to_a_keras_file(name, runtime, is_refused):
    findings = ask("check", LOADING / "keras-generations" / name, "--runtime", runtime)["findings"]
    assert [finding["code"] for finding in findings] == ["runtime-too-old"] * is_refused


def test_an_ignored_finding_still_stops_every_loader():
    loaders = ask("check", FAULTY / "shard-missing", "--ignore", "shard-missing")["loaders"]
    assert {loading["loads"] for loading in loaders.values()} == {False}


def test_a_name_from_the_file_stays_text_in_the_code(tmp_path):
    config = {"class_name": "x')\nimport os#", "config": {"name": "m"}, "module": None}
    with zipfile.ZipFile(path := tmp_path / "m.keras", "w") as archive:
        archive.writestr("config.json", json.dumps(config))
        archive.write(MADE / "keras3-files/classifier.weights.h5", "model.weights.h5")
    code = explorer.open(path).loaders()["keras3"]["code"]
    assert [type(line) for line in ast.parse(code).body] == [ast.Import, ast.Assign]


@pytest.mark.parametrize(("kind", "is_served"), [("SimpleMLInference", True), ("IO>Read", False)])
def test_the_stock_server_is_told_apart_from_a_plain_session(kind, is_served, tmp_path):
    answers = explorer.open(with_op(kind)(tmp_path)).loaders()
    told = [name for name, answer in answers.items() if "stock server has" in answer["why"]]
    assert len(told) == is_served
