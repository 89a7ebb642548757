import base64
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from savedmodel_explorer.analysis.diff.compare import compare
from savedmodel_explorer.formats.checkpoint.shard import ShardTensor
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.schema import messages
from support import MADE, RECORDED, TRUTH, ask, json_lines
from support.building import copy_of, editing, editing_function, editing_keras, write_checkpoint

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


def add_input_with_default(signature):
    signature.inputs["extra"].CopyFrom(signature.inputs["features"])
    signature.defaults["extra"].dtype = 1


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
        (False, add_input_with_default),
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
    vocabulary.write_text(vocabulary.read_text().rstrip() + "\nnewcomer\n")
    (change,) = ask("diff", MADE / "text-lookup", model)["changes"]
    assert change["area"] == "asset" and "newcomer" in [line["new"] for line in change["details"]]


def test_a_json_asset_is_compared_in_every_field(tmp_path):
    for side, text in (("old", '[{"name": "x", "n": 1}]'), ("new", '[{"name": "y", "n": 2}]')):
        (tmp_path / side).mkdir()
        (copy_of("text-lookup", tmp_path / side) / "assets" / "a.json").write_text(text)
    (change,) = ask("diff", *(tmp_path / side / "text-lookup" for side in ("old", "new")))[
        "changes"
    ]
    assert [row["field"] for row in change["details"]] == ["[0].name", "[0].n"]


def test_changed_values_get_their_differences(tmp_path):
    old = write_checkpoint(tmp_path / "a", {"w": np.array([3.0, 4.0, np.nan])})
    new = write_checkpoint(tmp_path / "b", {"w": np.array([3.0, 3.0, np.nan])})
    (change,) = ask("diff", old, new)["changes"]
    assert (change["elements_changed"], change["max_abs_difference"]) == (1, 1)
    assert change["relative_difference"] == pytest.approx(1 / 5)


def test_a_quick_diff_trusts_equal_checksums(monkeypatch):
    monkeypatch.setattr(ShardTensor, "blocks", None)
    changes = ask("diff", MADE / "name-drift/a", MADE / "name-drift/b", "--quick")["changes"]
    assert {change["change"] for change in changes if change["area"] != "object"} == {"renamed"}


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

    assert changes_after(rename, tmp_path / "a") == [
        "serving_default input examples feature size",
        "serving_default output score",
    ]
    assert changes_after(swap, tmp_path / "b") == ["serving_default output score"]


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


BOTH = ["s output a", "s output b"]


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ({}, []),
        ({"boundaries": (0, 9)}, BOTH),
        ({"cast": 6}, BOTH),
        ({"cast": 6, "spare": True}, ["NoOp", *BOTH]),
        ({"part": 1}, BOTH),
        ({"outputs": ("cos", "sin")}, BOTH),
    ],
)
def test_the_same_ops_put_to_another_use_are_a_change(change, names, tmp_path):
    answer = ask("diff", small_graph(tmp_path / "old"), small_graph(tmp_path / "new", **change))
    assert [found["name"] for found in answer["changes"]] == names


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
        ("other", "added"),
        ("w", "renamed"),
    ]


@pytest.mark.parametrize(("change", "breaks"), [({"units": 77}, True), ({"use_bias": 0}, False)])
def test_another_output_shape_breaks_the_callers_of_a_keras_file(change, breaks, tmp_path):
    old, new = MADE / "keras3-files/classifier.keras", tmp_path / "new.keras"
    with editing_keras(old, new) as config:
        config["config"]["layers"][-1]["config"] |= change
    changes = ask("diff", old, new)["changes"]
    assert any(c["breaking"] for c in changes if c["area"] == "signature") == breaks


def test_another_method_breaks_a_signatures_clients(tmp_path):
    with editing(old := copy_of("debug-info", tmp_path / "old")) as meta:
        meta.signature_def["serving_default"].method_name = "tensorflow/serving/predict"
    with editing(new := copy_of("debug-info", tmp_path / "new")) as meta:
        meta.signature_def["serving_default"].method_name = "acme/score"
    (change,) = (c for c in ask("diff", old, new)["changes"] if c["area"] == "signature")
    assert change["breaking"]
