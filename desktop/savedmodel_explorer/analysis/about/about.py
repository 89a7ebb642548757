"""Gather what a model is: its family, its classes, its limits, and the meaning of its ends."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from savedmodel_explorer.analysis.about.labels import labels_of
from savedmodel_explorer.analysis.about.preprocessing import preprocessing_of
from savedmodel_explorer.analysis.about.traits import Trait, traits_of
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.model.card import Card, card_of
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Layer, Network

_KEEPING_MEANING = ("Dropout", "Identity", "Reshape", "Flatten", "Squeeze", "Cast")
"""The layers and ops that leave the meaning of their input's values as it is."""
_LINEAR_OP = re.compile(r"BiasAdd|(Batch)?MatMul\w*")
"""Matches the ops in which a layer without an activation ends."""


@dataclass(frozen=True)
class About:
    """A model's card, its class names if they fit, and its traits."""

    card: Card
    labels: list[str] | None
    traits: list[Trait]


@once_per_owner
def about(document: Document) -> About:
    """Gather a document's card, class names and traits, once."""
    labels = labels_of(document)
    names = labels.names if labels and labels.fit else None
    return About(card_of(document), names, traits_of(document))


class Meaning(StrEnum):
    """The kind of score that an output's values are."""

    PROBABILITIES = "probabilities"
    INDEPENDENT_PROBABILITIES = "independent probabilities"
    LOGITS = "logits"


class Output(NamedTuple):
    """The layer that gives an output and what its values mean, where those are known."""

    layer: str | None
    meaning: Meaning | None


class Ends(NamedTuple):
    """A sentence on each input's preprocessing, and the meaning of each output, by key."""

    preprocessing: dict[str, str | None]
    outputs: dict[str, Output]


def _last_layer(holder: Layer, name: str) -> Layer | None:
    """Go from the layer that gives an output to the innermost one that computes it."""
    # The bound ends the walk even if the wiring has a cycle.
    for _ in holder.layers:
        layer = next((inner for inner in holder.layers if inner.name == name), None)
        if layer is None:
            return None
        if layer.layers and len(layer.results) == 1:
            (result,) = layer.results.values()
            return _last_layer(layer, result.source) or layer
        if layer.class_name not in _KEEPING_MEANING or len(layer.inputs) != 1:
            return layer
        name = layer.inputs[0]
    return None


def _activation(layer: Layer) -> str:
    """Name the function that a layer ends in, by its settings or else by its last op."""
    if layer.config and not layer.is_op and layer.config.is_stock:
        default = "softmax" if layer.class_name == "Softmax" else ""
        return str(layer.settings.get("activation", default))
    kinds = [step.kind for step in layer.steps if step.kind not in (*_KEEPING_MEANING, "Const")]
    last = kinds[-1] if kinds else layer.class_name
    return "linear" if _LINEAR_OP.fullmatch(last) else last.lower()


def _output(document: Document, network: Network, key: str) -> Output:
    feed = network.model.results.get(key)
    if feed is None or (layer := _last_layer(network.model, feed.source)) is None:
        return Output(None, None)
    activation = _activation(layer)
    card = card_of(document)
    meanings = {"softmax": Meaning.PROBABILITIES, "sigmoid": Meaning.INDEPENDENT_PROBABILITIES}
    meaning = meanings.get(activation)
    # Without an activation, only what the model was made for says that its values are logits.
    has_class_loss = "crossentropy" in network.training.get("loss", "").lower()
    is_known_classifier = card.is_classifier or about(document).labels is not None
    is_for_classes = has_class_loss or is_known_classifier
    is_named_logits_by_library = card.publisher is not None and key == "logits"
    if (activation == "linear" and is_for_classes) or is_named_logits_by_library:
        meaning = Meaning.LOGITS
    return Output(feed.source, meaning)


@once_per_owner
def ends_of(document: Document) -> Ends:
    """Say what the model does to each input first, and what each output is."""
    network = network_of(document)
    outputs = {key: _output(document, network, key) for key in network.outputs}
    return Ends(preprocessing_of(document, network), outputs)
