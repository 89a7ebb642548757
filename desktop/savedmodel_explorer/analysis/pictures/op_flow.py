"""This module finds the ops that do real work, and the tensors between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.browsing import naming, relations
from savedmodel_explorer.analysis.pictures.diagram import BoxRole, Chip, StepIn
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects import structure
from savedmodel_explorer.model.objects.graph import ObjectKind
from savedmodel_explorer.model.ops.body import ARGUMENT
from savedmodel_explorer.model.ops.inference import Types
from savedmodel_explorer.model.ops.view import CALL_OPS, VARIABLE_OPS, Op, OpsView, Wire, results_of
from savedmodel_explorer.model.refs import TOP_LEVEL, ObjectRef, OpRef, Ref, SignatureRef
from savedmodel_explorer.text import shape_text, shorten

_SILENT = ("Identity", "ReadVariableOp", "NoOp", "Const", "DisableCopyOnRead", *VARIABLE_OPS)
OUTPUT = "\0out "
"""Starts the id of an output's unit."""
_PLUMBING_SCOPE = re.compile(
    r"(^|/)(save(_[0-9]+)?/|Initializer/|IsInitialized/|report_uninit|saver_filename)"
)


@dataclass(frozen=True)
class Subject:
    """An op graph shows one of these."""

    function: str = TOP_LEVEL
    signature: str | None = None
    calls: tuple[OpRef, ...] = ()
    """The calls by which the function was reached, which say what its arguments are."""


@dataclass
class Unit:
    name: str
    kind: str
    """It is an op type, or for a port its tensor type."""
    ref: Ref | None
    is_port: bool = False
    chips: list[Chip] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    """The units that feed this one, each with the type of what it sends."""


def _ops_of(document: Document, view: OpsView, subject: Subject) -> list[Op]:
    frame = view.frame_after(subject.calls, subject.function)
    if subject.function == TOP_LEVEL and (reach := document.reach_of(subject.signature or "")):
        return list(reach.ops_in(TOP_LEVEL))
    return [Op(frame, position) for position in frame.body.op_positions]


def past_wrappers(document: Document, subject: Subject) -> Subject:
    """Follow functions that only call another."""
    while (view := document.ops) and len(subject.calls) < 32:
        ops = _ops_of(document, view, subject)
        # An op without inputs, such as a placeholder or a table, only supplies the call.
        working = [op for op in ops if op.kind not in _SILENT and (op.inputs or op.callees)]
        if len(working) != 1 or not (inner := view.inlined(working[0])):
            break
        subject = Subject(inner.body.function, subject.signature, (*subject.calls, working[0].ref))
    return subject


def subject_around(document: Document, op: OpRef) -> Subject:
    chains = relations.call_chains(document, op, most=1)
    if not chains or chains[0].entry not in document.signatures:
        return Subject(op.function)
    return Subject(op.function, chains[0].entry, tuple(chains[0].calls))


