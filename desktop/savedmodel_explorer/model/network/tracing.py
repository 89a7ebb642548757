"""Follow a Keras configuration, by calling its layers on types instead of tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.keras.config import TRANSPARENT_WRAPPERS, Call, LayerConfig, Source
from savedmodel_explorer.model.keras.functional import CallGraph, bound_inputs, declared_inputs
from savedmodel_explorer.model.keras.op_layers import op_cost, op_shape
from savedmodel_explorer.model.keras.output_shapes import output_dtype, output_shapes
from savedmodel_explorer.model.keras.weight_shapes import multiply_adds, needed_weights
from savedmodel_explorer.model.network.layer import Feed, Layer
from savedmodel_explorer.model.shapes import MISFIT, UNKNOWN, Size, TensorType

_NO_CALL = Call([], {})
_WRAPPERS = ("Bidirectional", "TimeDistributed", *TRANSPARENT_WRAPPERS)
_MOST_OUTPUTS = 1000


def is_traceable(layer: Layer) -> bool:
    """Say whether the configuration tells how the layers inside this one are called."""
    config = layer.config
    if config is None or not layer.layers:
        return False
    return config.is_functional or config.is_sequential or config.kind in _WRAPPERS


def _at(outputs: Sequence[TensorType] | None, index: int) -> TensorType:
    return outputs[index] if outputs and 0 <= index < len(outputs) else UNKNOWN


def _inner_layers(holder: Layer) -> dict[LayerConfig, Layer]:
    return {layer.config: layer for layer in holder.layers if layer.config}


@dataclass(eq=False)
class _Run:
    """A layer's work on some types, which calls on the same types share."""

    layer: Layer
    outputs: list[TensorType] = field(default_factory=list)
    cost: Size = 0
    inner: "list[tuple[_Run, Size]]" = field(default_factory=list)
    """The runs that this one makes, each with how often for one example."""


