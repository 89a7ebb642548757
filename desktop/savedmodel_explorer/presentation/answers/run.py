"""Write the JSON of `run`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from savedmodel_explorer.analysis.tensors.values import json_values
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.presentation.answers.basics import Json
from savedmodel_explorer.presentation.answers.tensors import tensor_json

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.calls.trial import Trial

_MOST_JSON_VALUES = 10_000


def outputs_json(tensors: Mapping[str, Tensor]) -> Json:
    """Describe each output with its statistics, and with its values if there are at most 10,000."""
    outputs = {}
    for key, tensor in tensors.items():
        outputs[key] = tensor_json(tensor, stats=True, sha256=False)
        outputs[key]["values"] = json_values(tensor) if tensor.size <= _MOST_JSON_VALUES else None
    return outputs


def trial_json(trial: "Trial") -> Json:
    """Give the outputs of a run in TensorFlow, and how they differ between runs or models."""
    return {
        "outputs": outputs_json(trial.outputs),
        "notes": trial.feeds.notes,
        "tensorflow_version": trial.result.tensorflow_version,
        "deterministic": None if trial.between_runs is None else not trial.between_runs,
        "differences_between_runs": trial.between_runs,
        "differences_from_other": trial.against_other,
        # `problems` is always empty here, but is a key of the released JSON.
        "problems": [],
    }
