"""Each finding code is raised by its fault, and not by a near miss."""

import gzip
import json
import os
import shutil

import numpy as np
import pytest

from savedmodel_explorer.analysis.checks import readable
from savedmodel_explorer.analysis.checks.codes import CODES
from savedmodel_explorer.analysis.checks.warmup import WARMUP_FILE
from savedmodel_explorer.formats.checkpoint.table import Table
from savedmodel_explorer.formats.records import framed
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.schema import messages
from support import FAULTS, FAULTY, MADE, TRUTH, VALUE, ask
from support.building import (
    SHARD,
    block_of,
    copy_of,
    editing,
    editing_function,
    flip_byte,
    table_of,
    write_checkpoint,
)
from support.faults import (
    aged,
    changed,
    edited,
    edited_fixture,
    fixture,
    hub_with,
    nested,
    renamed,
    served_with,
    sound,
    state,
    versions,
    with_file,
    with_op,
    with_twins,
)


def findings(path, *flags):
    return ask("check", path, *flags)["findings"]


def codes(path, *flags):
    return {finding["code"] for finding in findings(path, *flags)}


def errors(path):
    return [finding for finding in findings(path) if finding["severity"] == "error"]


def first_of(meta, kind):
    return next(node for node in meta.object_graph_def.nodes if node.HasField(kind))


def unknown_batch(meta):
    for port in meta.signature_def["serving_default"].inputs.values():
        port.tensor_shape.dim[0].size = -1


def retag(meta):
    meta.meta_info_def.tags[:] = ["eval"]


def warmup(signature="", **inputs):
    log = messages.PredictionLog()
    log.predict_log.request.model_spec.signature_name = signature
    for key, dtype in inputs.items():
        log.predict_log.request.inputs[key].dtype = dtype
    return framed(log.SerializeToString())


def with_warmup(data):
    return with_file("debug-info", WARMUP_FILE, data)


def pin(device):
    return edited("tf1-assets", lambda meta: setattr(meta.graph_def.node[0], "device", device))


def rename_input(meta):
    inputs = meta.signature_def["serving_default"].inputs
    inputs["other"].CopyFrom(inputs["features"])
    del inputs["features"]


def feed_keep_prob(meta):
    meta.signature_def["serving_default"].inputs["keep"].name = "keep_prob:0"


DEBUG_INFO = "debug/saved_model_debug_info.pb"
POINTER = b"version https://git-lfs.github.com/spec/v1\n"
OLD_METADATA = (MADE / "keras2-tf215" / "keras_metadata.pb").read_bytes()


def with_loop(closing_op):
    def make(folder):
        graph = messages.GraphDef()
        graph.node.add(name="x", op="Placeholder")
        graph.node.add(name="merge", op="Merge", input=["x", "back"])
        graph.node.add(name="back", op=closing_op, input=["merge"])
        (folder / "graph.pb").write_bytes(graph.SerializeToString())
        return folder / "graph.pb"

    return make


