"""A prediction is made in a worker within its caps, and is never wrong in silence."""

import csv
import json
import shutil

import h5py
import numpy as np
import pytest

import savedmodel_explorer as explorer
from savedmodel_explorer.analysis.predicting.comparing import relative_error
from savedmodel_explorer.analysis.predicting.prediction import Prediction
from savedmodel_explorer.analysis.predicting.views import Form, shown_as
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.bundled import EXAMPLE
from savedmodel_explorer.formats.tensor import ArrayTensor
from support import FAULTY, FIXTURES, MADE, ask, call
from support.graphs import constant, echo, node, write_graph

PREDICTIONS = FIXTURES / "predictions"
X = node("x", "Placeholder", dtype="float32", shape=(2,))


def endless_loop(path):
    typed = {"T": "float32"}
    entering = {"frame_name": b"loop", "parallel_iterations": 1}
    going = node("going", "Enter", ["true"], T="bool", **entering)
    going.attr["is_constant"].b = True
    return write_graph(
        path,
        X,
        constant("true", np.array(True)),
        going,
        node("enter", "Enter", ["x"], **typed, **entering),
        node("merge", "Merge", ["enter", "next"], N=2, **typed),
        node("condition", "LoopCond", ["going"]),
        node("switch", "Switch", ["merge", "condition"], **typed),
        node("next", "NextIteration", ["switch:1"], **typed),
        node("exit", "Exit", ["switch"], **typed),
        node("y", "Identity", ["exit"], **typed),
    )


def test_the_example_knows_its_sample():
    answer = explorer.open(EXAMPLE).predict(EXAMPLE.parent / "sample.png")
    assert answer["top"][0]["label"] == "star" and answer["top"][0]["score"] > 0.9
    assert answer == ask("predict", EXAMPLE, "--inputs", EXAMPLE.parent / "sample.png")


def test_an_endless_loop_ends_at_the_cap(tmp_path):
    answer = call("predict", endless_loop(tmp_path / "loop.pb"), "--timeout", 1.5)
    assert answer.status == 2 and "no answer within the cap of 1.5 s" in answer.err


def test_cancelling_ends_the_worker(tmp_path):
    def cancel_once_it_computes(job):
        job.cancelled = job.label == "Computing"

    model = explorer.open(endless_loop(tmp_path / "loop.pb"))
    with jobs.Job(cancel_once_it_computes).running(), pytest.raises(jobs.Cancelled):
        model.predict()


@pytest.mark.parametrize("side", [20_000, 2_000_000])
def test_a_huge_fill_ends_at_the_cap(tmp_path, side):
    parts = constant("size", np.int32([side, side])), constant("one", np.array(1, np.float32))
    filled = (
        node("filled", "Fill", ["size", "one"], T="float32"),
        node("sum", "L2Loss", ["filled"], T="float32"),
    )
    graph = write_graph(
        tmp_path / "fill.pb", X, *parts, *filled, node("y", "Mul", ["x", "sum"], T="float32")
    )
    answer = call("predict", graph, "--memory", 0.3)
    assert answer.status == 2 and "more memory than the cap" in answer.err


def test_an_unknown_attribute_is_refused_and_a_hint_is_not(tmp_path, in_this_process):
    for name, status in (("sharpness", 2), ("_hint", 0)):
        graph = write_graph(
            tmp_path / "g.pb", X, node("y", "Relu", ["x"], T="float32", **{name: 1})
        )
        answer = call("predict", graph)
        assert answer.status == status
        assert ("Relu with the attribute sharpness" in answer.err) == bool(status)


def test_a_health_error_is_shown_with_the_answer(in_this_process):
    assert ask("predict", MADE / "debug-info")["health_errors"] == []
    answer = call("predict", FAULTY / "variables-mismatch")
    assert "health error" in answer.out + answer.err


def test_weights_alone_cannot_be_predicted(in_this_process):
    answer = call("predict", MADE / "guide-checkpoints", "--json")
    assert answer.json["error"]["code"] == "cannot-predict"


def test_an_archive_is_predicted_by_the_worker(tmp_path):
    archive = shutil.make_archive(tmp_path / "model", "zip", MADE / "debug-info")
    assert ask("predict", archive)["outputs"] == ask("predict", MADE / "debug-info")["outputs"]


def test_a_batch_is_written_as_csv_outside_the_model(tmp_path, in_this_process):
    folder = PREDICTIONS / "pictures"
    words = ("predict", folder / "export", "--inputs", folder, "--csv")
    assert call(*words, folder / "export" / "answers.csv").status == 2
    assert call(*words, tmp_path / "answers.csv").status == 0
    rows = list(csv.DictReader((tmp_path / "answers.csv").read_text().splitlines()))
    assert [(row["example"], row["best class"]) for row in rows[:2]] == [
        ("fits.jpg", "red beside blue"),
        ("fits.png", "red over blue"),
    ]


def test_a_layers_values_and_a_dead_layer(in_this_process):
    model = explorer.open(PREDICTIONS / "pictures" / "model.keras")
    answer = model.predict({"image": np.full((1, 16, 24, 3), 51)}, layer="flat", layers=True)
    assert answer["layer_outputs"]["flat"]["values"] == [pytest.approx([0.2] * 12)]
    assert not any(layer["dead"] for layer in answer["layers"])
    assert [layer["dead"] for layer in model.predict(layers=True)["layers"]] == [
        True,
        True,
        True,
        False,
    ]


def test_labels_that_do_not_fit_are_named(in_this_process):
    answer = call("predict", EXAMPLE, "--labels", PREDICTIONS / "tables" / "labels.txt")
    assert answer.status == 2 and "has 3 names, and the outputs have the shapes [1,4]" in answer.err


