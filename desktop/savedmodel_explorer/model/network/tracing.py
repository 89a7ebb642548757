"""Follow a Keras configuration, by calling its layers on types instead of tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.keras.config import TRANSPARENT_WRAPPERS, Call, LayerConfig, Source
from savedmodel_explorer.model.keras.functional import (
    CallGraph,
    CallKey,
    bound_inputs,
    declared_inputs,
)
from savedmodel_explorer.model.keras.op_layers import op_cost, op_shape
from savedmodel_explorer.model.keras.output_shapes import output_dtype, output_shapes
from savedmodel_explorer.model.keras.weight_shapes import multiply_adds, needed_weights
from savedmodel_explorer.model.network.layer import Feed, Layer
from savedmodel_explorer.model.shapes import MISFIT, UNKNOWN, Size, TensorType

_NO_CALL = Call([], {})
_WRAPPERS = ("Bidirectional", "TimeDistributed", *TRANSPARENT_WRAPPERS)
_MOST_OUTPUTS = 1000
"""The highest output index that is believed, since a damaged file may name any."""
_RUNS_PER_JOB_STEP = 64
_TIME_AXIS = 1


def is_traceable(layer: Layer) -> bool:
    """Say whether the configuration tells how the layers inside this one are called."""
    config = layer.config
    if config is None or not layer.layers:
        return False
    return config.is_functional or config.is_sequential or config.kind in _WRAPPERS


def _type_at(types: Sequence[TensorType] | None, index: int) -> TensorType:
    return types[index] if types and 0 <= index < len(types) else UNKNOWN


def _without_time_axis(known: TensorType) -> TensorType:
    if not known.shape:
        return known
    return known._replace(shape=shapes.replaced(known.shape, _TIME_AXIS))


def _with_time_axis(known: TensorType, time_steps: Size) -> TensorType:
    if not known.shape:
        return known
    return known._replace(shape=shapes.inserted(known.shape, _TIME_AXIS, time_steps))


def _feeds_from(source: str, outputs: Sequence[TensorType]) -> list[Feed]:
    """Return a feed for each output of a layer's first call."""
    return [Feed(source, output=index, type=known) for index, known in enumerate(outputs)]


def _inner_layers(holder: Layer) -> dict[LayerConfig, Layer]:
    return {layer.config: layer for layer in holder.layers if layer.config}