def bare_graph(tmp_path):
    graph = open_document(MADE / "tf1-two-graphs").meta.graph_def
    (file := tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    return file


def dense_with(argument):
    def make(tmp_path):
        dense = {"name": "d", "units": 2, "batch_input_shape": [None, 3], argument: "l2"}
        layers = [{"class_name": "Dense", "config": dense}]
        config = {"class_name": "Sequential", "config": {"name": "m", "layers": layers}}
        (file := tmp_path / "model.json").write_text(json.dumps(config))
        return file

    return make


def with_text_graph(start):
    text = (MADE / "tf1-two-graphs-pbtxt/saved_model.pbtxt").read_bytes()
    return with_file("tf1-two-graphs-pbtxt", "saved_model.pbtxt", start + text)


def with_method(method):
    def change(meta):
        meta.signature_def["serving_default"].method_name = f"tensorflow/serving/{method}"

    return edited("debug-info", change)


MADE_FAULTS = {
    "side-file-corrupt": hub_with("generation_config.json", "{"),
    "tokenizer-too-large": fixture("production/faults/tokenizer-outgrew-embedding"),
    "labels-mismatch": fixture("production/faults/labels-of-another-model"),
    "invalid-op": fixture("soundness/miswired-graph/one-input-short.pb"),
    "invalid-config": fixture("soundness/miswired-config/feeds-itself.keras"),
    "text-encoding": with_text_graph(b"\xef\xbb\xbf"),
    "method-mismatch": with_method("classify"),
    "softmax-of-one": fixture("soundness/softmax-of-one/export"),
    "negative-variance": fixture("soundness/negative-variance/model.keras"),
    "graph-not-frozen": bare_graph,
    "no-keras-loads-it": dense_with("W_regularizer"),
    "index-corrupt": changed(
        "debug-info", lambda m: flip_byte(m / "variables/variables.index", 30)
    ),
    "invalid-object-graph": edited(
        "every-field", lambda meta: first_of(meta, "constant").children.add(local_name="x")
    ),
    "stale-metadata": with_file("debug-info", "keras_metadata.pb", OLD_METADATA),
    "no-serve-tag": edited("debug-info", retag),
    "checkpoint-state-moved": state('model_checkpoint_path: "/elsewhere/ckpt-10"'),
    "version-not-numeric": versions(("1", "1"), ("2", "v2")),
    "version-breaks-clients": versions(("2", "2"), ("10", "10")),
    "duplicate-weights": with_twins(np.arange(128.0)),
    "mixed-write-times": aged(7200),
    "dangling-name": fixture("verdicts/check-signature-tensor-missing/m"),
    "cyclic-graph": with_loop("Identity"),
    "input-not-fed": fixture("verdicts/check-unfed-placeholder/m"),
    "table-not-initialized": fixture("verdicts/check-table-never-initialized/m"),
    "vocabulary-refused": fixture("verdicts/check-vocab-duplicate/m"),
    "vocabulary-misread": fixture("verdicts/check-vocab-bom/m"),
    "signature-mismatch": edited("debug-info", rename_input),
    "not-a-saved-model": fixture("loading/frozen-named-saved-model/m/1"),
    "debug-info-corrupt": changed("debug-info", lambda m: os.truncate(m / DEBUG_INFO, 99)),
    "warmup-invalid": with_warmup(warmup(features=3)),
    "server-config-invalid": served_with("base_path: 'ranker'"),
    "not-checked": nested(8),
    "device-pinned": pin("/device:GPU:0"),
    "no-cpu-kernel": with_op("CudnnRNNV3"),
    "version-ambiguous": versions(("1", "1"), ("2", "01")),
    "wrong-suffix": renamed("made/keras3-files/classifier.h5", "model.keras"),
    "windows-names": fixture("keras-forms/windows.keras"),
    "huge-weights": fixture("values/run-diverged/ckpt-3000"),
}
NEAR_MISSES = {
    "side-file-corrupt": hub_with("my_notes.json", "{"),
    "tokenizer-too-large": fixture("production/faults/ok-added-token"),
    "labels-mismatch": fixture("production/faults/ok-numbered-labels"),
    "invalid-op": fixture("soundness/miswired-graph/sound.pb"),
    "invalid-config": fixture("soundness/miswired-config/sound.keras"),
    "text-encoding": with_text_graph("# Modèle\n".encode()),
    "method-mismatch": with_method("predict"),
    "softmax-of-one": fixture("soundness/softmax-of-one/over-time"),
    "negative-variance": fixture("soundness/negative-variance/zero.keras"),
    "graph-not-frozen": lambda _: MADE.parent / "networks/recurrent-keras3/frozen.pb",
    "no-keras-loads-it": dense_with("kernel_regularizer"),
    "model-file-missing": sound("tf1-two-graphs-pbtxt"),
    "model-file-corrupt": sound("edited-fields"),
    "lfs-pointer": with_file("debug-info", "notes.txt", POINTER),
    "variables-missing": with_file("tf1-assets", "variables/README"),
    "index-corrupt": sound("snappy-index"),
    "shard-missing": sound("sliced-max-shard"),
    "shard-truncated": changed("debug-info", lambda m: os.truncate(m / SHARD, 10**5)),
    "checksum-mismatch": sound("big-endian"),
    "variables-mismatch": edited(
        "debug-info",
        lambda meta: setattr(first_of(meta, "variable").variable.shape.dim[0], "size", -1),
    ),
    "fingerprint-mismatch": with_file("debug-info", "fingerprint.pb", b""),
    "asset-missing": sound("tf1-assets"),
    "dangling-node-id": edited(
        "debug-info",
        lambda meta: meta.object_graph_def.nodes[0].children.add(
            local_name="last", node_id=len(meta.object_graph_def.nodes) - 1
        ),
    ),
    "invalid-object-graph": edited(
        "every-field", lambda meta: first_of(meta, "function").children.add(local_name="x")
    ),
    "variable-not-restored": sound("keras3-export"),
    "checkpoint-state-dangling": state(
        'model_checkpoint_path: "ckpt-10" all_model_checkpoint_paths: "ckpt-1"'
    ),
    "stale-shard": with_file("debug-info", "variables/other.data-00000-of-00002"),
    "stale-asset": with_file("text-lookup", "assets.extra/warmup"),
    "stale-metadata": sound("keras2-tf215"),
    "temp-leftover": with_file("debug-info", "room_temp/readings.txt"),
    "mixed-formats": with_file("debug-info", "assets.extra/source.keras"),
    "no-signatures": lambda folder: FAULTY / "no-serving-default",
    "no-serving-default": sound("keras3-export"),
    "no-serve-tag": sound("tf1-two-graphs"),
    "python-op": with_op("Print"),
    "file-io-op": with_op("PrintV2", output_stream=b"stderr"),
    "custom-op": with_op("Selu"),
    "training-mode": sound("keras2-tf23"),
    "non-finite-weights": lambda folder: write_checkpoint(
        folder / "c", {"w": np.array([np.finfo("float16").max], "float16")}
    ),
    "checkpoint-state-moved": state('model_checkpoint_path: "./ckpt-10"'),
    "version-not-numeric": versions(("1", "1"), ("2", "0002")),
    "version-breaks-clients": versions(("1", "1"), ("2", "2")),
    "static-batch": lambda folder: edited("../faulty/static-batch", unknown_batch)(folder / "made"),
    "training-state": sound("guide-checkpoints"),
    "duplicate-weights": with_twins(np.zeros(128)),
    "mixed-write-times": aged(600),
    "dangling-name": with_op("SymbolicGradient"),
    "cyclic-graph": with_loop("NextIteration"),
    "input-not-fed": edited_fixture("verdicts/check-unfed-placeholder/m", feed_keep_prob),
    "table-not-initialized": fixture("verdicts/check-ok-mutable-tables/m"),
    "vocabulary-refused": fixture("verdicts/check-vocab-crlf/m"),
    "vocabulary-misread": fixture("verdicts/check-vocab-crlf/m"),
    "signature-mismatch": sound("structured-args"),
    "not-a-saved-model": renamed("loading/frozen-named-saved-model/m/1/saved_model.pb", "g.pb"),
    "debug-info-corrupt": changed("debug-info", lambda m: os.truncate(m / DEBUG_INFO, 0)),
    "warmup-invalid": with_warmup(warmup(features=1) + framed(b"")),
    "server-config-invalid": served_with(
        "base_path: 'gs://models/ranker' version_labels { key: 'stable' value: 2 }"
    ),
    "not-checked": nested(3),
    "device-pinned": pin("/job:localhost/replica:0/task:0/device:CPU:0"),
    "no-cpu-kernel": with_op("XlaCallModule"),
    "version-ambiguous": versions(("1", "1"), ("2", "10")),
    "wrong-suffix": renamed("made/keras3-files/classifier.h5", "model.hdf5"),
    "windows-names": fixture("keras-forms/lookup.keras"),
    "huge-weights": lambda folder: write_checkpoint(
        folder / "c", {"mask": np.float32([0, -1e9]), "norm/variance": np.float32([1e12])}
    ),
}
TESTED_APART = {"runtime-too-old", "graph-near-size-limit"}


def test_every_code_has_a_fault_and_a_near_miss():
    assert {*FAULTS.values(), *MADE_FAULTS, *TESTED_APART} == CODES.keys()
    assert {*NEAR_MISSES, *TESTED_APART} == CODES.keys()


@pytest.mark.parametrize(("name", "code"), FAULTS.items())
def test_a_real_fault_gives_its_finding_and_no_other_error(name, code):
    found = findings(FAULTY / name)
    assert [f["code"] for f in found if f["code"] == code or f["severity"] == "error"] == [code]
    assert all(finding["message"] and finding["fix"] for finding in found)


@pytest.mark.parametrize("code", MADE_FAULTS)
def test_a_made_fault_gives_its_finding(code, tmp_path):
    assert code in codes(MADE_FAULTS[code](tmp_path))


@pytest.mark.parametrize("code", NEAR_MISSES)
def test_a_near_miss_does_not(code, tmp_path):
    (tmp_path / "made").mkdir()
    assert code not in codes(NEAR_MISSES[code](tmp_path))


@pytest.mark.parametrize("name", TRUTH)
def test_a_sound_model_gets_no_error(name):
    assert errors(MADE / name) == []


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (warmup(features=1)[:-1], "record 1 is cut short"),
        (warmup(features=1) + warmup("absent", features=1), "record 2 calls absent"),
        (warmup(), "leaves out the input features"),
        (warmup(features=1, y=1), "sends y"),
        (gzip.compress(warmup(features=1)), "compressed"),
        (framed(b"\x2a\x00"), "session_run_log"),
        (1001 * framed(b""), "more than 1,000 records"),
    ],
    ids=range(7),
)
def test_a_bad_warm_up_file_is_told_why(data, words, tmp_path):
    (finding,) = errors(with_warmup(data)(tmp_path))
    assert words in finding["message"]


