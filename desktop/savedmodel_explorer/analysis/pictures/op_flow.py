"""This module finds the ops that do real work, and the tensors between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.browsing import naming, relations
from savedmodel_explorer.analysis.pictures.diagram import BoxRole, Chip, StepIn
from savedmodel_explorer.model import dataflow
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects import structure
from savedmodel_explorer.model.objects.graph import ObjectKind
from savedmodel_explorer.model.ops.computation import (
    CALL_OPS,
    VARIABLE_OPS,
    Computation,
    output_index,
    producer,
)
from savedmodel_explorer.model.refs import TOP_LEVEL, ObjectRef, OpRef, Ref, SignatureRef
from savedmodel_explorer.schema import dtypes, messages, op_table
from savedmodel_explorer.text import shape_text, shorten, type_text

_SILENT = ("Identity", "ReadVariableOp", "NoOp", "Const", "DisableCopyOnRead", *VARIABLE_OPS)
_MOST_LISTED_OUTPUTS = 10_000
OUTPUT = "\0out "
"""Starts the id of an output's unit."""
_PLUMBING_SCOPE = re.compile(
    r"(^|/)(save(_[0-9]+)?/|Initializer/|IsInitialized/|report_uninit|saver_filename)"
)


@dataclass(frozen=True)
class Subject:
    """What an op graph shows."""

    function: str = TOP_LEVEL
    signature: str | None = None
    calls: tuple[OpRef, ...] = ()
    """The calls by which the function was reached, which say what its arguments are."""


@dataclass
class Unit:
    name: str
    kind: str
    """An op type, or for a port its tensor type."""
    ref: Ref | None
    is_port: bool = False
    chips: list[Chip] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    """The units that feed this one, each with the type of what it sends."""


def _only_call(
    computation: Computation, ops: list["messages.NodeDef"]
) -> "messages.NodeDef | None":
    # An op without inputs, such as a placeholder or a table, only supplies the call.
    working = [op for op in ops if op.op not in _SILENT and (op.input or computation.callees(op))]
    if len(working) == 1 and (working[0].op in CALL_OPS or working[0].op in computation.positions):
        return working[0] if computation.callees(working[0]) else None
    return None


def _ops_of(
    document: Document, computation: Computation, subject: Subject
) -> list["messages.NodeDef"]:
    ops = list(computation.ops(subject.function))
    if subject.function == TOP_LEVEL and (
        reach := relations.entry_points(document).get(subject.signature or "")
    ):
        return [op for op in ops if op.name in reach.top]
    return ops


def past_wrappers(document: Document, subject: Subject) -> Subject:
    """Follow functions that only call another."""
    computation = document.computation
    while computation and len(subject.calls) < 32:
        if not (call := _only_call(computation, _ops_of(document, computation, subject))):
            break
        calls = (*subject.calls, OpRef(subject.function, call.name))
        subject = Subject(computation.callees(call)[0], subject.signature, calls)
    return subject


def subject_around(document: Document, op: OpRef) -> Subject:
    chains = relations.call_chains(document, op)
    if not chains or chains[0].entry not in document.signatures:
        return Subject(op.function)
    return Subject(op.function, chains[0].entry, tuple(chains[0].calls[:-1]))


def _output_slots(op: "messages.NodeDef") -> Iterator[tuple[str, int, int]]:
    """The output's name, the index within it, and the DataType, for each tensor of a stock op."""
    for output in op_table.outputs_of(op.op):
        chosen = op.attr.get(output.type_attribute) if output.type_attribute else None
        count = op.attr.get(output.count_attribute) if output.count_attribute else None
        if chosen and chosen.HasField("list"):
            types = list(chosen.list.type)
        elif output.count_attribute:  # an empty list is stripped as the default
            repeats = min(count.i, _MOST_LISTED_OUTPUTS) if count else 0
            types = [chosen.type if chosen else output.default_type] * repeats
        elif chosen:
            types = [chosen.type]
        else:
            types = [output.default_type] if output.default_type else []
        yield from ((output.name, within, number) for within, number in enumerate(types))


