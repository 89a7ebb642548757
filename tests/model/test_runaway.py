"""What is cyclic, very deep, or multiplies when inlined gets an answer or a clear refusal."""

import json

import pytest

from savedmodel_explorer.formats import limits
from savedmodel_explorer.schema import messages
from support import ask, call


def add_call(ops, name, function, source):
    op = ops.add(name=name, op="PartitionedCall", input=[source])
    op.attr["f"].func.name = function
    for types in ("Tin", "Tout"):
        op.attr[types].list.type.append(1)


def graph_of_calls(folder, callees):
    """Function n calls the functions `callees[n]`, one after another."""
    graph = messages.GraphDef()
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = 1
    add_call(graph.node, "y", "f0", "x")
    for number, called in enumerate(callees):
        function, last = messages.FunctionDef(), "a"
        function.signature.name = f"f{number}"
        function.signature.input_arg.add(name="a", type=1)
        function.signature.output_arg.add(name="r", type=1)
        for place, callee in enumerate(called):
            add_call(function.node_def, f"call{place}", f"f{callee}", last)
            last = f"call{place}:output:0"
        function.node_def.add(name="relu", op="Relu", input=[last]).attr["T"].type = 1
        function.ret["r"] = "relu:activations:0"
        graph.library.function.append(function.SerializeToString())
    (folder / "graph.pb").write_bytes(graph.SerializeToString())
    return folder / "graph.pb"


def doubling(depth):
    return [*([n + 1, n + 1] for n in range(depth)), []]


def problems_of(path):
    return [problem["code"] for problem in ask("summary", path)["problems"]]


@pytest.mark.parametrize(
    ("callees", "is_cyclic"),
    [
        (doubling(4), False),
        (doubling(30), False),
        (doubling(60), False),
        ([*([n + 1] for n in range(1500)), []], False),
        ([[1, 1], [0, 0]], True),
    ],
    ids=["few", "multiplying", "multiplying and deep", "deep", "recursive"],
)
def test_calls(callees, is_cyclic, tmp_path):
    file = graph_of_calls(tmp_path, callees)
    summary = ask("summary", file, "--input_shape", "x=2,5")
    assert summary["problems"] == []
    if len(callees) < 48:
        assert summary["outputs"]["y"]["shape"] == (None if is_cyclic else [2, 5])
    assert ("[cyclic-graph]" in call("check", file).out) == is_cyclic


def used_on(*sources):
    return [[[name, number, 0, {}]] for name, number in sources]


def functional(layers, last):
    first = {"class_name": "InputLayer", "config": {"name": "x", "batch_input_shape": [None, 4]}}
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [[*last, 0]]}
    return {"class_name": "Functional", "config": {"name": "m", "layers": [first, *layers], **ends}}


def dense(name, source):
    config = {"name": name, "units": 4}
    return {"class_name": "Dense", "config": config, "inbound_nodes": used_on((source, 0))}


def nested(depth, *sources):
    model = functional([dense("d", "x")], ("d", 0))
    for _ in range(depth):
        model = functional([model | {"inbound_nodes": used_on(*sources)}], ("m", len(sources)))
    return model


@pytest.mark.parametrize(
    ("config", "problems"),
    [
        (nested(3, ("x", 0), ("m", 1)), []),
        (nested(100, ("x", 0)), ["over-limit"]),
        (functional([dense("a", "b"), dense("b", "a")], ("b", 0)), []),
    ],
    ids=["few", "deep", "cyclic"],
)
def test_keras_configurations(config, problems, tmp_path):
    (file := tmp_path / "model.json").write_text(json.dumps(config))
    assert problems_of(file) == problems


def test_a_model_that_is_called_twice_at_each_level_is_followed_once(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LAYERS", 2000)
    (file := tmp_path / "model.json").write_text(json.dumps(nested(30, ("x", 0), ("m", 1))))
    summary = ask("summary", file)
    assert (summary["parameters"], summary["multiply_adds"]) == (20, 16 * 2**30)
