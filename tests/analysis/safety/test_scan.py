"""A scan follows each path to its origin, and never says "nothing found" of what it missed."""

import json
import pickle
import shutil
import sys

import h5py
import pytest

import savedmodel_explorer as explorer
from savedmodel_explorer.analysis.safety.op_effects import EFFECTS, OPAQUE_OPS, PYTHON_OPS
from savedmodel_explorer.editing.rebuilding.nodes import listed_constant
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.ops.computation import producer
from savedmodel_explorer.schema import messages
from support import FAULTY, FIXTURES, MADE, RECORDED, TRUTH, ask, call, table
from support.building import copy_of, editing, editing_function, editing_keras
from support.faults import with_op

RISKS = FIXTURES / "risks"
NO_PATHS = {
    "ExperimentalSetStatsAggregatorDataset",
    "SetStatsAggregatorDataset",
    "RegexFullMatch",
    "RegexReplace",
    "StaticRegexFullMatch",
    "StaticRegexReplace",
    "TPUReplicateMetadata",
    "_TPUReplicate",
    *(f"TensorArrayGrad{ending}" for ending in ("", "V2", "V3", "WithShape")),
}
"""These have a pattern, a prefix or a source that is no file and no address."""


def risks(path, *flags):
    return [(r["kind"], r["when"], r["target"]) for r in ask("scan", path, *flags)["risks"]]


def test_every_op_that_looks_as_if_it_took_a_path_is_classified():
    rows = table(RECORDED / "path_ops.tsv")
    assert {row["op"] for row in rows} - {*EFFECTS, *OPAQUE_OPS, *PYTHON_OPS} == NO_PATHS
    for row in (row for row in rows if row["op"] in EFFECTS):
        places = {place.partition("=")[0] for place in row["places"].split()}
        assert set(map(str, EFFECTS[row["op"]].positions)) <= places, row


@pytest.mark.parametrize("name", TRUTH)
def test_an_ordinary_model_comes_out_clean(name):
    assert call("scan", MADE / name).status == 0


def text_op(ops, name, text):
    value = ops.add(name=name, op="Const").attr["value"].tensor
    value.dtype = 7
    value.string_val.append(text)


def added_to(name, make, tmp_path):
    """The op that `make` names is run by the first signature."""
    with editing(model := copy_of(name, tmp_path)) as meta:
        ops = meta.graph_def.node
        added = make(ops, meta)
        port = next(iter(meta.signature_def["serving_default"].outputs.values()))
        next(op for op in ops if op.name == producer(port.name)).input.append(f"^{added}")
    return model


def test_the_saver_is_exempt_by_its_path_and_not_by_its_name(tmp_path):
    with editing_function(
        model := copy_of("debug-info", tmp_path), "__inference__traced_r"
    ) as body:
        text_op(body.node_def, "elsewhere", b"/etc/other")
        next(op for op in body.node_def if op.op == "RestoreV2").input[0] = "elsewhere:output:0"
    assert risks(model) == [("reads-file", "load", "/etc/other")]


def test_a_write_under_the_restore_op_is_no_part_of_the_saver(tmp_path):
    with editing_function(
        model := copy_of("debug-info", tmp_path), "__inference__traced_r"
    ) as body:
        body.node_def.add(name="write", op="SaveV2", input=[body.signature.input_arg[0].name])
    assert risks(model) == [("writes-file", "load", None)]


@pytest.mark.parametrize(("ending", "is_risky"), [(b".bak", False), (b"/../../secret", True)])
def test_an_asset_is_exempt_until_its_path_climbs(ending, is_risky, tmp_path):
    with editing(model := copy_of("tf1-assets", tmp_path)) as meta:
        ops = meta.graph_def.node
        fill = next(op for op in ops if op.op.startswith("InitializeTableFromTextFile"))
        text_op(ops, "ending", ending)
        ops.add(name="joined", op="StringJoin", input=[fill.input[1], "ending"])
        fill.input[1] = "joined"
    assert bool(risks(model)) == is_risky


def test_a_remote_path_is_also_a_use_of_the_network(tmp_path):
    def make(ops, meta):
        text_op(ops, "address", b"gs://bucket/x")
        return ops.add(name="read", op="ReadFile", input=["address"]).name

    kinds = [kind for kind, *_ in risks(added_to("debug-info", make, tmp_path))]
    assert kinds == ["network", "reads-file"]


@pytest.mark.parametrize("op", ["NoSuchOp", "XlaCallModule", "DatasetFromGraph"])
def test_an_opaque_op_gives_no_verdict(op, tmp_path):
    assert ask("scan", with_op(op)(tmp_path))["verdict"] == "cannot_tell"


@pytest.mark.parametrize("name", ["model-file-corrupt", "model-file-missing", "custom-op"])
def test_damage_gives_no_verdict(name):
    answer = call("scan", FAULTY / name, "--json")
    assert (answer.status, answer.json["verdict"]) == (1, "cannot_tell")


