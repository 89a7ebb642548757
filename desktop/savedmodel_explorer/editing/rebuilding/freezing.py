"""Turn a flat graph's variables into constants, in its branches and loops too."""

from typing import Any, NamedTuple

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
"""The ops that hand their input on, whether it is a handle or a value."""
_TypesByIndex = dict[int, int]
"""The type of the values of each input or output that was a variable's handle, by its index."""
_GATHER_AXIS_INPUT = 2


class _FrozenFunction(NamedTuple):
    arguments: _TypesByIndex
    results: _TypesByIndex


def _parse_tensor(name: str) -> tuple[str, int]:
    """Split a name such as op, op:1 or op:output:1 into the op and the output's index."""
    op, _, rest = name.partition(":")
    return op, int(rest.rpartition(":")[2] or 0)


def _is_control_input(name: str) -> bool:
    return name[0] == "^"


def _change_op_type(op: "messages.NodeDef", kind: str, **types: int) -> None:
    op.op = kind
    op.ClearField("attr")
    op.ClearField("experimental_type")
    for name, number in types.items():
        op.attr[name].type = number


def _set_listed_types(op: "messages.NodeDef", attribute: str, types: _TypesByIndex) -> None:
    for position, dtype in types.items():
        op.attr[attribute].list.type[position] = dtype


class _Freezer:
    """A rewriter of the ops and functions that take handles, so that they take values."""

    def __init__(self, graph: "messages.GraphDef") -> None:
        parsed = map(messages.FunctionDef.FromString, graph.library.function)
        self.functions = {function.signature.name: function for function in parsed}
        self._done: dict[str, _FrozenFunction] = {}

    def freeze(self, ops: Any, frozen: Frozen, in_function: bool) -> None:
        """Rewrite each op that takes a frozen handle, until no more are found.

        An op is rewritten again if more of its inputs turn out to be frozen handles.
        """
        rewritten: dict[str, _TypesByIndex] = {}
        while True:
            pending = []
            for op in ops:
                taken = self._frozen_inputs(op, frozen)
                if taken and rewritten.get(op.name) != taken:
                    pending.append((op, taken))
            if not pending:
                return
            # A function is rewritten once, so calls wait for the other ops, and then go one by one.
            # If a call gains a frozen input after its turn, `_freeze_function` refuses the edit.
            ready = [(op, taken) for op, taken in pending if not _callees(op)]
            if not ready:
                ready = [pending[0]]
            for op, taken in ready:
                rewritten[op.name] = taken
                # These hints may describe a handle where the op will now give a value.
                op.attr.pop("_output_shapes", None)
                op.ClearField("experimental_type")
                outputs = self._rewrite(op, taken, ops, in_function)
                frozen |= {(op.name, position): dtype for position, dtype in outputs.items()}

    def _frozen_inputs(self, op: "messages.NodeDef", frozen: Frozen) -> _TypesByIndex:
        tensors = (_parse_tensor(name) for name in op.input if not _is_control_input(name))
        return {index: frozen[tensor] for index, tensor in enumerate(tensors) if tensor in frozen}

    def _rewrite(
        self, op: "messages.NodeDef", taken: _TypesByIndex, ops: Any, in_function: bool
    ) -> _TypesByIndex:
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
            # An export may leave out an attribute that is at its default.
            out_type = op.attr["out_type"].type or dtype_number("int32")
            _change_op_type(op, "Shape", T=dtype, out_type=out_type)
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
            # ResourceGather picks along the first axis after the batch axes. GatherV2 must be told.
            axis = constant(f"{op.name}/frozen_axis", np.array(batch, np.int32))
            ops.append(axis)
            # Waiting for the indices puts the axis in the same loop as the gather.
            indices_op, _ = _parse_tensor(op.input[1])
            # Appending stored a copy, so the change is made to `ops[-1]` and not to `axis`.
            ops[-1].input.append(f"^{indices_op}")
            op.input.insert(
                _GATHER_AXIS_INPUT, f"{axis.name}:output:0" if in_function else axis.name
            )
        elif op.op == "DisableCopyOnRead":
            _change_op_type(op, "NoOp")
            op.input[:] = [name for name in op.input if _is_control_input(name)]
        else:
            raise RefusedEdit(
                f"{shorten(op.name)} ({op.op}) needs a variable, and cannot take a constant"
            )
        return {}

    def _rewrite_call(self, op: "messages.NodeDef", taken: _TypesByIndex) -> _TypesByIndex:
        """Rewrite a call, a branch or a loop, with its functions. Return its frozen outputs."""
        # The first input of a branch picks the function, and is no argument of it.
        first_argument = 1 if op.op in BRANCH_OPS else 0
        arguments = {position - first_argument: dtype for position, dtype in taken.items()}
        results: _TypesByIndex = {}
        for name in _callees(op):
            results |= self._freeze_function(name, arguments)
        if op.op in (*LOOP_OPS, "IdentityN"):
            # These ops have an output for each input, and one list of types for both.
            _set_listed_types(op, "T", arguments)
            outputs = arguments
        else:
            _set_listed_types(op, "Tin", arguments)
            _set_listed_types(op, "Tout", results)
            outputs = results
        op.attr.pop("_read_only_resource_inputs", None)
        # The listed shape is that of the handle, a scalar. The list is optional, and may be empty.
        shapes = op.attr["output_shapes"].list.shape if "output_shapes" in op.attr else ()
        for position in outputs:
            if position < len(shapes):
                set_shape(shapes[position], None)
        return outputs

    def _freeze_function(self, name: str, arguments: _TypesByIndex) -> _TypesByIndex:
        """Make a function take values for these arguments. Return its results that were handles."""
        if name in self._done:
            if self._done[name].arguments != arguments:
                raise RefusedEdit(
                    f"the function {shorten(name)} is called with different kinds of state"
                )
            return self._done[name].results
        function = self.functions[name]
        results: _TypesByIndex = {}
        # This is recorded before the body is rewritten, so that a recursive call ends here.
        self._done[name] = _FrozenFunction(arguments, results)
        frozen: Frozen = {}
        for position, dtype in arguments.items():
            argument = function.signature.input_arg[position]
            argument.type = dtype
            frozen[argument.name, 0] = dtype
            for field in ("handle_data", "experimental_full_type"):
                argument.ClearField(field)
            function.arg_attr.pop(position, None)
            function.resource_arg_unique_id.pop(position, None)
            if "_input_shapes" in function.attr:
                set_shape(function.attr["_input_shapes"].list.shape[position], None)
        reads = {op.name for op in function.node_def if op.op == "ReadVariableOp"}
        self.freeze(function.node_def, frozen, in_function=True)
        # In a function, a tensor's name includes that of the op's output argument. That is "value"
        # for a ReadVariableOp, and "output" for the Identity that has replaced it.
        renamed = {
            f"{op.name}:value:0": f"{op.name}:output:0"
            for op in function.node_def
            if op.name in reads and op.op == "Identity"
        }
        for op in function.node_def:
            op.input[:] = [renamed.get(tensor, tensor) for tensor in op.input]
        for position, result in enumerate(function.signature.output_arg):
            returned = function.ret[result.name]
            returned = renamed.get(returned, returned)
            function.ret[result.name] = returned
            tensor = _parse_tensor(returned)
            if tensor in frozen:
                result.type = frozen[tensor]
                results[position] = frozen[tensor]
                result.ClearField("handle_data")
        return results


