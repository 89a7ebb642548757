"""What counts as another computation: initial values, effects, and the bodies of functions."""

import numpy as np
import pytest

from savedmodel_explorer.schema import messages
from support import ask
from support.building import editing, write_objects
from support.graphs import constant, node


def served(folder, *nodes, functions=(), init=""):
    """Write a model whose one signature computes `y` from `x`."""
    model = messages.SavedModel()
    meta = model.meta_graphs.add()
    meta.graph_def.node.extend([node("x", "Placeholder", dtype="float32"), *nodes])
    meta.graph_def.library.function.extend(function.SerializeToString() for function in functions)
    meta.signature_def["s"].inputs["x"].name = "x:0"
    meta.signature_def["s"].outputs["y"].name = "y:0"
    if init:
        meta.collection_def["saved_model_main_op"].node_list.value.append(init)
    folder.mkdir()
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    return folder


def op_changes(old, new):
    answer = ask("diff", old, new)
    assert answer["problems"] == []
    return [(c["name"], c["new"]) for c in answer["changes"] if c["area"] == "op"]


def filled_on_loading(folder, holder, name="state", size=2, seed=1):
    """Write a model whose init op draws the values of a variable or of a table."""
    values = [
        constant("size", np.array([size], np.int32)),
        node("values", "RandomUniform", ["size"], dtype="float32", seed=seed),
    ]
    if holder == "variable":
        uses = [
            node(name, "VarHandleOp", dtype="float32"),
            node("fill", "AssignVariableOp", [name, "values"]),
            node("y", "ReadVariableOp", [name]),
        ]
    else:
        uses = [
            node(name, "HashTableV2"),
            constant("keys", np.arange(2)),
            node("fill", "LookupTableImportV2", [name, "keys", "values"]),
            node("y", "LookupTableFindV2", [name, "x", "x"]),
        ]
    return served(folder, *values, *uses, init="fill")


@pytest.mark.parametrize("holder", ["variable", "table"])
@pytest.mark.parametrize(
    ("change", "sentences"),
    [
        ({"name": "other"}, []),
        ({"seed": 2}, []),
        ({"size": 3}, ["an input of values is now the constant [3], not the constant [2]"]),
    ],
)
def test_state_that_is_not_restored_goes_by_what_fills_it(holder, change, sentences, tmp_path):
    old = filled_on_loading(tmp_path / "old", holder)
    new = filled_on_loading(tmp_path / "new", holder, **change)
    assert op_changes(old, new) == [("s output y", sentence) for sentence in sentences]


@pytest.mark.parametrize(
    ("kind", "has_effect"),
    [
        ("AssignAddVariableOp", True),
        ("ResourceScatterAdd", True),
        ("StridedSliceAssign", True),
        ("CountUpTo", True),
        ("ResourceCountUpTo", True),
        ("Assert", True),
        ("AnOpOfTheAuthors", True),
        ("Cos", False),
        ("ScatterNd", False),
        ("ScatterNdNonAliasingAdd", False),
        ("TensorScatterUpdate", False),
        ("TensorListScatterV2", False),
    ],
)
def test_waiting_for_an_op_is_a_change_only_if_it_has_an_effect(kind, has_effect, tmp_path):
    first = node("first", kind, ["x"])
    old = served(tmp_path / "old", first, node("y", "Sin", ["x"]))
    new = served(tmp_path / "new", first, node("y", "Sin", ["x", "^first"]))
    assert [name for name, _ in op_changes(old, new)] == (["s output y"] if has_effect else [])


def picking(name, argument):
    """Make a function that returns one of its arguments, `a` or `b`."""
    function = messages.FunctionDef(ret={"result": argument})
    function.signature.name = name
    for own in "ab":
        function.signature.input_arg.add(name=own, type=1)
    function.signature.output_arg.add(name="result", type=1)
    return function


def calling(folder, kind, inputs, attributes, argument):
    caller = node("y", kind, inputs)
    for attribute in attributes:
        caller.attr[attribute].func.name = attribute
    first, *rest = attributes
    functions = [picking(first, argument), *(picking(name, "a") for name in rest)]
    return served(folder, node("cos", "Cos", ["x"]), caller, functions=functions)


def test_a_loop_body_that_returns_another_argument_names_both(tmp_path):
    old, new = (
        calling(tmp_path / argument, "While", ["x", "cos"], ["body", "cond"], argument)
        for argument in "ab"
    )
    assert op_changes(old, new) == [
        ("s output y", "an input of y is now argument 1, not argument 0")
    ]


@pytest.mark.parametrize("passed", [["x", "cos"], ["x", "cos", "x"]], ids=["fitting", "too many"])
def test_branches_are_compared_even_if_their_arguments_do_not_fit(passed, tmp_path):
    old, new = (
        calling(tmp_path / argument, "If", ["x", *passed], ["then_branch", "else_branch"], argument)
        for argument in "ab"
    )
    assert op_changes(old, new) == [("s output y", "an input of y is now cos, not the input x")]


def drawing(folder, **seeds):
    """Write a model with a saved function for each seed. Its signature calls none of them."""
    with editing(served(folder, node("y", "Sin", ["x"]))) as meta:
        objects = meta.object_graph_def
        objects.nodes.add().user_object.identifier = "_generic_user_object"
        for name, seed in seeds.items():
            function = picking(name, "values:output:0")
            function.node_def.append(node("values", "RandomUniform", ["a"], seed2=seed))
            meta.graph_def.library.function.append(function.SerializeToString())
            objects.concrete_functions[name].SetInParent()
            objects.nodes[0].children.add(local_name=name, node_id=len(objects.nodes))
            objects.nodes.add().function.concrete_functions.append(name)
    (folder / "variables").mkdir()
    write_objects(folder / "variables" / "variables", [{}], {})
    return folder


@pytest.mark.parametrize(
    ("seeds", "summary"),
    [
        ({"f": 3, "g": 2}, "No differences in what was compared."),
        ({"f": 2, "g": 1}, "No differences in what was compared."),
        ({"g": 2, "f": 1}, "No differences."),
    ],
    ids=["another seed", "swapped seeds", "only another order"],
)
def test_other_seeds_in_a_saved_function_are_no_change_but_are_noted(seeds, summary, tmp_path):
    answer = ask("diff", drawing(tmp_path / "old", f=1, g=2), drawing(tmp_path / "new", **seeds))
    assert (answer["changes"], answer["summary"]) == ([], summary)


def test_a_first_seed_in_the_init_op_is_noted(tmp_path):
    old = filled_on_loading(tmp_path / "old", "variable", seed=0)
    new = filled_on_loading(tmp_path / "new", "variable", seed=2)
    (note,) = ask("diff", old, new)["notes"]
    assert "seeds differ" in note
