"""Seeded edits to a SavedModel's graph: some may change its result, and some cannot."""

import contextlib
import random

from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.ops.computation import producer
from savedmodel_explorer.model.refs import OpRef
from savedmodel_explorer.schema import messages
from support.building import editing

SOURCES = (
    "made/debug-info",
    "made/keras2-tf215",
    "made/keras3-export",
    "networks/transformer-keras3/export",
)
_SWAPS = {"Relu": "Tanh", "Softmax": "Sigmoid", "AddV2": "Sub", "Add": "Sub", "Mul": "AddV2"}
_SWAPS |= {"Sub": "AddV2", "Rsqrt": "Sqrt", "Tanh": "Relu", "Identity": "Neg", "MaxPool": "AvgPool"}


@contextlib.contextmanager
def _bodies(model):
    with editing(model) as meta:
        functions = list(map(messages.FunctionDef.FromString, meta.graph_def.library.function))
        yield meta, functions
        meta.graph_def.library.function[:] = [f.SerializeToString() for f in functions]


def _edits(op, body):
    """Each edit is a name and a function."""
    data = [place for place, name in enumerate(op.input) if name[0] != "^"]
    if op.op in _SWAPS:
        yield "kind", lambda chance: setattr(op, "op", _SWAPS[op.op])
    if len(data) > 1:

        def swap(chance):
            a, b = chance.sample(data, 2)
            op.input[a], op.input[b] = op.input[b], op.input[a]

        yield "order", swap
    earlier = [other for other in body if data and other.name == producer(op.input[0])]
    if earlier and earlier[0].input and earlier[0].input[0][0] != "^":
        yield "skip", lambda chance: op.input.__setitem__(0, earlier[0].input[0])
    if op.op == "Const" and op.attr["value"].tensor.float_val:
        yield "constant", lambda chance: op.attr["value"].tensor.float_val.__setitem__(0, 0.37)
    if "epsilon" in op.attr:
        yield "setting", lambda chance: setattr(op.attr["epsilon"], "f", 0.5)


def mutate(model, seed):
    """Make one edit among the ops that the first signature runs, and describe it."""
    chance, document = random.Random(seed), open_document(model)
    live = {op.ref for op in document.reach_of(document.public_signatures[0].key).ops()}
    with _bodies(model) as (meta, functions):
        bodies = {"": meta.graph_def.node} | {f.signature.name: f.node_def for f in functions}
        choices = [
            (f"{kind} of {op.name} in {name}", edit)
            for name, body in bodies.items()
            for op in body
            if OpRef(name, op.name) in live
            for kind, edit in _edits(op, body)
        ]
        description, edit = chance.choice(choices)
        edit(chance)
    return description


def rename_and_reorder(model, seed):
    chance = random.Random(seed)
    with _bodies(model) as (meta, functions):
        for function in functions:
            numbers = chance.sample(range(len(function.node_def)), len(function.node_def))
            names = {op.name: f"op_{n}" for op, n in zip(function.node_def, numbers, strict=True)}

            def renamed(text, names=names):
                return text.replace(producer(text), names.get(producer(text), producer(text)), 1)

            for op in function.node_def:
                op.name, op.input[:] = names[op.name], map(renamed, list(op.input))
            for results in (function.ret, function.control_ret):
                results.update({key: renamed(name) for key, name in results.items()})
            function.node_def.sort(key=lambda op: op.name)
        chance.shuffle(functions)
        meta.graph_def.node.sort(key=lambda op: chance.random())
