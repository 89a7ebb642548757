"""A document's network comes from its Keras configuration, else its objects, else its scopes."""

from collections import defaultdict
from dataclasses import replace

from savedmodel_explorer import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model import shapes, weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.layers.from_config import Tracer, declared_inputs
from savedmodel_explorer.model.layers.from_names import add_by_name, unwrap
from savedmodel_explorer.model.layers.from_objects import join_objects
from savedmodel_explorer.model.layers.layer import Layer, Network, Origin, every_layer
from savedmodel_explorer.model.layers.parameters import parameters
from savedmodel_explorer.model.layers.traced import InputShapes, Traced, with_shapes
from savedmodel_explorer.model.layers.training import training_facts
from savedmodel_explorer.model.layers.unsaved import add_needed_weights
from savedmodel_explorer.model.main_graph import graph_document, main_entry
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.objects.saved import SavedObjects
from savedmodel_explorer.model.ops.entries import EntryPoint
from savedmodel_explorer.model.ops.reach import Reach, Run
from savedmodel_explorer.model.ops.view import OpsView
from savedmodel_explorer.model.refs import TOP_LEVEL
from savedmodel_explorer.model.shapes import TensorType
from savedmodel_explorer.schema import op_table


def _from_weights(document: Document) -> Layer:
    model = Layer("")
    add_by_name(model, parameters(document))
    unwrap(model)
    return model


def _from_ops(document: Document, traced: Traced) -> tuple[Layer, Origin]:
    reader, costs = traced.scopes()
    is_grouped = any("/" in weight.name for weight in parameters(document))
    if (
        reader.has_scoped_weights
        or not is_grouped
        or (reader.weights_read and not document.objects.stored)
    ):
        model = reader.read()
        used = set(model.weights)
        add_by_name(model, (weight for weight in parameters(document) if weight not in used))
        return model, Origin.SCOPES
    # The ops have no scopes, so each product counts towards the layer whose weight it reads.
    model, cost_of = _from_weights(document), defaultdict(list)
    for step, count in costs.items():
        for weight in reader.weights_read.get(step, [])[:1]:
            cost_of[weight].append(count)
    for _, layer in every_layer(model.layers):
        layer.multiply_adds = shapes.total(count for w in layer.weights for count in cost_of[w])
    model.multiply_adds = shapes.total(costs.values())
    return model, Origin.OBJECTS if document.objects.stored else Origin.WEIGHTS


def _sharper(by_rule: list[TensorType], by_ops: list[TensorType]) -> list[TensorType]:
    """A rule has only the sizes that the layer before it gave. The batch stays as declared."""
    try:
        return [
            ours._replace(shape=(ours.shape[0], *(shapes.merged(ours.shape, its.shape) or ())[1:]))
            if ours.shape
            else ours
            for ours, its in zip(by_rule, by_ops, strict=True)
        ]
    except ValueError:
        return by_rule


def _fill_gaps(model: Layer, scoped: Layer) -> None:
    """Custom layers and subclassed models have no rules, but their ops have shapes."""
    by_name = {layer.name: layer for _, layer in reversed(list(every_layer(scoped.layers)))}
    pending = [(model, scoped)]
    for holder, twin in pending:
        siblings = {layer.name: layer for layer in twin.layers}
        for layer in holder.layers:
            other = siblings.get(layer.name) or (
                by_name.get(layer.name) if holder is model else None
            )
            if other is None:
                continue
            if not layer.calls or not layer.outputs or layer.outputs[0].shape is None:
                layer.outputs = other.outputs
            elif len(layer.calls) == 1 and other.outputs:
                layer.outputs = _sharper(layer.outputs, other.outputs)
            layer.calls, layer.ops = layer.calls or other.calls, other.ops
            if layer.multiply_adds is None:
                layer.multiply_adds = other.multiply_adds
            pending.append((layer, other))
    model.results = model.results or scoped.results
    if model.multiply_adds is None:
        model.multiply_adds = scoped.multiply_adds


