import ast
import base64
import json
import re
import shlex
import shutil
import sys

import numpy as np
import pytest

from savedmodel_explorer import ExplorerError
from savedmodel_explorer.analysis.calls import inputs
from savedmodel_explorer.analysis.calls.expressions import parse_expression
from savedmodel_explorer.analysis.calls.given import (
    Examples,
    Given,
    given_in_python,
    values_of_flags,
)
from savedmodel_explorer.analysis.calls.run import risks
from savedmodel_explorer.analysis.calls.sample import sample_call
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.schema import messages
from support import FIXTURES, MADE, ask, call
from support.building import copy_of, editing, editing_keras
from support.faults import with_op


def request_after(change, folder):
    model = copy_of("debug-info", folder)
    with editing(model) as meta:
        change(meta.signature_def["serving_default"])
    return ask("request", model)


def test_the_url_comes_from_the_serving_layout():
    answer = ask("request", MADE / "serving-repo/ranker/10")
    assert answer["url"].endswith("/v1/models/ranker/versions/10:predict")
    assert answer["body"] == {
        "signature_name": "serving_default",
        "instances": [{"features": [0] * 256}],
    }


def test_columns_are_used_where_rows_cannot_work(tmp_path):
    answer = request_after(lambda s: s.outputs["scores"].tensor_shape.Clear(), tmp_path)
    assert (
        answer["body"]["inputs"] == {"features": [[0] * 8]}
        and "could be refused" in answer["notes"][-1]
    )


def test_an_undocumented_dtype_gets_a_warning(tmp_path):
    answer = request_after(lambda s: setattr(s.inputs["features"], "dtype", 19), tmp_path)
    assert "float16" in answer["notes"][0]


def test_a_large_input_is_built_by_code(tmp_path):
    answer = request_after(
        lambda s: s.inputs["features"].tensor_shape.dim.add(size=10**6), tmp_path
    )
    assert all(len(text) < 1000 for text in answer["snippets"].values())


def test_example_features_are_recovered_and_fill_a_record():
    answer = ask("request", MADE / "example-input")
    kinds = {name: (one["dtype"], one["shape"]) for name, one in answer["features"].items()}
    assert kinds == {"size": ("float32", [3]), "visits": ("int64", []), "tags": ("string", [None])}
    record = base64.b64decode(answer["body"]["instances"][0]["examples"]["b64"])
    assert len(messages.Example.FromString(record).features.feature["size"].float_list.value) == 3


def test_classify_takes_examples(tmp_path):
    model = copy_of("example-input", tmp_path)
    with editing(model) as meta:
        meta.signature_def["serving_default"].method_name = "tensorflow/serving/classify"
    answer = ask("request", model)
    assert answer["url"].endswith(":classify") and answer["body"]["examples"][0]["size"] == [0] * 3


def test_names_are_quoted_for_their_language(tmp_path):
    name = "a'\"$(x)`y`\n\x1b"
    answer = request_after(lambda s: s.inputs[name].CopyFrom(s.inputs["features"]), tmp_path)
    assert name in json.loads(shlex.split(answer["snippets"]["curl"])[-1])["instances"][0]
    for language in ("python", "grpc"):
        nodes = ast.walk(ast.parse(answer["snippets"][language]))
        assert name in [node.value for node in nodes if isinstance(node, ast.Constant)]


def test_expressions_are_parsed():
    assert parse_expression("np.arange(6).reshape(2, 3)").tolist() == [[0, 1, 2], [3, 4, 5]]
    assert parse_expression("np.ones((1, 2), dtype=np.int32)").dtype == np.int32


@pytest.mark.parametrize(
    "text",
    ["__import__('os')", "np.load('x')", "np.zeros(10**12)", "np.zeros((99999, 99999))", "[x]"],
)
def test_expressions_are_never_evaluated(text):
    with pytest.raises(ExplorerError):
        parse_expression(text)