def test_a_record_is_framed_as_tensorflow_frames_it():
    assert warmup("s").hex() == "090000000000000037f9713932070a050a031a0173758defb2"


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("model_version_policy { specific { versions: 7 } }", "version 7"),
        ("version_labels { key: 'stable' value: 1 }", "label stable"),
        ("model_platform: 'tf'", "model_platform"),
        ("}", "not valid protobuf text"),
    ],
)
def test_a_server_config_is_held_to_the_folder(config, words, tmp_path):
    (finding,) = errors(served_with(f"base_path: '/models/ranker' {config}")(tmp_path))
    assert words in finding["message"]


def test_an_index_out_of_order_is_corrupt(tmp_path):
    index = copy_of("debug-info", tmp_path) / "variables/variables.index"
    first, *rest = sorted(Table(index).records()[0].items())
    index.write_bytes(table_of([(b"\xff", block_of([first, *reversed(rest)]))]))
    assert "not sorted" in errors(index)[0]["message"]


def test_a_file_that_only_keeps_its_folder_is_no_stale_asset(tmp_path):
    assert "stale-asset" not in codes(with_file("debug-info", "assets/.gitkeep", b"")(tmp_path))


def test_what_was_not_looked_at_is_said():
    left_out = [row["check"] for row in ask("check", MADE / "guide-checkpoints")["not_run"]]
    assert left_out == ["2 other checkpoints"]
    assert "not-checked" in codes(MADE / "tf1-assets", "--runtime", "1.4")
    assert "not-checked" not in codes(MADE / "tf1-assets", "--runtime", "1.15")


