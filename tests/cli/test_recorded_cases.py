"""The fixtures come with what TensorFlow and Keras made of them, and every answer must agree."""

import fnmatch
import json
import re

import numpy as np
import pytest

from support import ask, call
from support.recorded import each, rows

pytestmark = pytest.mark.usefixtures("in_this_process")


def fits(pattern, got):
    """A dict needs only its own keys, and a list some fitting item for each of its own."""
    if isinstance(pattern, dict):
        return isinstance(got, dict) and all(k in got and fits(pattern[k], got[k]) for k in pattern)
    if isinstance(pattern, list):
        return isinstance(got, list) and all(any(fits(p, item) for item in got) for p in pattern)
    if isinstance(pattern, str):
        return isinstance(got, str) and fnmatch.fnmatchcase(got, pattern.replace("[", "[[]"))
    return pattern == got


@each(rows("CASES.json"), "call")
def test_a_case_gets_its_recorded_verdict(folder, row):
    words = [re.sub(r"(?:^|(?<==))@", lambda _: f"{folder}/", word) for word in row["call"].split()]
    answer = call(*words, "--json")
    assert answer.status in row["status"]
    assert fits(row.get("has", {}), answer.json)
    assert "lacks" not in row or not fits(row["lacks"], answer.json)
    text = json.dumps(answer.json, ensure_ascii=False).replace(json.dumps(str(folder))[1:-1], "")
    assert [mention for mention in row.get("mentions", []) if mention not in text] == []
    assert [mention for mention in row.get("never_mentions", []) if mention in text] == []


@each(rows("NETWORKS.json"), "target")
def test_a_summary_says_what_keras_says(folder, row):
    summary = ask("summary", folder / row["target"])
    for total in ("parameters", "trainable_parameters", "multiply_adds"):
        assert row.get(total) in (None, summary[total])
    layers = {layer["name"]: layer for layer in summary["layers"]}
    for wanted in row.get("layers", []):
        layer = layers[wanted["name"]]
        layer["inputs"].sort()
        layer["weights"] = sorted(weight["name"].split("/")[-1] for weight in layer["weights"])
        wanted = wanted | ({"weights": sorted(wanted["weights"])} if "weights" in wanted else {})
        assert {key: layer[key] for key in wanted} == wanted


@each(rows("LOADERS.json"), "target")
def test_each_loader_does_what_it_is_said_to(folder, row):
    loaders = ask("check", folder / row["target"])["loaders"]
    assert {name: loaders[name]["loads"] for name in loaders} | {"target": row["target"]} == row


def assert_recorded(got, wanted):
    assert (got["dtype"], got["shape"]) == (wanted.get("dtype", got["dtype"]), wanted["shape"])
    figures = wanted.get("stats", {})
    slack = wanted.get("tolerance", 1e-4) * max(
        abs(figures.get("min", 0)), abs(figures.get("max", 0))
    )
    first = wanted.get("values", [])
    ours = np.ravel(
        np.array(got.get("values") or [], object) if got["shape"] else [got.get("values")]
    )
    assert ours[: len(first)].tolist() == pytest.approx(first, abs=slack)
    assert {name: got["stats"][name] for name in figures} == pytest.approx(figures, abs=slack)


@each(rows("PREDICTIONS.json"), "target")
def test_a_prediction_is_what_tensorflow_gave(folder, row):
    flags = [re.sub(r"(?:^|(?<==))@", lambda _: f"{folder}/", flag) for flag in row["flags"]]
    if feeds := row.get("inputs"):
        flags += [
            "--inputs",
            ";".join(f"{key}={folder / row['feeds']}[{feeds[key]}]" for key in feeds),
        ]
    answer = ask("predict", folder / row["target"], *flags)
    layers = {layer["name"]: layer["outputs"] for layer in answer.get("layers", [])}
    for name, wanted in row.get("layers", {}).items():
        assert_recorded(layers[name][0], wanted)
    for key, wanted in row["outputs"].items():
        assert_recorded(answer["outputs"][key], wanted)
    assert [one["label"] for one in answer.get("top", [])][: len(row.get("top", []))] == row.get(
        "top", []
    )