class _Flow:
    def __init__(self, document: Document, view: OpsView, subject: Subject) -> None:
        self.document, self.view, self.subject = document, view, subject
        self.frame, self.types = view.frame_after(subject.calls, subject.function), Types(view)
        self.signature = document.signatures.get(subject.signature or "")
        self.fed = {
            view.wire(name): (key, port.type_text)
            for key, port in (self.signature.inputs.items() if self.signature else ())
            for name in port.tensor_names
        }
        self.units: dict[str, Unit] = {}

    def build(self, plumbing: bool) -> dict[str, Unit]:
        ops = _ops_of(self.document, self.view, self.subject)
        if self.subject.function == TOP_LEVEL and not plumbing and not self.signature:
            ops = self._without_plumbing(ops)
        working = [op for op in ops if op.kind not in _SILENT and Wire(op) not in self.fed]
        for op in working:
            kind = _called_object(self.document, op) or op.kind
            self.units[op.name] = Unit(op.name, kind, op.ref, chips=list(_step_chips(op)))
        for op in jobs.each(working):
            for wire in op.inputs:
                self._connect(wire, self.units[op.name])
        for position, (name, wire) in enumerate(self._outputs()):
            named = self.signature.outputs.get(name) if self.signature else None
            kind = named.type_text if named else self.types.of(wire).text
            port = self.units[f"{OUTPUT}{position}"] = Unit(name, kind, self._port_ref(), True)
            self._connect(wire, port)
        return self.units

    def _without_plumbing(self, ops: list[Op]) -> list[Op]:
        saver = self.view.meta.saver_def
        ends = (self.view.wire(name) for name in (saver.restore_op_name, saver.save_tensor_name))
        hidden = {step.op for wire in ends for step in self.view.trail(wire, calls=False)}
        return [
            op
            for op in ops
            if op not in hidden and not _PLUMBING_SCOPE.search(op.name)
            if not (op.kind.startswith("Assign") and op.name.endswith("/Assign"))
        ]

    def _port_ref(self) -> Ref | None:
        return SignatureRef(self.signature.key) if self.signature else None

    def _outputs(self) -> list[tuple[str, Wire]]:
        ports = self.signature.outputs.items() if self.signature else ()
        fetched = [(key, self.view.wire(name)) for key, port in ports for name in port.tensor_names]
        if self.subject.function == TOP_LEVEL:
            return fetched
        # The signature's names for the results are followed down through the wrappers.
        keys = {step: key for key, wire in reversed(fetched) for step in self.view.trail(wire)}
        results = zip(
            self.frame.body.stored.signature.output_arg, results_of(self.frame), strict=True
        )
        trace = self.view.meta.object_graph_def.concrete_functions.get(self.subject.function)
        named = sorted(trace.output_signature.dict_value.fields) if trace else []
        if len(named) == len(self.frame.body.results):
            keys = dict(zip(results_of(self.frame), named, strict=True)) | keys
        return [(keys.get(wire, result.name), wire) for result, wire in results]

    def _connect(self, wire: Wire, unit: Unit) -> None:
        wire = self.view.maker(wire, self.fed)
        name = wire.op.name
        if name in self.units:
            unit.sources.setdefault(name, self.types.of(wire).text)
            return
        source = self.view.source(wire, self.fed)
        if source not in self.fed and (chip := self._chip(wire, source.op)):
            if chip not in unit.chips:
                unit.chips.append(chip)
        elif wire.op.kind == ARGUMENT or wire in self.fed:
            key, kind = self.fed.get(source) or (name, self.types.of(wire).text)
            self.units.setdefault(f"\0in {name}", Unit(key, kind, self._port_ref(), True))
            unit.sources[f"\0in {name}"] = ""

    def _chip(self, wire: Wire, source: Op) -> Chip | None:
        graph, node = self.document.objects, self.view.captured(wire)
        if source.kind in VARIABLE_OPS and not graph.stored:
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
        name = source.name.rpartition("/")[2]
        if source.kind in VARIABLE_OPS:
            return Chip(name, BoxRole.VARIABLE, source.ref)
        if source.kind == "Const" and (value := self.view.constant(Wire(source))) is not None:
            text = f"{name} = {shorten(structure.literal(value), 22)}"
            return Chip(text, BoxRole.CONSTANT, source.ref)
        return None


def _called_object(document: Document, op: Op) -> str:
    """A call is titled by the object whose method it runs, such as blocks/0."""
    owners = (
        relations.owners_of(document, op.callees[0]) if op.kind in CALL_OPS and op.callees else ()
    )
    method = document.raw_tree.path(owners[0]) if owners else ""
    return re.sub(r"/(__call__|call_and_return_\w+)(/trace_[0-9]+)?$", "", method)


def _step_chips(op: Op) -> Iterator[Chip]:
    if not (callees := op.callees):
        return
    roles = {value.func.name: f"{name}: " for name, value in op.node.attr.items() if name != "f"}
    for function in callees:
        text = roles.get(function, "") + naming.function_title(function)
        yield Chip(text, BoxRole.CALL, StepIn(op.ref, function))


def op_flow(document: Document, subject: Subject, plumbing: bool = False) -> dict[str, Unit]:
    """The id is an op's name, or for a port something that no op can be called."""
    return _Flow(document, document.ops, subject).build(plumbing) if document.ops else {}
