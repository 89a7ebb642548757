"""Work out from a flow what feeds each layer, and in which order the layers run."""

import heapq
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from savedmodel_explorer.base import jobs
from savedmodel_explorer.model.flow.cost import costs_nothing
from savedmodel_explorer.model.flow.roles import SHAPE_OPS
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.flow.types import Types
from savedmodel_explorer.model.network.activity import Activity, only_copies
from savedmodel_explorer.model.network.layer import Feed, Layer
from savedmodel_explorer.model.network.placing import CallPath, Visit
from savedmodel_explorer.model.shapes import TensorType

_NOTABLE_OPS = re.compile(
    r"(Leaky)?Relu6?|Elu|Selu|(Log)?Softmax|Softplus|Softsign|Sigmoid|Tanh|Erfc?|(Max|Avg)Pool\w*"
    r"|Mean|Arg(Max|Min)|TopKV2|Resize\w+|LRN|NonMaxSuppression\w*|LookupTableFind\w*"
    r"|Parse\w*Example\w*|Decode\w+|StringToHashBucket\w*"
)
"""Matches the ops that get a row even in no layer and at no cost, such as activations."""


@lru_cache(maxsize=4096)
def _is_notable(kind: str) -> bool:
    return bool(_NOTABLE_OPS.fullmatch(kind)) or not costs_nothing(kind)


@dataclass(eq=False)
class Call:
    """One call of a layer."""

    layer: Layer
    steps: list[Step]
    """The call's steps with those of the layers inside, sources first."""
    entering: dict[Tensor, bool] = field(default_factory=dict)
    """The tensors that come in, each with whether its values are needed or only its shape."""
    leaving: dict[Tensor, bool] = field(default_factory=dict)
    """The tensors that go out, in the same form."""
    number: int = 0
    """The index among the calls of the layer."""

    @property
    def outputs(self) -> list[Tensor]:
        """The leaving tensors whose values are needed, or all of them if none is."""
        with_values = [tensor for tensor, has_values in self.leaving.items() if has_values]
        return with_values or list(self.leaving)


class _Origin(NamedTuple):
    """The source of a tensor: a call beside its reader, or the name that it has outside."""

    source: Call | str
    tensor: Tensor | None = None


class Wiring:
    """The calls of each layer and the edges between them, as a flow shows them."""

    def __init__(
        self,
        activity: Activity,
        call_paths: Mapping[Step, CallPath],
        types: Types,
        configured: set[Layer],
    ) -> None:
        """Prepare to wire all but the `configured` layers, which their configuration wires."""
        self.activity = activity
        self.call_paths = call_paths
        self.types = types
        self.configured = configured
        self.calls: dict[Layer, list[Call]] = {}
        self.op_layers: dict[tuple[Layer, str, int], Layer] = {}
        """The layers of loose ops, by holder, kind of op, and number among the ops of that kind."""
        self._inputs: dict[Step, dict[Tensor, bool]] = {}

    def wire(self, model: Layer) -> None:
        """Write the feeds, order, steps and outputs into a model and all its layers."""
        flow = self.activity.flow
        call = Call(model, [step for step in self.activity.steps if step in self.call_paths])
        results = {key: self.source(tensor) for key, tensor in flow.outputs.items()}
        pending = [_Level(self, call, 0, flow.input_keys, results)]
        while pending:
            inner_levels = pending.pop().wire()
            pending += reversed(inner_levels)
        for layer, calls in self.calls.items():
            # `Layer` defines its outputs by the last call, and its steps by the first.
            layer.tensors = calls[-1].outputs
            layer.outputs = [self.type_of(tensor) for tensor in layer.tensors]
            layer.steps = calls[0].steps

    def type_of(self, tensor: Tensor) -> TensorType:
        """Return a tensor's element type and shape, without any values."""
        known = self.types.of(tensor)
        return TensorType(known.dtype, known.shape)

    def source(self, tensor: Tensor) -> Tensor:
        """Follow a tensor back past the copies that are in no layer."""
        flow = self.activity.flow
        seen = set()
        # The walk ends when a turn leaves the tensor as it is, or when the copies form a cycle.
        while tensor not in seen:
            seen.add(tensor)
            step, output = tensor
            is_idle = only_copies(step) and step not in self.call_paths and not flow.is_input(step)
            if is_idle and output < len(step.inputs):
                tensor = step.inputs[output]
        return tensor

    def inputs_of(self, step: Step) -> dict[Tensor, bool]:
        """Give the active tensors that a step takes, each with whether it needs the values."""
        if step not in self._inputs:
            activity = self.activity
            reads_values = step.kind not in SHAPE_OPS
            self._inputs[step] = {
                tensor: reads_values and tensor.step not in activity.shapes_only
                for tensor in map(self.source, step.inputs)
                if tensor.step in self.call_paths or activity.flow.is_input(tensor.step)
            }
        return self._inputs[step]


