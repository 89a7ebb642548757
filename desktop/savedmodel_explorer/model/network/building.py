"""Build a document's network: nest the layers, wire them, and measure them."""

from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model import shapes, weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.keras.functional import declared_inputs, fixes_its_inputs
from savedmodel_explorer.model.main_graph import graph_document, main_flow
from savedmodel_explorer.model.network.default_sizes import candidate_sizes
from savedmodel_explorer.model.network.guessing import guess_classes
from savedmodel_explorer.model.network.layer import Layer, Network, Origin, every_layer
from savedmodel_explorer.model.network.nesting import Nesting
from savedmodel_explorer.model.network.placing import place_steps
from savedmodel_explorer.model.network.ports import InputShapes, Ports, with_shapes
from savedmodel_explorer.model.network.scopes import scope_tree
from savedmodel_explorer.model.network.tracing import Tracer, is_traceable
from savedmodel_explorer.model.network.training import training_facts
from savedmodel_explorer.model.network.unsaved import add_needed_weights
from savedmodel_explorer.model.network.wiring import Wiring
from savedmodel_explorer.model.ops.body import ABSENT, ARGUMENT
from savedmodel_explorer.model.shapes import Size, TensorType
from savedmodel_explorer.model.walks import breadth_first
from savedmodel_explorer.schema import op_table

Inputs = dict[str, TensorType]
Costs = dict[Layer, Size]


class _Measurement(NamedTuple):
    """The multiply-adds of each layer for some inputs."""

    costs: Costs
    has_misfit: bool
    """Some layer or op cannot take the shapes that these inputs lead to."""


def _all_layers(model: Layer) -> list[Layer]:
    return [layer for _, layer in every_layer([model])]


def _traceable_layers(holder: Layer) -> list[Layer]:
    return [layer for layer in holder.layers if is_traceable(layer)]


def _find_wrapped_model(model: Layer) -> Layer | None:
    """Return the one layer of a root that is no layer itself, but only holds the model."""
    if model.config or len(model.layers) != 1:
        return None
    (only,) = model.layers
    return only if only.layers else None


