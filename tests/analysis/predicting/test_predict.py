"""A prediction is made in a worker within its caps, and is never wrong in silence."""

import csv
import json
import shutil
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

import savedmodel_explorer as explorer
from savedmodel_explorer.analysis.about.about import Meaning
from savedmodel_explorer.analysis.predicting.answers_file import answers_csv
from savedmodel_explorer.analysis.predicting.classes import find_classes
from savedmodel_explorer.analysis.predicting.comparing import relative_error
from savedmodel_explorer.analysis.predicting.copies import Correspondence, confirm_copy
from savedmodel_explorer.analysis.predicting.prediction import Classes, Prediction
from savedmodel_explorer.analysis.predicting.views import Form, shown_as
from savedmodel_explorer.base import child_calls, jobs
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


@pytest.mark.parametrize(
    ("examples", "meaning", "lines"),
    [
        (["a.png"], None, ["example,best class,x,y,z", "a.png,y,0.1,0.7,0.2"]),
        ([], Meaning.PROBABILITIES, ["example,best class,x,y,z", "1,y,0.1,0.7,0.2"]),
        (["a", "b", "c"], None, ["example,out", "a,0.1", "b,0.7", "c,0.2"]),
        ([], Meaning.INDEPENDENT_PROBABILITIES, ["example,out", "1,0.1", "2,0.7", "3,0.2"]),
    ],
)
def test_a_vector_is_one_row_unless_it_has_a_value_for_each_example(examples, meaning, lines):
    outputs = {"out": ArrayTensor("out", np.array([0.1, 0.7, 0.2]))}
    classes = Classes("out", ["x", "y", "z"], are_named=True, meaning=meaning)
    prediction = Prediction(outputs, examples=examples, classes=classes)
    assert answers_csv(prediction).decode().splitlines() == lines


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (TimeoutError(), "too much time"),
        (MemoryError(), "too much memory"),
        (OSError("No space left on device"), "temporary files"),
        (child_calls.ChildFailed(has_crashed=True), "did not finish"),
    ],
)
def test_a_copy_that_was_not_compared_says_why(error, reason, monkeypatch):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(child_calls, "ask_within", fail)
    confirmation = confirm_copy(None, None, [Correspondence(None, None, {}, {})])
    assert confirmation.is_same is None and reason in confirmation.text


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


def write_keras_2(path, layers, weights, release="2.15.0"):
    """Write a model from the layer `x` to the layer `y`, with weights by layer and by name."""
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [["y", 0, 0]]}
    config = {"class_name": "Functional", "config": {"name": "m", "layers": layers, **ends}}
    with h5py.File(path, "w") as file:
        file.attrs.update(model_config=json.dumps(config), keras_version=release)
        file.create_group("model_weights").attrs["layer_names"] = list(weights)
        for layer, arrays in weights.items():
            group = file.create_group(f"model_weights/{layer}")
            group.attrs["weight_names"] = [f"{name}:0" for name in arrays]
            for name, values in arrays.items():
                group[f"{name}:0"] = np.float32(values)
    return path


def called_once(folder, kind, settings, dtype="float32", options=None, weights=None):
    """Write a Keras 2 model of one layer."""
    given = {"name": "x", "batch_input_shape": [None, 1, 2], "dtype": dtype}
    source = ["x", 0, 0, options or {}]
    call = [source] if kind == "TFOpLambda" else [[source]]
    layers = [
        {"class_name": "InputLayer", "config": given},
        {"class_name": kind, "config": {"name": "y", **settings}, "inbound_nodes": call},
    ]
    return write_keras_2(folder / "m.h5", layers, {"y": weights or {}})


@pytest.mark.parametrize(("dropout", "is_refused"), [(0.5, True), (0.0, False)])
def test_dropout_in_training_mode_is_refused(dropout, is_refused, tmp_path, in_this_process):
    settings = {"units": 1, "activation": "tanh", "dropout": dropout}
    weights = {"kernel": [[1], [1]], "recurrent_kernel": [[1]], "bias": [1]}
    model = called_once(
        tmp_path, "SimpleRNN", settings, options={"training": True}, weights=weights
    )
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


def test_batch_normalization_rounds_its_input_and_not_its_weights(tmp_path, in_this_process):
    settings = {"axis": -1, "epsilon": 0, "scale": False, "center": False, "dtype": "mixed_float16"}
    weights = {"moving_mean": [1000, 1000.25], "moving_variance": [1, 1]}
    model = called_once(tmp_path, "BatchNormalization", settings, weights=weights)
    (output,) = ask("predict", model, "--input_exprs", "[[[1000.2, 1000.7]]]")["outputs"].values()
    assert output["values"] == [[[0, 0.25]]]


@pytest.mark.parametrize(("release", "mean"), [("2.9.0", 1), ("2.10.0", 2)])
def test_attention_hands_a_mask_on_from_keras_2_10(release, mean, tmp_path, in_this_process):
    def layer(kind, name, source, options=None, **settings):
        calls = [[[source, 0, 0, options or {}]]]
        return {"class_name": kind, "config": {"name": name, **settings}, "inbound_nodes": calls}

    # Each step attends to itself alone, and every kernel is 1, so the values pass unchanged.
    own_step = {
        "class_name": "__tensor__",
        "config": {"value": [np.eye(2).tolist()], "dtype": "bool"},
    }
    options = {"value": ["masked", 0, 0], "attention_mask": own_step}
    layers = [
        {"class_name": "InputLayer", "config": {"name": "x", "batch_input_shape": [None, 2, 1]}},
        layer("Masking", "masked", "x", mask_value=0),
        layer(
            "MultiHeadAttention", "heads", "masked", options, num_heads=1, key_dim=1, use_bias=False
        ),
        layer("GlobalAveragePooling1D", "y", "heads"),
    ]
    parts = ("query", "key", "value", "attention_output")
    weights = {"heads": {f"heads/{part}/kernel": [[[1]]] for part in parts}}
    model = write_keras_2(tmp_path / "m.h5", layers, weights, release)
    (output,) = ask("predict", model, "--input_exprs", "[[[2], [0]]]")["outputs"].values()
    assert output["values"] == [[mean]]


@pytest.mark.parametrize(
    ("kind", "settings", "options"),
    [
        ("Reshape", {"target_shape": [3, -1]}, None),
        ("TFOpLambda", {"function": "reshape"}, {"shape": [1, 3, -1]}),
    ],
)
def test_a_layer_that_cannot_reshape_names_both_shapes(
    kind, settings, options, tmp_path, in_this_process
):
    error = ask("predict", called_once(tmp_path, kind, settings, options=options))["error"]
    assert error["code"] == "call-fails"
    assert "[1, 1, 2] cannot be reshaped to [1, 3, -1]" in error["message"]


@pytest.mark.parametrize("names", [None, ["x", "y"]])
def test_probabilities_are_ranked_rather_than_logits(names, monkeypatch):
    ends = {
        "a": SimpleNamespace(meaning=Meaning.LOGITS),
        "b": SimpleNamespace(meaning=Meaning.PROBABILITIES),
    }
    module = find_classes.__module__
    monkeypatch.setattr(f"{module}.about", lambda _: SimpleNamespace(labels=names))
    monkeypatch.setattr(f"{module}.ends_of", lambda _: SimpleNamespace(outputs=ends))
    scores = SimpleNamespace(dtype="float32", shape=(1, 2), size=2)
    assert find_classes(None, dict.fromkeys(ends, scores), None).meaning == Meaning.PROBABILITIES
