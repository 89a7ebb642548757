"""Answer a question in the worker process: open the model, read the inputs, and run it."""

from collections.abc import Iterator

import numpy as np

from savedmodel_explorer.analysis.calls import inputs
from savedmodel_explorer.analysis.calls.sample import Call
from savedmodel_explorer.analysis.checks import mixed_export
from savedmodel_explorer.analysis.checks.codes import Severity
from savedmodel_explorer.analysis.checks.runner import CHECKS, run_checks
from savedmodel_explorer.analysis.predicting.classes import find_classes
from savedmodel_explorer.analysis.predicting.comparing import LayerValues, compare, worse_of
from savedmodel_explorer.analysis.predicting.non_finite import Lookout, worst_in
from savedmodel_explorer.analysis.predicting.prediction import (
    Activation,
    Comparison,
    Figures,
    LayerPath,
    Prediction,
    Question,
)
from savedmodel_explorer.analysis.predicting.runner import Runner
from savedmodel_explorer.analysis.tensors.statistics import statistics
from savedmodel_explorer.base.text import counted
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats.tensor import Array, ArrayTensor
from savedmodel_explorer.inference.failures import CALL_FAILS
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.opening import read_document

_EXAMPLES_AT_ONCE = 16
_SMALL_BATCH_BYTES = 2**22
"""Inputs below this size are sent whole. Splitting saves memory, but costs more calls."""


def _has_batch_size(array: Array, size: int) -> bool:
    return array.ndim > 0 and len(array) == size


def _batches(call: Call, feeds: inputs.Feeds) -> Iterator[dict[str, Array]]:
    """Split the examples of a file or a folder, if they are many or the model takes only one."""
    arrays = feeds.arrays
    count = max((len(array) for array in arrays.values() if array.ndim), default=0)
    declared_sizes = {sample.declared[0] for sample in call.inputs if sample.declared}
    takes_only_one = 1 in declared_sizes
    can_split = feeds.is_batch and declared_sizes <= {1, None}
    is_small = sum(array.nbytes for array in arrays.values()) < _SMALL_BATCH_BYTES
    if not can_split or (is_small and not takes_only_one):
        yield arrays
        return
    size = 1 if takes_only_one else _EXAMPLES_AT_ONCE
    for start in range(0, count, size):
        yield {
            key: x[start : start + size] if _has_batch_size(x, count) else x
            for key, x in arrays.items()
        }


def _join_batches(parts: list[Array]) -> Array:
    if len(parts) == 1:
        return parts[0]
    if len({part.shape[1:] for part in parts}) > 1:
        raise wrong_call("The answers differ in shape, so they make no batch", "Send one example.")
    return np.concatenate(parts) if parts[0].ndim else np.stack(parts)


def _join_by_key(batches: list[dict[str, Array]]) -> dict[str, Array]:
    return {key: _join_batches([batch[key] for batch in batches]) for key in batches[0]}


def _figures(array: Array) -> Figures:
    tensor = ArrayTensor("", array)
    return Figures(tensor.dtype, tensor.shape, statistics(tensor))


def _layer_values(name: str, kept: LayerValues) -> dict[str, Array]:
    """Return the outputs of the named layer, under the keys name, name:1 and so on."""
    arrays = next((x for path, x in kept.items() if "/".join(path) == name), None)
    if not arrays:
        cause = f"No layer with the path {name!r} gives a tensor in this call"
        raise wrong_call(cause, "Choose one of the layers that have an output.")
    keys = (f"{name}:{number}" if number else name for number in range(len(arrays)))
    return dict(zip(keys, arrays, strict=True))


def _health_errors(document: Document) -> list[tuple[str, str]]:
    # Hashing a large graph takes seconds, and a wrong fingerprint stops no load and no call.
    checks = [check for check in CHECKS if check.run is not mixed_export.fingerprint]
    findings = run_checks(document, quick=True, checks=checks).findings
    errors = [finding for finding in findings if finding.severity == Severity.ERROR]
    return [(str(error.code), error.message) for error in errors]


