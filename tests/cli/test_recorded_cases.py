"""The fixtures come with what TensorFlow and Keras made of them, and every answer must agree."""

import fnmatch
import json
import re

from support import ask, call
from support.recorded import each, rows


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