class _Level:
    """The wiring of the layers directly inside one call."""

    def __init__(
        self,
        wiring: Wiring,
        around: Call,
        depth: int,
        outside: Mapping[Tensor, str],
        results: Mapping[str, Tensor],
    ) -> None:
        self._wiring = wiring
        self._around = around
        self._depth = depth
        self._holder = around.layer
        self._outside = outside
        """For each tensor that enters the call, the name of its source outside."""
        self._results = results
        self._calls: list[Call] = []
        self._call_of: dict[Step, Call] = {}
        self._carried: dict[Step, _Origin | None] = {}
        """For each op that gets no row, the origin of its input, which it hands on."""
        self._op_counts: Counter[str] = Counter()
        self._siblings: set[str] = set()
        """The names of the holder's layers, apart from its inputs, which stand for the outside."""
        self._is_recorded = self._holder not in wiring.configured
        """Whether the wiring is written into the holder, which its configuration does otherwise."""

    def wire(self) -> "list[_Level]":
        """Wire this level, and return the levels inside its calls."""
        self._find_calls()
        self._add_loose_ops()
        self._find_entering_and_leaving()
        origins = self._origins_of_calls()
        self._calls = self._in_order(origins)
        for call in self._calls:
            earlier = self._wiring.calls.setdefault(call.layer, [])
            call.number = len(earlier)
            earlier.append(call)
        if self._is_recorded:
            self._record(origins)
        return [self._inner_level(call, origins[call]) for call in self._calls if call.layer.layers]

    def _visit_of(self, step: Step) -> Visit | None:
        call_path = self._wiring.call_paths[step]
        return call_path[self._depth] if len(call_path) > self._depth else None

    def _find_calls(self) -> None:
        """Group the steps of each visit into calls.

        Keras 2 runs every call of a layer in one scope, so data that comes back starts another.
        """
        reentered = self._reentered_visits()
        current: dict[Visit, Call] = {}
        # Each call of a reentered visit gets one bit, so that a set of calls is a cheap integer.
        bits: dict[Call, int] = {}
        # For each step, the set of those calls that its inputs have come out of.
        exited_before: dict[Step, int] = {}
        for step in jobs.each(self._around.steps):
            visit = self._visit_of(step)
            call = current.get(visit) if visit else None
            exited = 0
            if reentered:
                for source, _ in self._wiring.inputs_of(step):
                    exited |= exited_before.get(source, 0)
                    maker = self._call_of.get(source)
                    if maker in bits and maker is not call:
                        exited |= bits[maker]
            if exited:
                exited_before[step] = exited
            if visit is None:
                continue
            if call is None or exited & bits.get(call, 0):
                call = Call(visit.layer, [])
                current[visit] = call
                self._calls.append(call)
                if visit in reentered:
                    bits[call] = 1 << len(bits)
            call.steps.append(step)
            self._call_of[step] = call

    def _reentered_visits(self) -> set[Visit]:
        """Find the visits that take in a tensor after one of their own has gone out."""
        has_left = set()
        reentered = set()
        inside = set(self._around.steps)
        for step in self._around.steps:
            visit = self._visit_of(step)
            for source, _ in self._wiring.inputs_of(step):
                if source in inside and (other := self._visit_of(source)) is not visit:
                    has_left.add(other)
                    if visit and visit in has_left:
                        reentered.add(visit)
        return reentered

    def _origin(self, tensor: Tensor) -> _Origin | None:
        if call := self._call_of.get(tensor.step):
            return _Origin(call, tensor)
        name = self._outside.get(tensor)
        return self._carried.get(tensor.step) if name is None else _Origin(name)

    def _origins(self, tensors: Mapping[Tensor, bool], with_values: bool) -> list[_Origin]:
        """List once each the origins of the tensors needed for their values, or for shapes only."""
        chosen = (tensor for tensor, has_values in tensors.items() if has_values == with_values)
        return list(dict.fromkeys(filter(None, map(self._origin, chosen))))

    def _add_loose_ops(self) -> None:
        """Make a call of each op in no layer that is notable, reads a weight or joins tensors."""
        activity = self._wiring.activity
        # Where there are no layers at all, every op that touches the data is worth a row.
        lists_all = self._depth == 0 and not self._calls
        # An op that only prepares weights, such as a transpose, hands their nodes to its reader.
        prepared: dict[Step, list[int]] = {}
        for step in jobs.each(self._around.steps):
            if step in self._call_of:
                continue
            inputs = self._wiring.inputs_of(step)
            origins = self._origins(inputs, with_values=True)
            weights = list(activity.reads.get(step, ()))
            for source, _ in inputs:
                weights += prepared.get(source, ())
            weights = list(dict.fromkeys(weights))
            only_prepares_weights = not origins and step not in activity.flow.fed
            if only_prepares_weights:
                prepared[step] = weights
                continue
            deserves_row = lists_all or weights or len(origins) > 1 or _is_notable(step.kind)
            if deserves_row and step not in activity.shapes_only:
                call = Call(self._op_layer(step, weights), [step])
                self._call_of[step] = call
                self._calls.append(call)
            else:
                origins = origins or self._origins(inputs, with_values=False)
                self._carried[step] = origins[0] if origins else None

    def _op_layer(self, step: Step, weight_nodes: Container[int]) -> Layer:
        """Return the layer that stands for a loose op, which every call of the holder shares."""
        holder = self._holder
        self._op_counts[step.kind] += 1
        key = (holder, step.kind, self._op_counts[step.kind])
        if key not in self._wiring.op_layers:
            name = step.op.name.rpartition("/")[2]
            layer = Layer(name, step.kind, is_op=True)
            self._wiring.op_layers[key] = layer
            if self._is_recorded:
                holder.layers.append(layer)
            if self._is_recorded and weight_nodes:
                held = holder.own_weights
                layer.own_weights = [weight for weight in held if weight.node in weight_nodes]
                holder.own_weights = [weight for weight in held if weight.node not in weight_nodes]
        return self._wiring.op_layers[key]

    def _find_entering_and_leaving(self) -> None:
        for step in self._around.steps:
            call = self._call_of.get(step)
            for tensor, has_values in self._wiring.inputs_of(step).items():
                maker = self._call_of.get(tensor.step)
                if maker is call:
                    continue
                if call:
                    call.entering[tensor] = call.entering.get(tensor, False) or has_values
                if maker:
                    maker.leaving[tensor] = maker.leaving.get(tensor, False) or has_values
        for tensor in self._results.values():
            if maker := self._call_of.get(tensor.step):
                maker.leaving[tensor] = True
        for call in self._calls:
            in_order = sorted(call.leaving, key=_stored_order)
            call.leaving = {tensor: call.leaving[tensor] for tensor in in_order}

    def _origins_of_calls(self) -> dict[Call, list[_Origin]]:
        """List what feeds each call.

        An edge that carries only a shape is kept where one of its ends has no other edge.
        """
        origins = {call: self._origins(call.entering, with_values=True) for call in self._calls}
        result_origins = filter(None, map(self._origin, self._results.values()))
        used = {origin.source for origin in result_origins}
        for found in origins.values():
            used.update(origin.source for origin in found)
        for call, found in origins.items():
            for origin in self._origins(call.entering, with_values=False):
                is_only_edge = not found or origin.source not in used
                is_self_loop = origin.source is call
                if is_only_edge and not is_self_loop:
                    found.append(origin)
                    used.add(origin.source)
        return origins

    def _in_order(self, origins: Mapping[Call, list[_Origin]]) -> list[Call]:
        """Put each call after those that feed it, and otherwise in the order of tracing."""
        calls = sorted(self._calls, key=lambda call: min(step.stored_order for step in call.steps))
        numbers = {call: number for number, call in enumerate(calls)}
        needs = []
        for call in calls:
            sources = (origin.source for origin in origins[call])
            needs.append({numbers[source] for source in sources if isinstance(source, Call)})
        return [calls[number] for number in _sorted_by_needs(needs)]

    def _record(self, origins: Mapping[Call, list[_Origin]]) -> None:
        """Write the order, the feeds and the results into the holder and its layers."""
        holder = self._holder
        # A holder that is called several times takes the order of its layers from its first call.
        if self._around.number == 0:
            holder.layers = _by_first_call(holder.layers, (call.layer for call in self._calls))
        _rename_clashing_ops(holder.layers, set(self._outside.values()))
        # `_feed` marks a source outside that has one of these names, so the two are not confused.
        self._siblings = {layer.name for layer in holder.layers if not layer.is_input}
        for call in self._calls:
            # Ops without a row may bring several tensors from one origin. The first gives the type.
            first_tensors: dict[_Origin | None, Tensor] = {}
            for tensor, has_values in call.entering.items():
                if has_values:
                    first_tensors.setdefault(self._origin(tensor), tensor)
            feeds = (self._feed(origin, first_tensors.get(origin)) for origin in origins[call])
            call.layer.calls.append(list(feeds))
        for key, tensor in self._results.items():
            if origin := self._origin(tensor):
                holder.results[key] = self._feed(origin, tensor)

    def _feed(self, origin: _Origin, arriving: Tensor | None) -> Feed:
        """Make the feed for an origin, and note an inlet of the holder if it lies outside."""
        known = self._wiring.type_of(arriving) if arriving else TensorType()
        source, tensor = origin
        if isinstance(source, Call):
            outputs = source.outputs
            # A tensor that is needed only for its shape may not be among the outputs.
            output = outputs.index(tensor) if tensor in outputs else 0
            return Feed(source.layer.name, output, source.number, known)
        name = f"{source} (outside)" if source in self._siblings else source
        inlet_sources = self._holder.inlets.setdefault(name, [])
        if source not in inlet_sources:
            inlet_sources.append(source)
        return Feed(name, type=known)

    def _inner_level(self, call: Call, origins: Sequence[_Origin]) -> "_Level":
        outside = {}
        for tensor in call.entering:
            origin = self._origin(tensor)
            if origin and origin in origins:
                source = origin.source
                outside[tensor] = source.layer.name if isinstance(source, Call) else source
        # All calls of a layer write into its one dict of results, so their keys must differ.
        later = f" of call {call.number + 1}" if call.number else ""
        results = {
            f"output {number}{later}": tensor for number, tensor in enumerate(call.outputs, start=1)
        }
        return _Level(self._wiring, call, self._depth + 1, outside, results)