class _Calls:
    """Call a model on one batch of the examples after another, and gather what is asked for."""

    def __init__(self, question: Question, runner: Runner, other: Runner | None) -> None:
        self._question, self._runner, self._other = question, runner, other
        self.lookout = Lookout()
        self.results: list[dict[str, Array]] = []
        self.kept: list[dict[str, Array]] = []
        self.figures: dict[LayerPath, list[Figures]] = {}
        """The figures of each layer's outputs, for the first batch alone."""
        self.comparison: Comparison | None = None

    def run(self, batch: dict[str, Array]) -> None:
        question = self._question
        values: dict[LayerPath, list[Array]] = {}

        def watch(path: LayerPath, arrays: list[Array]) -> None:
            self.lookout.see(path, arrays)
            if question.wants_layers and not self.results:
                self.figures[path] = list(map(_figures, arrays))
            if self._other or "/".join(path) == question.kept_layer:
                values[path] = arrays

        outputs = self._runner.run(batch, watch)
        self.results.append(outputs)
        self.kept.append(_layer_values(question.kept_layer, values) if question.kept_layer else {})
        if self._other:
            compared = compare(batch, values, outputs, self._other)
            # The first batch has no earlier comparison, so it is merged with itself.
            self.comparison = worse_of(self.comparison or compared, compared)


def _examples_in(batch: dict[str, Array]) -> int:
    return max(len(array) for array in batch.values() if array.ndim)


def _call_in_batches(
    question: Question, runner: Runner, other: Runner | None, feeds: inputs.Feeds
) -> _Calls:
    first, *rest = _batches(runner.call, feeds)
    calls = _Calls(question, runner, other)
    calls.run(first)
    if not rest:
        return calls
    size = _examples_in(first)
    # The size is 1 only for a model that takes one example, which cannot be given them all.
    if size > 1 and any(not _has_batch_size(x, size) for x in calls.results[0].values()):
        # The model answers the batch as a whole, so it must get the whole batch.
        calls = _Calls(question, runner, other)
        calls.run(feeds.arrays)
        return calls
    for batch in rest:
        calls.run(batch)
    feeds.notes.append(f"The examples were sent {size} at a time.")
    if question.wants_layers:
        feeds.notes.append(f"The layers' figures cover the first {counted(size, 'example')}.")
    return calls


def _predict(question: Question, document: Document) -> Prediction:
    runner = Runner(document, question.signature)
    other = None
    if question.other:
        other_document = read_document(*question.other)
        key = runner.call.signature.key
        other = Runner(other_document, key if key in other_document.signatures else None)
    feeds = inputs.feeds(runner.call, question.given, may_split=True)
    # The notes so far are about the inputs. Those about batches are added to the same list.
    input_notes = len(feeds.notes)
    calls = _call_in_batches(question, runner, other, feeds)
    arrays = _join_by_key(calls.results)
    kept = _join_by_key(calls.kept)
    answer = Prediction(
        {key: ArrayTensor(key, x) for key, x in arrays.items()},
        feeds.notes,
        feeds.examples,
        feeds.pictures,
        kept={key: ArrayTensor(key, x) for key, x in kept.items()},
        comparison=calls.comparison,
        input_notes=input_notes,
    )
    answer.non_finite = calls.lookout.verdict(runner.document, runner.layers, arrays)
    for key, array in feeds.arrays.items():
        if kind := worst_in([array]):
            answer.notes.append(f"{key}: it holds {kind}.")
    if question.wants_layers:
        # A graph without layers has figures for its ops, which stay in the order that they ran.
        order = [path for path in runner.layers if path in calls.figures] or calls.figures
        answer.activations = [Activation(path, calls.figures[path]) for path in order]
    # A runner's notes are the keys of a dict, so a note that both models give appears once.
    answer.notes += runner.notes | (other.notes if other else {})
    answer.is_random = runner.is_random
    answer.seconds = runner.seconds
    answer.classes = find_classes(document, answer.outputs, question.labels)
    return answer


def compute_prediction(question: Question) -> Prediction:
    """Open the model, run it on the question's inputs, and gather what was asked for."""
    document = read_document(*question.model)
    try:
        answer = _predict(question, document)
    except ExplorerError as error:
        # A call of a broken model fails through no fault of the inputs.
        if error.code == CALL_FAILS and (errors := _health_errors(document)):
            _, message = errors[0]
            error.fix = f"The model has a health error, which may be the cause: {message}"
            # Only a copy has the new fix among the arguments that are pickled for the parent.
            raise error.copy() from None
        raise
    if question.checks_health:
        answer.health_errors = _health_errors(document)
    return answer