class Tracer:
    """A caller of configured layers on types, which finds their shapes, wiring and costs."""

    def __init__(
        self,
        from_flow: Mapping[Layer, list[TensorType]],
        *,
        is_resized: bool = False,
        records: bool = True,
    ) -> None:
        """Trace with the outputs that a flow found, for the layers that have no rule.

        Once inputs are resized, a stored shape that disagrees is out of date. A tracer that
        `records` writes the wiring and the shapes into the layers.
        """
        self._from_flow = from_flow
        self._is_resized = is_resized
        self._records = records
        self._runs: list[_Run] = []
        self._known: dict[tuple[Layer, tuple[TensorType, ...]], _Run] = {}
        self._graphs: dict[LayerConfig, CallGraph] = {}
        self.has_misfit = False

    @property
    def gave_up(self) -> bool:
        """Whether there were more calls than the limit allows to follow."""
        return len(self._runs) > limits.LAYERS

    def trace(self, layer: Layer, inputs: list[TensorType]) -> dict[Layer, Size]:
        """Call a layer, and return the multiply-adds of it and of each layer that it calls."""
        top = self._run(layer, inputs, _NO_CALL)
        times: dict[_Run, Size] = {top: 1}
        costs: dict[Layer, Size] = {}
        # A run is listed after those that it makes, so each is complete when it is reached.
        for run in reversed(self._runs):
            if run in times:
                cost = shapes.product([times[run], run.cost])
                costs[run.layer] = shapes.total([costs.get(run.layer, 0), cost])
                for inner, count in run.inner:
                    more = shapes.product([times[run], count])
                    times[inner] = shapes.total([times.get(inner, 0), more])
        if not self.gave_up:
            self._runs = []
        self._known = {}
        return costs

    def _run(self, layer: Layer, inputs: list[TensorType], call: Call) -> _Run:
        inputs = inputs or [UNKNOWN]
        is_holder = is_traceable(layer)
        if is_holder and (known := self._known.get((layer, tuple(inputs)))):
            return known
        run = _Run(layer)
        config = layer.config
        if not len(self._runs) % 64:
            jobs.step()
        try:
            if config is None or self.gave_up:
                run.cost = None
            elif is_holder:
                run.outputs = self._trace_inside(run, config, inputs)
                run.cost = shapes.total(shapes.product([n, r.cost]) for r, n in run.inner)
            else:
                run.outputs, run.cost = self._apply_rule(layer, config, inputs, call)
        except MISFIT as error:
            self.has_misfit |= isinstance(error, ValueError)
            run.outputs, run.cost = [], None
        self.has_misfit |= not all(shapes.is_sound(known.shape) for known in run.outputs)
        sound = [known if shapes.is_sound(known.shape) else UNKNOWN for known in run.outputs]
        run.outputs = self._with_flow(layer, sound) or [UNKNOWN]
        if self._records:
            layer.outputs = run.outputs
        if is_holder:
            self._known[layer, tuple(inputs)] = run
        self._runs.append(run)
        return run

    def _call(
        self, run: _Run, layer: Layer, inputs: list[TensorType], call: Call, times: Size = 1
    ) -> list[TensorType]:
        inner = self._run(layer, inputs, call)
        run.inner.append((inner, times))
        return inner.outputs

    def _with_flow(self, layer: Layer, by_rule: list[TensorType]) -> list[TensorType]:
        """A rule has only the sizes that the layer before it gave, and a flow may have more."""
        by_flow = self._from_flow.get(layer)
        if not by_flow or all(known.shape is None for known in by_rule):
            return by_flow or by_rule
        if len(by_rule) != 1 or len(by_flow) != 1:
            return by_rule
        shape = by_rule[0].shape
        if not shape:
            return by_rule
        try:
            sizes = shapes.merged(shape, by_flow[0].shape) or ()
        except ValueError:
            return by_rule
        return [by_rule[0]._replace(shape=(shape[0], *sizes[1:]))]

    def _merge_with_stored(self, computed: TensorType, stored: TensorType) -> TensorType:
        """Where the two disagree, Keras's own word holds, unless it was for other sizes."""
        try:
            shape = shapes.merged(computed.shape, stored.shape)
        except ValueError:
            shape = computed.shape if self._is_resized else stored.shape
        return TensorType(stored.dtype or computed.dtype, shape)

    def _apply_rule(
        self, layer: Layer, config: LayerConfig, inputs: list[TensorType], call: Call
    ) -> tuple[list[TensorType], Size]:
        given = [known.shape for known in inputs]
        if config.kind == "InputLayer":
            return inputs, 0
        if config.is_op:
            shape = op_shape(config, given, call.arguments)
            return [TensorType("", shape)], op_cost(config, given, call.arguments)
        if (results := output_shapes(config, given, call.arguments)) is None:
            return [], None
        if self._records and layer.needed_weights is None:
            layer.needed_weights = needed_weights(config, given, results[0])
        cost = multiply_adds(config, given, results[0])
        outputs = [TensorType(output_dtype(config), shape) for shape in results]
        return outputs, cost if isinstance(cost, int) and cost >= 0 else None

    def _trace_inside(
        self, run: _Run, config: LayerConfig, inputs: list[TensorType]
    ) -> list[TensorType]:
        if config.is_functional:
            return self._functional(run, config, inputs)
        if config.is_sequential:
            return self._trace_sequential(run, config, inputs)
        wrapped = [_inner_layers(run.layer)[inner] for inner in config.wrapped.values()]
        if config.kind == "Bidirectional":
            forward, backward = (self._call(run, way, inputs[:1], _NO_CALL) for way in wrapped)
            mode = config.settings.get("merge_mode", "concat")
            both = [forward[0], backward[0]]
            if mode == "concat":
                both = [forward[0]._replace(shape=shapes.concatenated([t.shape for t in both], -1))]
            return [*(both if mode is None else both[:1]), *forward[1:], *backward[1:]]
        if config.kind != "TimeDistributed":
            return self._call(run, wrapped[0], inputs, _NO_CALL)
        steps = inputs[0].shape[1] if inputs[0].shape else None
        frames = [t._replace(shape=shapes.replaced(t.shape, 1)) if t.shape else t for t in inputs]
        each = self._call(run, wrapped[0], frames, _NO_CALL, steps)
        return [
            t._replace(shape=shapes.inserted(t.shape, 1, steps)) if t.shape else t for t in each
        ]

    def _note_inlets(self, layer: Layer, config: LayerConfig, feeds: Sequence[Feed | None]) -> None:
        """Write down which tensor from outside each input of a nested model is given."""
        for name, feed in zip(declared_inputs(config), feeds, strict=False):
            if feed and feed.source not in layer.inlets.setdefault(name, []):
                layer.inlets[name].append(feed.source)

    def _call_listed(
        self, run: _Run, layer: Layer, feeds: list[Feed], call: Call
    ) -> list[TensorType]:
        """Call a layer of a model on its feeds, apart from the masks among them."""
        config = layer.config
        pairs = [p for p in zip_longest(feeds, call.sources) if not (p[1] and p[1].is_mask)]
        bound: list[Feed | None] = [feed for feed, _ in pairs]
        if config and (config.is_functional or config.is_sequential):
            positions = bound_inputs(config, [source.key if source else "" for _, source in pairs])
            bound = [None if position is None else bound[position] for position in positions]
            if self._records:
                self._note_inlets(layer, config, bound)
        return self._call(run, layer, [feed.type if feed else UNKNOWN for feed in bound], call)

    def _trace_sequential(
        self, run: _Run, model: LayerConfig, inputs: list[TensorType]
    ) -> list[TensorType]:
        layers = _inner_layers(run.layer)
        source = next(iter(declared_inputs(model)), "input")
        outputs = inputs
        for config, following in zip_longest(model.inner, model.inner[1:]):
            if outputs[0].shape is None:
                outputs = [TensorType(outputs[0].dtype, config.built_shape), *outputs[1:]]
            feeds = [Feed(source, n, 0, known) for n, known in enumerate(outputs)]
            if self._records:
                layers[config].calls = [feeds]
            outputs = self._call_listed(run, layers[config], feeds, _NO_CALL)
            if following and outputs[0].shape is None:
                outputs[0] = TensorType(outputs[0].dtype, following.built_shape)
            source = layers[config].name
        if self._records:
            run.layer.results = {
                f"{source}:{n}" if n else source: Feed(source, n, 0, known)
                for n, known in enumerate(outputs)
            }
        return list(outputs)

    def _functional(
        self, run: _Run, model: LayerConfig, inputs: list[TensorType]
    ) -> list[TensorType]:
        if model not in self._graphs:
            self._graphs[model] = CallGraph(model)
        graph = self._graphs[model]
        layers = _inner_layers(run.layer)
        done: dict[tuple[str, int], list[TensorType]] = {}
        for position, (name, declared) in enumerate(declared_inputs(model).items()):
            given = [self._merge_with_stored(_at(inputs, position), declared)]
            done[name, 0] = self._call(run, layers[graph.by_name[name]], given, _NO_CALL)

        def feed(source: Source) -> Feed:
            name, number = graph.call_of(source)
            return Feed(name, source.output, number, _at(done.get((name, number)), source.output))

        for config, number in graph.order:
            layer, call = layers[config], config.calls[number]
            feeds = list(map(feed, call.sources))
            if self._records:
                layer.calls[number : number + 1] = [feeds]
            outputs = self._call_listed(run, layer, feeds, call)
            # Keras stores the scores of attention as if the keys were as many as the queries.
            trusted = 1 if call.arguments.get("return_attention_scores") else _MOST_OUTPUTS
            for index, stored in graph.stored.get((config.name, number), {}).items():
                outputs += [UNKNOWN] * (min(index, _MOST_OUTPUTS) + 1 - len(outputs))
                if 0 <= index < len(outputs):
                    is_open = outputs[index].shape is None
                    if is_open or (stored.dtype and index < trusted):
                        outputs[index] = self._merge_with_stored(outputs[index], stored)
            done[config.name, number] = outputs
        results: dict[str, Feed] = {}
        for source in model.ends("output_layers"):
            name = source.key or source.layer
            results[f"{name}:{len(results)}" if name in results else name] = feed(source)
        if self._records:
            run.layer.results = results
        return [result.type for result in results.values()]
