"""Find models that load and run, and whose answers mean nothing."""

from collections.abc import Iterator
from itertools import chain

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.step import Step, past_copies
from savedmodel_explorer.model.main_graph import answering_flow
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Layer, Weight, every_layer
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.refs import LayerRef, ObjectRef

_PROJECTIONS = ("BiasAdd", "MatMul", "Conv2D")
_KEEPING_VALUES = {"Reshape": 0, "Cast": 0, "Squeeze": 0, "ExpandDims": 0}
"""The ops that hand their values on, each with the position of the input that has them."""
_ROUNDING = 1e-5
"""A variance that is computed as a difference can fall this far below zero."""


def _is_softmax_of_one(layer: Layer) -> bool:
    shape = layer.outputs[0].shape if layer.outputs else None
    if not shape or not layer.config or not layer.config.is_stock:
        return False
    if layer.class_name != "Softmax":
        return layer.settings.get("activation") == "softmax" and shape[-1] == 1
    axis = layer.settings.get("axis", -1)
    if type(axis) is int and axis in range(-len(shape), len(shape)):
        return shape[axis] == 1
    return False


def _softmaxes_of_one(flow: Flow) -> Iterator[Step]:
    """Yield the Softmax steps over one value that give an output or follow a projection.

    Any other is left out, because attention over one token has such a softmax too.
    """
    answers: set[Step] = set()
    for output in flow.outputs.values():
        answers.update(step for step, _ in flow.trace_back(output, _KEEPING_VALUES))
    for step in flow.forward:
        if step.kind != "Softmax" or not step.inputs:
            continue
        logits = step.inputs[0]
        if step in answers or past_copies(logits).step.kind in _PROJECTIONS:
            shape = flow.types.of(logits).shape
            if shape and shape[-1] == 1:
                yield step


def softmax_of_one(context: Context) -> Iterator[Finding]:
    """Report a softmax over one value, which always gives 1."""
    document = context.document
    evidence = []
    context.sound_graph()
    if document.has_keras_config:
        layers = every_layer(network_of(document).model.layers)
        paths = (path for path, layer in layers if _is_softmax_of_one(layer))
        evidence = [Evidence("/".join(path), LayerRef(path)) for path in paths]
    elif flow := answering_flow(document):
        evidence = [Evidence(step.path, step.op.ref) for step in _softmaxes_of_one(flow)]
    if evidence:
        names = listed(dict.fromkeys(item.text for item in evidence), 2)
        message = f"{names} takes a softmax over one value, so it gives 1 for every input."
        yield Finding(Code.SOFTMAX_OF_ONE, message, evidence)


def _mentions_variance(document: Document) -> bool:
    """Say whether any object is named like a variance, which is cheaper than naming the weights.

    The keys need no search, since TensorFlow makes each from the names of the edges to its object.
    """
    graph = document.objects
    own_names = (graph.info(node).name for node in range(len(graph)))
    return any("variance" in name for name in chain(document.tree.edge_name, own_names))


def _variances(document: Document) -> Iterator[Weight]:
    """Yield the variances of BatchNormalization and Normalization, by the names Keras gives."""
    if document.objects.stored and not _mentions_variance(document):
        return
    names = {weight.name for weight in parameters(document)}
    for weight in parameters(document):
        layer_path, slash, own_name = weight.name.rpartition("/")
        if own_name == "moving_variance":
            yield weight
        elif slash and own_name == "variance":
            # Only a mean and a count beside it mark this as a Normalization layer's variance.
            siblings = {f"{layer_path}/{other}" for other in ("mean", "count")}
            if siblings <= names:
                yield weight


def negative_variance(context: Context) -> Iterator[Finding]:
    """Report normalization layers that store a variance below zero."""
    document = context.document
    context.require_index()
    tensors = document.tensors
    if not tensors:
        return
    evidence = []
    for weight in _variances(document):
        if weight.key in tensors and weight.elements and "float" in weight.dtype:
            # The key is in `tensors`, so `or ""` is only for mypy.
            least = min(float(block.min()) for block in tensors[weight.key or ""].blocks())
            if least < -_ROUNDING:
                evidence.append(
                    Evidence(f"{weight.name} holds {least:.3g}", ObjectRef(weight.node))
                )
    if evidence:
        message = f"{evidence[0].text}. No data has such a variance, and it can make answers NaN."
        yield Finding(Code.NEGATIVE_VARIANCE, message, evidence)
