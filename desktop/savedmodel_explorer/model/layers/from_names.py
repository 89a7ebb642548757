"""This module groups weights into layers by their names, where nothing else is known."""

from collections.abc import Iterable

from savedmodel_explorer import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.layers.guessing import guess_from_weights
from savedmodel_explorer.model.layers.layer import Layer, Weight
from savedmodel_explorer.model.layers.naming import INNER_SCOPE


def _steps(weight: Weight) -> list[str]:
    """A cell or a projection is a part of its layer, and no layer of its own."""
    steps = weight.name.split("/", limits.LAYER_NESTING)[:-1]
    is_part = len(steps) > 1 and INNER_SCOPE.fullmatch(steps[-1]) and "ward_" not in steps[-1]
    return steps[:-1] if is_part else steps


def add_by_name(model: Layer, weights: Iterable[Weight]) -> None:
    """Each weight joins the layer that its name leads to, which is made if it is not there."""
    children: dict[Layer, dict[str, Layer]] = {}
    made = []
    for weight in jobs.each(weights):
        layer = model
        for name in _steps(weight):
            if layer not in children:
                children[layer] = {inner.name: inner for inner in layer.layers}
            if name not in children[layer]:
                children[layer][name] = Layer(name)
                layer.layers.append(children[layer][name])
                made.append(children[layer][name])
            layer = children[layer][name]
        layer.own_weights.append(weight)
    for layer in made:
        guess_from_weights(layer)


def unwrap(model: Layer) -> None:
    """A scope that holds everything is the model's own name, and says nothing."""
    while len(model.layers) == 1 and model.layers[0].layers and not model.layers[0].class_name:
        (wrapper,) = model.layers
        model.layers, model.own_weights = wrapper.layers, model.own_weights + wrapper.own_weights
