"""Turn a flat graph's variables into constants, in its branches and loops too."""

from typing import Any

import numpy as np

from savedmodel_explorer.base.text import listed, shorten
from savedmodel_explorer.editing.edits import RefusedEdit
from savedmodel_explorer.editing.rebuilding.flat_graph import FlatGraph, writes
from savedmodel_explorer.editing.rebuilding.nodes import constant, dtype_number, set_shape
from savedmodel_explorer.inference.kernels.resources import Variable
from savedmodel_explorer.model.flow.step import Step
from savedmodel_explorer.model.ops.origins import resource_name
from savedmodel_explorer.model.ops.view import (
    BRANCH_OPS,
    CALL_OPS,
    LOOP_OPS,
    TABLE_OPS,
    VARIABLE_OPS,
)
from savedmodel_explorer.model.walks import breadth_first
from savedmodel_explorer.schema import messages

Frozen = dict[tuple[str, int], int]
"""The type of the values of each tensor that was a variable's handle, by op and output."""
_PASSING = ("Identity", "Enter", "Exit", "Switch", "Merge", "NextIteration")


def _tensor(name: str) -> tuple[str, int]:
    op, _, rest = name.partition(":")
    return op, int(rest.rpartition(":")[2] or 0)


def _change_op_type(op: "messages.NodeDef", kind: str, **types: int) -> None:
    op.op = kind
    op.ClearField("attr")
    op.ClearField("experimental_type")
    for name, number in types.items():
        op.attr[name].type = number


class _Freezer:
    def __init__(self, graph: "messages.GraphDef") -> None:
        parsed = map(messages.FunctionDef.FromString, graph.library.function)
        self.functions = {function.signature.name: function for function in parsed}
        self._done: dict[str, tuple[dict[int, int], dict[int, int]]] = {}

    def freeze(self, ops: Any, frozen: Frozen, in_function: bool) -> None:
        """Rewrite each op that takes a frozen handle, until no more are found."""
        seen: dict[str, dict[int, int]] = {}
        while pending := [
            (op, taken)
            for op in ops
            if (taken := self._taken(op, frozen)) and seen.get(op.name) != taken
        ]:
            # A function is rewritten once, so its call waits until all its inputs are known.
            plain = [pair for pair in pending if not _callees(pair[0])]
            for op, taken in plain or pending[:1]:
                seen[op.name] = taken
                op.attr.pop("_output_shapes", None)
                op.ClearField("experimental_type")
                outputs = self._rewrite(op, taken, ops, in_function)
                frozen |= {(op.name, position): dtype for position, dtype in outputs.items()}

    def _taken(self, op: "messages.NodeDef", frozen: Frozen) -> dict[int, int]:
        tensors = (_tensor(name) for name in op.input if name[0] != "^")
        return {place: frozen[tensor] for place, tensor in enumerate(tensors) if tensor in frozen}

    def _rewrite(
        self, op: "messages.NodeDef", taken: dict[int, int], ops: Any, in_function: bool
    ) -> dict[int, int]:
        """Make one op take values in place of handles. Return its outputs that were handles."""
        dtype = next(iter(taken.values()))
        if op.op in _PASSING:
            op.attr["T"].type = dtype
            return {0: dtype, 1: dtype} if op.op == "Switch" else {0: dtype}
        if op.op in (*LOOP_OPS, *BRANCH_OPS, *CALL_OPS, "IdentityN"):
            return self._rewrite_call(op, taken)
        if op.op == "ReadVariableOp":
            _change_op_type(op, "Identity", T=dtype)
        elif op.op == "VariableShape":
            _change_op_type(
                op, "Shape", T=dtype, out_type=op.attr["out_type"].type or dtype_number("int32")
            )
        elif op.op == "ResourceGatherNd":
            _change_op_type(op, "GatherNd", Tparams=dtype, Tindices=op.attr["Tindices"].type)
        elif op.op == "ResourceGather":
            batch = op.attr["batch_dims"].i
            _change_op_type(
                op,
                "GatherV2",
                Tparams=dtype,
                Tindices=op.attr["Tindices"].type,
                Taxis=dtype_number("int32"),
            )
            op.attr["batch_dims"].i = batch
            axis = constant(f"{op.name}/frozen_axis", np.array(batch, np.int32))
            ops.append(axis)
            ops[-1].input.append(f"^{_tensor(op.input[1])[0]}")  # This puts it in the same loop.
            op.input.insert(2, f"{axis.name}:output:0" if in_function else axis.name)
        elif op.op == "DisableCopyOnRead":
            _change_op_type(op, "NoOp")
            op.input[:] = [name for name in op.input if name[0] == "^"]
        else:
            raise RefusedEdit(
                f"{shorten(op.name)} ({op.op}) needs a variable, and cannot take a constant"
            )
        return {}

    def _rewrite_call(self, op: "messages.NodeDef", taken: dict[int, int]) -> dict[int, int]:
        first = int(op.op in BRANCH_OPS)
        arguments = {position - first: dtype for position, dtype in taken.items()}
        is_loop = op.op in (*LOOP_OPS, "IdentityN")
        results: dict[int, int] = {}
        for name in _callees(op):
            results |= self._freeze_function(name, arguments)
        for attribute, types in (
            ("T" if is_loop else "Tin", arguments),
            ("Tout", {} if is_loop else results),
        ):
            for position, dtype in types.items():
                op.attr[attribute].list.type[position] = dtype
        op.attr.pop("_read_only_resource_inputs", None)
        outputs = arguments if is_loop else results
        shapes = op.attr["output_shapes"].list.shape if "output_shapes" in op.attr else ()
        for position in (position for position in outputs if position < len(shapes)):
            set_shape(shapes[position], None)
        return outputs

    def _freeze_function(self, name: str, arguments: dict[int, int]) -> dict[int, int]:
        if name in self._done:
            if self._done[name][0] != arguments:
                raise RefusedEdit(
                    f"the function {shorten(name)} is called with different kinds of state"
                )
            return self._done[name][1]
        function = self.functions[name]
        results: dict[int, int] = {}
        self._done[name] = arguments, results
        frozen: Frozen = {}
        for position, dtype in arguments.items():
            argument = function.signature.input_arg[position]
            argument.type = frozen[argument.name, 0] = dtype
            for field in ("handle_data", "experimental_full_type"):
                argument.ClearField(field)
            function.arg_attr.pop(position, None)
            function.resource_arg_unique_id.pop(position, None)
            if "_input_shapes" in function.attr:
                set_shape(function.attr["_input_shapes"].list.shape[position], None)
        reads = {op.name for op in function.node_def if op.op == "ReadVariableOp"}
        self.freeze(function.node_def, frozen, in_function=True)
        # In a function a tensor goes by its output's name, which is another for an Identity.
        renamed = {
            f"{op.name}:value:0": f"{op.name}:output:0"
            for op in function.node_def
            if op.name in reads and op.op == "Identity"
        }
        for op in function.node_def:
            op.input[:] = [renamed.get(tensor, tensor) for tensor in op.input]
        for position, result in enumerate(function.signature.output_arg):
            tensor = function.ret[result.name] = renamed.get(
                function.ret[result.name], function.ret[result.name]
            )
            if _tensor(tensor) in frozen:
                result.type = results[position] = frozen[_tensor(tensor)]
                result.ClearField("handle_data")
        return results