def test_pickles_are_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}], object))
    with pytest.raises(ExplorerError, match="pickles"):
        inputs.load_array(str(tmp_path / "x.npy"))


def test_without_tensorflow_run_says_how_to_get_one(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    answer = call("run", MADE / "debug-info")
    assert answer.status == 2 and "pip install tensorflow" in answer.err


@pytest.mark.parametrize(
    ("code", "word"),
    [
        ("raise SystemExit('its own error')", "its own error"),
        ("import time; time.sleep(60)", "no answer"),
    ],
)
def test_a_child_that_fails_or_hangs_is_reported(code, word, monkeypatch, tmp_path):
    (tmp_path / "tensorflow.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    seconds = 1 if "sleep" in code else 100
    answer = call("run", MADE / "debug-info", "--python", sys.executable, "--timeout", seconds)
    assert answer.status == 2 and word in answer.err


@pytest.mark.parametrize(
    ("kind", "codes"), [("Abort", ["opaque"]), ("Unheard", ["custom-op"]), ("NoOp", [])]
)
def test_what_a_scan_cannot_read_is_told_once_before_a_run(kind, codes, tmp_path):
    assert [code for code, _ in risks(open_document(with_op(kind)(tmp_path)))] == codes


def test_a_frozen_graph_is_fed_zeros_but_keeps_all_in_its_dropout(tmp_path):
    graph = messages.GraphDef()
    for name in ("x", "keep_prob"):
        feed = graph.node.add(name=name, op="Placeholder")
        feed.attr["dtype"].type = 1
        feed.attr["shape"].shape.SetInParent()
    graph.node.add(name="y", op="RealDiv", input=["x", "keep_prob"]).attr["T"].type = 1
    (file := tmp_path / "frozen.pb").write_bytes(graph.SerializeToString())
    code = call("request", file).out
    assert "'x:0': np.zeros" in code and "'keep_prob:0': np.ones" in code


def test_a_keras_model_is_given_its_text_as_a_tensor():
    code = call("request", FIXTURES / "values/text-keras3/model.keras").out
    assert "import tensorflow as tf" in code and "predict(tf.constant(" in code


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("np.random.random(size=(2, 3))", (2, 3)),
        ("np.arange(0, 1000000000, step=1000000)", (1000,)),
        ("np.arange(2, stop=5)", (3,)),
        ("np.eye(2, M=3)", (2, 3)),
    ],
)
def test_an_expression_takes_its_sizes_by_keyword(text, shape):
    assert parse_expression(text).shape == shape


@pytest.mark.parametrize("text", ["np.arange(0, 1, step=1e-9)", "np.eye(1, M=1000000000)"])
def test_a_size_by_keyword_is_held_to_the_limit(text):
    with pytest.raises(ExplorerError, match="too large"):
        parse_expression(text)


@pytest.mark.parametrize("rows", [3, 300, 1500, 2**40])
def test_the_row_splits_of_a_fixed_batch_end_at_the_one_value(rows, tmp_path):
    model = copy_of("m", tmp_path, FIXTURES / "verdicts/request-ragged")
    with editing(model) as meta:
        port = meta.signature_def["serving_default"].inputs["args_0_1"]
        port.tensor_shape.dim[0].size = rows + 1
    answer = ask("request", model)
    code = "[0, 1, 1, 1]" if rows == 3 else f"[0, 1] + [1] * {rows - 1}"
    for name in ("python", "grpc", "curl", "cli"):
        assert code in answer["snippets"][name]
    if rows <= 1500:
        splits = [0] + [1] * rows
        made = inputs.feeds(sample_call(open_document(model), None), Given({}))
        assert answer["body"]["inputs"]["args_0_1"] == made.arrays["args_0_1"].tolist() == splits


def test_the_only_meta_graph_is_loaded_without_tags(tmp_path):
    model = copy_of("debug-info", tmp_path)
    with editing(model) as meta:
        del meta.meta_info_def.tags[:]
    assert "tags=" not in ask("request", model)["snippets"]["python"]


