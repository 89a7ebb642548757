"""Write the JSON of `predict`."""

import math

from savedmodel_explorer.analysis.predicting.classes import ranked
from savedmodel_explorer.analysis.predicting.prediction import (
    Activation,
    Comparison,
    Gap,
    Prediction,
)
from savedmodel_explorer.presentation.answers.basics import Json
from savedmodel_explorer.presentation.answers.run import outputs_json
from savedmodel_explorer.presentation.answers.tensors import statistics_json

_MOST_CLASSES = 10


def _layer_json(layer: Activation) -> Json:
    outputs = [
        {"dtype": one.dtype, "shape": list(one.shape), "stats": statistics_json(one.statistics)}
        for one in layer.outputs
    ]
    return {"name": "/".join(layer.path), "outputs": outputs, "dead": layer.is_dead}


def _gap_json(gap: Gap) -> Json:
    names = {"name": "/".join(gap.path), "other": "/".join(gap.other_path)}
    error = None if gap.error == float("inf") else gap.error
    return names | {"error": error, "differs": gap.differs}


def comparison_json(comparison: Comparison) -> Json:
    """Say where two models first differ on an input, and by how much at each layer."""
    first = comparison.first
    first_difference = None
    if first:
        first_difference = {"layer": "/".join(first.path), "error": _gap_json(first)["error"]}
    return {
        "first_difference": first_difference,
        "differences": {
            "layers": list(map(_gap_json, comparison.layers)),
            "outputs": list(map(_gap_json, comparison.outputs)),
            "not_compared": comparison.unpaired,
            "tolerance": comparison.tolerance,
        },
    }


def prediction_json(prediction: Prediction) -> Json:
    """Give the outputs and notes, with any top classes, layers and comparison."""
    spoiled, classes = prediction.non_finite, prediction.classes
    first_non_finite = None
    if spoiled:
        first_non_finite = {"layer": "/".join(spoiled.path), "weight": spoiled.weight}
    answer: Json = {
        "outputs": outputs_json(prediction.outputs),
        "first_non_finite": first_non_finite,
        "notes": prediction.notes,
        "examples": prediction.examples,
        "health_errors": [
            {"code": code, "message": text} for code, text in prediction.health_errors
        ],
    }
    if classes and classes.are_named:
        best = ranked(classes, prediction.outputs[classes.output], _MOST_CLASSES)[0]
        answer["top"] = [
            {"label": one.label, "score": one.score if math.isfinite(one.score) else None}
            for one in best
        ]
    if prediction.kept:
        answer["layer_outputs"] = outputs_json(prediction.kept)
    if prediction.activations is not None:
        answer["layers"] = list(map(_layer_json, prediction.activations))
    if prediction.comparison:
        answer |= comparison_json(prediction.comparison)
    return answer
