"""Each built-in layer of both Keras generations gives what a real call of it gave."""

import json
import math

import pytest

from support import RECORDED, ask, json_lines

ROWS = json_lines(RECORDED / "layers.jsonl.gz")
CASES = [row for row in ROWS if "model" in row]
ABSTRACT = {"Layer", "Wrapper", "AbstractRNNCell", "InputLayer"}
RUN_OTHER_CODE = {"FlaxLayer", "JaxLayer", "TorchModuleWrapper", "TFSMLayer", "DenseFeatures"}
RUN_OTHER_CODE |= {"DynamicEmbedding", "DynamicLookup"}
RANDOM_SIZE = {"RandomHeight", "RandomWidth"}


@pytest.mark.parametrize(
    "row", [row for row in ROWS if "classes" in row], ids=lambda r: r["generation"]
)
def test_every_class_has_a_case(row):
    recorded = {case["class"] for case in CASES if case["generation"] == row["generation"]}
    assert set(row["classes"]) - recorded - ABSTRACT - RUN_OTHER_CODE == set()


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['generation']} {case['class']}")
def test_a_layer_has_its_recorded_shapes_and_weights(case, tmp_path):
    (file := tmp_path / "model.json").write_text(json.dumps(case["model"]))
    layer = ask("summary", file)["layers"][-1]
    if case["class"] in RANDOM_SIZE:
        assert [size is None for size in layer["output_shapes"][0]].count(True) == 2
    else:
        assert layer["output_shapes"] == case["shapes"]
    assert layer["parameters"] in (None, sum(map(math.prod, case["weights"])))
