"""Group a model's weights as each of Keras's two layouts stores them."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from savedmodel_explorer.base.text import natural_key
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.weight_names import (
    ATTENTION,
    ATTENTION_PARTS,
    RECURRENT,
    group_name,
)
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Layer, Origin, Weight, every_layer
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.network.tracing import is_traceable
from savedmodel_explorer.model.objects.keras_by_order import TOP_LEVEL_WEIGHTS, named_weight_keys

_PART_GROUPS = {name: group for group, name in ATTENTION_PARTS.items()}
_NUMBERED_KEY = re.compile(r"(?s)(?:(.*)/)?vars/[0-9]+")


class WeightGroup(NamedTuple):
    """The weights that Keras loads together, in their order."""

    layer: str
    weights: list[Weight]


def _group(weights: list[Weight]) -> WeightGroup:
    return WeightGroup(weights[0].name.rpartition("/")[0] or "the model", weights)


def _stored_numbered(document: Document) -> dict[str, WeightGroup]:
    by_path: dict[str, list[Weight]] = {}
    for weight in sorted(parameters(document), key=lambda weight: natural_key(weight.key or "")):
        if key := _NUMBERED_KEY.fullmatch(weight.key or ""):
            by_path.setdefault(key[1] or "", []).append(weight)
    return {path: _group(weights) for path, weights in by_path.items()}


def _inner_paths(layer: Layer) -> Iterator[str]:
    if layer.class_name == "Bidirectional":
        yield from ("forward_layer", "backward_layer")
    elif layer.class_name in ("TimeDistributed", "SpectralNormalization"):
        yield "layer"
    else:
        seen: Counter[str] = Counter()
        for inner in layer.layers:
            base = "" if inner.is_op else group_name(inner.class_name)
            yield f"layers/{base}_{seen[base]}" if seen[base] else f"layers/{base}"
            seen[base] += 1


def _own_path(layer: Layer, weight: Weight) -> str:
    if RECURRENT.fullmatch(layer.class_name) or layer.class_name == "RNN":
        return "cell"
    if layer.class_name in ATTENTION:
        part = _PART_GROUPS.get(weight.name.rpartition("/")[0].rpartition("/")[2], "")
        return part if layer.class_name == ATTENTION[0] else f"_{part}"
    return ""


def _require_known(document: Document, layer: Layer, is_known: bool) -> None:
    if not is_known:
        cause = f"{document.location.title} does not say what weights {layer.name} has"
        raise wrong_call(cause, "Use a file of the model that has weights, in the same format.")


def _layers(document: Document) -> Layer:
    network = network_of(document)
    _require_known(document, Layer("each layer"), network.origin == Origin.CONFIG)
    for _, layer in every_layer(network.model.layers):
        _require_known(document, layer, not layer.is_uncounted)
    return network.model


def numbered_groups(document: Document) -> dict[str, WeightGroup]:
    """List groups by path, which holds each layer's class and its place among that class."""
    file = document.keras_file
    if file and file.has_weights and not file.has_named_weights:
        return _stored_numbered(document)
    by_path: dict[str, list[Weight]] = {}
    pending = [("", _layers(document))]
    for path, layer in pending:
        # Only its code says in which attributes a custom layer keeps its own layers.
        has_parts = len({weight.name.rpartition("/")[0] for weight in layer.own_weights}) > 1
        _require_known(document, layer, layer.class_name in ATTENTION or not has_parts)
        _require_known(document, layer, is_traceable(layer) or not layer.layers)
        for weight in layer.own_weights:
            by_path.setdefault(f"{path}/{_own_path(layer, weight)}".strip("/"), []).append(weight)
        steps = zip(_inner_paths(layer), layer.layers, strict=False)
        pending += [(f"{path}/{step}", inner) for step, inner in steps]
    return {path: _group(weights) for path, weights in by_path.items()}


def ordered_groups(document: Document) -> dict[str, WeightGroup]:
    """List by name, in order, the groups of the model's own layers that have weights."""
    file = document.keras_file
    if file and file.has_named_weights:
        by_key = {weight.key: weight for weight in parameters(document)}
        groups = {
            name: [by_key[key] for key in keys if key in by_key]
            for name, keys in named_weight_keys(file).items()
        }
    else:
        model = _layers(document)
        groups = {layer.name: layer.weights for layer in model.layers}
        groups[TOP_LEVEL_WEIGHTS] = model.own_weights
        for name, weights in groups.items():
            groups[name] = sorted(weights, key=lambda weight: weight.trainable is False)
    return {name: WeightGroup(name, weights) for name, weights in groups.items() if weights}
