"""A copy holds what its edits promise, including what no comparison of values would show."""

import numpy as np
import pytest

import savedmodel_explorer as explorer
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.schema import messages
from support import FAULTY, FIXTURES, MADE
from support.building import copy_of, editing, editing_function
from support.graphs import constant, node, write_graph

pytestmark = pytest.mark.usefixtures("in_this_process")


def edited(source, out, *edits):
    answer = explorer.open(source).edit(out, edits)
    assert (answer["refused"], answer["computes_the_same"]) == ([], True)
    return answer


def meta_of(folder):
    return messages.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]


def functions_of(graph):
    return [messages.FunctionDef.FromString(data) for data in graph.library.function]


def signature_call(meta):
    (port, *_) = meta.signature_def["serving_default"].outputs.values()
    return next(op for op in meta.graph_def.node if op.name == port.name.partition(":")[0])


@pytest.mark.parametrize(
    ("count", "said"), [(0, "0 ops no longer name"), (1, "1 op no longer names"), (3, "3 ops no")]
)
def test_cleared_devices_are_counted_in_the_graph_and_its_functions(count, said, tmp_path):
    source, out = copy_of("debug-info", tmp_path), tmp_path / "copy"
    edited(source, bare := tmp_path / "bare", "clear-devices")
    with editing(bare) as meta:
        for op in meta.graph_def.node[: max(count - 1, 0)]:
            op.device = "/device:CPU:0"
    with editing_function(bare, "__inference_signature_wrapper") as function:
        function.node_def[0].device = "/device:CPU:0" if count else ""
    assert edited(bare, out, "clear-devices")["edits"][0]["message"].startswith(said)
    assert b"/device:" not in (out / "saved_model.pb").read_bytes()


def slots_of(folder):
    """List the slots' objects twice: as the graph file has them, and as the checkpoint does."""
    stored = open_document(folder).tensors[GRAPH_KEY].read(()).item()
    graphs = meta_of(folder).object_graph_def, messages.TrackableObjectGraph.FromString(stored)
    return [
        [slot.slot_variable_node_id for holder in graph.nodes for slot in holder.slot_variables]
        for graph in graphs
    ]


@pytest.mark.parametrize("used", [0, 1])
def test_a_stripped_copy_lists_only_the_slots_that_a_function_uses(used, tmp_path):
    source = copy_of("training-state", tmp_path, FAULTY)
    in_graph, in_checkpoint = slots_of(source)
    assert len(in_graph) == len(in_checkpoint) == 8
    with editing(source) as meta:
        traces = meta.object_graph_def.concrete_functions
        traces[min(traces)].bound_inputs.extend(in_graph[:used])
    edited(source, out := tmp_path / "copy", "strip-training-state")
    assert slots_of(out) == [in_graph[:used], in_checkpoint[:used]]


@pytest.mark.parametrize(
    ("source", "loaders"),
    [
        (FIXTURES / "keras-forms/windows.keras", ["Keras 3", "tf-keras"]),
        (FIXTURES / "loading/keras2-h5-arguments/depthwise.h5", ["Keras 3"]),
        (MADE / "debug-info", []),
    ],
)
def test_a_fix_names_only_the_loaders_that_refused_the_source(source, loaders, tmp_path):
    assert edited(source, tmp_path / source.name, "fix")["now_loads_in"] == loaders


def test_an_input_whose_new_name_sorts_elsewhere_keeps_its_tensor_and_type(tmp_path):
    source, out = FIXTURES / "predictions/columns/export", tmp_path / "copy"
    edited(source, out, ("rename-input", "floor=tier"))
    before, after = signature_call(meta_of(source)), signature_call(meta_of(out))
    floor, sizes, town, *captured = before.input
    assert list(after.input) == [sizes, floor, town, *captured]
    # These are float32, int64 and string.
    assert after.attr["Tin"].list.type[:3] == [1, 9, 7]


