"""This module builds layers from a Keras configuration, by passing shapes through it."""

from graphlib import CycleError, TopologicalSorter
from itertools import chain, repeat, zip_longest

from savedmodel_explorer import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.keras.config import Call, LayerConfig, LayerSettings, Source
from savedmodel_explorer.model.keras.op_layers import op_cost, op_shape
from savedmodel_explorer.model.keras.output_shapes import output_dtype, output_shapes
from savedmodel_explorer.model.keras.weight_shapes import multiply_adds, needed_weights
from savedmodel_explorer.model.layers.layer import Feed, Layer
from savedmodel_explorer.model.shapes import MISFIT, UNKNOWN, Size, TensorType

Outputs = list[TensorType] | None


def _refined(computed: TensorType, stored: TensorType) -> TensorType:
    """Where the two disagree, Keras's own word is the one to trust."""
    try:
        shape = shapes.merged(computed.shape, stored.shape)
    except ValueError:
        shape = stored.shape
    return TensorType(stored.dtype or computed.dtype, shape)


def _at(outputs: Outputs, index: int) -> TensorType:
    return outputs[index] if outputs and 0 <= index < len(outputs) else UNKNOWN


def declared_inputs(model: LayerConfig) -> dict[str, TensorType]:
    if model.is_functional:
        by_name = {layer.name: layer for layer in model.layers}
        firsts = [by_name[s.layer] for _, s in model.ends("input_layers") if s.layer in by_name]
        return {first.name: TensorType(first.dtype, first.declared_shape) for first in firsts}
    first = model
    for _ in range(limits.LAYER_NESTING):
        first = first.layers[0] if first.is_sequential else first
    if first.is_functional:
        return declared_inputs(first)
    if first.kind == "InputLayer":
        return {first.name: TensorType(first.dtype, first.declared_shape)}
    shape = first.declared_shape or model.built_shape or first.built_shape
    name = "input" if first is model else f"{first.name}_input"
    return (
        {name: TensorType("" if first is model else first.dtype, shape)}
        if shape or model.layers
        else {}
    )