def output_type(op: "messages.NodeDef", tensor: str) -> str:
    """As far as the graph records it."""
    parts = tensor.split(":")
    index = wanted = output_index(tensor)
    dtype = ""
    # In a function a tensor is op:output:index; at the top level the index counts all outputs.
    for place, (name, within, number) in enumerate(_output_slots(op)):
        if (name, within) == (parts[1], wanted) if len(parts) == 3 else place == wanted:
            index, dtype = place, dtypes.dtype_name(number) if number else ""
            break
    shapes = op.attr["_output_shapes"].list.shape if "_output_shapes" in op.attr else []
    return dtype + (shape_text(dtypes.shape_of(shapes[index])) if index < len(shapes) else "")


class _Flow:
    def __init__(self, document: Document, computation: Computation, subject: Subject) -> None:
        self.document, self.computation, self.subject = document, computation, subject
        self.function = subject.function
        self.signature = document.signatures.get(subject.signature or "")
        self.fed = {
            producer(name): (key, port.type_text)
            for key, port in (self.signature.inputs.items() if self.signature else ())
            for name in port.tensor_names
        }
        self.units: dict[str, Unit] = {}

    def build(self, plumbing: bool) -> dict[str, Unit]:
        ops = _ops_of(self.document, self.computation, self.subject)
        is_top = self.function == TOP_LEVEL
        if is_top and not plumbing and not self.signature:
            ops = self._without_plumbing(ops)
        working = [
            op for op in ops if op.op not in _SILENT and not (is_top and op.name in self.fed)
        ]
        for op in working:
            unit = Unit(op.name, op.op, OpRef(self.function, op.name))
            for name, value in sorted(op.attr.items()) if self.computation.callees(op) else ():
                for func in [value.func] if value.HasField("func") else value.list.func:
                    unit.chips.append(self._step_chip(op, func.name, "" if name == "f" else name))
            if op.op in self.computation.positions:
                unit.chips.append(self._step_chip(op, op.op, ""))
            self.units[op.name] = unit
        for op in jobs.each(working):
            for tensor in dataflow.data_inputs(op):
                self._connect(tensor, self.units[op.name])
        for position, (name, tensor) in enumerate(self._outputs()):
            named = self.signature.outputs.get(name) if self.signature else None
            kind = named.type_text if named else "output"
            port = self.units[f"{OUTPUT}{position}"] = Unit(name, kind, self._port_ref(), True)
            self._connect(tensor, port)
        return self.units

    def _without_plumbing(self, ops: list["messages.NodeDef"]) -> list["messages.NodeDef"]:
        saver = self.document.meta.saver_def if self.document.meta else messages.SaverDef()
        hidden = {producer(name) for name in (saver.restore_op_name, saver.save_tensor_name)}
        by_name = self.computation.ops_by_name(TOP_LEVEL)
        hidden |= {
            producer(i)
            for name in list(hidden)
            if name in by_name and by_name[name].op == "Identity"
            for i in by_name[name].input
        }
        return [
            op
            for op in ops
            if op.name not in hidden and not _PLUMBING_SCOPE.search(op.name)
            if not (op.op.startswith("Assign") and op.name.endswith("/Assign"))
        ]

    def _step_chip(self, op: "messages.NodeDef", function: str, role: str) -> Chip:
        text = (f"{role}: " if role else "") + naming.function_title(function)
        return Chip(text, BoxRole.CALL, StepIn(OpRef(self.function, op.name), function))

    def _port_ref(self) -> Ref | None:
        return SignatureRef(self.signature.key) if self.signature else None

    def _outputs(self) -> list[tuple[str, str]]:
        if self.function == TOP_LEVEL:
            ports = self.signature.outputs.items() if self.signature else ()
            return [(key, name) for key, port in ports for name in port.tensor_names]
        function = self.computation.function(self.function)
        results = [(a.name, function.ret.get(a.name, "")) for a in function.signature.output_arg]
        keys = self._output_keys()
        return [(keys.get(i, name), tensor) for i, (name, tensor) in enumerate(results)]

    def _output_keys(self) -> dict[int, str]:
        """The signature's names for the results, followed down through the wrappers."""
        ports = self.signature.outputs.items() if self.signature else ()
        tensors = {key: port.name for key, port in ports if port.name}
        positions: dict[int, str] = {}
        functions = [*(call.function for call in self.subject.calls[1:]), self.function]
        for call, function in zip(self.subject.calls, functions, strict=False):
            positions = {}
            for key, tensor in tensors.items():
                tensor = self._behind_identities(call.function, tensor)
                if producer(tensor) == call.name:
                    index = tensor.rpartition(":")[2]
                    positions[int(index) if index.isdecimal() else 0] = key
            body = self.computation.function(function)
            results = [body.ret.get(arg.name, "") for arg in body.signature.output_arg]
            tensors = {key: results[i] for i, key in positions.items() if i < len(results)}
        return positions

    def _behind_identities(self, function: str, tensor: str) -> str:
        ops = self.computation.ops_by_name(function)
        for _ in range(64):
            op = ops.get(producer(tensor))
            if op is None or op.op not in ("Identity", "ReadVariableOp") or not op.input:
                break
            if function == TOP_LEVEL and op.name in self.fed:
                break
            tensor = op.input[0]
        return tensor

    def _connect(self, tensor: str, unit: Unit) -> None:
        tensor = self._behind_identities(self.function, tensor)
        name = producer(tensor)
        op = self.computation.op(OpRef(self.function, name))
        if op is not None and name in self.units:
            unit.sources.setdefault(name, output_type(op, tensor))
            return
        source = dataflow.origin(self.document, self.function, tensor, self.subject.calls)
        is_fed = source.function == TOP_LEVEL and source.name in self.fed
        if not is_fed and (chip := self._chip(source)):
            if chip not in unit.chips:
                unit.chips.append(chip)
        elif name and (op is None or name in self.fed):
            key, kind = self.fed[source.name] if is_fed else (name, self._argument_type(name))
            self.units.setdefault(f"\0in {name}", Unit(key, kind, self._port_ref(), True))
            unit.sources[f"\0in {name}"] = ""

    def _argument_type(self, name: str) -> str:
        function = self.computation.function(self.function)
        position = self.computation.arguments(self.function).get(name)
        if position is None:
            return "input"
        facts = function.arg_attr.get(position)
        shapes = (
            facts.attr["_output_shapes"].list.shape
            if facts and "_output_shapes" in facts.attr
            else []
        )
        dtype = dtypes.dtype_name(function.signature.input_arg[position].type)
        return type_text(dtype, dtypes.shape_of(shapes[0])) if shapes else dtype

    def _chip(self, source: dataflow.Origin) -> Chip | None:
        graph, node = self.document.objects, source.captured
        if source.op is not None and source.op.op in VARIABLE_OPS and not graph.stored:
            node = self.document.tree.find(source.name)
        if node is not None and graph.has(node):
            info = graph.info(node)
            name = info.name.rpartition("/")[2].removesuffix(":0")
            if name in ("", "Variable"):
                name = self.document.tree.edge_name[node] or info.kind
            role = BoxRole.VARIABLE if info.kind == ObjectKind.VARIABLE else BoxRole.CONSTANT
            return Chip(
                f"{name} {shape_text(info.shape) if info.dtype else ''}", role, ObjectRef(node)
            )
        ref = OpRef(source.function, source.name)
        if source.op is not None and source.op.op in VARIABLE_OPS:
            return Chip(source.name.rpartition("/")[2], BoxRole.VARIABLE, ref)
        if source.op is not None and source.op.op == "Const" and "value" in source.op.attr:
            value = shorten(structure.literal(source.op.attr["value"].tensor), 22)
            return Chip(f"{source.name.rpartition('/')[2]} = {value}", BoxRole.CONSTANT, ref)
        return None


def op_flow(document: Document, subject: Subject, plumbing: bool = False) -> dict[str, Unit]:
    """By id: an op's name, or for a port something that no op can be called."""
    if not document.computation:
        return {}
    return _Flow(document, document.computation, subject).build(plumbing)