@dataclass(eq=False)
class _Run:
    """The result of calling a layer on some types. Calls of a model on equal types share one."""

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
        """Make a tracer for one call of `trace`. `from_flow` has outputs that a rule may lack.

        With `is_resized`, a stored shape that disagrees is out of date. A tracer that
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
        # A run is listed after those that it makes. Going backwards therefore meets all the callers
        # of a run first, and its count in `times` is final when it is reached.
        for run in reversed(self._runs):
            # A run is left without a caller if the run that made it raised, and so was not listed.
            if run not in times:
                continue
            cost = shapes.product([times[run], run.cost])
            costs[run.layer] = shapes.total([costs.get(run.layer, 0), cost])
            for inner, count in run.inner:
                more = shapes.product([times[run], count])
                times[inner] = shapes.total([times.get(inner, 0), more])
        return costs

    def _run(self, layer: Layer, inputs: list[TensorType], call: Call) -> _Run:
        """Work out the outputs and the cost of one call, by a rule or by the layers inside."""
        inputs = inputs or [UNKNOWN]
        is_holder = is_traceable(layer)
        if is_holder and (known := self._known.get((layer, tuple(inputs)))):
            return known
        run = _Run(layer)
        config = layer.config
        if len(self._runs) % _RUNS_PER_JOB_STEP == 0:
            jobs.step()
        try:
            if config is None or self.gave_up:
                run.cost = None
            elif is_holder:
                run.outputs = self._trace_inside(run, config, inputs)
                run.cost = shapes.total(
                    shapes.product([count, inner.cost]) for inner, count in run.inner
                )
            else:
                run.outputs, run.cost = self._apply_rule(layer, config, inputs, call)
        except MISFIT as error:
            # The other errors come from damaged settings, which no input shape would suit.
            if isinstance(error, ValueError):
                self.has_misfit = True
            run.outputs, run.cost = [], None
        if not all(shapes.is_sound(known.shape) for known in run.outputs):
            self.has_misfit = True
        sound = [known if shapes.is_sound(known.shape) else UNKNOWN for known in run.outputs]
        run.outputs = self._merge_with_flow(layer, sound) or [UNKNOWN]
        if self._records:
            layer.outputs = run.outputs
        if is_holder:
            self._known[layer, tuple(inputs)] = run
        self._runs.append(run)
        return run

    def _call(
        self, run: _Run, layer: Layer, inputs: list[TensorType], call: Call, times: Size = 1
    ) -> list[TensorType]:
        """Call a layer as part of the run around it, and return its outputs."""
        inner = self._run(layer, inputs, call)
        run.inner.append((inner, times))
        return inner.outputs

    def _merge_with_flow(self, layer: Layer, by_rule: list[TensorType]) -> list[TensorType]:
        """Fill in the sizes that a rule left unknown from those that the flow found.

        A rule has only the sizes that the layer before it gave, and a flow may have more.
        """
        by_flow = self._from_flow.get(layer)
        if not by_flow:
            return by_rule
        if all(known.shape is None for known in by_rule):
            return by_flow
        if len(by_rule) != 1 or len(by_flow) != 1:
            return by_rule
        shape = by_rule[0].shape
        if not shape:
            return by_rule
        try:
            sizes = shapes.merged(shape, by_flow[0].shape) or ()
        except ValueError:
            return by_rule
        # The batch size stays the configuration's, so that all the layers of a model show one.
        return [by_rule[0]._replace(shape=(shape[0], *sizes[1:]))]

    def _merge_with_stored(self, computed: TensorType, stored: TensorType) -> TensorType:
        """Combine a computed type with the one that Keras stored.

        Where the two disagree, the stored one holds, unless it was for other input sizes.
        """
        try:
            shape = shapes.merged(computed.shape, stored.shape)
        except ValueError:
            shape = computed.shape if self._is_resized else stored.shape
        return TensorType(stored.dtype or computed.dtype, shape)

    def _apply_rule(
        self, layer: Layer, config: LayerConfig, inputs: list[TensorType], call: Call
    ) -> tuple[list[TensorType], Size]:
        """Return the outputs and the multiply-adds that the rules for a layer's class give."""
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
        is_sound_cost = isinstance(cost, int) and cost >= 0
        return outputs, (cost if is_sound_cost else None)

    def _trace_inside(
        self, run: _Run, config: LayerConfig, inputs: list[TensorType]
    ) -> list[TensorType]:
        if config.is_functional:
            return self._trace_functional(run, config, inputs)
        if config.is_sequential:
            return self._trace_sequential(run, config, inputs)
        wrapped = [_inner_layers(run.layer)[inner] for inner in config.wrapped.values()]
        if config.kind == "Bidirectional":
            return self._trace_bidirectional(run, config, wrapped, inputs)
        if config.kind == "TimeDistributed":
            return self._trace_time_distributed(run, wrapped[0], inputs)
        return self._call(run, wrapped[0], inputs, _NO_CALL)

    def _trace_bidirectional(
        self, run: _Run, config: LayerConfig, directions: list[Layer], inputs: list[TensorType]
    ) -> list[TensorType]:
        sequence = inputs[0]
        forward, backward = (self._call(run, layer, [sequence], _NO_CALL) for layer in directions)
        mode = config.settings.get("merge_mode", "concat")
        if mode is None:
            merged = [forward[0], backward[0]]
        elif mode == "concat":
            shape = shapes.concatenated([forward[0].shape, backward[0].shape], -1)
            merged = [forward[0]._replace(shape=shape)]
        else:
            merged = [forward[0]]
        states = [*forward[1:], *backward[1:]]
        return merged + states

    def _trace_time_distributed(
        self, run: _Run, wrapped: Layer, inputs: list[TensorType]
    ) -> list[TensorType]:
        time_steps = inputs[0].shape[_TIME_AXIS] if inputs[0].shape else None
        frames = [_without_time_axis(known) for known in inputs]
        outputs = self._call(run, wrapped, frames, _NO_CALL, times=time_steps)
        return [_with_time_axis(known, time_steps) for known in outputs]

    def _note_inlets(self, layer: Layer, config: LayerConfig, feeds: Sequence[Feed | None]) -> None:
        """Write down which tensor from outside each input of a nested model is given."""
        for name, feed in zip(declared_inputs(config), feeds, strict=False):
            if feed:
                sources = layer.inlets.setdefault(name, [])
                if feed.source not in sources:
                    sources.append(feed.source)

    def _call_listed(
        self, run: _Run, layer: Layer, feeds: list[Feed], call: Call
    ) -> list[TensorType]:
        """Call a layer of a model on its feeds, apart from the masks among them."""
        config = layer.config
        # A call in a Sequential model lists no sources, so its feeds are paired with None.
        pairs = [
            (feed, source)
            for feed, source in zip_longest(feeds, call.sources)
            if not (source and source.is_mask)
        ]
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
            feeds = _feeds_from(source, outputs)
            if self._records:
                layers[config].calls = [feeds]
            outputs = self._call_listed(run, layers[config], feeds, _NO_CALL)
            # Where no rule gave the shape, the next layer may have stored it as that of its input.
            # The list is changed in place, since it is also the layer's recorded `outputs`.
            if following and outputs[0].shape is None:
                outputs[0] = TensorType(outputs[0].dtype, following.built_shape)
            source = layers[config].name
        if self._records:
            run.layer.results = {
                (f"{source}:{feed.output}" if feed.output else source): feed
                for feed in _feeds_from(source, outputs)
            }
        return list(outputs)

    def _merge_stored_outputs(
        self, outputs: list[TensorType], stored_types: Mapping[int, TensorType], call: Call
    ) -> None:
        """Add to `outputs`, in place, what the file says of a call's outputs by index."""
        # Keras stores the scores of attention as if the keys were as many as the queries.
        trusted_count = 1 if call.arguments.get("return_attention_scores") else _MOST_OUTPUTS
        for index, stored in stored_types.items():
            while len(outputs) <= min(index, _MOST_OUTPUTS):
                outputs.append(UNKNOWN)
            if 0 <= index < len(outputs):
                is_unknown = outputs[index].shape is None
                # A type without a dtype is only the shape that a reader was first built for, so it
                # fills a gap and overrules nothing.
                if is_unknown or (stored.dtype and index < trusted_count):
                    outputs[index] = self._merge_with_stored(outputs[index], stored)

    def _trace_functional(
        self, run: _Run, model: LayerConfig, inputs: list[TensorType]
    ) -> list[TensorType]:
        if model not in self._graphs:
            self._graphs[model] = CallGraph(model)
        graph = self._graphs[model]
        layers = _inner_layers(run.layer)
        outputs_of: dict[CallKey, list[TensorType]] = {}
        for position, (name, declared) in enumerate(declared_inputs(model).items()):
            given = [self._merge_with_stored(_type_at(inputs, position), declared)]
            outputs_of[name, 0] = self._call(run, layers[graph.by_name[name]], given, _NO_CALL)

        def feed(source: Source) -> Feed:
            name, number = graph.call_of(source)
            known = _type_at(outputs_of.get((name, number)), source.output)
            return Feed(name, source.output, number, known)

        for config, number in graph.order:
            layer, call = layers[config], config.calls[number]
            feeds = list(map(feed, call.sources))
            if self._records:
                # A nested model that is traced again has its calls listed already.
                if number < len(layer.calls):
                    layer.calls[number] = feeds
                else:
                    layer.calls.append(feeds)
            outputs = self._call_listed(run, layer, feeds, call)
            # The list is also the layer's recorded `outputs`, which thus get the stored types.
            self._merge_stored_outputs(outputs, graph.stored.get((config.name, number), {}), call)
            outputs_of[config.name, number] = outputs
        results: dict[str, Feed] = {}
        for source in model.ends("output_layers"):
            name = source.key or source.layer
            # One layer may give several of the model's outputs.
            if name in results:
                name = f"{name}:{len(results)}"
            results[name] = feed(source)
        if self._records:
            run.layer.results = results
        return [result.type for result in results.values()]
