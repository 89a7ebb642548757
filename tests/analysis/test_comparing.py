import base64
import os
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from savedmodel_explorer.analysis import survey
from savedmodel_explorer.analysis.diff.compare import compare
from savedmodel_explorer.analysis.restore.explain import explain
from savedmodel_explorer.formats.locate import locate
from savedmodel_explorer.formats.shard import ShardTensor
from savedmodel_explorer.jobs import Job
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.schema import messages
from support import MADE, RECORDED, TRUTH, ask, json_lines
from support.building import copy_of, editing, editing_function, write_checkpoint, write_objects

RESTORES = json_lines(RECORDED / "restores.jsonl.gz")
MIRROR = {"added": "removed", "removed": "added"}


def recorded(record, side, folder):
    for suffix, content in record[side].items():
        (folder / f"{side}{suffix}").write_bytes(base64.b64decode(content))
    return open_document(folder / side)


def assert_mirrored(old, new):
    forth = Counter((c.area, MIRROR.get(c.change, c.change)) for c in compare(old, new).changes)
    assert forth == Counter((c.area, c.change) for c in compare(new, old).changes)


@pytest.mark.parametrize("name", TRUTH)
def test_a_document_never_differs_from_itself(name):
    assert compare(open_document(MADE / name), open_document(MADE / name)).changes == []


@given(st.sampled_from(list(TRUTH)), st.sampled_from(list(TRUTH)))
def test_swapping_fixtures_mirrors_the_changes(first, second):
    assert_mirrored(open_document(MADE / first), open_document(MADE / second))


def test_swapping_random_graphs_mirrors_the_changes(tmp_path):
    for record in RESTORES:
        old, new = (recorded(record, side, tmp_path) for side in ("saved", "target"))
        assert compare(old, old).changes == []
        assert_mirrored(old, new)


def test_match_agrees_with_tensorflow(tmp_path):
    assert len({str(record["says"]) for record in RESTORES}) >= 4 and len(RESTORES) >= 200
    wrong = []
    for record in RESTORES:
        got = explain(*(recorded(record, side, tmp_path) for side in ("saved", "target"))).as_json()
        wrong += [record["seed"]] * ({name: got[name] for name in record["says"]} != record["says"])
    assert wrong == []


def resize(port, axis, size):
    port.tensor_shape.dim[axis].size = size


@pytest.mark.parametrize(
    ("breaking", "change"),
    [
        (True, lambda s: s.outputs.pop("scores")),
        (True, lambda s: s.inputs["extra"].CopyFrom(s.inputs["features"])),
        (True, lambda s: setattr(s.inputs["features"], "dtype", 2)),
        (True, lambda s: resize(s.inputs["features"], 0, 32)),
        (True, lambda s: resize(s.outputs["scores"], 1, 9)),
        (False, lambda s: s.outputs["extra"].CopyFrom(s.outputs["scores"])),
        (False, lambda s: resize(s.inputs["features"], 1, -1)),
    ],
)
def test_the_verdict(breaking, change, tmp_path):
    model = copy_of("debug-info", tmp_path)
    with editing(model) as meta:
        change(meta.signature_def["serving_default"])
    answer = ask("diff", MADE / "debug-info", model)
    assert answer["changes"] and answer["breaking"] == breaking


def test_a_changed_vocabulary_shows_line_by_line(tmp_path):
    model = copy_of("text-lookup", tmp_path)
    vocabulary = sorted((model / "assets").iterdir())[0]
    vocabulary.write_text(vocabulary.read_text() + "\nnewcomer\n")
    (change,) = ask("diff", MADE / "text-lookup", model)["changes"]
    assert change["area"] == "asset" and "newcomer" in [line["new"] for line in change["details"]]


def test_changed_values_get_their_differences(tmp_path):
    old = write_checkpoint(tmp_path / "a", {"w": np.array([3.0, 4.0, np.nan])})
    new = write_checkpoint(tmp_path / "b", {"w": np.array([3.0, 3.0, np.nan])})
    (change,) = ask("diff", old, new)["changes"]
    assert (change["elements_changed"], change["max_abs_difference"]) == (1, 1)
    assert change["relative_difference"] == pytest.approx(1 / 5)


def test_equal_checksums_spare_the_reading(monkeypatch):
    monkeypatch.setattr(ShardTensor, "blocks", None)
    changes = ask("diff", MADE / "name-drift/a", MADE / "name-drift/b")["changes"]
    assert {change["change"] for change in changes if change["area"] != "object"} == {"renamed"}


@pytest.mark.parametrize(
    ("edges", "hint"),
    [
        ([{"model": 1}, {"net": 2}, {"w": 3}, {}], "tf.train.Checkpoint(program.model)"),
        ([{"body": 1}, {"w": 3}, {}, {}], "tf.train.Checkpoint(net=program.body)"),
        ([{"net": 1}, {}], "deferred"),
    ],
)
def test_hints_name_the_likely_cause(edges, hint, tmp_path):
    saved = write_objects(tmp_path / "a", [{"net": 1}, {"w": 2}, {}], {2: [1]})
    assert hint in str(ask("match", saved, write_objects(tmp_path / "b", edges, {3: [1]}))["hints"])


