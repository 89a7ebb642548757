"""Say in which order the older HDF5 layout stores the weights of a layer, at any depth."""

from typing import NamedTuple

from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.keras.weight_names import (
    ATTENTION,
    ATTENTION_PARTS,
    is_never_trained,
    is_stored_as_integers,
    weight_order,
)
from savedmodel_explorer.model.keras.weight_shapes import has_no_weights


class WeightOwner(NamedTuple):
    """The layer to which the loader gives one stored weight, and the name that it gets."""

    layer: LayerConfig
    name: str
    """The weight's name in the layer. A part of the layer is a scope, as in query/kernel."""


class _Halves(NamedTuple):
    """A layer's weights, split into those that training changes and the others."""

    trained: list[WeightOwner]
    fixed: list[WeightOwner]


def _own_names(layer: LayerConfig) -> list[str] | None:
    """Name a layer's weights, without those of inner layers, or return None if they are unknown."""
    if layer.kind in ATTENTION:
        roles = ["kernel", "bias"] if layer.settings.get("use_bias", True) else ["kernel"]
        return [f"{part}/{role}" for part in ATTENTION_PARTS.values() for role in roles]
    if layer.kind in ("RNN", "StackedRNNCells"):
        names = []
        for cell in layer.cells:
            if (own := weight_order(cell.kind, cell.settings)) is None:
                return None
            names += [f"{cell.name}/{name}" if cell.name else name for name in own]
        return names
    is_wrapper = layer.kind in ("TimeDistributed", "Bidirectional")
    is_holder = layer.is_functional or layer.is_sequential or is_wrapper
    if is_holder or layer.is_op or layer.kind == "InputLayer" or has_no_weights(layer.kind):
        return []
    return weight_order(layer.kind, layer.settings)


def _split_by_training(layer: LayerConfig, is_keras_3: bool, depth: int) -> _Halves | None:
    if depth >= limits.LAYER_NESTING or (names := _own_names(layer)) is None:
        return None
    own = _Halves([], [])
    for name in names:
        is_fixed = is_never_trained(layer.kind, name) or is_stored_as_integers(name, layer.settings)
        half = own.fixed if is_fixed else own.trained
        half.append(WeightOwner(layer, name))
    inner = [_split_by_training(other, is_keras_3, depth + 1) for other in layer.inner]
    if None in inner:
        return None
    # No None is left here, so the filter is only for mypy.
    parts = [own, *filter(None, inner)]
    trained = [weight for part in parts for weight in part.trained]
    fixed = [weight for part in parts for weight in part.fixed]
    if layer.is_trainable:
        return _Halves(trained, fixed)
    if is_keras_3:
        # In a frozen layer, Keras 3 keeps the weights of each inner layer together.
        by_layer = [weight for part in parts for weight in part.trained + part.fixed]
        return _Halves([], by_layer)
    return _Halves([], trained + fixed)


def stored_order(layer: LayerConfig, is_keras_3: bool) -> list[WeightOwner] | None:
    """List a layer's weights as they are stored, or None if only code says what it holds.

    Those that training changes come first, from all the layers inside, and then the others.
    """
    halves = _split_by_training(layer, is_keras_3, 0)
    return None if halves is None else halves.trained + halves.fixed
