"""Pick the steps of a flow that do real work, with the tensors between them, for a picture."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from savedmodel_explorer.analysis.browsing import naming, relations
from savedmodel_explorer.analysis.pictures.diagram import BoxLabel, BoxRole, StepIn
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import shape_text, shorten
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow, Flows
from savedmodel_explorer.model.flow.roles import Role
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.objects import structure
from savedmodel_explorer.model.objects.graph import ObjectKind
from savedmodel_explorer.model.ops.body import ABSENT, ARGUMENT
from savedmodel_explorer.model.ops.view import VARIABLE_OPS, Frame
from savedmodel_explorer.model.refs import TOP_LEVEL, ObjectRef, OpRef, Ref, SignatureRef
from savedmodel_explorer.schema import messages

_HANDING_ON = ("Identity", "ReadVariableOp")
_SILENT = (*_HANDING_ON, "NoOp", "Const", "DisableCopyOnRead", ARGUMENT, ABSENT, *VARIABLE_OPS)
"""The kinds of step that get no box of their own."""
OUTPUT = "\0out "
"""The start of the id of an output's unit."""
_INPUT = "\0in "
_METHOD = re.compile(r"(^|/)[^/]+(/trace_[0-9]+)?$")
"""Matches the method at the end of an object's path, such as "/__call__/trace_0"."""
_LONGEST_PREFIX = 1000
"""Past this length, deeper calls add no scope, so a long chain of calls makes no huge ids."""
_MOST_VALUE_CHARACTERS = 22


@dataclass(frozen=True)
class Subject:
    """What an op graph shows: a signature, a function, a function within a signature, or all."""

    function: str = TOP_LEVEL
    signature: str | None = None


@dataclass
class Unit:
    """One op or port of an op graph, before it is grouped into a scope."""

    name: str
    kind: str
    """The op type, or for a port its tensor type."""
    ref: Ref | None
    is_port: bool = False
    labels: list[BoxLabel] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    """The units that feed this one, each with its arrow's label: the type of what it sends."""