def test_name_based_checkpoints_match_by_name(tmp_path):
    saved = write_checkpoint(tmp_path / "a", {"w": np.ones(2), "w/Adam": np.ones(2)})
    answer = ask("match", saved, write_checkpoint(tmp_path / "b", {"w": np.ones(2)}))
    assert answer["matched_by"] == "name" and "only about training state" in answer["summary"]


def test_a_repository_lists_versions_in_numeric_order():
    members = survey.members(locate(MADE / "serving-repo" / "ranker"))
    survey.examine(members, Job())
    assert [(m.name, m.state, m.breaking) for m in members] == [
        ("1", "", False),
        ("2", "", False),
        ("10", "served", True),
        ("11.tmp", "ignored", False),
    ]


def test_a_changed_text_constant_or_swapped_operands_show(tmp_path):
    def changes_after(change, folder):
        with editing_function(
            model := copy_of("example-input", folder), "__inference_score"
        ) as body:
            change(body.node_def)
        return [change["name"] for change in ask("diff", MADE / "example-input", model)["changes"]]

    def rename(ops):
        next(op for op in ops if op.name.endswith("dense_keys")).attr["value"].tensor.string_val[
            0
        ] = b"z"

    def swap(ops):
        next(op for op in ops if op.op in ("Mul", "MatMul")).input.reverse()

    assert changes_after(rename, tmp_path / "a") == ["text constants under serving_default"]
    assert changes_after(swap, tmp_path / "b") == ["op inputs under serving_default"]


def small_graph(folder, boundaries=(0, 1), cast=2, part=0, outputs=("sin", "cos"), spare=False):
    model = messages.SavedModel()
    meta = model.meta_graphs.add()
    add = meta.graph_def.node.add
    add(name="x", op="Placeholder")
    add(name="buckets", op="Bucketize", input=["x"]).attr["boundaries"].list.f.extend(boundaries)
    add(name="cast", op="Cast", input=["buckets"]).attr["DstT"].type = cast
    add(name="parts", op="Unpack", input=["cast"])
    for name in ("sin", "cos"):
        add(name=name, op=name.title(), input=[f"parts:{part}"])
    if spare:
        add(name="spare", op="NoOp")
    for key, name in zip("ab", outputs, strict=True):
        meta.signature_def["s"].outputs[key].name = f"{name}:0"
    folder.mkdir()
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    return folder


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ({}, []),
        ({"boundaries": (0, 9)}, ["op settings under s"]),
        ({"cast": 6}, ["op settings under s"]),
        ({"cast": 6, "spare": True}, ["NoOp", "op settings under s"]),
        ({"part": 1}, ["op inputs under s"]),
        ({"outputs": ("cos", "sin")}, ["output sources under s"]),
    ],
)
def test_the_same_ops_put_to_another_use_are_a_change(change, names, tmp_path):
    answer = ask("diff", small_graph(tmp_path / "old"), small_graph(tmp_path / "new", **change))
    assert [found["name"] for found in answer["changes"]] == names


def test_an_unreadable_version_is_not_called_unchanged(tmp_path):
    for version in "12":
        shutil.copytree(MADE / "debug-info", tmp_path / version)
    os.truncate(tmp_path / "2" / "saved_model.pb", 100)
    members = survey.members(locate(tmp_path))
    survey.examine(members, Job())
    assert members[1].changes == "not all could be compared"


def test_weights_saved_by_keras_need_not_hold_what_its_export_adds(tmp_path):
    outcome = explain(open_document(MADE / "guide-list-dict"), open_document(MADE / "keras2-tf215"))
    assert outcome.initial and not any("keras_api" in item.live_path for item in outcome.initial)


def test_the_order_of_a_keras_3_exports_hidden_list_is_no_change(tmp_path):
    with editing(copy := copy_of("keras3-export", tmp_path)) as meta:
        nodes = meta.object_graph_def.nodes
        listed = next(edge for edge in nodes[0].children if edge.local_name == "_all_variables")
        edges = nodes[listed.node_id].children
        for edge, node in zip(edges, [edge.node_id for edge in edges][::-1], strict=True):
            edge.node_id = node
    assert ask("diff", MADE / "keras3-export", copy)["changes"] == []


def test_a_tensor_that_only_moved_is_a_rename(tmp_path):
    values, zeros = np.arange(6, dtype=np.float32), np.zeros(3, np.float32)
    old = write_checkpoint(tmp_path / "old", {"w": values, "b": zeros})
    new = write_checkpoint(tmp_path / "new", {"model/w": values, "other": zeros})
    changes = [c for c in ask("diff", old, new)["changes"] if c["area"] == "tensor"]
    assert [(c["name"], c["change"]) for c in changes] == [
        ("b", "removed"),
        ("w", "renamed"),
        ("other", "added"),
    ]
