"""Compute a flow: restore what it reads, fill its tables, and run its steps."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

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
from savedmodel_explorer.model.ops.origins import ambiguous_variables, resource_name
from savedmodel_explorer.model.ops.view import (
    BRANCH_OPS,
    LOOP_OPS,
    TABLE_OPS,
    VARIABLE_OPS,
    OpOutput,
)
from savedmodel_explorer.model.walks import sources_first

_FILLING_OPS = ("Assign", "LookupTableImport", "LookupTableInsert", "InitializeTable")
"""The prefixes of the ops that put values into a variable or a table."""


def _resource_of(step: Step) -> str | None:
    if step.kind in VARIABLE_OPS or TABLE_OPS.fullmatch(step.kind):
        return resource_name(step.op)
    return None


def _cut_slice(values: Value, spec: bytes) -> Value:
    """Cut out the part of a variable that a restore op's slice spec names.

    The spec is the whole shape, then "start,length" or "-" for each axis, as in "4 6 0,2:-".
    """
    slices = []
    for extent in spec.split()[-1].split(b":"):
        if extent == b"-":
            slices.append(slice(None))
        else:
            start, length = map(int, extent.split(b","))
            slices.append(slice(start, start + length))
    return values[tuple(slices)]


class GraphEngine:
    """An interpreter for one flow, which reads stored values when they are first needed."""

    def __init__(self, document: Document, flow: Flow) -> None:
        self._document, self._flow, self._inliner = document, flow, flow.inliner
        self._view = flow.inliner.view
        self._bound: dict[Step, Bound] = {}
        self._functions: dict[str, Program] = {}
        self._read = cache(self._read_stored)
        self._assets: dict[Tensor, tuple[bytes, Path]] = {}
        """For each asset's tensor, the key that it is fed in place of a path, and the real path.

        Kernels look a file up by its key, so a graph can read no file but the model's assets.
        """
        for number, asset in enumerate(document.assets):
            if asset.path:
                tensor = self._inliner.tensor(self._view.output_named(asset.tensor_name))
                self._assets[tensor] = b"asset %d" % number, asset.path
        self._loading = self._loading_steps()
        results = list(flow.outputs.values())
        self._captures = [
            step for step in flow.steps if step.kind == ARGUMENT and not flow.is_input(step)
        ]
        fed = [*flow.inputs.values(), *map(Tensor, self._captures)]
        self._main = Program(flow.steps, fed, results, self._compute)

    def _with_functions(self, steps: Sequence[Step]) -> list[Step]:
        """List the steps together with those of the functions that they run."""
        every = []
        seen = set()
        pending = deque(steps)
        while pending:
            step = pending.popleft()
            every.append(step)
            if not self._is_call(step):
                continue
            for name in step.op.callees:
                if name not in seen:
                    seen.add(name)
                    pending.extend(self._flow.steps_of(name))
        return every

    def _is_call(self, step: Step) -> bool:
        """Say whether a step is a branch, a loop, or a call that was not inlined."""
        return not step.inlined and self._view.runs_in_place(step.kind)

    def _loading_steps(self) -> list[Step]:
        """Pick what the restore op and the init op do for the resources that this flow uses."""
        meta, inliner = self._view.meta, self._inliner
        needed = set(map(_resource_of, self._flow.every_step)) - {None}
        restore = meta.saver_def.restore_op_name if self._document.tensors else ""
        init_ops = [saver.init_op(meta), *saver.default_initializers(meta)]
        fed = {step for step, _ in self._assets}
        if not needed:
            return []

        def steps_for(op_names: Sequence[str | None]) -> list[Step]:
            ends = [inliner.step(self._view.output_named(name).op) for name in op_names if name]
            return self._steps_that_fill(needed, ends, fed)

        # What the init op reads must be restored too, so its steps are picked first.
        init_steps = steps_for(init_ops)
        restore_steps = steps_for([restore])
        return restore_steps + init_steps

    def _steps_that_fill(
        self, needed: set[str | None], ends: list[Step], fed: set[Step]
    ) -> list[Step]:
        """List the steps upstream of `ends` that fill the needed resources, sources first.

        Any other resource that those steps read is added to `needed`, and is filled too.
        """
        fillers = [
            step
            for step in self._inliner.upstream(ends, fed=fed, controls=True)
            if step.kind.startswith(_FILLING_OPS) or self._is_call(step)
        ]
        roots: list[Step] = []
        steps: list[Step] = []
        while True:
            needed_fillers = [step for step in fillers if self._fills(step, needed)]
            # `needed` only grows, so the search is over once a round finds no more fillers.
            if len(needed_fillers) <= len(roots):
                return steps
            roots = needed_fillers
            steps = self._data_sources(roots, fed)
            needed.update(set(map(_resource_of, steps)) - {None})

    def _fills(self, step: Step, resources: set[str | None]) -> bool:
        # A filling op takes its resource first, and a call may take one anywhere.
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
        only_for_loading = set(self._loading) - set(self._flow.every_step)
        fed = {step for step, _ in (*self._flow.inputs.values(), *self._assets)}
        for step in jobs.each(self._with_functions([*self._flow.steps, *self._loading])):
            needs_no_kernel = step.kind in ROUTING_OPS or step.kind == ARGUMENT or step in fed
            # Only `_load` can run a restore op. In the flow itself, it is an op with no kernel.
            is_restore = step.kind in saver.RESTORE_OPS and step in only_for_loading
            if not (needs_no_kernel or is_restore or self._view.runs_in_place(step.kind)):
                yield from obstacles_in(step)
        # Values are kept by name, so one variable would get another's.
        used = set(map(_resource_of, self._flow.every_step))
        for name in sorted(ambiguous_variables(self._view)):
            if name in used:
                yield f"several variables that go by the name {name}"

    def _read_stored(self, key: str, spec: bytes = b"") -> Value:
        tensors: Mapping[str, StoredTensor] = self._document.tensors or {}
        require(key in tensors, f"the checkpoint has no value {key}")
        if tensors[key].dtype == "variant":
            raise Unsupported("a stored value of the type variant")
        # Going through the cached `_read` lets all slices of a key share one read.
        return _cut_slice(self._read(key), spec) if spec else tensors[key].array()

    def _restored_values(self, step: Step, inputs: Sequence[Value]) -> list[Stored]:
        """Return the outputs of a restore op, whose inputs are a path, keys and slice specs."""
        keys = np.ravel(inputs[1]).tolist()
        # The oldest restore op takes one key and no slice spec. An empty spec means the whole.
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
            # The callee's own steps are in the flow, and they do the work.
            return lambda inputs, state: ()
        if step.kind in LOOP_OPS:
            return partial(self._loop, step.attribute("cond"), step.attribute("body"))
        if step.kind in BRANCH_OPS:
            names = step.attribute("branches") or [
                step.attribute("else_branch"),
                step.attribute("then_branch"),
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
        """Run one branch of an If, whose `names` are else and then, or of a Case."""
        choice = value_of(inputs[0])
        if is_if:
            choice = 1 if _is_true(choice) else 0
        index = int(choice)
        # A Case runs its last branch for an index that is out of range.
        name = names[index] if 0 <= index < len(names) else names[-1]
        return self._call(name, inputs[1:], state)

    def _loop(
        self, condition: str, body: str, inputs: Sequence[Value], state: State
    ) -> Sequence[Value]:
        while _is_true(self._call(condition, inputs, state)[0]):
            jobs.step()
            inputs = self._call(body, inputs, state)
        return inputs

    def _load(self, state: State) -> None:
        """Run the loading steps, which put the variables and the tables into `state`."""
        known: dict[Step, Sequence[Value]] = {}
        for (step, _), (key, path) in self._assets.items():
            state.assets[key] = path
            known[step] = [object_array([key]).reshape(())]
        for step in jobs.each(self._loading):
            # The restore op and the init op may share steps, which run once. A variable is read
            # again, since it may have been assigned in between.
            if step in known and step.kind != "ReadVariableOp":
                continue
            try:
                # The file path of a restore op is never computed, so None stands in for it.
                inputs = [
                    known[source][output] if source in known else None
                    for source, output in step.inputs
                ]
                if step.kind in saver.RESTORE_OPS:
                    known[step] = self._restored_values(step, inputs)
                else:
                    known[step] = self._compute(step, inputs, state)
            except Exception as error:
                raise failure_in(f"loading {step.path} ({step.kind})", error) from None

    def stored_resources(self) -> dict[str, Value]:
        """Return the variables and tables of the flow by name, as they are once it is loaded."""
        state = State()
        self._load(state)
        return state.resources

    def _captured_value(self, argument: Step, state: State) -> Value:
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
        fed |= {Tensor(step): self._captured_value(step, state) for step in self._captures}
        jobs.begin("Computing", self._main.length)

        def on_step_done(step: Step, outputs: Sequence[Value]) -> None:
            jobs.step(1)
            if watch:
                watch(step, outputs)

        try:
            results = [value_of(value) for value in self._main.run(fed, state, on_step_done)]
        except (ValueError, Unsupported) as error:
            # A step words its own failure. These come from an output that is dead or unreadable.
            raise failure_in("the outputs", error) from None
        return dict(zip(self._flow.outputs, results, strict=True))


def _is_true(condition: Value) -> bool:
    """Judge a condition as TensorFlow does: a scalar by its value, any other by being non-empty."""
    return bool(condition.item() if condition.ndim == 0 else condition.size)