class _Units:
    """A builder of the units of one subject. With `plumbing`, the saver's ops are kept."""

    def __init__(self, document: Document, flows: Flows, subject: Subject, plumbing: bool) -> None:
        self._document, self._flows, self._subject = document, flows, subject
        key = subject.signature if subject.signature in document.signatures else None
        self._outer = None if key is None else flows.of_signature(key)
        """The flow of the subject's signature, if it has one."""
        self._flow: Flow | None = self._outer
        """The flow that is drawn, or None for the whole graph."""
        if subject.function != TOP_LEVEL:
            self._flow = flows.of_function(subject.function)
        self._prefixes: dict[Frame, str] = {}
        self.ids = self._assign_ids(self._steps(plumbing))
        self.units: dict[str, Unit] = {}

    def _steps(self, plumbing: bool) -> list[Step]:
        if flow := self._flow:
            return [step for step in flow.steps if not flow.is_input(step)]
        steps = self._flows.every_step
        roles = {} if plumbing else self._flows.whole_graph.roles
        return [step for step in steps if roles.get(step) != Role.SAVING]

    def _assign_ids(self, steps: list[Step]) -> dict[Step, str]:
        """Give each step that is drawn its path as an id, since boxes are grouped by path."""
        ids = {}
        seen = Counter[str]()
        for step in sorted(steps, key=lambda step: step.stored_order):
            if step.kind not in _SILENT and not step.inlined:
                path = self._prefix(step.op.frame) + step.op.name
                seen[path] += 1
                ids[step] = path if seen[path] == 1 else f"{path} ({seen[path]})"
        return ids

    def _prefix(self, innermost: Frame) -> str:
        """Return the scopes of the calls that lead to a frame, as the start of a path.

        A call that has no scope gets that of the object whose method it runs.
        """
        without_prefix = []
        frame = innermost
        while frame.caller and frame not in self._prefixes:
            without_prefix.append((frame, frame.caller))
            frame = frame.caller.frame
        for frame, call in reversed(without_prefix):
            call_scope, _, _ = call.name.rpartition("/")
            scope = call_scope or self._owner_path(frame.body.function)
            outer = self._prefixes.get(call.frame, "")
            # A method that calls another of the same object would otherwise give "block/block/".
            repeats_outer = outer.endswith(f"{scope}/")
            adds_scope = scope and not repeats_outer and len(outer) < _LONGEST_PREFIX
            self._prefixes[frame] = f"{outer}{scope}/" if adds_scope else outer
        return self._prefixes.get(innermost, "")

    def _owner_path(self, function: str) -> str:
        """Return the path of the object whose method a function is, or "" if there is none."""
        owners = relations.owners_of(self._document, function)
        # The tidy tree leaves out methods such as call_and_return_conditional_losses.
        path = _METHOD.sub("", self._document.raw_tree.path(owners[0])) if owners else ""
        # A signature hangs under "signatures", which is a mere table and no part of the model.
        return "" if path == "signatures" else path

    def build(self) -> dict[str, Unit]:
        for step, unit_id in self.ids.items():
            labels = list(_step_labels(step, unit_id))
            self.units[unit_id] = Unit(unit_id, step.kind, step.op.ref, labels=labels)
        for step, unit_id in jobs.each(self.ids.items()):
            for tensor in step.inputs:
                self._connect(tensor, self.units[unit_id])
        for position, (name, tensor) in enumerate(self._outputs()):
            kind = self._port_type(name, tensor, is_input=False)
            port = Unit(name, kind, self._port_ref(), is_port=True)
            self.units[f"{OUTPUT}{position}"] = port
            self._connect(tensor, port)
        return self.units

    def _outputs(self) -> list[tuple[str, Tensor]]:
        if self._flow is None:
            return []
        view, function = self._flows.view, self._subject.function
        names = list(self._flow.outputs)
        if function != TOP_LEVEL:
            trace = view.meta.object_graph_def.concrete_functions.get(function)
            # TensorFlow flattens a returned dict in the order of its sorted keys.
            keys = sorted(trace.output_signature.dict_value.fields) if trace else []
            stored = [result.name for result in view.body(function).stored.signature.output_arg]
            names = keys if len(keys) == len(stored) else stored
        return list(zip(names, self._flow.outputs.values(), strict=True))

    def _port_ref(self) -> Ref | None:
        return SignatureRef(self._outer.entry.key) if self._outer else None

    def _port_type(self, key: str, tensor: Tensor, is_input: bool) -> str:
        if self._outer and self._flow is self._outer:
            signature = self._document.signatures[self._outer.entry.key]
            ports = signature.inputs if is_input else signature.outputs
            if port := ports.get(key):
                return port.type_text
        return self._flows.types.of(tensor).text

    def _skip_copies(self, tensor: Tensor) -> Tensor:
        """Follow a tensor back through the steps that only hand it on, but not past an input."""
        # In a damaged graph, the copies can form a cycle.
        seen = set()
        step = tensor.step
        while step.kind in _HANDING_ON and step.inputs and step not in seen:
            if self._flow and self._flow.is_input(step):
                break
            seen.add(step)
            tensor = step.inputs[0]
            step = tensor.step
        return tensor

    def _connect(self, tensor: Tensor, unit: Unit) -> None:
        """Show a unit's input as an arrow from another unit, as a label, or as an input port."""
        source = self._skip_copies(tensor)
        key = self._flow.input_keys.get(source) if self._flow else None
        if source.step in self.ids:
            unit.sources.setdefault(self.ids[source.step], self._flows.types.of(tensor).text)
        elif label := self._value_label(source):
            if label not in unit.labels:
                unit.labels.append(label)
        elif key is not None:
            kind = self._port_type(key, source, is_input=True)
            port = Unit(key, kind, self._port_ref(), is_port=True)
            self.units.setdefault(_INPUT + key, port)
            unit.sources[_INPUT + key] = ""  # The port itself shows the type.

    def _stored_behind(self, tensor: Tensor) -> Step | None:
        """Return the variable or constant that a tensor is, even if a loop was handed it."""
        # A signature's input is drawn as a port, even where a variable or a constant is fed.
        if self._outer and self._flow is self._outer and tensor in self._outer.input_keys:
            return None
        is_passed_in = tensor.step.kind == ARGUMENT and tensor.step.capture is None
        if not is_passed_in or not self._outer:
            return tensor.step
        # The signature's flow shows what the callers pass. Several sources give no one label.
        steps = (step for step, _ in self._outer.trace_back(tensor))
        made = [step for step in steps if step.kind not in (ARGUMENT, *_HANDING_ON)]
        return made[0] if len(made) == 1 else None

    def _value_label(self, tensor: Tensor) -> BoxLabel | None:
        """Return the label of the variable or constant that a tensor is, or else None."""
        if (source := self._stored_behind(tensor)) is None:
            return None
        graph = self._document.objects
        tree = self._document.tree
        node = source.capture
        # Without a stored object graph, the tree is made from the names of the ops.
        if source.kind in VARIABLE_OPS and not graph.stored:
            node = tree.find(source.op.name)
        if node is not None and graph.has(node):
            info = graph.info(node)
            name = _last_part(info.name).removesuffix(":0")
            # "Variable" is what TensorFlow calls a variable that was given no name.
            if name in ("", "Variable"):
                name = tree.edge_name[node] or info.kind
            role = BoxRole.VARIABLE if info.kind == ObjectKind.VARIABLE else BoxRole.CONSTANT
            text = f"{name} {shape_text(info.shape) if info.dtype else ''}"
            return BoxLabel(text, role, ObjectRef(node))
        name = _last_part(source.op.name)
        if source.kind in VARIABLE_OPS:
            return BoxLabel(name, BoxRole.VARIABLE, source.op.ref)
        value = source.attribute("value") if source.kind == "Const" else None
        if isinstance(value, messages.TensorProto):
            text = f"{name} = {shorten(structure.literal(value), _MOST_VALUE_CHARACTERS)}"
            return BoxLabel(text, BoxRole.CONSTANT, source.op.ref)
        return None


