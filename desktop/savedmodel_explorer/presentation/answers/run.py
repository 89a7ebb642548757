"""This is the JSON of `run`."""

from savedmodel_explorer.analysis.calls.trial import Trial
from savedmodel_explorer.analysis.tensors.values import json_values
from savedmodel_explorer.presentation.answers.basics import Json
from savedmodel_explorer.presentation.answers.tensors import tensor_json

_MOST_JSON_VALUES = 10_000


def trial_json(trial: Trial) -> Json:
    outputs = {}
    for key, tensor in trial.outputs.items():
        outputs[key] = tensor_json(tensor, stats=True, sha256=False)
        outputs[key]["values"] = json_values(tensor) if tensor.size <= _MOST_JSON_VALUES else None
    return {
        "outputs": outputs,
        "tensorflow_version": trial.result.tensorflow_version,
        "deterministic": None if trial.between_runs is None else not trial.between_runs,
        "differences_between_runs": trial.between_runs,
        "differences_from_other": trial.against_other,
        "problems": [],
    }
