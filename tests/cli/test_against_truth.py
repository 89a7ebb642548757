"""The commands against what TensorFlow read from the same files."""

import json

import pytest

from support import MADE, TRUTH, ask, call, table


def having(key):
    return [name for name, truth in TRUTH.items() if key in truth]


def cut_to(wanted, got):
    """`got` without the keys that we add of our own."""
    if isinstance(wanted, dict):
        return {key: cut_to(value, got.get(key)) for key, value in wanted.items()}
    if isinstance(wanted, list) and isinstance(got, list) and len(wanted) == len(got):
        return [cut_to(*pair) for pair in zip(wanted, got, strict=True)]
    return got


@pytest.mark.parametrize("name", TRUTH)
def test_show(name):
    wanted = {key: TRUTH[name][key] for key in ("kind", "meta_graphs") if key in TRUTH[name]}
    assert cut_to(wanted, ask("show", MADE / name, "--list_ops")) == wanted


@pytest.mark.parametrize("name", having("cli_text"))
def test_show_prints_the_text_of_saved_model_cli(name):
    shown = TRUTH[name]["cli_text"]
    flags = ("--tag_set", shown["tag_set"], "--signature_def", shown["signature_def"])
    assert call("show", "--dir", MADE / name, *flags).out.splitlines() == shown["text"].splitlines()


@pytest.mark.parametrize("name", having("objects"))
def test_objects(name):
    got = ask("objects", MADE / name)
    objects = [{key: one[key] for key in ("id", "path", "fields")} for one in got["objects"]]
    assert objects == TRUTH[name]["objects"]
    assert got["concrete_functions"] == TRUTH[name].get("concrete_functions", {})


@pytest.mark.parametrize("name", having("tensors"))
def test_tensors(name):
    got = {tensor["key"]: tensor for tensor in ask("tensors", MADE / name, "--hash")["tensors"]}
    assert got.keys() == TRUTH[name]["tensors"].keys()
    assert cut_to(TRUTH[name]["tensors"], got) == TRUTH[name]["tensors"]


@pytest.mark.parametrize("row", table(MADE / "PAIRS.tsv"), ids=lambda row: row["second"])
def test_pairs(row):
    got = ask(row["command"], MADE / row["first"], MADE / row["second"])
    assert cut_to(wanted := json.loads(row["expect"]), got) == wanted
    areas = {change["area"] for change in got.get("changes", [])}
    assert set(filter(None, row["changed_areas"].split(","))) <= areas
    assert not areas & set(row["unchanged_areas"].split(","))


@pytest.mark.parametrize("row", table(MADE / "KINDS.tsv"), ids=lambda row: row["path"])
def test_kinds(row):
    assert ask("show", MADE / row["path"])["kind"] == row["kind"]
