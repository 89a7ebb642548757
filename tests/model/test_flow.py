"""Roles, ends and types come from dataflow."""

import numpy as np
import pytest

from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.flow import types
from savedmodel_explorer.model.flow.flow import EntryPoint, Flow
from savedmodel_explorer.model.flow.roles import Role
from savedmodel_explorer.model.main_graph import main_flow
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.ops.reach import Reach, Run
from savedmodel_explorer.schema import messages
from support import FIXTURES, MADE, ask
from support.building import copy_of, editing
from support.graphs import constant, node, write_graph


def graph_file(folder, ops, stored_shape=(1, 4)):
    """Each op is a name, a kind and its inputs. Every one of them stores the same shape."""
    graph = messages.GraphDef()
    graph.versions.producer = 1000
    for name, kind, *inputs in ops:
        attributes = graph.node.add(name=name, op=kind, input=inputs).attr
        attributes["dtype" if kind in ("Placeholder", "VariableV2") else "T"].type = 1
        stored = attributes["_output_shapes"].list.shape.add()
        for size in stored_shape:
            stored.dim.add(size=size)
    (folder / "graph.pb").write_bytes(graph.SerializeToString())
    return folder / "graph.pb"


def test_a_role_comes_from_what_an_op_is_and_reaches(tmp_path):
    ops = [
        ("Adam/x", "Placeholder"),
        ("w", "VariableV2"),
        ("save/product", "Mul", "Adam/x", "w"),
        ("gradients/y", "Relu", "save/product"),
        ("dense/slope", "ReluGrad", "gradients/y", "save/product"),
        ("dense/step", "AssignSub", "w", "dense/slope"),
        ("conv/copy", "Identity", "w"),
        ("conv/write", "SaveV2", "conv/copy"),
    ]
    graph = open_document(graph_file(tmp_path, ops)).flows.whole_graph
    roles = {step.path: role for step, role in graph.roles.items()}
    assert {roles[name] for name in ("Adam/x", "w", "save/product", "gradients/y")} == {
        Role.FORWARD
    }
    assert roles["dense/slope"] == roles["dense/step"] == Role.TRAINING
    assert roles["conv/copy"] == roles["conv/write"] == Role.SAVING


def test_a_stored_shape_never_overrides_a_given_one(tmp_path):
    file = graph_file(tmp_path, [("x", "Placeholder"), ("y", "Relu", "x")])
    assert ask("summary", file)["outputs"]["y"]["shape"] == [1, 4]
    assert ask("summary", file, "--input_shape", "x=7,4")["outputs"]["y"]["shape"] == [7, 4]


def test_a_shape_that_was_stored_for_another_size_fills_no_gap_further_on(tmp_path):
    file = graph_file(tmp_path, [("x", "Placeholder"), ("h", "Relu", "x"), ("y", "Custom", "h")])
    assert ask("summary", file)["outputs"]["y"]["shape"] == [1, 4]
    assert ask("summary", file, "--input_shape", "x=7,4")["outputs"]["y"]["shape"] is None


@pytest.mark.parametrize(
    "model", ["nesting/after-lstm-keras2.pb", "networks/recurrent-keras3/frozen.pb"]
)
def test_a_frozen_loop_gives_no_inputs_or_outputs_of_its_own(model):
    summary = ask("summary", FIXTURES / model)
    assert len(summary["inputs"]) == 1
    assert all(key.startswith("Identity") for key in summary["outputs"])


def test_a_flow_is_built_once_and_its_calls_are_inlined():
    flows = open_document(MADE / "keras2-tf215").flows
    flow = flows.of_signature("serving_default")
    assert flow is flows.of_signature("serving_default")
    kinds = {step.kind for step in flow.forward}
    assert "Conv2D" in kinds and not any(kind.endswith("PartitionedCall") for kind in kinds)


def test_a_model_without_signatures_is_followed_through_its_call(tmp_path):
    model = copy_of("keras2-tf215", tmp_path)
    with editing(model) as meta:
        meta.ClearField("signature_def")
    signed, unsigned = (ask("summary", path) for path in (MADE / "keras2-tf215", model))
    flow = main_flow(open_document(model))
    assert flow.entry.key == "__call__" and "Conv2D" in {step.kind for step in flow.forward}
    assert unsigned["multiply_adds"] == signed["multiply_adds"] > 0


def test_types_are_unknown_past_the_limit_of_work(tmp_path, monkeypatch):
    ops = [node("0", "Placeholder", dtype="float32", shape=(2,))]
    ops += [node(str(number + 1), "Relu", [str(number)], T="float32") for number in range(20)]
    flow = main_flow(open_document(write_graph(tmp_path / "graph.pb", *ops)))
    monkeypatch.setattr(limits, "INLINED_OPS", 40)
    monkeypatch.setattr(types, "_MOST_RULES_PER_OP", 0.25)
    (last,) = flow.outputs.values()
    assert flow.types_for({"0": (2,)}).inferred(last).shape is None


@pytest.mark.parametrize(
    ("other", "fed", "found"),
    [("seven", "x", "seven"), ("one", "x", None), ("x", "x", None), ("seven", "copy", None)],
)
def test_a_tensor_is_constant_only_if_it_can_be_nothing_else(other, fed, found, tmp_path):
    ops = [
        node("x", "Placeholder", dtype="float32", shape=()),
        node("condition", "Placeholder", dtype="bool", shape=()),
        constant("seven", np.array(7, np.float32)),
        constant("one", np.array(1, np.float32)),
        node("choice", "SelectV2", ["condition", "seven", other], T="float32"),
        node("copy", "Identity", ["choice"], T="float32"),
    ]
    flows = open_document(write_graph(tmp_path / "graph.pb", *ops)).flows
    # Another flow may have linked the steps behind an input.
    assert flows.every_step
    inputs, outputs = ({name: flows.view.output_named(name)} for name in (fed, "copy"))
    flow = Flow(flows.inliner, flows.types, EntryPoint("", inputs, outputs))
    step = flow.constant(flow.outputs["copy"])
    assert (step and step.path) == found


@pytest.mark.parametrize(("kind", "runs"), [("Placeholder", False), ("PyFunc", True)])
def test_feeding_an_op_spares_it_from_a_wait_only_if_it_is_a_placeholder(kind, runs, tmp_path):
    nodes = [node("a", kind), node("b", "NoOp", ["^a"])]
    view = open_document(write_graph(tmp_path / "g.pb", *nodes)).ops
    reach = Reach(view, {"run": Run(fetched=["b"], fed=["a:0"])})
    assert bool(reach.first_run(view.output_named("a").op)) == runs
