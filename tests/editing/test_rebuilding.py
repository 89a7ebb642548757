"""A frozen, cut or reshaped copy computes what its source does, or is refused by name."""

import json
import zipfile
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from safetensors.numpy import load_file

import savedmodel_explorer as explorer
from savedmodel_explorer.editing.rebuilding import flat_graph, freezing
from savedmodel_explorer.editing.rebuilding.nodes import listed_constant, set_shape
from savedmodel_explorer.schema import messages
from support import FIXTURES, MADE, call
from support.building import editing, write_checkpoint
from support.graphs import constant, node, write_graph

pytestmark = pytest.mark.usefixtures("in_this_process")
CONVERTING, RECURRENT = FIXTURES / "converting", FIXTURES / "networks" / "recurrent-keras3"
SEGMENTER = FIXTURES / "networks" / "segmenter-keras3"


def copy_of(source, out, *edits):
    answer = explorer.open(source).edit(out, edits)
    assert (answer["refused"], answer["computes_the_same"]) == ([], True)
    return explorer.open(answer["written"])


def refusal(source, tmp_path, *edits):
    answer = explorer.open(source).edit(tmp_path / "copy", edits)
    assert list(tmp_path.iterdir()) == []
    return answer["refused"][0]["message"]


@pytest.mark.parametrize(
    "source", [RECURRENT / "export", MADE / "text-lookup", MADE / "tf1-checkpoint"]
)
def test_a_frozen_copy_has_no_variables(source, tmp_path):
    copy = copy_of(source, tmp_path / "frozen.pb", "freeze")
    assert copy.kind == "graph_def"
    assert b"VarHandleOp" not in copy.path.read_bytes()
    assert [finding for finding in copy.check() if finding["severity"] == "error"] == []


def test_the_ops_of_a_frozen_copy_have_the_signatures_keys(tmp_path):
    (key,) = explorer.open(SEGMENTER / "export").summary()["inputs"]
    edits = ("rename-input", f"{key}=photo"), ("rename-output", "mask=regions"), "freeze"
    summary = copy_of(SEGMENTER / "export", tmp_path / "frozen.pb", *edits).summary()
    assert (list(summary["inputs"]), list(summary["outputs"])) == (["photo"], ["label", "regions"])


def test_state_that_a_call_changes_is_refused_by_name(tmp_path):
    assert "changes kernel" in refusal(CONVERTING / "running-total", tmp_path, "freeze")


def test_a_copy_that_computes_something_else_is_not_written(tmp_path, monkeypatch):
    honest = freezing.constant
    monkeypatch.setattr(freezing, "constant", lambda name, values: honest(name, values * 2))
    assert "other values" in refusal(SEGMENTER / "export", tmp_path, "freeze")


def test_keeping_one_signature_drops_the_rest(tmp_path):
    source = FIXTURES / "production" / "bert" / "saved_model"
    copy = copy_of(source, tmp_path / "copy", ("keep-only", "serving_default"))
    assert list(copy.signatures) == ["serving_default"]
    assert (copy.path / "saved_model.pb").stat().st_size < (
        source / "saved_model.pb"
    ).stat().st_size / 5
    assert sorted(path.name for path in copy.path.iterdir()) == ["saved_model.pb", "variables"]


@pytest.mark.parametrize(
    ("name", "out"), [("export", "copy"), ("frozen.pb", "copy.pb"), ("model.keras", "copy.keras")]
)
def test_a_cut_leaves_the_later_weights_out(name, out, tmp_path):
    source = explorer.open(RECURRENT / name)
    copy = copy_of(source.path, tmp_path / out, ("cut-at", "both_ways"))
    assert list(copy.summary()["outputs"]) == ["both_ways"]
    assert 0 < copy.summary()["parameters"] < source.summary()["parameters"]


def test_a_cut_inside_a_nested_model(tmp_path):
    source = explorer.open(FIXTURES / "predictions" / "nested" / "model.keras")
    paths = [
        layer["name"] for layer in source.predict(layers=True)["layers"] if "/" in layer["name"]
    ]
    answers = [
        source.edit(tmp_path / f"{n}.keras", [("cut-at", path)]) for n, path in enumerate(paths)
    ]
    assert all(
        one["computes_the_same"] or "shared" in one["refused"][0]["message"] for one in answers
    )
    assert any(one["written"] for one in answers)


@pytest.mark.parametrize(
    ("name", "out"), [("export", "copy"), ("frozen.pb", "copy.pb"), ("model.keras", "copy.keras")]
)
def test_a_size_is_fixed_and_freed_again(name, out, tmp_path):
    (key,) = explorer.open(SEGMENTER / name).summary()["inputs"]
    fixed = copy_of(SEGMENTER / name, tmp_path / out, ("input-shape", f"{key}=5,48,48,3"))
    assert sorted(port["shape"] for port in fixed.summary()["outputs"].values()) == [
        [5, 3],
        [5, 48, 48, 1],
    ]
    freed = copy_of(fixed.path, tmp_path / f"free-{out}", ("input-shape", f"{key}=?,48,48,3"))
    assert freed.summary()["inputs"][key]["shape"] == [None, 48, 48, 3]