def _callees(op: "messages.NodeDef") -> list[str]:
    named = (function for value in op.attr.values() for function in (value.func, *value.list.func))
    return [function.name for function in named if function.name]


def _refuse_state(flat: FlatGraph) -> None:
    def inside(step: Step) -> list[Step]:
        return [inner for name in step.op.callees for inner in flat.flow.steps_of(name)]

    every = breadth_first(flat.steps, inside)
    changed = []
    for step in filter(writes, every):
        holders = (source for source, _ in flat.flow.trace_back(step.inputs[0]))
        names = (
            resource_name(s.op)
            for s in holders
            if s.kind in VARIABLE_OPS or TABLE_OPS.fullmatch(s.kind)
        )
        changed.append(next(names, step.path))
    if changed:
        raise RefusedEdit(
            f"a call changes {listed(dict.fromkeys(changed))}, so that cannot be frozen"
        )


def freeze(flat: FlatGraph) -> int:
    """Freeze the graph in place, and return the number of variables that it had."""
    _refuse_state(flat)
    frozen: Frozen = {}
    for step in flat.variables:
        variable = flat.resources.get(resource_name(step.op))
        op = flat.nodes[step]
        if not isinstance(variable, Variable) or variable.held is None:
            raise RefusedEdit(
                f"no value is stored for the variable {shorten(resource_name(step.op))}"
            )
        op.CopyFrom(constant(op.name, variable.value))
        if step.kind == "VarHandleOp":
            frozen[op.name, 0] = op.attr["dtype"].type
    for op in flat.graph.node:
        if op.op.removeprefix("Ref") in _PASSING and flat.variables:
            op.op = op.op.removeprefix("Ref")
    freezer = _Freezer(flat.graph)
    freezer.freeze(flat.graph.node, frozen, in_function=False)
    flat.graph.library.function[:] = [one.SerializeToString() for one in freezer.functions.values()]
    # A frozen graph has no init op, so each reader of a table waits until that is filled.
    fillers = flat.fill_tables()
    for step, op in flat.nodes.items():
        op.input.extend(
            {f"^{fillers[source]}": None for source, _ in step.inputs if source in fillers}
        )
    return len(flat.variables)
