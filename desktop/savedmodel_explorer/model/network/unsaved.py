"""Work out the weights of an architecture that was saved without any, from its configuration."""

from collections import deque

from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.keras.config import TRANSPARENT_WRAPPERS, LayerConfig
from savedmodel_explorer.model.keras.weight_names import is_never_trained
from savedmodel_explorer.model.network.layer import Layer, Weight
from savedmodel_explorer.model.network.tracing import is_traceable
from savedmodel_explorer.model.objects.graph import ROOT


def _has_known_weights(layer: Layer) -> bool:
    """Say whether a layer's own weights can be counted.

    Inputs, ops, Lambdas and mere holders of layers are taken to have none, even if never traced.
    """
    if layer.needed_weights is None:
        # A transparent wrapper adds weights of its own, such as a pruning mask, and has no rule.
        is_holder = is_traceable(layer) and layer.class_name not in TRANSPARENT_WRAPPERS
        return is_holder or layer.is_input or layer.is_op or layer.class_name == "Lambda"
    return all(shape is not None and None not in shape for shape in layer.needed_weights.values())


def add_needed_weights(model: Layer) -> None:
    """Give each layer the weights that it calls for, and mark those that cannot be counted."""
    pending = deque([(model, "", True)])
    while pending:
        layer, path, is_trainable = pending.popleft()
        config = layer.config or LayerConfig(None)
        is_trainable = is_trainable and config.is_trainable
        layer.is_uncounted = not _has_known_weights(layer)
        for name, shape in (layer.needed_weights or {}).items():
            weight = Weight(
                name=path + name,
                key=None,
                # The weight has no object of its own, so links to it lead to its layer or model.
                node=ROOT if layer.node is None else layer.node,
                dtype=config.dtype,
                shape=shape,
                elements=shapes.product(shape) or 0,
                trainable=is_trainable and not is_never_trained(config.kind, name),
            )
            layer.own_weights.append(weight)
        pending += [(inner, f"{path}{inner.name}/", is_trainable) for inner in layer.layers]
