"""The tables of each Keras release give the verdicts that Keras itself gave."""

import ast
import json
import shutil
import zipfile

import pytest

import savedmodel_explorer as explorer
from savedmodel_explorer.base import child_calls
from support import FAULTY, FIXTURES, MADE, ask
from support.building import copy_of, editing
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
        # Whether bytecode loads depends on the user's Python.
        and not (verdict is True and "bytecode needs" in answers[name][loader]["why"])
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


def test_a_chunked_graph_loads_nowhere():
    loaders = explorer.open(MADE / "chunked").loaders()
    assert {(way["loads"], "chunked" in way["why"]) for way in loaders.values()} == {(False, True)}


def test_an_archive_without_its_vocabulary_does_not_load(tmp_path):
    source = FIXTURES / "soundness/windows-vocabulary/lf.keras"
    with zipfile.ZipFile(source) as whole, zipfile.ZipFile(tmp_path / "m.keras", "w") as cut:
        for name in (name for name in whole.namelist() if not name.endswith(".txt")):
            cut.writestr(name, whole.read(name))
    assert explorer.open(source).loaders()["keras3"]["loads"]
    loading = explorer.open(tmp_path / "m.keras").loaders()["keras3"]
    assert loading["loads"] is False and "vocabulary of words is absent" in loading["why"]


@pytest.mark.parametrize("is_there", [True, False])
def test_a_table_that_is_filled_from_a_fixed_path_needs_that_file(is_there, tmp_path):
    with editing(model := copy_of("tf1-assets", tmp_path)) as meta:
        ops = meta.graph_def.node
        path = ops.add(name="fixed", op="Const")
        path.attr["dtype"].type = path.attr["value"].tensor.dtype = 7
        path.attr["value"].tensor.string_val.append(bytes(tmp_path / "words.txt"))
        next(op for op in ops if op.op.startswith("InitializeTableFromText")).input[1] = "fixed"
    if is_there:
        (tmp_path / "words.txt").write_text("word")
    loaders = explorer.open(model).loaders()
    assert loaders["session"]["loads"] is loaders["tensorflow"]["loads"] is is_there


def test_bytecode_may_or_may_not_load_and_names_its_python():
    loading = explorer.open(LOADING / "lambda-layer/python38.h5").loaders()["keras2"]
    assert loading["loads"] is None and "Python 3.8 to 3.10" in loading["why"]


def test_a_known_package_is_named_with_its_scope():
    loading = explorer.open(FIXTURES / "production/k2-qat/model.h5").loaders()["keras2"]
    assert loading["needs"] == ["tensorflow_model_optimization"]
    assert "with tfmot.quantization.keras.quantize_scope():" in loading["code"]


@pytest.mark.parametrize(("is_in_branch", "loads"), [(False, False), (True, None)])
def test_a_session_needs_a_custom_op_that_plain_calls_lead_to(is_in_branch, loads, tmp_path):
    model = copy_of("custom-op", tmp_path, FAULTY)
    if is_in_branch:
        with editing(model) as meta:
            for call in [op for op in meta.graph_def.node if "f" in op.attr]:
                call.op = "If"
                call.input.insert(0, call.input[0])
                call.attr["Tcond"].type = call.attr["Tin"].list.type[0]
                for branch in ("then_branch", "else_branch"):
                    call.attr[branch].CopyFrom(call.attr["f"])
                for name in call.attr.keys() & {"f", "config", "config_proto", "executor_type"}:
                    del call.attr[name]
    loaders = explorer.open(model).loaders()
    assert loaders["session"]["loads"] is loads
    assert loaders["tensorflow"]["loads"] is False
