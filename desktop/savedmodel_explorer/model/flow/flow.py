"""A flow is all that one entry point computes. Each is built once, from shared steps."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model.flow.inlining import Inliner
from savedmodel_explorer.model.flow.roles import BareGraph, readers_of
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.flow.types import Types
from savedmodel_explorer.model.ops.body import ARGUMENT
from savedmodel_explorer.model.ops.origins import handed_on
from savedmodel_explorer.model.ops.view import LOOP_OPS, Op, OpOutput, OpsView, results_of
from savedmodel_explorer.model.signatures import Port, Signature
from savedmodel_explorer.model.walks import breadth_first


@dataclass(frozen=True)
class EntryPoint:
    """A way to call a graph, with the stored tensors that a caller feeds and fetches."""

    key: str
    """The entry point's name, which is empty for a bare graph and for `Flows.served`."""
    inputs: dict[str, OpOutput]
    outputs: dict[str, OpOutput]


class Flow:
    """The steps between the inputs and the outputs of one entry point, with their types."""

    def __init__(self, inliner: Inliner, types: Types, entry: EntryPoint) -> None:
        self.inliner = inliner
        self.types = types
        self.entry = entry
        self.controls: list[Step] = []
        """The steps that the outputs wait for."""
        self.inputs = {key: inliner.tensor(op_output) for key, op_output in entry.inputs.items()}
        self.outputs = {
            key: inliner.tensor(op_output, self.controls)
            for key, op_output in entry.outputs.items()
        }
        self.input_keys = {tensor: key for key, tensor in self.inputs.items()}
        self._input_steps = {step for step, _ in self.inputs.values()}

    def types_for(self, sizes: Mapping[str, Shape]) -> Types:
        """Return the types that follow if the inputs have these shapes."""
        return Types(self.inliner, {self.inputs[key]: shape for key, shape in sizes.items()})

    @once
    def steps(self) -> list[Step]:
        """List all that runs, each after its inputs, except where a loop closes."""
        roots = [*(step for step, _ in self.outputs.values()), *self.controls]
        return self.inliner.upstream(roots, fed=self._input_steps, controls=True)

    @once
    def forward(self) -> list[Step]:
        """List the steps whose values reach an output, sources first."""
        roots = (step for step, _ in self.outputs.values())
        return self.inliner.upstream(roots, fed=self._input_steps)

    def is_input(self, step: Step) -> bool:
        return step in self._input_steps

    @once
    def fed(self) -> set[Step]:
        """Return the forward steps that depend on an input, and the inputs themselves."""
        readers = readers_of(step for step in self.forward if not self.is_input(step))
        return set(breadth_first(self._input_steps, lambda step: readers.get(step, ())))

    @once
    def callers(self) -> dict[str, list[Step]]:
        """For each function that runs as a branch, a loop or a kept call, list what runs it."""
        callers: dict[str, list[Step]] = {}
        pending = [self.steps]
        while pending:
            for step in pending.pop():
                if step.inlined:
                    continue
                for function in step.op.callees:
                    if function not in callers:
                        pending.append(self.steps_of(function))
                    callers.setdefault(function, []).append(step)
        return callers

    def steps_of(self, function: str) -> list[Step]:
        """List all that runs in a branch, a loop body or a kept call, sources first."""
        ends = self.inliner.function(function)
        roots = [*(step for step, _ in ends.results), *ends.controls]
        return self.inliner.upstream(roots, controls=True)

    @once
    def every_step(self) -> list[Step]:
        """List the steps together with those in the functions that they run, each once."""
        return [*self.steps, *(step for name in self.callers for step in self.steps_of(name))]

    def passed(self, argument: Step) -> Iterator[Tensor]:
        """Yield the tensors that an argument of a branch, a loop or a kept call can be given."""
        function = argument.op.frame.body.function
        position = argument.op.position
        for caller in self.callers.get(function, ()):
            index = self.inliner.view.input_for(caller.op, argument.op)
            if index is not None and index < len(caller.inputs):
                yield caller.inputs[index]
            # From the second iteration on, the argument is what the loop's body returned.
            if caller.kind in LOOP_OPS:
                body = self.inliner.function(str(caller.attribute("body")))
                if position < len(body.results):
                    yield body.results[position]

    def _step_back(self, tensor: Tensor, through: Mapping[str, int]) -> Iterator[Tensor]:
        """Yield the tensors of which this one can be a direct copy."""
        step, output = tensor
        if tensor in self.input_keys:
            return
        inputs = self.inliner.link(step).inputs
        positions = [through[step.kind]] if step.kind in through else handed_on(step.op, output)
        yield from (inputs[position] for position in positions if position < len(inputs))
        if step.kind == ARGUMENT:
            yield from self.passed(step)
        elif self.inliner.view.runs_in_place(step.kind):
            for function in self.inliner.view.result_functions(step.op):
                results = self.inliner.function(function).results
                if output < len(results):
                    yield results[output]

    def trace_back(self, tensor: Tensor, through: Mapping[str, int] | None = None) -> list[Tensor]:
        """List a tensor and all that it can be a copy of, through branches and loops.

        `through` names more kinds of op to go through, each with the input to follow.
        """
        return list(breadth_first([tensor], lambda later: self._step_back(later, through or {})))

    def constant(self, tensor: Tensor) -> Step | None:
        """Return the Const that is a tensor's only origin, past any copies or a Reshape."""
        through = {"Reshape": 0}
        copies = self.trace_back(tensor, through)
        origins = [copy for copy in copies if not any(self._step_back(copy, through))]
        if len(origins) != 1 or origins[0] in self.input_keys:
            return None
        step = origins[0].step
        return step if step.kind == "Const" else None


