"""Compute a Keras model from its configuration and its weights, layer by layer."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.inference.binding import HALF_TYPES, bind
from savedmodel_explorer.inference.declaring import Unsupported, Value, require
from savedmodel_explorer.inference.failures import cannot_predict, failure_in
from savedmodel_explorer.inference.keras_calls import call_arguments, filled, flattened, mapped
from savedmodel_explorer.inference.keras_settings import (
    call_keywords,
    is_training_in,
    layer_obstacles,
    settings_of,
    step_of,
)
from savedmodel_explorer.inference.kernels.table import State
from savedmodel_explorer.inference.layers import LAYERS
from savedmodel_explorer.inference.layers.operations import operation_of, operation_options
from savedmodel_explorer.inference.layers.table import Run, rounds_input
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig, Source, as_dict, as_list
from savedmodel_explorer.model.keras.functional import CallGraph, CallKey
from savedmodel_explorer.model.network.layer import Layer, Network, Weight, every_layer
from savedmodel_explorer.model.refs import LayerRef
from savedmodel_explorer.model.vocabularies.listing import vocabularies_of
from savedmodel_explorer.model.vocabularies.vocabulary import Tokens, Vocabulary
from savedmodel_explorer.schema import dtypes, op_table
from savedmodel_explorer.schema.op_table import version_numbers

LayerWatcher = Callable[[Layer, list[Value]], None]
_LOOKUPS = ("TextVectorization", "StringLookup", "IntegerLookup")
_NEWEST_MINOR = 99
"""A file that names no release of Keras is taken to come from the newest of its generation."""


def _is_float(x: Value) -> bool:
    return bool(x.dtype.kind == "f" or x.dtype.name in HALF_TYPES)


def _widen_half_floats(x: Value) -> Value:
    return x.astype(np.float32) if x.dtype.name in HALF_TYPES else x


def _as_result(x: Value, float_dtype: Any) -> Value:
    """Return a new view of an array, with floats cast to `float_dtype` unless that is None.

    Being a new object, the result has a mask only if its layer gives it one.
    """
    if float_dtype is not None and _is_float(x):
        x = x.astype(float_dtype, copy=False)
    return x.view()


def _widest_float_dtype(values: Any) -> Any:
    """Return the widest float type among nested arrays, or float32 if none holds floats."""
    floats = [x.dtype for x in flattened(values) if isinstance(x, np.ndarray) and _is_float(x)]
    return max(floats, key=lambda dtype: dtype.itemsize, default=np.float32)


def _config(layer: Layer) -> LayerConfig:
    return layer.config or LayerConfig(None)


def _is_model(config: LayerConfig) -> bool:
    """Say whether a layer is a stock model, whose configuration tells how its layers are called.

    A subclass of a model may store a list of layers too, and call them in any way.
    """
    is_stock = (
        config.class_name in ("Functional", "Model", "Sequential", "Pipeline")
        and not config.is_custom
    )
    return is_stock and (config.is_functional or config.is_sequential)


class KerasEngine:
    """An interpreter for one Keras network, which also carries masks from layer to layer."""

    def __init__(self, document: Document, network: Network) -> None:
        self._document, self._network = document, network
        looks_like_keras_3 = "module" in _config(network.model).entry
        generation = 3 if looks_like_keras_3 else 2
        self.release = version_numbers(document.keras_version) or (generation, _NEWEST_MINOR)
        self._paths = {layer: path for path, layer in every_layer(network.model.layers)}
        self._stored = cache(lambda key: (document.tensors or {})[key].array())
        self._state = State()
        self._masks: dict[int, tuple[Value, Value]] = {}
        """Each masked array with its mask, by its id. Holding the array keeps its id from reuse."""
        self._watch: LayerWatcher | None = None

    def obstacles(self) -> Iterator[str]:
        """Name all that keeps the model from being computed, before any work starts."""
        pending = [(self._network.model, False)]
        while pending:
            layer, is_training = pending.pop()
            config = _config(layer)
            is_training |= is_training_in(config)
            # A layer with no configuration, such as a mere group of weights, is not called itself.
            if layer.config is None or layer.is_input:
                continue
            if not _is_model(config):
                yield from layer_obstacles(config, self.release >= (3, 0), is_training)
            if config.kind in _LOOKUPS and layer not in self._vocabularies:
                yield f"{layer.name}, whose vocabulary is stored in a way that is not read"
            pending += [(inner, is_training) for inner in reversed(layer.layers)]

    @once
    def _vocabularies(self) -> dict[Layer, Vocabulary]:
        by_ref = {vocabulary.ref: vocabulary for vocabulary in vocabularies_of(self._document)}
        return {
            layer: by_ref[LayerRef(path)]
            for layer, path in self._paths.items()
            if LayerRef(path) in by_ref
        }

    def read(self, weight: Weight) -> Value:
        """Return a weight's stored values, which are read only once."""
        return self._stored(weight.key)

    def tokens(self, layer: Layer) -> Tokens:
        """Return the vocabulary of a lookup layer."""
        return self._vocabularies[layer].tokens

    def note(self, text: str) -> None:
        """Add a remark for the user to this run, unless it is there already."""
        self._state.notes[text] = None

    def mask_of(self, x: Value) -> Value:
        """Return an array's mask, or None if it has none.

        A mask goes with the very array, as it does with a tensor in Keras.
        """
        _, mask = self._masks.get(id(x), (x, None))
        return mask

    def set_mask(self, x: Value, mask: Value) -> None:
        """Attach a mask to this very array, or with None remove its mask."""
        self._masks.pop(id(x), None)
        if mask is not None:
            self._masks[id(x)] = x, mask

    def call(self, layer: Layer, arguments: list[Any], options: dict[str, Any]) -> Value:
        """Call one layer, which may be a whole model."""
        config = _config(layer)
        try:
            if _is_model(config):
                keywords = call_keywords(arguments, options)
                result = self._call_model(layer, config, arguments, keywords)
            elif config.is_op:
                result = self._call_operation(config, arguments, options)
            else:
                keywords = call_keywords(arguments, options)
                result = self._call_layer(layer, config, arguments, keywords)
        except Exception as error:
            path = "/".join(self._paths.get(layer, ()))
            raise failure_in(f"{path} ({layer.class_name})", error) from None
        jobs.step(1)
        # The outermost model has no path, and is not reported as a layer.
        if self._watch and layer in self._paths:
            self._watch(layer, flattened(result))
        return result

    def _call_layer(
        self, layer: Layer, config: LayerConfig, arguments: list[Any], options: dict[str, Any]
    ) -> Value:
        function, keeps_mask = LAYERS[config.kind]
        # Only floats are cast to this type, so a layer of integers or text gets the default one.
        dtype = dtypes.numpy_dtype(config.dtype if "float" in config.dtype else "float32")
        is_half = dtype.itemsize == 2
        working_dtype = np.float32 if is_half else dtype

        def autocast(x: Value) -> Value:
            """Round floats to the layer's type, and return them in the type that is computed in."""
            if not _is_float(x) or (x.dtype == dtype and not is_half):
                return x
            rounded = x.astype(dtype) if rounds_input(config.kind, self.release) else x
            cast = rounded.astype(working_dtype)
            self.set_mask(cast, self.mask_of(x))
            return cast

        given_mask = options.pop("mask", None)
        masks = flattened(given_mask)
        if all(mask is None for mask in masks):
            masks = [self.mask_of(x) for x in flattened(arguments[0])]
        masks = [None if mask is None else np.asarray(mask, bool) for mask in masks]
        run = Run(self, layer, masks, dtype, is_mask_given=given_mask is not None)
        settings = settings_of(config, run.is_keras_3) | mapped(autocast, options)
        result = function(run, *mapped(autocast, arguments), **settings)
        result = mapped(lambda x: _as_result(x, dtype), result)
        self.set_mask(flattened(result)[0], run.mask if keeps_mask else run.output_mask)
        return result

    def _call_operation(
        self, config: LayerConfig, arguments: list[Any], options: dict[str, Any]
    ) -> Value:
        function = operation_of(config)
        if function is None:
            return self._call_stored_op(config, arguments)
        options = dict(operation_options(config, function, options))
        # An operation that names its own type, as a cast does, keeps the type that it gives.
        float_dtype = None if "dtype" in options else _widest_float_dtype([arguments, options])
        result = function(
            *mapped(_widen_half_floats, arguments), **mapped(_widen_half_floats, options)
        )
        return mapped(lambda x: _as_result(x, float_dtype), result)

    def _call_stored_op(self, config: LayerConfig, arguments: list[Any]) -> Value:
        """Run a TensorFlowOpLayer's op. Each input is a stored constant or else the next tensor."""
        step = step_of(config)
        tensors = iter(flattened(arguments))
        constants = as_dict(config.settings.get("constants"))
        facts = op_table.facts_of(step.kind)
        declared_inputs = facts.inputs if facts else ()
        input_types: list[str] = []
        for declared in declared_inputs:
            input_types += step.op.frame.body.types_in(step.op.position, declared)
        inputs: list[Value] = []
        for position, dtype in enumerate(input_types):
            if str(position) in constants:
                inputs.append(np.array(constants[str(position)], dtypes.numpy_dtype(dtype)))
            else:
                inputs.append(next(tensors))
        results = list(bind(step)(inputs, self._state))
        return results if len(results) > 1 else results[0]

    def _call_model(
        self, layer: Layer, config: LayerConfig, arguments: list[Any], options: dict[str, Any]
    ) -> Value:
        (given,) = arguments
        inner = {other.config: other for other in layer.layers}
        for x, mask in zip(flattened(given), flattened(options.pop("mask", None)), strict=False):
            if mask is not None:
                self.set_mask(x, mask)
        if options:
            raise Unsupported(f"the argument {next(iter(options))}")
        if config.is_functional:
            return self._call_graph(config, inner, given)
        for listed in config.layers:
            if listed.kind == "InputLayer":
                given = self._as_input(listed, given)
            else:
                given = self.call(inner[listed], [given], {})
        return given

    def _as_input(self, config: LayerConfig, x: Value) -> Value:
        """Give a tensor the type of an input layer, and an axis of 1 that it lacks or has spare."""
        shape = config.declared_shape
        result = x
        if shape and x.ndim == len(shape) - 1 and shape[-1] == 1:
            result = x[..., None]
        elif shape and x.ndim == len(shape) + 1 and x.shape[-1] == 1:
            result = x[..., 0]
        wants_text = config.dtype == "string"
        is_text = x.dtype == object
        # Text is never cast to numbers, nor numbers to text.
        if config.dtype and wants_text == is_text:
            result = result.astype(dtypes.numpy_dtype(config.dtype), copy=False)
        self.set_mask(result, self.mask_of(x))
        return result

    def _call_graph(
        self, model: LayerConfig, inner: Mapping[LayerConfig | None, Layer], given: Any
    ) -> Value:
        graph = CallGraph(model)
        ends = model.ends("input_layers")
        names = [end.key or end.layer for end in ends]
        is_by_name = isinstance(given, dict) and all(name in given for name in names)
        tensors = [given[name] for name in names] if is_by_name else flattened(given)
        require(
            len(tensors) == len(ends), f"it takes {len(ends)} tensors, and is given {len(tensors)}"
        )
        done: dict[CallKey, list[Value]] = {
            (end.layer, 0): [self._as_input(graph.by_name[end.layer], x)]
            for end, x in zip(ends, tensors, strict=True)
        }
        sources = [
            source for config, number in graph.order for source in config.calls[number].sources
        ]
        reads_left = Counter(map(graph.call_of, [*sources, *model.ends("output_layers")]))

        def fetch(source: Source) -> Value:
            if graph.call_of(source) not in done:
                raise Unsupported(f"a call of {source.layer} that the configuration does not show")
            return done[graph.call_of(source)][source.output]

        for config, number in graph.order:
            node = as_list(config.entry.get("inbound_nodes"))[number]
            # Keras 2 stores the call of a TensorFlowOpLayer as it does that of an ordinary layer.
            keeps_lists = config.is_op and config.class_name != "TensorFlowOpLayer"
            arguments, options = call_arguments(node, fetch, keeps_lists)
            done[config.name, number] = flattened(self.call(inner[config], arguments, options))
            # A value is freed after its last use.
            for key in map(graph.call_of, config.calls[number].sources):
                reads_left[key] -= 1
                if not reads_left[key]:
                    del done[key]
        outputs = filled(model.settings["output_layers"], fetch)
        # A lone output may be stored in a list, and the next layer expects the bare tensor.
        return outputs[0] if isinstance(outputs, list) and len(outputs) == 1 else outputs

    def run(
        self, feeds: Mapping[str, Value], state: State, watch: LayerWatcher | None = None
    ) -> dict[str, Value]:
        """Return the outputs by the keys of the network."""
        self._state = state
        self._masks = {}
        self._watch = watch
        jobs.begin("Computing", len(self._paths))
        given = [feeds[key] for key in self._network.inputs]
        argument = given if len(given) > 1 else given[0]
        results = flattened(self.call(self._network.model, [argument], {}))
        if len(results) != len(self._network.outputs):
            raise cannot_predict(["a model whose outputs cannot be told from its configuration"])
        return dict(zip(self._network.outputs, results, strict=True))
