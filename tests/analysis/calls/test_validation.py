"""A REST body is judged by the server's rules, and every body that we write passes them."""

import json
import shutil

import pytest

import savedmodel_explorer as explorer
from savedmodel_explorer.analysis.calls.typed_examples import parse_examples
from savedmodel_explorer.analysis.checks.warmup import WARMUP_FILE
from savedmodel_explorer.schema import messages
from support import FIXTURES, MADE, ask, call
from support.building import copy_of, editing_function

TOKENS = FIXTURES / "networks/transformer-keras3/export"
FLAG = FIXTURES / "loading/scalar-switch-input/m/1"
ROW = [0] * 16


def faults(model, body):
    text = body if isinstance(body, str) else json.dumps(body)
    return " ".join(f["message"] for f in explorer.open(model).validate_request(text)["faults"])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('{"instances": [1,]}', "not valid JSON"),
        ({"instances": [ROW], "inputs": [ROW]}, "one of"),
        ({"instances": []}, "at least one"),
        ({"instances": ROW}, "one more list"),
        ({"instances": [ROW, ROW[1:]]}, "instances[1] has 15 values"),
        ({"instances": [{"tokens": ROW, "id": 1}]}, "has id"),
        ({"inputs": [[*ROW[1:], True]]}, "inputs[0][15] is true"),
        ({"inputs": [[*ROW[1:], 2**31]]}, "too large"),
        ({"inputs": [[*ROW[1:], -(2**31) - 1]]}, "too small"),
        ({"inputs": [[*ROW[1:], 50]]}, "only 50 rows"),
        ({"inputs": [[*ROW[1:], -51]]}, "the model takes is -50"),
        ({"inputs": [[*ROW[1:], -50]]}, ""),
        ({"examples": [{}]}, "no classify"),
        ({"instances": [ROW, ROW]}, ""),
        ({"inputs": {"tokens": [[*ROW[1:], 49]], "id": 1}}, ""),
    ],
)
def test_a_fault_is_named_with_its_place(body, words):
    said = faults(TOKENS, body)
    assert words in said and bool(said) == bool(words)


def test_a_flag_cannot_come_in_rows():
    columns = ask("request", FLAG)["body"]["inputs"]
    row = {key: value[0] if isinstance(value, list) else value for key, value in columns.items()}
    assert "decides a condition" in faults(FLAG, {"instances": [row]})


def test_raw_features_are_told_from_a_record():
    assert "serialized tf.Example" in faults(MADE / "example-input", {"instances": [{"size": 1}]})


@pytest.mark.parametrize(
    "model",
    [TOKENS, FLAG, MADE / "example-input", MADE / "text-lookup"]
    + [FIXTURES / f"verdicts/request-{n}/m" for n in ("jpeg", "ragged", "sparse", "two-examples")],
)
def test_our_own_request_and_warm_up_file_are_accepted(model, tmp_path):
    assert faults(model, ask("request", model, "--warmup", tmp_path / "warm")["body"]) == ""
    copy = shutil.copytree(model, tmp_path / "copy")
    (copy / "assets.extra").mkdir()
    assert call("request", copy, "--warmup", copy / WARMUP_FILE).status == 2
    shutil.move(tmp_path / "warm", copy / WARMUP_FILE)
    assert call("check", copy).status == 0


def test_ids_say_their_range_and_a_picture_is_built_by_code():
    assert "tokens takes ids from 0 to 49" in str(ask("request", TOKENS)["notes"])
    snippets = ask("request", FIXTURES / "networks/image-classifier-keras3/export")["snippets"]
    assert max(map(len, snippets.values())) < 1500


def test_examples_given_on_the_command_line_keep_their_types():
    (record,) = parse_examples("x", '[{"a": [1], "b": [1.0], "c": ["é"]}]', {})
    features = messages.SequenceExample.FromString(record).context.feature
    kinds = [features[name].WhichOneof("kind") for name in "abc"]
    assert kinds == ["int64_list", "float_list", "bytes_list"]


def bypass(choice):
    choice.op = "Identity"
    del choice.input[:2]


def replace_negatives(choice):
    choice.input[1] = choice.input[1].replace("add", "Less/y").replace(":z:", ":output:")


def pick_some(choice):
    bypass(choice)
    choice.op = "Slice"


@pytest.mark.parametrize(
    ("change", "taken", "refused"),
    [(bypass, 0, -1), (replace_negatives, -99, 50), (pick_some, -99, 50)],
)
def test_a_negative_id_is_refused_only_if_it_reaches_the_lookup(change, taken, refused, tmp_path):
    model = copy_of(TOKENS.name, tmp_path, TOKENS.parent)
    with editing_function(model, "__inference___call__") as function:
        change(next(op for op in function.node_def if op.op == "SelectV2"))
    assert faults(model, {"instances": [[taken] * 16]}) == ""
    assert f"is {refused}, and" in faults(model, {"instances": [[refused] * 16]})


@pytest.mark.parametrize(
    ("feature", "words"),
    [
        (f'"a": [{10**400}]', "too large"),
        (r'"a": ["\ud800"]', "not valid Unicode"),
        (r'"\ud800": [1]', "not valid Unicode"),
    ],
    ids=["number", "text", "name"],
)
def test_a_feature_that_cannot_be_stored_is_refused(feature, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        parse_examples("x", f"[{{{feature}}}]", {})
