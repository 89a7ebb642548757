"""Group a model's weights as each of Keras's two layouts stores them."""

import re
from collections import Counter, deque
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
"""Matches a key such as "layers/dense/vars/0", and captures the layer's path if there is one."""


class WeightGroup(NamedTuple):
    """The weights that Keras loads together, in their order."""

    layer: str
    weights: list[Weight]


def _layer_path(weight: Weight) -> str:
    path, _, _ = weight.name.rpartition("/")
    return path


def _make_group(weights: list[Weight]) -> WeightGroup:
    return WeightGroup(_layer_path(weights[0]) or "the model", weights)


def _numbered_groups_from_keys(document: Document) -> dict[str, WeightGroup]:
    by_path: dict[str, list[Weight]] = {}
    for weight in sorted(parameters(document), key=lambda weight: natural_key(weight.key or "")):
        if key := _NUMBERED_KEY.fullmatch(weight.key or ""):
            path = key.group(1) or ""
            by_path.setdefault(path, []).append(weight)
    return {path: _make_group(weights) for path, weights in by_path.items()}


def _inner_paths(layer: Layer) -> Iterator[str]:
    """Yield the path under which Keras stores each layer inside this one, in their order."""
    if layer.class_name == "Bidirectional":
        yield from ("forward_layer", "backward_layer")
    elif layer.class_name in ("TimeDistributed", "SpectralNormalization"):
        yield "layer"
    else:
        seen: Counter[str] = Counter()
        for inner in layer.layers:
            # Keras does not count an op such as keras.ops.add among the layers of the class Add.
            # An op has no weights, so its own path is never used.
            base = "" if inner.is_op else group_name(inner.class_name)
            yield f"layers/{base}_{seen[base]}" if seen[base] else f"layers/{base}"
            seen[base] += 1


def _own_path(layer: Layer, weight: Weight) -> str:
    """Return the path inside a layer under which Keras stores one of its own weights."""
    if RECURRENT.fullmatch(layer.class_name) or layer.class_name == "RNN":
        return "cell"
    if layer.class_name in ATTENTION:
        _, _, part_name = _layer_path(weight).rpartition("/")
        part = _PART_GROUPS.get(part_name, "")
        # Only the multi-head class keeps its parts in attributes without a leading underscore.
        is_multi_head = layer.class_name == "MultiHeadAttention"
        return part if is_multi_head else f"_{part}"
    return ""


def _require_known(document: Document, layer: Layer, is_known: bool) -> None:
    if not is_known:
        cause = f"{document.location.title} does not say what weights {layer.name} has"
        raise wrong_call(cause, "Use a file of the model that has weights, in the same format.")


def _configured_model(document: Document) -> Layer:
    """Return the model's layers, or raise unless its configuration tells all their weights."""
    network = network_of(document)
    # The made-up layer only lends its name to the error's message.
    _require_known(document, Layer("each layer"), network.origin == Origin.CONFIG)
    for _, layer in every_layer(network.model.layers):
        _require_known(document, layer, not layer.is_uncounted)
    return network.model


def numbered_groups(document: Document) -> dict[str, WeightGroup]:
    """List groups by path, which holds each layer's class and its index within that class."""
    file = document.keras_file
    if file and file.has_weights and not file.has_named_weights:
        return _numbered_groups_from_keys(document)
    by_path: dict[str, list[Weight]] = {}
    pending = deque([("", _configured_model(document))])
    while pending:
        path, layer = pending.popleft()
        # Only its code says in which attributes a custom layer keeps its own layers.
        has_parts = len({_layer_path(weight) for weight in layer.own_weights}) > 1
        _require_known(document, layer, layer.class_name in ATTENTION or not has_parts)
        _require_known(document, layer, is_traceable(layer) or not layer.layers)
        for weight in layer.own_weights:
            by_path.setdefault(f"{path}/{_own_path(layer, weight)}".strip("/"), []).append(weight)
        # A wrapper's paths come from its class, however many layers its configuration holds.
        steps = zip(_inner_paths(layer), layer.layers, strict=False)
        pending += [(f"{path}/{step}", inner) for step, inner in steps]
    return {path: _make_group(weights) for path, weights in by_path.items()}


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
        model = _configured_model(document)
        groups = {layer.name: layer.weights for layer in model.layers}
        groups[TOP_LEVEL_WEIGHTS] = model.own_weights
        # An .h5 lists each layer's trainable weights before its frozen ones.
        for name, weights in groups.items():
            trainable = [weight for weight in weights if weight.trainable is not False]
            frozen = [weight for weight in weights if weight.trainable is False]
            groups[name] = trainable + frozen
    return {name: WeightGroup(name, weights) for name, weights in groups.items() if weights}