def test_every_meta_graph_is_read_unless_one_is_asked_for(tmp_path):
    path = copy_of("tf1-two-graphs", tmp_path) / "saved_model.pb"
    model = messages.SavedModel.FromString(path.read_bytes())
    training = next(meta for meta in model.meta_graphs if "train" in meta.meta_info_def.tags)
    training.graph_def.node.add(name="write", op="WriteFile")
    path.write_bytes(model.SerializeToString())
    assert risks(path) and not risks(path, "--tag_set", "serve")


def test_a_function_that_runs_at_release_is_said_to(tmp_path):
    with editing_function(
        model := copy_of("text-lookup", tmp_path), "__inference__destroyer"
    ) as body:
        body.node_def.add(name="write", op="WriteFile")
    assert risks(model) == [("writes-file", "release", None)]


def test_stored_code_shows_its_names_and_who_refuses_it():
    (risk,) = ask("scan", RISKS / "keras-files/nested-lambda.h5")["risks"]
    assert "<lambda>" in risk["strings"] and risk["refused_by"] == ["keras3"]


def test_an_hdf5_link_to_another_file_is_a_read(tmp_path):
    path = shutil.copyfile(MADE / "keras3-files/classifier.h5", tmp_path / "m.h5")
    with h5py.File(path, "r+") as file:
        file["model_weights/more"] = h5py.ExternalLink("/home/user/other.h5", "/")
    assert risks(path) == [("reads-file", "load", "/home/user/other.h5")]


def test_a_folder_and_its_archive_give_the_same_verdicts(tmp_path):
    def verdicts(path):
        return [model["verdict"] for model in explorer.scan(path)["models"]]

    assert set(verdicts(RISKS)) == {"risky", "nothing_found"}
    assert verdicts(shutil.make_archive(tmp_path / "all", "zip", RISKS)) == verdicts(RISKS)


def test_a_denylist_adds_its_ops():
    assert call("scan", "--dir", MADE / "debug-info", "--op_denylist", "MatMul,Nope").status == 1
    assert call("scan", "--dir", MADE / "debug-info", "--op_denylist", "Nope").status == 0


def test_a_write_among_the_default_initializers_runs_at_load(tmp_path):
    with editing(model := copy_of("tf1-two-graphs", tmp_path)) as meta:
        for name in "pks":
            text_op(meta.graph_def.node, name, b"/data/written")
        meta.graph_def.node.add(name="w", op="SaveV2", input=["p", "k", "s", "k"])
    assert risks(model) == []
    with editing(model) as meta:
        meta.collection_def["table_initializer"].node_list.value.append("w")
    assert risks(model) == [("writes-file", "load", "/data/written")]


def test_an_assets_constant_is_not_fed_in_a_restore(tmp_path):
    tensor = open_document(MADE / "tf1-assets").assets[0].tensor_name
    with editing(model := copy_of("tf1-assets", tmp_path)) as meta:
        ops = {op.name: op for op in meta.graph_def.node}
        ops[producer(tensor)].attr["value"].tensor.string_val[:] = [b"/data/outside"]
        meta.graph_def.node.add(name="read", op="ReadFile", input=[tensor])
        ops[meta.saver_def.restore_op_name].input.append("^read")
    assert ("reads-file", "load", "/data/outside") in risks(model)


@pytest.mark.skipif(sys.platform == "win32", reason="links need an administrator")
@pytest.mark.parametrize(("store", "count"), [("blobs", 0), ("elsewhere", 1)])
def test_links_are_trusted_only_in_a_hubs_cache(store, count, tmp_path):
    model = shutil.copytree(RISKS / "reads-its-asset", tmp_path / "model")
    (tmp_path / store).mkdir()
    for file in (model / "saved_model.pb", *model.glob("assets/*")):
        file.symlink_to(file.rename(tmp_path / store / file.name))
    assert len(risks(model)) == count


def with_layer(tmp_path, class_name, function):
    layer = {"class_name": class_name, "config": {"name": "f", "function": function}}
    config = {"class_name": "Sequential", "config": {"name": "m", "layers": [layer]}}
    (file := tmp_path / "model.json").write_text(json.dumps(config))
    return file


@pytest.mark.parametrize(
    ("function", "verdict"),
    [("compat.v1.gfile.Remove", 1), ("tpu.anything", 1), ("math.add", 0), ("concat", 0)],
)
def test_an_op_layer_is_clean_only_in_a_namespace_that_computes(function, verdict, tmp_path):
    assert call("scan", with_layer(tmp_path, "TFOpLambda", function)).status == verdict


@pytest.mark.parametrize(("name", "count"), [("eval", 1), ("halve", 0)])
def test_pythons_own_functions_are_not_taken_for_the_authors(name, count, tmp_path):
    named = {"module": "builtins", "class_name": "function", "config": name}
    file = with_layer(tmp_path, "Lambda", named)
    assert len(risks(file)) == count
    assert "'eval': eval" not in str(explorer.open(file).loaders())