def _op_outputs(view: OpsView, ports: dict[str, Port]) -> dict[str, OpOutput]:
    """Find the stored tensors of the ports. The parts of a composite one are keyed KEY/NUMBER."""
    op_outputs = {}
    for key, port in ports.items():
        for position, name in enumerate(port.tensor_names):
            tensor_key = key if port.name else f"{key}/{position}"
            op_outputs[tensor_key] = view.output_named(name)
    return op_outputs


def _fetch_name(op_output: OpOutput) -> str:
    """Return a tensor's name, without the ":0" of a first output."""
    return op_output.op.name if op_output.output == 0 else op_output.name


class Flows:
    """The flows of one graph, which share their steps and types."""

    def __init__(self, view: OpsView, signatures: Iterable[Signature]) -> None:
        self.view = view
        self._signatures = {signature.key: signature for signature in signatures}
        fed_names = (name for signature in self._signatures.values() for name in signature.fed)
        self.inliner = Inliner(view, map(view.output_named, fed_names))
        self.types = Types(self.inliner)
        """The types for the shapes that the file declares."""
        self._of_signature: dict[str, Flow] = {}
        self._of_function: dict[str, Flow] = {}

    def of_signature(self, key: str) -> Flow:
        """Return the flow from a signature's inputs to its outputs, built once."""
        if key not in self._of_signature:
            signature = self._signatures[key]
            inputs = _op_outputs(self.view, signature.inputs)
            outputs = _op_outputs(self.view, signature.outputs)
            entry = EntryPoint(key, inputs, outputs)
            self._of_signature[key] = Flow(self.inliner, self.types, entry)
        return self._of_signature[key]

    @once
    def served(self) -> Flow:
        """Return one flow for the outputs of all signatures, with their shared steps only once.

        It has no inputs, because one signature may compute a tensor that another is fed.
        Stopping at that tensor would hide steps that the first one runs.
        """
        public = (signature for signature in self._signatures.values() if not signature.is_internal)
        outputs = {
            name: self.view.output_named(name) for signature in public for name in signature.fetched
        }
        return Flow(self.inliner, self.types, EntryPoint("", {}, outputs))

    def of_function(self, name: str) -> Flow:
        """Return the flow of calling a library function, built once.

        The inputs are the arguments, apart from the objects that the function captured.
        """
        if name not in self._of_function:
            frame = self.view.frame(name)
            arguments = (Op(frame, position) for position in range(frame.body.argument_count))
            inputs = {op.name: OpOutput(op) for op in arguments if self.view.capture_of(op) is None}
            outputs = {f"output_{n}": op_output for n, op_output in enumerate(results_of(frame))}
            # The key is for `main_flow`, where the model's `__call__` stands in for a signature.
            flow = Flow(self.inliner, self.types, EntryPoint("__call__", inputs, outputs))
            flow.controls += self.inliner.function(name).controls
            self._of_function[name] = flow
        return self._of_function[name]

    @once
    def _top_level(self) -> dict[Step, OpOutput]:
        """Map the step behind each top-level op, or behind each result of a call, to its output."""
        top = self.view.frame()
        op_outputs = {}
        for position in top.body.op_positions:
            op = Op(top, position)
            step = self.inliner.step(op)
            op_outputs[step] = OpOutput(op)
            if step.inlined:
                for output in range(len(step.inlined.body.results)):
                    result = OpOutput(op, output)
                    op_outputs.setdefault(self.inliner.tensor(result).step, result)
        return op_outputs

    @once
    def every_step(self) -> list[Step]:
        """List the steps of the whole top-level graph, whether or not an entry needs them."""
        return self.inliner.upstream(self._top_level, controls=True)

    @once
    def whole_graph(self) -> BareGraph:
        """The inputs, outputs and roles of the whole top-level graph, told from its ops."""
        return BareGraph(self.every_step, self._top_level)

    @once
    def bare(self) -> Flow:
        """Return the flow from the placeholders of a graph to what nothing else reads."""
        inputs = {}
        for step in sorted(self.whole_graph.inputs, key=lambda step: step.stored_order):
            # An iterator or a queue gives several tensors, and each is an input.
            for output in range(len(step.op.frame.body.output_dtypes(step.op.position))):
                op_output = OpOutput(step.op, output)
                inputs[_fetch_name(op_output)] = op_output
        ends = [self._top_level[step] for step in self.whole_graph.outputs]
        outputs = {_fetch_name(op_output): op_output for op_output in ends}
        return Flow(self.inliner, self.types, EntryPoint("", inputs, outputs))