def test_a_frozen_copy_still_waits_for_an_assertion(tmp_path):
    source = write_graph(
        tmp_path / "source.pb",
        node("x", "Placeholder", dtype="float32", shape=(2,)),
        constant("holds", np.array(True)),
        node("check", "Assert", ["holds", "x"], T=["float32"]),
        node("group", "NoOp", ["^check"]),
        node("y", "Neg", ["x", "^group"], T="float32"),
    )
    edited(source, out := tmp_path / "frozen.pb", "freeze")
    ops = {op.name: list(op.input) for op in messages.GraphDef.FromString(out.read_bytes()).node}
    assert ops == {"x": [], "holds": [], "check": ["holds", "x"], "y": ["x", "^check"]}


@pytest.mark.parametrize(
    ("source", "is_kept"),
    [(FIXTURES / "converting/running-total", True), (MADE / "debug-info", False)],
)
def test_a_read_that_is_only_waited_for_is_kept_only_beside_a_write(source, is_kept, tmp_path):
    with editing(model := copy_of(source.name, tmp_path, source.parent)) as meta:
        call = signature_call(meta)
        meta.graph_def.node.append(
            node("early", "ReadVariableOp", call.input[-1:], dtype="float32")
        )
        call.input.append("^early")
    edited(model, out := tmp_path / "copy", ("keep-only", "serving_default"))
    assert any("^early" in op.input for op in meta_of(out).graph_def.node) == is_kept


def test_a_function_that_two_branches_share_is_frozen_for_both(tmp_path):
    with editing(source := copy_of("debug-info", tmp_path)) as meta:
        call = signature_call(meta)
        call.op = "If"
        call.input.insert(0, "choice")
        call.attr["then_branch"].CopyFrom(call.attr["f"])
        call.attr["else_branch"].CopyFrom(call.attr["f"])
        for name in ("f", "config", "config_proto", "executor_type"):
            call.attr.pop(name, None)
        meta.graph_def.node.append(constant("choice", np.array(True)))
        call.attr["Tcond"].type = meta.graph_def.node[-1].attr["dtype"].type
    edited(source, out := tmp_path / "frozen.pb", "freeze")
    graph = messages.GraphDef.FromString(out.read_bytes())
    (branch,) = [op for op in graph.node if op.op == "If"]
    arguments = [one for function in functions_of(graph) for one in function.signature.input_arg]
    # Only float32 is left, and no handle.
    assert {one.type for one in arguments} == set(branch.attr["Tin"].list.type) == {1}


def taking_away(tmp_path, kind, axis):
    """Write a graph that takes an axis away from [1, 1, 3]. A Squeeze of None takes every 1."""
    if kind == "Unpack":
        op = node("y", kind, ["x"], T="float32", num=1, axis=axis)
    else:
        op = node("y", kind, ["x"], T="float32")
        op.attr["squeeze_dims"].list.i[:] = [] if axis is None else [axis]
    source = node("x", "Placeholder", dtype="float32", shape=(1, 1, 3))
    return write_graph(tmp_path / "source.pb", source, op)


@pytest.mark.parametrize(
    ("kind", "axis"),
    [("Squeeze", None), ("Squeeze", 0), ("Squeeze", -3), ("Unpack", 0), ("Unpack", -3)],
)
def test_an_axis_that_an_op_takes_away_is_not_freed(kind, axis, tmp_path):
    model = explorer.open(taking_away(tmp_path, kind, axis))
    (refusal,) = model.edit(tmp_path / "copy.pb", [("input-shape", "x=?,1,3")])["refused"]
    assert refusal["message"] == f"The op y ({kind}) holds the size 1."


@pytest.mark.parametrize(("kind", "axis"), [("Squeeze", 1), ("Squeeze", -2), ("Unpack", 1)])
def test_an_axis_beside_one_that_is_taken_away_is_freed(kind, axis, tmp_path):
    out = tmp_path / "copy.pb"
    edited(taking_away(tmp_path, kind, axis), out, ("input-shape", "x=?,1,3"))
    assert explorer.open(out).summary()["outputs"]["y"]["shape"] == [None, 3]