@pytest.mark.parametrize("is_packed", [False, True])
def test_code_beside_a_model_is_named_as_not_scanned(is_packed, tmp_path):
    folder = copy_of("debug-info", tmp_path / "download").parent
    for name, content in {"a.pkl": b"", "b.bin": b"\x80\x04.", "data.bin": b"\0\0"}.items():
        (folder / name).write_bytes(content)
    path = shutil.make_archive(tmp_path / "packed", "zip", folder) if is_packed else folder
    assert "able to run code: a.pkl, b.bin" in call("scan", path).out.splitlines()[0]
    assert "Not scanned" not in call("scan", folder / "debug-info").out


def test_a_write_to_the_models_own_asset_is_not_exempt(tmp_path):
    with editing(model := copy_of("tf1-assets", tmp_path)) as meta:
        ops = meta.graph_def.node
        fill = next(op for op in ops if op.op.startswith("InitializeTableFromTextFile"))
        text_op(ops, "content", b"other words")
        ops.add(name="write", op="WriteFile", input=[fill.input[1], "content"])
    assert [kind for kind, *_ in risks(model)] == ["writes-file"]


@pytest.mark.parametrize("leaves", [True, False])
def test_a_vocabulary_that_is_a_link_is_a_risk_if_it_leaves_the_folder(leaves, tmp_path):
    model = tmp_path / "model"
    shutil.unpack_archive(FIXTURES / "soundness/windows-vocabulary/lf.keras", model, "zip")
    vocabulary = min(model.rglob("vocabulary.txt"))
    target = vocabulary.rename((tmp_path if leaves else model) / "words.txt")
    vocabulary.symlink_to(target)
    assert risks(model) == [("reads-file", "load", str(target.resolve()))] * leaves


@pytest.mark.parametrize(
    ("module", "name", "registered", "verdict"),
    [
        ("keras.activations", "relu", "relu", "nothing_found"),
        ("keras.activations", "absent", "os.system", "risky"),
        ("keras.activations", "from_a_later_release", None, "cannot_tell"),
        ("keras.src.utils.file_utils", "get_file", None, "risky"),
        ("builtins", "my_loss", "function", "nothing_found"),
        ("builtins", "print", "function", "risky"),
        ("__main__", "os.remove", None, "risky"),
        ("tensorflow.python.ops.nn_ops", "gelu", "gelu", "nothing_found"),
        ("tensorflow.python.ops.nn_ops", "os.system", "gelu", "risky"),
        ("keras_hub.src.utils.preset_utils", "get_file", None, "risky"),
    ],
)
def test_a_function_is_clear_only_by_all_its_names(module, name, registered, verdict, tmp_path):
    source = FIXTURES / "soundness/tensorflow-activation/by-name.keras"
    entry = {"module": module, "config": name, "registered_name": registered}
    with editing_keras(source, copy := tmp_path / "m.keras") as config:
        config["config"]["layers"][1]["config"]["activation"] = entry | {"class_name": "function"}
    assert ask("scan", copy)["verdict"] == verdict


@pytest.mark.parametrize("stored", [b"cos\ngetcwd\n(tR.x", b"N0cos\ngetcwd\n(tR."])
def test_a_pickle_that_calls_is_found_however_it_begins_or_ends(stored, tmp_path):
    model = copy_of("debug-info", tmp_path)
    (model / "state").write_bytes(stored)
    assert ask("scan", model)["unscanned"] == ["state"]


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_of_any_protocol_is_found_by_content(protocol, tmp_path):
    model = copy_of("debug-info", tmp_path)
    (model / "state").write_bytes(pickle.dumps({"scale": [0.5] * 3}, protocol))
    (model / "notes").write_text("(c) by the author.\n")
    assert ask("scan", model)["unscanned"] == explorer.open(model).scan()["unscanned"] == ["state"]


def test_a_checkpoints_only_graph_leaves_none_unread():
    prefix = FIXTURES / "loading/scope-renamed/program/model.ckpt"
    assert "went unread" not in str(ask("scan", prefix, "--tag_set", "serve"))
    assert "1 other meta graph went" in str(ask("scan", MADE / "tf1-two-graphs", "--tag_set=serve"))


@pytest.mark.parametrize("local_count", [7, 9])
def test_local_paths_do_not_crowd_out_a_remote_one(local_count, tmp_path):
    def make(ops, meta):
        paths = [b"/data/%d.txt" % number for number in range(local_count)] + [b"gs://bucket/x"]
        ops.append(listed_constant("paths", paths, "string"))
        return ops.add(name="lines", op="TextLineDataset", input=["paths"]).name

    found = ask("scan", added_to("debug-info", make, tmp_path))["risks"]
    assert ("network", "gs://bucket/x") in [(risk["kind"], risk["target"]) for risk in found]
    assert any("2 other targets" in risk["message"] for risk in found) == (local_count == 9)