class Tracer:
    """It calls layers on types instead of tensors, and writes what it sees into each."""

    def __init__(self) -> None:
        self._layers: dict[LayerConfig, Layer] = {}
        self.configs: dict[Layer, LayerConfig] = {}
        self._work = 0

    @property
    def gave_up(self) -> bool:
        return self._work > limits.LAYERS

    def layer_of(self, config: LayerConfig, depth: int = 0) -> Layer:
        if config not in self._layers:
            class_name = config.class_name.rpartition(">")[2]
            layer = Layer(config.name, class_name, is_op=config.is_op, settings=config.settings)
            self._layers[config], self.configs[layer] = layer, config
            if depth < limits.LAYER_NESTING and len(self._layers) < limits.LAYERS:
                # Keras does not count the input of a Sequential model among its layers.
                listed = [
                    c for c in config.layers if config.is_functional or c.kind != "InputLayer"
                ]
                inner = [*listed, *(c for key, c in config.wrapped.items() if key != "cell")]
                layer.layers = [self.layer_of(other, depth + 1) for other in inner]
            elif config.layers or config.wrapped:
                self._work = limits.LAYERS + 1
        return self._layers[config]

    def call(
        self,
        config: LayerConfig,
        inputs: list[TensorType],
        call: Call | None = None,
        times: Size = 1,
    ) -> Outputs:
        """`times` says how often this call is made for one example."""
        self._work += 1
        if not self._work % 64:
            jobs.step()
        if self.gave_up:
            return None
        layer, inputs = self._layers[config], inputs or [UNKNOWN]
        is_first = layer.outputs is None
        layer.outputs = []
        try:
            if layer.layers:
                outputs = self._call_inside(config, inputs, times)
            else:
                outputs, cost = self._by_rule(config, inputs, call.arguments if call else {})
                layer.multiply_adds = shapes.total(
                    [0 if is_first else layer.multiply_adds, shapes.product([cost, times])]
                )
        except MISFIT:
            outputs, layer.multiply_adds = None, None
        if layer.layers:
            layer.multiply_adds = shapes.total(inner.multiply_adds for inner in layer.layers)
        layer.outputs = [t if shapes.is_sound(t.shape) else UNKNOWN for t in outputs or [UNKNOWN]]
        return layer.outputs

    def _by_rule(
        self, config: LayerConfig, inputs: list[TensorType], arguments: LayerSettings
    ) -> tuple[Outputs, Size]:
        given = [known.shape for known in inputs]
        if config.kind == "InputLayer":
            return inputs, 0
        if config.is_op:
            shape = op_shape(config, given, arguments)
            return [TensorType("", shape)], op_cost(config, given, arguments)
        if (results := output_shapes(config, given)) is None:
            return None, None
        if arguments.get("return_attention_scores"):
            results.append(None)
        layer = self._layers[config]
        if layer.needed_weights is None:
            layer.needed_weights = needed_weights(config, given, results[0])
        cost = multiply_adds(config, given, results[0])
        is_count = isinstance(cost, int) and cost >= 0
        return [
            TensorType(output_dtype(config), shape) for shape in results
        ], cost if is_count else None

    def _call_inside(self, config: LayerConfig, inputs: list[TensorType], times: Size) -> Outputs:
        if config.is_functional:
            return self._functional(config, inputs, times)
        if config.is_sequential:
            return self._sequential(config, inputs, times)
        if config.kind == "Bidirectional":
            return self._bidirectional(config, inputs, times)
        if config.kind == "SpectralNormalization":
            return self.call(config.wrapped["layer"], inputs, None, times)
        if config.kind != "TimeDistributed":
            return None
        shape = inputs[0].shape
        steps, step = (shape[1], shapes.replaced(shape, 1)) if shape else (None, None)
        each = self.call(
            config.wrapped["layer"],
            [TensorType(inputs[0].dtype, step)],
            None,
            shapes.product([times, steps]),
        )
        return [
            t._replace(shape=t.shape and shapes.inserted(t.shape, 1, steps)) for t in each or ()
        ]

    def _bidirectional(self, config: LayerConfig, inputs: list[TensorType], times: Size) -> Outputs:
        forward, backward = (
            self.call(way, inputs[:1], None, times) or [UNKNOWN] for way in config.wrapped.values()
        )
        mode, both = config.settings.get("merge_mode", "concat"), [forward[0], backward[0]]
        if mode == "concat":
            both = [forward[0]._replace(shape=shapes.concatenated([t.shape for t in both], -1))]
        return [*(both if mode is None else both[:1]), *forward[1:], *backward[1:]]

    def _sequential(self, model: LayerConfig, inputs: list[TensorType], times: Size) -> Outputs:
        listed = [config for config in model.layers if config.kind != "InputLayer"]
        source, outputs = next(iter(declared_inputs(model)), "input"), inputs
        for config, following in zip_longest(listed, listed[1:]):
            layer = self._layers[config]
            if outputs[0].shape is None:
                outputs = [TensorType(outputs[0].dtype, config.built_shape), *outputs[1:]]
            layer.calls = [[Feed(source, n, 0, known) for n, known in enumerate(outputs)]]
            outputs = self.call(config, outputs, None, times) or [UNKNOWN]
            if following and outputs[0].shape is None:
                outputs[0] = TensorType(outputs[0].dtype, following.built_shape)
            source = config.name
        self._layers[model].results = {
            f"{source}:{n}" if n else source: Feed(source, n, 0, known)
            for n, known in enumerate(outputs)
        }
        return list(outputs)

    def _functional(self, model: LayerConfig, inputs: list[TensorType], times: Size) -> Outputs:
        wiring = _Wiring(model)
        done: dict[tuple[str, int], Outputs] = {}
        for (name, declared), given in zip(
            declared_inputs(model).items(), chain(inputs, repeat(UNKNOWN)), strict=False
        ):
            done[name, 0] = self.call(wiring.by_name[name], [_refined(given, declared)])

        def feed(source: Source) -> Feed:
            name, number = wiring.call_of(source)
            return Feed(name, source.output, number, _at(done.get((name, number)), source.output))

        for config, number in wiring.order():
            layer, call = self._layers[config], config.calls[number]
            feeds = list(map(feed, call.sources))
            layer.calls[number : number + 1] = [feeds]
            outputs = self.call(config, [given.type for given in feeds], call, times) or []
            for index, stored in wiring.stored.get((config.name, number), {}).items():
                outputs += [UNKNOWN] * (min(index, 1000) + 1 - len(outputs))
                if 0 <= index < len(outputs) and (outputs[index].shape is None or stored.dtype):
                    outputs[index] = _refined(outputs[index], stored)
            done[config.name, number] = outputs
        results: dict[str, Feed] = {}
        for key, source in model.ends("output_layers"):
            name = key or source.layer
            results[f"{name}:{len(results)}" if name in results else name] = feed(source)
        self._layers[model].results = results
        return [result.type for result in results.values()]


class _Wiring:
    """This is the order of a Functional model's calls, with what the file says of their results."""

    def __init__(self, model: LayerConfig) -> None:
        self.by_name = {config.name: config for config in model.layers}
        uses = [
            (config, source)
            for config in model.layers
            for call in config.calls
            for source in call.sources
        ]
        # A nested model may count the call that built it, which the file leaves out.
        self._skipped: dict[str, int] = {}
        for source in (
            *(source for _, source in uses),
            *(s for _, s in model.ends("output_layers")),
        ):
            if maker := self.by_name.get(source.layer):
                beyond = source.call + 1 - max(1, len(maker.calls))
                self._skipped[source.layer] = max(beyond, self._skipped.get(source.layer, 0))
        self.stored: dict[tuple[str, int], dict[int, TensorType]] = {}
        for reader, source in uses:
            is_only_input = len(reader.calls) == 1 and len(reader.calls[0].sources) == 1
            built = TensorType(
                "", reader.built_shape if is_only_input and source.stored == UNKNOWN else None
            )
            known = self.stored.setdefault(self.call_of(source), {})
            if known.get(source.output, UNKNOWN) == UNKNOWN:
                known[source.output] = built if source.stored == UNKNOWN else source.stored

    def call_of(self, source: Source) -> tuple[str, int]:
        return source.layer, source.call - self._skipped.get(source.layer, 0)

    def order(self) -> list[tuple[LayerConfig, int]]:
        """A shared layer's later calls may need layers that are listed after it."""
        needs = {
            (name, number): [*map(self.call_of, call.sources), (name, number - 1)]
            for name, config in self.by_name.items()
            for number, call in enumerate(config.calls)
        }
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError:
            order = list(needs)
        return [(self.by_name[name], number) for name, number in order if (name, number) in needs]