@pytest.mark.parametrize(
    ("first", "second", "error"),
    [
        ([1.0, np.nan], [1.0, np.nan], 0),
        ([1.0, np.nan], [1.0, 0.0], np.inf),
        ([4.0, 1.0], [4.0, 2.0], 0.25),
        ([10**9], [10**9 + 1], 1),
    ],
)
def test_the_error_between_two_tensors(first, second, error):
    assert relative_error(np.array(first), np.array(second)) == error


@pytest.mark.parametrize(
    ("values", "form", "caption"),
    [
        (np.ones((1, 8, 8, 3)), Form.PICTURE, "Dark is 0"),
        (np.full((1, 8, 8, 3), 1 / 3), Form.PICTURE, "class 0: 100%"),
        (np.ones((1, 8, 8), int), Form.PICTURE, "class 1: 100%"),
        (np.ones((1, 30, 2)), Form.CURVES, ""),
        (np.ones((1, 3)), Form.TABLE, ""),
    ],
)
def test_an_answer_is_shown_as_what_it_is(values, form, caption):
    shown = shown_as(Prediction({"y": ArrayTensor("y", values)}), "y", 0)
    assert shown.form == form and caption in shown.caption


def test_an_op_that_calls_numbers_strings_fails_by_name(tmp_path, in_this_process):
    graph = write_graph(tmp_path / "m.pb", X, node("y", "Snapshot", ["x"], T="string"))
    error = ask("predict", graph)["error"]
    assert error["code"] == "call-fails" and "y (Snapshot)" in error["message"]


def test_joining_no_rows_gives_no_strings(tmp_path, in_this_process):
    graph = write_graph(
        tmp_path / "m.pb",
        node("x", "Placeholder", dtype="string", shape=(0, 3)),
        constant("axis", np.array([1], "int32")),
        node("y", "ReduceJoin", ["x", "axis"]),
    )
    assert [output["shape"] for output in ask("predict", graph)["outputs"].values()] == [[0]]


def test_an_empty_path_is_not_passed_over_for_the_other_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert ask("predict", "", "--compare", EXAMPLE)["error"]["code"] != "internal-error"


def test_a_folder_for_the_outputs_that_cannot_be_made_is_unwritable(tmp_path, in_this_process):
    (tmp_path / "file").touch()
    answer = ask("predict", EXAMPLE, "--outdir", tmp_path / "file" / "out")
    assert answer["error"]["code"] == "unwritable"


def test_an_expression_with_keywords_needs_no_key(tmp_path, in_this_process):
    expression = 'np.arange(4, dtype="float32").reshape(2, 2, order="F")'
    answer = ask("predict", echo(tmp_path / "m.pb", (2, 2)), "--input_exprs", expression)
    assert [output["values"] for output in answer["outputs"].values()] == [[[0, 2], [1, 3]]]


def called_once(folder, kind, settings, dtype="float32", options=None):
    """Write a Keras 2 model of one layer, whose weights are ones."""
    given = {"name": "x", "batch_input_shape": [None, 1, 2], "dtype": dtype}
    source = ["x", 0, 0, options or {}]
    call = [source] if kind == "TFOpLambda" else [[source]]
    layers = [
        {"class_name": "InputLayer", "config": given},
        {"class_name": kind, "config": {"name": "y", **settings}, "inbound_nodes": call},
    ]
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [["y", 0, 0]]}
    config = {"class_name": "Functional", "config": {"name": "m", "layers": layers, **ends}}
    shapes = (
        {"kernel": (2, 1), "recurrent_kernel": (1, 1), "bias": (1,)} if "units" in settings else {}
    )
    with h5py.File(folder / "m.h5", "w") as file:
        file.attrs.update(model_config=json.dumps(config), keras_version="2.15.0")
        file.create_group("model_weights").attrs["layer_names"] = ["y"]
        group = file.create_group("model_weights/y")
        group.attrs["weight_names"] = [f"{name}:0" for name in shapes]
        for name, shape in shapes.items():
            group[f"{name}:0"] = np.ones(shape, "float32")
    return folder / "m.h5"


@pytest.mark.parametrize(("dropout", "is_refused"), [(0.5, True), (0.0, False)])
def test_dropout_in_training_mode_is_refused(dropout, is_refused, tmp_path, in_this_process):
    settings = {"units": 1, "activation": "tanh", "dropout": dropout}
    model = called_once(tmp_path, "SimpleRNN", settings, options={"training": True})
    answer = ask("predict", model)
    assert ("training" in answer["error"]["message"]) if is_refused else answer["outputs"]


def test_tensorflows_mean_of_integers_is_an_integer(tmp_path, in_this_process):
    model = called_once(
        tmp_path, "TFOpLambda", {"function": "math.reduce_mean"}, "int32", {"axis": 2}
    )
    (output,) = ask("predict", model, "--input_exprs", "[[[1, 2]]]")["outputs"].values()
    assert (output["dtype"], output["values"]) == ("int32", [[1]])


@pytest.mark.parametrize(
    ("ids", "is_noted"), [("[[1, 2, 3, 1, 0, 0]]", True), ("[[1, 2, 3, 1, 2, 3]]", False)]
)
def test_only_a_mask_that_hides_a_step_gets_a_note(ids, is_noted, in_this_process):
    answer = ask("predict", PREDICTIONS / "masked-once" / "model.keras", "--input_exprs", ids)
    assert any("how far a mask travels" in note for note in answer["notes"]) == is_noted