def _from_keras(
    document: Document, config: LayerConfig, traced: Traced | None, wanted: InputShapes
) -> Network:
    tracer, inputs = Tracer(), declared_inputs(config)
    if traced is None:
        inputs = with_shapes(inputs, wanted)
    elif wanted:
        fed = traced.inputs
        pairs = (
            zip(inputs, fed, strict=True)
            if len(inputs) == len(fed) == 1
            else zip(inputs, inputs, strict=True)
        )
        inputs |= {name: fed[key] for name, key in pairs if key in fed}
    model = tracer.layer_of(config)
    if model.layers:
        tracer.call(config, list(inputs.values()))
    origin = Origin.CONFIG if model.layers else Origin.OBJECTS
    join_objects(document, model, tracer)
    if document.keras_file and not document.keras_file.has_weights:
        add_needed_weights(model, tracer)
    if len(model.layers) == 1 and not config.entry and model.layers[0].layers:
        model.layers[0].own_weights += model.own_weights
        model = model.layers[0]
    outputs = {key: feed.type for key, feed in model.results.items()}
    network = Network(model, origin, inputs, outputs)
    if tracer.gave_up:
        cause = "has layers that are too many or too deeply nested to follow"
        fix = "What is listed is only a part. The Objects tree has the whole configuration."
        network.problems.append(ExplorerError("over-limit", document.graph_file, cause, fix))
        model.multiply_adds = None
    return network


def _has_keras_layers(document: Document) -> bool:
    graph = document.objects
    if not isinstance(graph, SavedObjects):
        return graph.has_layers
    near = [ROOT, *(child for _, child in graph.edges[ROOT][:1000] if graph.has(child))]
    return any(graph.config(node) is not None for node in near)


def _closed_ops(view: OpsView, entry: EntryPoint) -> list[str]:
    """An entry that is a function has its ends inside it, so all of that function counts."""
    functions = {wire.op.frame.body.function for wire in entry.outputs.values()} - {TOP_LEVEL}
    ends = [wire.name for wire in entry.outputs.values() if wire.op.is_top_level]
    kinds = {op.kind for op in Reach(view, {entry.key: Run(ends)}).ops()}
    kinds.update(*(view.computation.op_counts.get(function, ()) for function in functions))
    kinds -= view.computation.positions.keys()
    return sorted(k for k in kinds if k in op_table.COMPILED_OPS or op_table.is_custom(k))


def _rehome(network: Network, document: Document) -> None:
    """The layers came from the graph beside a checkpoint, but must point into the checkpoint."""
    node_of_key = weights.inventory(document).node_of_key
    for layer in (network.model, *(layer for _, layer in every_layer(network.model.layers))):
        stored = (weight for weight in layer.own_weights if weight.key in node_of_key)
        layer.own_weights = [replace(w, node=node_of_key[w.key or ""]) for w in stored]
        layer.ops = []


def build_network(document: Document, wanted: InputShapes) -> Network:
    """`wanted` gives the shapes of some inputs, by key."""
    jobs.begin("Finding the layers")
    source = graph_document(document)
    graph, view, entry = source.objects, source.ops, main_entry(source)
    traced = Traced(source, view, entry, wanted) if view and entry else None
    config = LayerConfig(graph.config(ROOT), source.keras_version.startswith("1."))
    has_layers = _has_keras_layers(source)
    if has_layers:
        network = _from_keras(source, config, traced, wanted)
    else:
        network = Network(Layer(""), Origin.WEIGHTS, with_shapes({}, {} if traced else wanted))
    try:
        if traced and not has_layers:
            network.model, network.origin = _from_ops(source, traced)
        elif traced and _has_gaps(network.model):
            _fill_gaps(network.model, traced.scopes()[0].read())
    except ExplorerError as error:
        network.problems.append(error.copy())
    if network.origin == Origin.WEIGHTS and not network.model.layers:
        network.model = _from_weights(source)
    if traced:
        network.inputs, network.outputs, network.signature = (
            traced.inputs,
            traced.outputs,
            traced.entry.key,
        )
        # The cost of such an op is unknown, so a model whose cost is known has none.
        if view and network.model.multiply_adds is None:
            network.closed_ops = _closed_ops(view, traced.entry)
    network.training = training_facts(source, config)
    if source is not document:
        _rehome(network, document)
    return network


def _has_gaps(model: Layer) -> bool:
    unknown = (
        not layer.outputs or layer.outputs[0].shape is None
        for _, layer in every_layer(model.layers)
    )
    return model.multiply_adds is None or any(unknown)
