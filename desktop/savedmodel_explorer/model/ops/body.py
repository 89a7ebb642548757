"""A body is the top-level graph or one function, with its edges resolved to positions."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.model.ops.computation import Computation
from savedmodel_explorer.model.walks import sources_first
from savedmodel_explorer.schema import dtypes, messages, op_table

ARGUMENT = "_Arg"
"""A function's arguments are its first ops, and have this kind."""
ABSENT = "_Absent"
"""Every name that nothing defines leads to the last op, which has this kind."""
BACK_EDGES = ("NextIteration", "RefNextIteration")
"""The ops that close a TensorFlow 1 loop, by handing a value to its next iteration."""
MOST_OUTPUTS = 100_000
"""A count of tensors that an attribute states is capped here, since a file may state any."""
_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"}
_FIELDS |= {name: name for name in ("type", "shape", "tensor", "func")}
"""The field of an AttrValue that holds each type of attribute."""
_MOST_INDEX_DIGITS = 9
"""An output's index is cut to this length, since int() refuses very long numbers."""

Link = tuple[int, int]
"""An op's position in its body, and the index of one of its outputs."""


def plain(value: "messages.AttrValue") -> Any:
    """Turn an attribute's value into plain Python.

    A type becomes its name, a shape a tuple and a function its name. A tensor stays as it is.
    """
    match kind := value.WhichOneof("value"):
        case None:
            return None
        case "type":
            return dtypes.dtype_name(value.type)
        case "shape":
            return dtypes.shape_of(value.shape)
        case "func":
            return value.func.name
        case "list":
            # Only one of a list's fields is filled.
            items = value.list
            return (
                list(items.i)
                or [dtypes.shape_of(shape) for shape in items.shape]
                or [dtypes.dtype_name(number) for number in items.type]
                or [function.name for function in items.func]
                or [*items.s, *items.f, *items.b, *items.tensor]
            )
    return getattr(value, kind)


def has_type(value: "messages.AttrValue", wanted: str | None) -> bool:
    """Say whether an attribute holds what the op's definition asks for, such as list(int)."""
    kind = value.WhichOneof("value")
    # A "placeholder" stands for an attribute of the enclosing function, so it may be of any type.
    if wanted is None or kind == _FIELDS.get(wanted) or kind == "placeholder":
        return True
    if not wanted.startswith("list("):
        return False
    item_type = wanted[len("list(") : -1]
    field = _FIELDS.get(item_type)
    filled = [descriptor.name for descriptor, _ in value.list.ListFields()]
    # An empty list may be stored as no value at all.
    return kind in ("list", None) and filled in ([], [field])


class Definitions:
    """The definitions of ops: stock TensorFlow's, the file's own op list, and its functions."""

    def __init__(self, computation: Computation, listed: "Sequence[messages.OpDef]") -> None:
        self.computation = computation
        self._listed = listed
        self._outputs: dict[str, list[op_table.Argument]] = {}

    @once
    def _by_name(self) -> "dict[str, messages.OpDef]":
        return {definition.name: definition for definition in self._listed}

    def _stored_definition(self, kind: str) -> "messages.OpDef | None":
        if kind in self.computation.positions:
            return self.computation.function(kind).signature
        return self._by_name.get(kind)

    def outputs(self, kind: str) -> list[op_table.Argument]:
        """List the outputs that a kind of op declares. An unknown kind has none."""
        if kind not in self._outputs:
            if facts := op_table.facts_of(kind):
                self._outputs[kind] = facts.outputs
            elif stored := self._stored_definition(kind):
                self._outputs[kind] = [
                    op_table.Argument(
                        out.name, out.type_attr or out.type_list_attr, out.type, out.number_attr
                    )
                    for out in stored.output_arg
                ]
            else:
                self._outputs[kind] = []
        return self._outputs[kind]

    def defaults(self, kind: str) -> "dict[str, messages.AttrValue]":
        """Give the default of each attribute of a kind of op that has one."""
        if facts := op_table.facts_of(kind):
            known = ((name, op_table.default_of(kind, name)) for name in facts.defaults)
            return {name: value for name, value in known if value is not None}
        stored = self._stored_definition(kind)
        attributes = stored.attr if stored else ()
        return {
            item.name: item.default_value for item in attributes if item.HasField("default_value")
        }


