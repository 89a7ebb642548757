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
        {
            "dtype": output.dtype,
            "shape": list(output.shape),
            "stats": statistics_json(output.statistics),
        }
        for output in layer.outputs
    ]
    return {"name": "/".join(layer.path), "outputs": outputs, "dead": layer.is_dead}


def _gap_json(gap: Gap) -> Json:
    names = {"name": "/".join(gap.path), "other": "/".join(gap.other_path)}
    # The error is infinite where the two disagree on a NaN or an infinity. JSON has no such number.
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
    """Give the outputs and notes, with any top classes, layers and comparison.

    The top classes are those of the first example, and are given only if the classes have names.
    """
    classes = prediction.classes
    first_non_finite = None
    if non_finite := prediction.non_finite:
        first_non_finite = {"layer": "/".join(non_finite.path), "weight": non_finite.weight}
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
        ranking_by_example = ranked(classes, prediction.outputs[classes.output], _MOST_CLASSES)
        answer["top"] = [
            {"label": best.label, "score": best.score if math.isfinite(best.score) else None}
            for best in ranking_by_example[0]
        ]
    if prediction.kept:
        answer["layer_outputs"] = outputs_json(prediction.kept)
    if prediction.activations is not None:
        answer["layers"] = list(map(_layer_json, prediction.activations))
    if prediction.comparison:
        answer |= comparison_json(prediction.comparison)
    return answer