class _Builder:
    """The state of building one network, from the configuration first and else from the flow."""

    def __init__(self, document: Document, wanted: InputShapes) -> None:
        self._document = document
        self._wanted = wanted
        self._nesting = Nesting(document)
        self._unwrap()
        self._flow = main_flow(document)
        self._ports = Ports(document, self._flow, wanted) if self._flow else None
        self._wiring: Wiring | None = None
        self._input_keys = self._keys_of_configured_inputs()
        self.network = Network(self._model, self._stored_origin())

    @property
    def _model(self) -> Layer:
        return self._nesting.model

    def _unwrap(self) -> None:
        """Leave out the objects around a model, such as a tf.train.Checkpoint."""
        while inner := _find_wrapped_model(self._model):
            inner.own_weights += self._model.own_weights
            self._nesting.model = inner

    def _stored_origin(self) -> Origin:
        if self._model.config and self._model.config.layers:
            return Origin.CONFIG
        graph = self._document.objects
        layers = self._model.layers
        if graph.has_layers or self._model.config or any(layer.class_name for layer in layers):
            return Origin.OBJECTS
        # Plain objects with neither classes nor a flow tell no more than the paths of weights.
        return Origin.OBJECTS if layers and self._flow else Origin.WEIGHTS

    def _keys_of_configured_inputs(self) -> dict[str, str] | None:
        """Map the name of each configured input to its key among the network's inputs.

        Return None if the configuration does not describe the whole call.
        """
        config = self._model.config
        if config is None or not is_traceable(self._model):
            return None
        declared = declared_inputs(config)
        if self._ports is None or declared.keys() == self._ports.inputs.keys():
            return {name: name for name in declared}
        if len(declared) != 1 or len(self._ports.inputs) != 1:
            return None
        name, declared_type = next(iter(declared.items()))
        key, fed_type = next(iter(self._ports.inputs.items()))
        # A sole input may have another name. With another dtype, it is not the same tensor.
        return {name: key} if declared_type.dtype == fed_type.dtype else None

    def build(self, needs_steps: bool) -> Network:
        network = self.network
        network.inputs = self._inputs()
        costs = self._trace(network.inputs, records=True).costs
        if self._ports and (needs_steps or not self._is_fully_traced(self._ports, costs)):
            try:
                costs = self._follow_flow(self._ports)
            except ExplorerError as error:
                # A raised error holds the frames that it passed, so only a copy is kept.
                network.problems.append(error.copy())
        if self._wiring is None:
            self._nesting.group_by_names()
            # Grouping may have put all the layers under one scope, which is then the model.
            self._unwrap()
            self._trace_held_models()
        network.model = self._model
        for layer, cost in costs.items():
            layer.multiply_adds = cost
        self._connect_inputs_and_outputs()
        self._note_closed_ops()
        guess_classes(self._model)
        if self._model.multiply_adds is None:
            self._add_cost_at_default_size()
        return network

    def _inputs(self) -> Inputs:
        if self._ports:
            return self._ports.inputs
        config = self._model.config
        declared = declared_inputs(config) if config else {}
        is_binding = fixes_its_inputs(config) if config else False
        return with_shapes(declared, self._wanted, is_binding)

    def _trace(self, inputs: Inputs, records: bool) -> _Measurement:
        """Follow the configuration. With `records`, write the wiring and shapes into the layers."""
        if self._input_keys is None:
            return _Measurement({}, has_misfit=False)
        # The flow's outputs hold only for the network's own inputs, which a recording trace has.
        called = self._wiring.calls if self._wiring and records else ()
        from_flow = {layer: layer.outputs for layer in called if layer.outputs}
        # The only trace that does not record is that of `_add_cost_at_default_size`.
        is_at_default_size = not records
        is_resized = bool(self._wanted) or is_at_default_size
        tracer = Tracer(from_flow, is_resized=is_resized, records=records)
        costs = tracer.trace(self._model, [inputs[key] for key in self._input_keys.values()])
        if tracer.gave_up or self._nesting.is_cut_short:
            self._report_cut_short()
            costs[self._model] = None
        return _Measurement(costs, tracer.has_misfit)

    def _report_cut_short(self) -> None:
        # A model may be traced several times, and one report is enough.
        if not self.network.problems:
            cause = "has layers that are too many or too deeply nested to follow"
            fix = "What is listed is only a part. The Objects tree has the whole configuration."
            file = self._document.graph_file
            self.network.problems.append(ExplorerError("over-limit", file, cause, fix))

    def _has_outputs_of(self, ports: Ports) -> bool:
        """Say whether the model has the flow's outputs. A sole output may have another name."""
        results = self._model.results
        return results.keys() == ports.outputs.keys() or len(results) == len(ports.outputs) == 1

    def _is_fully_traced(self, ports: Ports, costs: Costs) -> bool:
        """Say whether the configuration alone gave the cost, the outputs and every shape.

        Custom layers and subclassed models have no rules, so they need the shapes of their ops.
        """
        if costs.get(self._model) is None or not self._has_outputs_of(ports):
            return False
        layers = _all_layers(self._model)
        return all(layer.outputs and layer.outputs[0].shape is not None for layer in layers)

    def _follow_flow(self, ports: Ports) -> Costs:
        """Place the flow's steps in layers, wire the layers by them, and return the costs."""
        model = self._model
        scopes = scope_tree(self._document)
        if scopes is None:
            return {}
        if not self._has_outputs_of(ports):
            # The configuration does not describe the whole call, so the flow wires every layer.
            self._input_keys = None
        configured = set()
        if self._input_keys is not None:
            configured = set(breadth_first([model], _traceable_layers))
        # Forget what the first trace wrote, since the layers are now wired and traced again.
        for layer in _all_layers(model):
            layer.calls = []
            layer.results = {}
            layer.inlets = {}
            layer.outputs = None
        call_paths = place_steps(self._nesting, scopes)
        self._wiring = Wiring(scopes.activity, call_paths, ports.types, configured)
        self._wiring.wire(model)
        if self.network.origin == Origin.WEIGHTS:
            self.network.origin = Origin.SCOPES
        return self._measure(ports.inputs, records=True).costs

    def _measure(self, inputs: Inputs, records: bool) -> _Measurement:
        """Find each layer's cost by its class's rule, or else by its ops."""
        costs, has_misfit = self._trace(inputs, records)
        if self._wiring is None or self._ports is None:
            return _Measurement(costs, has_misfit)
        by_step, ops_misfit = self._ports.costs_of_one_example(inputs)
        read_nodes = self._wiring.activity.read_nodes()
        for layer in _all_layers(self._model):
            if costs.get(layer) is not None:
                continue
            if layer is self._model:
                costs[layer] = shapes.total(by_step.values())
            elif calls := self._wiring.calls.get(layer):
                steps = chain.from_iterable(call.steps for call in calls)
                costs[layer] = shapes.total(by_step.get(step, 0) for step in steps)
            elif any(weight.node in read_nodes for weight in layer.weights):
                # The layer may run inside a branch or a loop, where its steps are not told apart.
                costs[layer] = None
            else:
                costs[layer] = 0
        return _Measurement(costs, has_misfit or ops_misfit)

    def _trace_held_models(self) -> None:
        """Trace each layer that no call has reached, from its own stored input shape.

        Only code calls the layers inside a custom one, but some of them store that shape.
        """
        for layer in _all_layers(self._model):
            config = layer.config
            if layer.outputs is None and config and (is_traceable(layer) or config.built_shape):
                # The costs are not needed. Tracing writes the shapes and wiring into the layers.
                Tracer({}).trace(layer, list(declared_inputs(config).values()))

    def _connect_inputs_and_outputs(self) -> None:
        network = self.network
        model = self._model
        if self._input_keys is not None:
            model.inlets = {name: [key] for name, key in self._input_keys.items()}
        if self._ports is None:
            network.outputs = {key: feed.type for key, feed in model.results.items()}
            return
        network.outputs = self._ports.outputs
        network.signature = self._ports.flow.entry.key
        # A sole output may have another name in the configuration, so it takes the flow's key.
        if len(model.results) == len(network.outputs) == 1:
            model.results = dict(zip(network.outputs, model.results.values(), strict=True))

    def _note_closed_ops(self) -> None:
        """List the flow's custom and compiled ops, and mark layers whose weights they may hide."""
        if self._ports is None:
            return
        network = self.network
        model = self._model
        # The cost of such an op is unknown, so a model whose cost is known has none.
        # After a problem, listing the steps could raise the error for too many ops.
        if model.multiply_adds is None and not network.problems:
            network.closed_ops = _closed_ops(self._ports.flow)
        if not network.closed_ops:
            return
        for layer in _all_layers(model):
            is_compiled = any(step.kind in op_table.COMPILED_OPS for step in layer.steps)
            if is_compiled and not layer.weights:
                layer.is_uncounted = True

    def _add_cost_at_default_size(self) -> None:
        """Measure at the first usual input size that fits, and keep that if it gives any cost."""
        if self.network.problems or self.network.closed_ops:
            return
        for inputs in candidate_sizes(self.network.inputs):
            costs, has_misfit = self._measure(inputs, records=False)
            if has_misfit:
                continue
            if any(costs.values()):
                self.network.default_inputs = inputs
                for layer, cost in costs.items():
                    layer.default_multiply_adds = cost
            return


