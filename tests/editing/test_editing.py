"""An edit writes a whole, checked copy or nothing. tests/with_tensorflow loads the copies."""

import errno
import json
import os
import random
import shutil
from unittest import mock

import h5py
import pytest

import savedmodel_explorer as explorer
from savedmodel_explorer.analysis.checks.runner import run_checks
from savedmodel_explorer.analysis.tensors.statistics import sha256
from savedmodel_explorer.editing.repairs import has_repair
from savedmodel_explorer.editing.saving import drafted
from savedmodel_explorer.formats.checkpoint import table
from savedmodel_explorer.formats.checkpoint.bundle import Bundle
from savedmodel_explorer.formats.checkpoint.writer import copy_bundle, table_bytes
from savedmodel_explorer.model.opening import open_document
from support import FAULTY, FIXTURES, MADE, ask, call, snapshot
from support.building import SHARD, copy_of, editing
from support.faults import state

MODEL = MADE / "debug-info"


def edit(source, out, *flags):
    return call("edit", source, "--out", out, *flags, "--json")


def test_all_that_was_not_edited_survives_and_no_fingerprint_does(tmp_path):
    source = copy_of("text-lookup", tmp_path)
    unknown = b"\xfa\x7f\x03new"
    with (source / "saved_model.pb").open("ab") as graph:
        graph.write(unknown)
    (source / "fingerprint.pb").write_bytes(b"")
    before, out = snapshot(source), tmp_path / "copy"
    assert edit(source, out, "--rename-signature", "serving_default=score").status == 0
    assert snapshot(source) == before and not (out / "fingerprint.pb").exists()
    assert (out / "saved_model.pb").read_bytes().endswith(unknown)
    for name in ("assets/words.txt", "keras_metadata.pb", SHARD, "variables/variables.index"):
        assert (out / name).read_bytes() == (source / name).read_bytes()
    assert list(explorer.open(out).signatures) == ["score"]


@pytest.mark.parametrize(
    ("source", "flags", "words"),
    [
        (MODEL, ["--drop-signature", "absent"], "no signature absent"),
        (MODEL, ["--rename-input", "features=a-b"], "keyword"),
        (MODEL, ["--alias-signature", "serving_default=serving_default"], "taken"),
        (MODEL, ["--clear-devices", "--drop-object", "hidden"], "only in a checkpoint"),
        (FAULTY / "checksum-mismatch", ["--fix"], "damaged"),
        (FAULTY / "model-file-corrupt", ["--fix"], "damaged"),
        (MADE / "tf1-two-graphs-pbtxt", ["--clear-devices"], "without loss"),
        (MADE / "guide-checkpoints", ["--rename-object", "net=optimizer"], "beside it"),
    ],
)
def test_a_refused_edit_writes_nothing(source, flags, words, tmp_path):
    answer = edit(source, tmp_path / "copy", *flags)
    assert answer.status == 1 and words in answer.json["refused"][0]["message"]
    assert list(tmp_path.iterdir()) == []


def test_the_copy_never_lands_in_the_source_or_over_anything(tmp_path):
    source = copy_of("guide-checkpoints", tmp_path)
    (tmp_path / "taken").mkdir()
    before = snapshot(tmp_path)
    for out in (source, source / "inner/copy", tmp_path / "taken"):
        assert edit(source, out, "--drop-object", "step").status == 2
    assert edit(source, tmp_path / "new", "--drop-object", "step", "--dry-run").status == 0
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failure_while_writing_leaves_nothing(failure, tmp_path):
    with mock.patch.object(os, "fsync", side_effect=failure):
        assert edit(MODEL, tmp_path / "copy", "--clear-devices").status in (2, 130)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("source", "code"),
    [
        *((FAULTY / code, code) for code in ("stale-shard", "stale-asset", "temp-leftover")),
        (FAULTY / "no-serving-default", "no-serving-default"),
        (FIXTURES / "verdicts/check-gpu-pinned/m", "device-pinned"),
        (FIXTURES / "loading/wrong-extension/hdf5-inside.keras", "wrong-suffix"),
        (FIXTURES / "keras-forms/windows.keras", "windows-names"),
    ],
)
def test_a_fix_clears_its_finding(source, code, tmp_path):
    assert code in str(ask("check", source)["findings"])
    answer = explorer.open(source).edit(tmp_path / source.name, ["fix"])
    assert code not in str(ask("check", answer["written"])["findings"])
    assert [
        c
        for c in ask("diff", source, answer["written"])["changes"]
        if c["area"] == "tensor" and c["change"] != "renamed"
    ] == []