def _last_part(path: str) -> str:
    return path.rpartition("/")[2]


def _step_labels(step: Step, unit_id: str) -> Iterator[BoxLabel]:
    """Yield a link to each function that a step calls."""
    if not (callees := step.op.callees):
        return
    attributes = step.op.node.attr.items()
    # An attribute such as then_branch tells a function's role, but a plain call's `f` does not.
    roles = {value.func.name: f"{name}: " for name, value in attributes if name != "f"}
    for function in callees:
        text = roles.get(function, "") + naming.function_title(function)
        yield BoxLabel(text, BoxRole.CALL, StepIn(unit_id, function))


def op_flow(document: Document, subject: Subject, plumbing: bool = False) -> dict[str, Unit]:
    """Return the units by id. An op's id is its path, and a port's starts with a NUL character."""
    return _Units(document, document.flows, subject, plumbing).build() if document.flows else {}


def find_op(document: Document, ref: OpRef) -> tuple[Subject, str | None]:
    """Return the picture that shows an op best, and the id of the op's unit in it."""
    flows, served = document.flows, document.served
    op = flows.view.op(ref) if flows and served else None
    if not flows or not served or not op:
        return Subject(ref.function), ref.name
    key = served.first_run(op)
    # A run can also be an internal one, such as the init op's, which is no picture's subject.
    if not any(signature.key == key for signature in document.public_signatures):
        key = None
    # An inlined call has no box, so its function is shown, with no unit in focus.
    if inner := flows.inliner.step(op).inlined:
        return Subject(inner.body.function), None
    subjects = [Subject(ref.function, key)]
    if key is not None:
        # The signature's own picture is best, but it lacks the ops of branches and loop bodies.
        subjects.insert(0, Subject(TOP_LEVEL, key))
    for subject in subjects:
        ids = _Units(document, flows, subject, plumbing=True).ids
        if found := next((ids[step] for step in ids if step.op.ref == ref), None):
            return subject, found
    # The op has no box of its own, as with a constant.
    subject = Subject(TOP_LEVEL, key) if key else Subject(ref.function)
    return subject, ref.name