class Body:
    """The ops of the top-level graph or of one function, addressed by position."""

    def __init__(self, function: str, definitions: Definitions) -> None:
        self.function = function
        self.definitions = definitions
        self.stored = definitions.computation.function(function)
        self._nodes = definitions.computation.ops(function)
        self.names = [argument.name for argument in self.stored.signature.input_arg]
        self.argument_count = len(self.names)
        self.kinds = [ARGUMENT] * self.argument_count
        for node in jobs.each(self._nodes):
            self.names.append(node.name)
            self.kinds.append(sys.intern(node.op))
        self.positions = {name: position for position, name in enumerate(self.names)}
        self.absent = len(self.names)
        self.names.append("")
        self.kinds.append(ABSENT)
        self._inputs: list[Sequence[Link] | None] = [None] * len(self.names)
        """Each op's inputs, or None until they are first asked for."""
        self._controls: dict[int, list[int]] = {}
        self._output_dtypes: dict[int, tuple[str, ...]] = {}

    @property
    def op_positions(self) -> range:
        """Return the positions of the ops that the file stores."""
        return range(self.argument_count, self.absent)

    def node(self, position: int) -> "messages.NodeDef":
        """Return the message at a position, which is made up for an argument or the absent op."""
        if self.argument_count <= position < self.absent:
            return self._nodes[position - self.argument_count]
        node = messages.NodeDef(name=self.names[position], op=self.kinds[position])
        if position < self.argument_count:
            argument = self.stored.signature.input_arg[position]
            if position in self.stored.arg_attr:
                node.attr.MergeFrom(self.stored.arg_attr[position].attr)
            node.attr["T"].type = argument.type
        return node

    def attribute(self, position: int, name: str) -> Any:
        """Return an attribute, or its default if it is left out. One of a wrong type is None."""
        value = self.node(position).attr.get(name)
        kind = self.kinds[position]
        facts = op_table.facts_of(kind)
        if value is not None and facts and not has_type(value, facts.attribute_types.get(name)):
            return None
        if value is None:
            if facts:
                value = op_table.default_of(kind, name)
            else:
                value = self.definitions.defaults(kind).get(name)
        return None if value is None else plain(value)

    def types_in(self, position: int, port: op_table.Argument) -> list[str]:
        """List the type of each tensor that one input or output of an op stands for.

        An attribute may give a list of types, or one type that a second attribute repeats.
        """
        chosen = self.attribute(position, port.type_attribute) if port.type_attribute else None
        if isinstance(chosen, list):
            return [dtype if isinstance(dtype, str) else "" for dtype in chosen]
        if not isinstance(chosen, str):
            chosen = dtypes.dtype_name(port.default_type) if port.default_type else ""
        count = self.attribute(position, port.count_attribute) if port.count_attribute else 1
        return [chosen] * min(count, MOST_OUTPUTS) if isinstance(count, int) else []

    def output_dtypes(self, position: int) -> list[str]:
        """List the element type of each output of an op.

        An unknown type is empty, and so is the list for an unknown op.
        """
        if position < self.argument_count:
            return [dtypes.dtype_name(self.stored.signature.input_arg[position].type)]
        if position not in self._output_dtypes:
            outputs = self.definitions.outputs(self.kinds[position])
            declared = (dtype for output in outputs for dtype in self.types_in(position, output))
            self._output_dtypes[position] = tuple(declared)
        return list(self._output_dtypes[position])

    def link(self, tensor: str) -> Link:
        """Resolve a tensor's name to an op's position and an output's index.

        At the top level the name is OP:N, where N counts all the tensors that the op gives.
        In a function it is OP:OUTPUT:N, where N counts only those of the named output.
        """
        name, _, port = tensor.partition(":")
        position = self.positions.get(name, self.absent)
        if not port:
            return position, 0
        output_name, _, number = port.rpartition(":")
        index = int(number[:_MOST_INDEX_DIGITS]) if number.isdecimal() else 0
        if not output_name:
            return position, index
        outputs = self.definitions.outputs(self.kinds[position])
        # The tensors of the earlier outputs come first. An only output has none before it.
        if len(outputs) > 1:
            for output in outputs:
                if output.name == output_name:
                    break
                index += len(self.types_in(position, output))
        return position, index

    def inputs(self, position: int) -> Sequence[Link]:
        """List the tensors that an op takes, without its control inputs."""
        if (links := self._inputs[position]) is None:
            names = list(self.node(position).input) if position >= self.argument_count else []
            links = [self.link(name) for name in names if not name.startswith("^")]
            if len(links) < len(names):
                controls = (name.removeprefix("^") for name in names if name.startswith("^"))
                self._controls[position] = [
                    self.positions.get(name, self.absent) for name in controls
                ]
            self._inputs[position] = links = tuple(links)
        return links

    def controls(self, position: int) -> Sequence[int]:
        """List the ops that must run first, though they pass no tensor."""
        # Resolving an op's inputs also records its control inputs.
        self.inputs(position)
        return self._controls.get(position, ())

    @once
    def results(self) -> list[Link]:
        """The tensors that the function returns, in the order of its signature."""
        named = self.stored.ret
        return [self.link(named.get(out.name, "")) for out in self.stored.signature.output_arg]

    @once
    def readers(self) -> dict[int, list[int]]:
        """For each op, the ops that take one of its outputs."""
        readers: dict[int, list[int]] = {}
        for position in jobs.each(self.op_positions):
            for source in dict.fromkeys(source for source, _ in self.inputs(position)):
                readers.setdefault(source, []).append(position)
        return readers

    def callees(self, position: int) -> list[str]:
        """List the library functions that an op names.

        Calls, branches, loop bodies and dataset functions all count.
        """
        kind = self.kinds[position]
        computation = self.definitions.computation
        facts = op_table.facts_of(kind)
        # Most kinds of op cannot name a function, so their attributes need not be read.
        if facts and not facts.function_attributes and kind not in computation.positions:
            return []
        return computation.callees(self.node(position))

    def upstream(self, starts: Iterable[int]) -> list[int]:
        """List the ops that some ops take tensors from or wait for, sources first."""

        def sources_of(position: int) -> list[int]:
            return [*(source for source, _ in self.inputs(position)), *self.controls(position)]

        def closes_loop(position: int) -> bool:
            return self.kinds[position] in BACK_EDGES

        return sources_first(starts, sources_of, closes_loop=closes_loop)
