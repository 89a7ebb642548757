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
"""An op that is in no layer is listed if it is one of these, has a cost or a weight, or joins."""


@lru_cache(4096)
def _is_notable(kind: str) -> bool:
    return bool(_NOTABLE_OPS.fullmatch(kind)) or not costs_nothing(kind)


@dataclass(eq=False)
class Call:
    """One call of a layer."""

    layer: Layer
    steps: list[Step]
    """The call's steps with those of the layers inside, sources first."""
    entering: dict[Tensor, bool] = field(default_factory=dict)
    leaving: dict[Tensor, bool] = field(default_factory=dict)
    """The tensors that go out. As in `entering`, False means that only the shape is needed."""
    number: int = 0

    @property
    def outputs(self) -> list[Tensor]:
        """The leaving tensors whose values are needed, or all of them if none is."""
        with_values = [tensor for tensor, has_values in self.leaving.items() if has_values]
        return with_values or list(self.leaving)


class _Origin(NamedTuple):
    """A tensor comes out of a call beside its reader, or else from outside under some name."""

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
        """The `configured` layers are wired inside by their Keras configuration."""
        self.activity = activity
        self.call_paths = call_paths
        self.types = types
        self.configured = configured
        self.calls: dict[Layer, list[Call]] = {}
        self.op_layers: dict[tuple[Layer, str, int], Layer] = {}
        self._inputs: dict[Step, dict[Tensor, bool]] = {}

    def wire(self, model: Layer) -> None:
        """Write the feeds, order, steps and outputs into a model and all its layers."""
        flow = self.activity.flow
        call = Call(model, [step for step in self.activity.steps if step in self.call_paths])
        results = {key: self.source(tensor) for key, tensor in flow.outputs.items()}
        pending = [_Level(self, call, 0, flow.input_keys, results)]
        while pending:
            pending += reversed(pending.pop().wire())
        for layer, calls in self.calls.items():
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
    """OpOutput the layers directly inside one call."""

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
        self._results = results
        self._calls: list[Call] = []
        self._call_of: dict[Step, Call] = {}
        self._carried: dict[Step, _Origin | None] = {}
        """An op that is not listed hands on the edge of its input."""
        self._op_counts: Counter[str] = Counter()
        self._is_recorded = self._holder not in wiring.configured

    def wire(self) -> "list[_Level]":
        """Return the levels inside the calls of this one."""
        self._find_calls()
        self._add_loose_ops()
        self._find_ends()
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
        """Keras 2 runs every call of a layer in one scope. Data that comes back starts another."""
        reentered = self._reentered_visits()
        current: dict[Visit, Call] = {}
        bits: dict[Call, int] = {}
        # For each step, the bits of the reentered calls that its inputs have come out of.
        left: dict[Step, int] = {}
        for step in jobs.each(self._around.steps):
            visit = self._visit_of(step)
            call = current.get(visit) if visit else None
            mask = 0
            if reentered:
                for source, _ in self._wiring.inputs_of(step):
                    mask |= left.get(source, 0)
                    maker = self._call_of.get(source)
                    if maker in bits and maker is not call:
                        mask |= bits[maker]
            if mask:
                left[step] = mask
            if visit is None:
                continue
            if call is None or mask & bits.get(call, 0):
                call = current[visit] = Call(visit.layer, [])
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
        chosen = (tensor for tensor, has_values in tensors.items() if has_values == with_values)
        return list(dict.fromkeys(filter(None, map(self._origin, chosen))))

    def _add_loose_ops(self) -> None:
        activity = self._wiring.activity
        # Where there are no layers at all, every op that touches the data is worth a row.
        lists_all = not self._depth and not self._calls
        prepared: dict[Step, list[int]] = {}
        for step in jobs.each(self._around.steps):
            if step in self._call_of:
                continue
            inputs = self._wiring.inputs_of(step)
            origins = self._origins(inputs, with_values=True)
            weights = [node for source, _ in inputs for node in prepared.get(source, ())]
            weights = list(dict.fromkeys([*activity.reads.get(step, ()), *weights]))
            if not origins and step not in activity.flow.fed:
                prepared[step] = weights
            elif step not in activity.shapes_only and (
                lists_all or weights or len(origins) > 1 or _is_notable(step.kind)
            ):
                self._call_of[step] = Call(self._op_layer(step, weights), [step])
                self._calls.append(self._call_of[step])
            else:
                origins = origins or self._origins(inputs, with_values=False)
                self._carried[step] = origins[0] if origins else None

    def _op_layer(self, step: Step, weights: Container[int]) -> Layer:
        """Return the layer that stands for a loose op, which every call of the holder shares."""
        holder = self._holder
        self._op_counts[step.kind] += 1
        key = (holder, step.kind, self._op_counts[step.kind])
        if key not in self._wiring.op_layers:
            name = step.op.name.rpartition("/")[2]
            layer = self._wiring.op_layers[key] = Layer(name, step.kind, is_op=True)
            if self._is_recorded:
                holder.layers.append(layer)
            if self._is_recorded and weights:
                layer.own_weights = [w for w in holder.own_weights if w.node in weights]
                holder.own_weights = [w for w in holder.own_weights if w.node not in weights]
        return self._wiring.op_layers[key]

    def _find_ends(self) -> None:
        for step in self._around.steps:
            call = self._call_of.get(step)
            for tensor, has_values in self._wiring.inputs_of(step).items():
                if (maker := self._call_of.get(tensor.step)) is not call:
                    if call:
                        call.entering[tensor] = call.entering.get(tensor, False) or has_values
                    if maker:
                        maker.leaving[tensor] = maker.leaving.get(tensor, False) or has_values
        for tensor in self._results.values():
            if maker := self._call_of.get(tensor.step):
                maker.leaving[tensor] = True
        for call in self._calls:
            call.leaving = dict(sorted(call.leaving.items(), key=lambda item: _order(item[0])))

    def _origins_of_calls(self) -> dict[Call, list[_Origin]]:
        """An edge that carries only a shape is kept where one of its ends has no other."""
        origins = {call: self._origins(call.entering, with_values=True) for call in self._calls}
        ends = filter(None, map(self._origin, self._results.values()))
        used = {origin.source for found in (*origins.values(), ends) for origin in found}
        for call, found in origins.items():
            for origin in self._origins(call.entering, with_values=False):
                if origin.source is not call and (not found or origin.source not in used):
                    found.append(origin)
                    used.add(origin.source)
        return origins

    def _in_order(self, origins: Mapping[Call, list[_Origin]]) -> list[Call]:
        """Put each call after those that feed it, and otherwise in the order of tracing."""
        calls = sorted(self._calls, key=lambda call: min(s.stored_order for s in call.steps))
        numbers = {call: number for number, call in enumerate(calls)}
        needs = [{numbers[s] for s, _ in origins[call] if isinstance(s, Call)} for call in calls]
        return [calls[number] for number in _sorted_by_needs(needs)]

    def _record(self, origins: Mapping[Call, list[_Origin]]) -> None:
        holder = self._holder
        if not self._around.number:
            holder.layers = _by_first_call(holder.layers, (call.layer for call in self._calls))
        _rename_clashing_ops(holder.layers, set(self._outside.values()))
        self._siblings = {layer.name for layer in holder.layers if not layer.is_input}
        for call in self._calls:
            types = {self._origin(t): t for t in reversed(call.entering) if call.entering[t]}
            feeds = (self._feed(origin, types.get(origin)) for origin in origins[call])
            call.layer.calls.append(list(feeds))
        for key, tensor in self._results.items():
            if origin := self._origin(tensor):
                holder.results[key] = self._feed(origin, tensor)

    def _feed(self, origin: _Origin, arriving: Tensor | None) -> Feed:
        known = self._wiring.type_of(arriving) if arriving else TensorType()
        source, tensor = origin
        if isinstance(source, Call):
            outputs = source.outputs
            output = outputs.index(tensor) if tensor in outputs else 0
            return Feed(source.layer.name, output, source.number, known)
        name = f"{source} (outside)" if source in self._siblings else source
        if source not in self._holder.inlets.setdefault(name, []):
            self._holder.inlets[name].append(source)
        return Feed(name, 0, 0, known)

    def _inner_level(self, call: Call, origins: Sequence[_Origin]) -> "_Level":
        outside = {}
        for tensor in call.entering:
            if (origin := self._origin(tensor)) and origin in origins:
                source = origin.source
                outside[tensor] = source.layer.name if isinstance(source, Call) else source
        later = f" of call {call.number + 1}" if call.number else ""
        results = {f"output {n + 1}{later}": tensor for n, tensor in enumerate(call.outputs)}
        return _Level(self._wiring, call, self._depth + 1, outside, results)


def _order(tensor: Tensor) -> tuple[tuple[int, ...], int]:
    return tensor.step.stored_order, tensor.output


def _sorted_by_needs(needs: list[set[int]]) -> Iterator[int]:
    """Yield the lowest number whose needs are met. On a cycle, yield the lowest that is left."""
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
    """Input layers stay first, and layers that are never called come last."""
    inputs = (layer for layer in layers if layer.is_input)
    return list(dict.fromkeys([*inputs, *called, *layers]))


def _rename_clashing_ops(layers: list[Layer], outside: set[str]) -> None:
    """Ops from several functions may have one name, or that of a real layer."""
    taken = outside | {layer.name for layer in layers if not layer.is_op or layer.config}
    counts: Counter[str] = Counter()
    for layer in (layer for layer in layers if layer.is_op and not layer.config):
        stem = layer.name
        while layer.name in taken:
            counts[stem] += 1
            layer.name = f"{stem} ({counts[stem] + 1})"
        taken.add(layer.name)