def _closed_ops(flow: Flow) -> list[str]:
    """List the kinds of custom or compiled op in a flow, whose work cannot be seen."""
    # A step's kind may also be a function's name or a stand-in, and neither is a custom op.
    functions = flow.inliner.view.computation.positions
    kinds = {step.kind for step in flow.every_step} - functions.keys() - {ARGUMENT, ABSENT}
    return sorted(
        kind for kind in kinds if kind in op_table.COMPILED_OPS or op_table.is_custom(kind)
    )


def _point_into_checkpoint(network: Network, document: Document) -> None:
    """Give the weights the checkpoint's nodes, where the layers came from the graph beside it."""
    node_of_key = weights.inventory(document).node_of_key
    for layer in _all_layers(network.model):
        # A variable of the graph that the checkpoint does not store is left out.
        layer.own_weights = [
            replace(weight, node=node_of_key[weight.key])
            for weight in layer.own_weights
            if weight.key is not None and weight.key in node_of_key
        ]
        # The steps are those of the graph's document, and the checkpoint has no ops.
        layer.steps = []


def build_network(document: Document, wanted: InputShapes, needs_steps: bool = False) -> Network:
    """Build the network for the `wanted` shapes of some inputs, which go by key.

    With `needs_steps`, the layers are found in the flow even if a configuration tells them all.
    """
    jobs.begin("Finding the layers")
    source = graph_document(document)
    network = _Builder(source, wanted).build(needs_steps)
    if source.is_architecture_only:
        add_needed_weights(network.model)
    network.training = training_facts(source)
    if source is not document:
        _point_into_checkpoint(network, document)
    return network
