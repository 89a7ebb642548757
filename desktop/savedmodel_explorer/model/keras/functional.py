"""Read the inputs of a Keras model, and the order of the calls in a Functional one."""

from collections.abc import Sequence

from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.keras.config import LayerConfig, Source
from savedmodel_explorer.model.shapes import UNKNOWN, TensorType
from savedmodel_explorer.model.walks import sources_first

CallKey = tuple[str, int]
"""A layer's name, and the number of one of its calls."""


def _first_layer(model: LayerConfig) -> LayerConfig:
    """Go down to the first layer of nested Sequential models. Any other model is returned as is."""
    for _ in range(limits.LAYER_NESTING):
        if not model.is_sequential:
            break
        model = model.layers[0]
    return model


def declared_inputs(model: LayerConfig) -> dict[str, TensorType]:
    """Give the type of each input of a model by name, as far as its configuration tells."""
    first = _first_layer(model)
    if first.is_functional:
        by_name = {layer.name: layer for layer in first.layers}
        inputs = [by_name[end.layer] for end in first.ends("input_layers") if end.layer in by_name]
        return {layer.name: TensorType(layer.dtype, layer.declared_shape) for layer in inputs}
    if first.kind == "InputLayer":
        return {first.name: TensorType(first.dtype, first.declared_shape)}
    shape = first.declared_shape or model.built_shape or first.built_shape
    # This is no Sequential model. It has an input only if it states a shape or lists layers.
    if first is model:
        return {"input": TensorType("", shape)} if shape or model.layers else {}
    # Keras 2 gives this name to the input layer that it adds to a Sequential model.
    return {f"{first.name}_input": TensorType(first.dtype, shape)}


def fixes_its_inputs(model: LayerConfig) -> bool:
    """Say whether the input shapes are a promise, and not just those of the model's first call."""
    first = _first_layer(model)
    return first.is_functional or first.declared_shape is not None


def bound_inputs(model: LayerConfig, keys: Sequence[str]) -> list[int | None]:
    """For each input of a nested model, return the index of the tensor that a call gives it.

    `keys` has the key of each tensor, which is empty where they are not passed in a dict.
    """
    first = _first_layer(model)
    if not first.is_functional or not all(keys):
        return list(range(len(keys)))
    positions = {key: position for position, key in enumerate(keys)}
    by_name = [positions.get(end.key or end.layer) for end in first.ends("input_layers")]
    # Keras 2 takes the tensors in order if the dict lacks the name of any input.
    return list(range(len(keys))) if None in by_name else by_name


class CallGraph:
    """The order of a Functional model's calls, with what the file says of their results."""

    def __init__(self, model: LayerConfig) -> None:
        self.by_name = {config.name: config for config in model.layers}
        uses: list[tuple[LayerConfig, Source]] = []
        for config in model.layers:
            for call in config.calls:
                uses += [(config, source) for source in call.sources]
        mentions = [source for _, source in uses] + model.ends("output_layers")
        # A nested model may count the call that built it, which the file leaves out.
        self._skipped: dict[str, int] = {}
        for source in mentions:
            if maker := self.by_name.get(source.layer):
                # An input layer lists no call, yet its tensor is named as that of call 0.
                listed_calls = max(1, len(maker.calls))
                unlisted_calls = source.call + 1 - listed_calls
                self._skipped[source.layer] = max(
                    unlisted_calls, self._skipped.get(source.layer, 0)
                )
        self.stored: dict[CallKey, dict[int, TensorType]] = {}
        """For each call, the types that the file stores for its outputs, by index."""
        for reader, source in uses:
            known = self.stored.setdefault(self.call_of(source), {})
            if known.get(source.output, UNKNOWN) == UNKNOWN:
                known[source.output] = source.stored
            # Keras 2 stores no type with a reference, but the reader may have been built for it.
            is_only_input = len(reader.calls) == 1 and len(reader.calls[0].sources) == 1
            if known[source.output] == UNKNOWN and is_only_input:
                known[source.output] = TensorType("", reader.built_shape)
        self.order = self._ordered_calls()

    def call_of(self, source: Source) -> CallKey:
        """Return the call that makes a tensor, numbered among those that the file lists."""
        return source.layer, source.call - self._skipped.get(source.layer, 0)

    def _ordered_calls(self) -> list[tuple[LayerConfig, int]]:
        """List the calls, each after those that feed it and after its layer's previous call.

        The stored order is not enough: a shared layer's later calls may need layers listed later.
        """
        needs: dict[CallKey, list[CallKey]] = {}
        for name, config in self.by_name.items():
            for number, call in enumerate(config.calls):
                # For a first call this names no call, and the last line filters it out.
                previous_call = (name, number - 1)
                needs[name, number] = [previous_call, *map(self.call_of, call.sources)]
        order = sources_first(needs, lambda call: needs.get(call, ()))
        return [(self.by_name[name], number) for name, number in order if (name, number) in needs]
