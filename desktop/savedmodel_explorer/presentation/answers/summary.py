"""Write the JSON of `summary`."""

from collections.abc import Iterable

from savedmodel_explorer.analysis.about.about import Output
from savedmodel_explorer.analysis.summary.settings import main_settings
from savedmodel_explorer.analysis.summary.summary import Summary
from savedmodel_explorer.model.network.layer import Layer, Weight
from savedmodel_explorer.model.shapes import TensorType
from savedmodel_explorer.presentation.answers.about import about_json
from savedmodel_explorer.presentation.answers.basics import Json, problems_json, shape_json


def _type_json(known: TensorType) -> Json:
    return {"dtype": known.dtype or None, "shape": shape_json(known.shape)}


def _shapes_json(types: Iterable[TensorType]) -> list[list[int | None] | None]:
    return [shape_json(known.shape) for known in types]


def _output_json(output: Output) -> Json:
    return {"layer": output.layer, "meaning": output.meaning.value if output.meaning else None}


def _weight_json(weight: Weight) -> Json:
    return {
        "name": weight.name,
        "key": weight.key,
        "dtype": weight.dtype,
        "shape": shape_json(weight.shape),
        "trainable": weight.trainable,
    }


def _layer_json(layer: Layer) -> Json:
    outputs = layer.outputs
    return {
        "name": layer.name,
        "class": layer.class_name or None,
        "class_is_guessed": layer.is_guessed,
        "output_shapes": None if outputs is None else _shapes_json(outputs),
        "parameters": layer.parameters if layer.is_counted else None,
        "trainable_parameters": layer.trainable_parameters,
        "multiply_adds": layer.multiply_adds,
        "default_multiply_adds": layer.default_multiply_adds,
        "inputs": layer.inputs,
        "settings": main_settings(layer),
        "weights": [_weight_json(weight) for weight in layer.weights],
        "layers": [_layer_json(inner) for inner in layer.layers],
    }


def summary_json(summary: Summary) -> Json:
    """Give a network's inputs, outputs, totals and nested layers."""
    network = summary.network
    default_inputs = network.default_inputs or {}
    default_shapes = {key: shape_json(known.shape) for key, known in default_inputs.items()}
    answer = {
        "name": network.model.name or None,
        "source": network.origin.value,
        "signature": network.signature or None,
        "about": about_json(summary.about) | {"sentence": summary.sentence or None},
        "inputs": {
            key: _type_json(known) | {"preprocessing": summary.ends.preprocessing.get(key)}
            for key, known in network.inputs.items()
        },
        "outputs": {
            key: _type_json(known) | _output_json(summary.ends.outputs[key])
            for key, known in network.outputs.items()
        },
        "parameters": summary.totals.parameters if summary.totals.is_counted else None,
        "trainable_parameters": summary.totals.trainable,
        "multiply_adds": network.model.multiply_adds,
        "default_multiply_adds": network.model.default_multiply_adds,
        "default_input_shapes": default_shapes or None,
        "training": dict(network.training),
        "weights": [_weight_json(weight) for weight in network.model.own_weights],
        "layers": [_layer_json(layer) for layer in network.model.layers],
        "problems": problems_json(summary.problems),
    }
    if summary.tensors is not None:
        answer["tensors"] = {name: _type_json(known) for name, known in summary.tensors.items()}
    return answer
