"""Each finding code is raised by its fault, and not by a near miss."""

import os
import shutil

import numpy as np
import pytest

from savedmodel_explorer.analysis.checks import readable
from savedmodel_explorer.analysis.checks.codes import CODES
from savedmodel_explorer.schema import messages
from support import FAULTS, FAULTY, MADE, TRUTH, VALUE, ask
from support.building import SHARD, copy_of, editing, editing_function, flip_byte, write_checkpoint


def findings(path, *flags):
    return ask("check", path, *flags)["findings"]


def codes(path, *flags):
    return {finding["code"] for finding in findings(path, *flags)}


def errors(path):
    return [finding for finding in findings(path) if finding["severity"] == "error"]


def changed(name, change):
    def make(folder):
        model = copy_of(name, folder)
        change(model)
        return model

    return make


def edited(name, change):
    def edit(model):
        with editing(model) as meta:
            change(meta)

    return changed(name, edit)


def with_op(op_type, **texts):
    def edit(model):
        with editing_function(model, "__inference_serve") as function:
            op = function.node_def.add(name="added", op=op_type)
            for name, text in texts.items():
                op.attr[name].s = text

    return changed("debug-info", edit)


def with_file(name, file, content=b"x"):
    def add(model):
        (model / file).parent.mkdir(parents=True, exist_ok=True)
        (model / file).write_bytes(content)

    return changed(name, add)


def sound(name):
    return lambda folder: copy_of(name, folder)


def aged(seconds):
    def age(model):
        then = (model / SHARD).stat().st_mtime - seconds
        os.utime(model / "saved_model.pb", (then, then))

    return changed("debug-info", age)


def versions(*pairs):
    def make(folder):
        for source, name in pairs:
            shutil.copytree(MADE / "serving-repo" / "ranker" / source, folder / "ranker" / name)
        return folder / "ranker"

    return make


def state(text):
    return with_file("guide-checkpoints", "checkpoint", text.encode())


def with_twins(values):
    twins = dict.fromkeys("ab", values.astype("float32").reshape(8, -1))
    return changed("tf1-two-graphs", lambda m: write_checkpoint(m / "variables/variables", twins))


def first_of(meta, kind):
    return next(node for node in meta.object_graph_def.nodes if node.HasField(kind))


def unknown_batch(meta):
    for port in meta.signature_def["serving_default"].inputs.values():
        port.tensor_shape.dim[0].size = -1


def retag(meta):
    meta.meta_info_def.tags[:] = ["eval"]


POINTER = b"version https://git-lfs.github.com/spec/v1\n"
OLD_METADATA = (MADE / "keras2-tf215" / "keras_metadata.pb").read_bytes()
MADE_FAULTS = {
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
}
NEAR_MISSES = {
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
        body.node_def.add(name="w", op="VariableV2")
        body.node_def.add(name="w/read", op="Identity", input=["w:ref:0"])
    assert codes(model) == {"variable-not-restored"}


def test_a_misnamed_model_or_an_empty_version_hides_nothing_in_a_repository(tmp_path):
    (versions(("2", "1"), ("10", "2"))(tmp_path) / "3").mkdir()
    shutil.copytree(MADE / "debug-info", tmp_path / "other" / "v1")
    assert codes(tmp_path) == {
        "version-breaks-clients",
        "version-not-numeric",
        "model-file-missing",
    }