def test_a_size_that_an_op_holds_is_not_freed(tmp_path):
    message = refusal(CONVERTING / "lstm-fixed-batch", tmp_path, ("input-shape", "x=?,5,3"))
    assert "(TensorListReserve) holds the size 1" in message


def test_a_size_that_the_weights_hold_is_not_freed(tmp_path):
    assert "holds" in refusal(
        FIXTURES / "predictions/tables/model.keras", tmp_path, ("input-shape", "x=?,?")
    )


@pytest.mark.parametrize(
    "edit", [("cut-at", "absent"), ("keep-only", "absent"), ("input-shape", "absent=1")]
)
def test_what_is_absent_is_named(edit, tmp_path):
    assert "absent" in refusal(SEGMENTER / "export", tmp_path, edit)


def test_safetensors_holds_the_weights_under_their_readable_names(tmp_path):
    source, out = MADE / "keras2-tf215", tmp_path / "weights.safetensors"
    assert call("tensors", source, "--out", out).status == 0
    written, model = load_file(out), explorer.open(source)
    assert sum(values.size for values in written.values()) == model.summary()["parameters"]
    np.testing.assert_array_equal(written["conv/kernel"], model.tensor("conv/kernel"))


def test_obstacles_reach_the_api():
    model = explorer.open(CONVERTING / "gelu-exact")
    verdicts = model.converters()
    assert (verdicts["tflite"]["converts"], verdicts["onnx"]["converts"]) == (True, False)
    assert "from_saved_model" in verdicts["tflite"]["code"]
    assert [one["op"] for one in model.check(converters=["onnx"]) if "converter" in one] == ["Erfc"]


def test_tflite_warns_that_it_reorders_outputs():
    assert "reorders" in call("check", CONVERTING / "three-heads", "--for", "tflite").out
    assert "reorders" not in call("check", CONVERTING / "gelu-exact", "--for", "tflite").out


def test_a_rename_that_reorders_the_outputs_is_confirmed(tmp_path):
    source = FIXTURES / "verdicts/diff-swapped-outputs/old"
    last = max(explorer.open(source).signatures["serving_default"]["outputs"])
    edits = ("rename-output", f"{last}=A"), ("alias-signature", "serving_default=other")
    assert "A" in copy_of(source, tmp_path / "copy", *edits).signatures["other"]["outputs"]


def test_another_fixed_size_is_tried_but_not_compared(tmp_path):
    fixed = copy_of(
        SEGMENTER / "model.keras", tmp_path / "a.keras", ("input-shape", "image=1,8,8,3")
    )
    answer = fixed.edit(tmp_path / "b.keras", [("input-shape", "image=4,8,8,3")])
    assert answer["written"] and answer["computes_the_same"] is None
    assert "no input suits both" in answer["confirmation"]


def test_a_keras_copy_that_cannot_be_called_is_not_written(tmp_path):
    source = FIXTURES / "loading/keras2-h5-arguments/depthwise.h5"
    assert "larger than its input" in refusal(source, tmp_path, ("input-shape", "input_1=1,2,2,3"))


def test_a_cut_keeps_every_output_of_its_layer(tmp_path):
    for name, out in (("model.keras", "copy.keras"), ("export", "copy")):
        source = explorer.open(RECURRENT / name)
        (layer,) = [one for one in source.summary()["layers"] if one["name"] == "gru"]
        copy = copy_of(source.path, tmp_path / out, ("cut-at", "gru"))
        shapes = [port["shape"] for port in copy.summary()["outputs"].values()]
        assert shapes == layer["output_shapes"]


def test_a_setting_can_be_the_obstacle(tmp_path):
    source, changed = FIXTURES / "predictions/resized/model.keras", tmp_path / "bicubic.keras"
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(changed, "w") as new:
        for member in old.namelist():
            new.writestr(member, old.read(member).replace(b'"bilinear"', b'"bicubic"'))
    for path, ops in ((source, set()), (changed, {"ResizeBicubic"})):
        verdict = explorer.open(path).converters(["tflite"])["tflite"]
        assert {one["op"] for one in verdict["obstacles"]} == ops