def test_a_snippet_unpacks_only_an_archive_that_is_a_file(tmp_path):
    inner = shutil.make_archive(tmp_path / "source" / "inner", "zip", MADE / "debug-info")
    outer = shutil.make_archive(tmp_path / "outer", "zip", tmp_path / "source")
    assert "unpack_archive" in ask("request", inner)["snippets"]["python"]
    nested = ask("request", f"{outer}/inner.zip")["snippets"]["python"]
    assert "unpack_archive" not in nested and "an archive in an archive" in nested


def test_a_constant_may_have_a_sign():
    assert parse_expression("[-np.pi, -np.inf, +np.inf, -1]") == [-np.pi, -np.inf, np.inf, -1]
    with pytest.raises(ExplorerError):
        parse_expression("-np.int32")


def features_sent(value):
    sample = sample_call(open_document(MADE / "example-input"), None)
    (record,) = inputs.feeds(sample, Given({"examples": value})).arrays["examples"]
    features = messages.Example.FromString(record).features.feature
    return {name: feature.WhichOneof("kind") for name, feature in features.items()}


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("size", [1, 2, 3], "float_list"),
        ("visits", [22.0], "int64_list"),
        ("visits", [22.5], "float_list"),
        ("visits", [2.0**53], "float_list"),
        ("visits", [], None),
    ],
)
def test_a_typed_feature_gets_the_type_that_the_model_parses(name, values, kind):
    assert features_sent(Examples(str([{name: values}]))) == {name: kind}


def test_a_cell_gets_the_type_that_the_model_parses(tmp_path):
    (table := tmp_path / "rows.csv").write_text("size,visits\n1,22.0\n")
    assert features_sent(table) == {"size": "float_list", "visits": "int64_list"}


@pytest.mark.parametrize(
    "flags",
    [
        ("--inputs", "a.txt", "--text", "b"),
        ("--inputs", "a.txt", "--input_exprs", "['b']"),
        ("--input_exprs", "examples=['a']", "--text", "b"),
    ],
)
def test_a_value_without_a_key_replaces_no_other(flags, in_this_process):
    answer = call("predict", MADE / "example-input", *flags)
    assert answer.status == 2 and "Two values" in answer.err


def test_a_text_replaces_no_file_in_python():
    with pytest.raises(ExplorerError, match="Two values"):
        given_in_python("a.txt", "b", None, "0-255", None, None)


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ('[{"url":["a?x=1"]}]', "", '[{"url":["a?x=1"]}]'),
        ('"a=b"', "", '"a=b"'),
        ('np.ones((1,2), dtype="f4")', "", 'np.ones((1,2), dtype="f4")'),
        ('-np.ones(2, dtype="f4")', "", '-np.ones(2, dtype="f4")'),
        ('x:0=["a=b"]', "x:0", '["a=b"]'),
        ("[a]=[1]", "[a]", "[1]"),
        ("a#b=[1]", "a#b", "[1]"),
    ],
)
def test_an_equals_sign_inside_a_value_ends_no_key(text, key, value):
    assert values_of_flags("", "", text, None) == {key: Examples(value)}


@pytest.mark.parametrize(
    ("nest", "wanted"),
    [
        (lambda end: {"p": [end, end], "q": end}, "{'p': [X, X], 'q': X}"),
        (lambda end: [{"p": {"q": end}}, end], "[{'p': {'q': X}}, X]"),
        (lambda end: {"p": end}, "{'p': X}"),
        (lambda end: [end], "X"),
    ],
)
def test_a_keras_model_is_given_its_inputs_as_they_are_nested(nest, wanted, tmp_path):
    file = tmp_path / "model.keras"
    with editing_keras(FIXTURES / "predictions/pictures/model.keras", file) as config:
        config["config"]["input_layers"] = nest(["image", 0, 0])
    code = re.sub(r"np\.zeros\(.*?\)", "X", call("request", file).out)
    assert f"model.predict({wanted})" in code
