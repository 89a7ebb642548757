"""The tree of layers is the one that the model's own framework reports."""

import pytest

from support import ask
from support.recorded import each, rows

pytestmark = pytest.mark.usefixtures("in_this_process")

STRUCTURES = rows("STRUCTURES.json")


def is_like(wanted, layer):
    facts = {key: value for key, value in wanted.items() if key != "layers"}
    return facts.items() <= layer.items() and not missing(wanted.get("layers", []), layer["layers"])


def missing(wanted, layers):
    """List the wanted layers that have no match of their own. The most specific choose first."""
    free, unmatched = list(layers), []
    for layer in sorted(wanted, key=lambda layer: ("name" not in layer, -len(str(layer)))):
        if match := next((other for other in free if is_like(layer, other)), None):
            free.remove(match)
        else:
            unmatched.append(layer)
    return unmatched


def paths(layers, prefix=""):
    for layer in layers:
        yield prefix + layer["name"]
        yield from paths(layer["layers"], f"{prefix}{layer['name']}/")


@each(STRUCTURES, "target")
def test_the_layers_are_the_frameworks(folder, row):
    summary = ask("summary", folder / row["target"], *row.get("flags", []))
    for total in {"parameters", "trainable_parameters", "multiply_adds"} & row.keys():
        assert summary[total] == row[total]
    for side in {"inputs", "outputs"} & row.keys():
        assert sorted(summary[side]) == sorted(row[side])
    wrapped = (k["layers"] for k in summary["layers"] if k["name"] == row.get("wrapper"))
    layers = next(wrapped, summary["layers"])
    assert missing(row.get("layers", []), layers) == []
    order = row.get("order", [])
    assert [path for path in paths(layers) if path in order] == order
    if "order_of_sizes" in row:
        assert [k["parameters"] for k in layers if k["parameters"]] == row["order_of_sizes"]


@each([pair for pair in STRUCTURES if "picture" in pair[1]], "target")
def test_the_picture_has_the_models_ends_and_repeats(folder, row, tmp_path):
    boxes = ask("picture", folder / row["target"], "--out", tmp_path / "picture.svg")["boxes"]
    roles, wanted = [box["role"] for box in boxes], row["picture"]
    assert (roles.count("input"), roles.count("output")) == (wanted["inputs"], wanted["outputs"])
    if "repeats" in wanted:
        assert sorted(b["repeats"] for b in boxes if b["repeats"] > 1) == sorted(wanted["repeats"])
