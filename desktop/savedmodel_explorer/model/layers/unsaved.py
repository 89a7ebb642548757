"""An architecture without weights gets those that its configuration calls for."""

from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.keras.weight_names import NEVER_TRAINED
from savedmodel_explorer.model.layers.from_config import Tracer
from savedmodel_explorer.model.layers.layer import Layer, Weight
from savedmodel_explorer.model.objects.graph import ROOT


def _has_known_weights(layer: Layer) -> bool:
    if layer.needed_weights is None:
        return bool(layer.layers) or layer.is_input or layer.is_op or layer.class_name == "Lambda"
    return all(shape is not None and None not in shape for shape in layer.needed_weights.values())


def add_needed_weights(model: Layer, tracer: Tracer) -> None:
    pending = [(model, "", True)]
    for layer, path, is_trainable in pending:
        config = tracer.configs[layer]
        is_trainable = is_trainable and config.is_trainable
        layer.is_uncounted = not _has_known_weights(layer)
        is_fixed = not is_trainable or config.kind == "Normalization"
        for name, shape in (layer.needed_weights or {}).items():
            elements = shapes.product(shape) if shape is not None else None
            trainable = not is_fixed and not NEVER_TRAINED.search(name)
            node = ROOT if layer.node is None else layer.node
            weight = Weight(path + name, None, node, config.dtype, shape, elements or 0, trainable)
            layer.own_weights.append(weight)
        pending += [(inner, f"{path}{inner.name}/", is_trainable) for inner in layer.layers]
