"""Compute a flow: restore what it reads, fill its tables, and run its steps."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

import numpy as np

from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.formats.tensor import Tensor as StoredTensor
from savedmodel_explorer.formats.tensor import object_array
from savedmodel_explorer.inference.binding import Bound, bind, obstacles_in, value_of
from savedmodel_explorer.inference.declaring import Unsupported, Value, require
from savedmodel_explorer.inference.failures import cannot_predict, failure_in
from savedmodel_explorer.inference.kernels.resources import Stored, Variable
from savedmodel_explorer.inference.kernels.table import State
from savedmodel_explorer.inference.program import ROUTING_OPS, Program, Watcher
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.step import Step, Tensor, past_copies
from savedmodel_explorer.model.objects.graph import ObjectKind
from savedmodel_explorer.model.ops import saver
from savedmodel_explorer.model.ops.body import ARGUMENT
from savedmodel_explorer.model.ops.origins import resource_name
from savedmodel_explorer.model.ops.view import (
    BRANCH_OPS,
    LOOP_OPS,
    TABLE_OPS,
    VARIABLE_OPS,
    OpOutput,
)
from savedmodel_explorer.model.walks import sources_first

_FILLING_OPS = ("Assign", "LookupTableImport", "LookupTableInsert", "InitializeTable")


def _resource_of(step: Step) -> str | None:
    if step.kind in VARIABLE_OPS or TABLE_OPS.fullmatch(step.kind):
        return resource_name(step.op)
    return None


def _cut_slice(values: Value, spec: bytes) -> Value:
    """Cut out a part of a variable. The text is the whole shape, then start,length or - by axis."""
    parts = spec.split()[-1].split(b":")
    ends = (None if part == b"-" else tuple(map(int, part.split(b","))) for part in parts)
    return values[tuple(slice(None) if end is None else slice(end[0], sum(end)) for end in ends)]


class GraphEngine:
    """An interpreter for one flow, which reads stored values when they are first needed."""

    def __init__(self, document: Document, flow: Flow) -> None:
        self._document, self._flow, self._inliner = document, flow, flow.inliner
        self._view = flow.inliner.view
        self._bound: dict[Step, Bound] = {}
        self._functions: dict[str, Program] = {}
        self._read = cache(self._read_stored)
        self._assets = {
            self._inliner.tensor(self._view.output_named(asset.tensor_name)): (
                b"asset %d" % number,
                asset.path,
            )
            for number, asset in enumerate(document.assets)
            if asset.path
        }
        self._loading = self._loading_steps()
        results = list(flow.outputs.values())
        self._captures = [s for s in flow.steps if s.kind == ARGUMENT and not flow.is_input(s)]
        fed = [*flow.inputs.values(), *map(Tensor, self._captures)]
        self._main = Program(flow.steps, fed, results, self._compute)

    def _with_functions(self, steps: Sequence[Step]) -> list[Step]:
        """List the steps together with those of the functions that they run."""
        every = list(steps)
        seen = set()
        for step in every:
            if not self._is_call(step):
                continue
            for name in step.op.callees:
                if name not in seen:
                    seen.add(name)
                    every += self._flow.steps_of(name)
        return every

    def _is_call(self, step: Step) -> bool:
        return not step.inlined and self._view.runs_in_place(step.kind)

    def _loading_steps(self) -> list[list[Step]]:
        """Pick what the restore op and the init op do for the resources that this flow uses."""
        meta, inliner = self._view.meta, self._inliner
        needed = set(map(_resource_of, self._flow.every_step)) - {None}
        restore = meta.saver_def.restore_op_name if self._document.tensors else ""
        phases = [[saver.init_op(meta), *saver.default_initializers(meta)], [restore]]
        fed = {step for step, _ in self._assets}
        chosen: list[list[Step]] = []
        if not needed:
            return chosen
        # What the init op reads must be restored too, so it is gone through first.
        for names in phases:
            ends = [inliner.step(self._view.output_named(name).op) for name in names if name]
            fillers = [
                step
                for step in inliner.upstream(ends, fed=fed, controls=True)
                if step.kind.startswith(_FILLING_OPS) or self._is_call(step)
            ]
            roots: list[Step] = []
            steps: list[Step] = []
            while True:
                more = [step for step in fillers if self._fills(step, needed)]
                if len(more) <= len(roots):
                    break
                roots = more
                steps = self._data_sources(roots, fed)
                needed |= set(map(_resource_of, steps)) - {None}
            chosen.insert(0, steps)
        return chosen

    def _fills(self, step: Step, resources: set[str | None]) -> bool:
        handles = step.inputs if self._is_call(step) else step.inputs[:1]
        return any(_resource_of(past_copies(handle).step) in resources for handle in handles)

    def _data_sources(self, roots: list[Step], fed: set[Step]) -> list[Step]:
        """List what the roots compute from. A restore needs only its keys, and not its file."""

        def sources_of(step: Step) -> list[Step]:
            if step in fed:
                return []
            inputs = step.inputs[1:] if step.kind in saver.RESTORE_OPS else step.inputs
            return [source for source, _ in inputs]

        return sources_first(roots, sources_of)

    def obstacles(self) -> Iterator[str]:
        """Name all that keeps the flow from being computed, before any work starts."""
        loading = [step for steps in self._loading for step in steps]
        own = set(loading) - set(self._flow.every_step)
        fed = {step for step, _ in (*self._flow.inputs.values(), *self._assets)}
        for step in jobs.each(self._with_functions([*self._flow.steps, *loading])):
            is_routed = step.kind in ROUTING_OPS or step.kind == ARGUMENT or step in fed
            is_restore = step.kind in saver.RESTORE_OPS and step in own
            if not (is_routed or is_restore or self._view.runs_in_place(step.kind)):
                yield from obstacles_in(step)

    def _read_stored(self, key: str, spec: bytes = b"") -> Value:
        tensors: Mapping[str, StoredTensor] = self._document.tensors or {}
        require(key in tensors, f"the checkpoint has no value {key}")
        if tensors[key].dtype == "variant":
            raise Unsupported("a stored value of the type variant")
        return _cut_slice(self._read(key), spec) if spec else tensors[key].array()

    def _restored(self, step: Step, inputs: Sequence[Value]) -> list[Stored]:
        keys = np.ravel(inputs[1]).tolist()
        specs = np.ravel(inputs[2]).tolist() if len(inputs) > 2 else [b""]
        names = (key.decode(errors="surrogateescape") for key in keys)
        return [
            Stored(partial(self._read, name, spec)) for name, spec in zip(names, specs, strict=True)
        ]

    def _compute(self, step: Step, inputs: Sequence[Value], state: State) -> Sequence[Value]:
        bound = self._bound.get(step)
        if bound is None:
            bound = self._bound[step] = self._bind(step)
        return bound(inputs, state)

    def _bind(self, step: Step) -> Bound:
        if step.inlined:
            return lambda inputs, state: ()
        if step.kind in LOOP_OPS:
            return partial(self._loop, step.attribute("cond"), step.attribute("body"))
        if step.kind in BRANCH_OPS:
            names = step.attribute("branches") or [
                step.attribute(f"{n}_branch") for n in ("else", "then")
            ]
            return partial(self._branch, names, step.kind.endswith("If"))
        if self._view.is_plain_call(step.kind):
            return partial(self._call, step.op.callees[0])
        return bind(step)

    def _call(self, name: str, inputs: Sequence[Value], state: State) -> Sequence[Value]:
        ends = self._inliner.function(name)
        arguments = [Tensor(step) for step in ends.arguments]
        if name not in self._functions:
            self._functions[name] = Program(
                self._flow.steps_of(name), arguments, ends.results, self._compute
            )
        feeds = dict(zip(arguments, map(value_of, inputs), strict=True))
        return self._functions[name].run(feeds, state)

    def _branch(
        self, names: list[str], is_if: bool, inputs: Sequence[Value], state: State
    ) -> Sequence[Value]:
        choice = value_of(inputs[0])
        index = int(_is_true(choice)) if is_if else int(choice)
        return self._call(names[index if 0 <= index < len(names) else -1], inputs[1:], state)

    def _loop(
        self, condition: str, body: str, inputs: Sequence[Value], state: State
    ) -> Sequence[Value]:
        while _is_true(self._call(condition, inputs, state)[0]):
            jobs.step()
            inputs = self._call(body, inputs, state)
        return inputs

    def _load(self, state: State) -> None:
        known: dict[Step, Sequence[Value]] = {}
        for (step, _), (key, path) in self._assets.items():
            state.assets[key] = path
            known[step] = [object_array([key]).reshape(())]
        for step in jobs.each(step for steps in self._loading for step in steps):
            if step in known and step.kind != "ReadVariableOp":
                continue
            try:
                inputs = [
                    known[source][output] if source in known else None
                    for source, output in step.inputs
                ]
                is_restore = step.kind in saver.RESTORE_OPS
                known[step] = (
                    self._restored(step, inputs)
                    if is_restore
                    else self._compute(step, inputs, state)
                )
            except Exception as error:
                raise failure_in(f"loading {step.path} ({step.kind})", error) from None

    def stored_resources(self) -> dict[str, Value]:
        """Return the variables and tables of the flow by name, as they are once it is loaded."""
        state = State()
        self._load(state)
        return state.resources

    def _captured(self, argument: Step, state: State) -> Value:
        """Find what a saved method has captured. A signature passes such things itself."""
        graph = self._document.objects
        node = self._view.capture_of(argument.op)
        if node is not None and graph.info(node).kind == ObjectKind.VARIABLE and graph.keys(node):
            held = Stored(partial(self._read, graph.keys(node)[0]))
            return state.resources.setdefault(f"node {node}", Variable(graph.info(node).name, held))
        constant = self._view.constant(OpOutput(argument.op))
        if constant is not None:
            return ProtoTensor("a constant", constant).array()
        raise cannot_predict(
            ["a method that has captured a table or an asset, and has no signature"]
        )

    def run(
        self, feeds: Mapping[str, Value], state: State, watch: Watcher | None = None
    ) -> dict[str, Value]:
        """Return the outputs by key. Each call starts from the stored state."""
        self._load(state)
        fed = {self._flow.inputs[key]: value for key, value in feeds.items()}
        fed |= {Tensor(step): self._captured(step, state) for step in self._captures}
        jobs.begin("Computing", self._main.length)

        def count(step: Step, outputs: Sequence[Value]) -> None:
            jobs.step(1)
            if watch:
                watch(step, outputs)

        try:
            results = [value_of(value) for value in self._main.run(fed, state, count)]
        except (ValueError, Unsupported) as error:
            raise failure_in("the outputs", error) from None
        return dict(zip(self._flow.outputs, results, strict=True))


def _is_true(condition: Value) -> bool:
    return bool(condition.item() if condition.ndim == 0 else condition.size)