def test_an_old_runtime_is_told_what_it_lacks():
    (finding,) = findings(MADE / "debug-info", "--runtime", "2.8")
    assert finding["code"] == "runtime-too-old" and "DisableCopyOnRead" in str(finding)
    assert codes(MADE / "debug-info", "--runtime", "2.22") == set()
    assert "2.13" in str(ask("check", MADE / "debug-info", "--runtime", "2.14"))


@pytest.mark.parametrize(("margin", "raised"), [(-1, True), (0, False)])
def test_a_graph_near_the_size_limit(margin, raised, monkeypatch):
    size = (MADE / "debug-info" / "saved_model.pb").stat().st_size
    monkeypatch.setattr(readable, "_NEAR_LIMIT_BYTES", size + margin)
    assert ("graph-near-size-limit" in codes(MADE / "debug-info")) == raised


@pytest.mark.parametrize(
    ("word", "damage"),
    [
        ("cut short", lambda data: data[: len(data) // 2]),
        ("zeros", lambda data: data[:600].ljust(len(data), b"\0")),
        ("flipped byte", lambda data: data[:9] + bytes([data[9] ^ 1]) + data[10:]),
        ("text mode", lambda data: data.replace(b"\n", b"\r\n")),
        ("LFS", lambda data: POINTER),
        ("another save", lambda data: (MADE / "serving-repo/ranker/2" / SHARD).read_bytes()),
    ],
)
def test_kinds_of_damage_are_told_apart(word, damage, tmp_path):
    model = copy_of("serving-repo/ranker/1", tmp_path)
    (model / SHARD).write_bytes(damage((model / SHARD).read_bytes()))
    (finding,) = errors(model)
    assert word in finding["message"]


def test_a_risky_op_comes_with_its_call_chain_and_package(tmp_path):
    (finding,) = findings(with_op("SimpleMLInferenceOpWithHandle")(tmp_path))
    assert "Decision Forests" in finding["message"]
    assert finding["evidence"][0].startswith("serving_default > signature_wrapper")


def test_a_check_that_could_not_run_is_listed():
    skipped = ask("check", FAULTY / "model-file-corrupt", "--quick")["not_run"]
    assert {"checksums, NaN and Inf", "custom ops"} <= {one["check"] for one in skipped}


def test_a_tf1_graph_with_another_models_variables(tmp_path):
    model = copy_of("tf1-two-graphs", tmp_path)
    write_checkpoint(model / "variables" / "variables", {f"other{VALUE}": np.ones(1)})
    assert [finding["code"] for finding in errors(model)] == ["variables-mismatch"]


def test_a_fingerprint_of_a_newer_recipe_raises_nothing(tmp_path):
    model = copy_of("debug-info", tmp_path)
    stored = messages.FingerprintDef.FromString((model / "fingerprint.pb").read_bytes())
    stored.saved_model_checksum, stored.version.producer = 1, 99
    (model / "fingerprint.pb").write_bytes(stored.SerializeToString())
    answer = ask("check", model)
    assert answer["findings"] == [] and "recipe 99" in str(answer["not_run"])


def test_dropout_whose_mask_is_never_applied_is_no_fault(tmp_path):
    model = copy_of("training-mode", tmp_path, FAULTY)
    with editing(model) as meta:
        library = meta.graph_def.library.function
        for place, function in enumerate(map(messages.FunctionDef.FromString, library)):
            if any("RandomUniform" in op.op for op in function.node_def):
                function.ret.update(
                    dict.fromkeys(function.ret, function.signature.input_arg[0].name)
                )
                library[place] = function.SerializeToString()
    assert "training-mode" not in codes(model)


def test_keras_metadata_of_the_same_layers_in_another_size(tmp_path):
    wider = OLD_METADATA.replace(b'"units": 3', b'"units": 7')
    assert "units=7" in str(
        findings(with_file("keras2-tf215", "keras_metadata.pb", wider)(tmp_path))
    )


def test_an_uninitialized_variable_inside_a_function(tmp_path):
    with editing_function(model := copy_of("debug-info", tmp_path), "__inference_serve") as body:
        variable = body.node_def.add(name="w", op="VariableV2")
        variable.attr["dtype"].type = 1
        variable.attr["shape"].shape.SetInParent()
        body.node_def.add(name="w/read", op="Identity", input=["w:ref:0"]).attr["T"].type = 1
    assert codes(model) == set(), "nothing needs the read yet"
    with editing_function(model, "__inference_serve") as body:
        body.signature.control_output.append("w/read")
        body.control_ret["w/read"] = "w/read"
    assert codes(model) == {"variable-not-restored"}


def test_a_misnamed_model_or_an_empty_version_hides_nothing_in_a_repository(tmp_path):
    (versions(("2", "1"), ("10", "2"))(tmp_path) / "3").mkdir()
    shutil.copytree(MADE / "debug-info", tmp_path / "other" / "v1")
    assert codes(tmp_path) == {
        "version-breaks-clients",
        "version-not-numeric",
        "model-file-missing",
    }