@pytest.mark.parametrize(("channels", "is_marked"), [(8, True), (4, False)])
def test_only_a_grouped_convolution_is_kept_from_being_fused(channels, is_marked, tmp_path):
    convolution = node("y", "Conv2D", ["x", "kernel"], T="float32", padding=b"SAME")
    convolution.attr["strides"].list.i[:] = [1] * 4
    source = write_graph(
        tmp_path / "source.pb",
        node("x", "Placeholder", dtype="float32", shape=(1, 12 - channels, 5, channels)),
        constant("kernel", np.ones((1, 1, 4, 2), "float32")),
        convolution,
    )
    copy = copy_of(source, tmp_path / "frozen.pb", "freeze")
    assert (b"_grappler_do_not_remove" in copy.path.read_bytes()) == is_marked


@pytest.mark.parametrize(
    ("kind", "settings", "shape", "wanted"),
    [
        ("Reshape", {"target_shape": [2, 2]}, [4], "?,6"),
        (
            "Conv1D",
            {"filters": 2, "kernel_size": [1], "data_format": "channels_first"},
            [3, 8],
            "?,1,8",
        ),
    ],
)
def test_a_keras_layer_holds_a_size_on_any_axis(kind, settings, shape, wanted, tmp_path):
    first = {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [None, *shape]}}
    layers = [first, {"class_name": kind, "config": {"name": "y", **settings}}]
    with h5py.File(tmp_path / "weights.h5", "w") as weights:
        group = weights.create_group(f"layers/{kind.lower()}/vars")
        if kind == "Conv1D":
            group["0"], group["1"] = np.ones((1, 3, 2), "float32"), np.ones(2, "float32")
    with zipfile.ZipFile(source := tmp_path / "m.keras", "w") as archive:
        config = {"class_name": "Sequential", "config": {"name": "m", "layers": layers}}
        archive.writestr("config.json", json.dumps(config))
        archive.write(tmp_path / "weights.h5", "model.weights.h5")
    (out := tmp_path / "out").mkdir()
    assert f"y ({kind}) holds that size" in refusal(source, out, ("input-shape", f"x={wanted}"))


def test_a_signature_cannot_be_both_kept_and_renamed(tmp_path):
    edits = ("keep-only", "serving_default"), ("rename-signature", "serving_default=other")
    assert "renamed or dropped" in refusal(SEGMENTER / "export", tmp_path, *edits)


@pytest.mark.parametrize(
    ("kind", "writes"),
    [
        ("ScatterNd", False),
        ("ScatterNdNonAliasingAdd", False),
        ("ScatterNdAdd", True),
        ("SparseApplyAdagrad", True),
        ("StridedSliceAssign", True),
        ("CountUpTo", True),
        ("ResourceCountUpTo", True),
    ],
)
def test_only_an_op_that_changes_state_prevents_freezing(kind, writes):
    assert flat_graph.writes(SimpleNamespace(kind=kind)) == writes


def handle(name, shared_name, **attributes):
    return node(
        name, "VarHandleOp", dtype="float32", shape=(2,), shared_name=shared_name, **attributes
    )


def served_with_variables(folder, restored, *nodes):
    """Write a model that computes `y` from `x`, and restores each named handle from its own key."""
    model = messages.SavedModel(saved_model_schema_version=1)
    meta = model.meta_graphs.add()
    meta.meta_info_def.tags.append("serve")
    graph = meta.graph_def
    graph.node.extend([node("x", "Placeholder", dtype="float32", shape=(2,)), *nodes])
    graph.node.extend(
        [
            listed_constant("file", [b"model"], "string"),
            listed_constant("keys", [name.encode() for name in restored], "string"),
            listed_constant("parts", [b""] * len(restored), "string"),
            node(
                "load", "RestoreV2", ["file", "keys", "parts"], dtypes=["float32"] * len(restored)
            ),
            node("restore", "NoOp", [f"^{name}/set" for name in restored]),
        ]
    )
    for index, name in enumerate(restored):
        inputs = [name, f"load:{index}"]
        graph.node.append(node(f"{name}/set", "AssignVariableOp", inputs, dtype="float32"))
    meta.saver_def.filename_tensor_name, meta.saver_def.restore_op_name = "file:0", "restore"
    for ports, name in (
        (meta.signature_def["s"].inputs, "x"),
        (meta.signature_def["s"].outputs, "y"),
    ):
        ports[name].name, ports[name].dtype = f"{name}:0", 1
        set_shape(ports[name].tensor_shape, (2,))
    (folder / "variables").mkdir(parents=True)
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    values = {name: np.full(2, index + 3, "float32") for index, name in enumerate(restored)}
    write_checkpoint(folder / "variables" / "variables", values)
    return folder


def adding_to_one_and_reading(folder, other, restored):
    return served_with_variables(
        folder,
        restored,
        handle("v", b"v"),
        other,
        node("add", "AssignAddVariableOp", ["v", "x"], dtype="float32"),
        node("y", "ReadVariableOp", [other.name, "^add"], dtype="float32"),
    )


