"""The values of small tensors are computed by rule, and one that is unknown stays unknown."""

import numpy as np
import pytest

from savedmodel_explorer.model.flow.rules.table import MOST_VALUES, VALUE_RULES
from savedmodel_explorer.model.opening import open_document
from support.graphs import constant, node, write_graph

SIZES = "the shape of an input whose batch size is unknown, which is [?, 6, 4]"
UNKNOWN = "a boolean that is fed"
CASES = [
    *((kind, [[7, -7], 2], {}, wanted) for kind, wanted in {
        "Add": [9, -5], "AddV2": [9, -5], "Sub": [5, -9], "Mul": [14, -14], "FloorDiv": [3, -4],
        "FloorMod": [1, 1], "Maximum": [7, 2], "Minimum": [2, -7],
    }.items()),
    *((kind, [[1, 2, 3], 2], {}, wanted) for kind, wanted in {
        "Equal": [0, 1, 0], "NotEqual": [1, 0, 1], "Less": [1, 0, 0], "LessEqual": [1, 1, 0],
        "Greater": [0, 0, 1], "GreaterEqual": [0, 1, 1],
    }.items()),
    ("RealDiv", [[3.0, 1.0], [2.0, 0.0]], {"T": "float32"}, [1.5, None]),
    ("Mul", [SIZES, [1, 2, 3]], {}, [None, 12, 12]),
    ("Mul", [2**30, 2], {}, [None]),
    ("Add", [[[1], [2]], [10, 20]], {}, None),
    ("LogicalAnd", [[True, False], True], {}, [1, 0]),
    ("LogicalOr", [[True, False], False], {}, [1, 0]),
    ("LogicalNot", [[True, False]], {}, [0, 1]),
    ("Neg", [SIZES], {}, [None, -6, -4]),
    ("Abs", [[-1, 2]], {}, [1, 2]),
    ("Floor", [[-1.5, 1.5]], {"T": "float32"}, [-2, 1]),
    ("Ceil", [[-1.5, 1.5]], {"T": "float32"}, [-1, 2]),
    ("Select", [[True, False], [1, 2], [3, 4]], {}, [1, 4]),
    ("SelectV2", [False, 1, [3, 4]], {}, [3, 4]),
    ("SelectV2", [UNKNOWN, 1, 2], {}, None),
    ("Prod", [[2, 3], 0], {}, [6]),
    ("Prod", [SIZES, 0], {}, None),
    ("Sum", [[2, 3], 0], {}, [5]),
    ("Sum", [[[1, 2], [3, 4]], 0], {}, None),
    ("Max", [[2, 3], 0], {}, [3]),
    ("Min", [[2, 3], 0], {}, [2]),
    ("All", [[True, False], 0], {}, [0]),
    ("Any", [[True, False], 0], {}, [1]),
    ("Cast", [[1.5, -1.5]], {"DstT": "int32"}, [1, -1]),
    ("Reshape", [[[1, 2]], [2]], {}, [1, 2]),
    ("ExpandDims", [5, 0], {}, [5]),
    ("Squeeze", [[[1, 2]]], {}, [1, 2]),
    ("Pack", [1, 2], {"N": 2}, [1, 2]),
    ("Pack", [[1, 2], [3, 4]], {"N": 2, "axis": 1}, None),
    ("Concat", [0, [1], SIZES], {"N": 2}, [1, None, 6, 4]),
    ("ConcatV2", [SIZES, [1], -1], {"N": 2}, [None, 6, 4, 1]),
    ("ConcatV2", [[[1], [2]], [[3], [4]], 1], {"N": 2}, None),
    ("StridedSlice", [SIZES, [1], [3], [1]], {}, [6, 4]),
    ("StridedSlice", [SIZES, [-1], [0], [1]], {"shrink_axis_mask": 1}, [4]),
    ("Slice", [SIZES, [1], [1]], {}, [6]),
    ("Slice", [SIZES, [1], [-1]], {}, [6, 4]),
    ("Gather", [SIZES, [2, 1]], {"Tparams": "int32"}, [4, 6]),
    ("GatherV2", [SIZES, 1, 0], {"Tparams": "int32"}, [6]),
    ("ReverseV2", [SIZES, [0]], {}, [4, 6, None]),
    ("Range", [1, 6, 2], {}, [1, 3, 5]),
    ("Fill", [[2], 7], {}, [7, 7]),
    ("ZerosLike", [SIZES], {}, [0, 0, 0]),
    ("OnesLike", [SIZES], {}, [1, 1, 1]),
    ("DynamicStitch", [[2, 0], [1], [7, 8], [9]], {"N": 2}, [8, 9, 7]),
    ("Identity", [[1] * MOST_VALUES], {}, [1] * MOST_VALUES),
    ("Identity", [[1] * (MOST_VALUES + 1)], {}, None),
]  # fmt: skip


def source(name, given):
    if given == SIZES:
        return node(name, "Shape", ["x"], T="float32")
    if given == UNKNOWN:
        return node(name, "Placeholder", dtype="bool", shape=())
    values = np.array(given)
    return constant(
        name, values.astype({"i": "int32", "f": "float32", "b": "bool"}[values.dtype.kind])
    )


@pytest.mark.parametrize(("kind", "inputs", "attributes", "wanted"), CASES)
def test_an_op_is_folded(kind, inputs, attributes, wanted, tmp_path):
    sources = [source(f"in_{number}", given) for number, given in enumerate(inputs)]
    graph = write_graph(
        tmp_path / "graph.pb",
        node("x", "Placeholder", dtype="float32", shape=(None, 6, 4)),
        *sources,
        node("y", kind, [made.name for made in sources], **{"T": "int32"} | attributes),
    )
    flows = open_document(graph).flows
    values = flows.types.inferred(flows.inliner.tensor(flows.view.output_named("y"))).values
    known = None if values is None or set(values) == {None} else list(values)
    assert known == (None if wanted == [None] else wanted)


def test_every_rule_has_a_case():
    assert VALUE_RULES.keys() - {kind for kind, *_ in CASES} == set()