def test_a_moved_state_file_is_corrected(tmp_path):
    source = state('model_checkpoint_path: "/elsewhere/ckpt-9"')(tmp_path)
    assert edit(source, tmp_path / "copy", "--fix").json["findings"] == []
    assert explorer.open(tmp_path / "copy").path.name == "ckpt-9"


def test_the_renames_of_match_make_the_restore_work(tmp_path):
    saved, target = "loading/scope-renamed/saved", "loading/scope-renamed/program/model.ckpt.meta"
    assert call("match", FIXTURES / saved, FIXTURES / target).status == 1
    assert edit(FIXTURES / saved, tmp_path / "copy", "--match", FIXTURES / target).status == 0
    assert call("match", tmp_path / "copy", FIXTURES / target).status == 0


def test_a_renamed_object_is_matched_back(tmp_path):
    original = MADE / "guide-checkpoints/ckpt-10"
    edit(original, tmp_path / "a", "--rename-object", "net=model")
    assert call("match", tmp_path / "a", original).status == 1
    edit(tmp_path / "a", tmp_path / "b", "--match", original)
    assert ask("match", tmp_path / "b", original)["assert_consumed"]


@pytest.mark.parametrize("name", ["all-dtypes", "sliced-tf1", "sliced-max-shard", "unicode-names"])
@pytest.mark.parametrize("seed", range(3))
def test_a_written_bundle_reads_back_the_same(name, seed, tmp_path):
    chance, source = random.Random(seed), open_document(MADE / name).tensors
    new_keys = {key: chance.choice([None, key, f"{chance.random()}é"]) for key in source}
    with (tmp_path / "c.data-00000-of-00001").open("wb") as data:
        (tmp_path / "c.index").write_bytes(copy_bundle(source, new_keys, {}, data))
    copy = Bundle(tmp_path / "c")
    wanted = {new: sha256(source[old]) for old, new in new_keys.items() if new}
    assert not copy.problem and {key: sha256(copy[key]) for key in copy} == wanted


@pytest.mark.parametrize("count", [0, 1, 17, 5000])
def test_a_written_table_reads_back_the_same(count, tmp_path):
    chance = random.Random(count)
    records = {chance.randbytes(chance.randrange(200)): chance.randbytes(9) for _ in range(count)}
    (tmp_path / "t").write_bytes(table_bytes(records))
    written = table.Table(tmp_path / "t")
    assert written.records() == (records, None)
    assert all(written.find(key) == records[key] for key in list(records)[:20])


needs_links = pytest.mark.skipif(os.name == "nt", reason="links need an administrator")


@needs_links
def test_a_copy_carries_off_no_file_from_outside(tmp_path):
    source = copy_of("debug-info", tmp_path)
    (tmp_path / "private.txt").write_text("private")
    (source / "notes.txt").symlink_to(tmp_path / "private.txt")
    answer = edit(source, tmp_path / "copy", "--clear-devices")
    assert answer.status and "notes.txt" in str(answer.json) and not (tmp_path / "copy").exists()


@needs_links
def test_linked_values_are_copied_and_never_written_among(tmp_path):
    source = copy_of("debug-info", tmp_path)
    (source / "variables").symlink_to((source / "variables").rename(tmp_path / "store"))
    assert edit(source, tmp_path / "store" / "copy", "--clear-devices").status == 2
    assert edit(source, tmp_path / "copy", "--clear-devices").status == 0
    assert (tmp_path / "copy" / SHARD).read_bytes() == (source / SHARD).read_bytes()


def test_a_copy_does_not_go_inside_another_model(tmp_path):
    other = copy_of("debug-info", tmp_path)
    assert edit(MODEL, other / "variables" / "copy", "--clear-devices").status == 2


@needs_links
def test_a_deeper_link_to_a_folder_is_not_copied_as_an_empty_one(tmp_path):
    source = copy_of("debug-info", tmp_path)
    (source / "debug" / "more").symlink_to(source / "variables")
    answer = edit(source, tmp_path / "copy", "--clear-devices")
    assert answer.status == 2 and "link to a folder" in answer.json["error"]["message"]
    assert not (tmp_path / "copy").exists()


