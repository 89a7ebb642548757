"""This module finds layers in the name scopes of a graph's ops."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from savedmodel_explorer import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.layers.guessing import guess_from_ops
from savedmodel_explorer.model.layers.layer import Feed, Layer, Weight, every_layer
from savedmodel_explorer.model.ops.inference import Types
from savedmodel_explorer.model.ops.inlining import Inlined, Step
from savedmodel_explorer.model.ops.view import COPYING_OPS, PLACEHOLDER_OPS, Op, Wire
from savedmodel_explorer.model.shapes import Size

_OP_SCOPE = re.compile(
    r"(Tensordot|batchnorm|moments|while|cond|convolution|Conv[123]D|einsum"
    r"|BiasAdd|MatMul|depthwise|embedding_lookup|Gelu|FusedBatchNorm(V3)?|StatefulPartitionedCall"
    r"|query|key|value|attention_output|.*_cell)(_[0-9]+)*"
)
"""One TensorFlow function, or one built-in layer, makes these scopes inside itself."""
_NUMBER = re.compile(r"_[0-9]+$")
_NUMBERS = re.compile(r"(_[0-9]+)+$")
_NO_WORK = frozenset({*COPYING_OPS, *PLACEHOLDER_OPS})


@dataclass(eq=False)
class _Group:
    """These are the steps under one scope, or one step that is under none."""

    name: str
    depth: int
    is_bare: bool
    steps: list[Step] = field(default_factory=list)
    weights: dict[Weight, None] = field(default_factory=dict)


class ScopeReader:
    def __init__(
        self,
        inlined: Inlined,
        types: Types,
        costs: dict[Step, Size],
        weight_of: Callable[[Step], Weight | None],
    ) -> None:
        self._inlined, self._types, self._costs = inlined, types, costs
        self._working = [step for step in inlined.steps if step.is_fed and step.input_keys is None]
        self._paths = {step: step.path.split("/", limits.LAYER_NESTING) for step in self._working}
        self.weights_read = self._weights_read(weight_of)
        self._claimed: set[Weight] = set()
        self._readers: dict[Step, list[tuple[Step | None, int]]] = {}
        for step in self._working:
            for source, output in step.inputs:
                self._readers.setdefault(source, []).append((step, output))
        for source, output in inlined.outputs.values():
            self._readers.setdefault(source, []).append((None, output))
        self._votes_for_suffix = 0
        self._undecided: list[Layer] = []
        self._feeds: list[tuple[Layer, list[list[tuple[Step, int]]], dict[Step, Layer]]] = []
        self._ops: dict[Layer, list[Op]] = {}
        self._outputs: dict[Layer, list[tuple[Step, int]]] = {}

    def _weights_read(self, weight_of: Callable[[Step], Weight | None]) -> dict[Step, list[Weight]]:
        """A weight belongs to the first op that brings it together with the input."""
        read: dict[Step, list[Weight]] = {}
        seen: set[Step] = set()
        for step in jobs.each(self._working):
            sources = [source for source, _ in step.inputs if not source.is_fed]
            for source in sources:
                if weight := weight_of(source):
                    read.setdefault(step, []).append(weight)
                elif source not in seen or (source.op.kind in COPYING_OPS and len(sources) < 64):
                    seen.add(source)
                    sources += [earlier for earlier, _ in source.inputs]
        return read

    @property
    def has_scoped_weights(self) -> bool:
        scoped = sum(len(self._paths[step]) > 1 for step in self.weights_read)
        return 2 * scoped >= len(self.weights_read) > 0

    def _groups(self, steps: list[Step], depth: int) -> list[_Group]:
        groups: dict[object, _Group] = {}
        scopes = {path[depth] for step in steps if len(path := self._paths[step]) > depth + 1}
        for step in steps:
            path = self._paths[step]
            name = path[min(depth, len(path) - 1)]
            # A scope's result is often an op with the scope's own name.
            is_bare = name not in scopes
            if is_bare and step.op.kind in _NO_WORK:
                continue
            group = groups.setdefault(step if is_bare else name, _Group(name, depth, is_bare))
            group.steps.append(step)
            group.weights.update(dict.fromkeys(self.weights_read.get(step, ())))
        return list(groups.values())

    def _inner_groups(self, group: _Group) -> list[_Group]:
        """A scope is a model of its own if a real scope in it uses weights."""
        if group.is_bare or not group.weights:
            return []
        inner = self._groups(group.steps, group.depth + 1)
        is_real = any(
            g.weights and not g.is_bare and not _OP_SCOPE.fullmatch(g.name) for g in inner
        )
        holders = {name for weight in group.weights for name in weight.name.split("/")[-2:-1]}
        holds_them_itself = holders in ({group.name}, {_NUMBER.sub("", group.name)})
        return inner if is_real and not holds_them_itself else []

    def read(self) -> Layer:
        model, groups = Layer(""), self._groups(self._working, 0)
        scoped = [group for group in groups if not group.is_bare]
        # Weights outside the only scope show that it is a layer, and not the model.
        if len(scoped) == 1 and not any(group.weights for group in groups if group.is_bare):
            inner = self._groups(scoped[0].steps, 1)
            real = [g for g in inner if not g.is_bare and not _OP_SCOPE.fullmatch(g.name)]
            if real:
                model.name, place = scoped[0].name, groups.index(scoped[0])
                groups[place : place + 1] = inner
        owners = self._fill(model, groups)
        if self._votes_for_suffix > 0:
            for layer in (model, *self._undecided):
                layer.name = _NUMBER.sub("", layer.name)
        for holder in (model, *(layer for _, layer in every_layer(model.layers))):
            _make_names_unique(holder.layers)
        for layer, calls, siblings in self._feeds:
            layer.calls = [
                list(dict.fromkeys(filter(None, (self._feed(w, siblings) for w in call))))
                for call in calls
            ]
        for layer, ops in self._ops.items():
            guess_from_ops(layer, ops)
        results = {key: self._feed(wire, owners) for key, wire in self._inlined.outputs.items()}
        model.results = {key: feed for key, feed in results.items() if feed}
        model.multiply_adds = shapes.total(self._costs.values())
        return model

    def _fill(self, holder: Layer, groups: list[_Group]) -> dict[Step, Layer]:
        calls_of: dict[object, list[_Group]] = {}
        for group in groups:
            # Each further call of a shared layer gets a scope with a number, and the same weights.
            is_shared = group.weights and not group.is_bare
            same = (_NUMBERS.sub("", group.name), frozenset(group.weights)) if is_shared else group
            calls_of.setdefault(same, []).append(group)
        owners: dict[Step, Layer] = {}
        for calls in jobs.each(calls_of.values()):
            layer = self._layer(calls)
            holder.layers.append(layer)
            owners |= {step: layer for call in calls for step in call.steps}
            self._feeds.append((layer, [self._entering(call) for call in calls], owners))
        return owners

    def _layer(self, calls: list[_Group]) -> Layer:
        first = calls[0]
        layer = Layer(self._name(first), is_op=first.is_bare)
        inner = [group for call in calls for group in self._inner_groups(call)]
        if inner:
            self._fill(layer, inner)
        layer.own_weights = sorted(
            (w for w in first.weights if w not in self._claimed), key=lambda w: w.node
        )
        self._claimed.update(first.weights)
        steps = [step for call in calls for step in call.steps]
        layer.multiply_adds = shapes.total(self._costs.get(step, 0) for step in steps)
        layer.ops = [step.op.ref for step in first.steps]
        self._outputs[layer] = self._leaving(calls[-1])
        layer.outputs = [
            self._types.of(Wire(step.op, output)) for step, output in self._outputs[layer]
        ]
        if first.is_bare:
            layer.class_name = first.steps[0].op.kind
        else:
            self._ops[layer] = [step.op for step in first.steps]
            if layer.name == first.name and not self._is_confirmed(first):
                self._undecided.append(layer)
        return layer

    def _is_confirmed(self, group: _Group, name: str = "") -> bool:
        """Say whether a variable's name has the scope in it."""
        return any((name or group.name) in w.name.split("/")[:-1] for w in group.weights)

    def _name(self, group: _Group) -> str:
        """Early Keras 3 adds a number to every scope, and its variables have the name without."""
        if group.is_bare:
            return group.name
        if self._is_confirmed(group):
            self._votes_for_suffix -= 1
        elif self._is_confirmed(group, plain := _NUMBER.sub("", group.name)):
            self._votes_for_suffix += 1
            return plain
        return group.name

    def _entering(self, group: _Group) -> list[tuple[Step, int]]:
        inside = set(group.steps)
        wires = (wire for step in group.steps for wire in step.inputs)
        return list(dict.fromkeys(w for w in wires if w[0].is_fed and w[0] not in inside))

    def _leaving(self, group: _Group) -> list[tuple[Step, int]]:
        """A layer's output is the tensor that leaves its scope, which need not be its last."""
        inside = set(group.steps)
        leaving = [
            (step, output)
            for step in group.steps
            for reader, output in self._readers.get(step, ())
            if reader not in inside
        ]
        return list(dict.fromkeys(leaving))

    def _feed(self, wire: tuple[Step, int], siblings: dict[Step, Layer]) -> Feed | None:
        step, output = wire
        for _ in range(1000):
            if (
                step in siblings
                or step.input_keys
                or step.op.kind not in COPYING_OPS
                or output >= len(step.inputs)
            ):
                break
            step, output = step.inputs[output]
        known = self._types.of(Wire(step.op, output))
        if layer := siblings.get(step):
            outputs = self._outputs[layer]
            return Feed(
                layer.name,
                outputs.index((step, output)) if (step, output) in outputs else 0,
                0,
                known,
            )
        key = (step.input_keys or {}).get(output)
        return None if key is None else Feed(key, 0, 0, known)


def _make_names_unique(layers: list[Layer]) -> None:
    seen: Counter[str] = Counter()
    for layer in layers:
        seen[layer.name] += 1
        if seen[layer.name] > 1:
            layer.name += f" ({seen[layer.name]})"