def rebuilt_ops(source, out, kind):
    copy_of(source, out, ("keep-only", "s"))
    (meta,) = messages.SavedModel.FromString((out / "saved_model.pb").read_bytes()).meta_graphs
    return [op for op in meta.graph_def.node if op.op == kind]


@pytest.mark.parametrize(
    ("shared_name", "restored"), [(b"v", ["v"]), (b"other", ["v", "other"]), (b"", ["v", "other"])]
)
def test_handles_are_one_variable_only_if_they_share_a_name(shared_name, restored, tmp_path):
    source = adding_to_one_and_reading(tmp_path / "m", handle("other", shared_name), restored)
    handles = rebuilt_ops(source, tmp_path / "copy", "VarHandleOp")
    assert [op.attr["shared_name"].s.decode() for op in handles] == restored


def test_a_variable_that_goes_by_its_ops_name_keeps_that_name(tmp_path):
    # The output takes the name y, and the op y becomes y_1, which the other variable goes by.
    source = served_with_variables(
        tmp_path / "m",
        ["y", "other"],
        handle("y", b""),
        handle("other", b"y_1"),
        node("first", "ReadVariableOp", ["y"], dtype="float32"),
        node("second", "ReadVariableOp", ["other"], dtype="float32"),
        node("gap", "Sub", ["first", "second"], T="float32"),
    )
    with editing(source) as meta:
        meta.signature_def["s"].outputs["y"].name = "gap:0"
    handles = rebuilt_ops(source, tmp_path / "copy", "VarHandleOp")
    assert {op.name: op.attr["shared_name"].s for op in handles} == {"y_1": b"y", "other": b"y_1"}


@pytest.mark.parametrize("edit", ["freeze", ("keep-only", "s")])
def test_variables_that_only_a_container_tells_apart_are_refused(edit, tmp_path):
    other = handle("other", b"v", container=b"elsewhere")
    source = adding_to_one_and_reading(tmp_path / "m", other, ["v", "other"])
    (out := tmp_path / "out").mkdir()
    assert "several variables go by the name v" in refusal(source, out, edit).lower()


def test_variables_that_only_a_container_tells_apart_are_not_computed_as_one(tmp_path):
    other = handle("other", b"v", container=b"elsewhere")
    source = adding_to_one_and_reading(tmp_path / "m", other, ["v", "other"])
    with pytest.raises(explorer.ExplorerError, match="several variables that go by the name v"):
        explorer.open(source).predict()


@pytest.mark.parametrize(("shared_name", "tables"), [(b"t", 1), (b"u", 2)])
def test_handles_are_one_table_only_if_they_share_a_name(shared_name, tables, tmp_path):
    types = {"key_dtype": "int64", "value_dtype": "float32"}
    ends = {"Tin": "int64", "Tout": "float32"}
    source = served_with_variables(
        tmp_path / "m",
        ["v"],
        handle("v", b"v"),
        node("t", "MutableHashTableV2", shared_name=b"t", **types),
        node("other", "MutableHashTableV2", shared_name=shared_name, **types),
        constant("ids", np.arange(2)),
        constant("first", np.ones(2, "float32")),
        constant("default", np.zeros((), "float32")),
        *(
            node(f"{t}/fill", "LookupTableImportV2", [t, "ids", "first"], **ends)
            for t in ("t", "other")
        ),
        node("init", "NoOp", ["^t/fill", "^other/fill"]),
        node("insert", "LookupTableInsertV2", ["t", "ids", "x"], **ends),
        node("y", "LookupTableFindV2", ["other", "ids", "default", "^insert"], **ends),
    )
    with editing(source) as meta:
        meta.collection_def["saved_model_main_op"].node_list.value.append("init")
    handles = rebuilt_ops(source, tmp_path / "copy", "MutableHashTableV2")
    assert len({op.attr["shared_name"].s for op in handles}) == tables


@pytest.mark.parametrize(("last", "count"), [("a", "2 layers"), ("c", "0 layers")])
def test_a_cut_counts_what_it_leaves_out_of_a_nested_model(last, count, tmp_path):
    first = {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [None, 2]}}
    layers = [{"class_name": "ReLU", "config": {"name": name}} for name in "abc"]
    base = {"class_name": "Sequential", "config": {"name": "base", "layers": layers}}
    config = {"class_name": "Sequential", "config": {"name": "m", "layers": [first, base]}}
    h5py.File(tmp_path / "weights.h5", "w").close()
    with zipfile.ZipFile(source := tmp_path / "m.keras", "w") as archive:
        archive.writestr("config.json", json.dumps(config))
        archive.write(tmp_path / "weights.h5", "model.weights.h5")
    answer = explorer.open(source).edit(tmp_path / "copy.keras", [("cut-at", last)])
    assert f"leaves out {count}." in json.dumps(answer)