def test_a_folder_that_cannot_be_listed_is_not_copied_as_an_empty_one(tmp_path, monkeypatch):
    source, scandir = copy_of("debug-info", tmp_path), os.scandir

    def refusing(path):
        if str(path) == str(source / "debug"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    answer = edit(source, tmp_path / "copy", "--clear-devices")
    assert answer.json["error"]["code"] == "unreadable" and not (tmp_path / "copy").exists()


def test_a_source_that_was_removed_while_open_is_refused(tmp_path):
    document = open_document(source := copy_of("debug-info", tmp_path))
    report = run_checks(document)
    shutil.rmtree(source)
    [refusal] = drafted(document, [], report)[1].refused
    assert refusal.text == "The source has changed on disk since it was opened."


def test_a_keras_file_whose_weights_lie_elsewhere_is_not_edited(tmp_path):
    source = shutil.copyfile(MADE / "keras3-files/classifier.h5", tmp_path / "model.h5")
    with h5py.File(source, "r+") as file:
        file["model_weights/extra"] = h5py.ExternalLink("other.h5", "/")
    assert edit(source, tmp_path / "copy.h5", "--fix").status == 1
    assert not (tmp_path / "copy.h5").exists()


@pytest.mark.parametrize(("class_name", "is_kept"), [("Custom>Dense", True), ("Dense", False)])
def test_a_fix_leaves_the_arguments_of_the_authors_own_class(class_name, is_kept, tmp_path):
    source = shutil.copyfile(MADE / "keras3-files/classifier.h5", tmp_path / "model.h5")
    with h5py.File(source, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        config["config"]["layers"][-1]["class_name"] = class_name
        config["config"]["layers"][-1]["config"]["window"] = None
        file.attrs["model_config"] = json.dumps(config)
    assert edit(source, tmp_path / "copy.h5", "--fix").status == 0
    with h5py.File(tmp_path / "copy.h5") as file:
        assert ('"window"' in file.attrs["model_config"]) == is_kept


@pytest.mark.parametrize("flag", ["--rename-input=inputs=x", "--rename-output=scores=chance"])
def test_a_classify_signature_keeps_the_names_that_its_method_fixes(flag, tmp_path):
    with editing(source := copy_of("tf1-assets", tmp_path)) as meta:
        signature = meta.signature_def["classify"]
        signature.method_name = "tensorflow/serving/classify"
        signature.inputs["inputs"].CopyFrom(*meta.signature_def["serving_default"].inputs.values())
        scores = next(iter(meta.signature_def["serving_default"].outputs.values()))
        signature.outputs["scores"].CopyFrom(scores)
    (refusal,) = edit(source, tmp_path / "copy", flag).json["refused"]
    assert "is a classify signature" in refusal["message"]


def notes_of(source, out, *flags):
    return " ".join(note["message"] for note in edit(source, out, *flags).json["edits"])


def test_an_edit_of_a_run_says_that_only_the_newest_checkpoint_changes(tmp_path):
    run, flags = MADE / "guide-checkpoints", ("--drop-object", "step")
    assert "Only the newest checkpoint, ckpt-10" in notes_of(run, tmp_path / "a", *flags)
    assert "newest" not in notes_of(run / "ckpt-10", tmp_path / "b", *flags)


def test_a_dropped_meta_graph_is_named(tmp_path):
    source = MADE / "tf1-checkpoint/model.ckpt-5"
    key = next(iter(open_document(source).tensors))
    notes = notes_of(source, tmp_path / "copy", "--drop-object", key)
    assert "model.ckpt-5.meta is left out" in notes


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_copy_keeps_the_modes_of_its_files(tmp_path):
    source = copy_of("text-lookup", tmp_path)
    modes = {"saved_model.pb": 0o600, SHARD: 0o640, "assets": 0o700, "assets/words.txt": 0o444}
    for name, mode in modes.items():
        (source / name).chmod(mode)
    assert edit(source, tmp_path / "copy", "--clear-devices").status == 0
    assert {name: (tmp_path / "copy" / name).stat().st_mode & 0o777 for name in modes} == modes


def test_a_full_disk_is_named(tmp_path):
    with mock.patch.object(os, "fsync", side_effect=OSError(errno.ENOSPC, "No space left")):
        message = edit(MODEL, tmp_path / "copy", "--clear-devices").json["error"]["message"]
    assert "its disk is full" in message and str(tmp_path / "copy") in message


def test_a_fix_with_nothing_to_repair_says_so_first(tmp_path):
    said = call("edit", MODEL, "--out", tmp_path / "copy", "--fix").out
    assert "nothing to repair" in said.splitlines()[0]


def test_a_text_graph_is_offered_no_repair_that_would_rewrite_it(tmp_path):
    source = copy_of("tf1-two-graphs-pbtxt", tmp_path)
    graph = source / "saved_model.pbtxt"
    text = graph.read_text().replace('op: "Placeholder"', 'op: "Placeholder" device: "/GPU:0"')
    graph.write_text(text.replace('"serving_default"', '"score"'))
    document = open_document(source)
    findings = run_checks(document).findings
    assert "device-pinned" in [finding.code for finding in findings]
    assert [finding.code for finding in findings if has_repair(document, finding)] == []