def _stored_order(tensor: Tensor) -> tuple[tuple[int, ...], int]:
    return tensor.step.stored_order, tensor.output


def _sorted_by_needs(needs: list[set[int]]) -> Iterator[int]:
    """Yield the indexes of `needs` in topological order, always the lowest one that is ready.

    On a cycle, yield the lowest that is left. The sets in `needs` are emptied on the way.
    """
    needed_by: dict[int, list[int]] = {}
    for number, needed in enumerate(needs):
        for other in needed:
            needed_by.setdefault(other, []).append(number)
    ready = [number for number, needed in enumerate(needs) if not needed]
    done: set[int] = set()
    lowest_left = (number for number in range(len(needs)) if number not in done)
    while len(done) < len(needs):
        number = heapq.heappop(ready) if ready else next(lowest_left)
        done.add(number)
        yield number
        for other in needed_by.get(number, ()):
            needs[other].discard(number)
            if not needs[other] and other not in done:
                heapq.heappush(ready, other)


def _by_first_call(layers: list[Layer], called: Iterable[Layer]) -> list[Layer]:
    """Order layers by their first call, with input layers first and uncalled ones last."""
    inputs = (layer for layer in layers if layer.is_input)
    return list(dict.fromkeys([*inputs, *called, *layers]))


def _rename_clashing_ops(layers: list[Layer], outside: set[str]) -> None:
    """Number the loose ops whose names are taken, as in "add (2)".

    Ops from several functions may have one name, or that of a real layer.
    """
    # An op with a configuration is a layer that Keras stored, so it keeps its name.
    taken = outside | {layer.name for layer in layers if not layer.is_op or layer.config}
    counts: Counter[str] = Counter()
    loose_ops = [layer for layer in layers if layer.is_op and not layer.config]
    for layer in loose_ops:
        stem = layer.name
        while layer.name in taken:
            counts[stem] += 1
            layer.name = f"{stem} ({counts[stem] + 1})"
        taken.add(layer.name)
