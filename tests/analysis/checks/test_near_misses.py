"""A check tells a fault from a sound model, or another fault, that looks much like it."""

import json
import shutil

import h5py
import ml_dtypes
import numpy as np
import pytest

from savedmodel_explorer.analysis.checks import data
from savedmodel_explorer.analysis.checks.runner import run_checks
from savedmodel_explorer.analysis.tensors.statistics import finite_range
from savedmodel_explorer.analysis.training.snapshots import is_absurd
from savedmodel_explorer.model.opening import open_document
from support import FIXTURES, MADE, ask
from support.building import SHARD, copy_of, editing, editing_function, flip_byte
from support.faults import with_file, with_op


def found(path):
    return {finding["code"]: finding["message"] for finding in ask("check", path)["findings"]}


def test_a_cut_file_with_one_flipped_byte_is_not_from_another_save(tmp_path):
    model = copy_of("serving-repo/ranker/1", tmp_path)
    (model / SHARD).write_bytes((model / SHARD).read_bytes()[:-50])
    flip_byte(model / SHARD, 20)
    messages = found(model)
    assert "cut short" in messages["shard-truncated"]
    assert "flipped byte" in messages["checksum-mismatch"]


@pytest.mark.parametrize(
    ("file", "is_mixed"),
    [("assets/sub/a.h5", False), ("assets.extra/sub/a.h5", False), ("old/assets/a.h5", True)],
)
def test_only_the_exports_own_assets_may_hold_a_keras_file(file, is_mixed, tmp_path):
    assert ("mixed-formats" in found(with_file("debug-info", file)(tmp_path))) == is_mixed


@pytest.mark.parametrize(
    ("value", "is_huge"), [(-3.38e38, False), (-1e9, False), (3.38e38, True), (-1e20, True)]
)
def test_a_mask_in_bfloat16_is_no_huge_weight(value, is_huge):
    assert is_absurd(*finite_range(np.array([0, 1, value], ml_dtypes.bfloat16))) == is_huge


@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, -np.inf])
def test_half_floats_that_are_not_finite_have_no_range(value):
    assert finite_range(np.array([-1, value, 1], np.float16)) is None


@pytest.mark.parametrize(("delimiter", "is_refused"), [(b",", False), (b",,", True), (b"", True)])
def test_a_delimiter_must_be_one_byte(delimiter, is_refused, tmp_path):
    with editing(model := copy_of("tf1-assets", tmp_path)) as meta:
        fill = next(op for op in meta.graph_def.node if "FromTextFile" in op.op)
        fill.attr["delimiter"].s = delimiter
    assert ("vocabulary-refused" in found(model)) == is_refused


@pytest.mark.parametrize(
    ("kind", "groups", "fails"),
    [
        ("Conv2D", 1, True),
        ("MaxPooling2D", 1, True),
        ("Conv2D", 2, False),
        ("Conv2DTranspose", 1, False),
        ("MaxPooling3D", 1, False),
    ],
)
def test_channels_first_layers_of_keras_2_on_a_plain_cpu(kind, groups, fails, tmp_path):
    file = shutil.copyfile(FIXTURES / "networks/recurrent-keras2/model.h5", tmp_path / "m.h5")
    settings = {"name": "a", "data_format": "channels_first", "groups": groups}
    layers = [{"class_name": kind, "config": settings}]
    with h5py.File(file, "r+") as stored:
        config = {"class_name": "Sequential", "config": {"layers": layers}}
        stored.attrs["model_config"] = json.dumps(config)
    assert ("no-cpu-kernel" in found(file)) == fails


@pytest.mark.parametrize("is_compiled", [False, True])
def test_xla_runs_channels_first_on_any_cpu(is_compiled, tmp_path):
    model = with_op("Conv2D", data_format=b"NCHW")(tmp_path)
    with editing_function(model, "__inference_serve") as function:
        function.control_ret["added"] = "added"
    with editing(model) as meta:
        for op in meta.graph_def.node:
            if op.op.endswith("PartitionedCall"):
                op.attr["_XlaMustCompile"].b = is_compiled
    assert ("no-cpu-kernel" in found(model)) != is_compiled


@pytest.mark.parametrize("is_written", [False, True])
def test_a_handle_inside_a_function_needs_a_value_too(is_written, tmp_path):
    model = copy_of("debug-info", tmp_path)
    users = ["ReadVariableOp", "AssignVariableOp"] if is_written else ["ReadVariableOp"]
    with editing_function(model, "__inference_serve") as function:
        for kind in users:
            handle = function.node_def.add(name=f"for_{kind}", op="VarHandleOp")
            handle.attr["shared_name"].s = b"inner"
            function.node_def.add(name=kind, op=kind, input=[f"{handle.name}:resource:0"])
            function.control_ret[kind] = kind
    assert ("variable-not-restored" in found(model)) != is_written


def test_an_lfs_pointer_is_found_deep_in_the_assets(tmp_path):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 9\n" % (b"0" * 64)
    assert "lfs-pointer" in found(with_file("debug-info", "assets/sub/a.txt", pointer)(tmp_path))


def test_the_slices_of_a_variable_are_counted_together(monkeypatch):
    monkeypatch.setattr(data, "_find_sound_pieces", lambda pieces: set())
    monkeypatch.setattr(data, "_look_at", lambda piece: (piece.size, 0, False))
    document = open_document(MADE / "sliced-tf1")
    findings = run_checks(document).findings
    (finding,) = (finding for finding in findings if finding.code == "non-finite-weights")
    for evidence in finding.evidence:
        size = document.tensors[evidence.ref.key].size
        assert f" {size:,} NaN and 0 Inf in {size:,} value" in evidence.text


def test_two_short_shards_are_not_given_the_size_of_one(tmp_path):
    model = copy_of("multi-shard", tmp_path)
    for shard in model.rglob("*.data-*"):
        shard.write_bytes(shard.read_bytes()[:-1])
    assert "are cut short, so" in found(model)["shard-truncated"]
