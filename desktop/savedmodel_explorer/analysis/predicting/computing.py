"""Answer a question in the worker process: open the model, read the inputs, and run it."""

from collections.abc import Iterator

import numpy as np

from savedmodel_explorer.analysis.calls import inputs
from savedmodel_explorer.analysis.calls.sample import Call
from savedmodel_explorer.analysis.checks import mixed_export
from savedmodel_explorer.analysis.checks.codes import Severity
from savedmodel_explorer.analysis.checks.runner import CHECKS, run_checks
from savedmodel_explorer.analysis.predicting.classes import find_classes
from savedmodel_explorer.analysis.predicting.comparing import LayerValues, compare
from savedmodel_explorer.analysis.predicting.non_finite import Lookout, worst_in
from savedmodel_explorer.analysis.predicting.prediction import (
    Activation,
    Figures,
    LayerPath,
    Prediction,
    Question,
)
from savedmodel_explorer.analysis.predicting.runner import Runner
from savedmodel_explorer.analysis.tensors.statistics import statistics
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats.tensor import Array, ArrayTensor, Tensor
from savedmodel_explorer.inference.failures import CALL_FAILS
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.opening import read_document
from savedmodel_explorer.text import counted

_EXAMPLES_AT_ONCE = 16
_SMALL_BATCH_BYTES = 2**22


def _portions(call: Call, feeds: inputs.Feeds) -> Iterator[dict[str, Array]]:
    """Split the examples of a file or a folder, if they are many or the model takes only one."""
    arrays = feeds.arrays
    count = max((len(array) for array in arrays.values() if array.ndim), default=0)
    batches = {sample.declared[0] for sample in call.inputs if sample.declared}
    is_small = sum(array.nbytes for array in arrays.values()) < _SMALL_BATCH_BYTES
    if not feeds.is_batch or not batches <= {1, None} or (is_small and 1 not in batches):
        yield arrays
        return
    size = 1 if 1 in batches else _EXAMPLES_AT_ONCE
    for start in range(0, count, size):
        yield {
            key: x[start : start + size] if x.shape[:1] == (count,) else x
            for key, x in arrays.items()
        }


def _joined(parts: list[Array]) -> Array:
    if not parts[1:]:
        return parts[0]
    if len({part.shape[1:] for part in parts}) > 1:
        raise wrong_call("The answers differ in shape, so they make no batch", "Send one example.")
    return np.concatenate(parts) if parts[0].ndim else np.stack(parts)


def _figures(array: Array) -> Figures:
    tensor = ArrayTensor("", array)
    return Figures(tensor.dtype, tensor.shape, statistics(tensor))


def _layer_values(name: str, kept: LayerValues) -> dict[str, Tensor]:
    if not (arrays := next((x for path, x in kept.items() if "/".join(path) == name), None)):
        cause = f"No layer with the path {name!r} gives a tensor in this call"
        raise wrong_call(cause, "Choose one of the layers that have an output.")
    keys = (f"{name}:{number}" if number else name for number in range(len(arrays)))
    return {key: ArrayTensor(key, x) for key, x in zip(keys, arrays, strict=True)}


def _health_errors(document: Document) -> list[tuple[str, str]]:
    # The fingerprint is the slowest check, and it finds no error, only a warning.
    checks = [check for check in CHECKS if check.run is not mixed_export.fingerprint]
    findings = run_checks(document, quick=True, checks=checks).findings
    return [(str(f.code), f.message) for f in findings if f.severity == Severity.ERROR]


def _predict(question: Question, document: Document) -> Prediction:
    runner = Runner(document, question.signature)
    other = None
    if question.other:
        other_document = read_document(*question.other)
        key = runner.call.signature.key
        other = Runner(other_document, key if key in other_document.signatures else None)
    feeds = inputs.feeds(runner.call, question.given, may_split=True)
    lookout, kept, figures = (
        Lookout(),
        dict[LayerPath, list[Array]](),
        dict[LayerPath, list[Figures]](),
    )

    def watch(path: LayerPath, arrays: list[Array]) -> None:
        lookout.see(path, arrays)
        if question.wants_layers:
            figures[path] = list(map(_figures, arrays))
        if other or "/".join(path) == question.kept_layer:
            kept[path] = arrays

    first, *rest = _portions(runner.call, feeds)
    results = [runner.run(first, watch), *(runner.run(portion, lookout.see) for portion in rest)]
    arrays = {key: _joined([result[key] for result in results]) for key in results[0]}
    answer = Prediction(
        {key: ArrayTensor(key, x) for key, x in arrays.items()},
        feeds.notes,
        feeds.examples,
        feeds.pictures,
    )
    answer.non_finite = lookout.verdict(runner.document, runner.layers, arrays)
    answer.notes += [
        f"{key}: it holds {kind}." for key, x in feeds.arrays.items() if (kind := worst_in([x]))
    ]
    if rest and (question.wants_layers or other):
        count = max(len(array) for array in first.values() if array.ndim)
        answer.notes.append(f"The layers' figures cover the first {counted(count, 'example')}.")
    if question.wants_layers:
        order = [path for path in runner.layers if path in figures] or figures
        answer.activations = [Activation(path, figures[path]) for path in order]
    if question.kept_layer:
        answer.kept = _layer_values(question.kept_layer, kept)
    if other:
        answer.comparison = compare(first, kept, results[0], other)
    answer.notes += runner.notes | (other.notes if other else {})
    answer.is_random, answer.seconds = runner.is_random, runner.seconds
    answer.classes = find_classes(document, answer.outputs, question.labels)
    return answer


def compute_prediction(question: Question) -> Prediction:
    document = read_document(*question.model)
    try:
        answer = _predict(question, document)
    except ExplorerError as error:
        # A call of a broken model fails through no fault of the inputs.
        if error.code == CALL_FAILS and (errors := _health_errors(document)):
            error.fix = f"The model has a health error, which may be the cause: {errors[0][1]}"
            raise error.copy() from None
        raise
    if question.checks_health:
        answer.health_errors = _health_errors(document)
    return answer