def _callees(op: "messages.NodeDef") -> list[str]:
    named = (function for value in op.attr.values() for function in (value.func, *value.list.func))
    return [function.name for function in named if function.name]


def _refuse_state(flat: FlatGraph) -> None:
    """Refuse a graph in which any step, at any depth, changes a variable or a table."""

    def inside(step: Step) -> list[Step]:
        return [inner for name in step.op.callees for inner in flat.flow.steps_of(name)]

    every = breadth_first(flat.steps, inside)
    changed = []
    for step in filter(writes, every):
        holders = (source for source, _ in flat.flow.trace_back(step.inputs[0]))
        names = (
            resource_name(holder.op)
            for holder in holders
            if holder.kind in VARIABLE_OPS or TABLE_OPS.fullmatch(holder.kind)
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
        # The readers of an old reference variable take its value, so they need no rewriting.
        if step.kind == "VarHandleOp":
            frozen[op.name, 0] = op.attr["dtype"].type
    if flat.variables:
        # An op such as RefSwitch takes a reference to a variable, which a constant cannot give.
        for op in flat.graph.node:
            if op.op.removeprefix("Ref") in _PASSING:
                op.op = op.op.removeprefix("Ref")
    freezer = _Freezer(flat.graph)
    freezer.freeze(flat.graph.node, frozen, in_function=False)
    flat.graph.library.function[:] = [
        function.SerializeToString() for function in freezer.functions.values()
    ]
    # A frozen graph has no init op, so each reader of a table waits until that is filled.
    fillers = flat.fill_tables()
    for step, op in flat.nodes.items():
        waits = (f"^{fillers[source]}" for source, _ in step.inputs if source in fillers)
        op.input.extend(dict.fromkeys(waits))
    return len(flat.variables)
