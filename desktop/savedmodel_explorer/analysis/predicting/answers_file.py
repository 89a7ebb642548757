"""Write the answers to a batch as a CSV file, with an example in each row."""

import csv
import io
from typing import Any

from savedmodel_explorer.analysis.about.about import Meaning
from savedmodel_explorer.analysis.predicting.classes import ranked
from savedmodel_explorer.analysis.predicting.prediction import Prediction
from savedmodel_explorer.analysis.tensors.cells import cell_text
from savedmodel_explorer.errors import wrong_call

_MOST_COLUMNS = 16_000
"""The most values in a row, which is a little below the 16,384 columns of a spreadsheet."""


def _is_unbatched(prediction: Prediction) -> bool:
    """Say whether the outputs lack a batch axis, so that a whole vector answers one example."""
    if any(len(tensor.shape) > 1 for tensor in prediction.outputs.values()):
        return False
    if prediction.examples:
        return len(prediction.examples) == 1
    # A binary classifier may give a vector with one sigmoid for each example.
    classes = prediction.classes
    return classes is not None and classes.meaning != Meaning.INDEPENDENT_PROBABILITIES


def _columns(prediction: Prediction) -> list[tuple[str, list[Any]]]:
    """List each column of the table as its heading and its values."""
    outputs, classes = prediction.outputs, prediction.classes
    batch_sizes = {tensor.shape[0] if tensor.shape else 1 for tensor in outputs.values()}
    # Outputs that disagree on the size of the batch go into one row.
    count = batch_sizes.pop() if len(batch_sizes) == 1 and not _is_unbatched(prediction) else 1
    if not count or sum(tensor.size for tensor in outputs.values()) > _MOST_COLUMNS * count:
        raise wrong_call("The answers do not fit a table", "Export each output as a .npy file.")
    names = prediction.examples if len(prediction.examples) == count else range(1, count + 1)
    columns: list[tuple[str, list[Any]]] = [("example", list(names))]
    if classes:
        best = ranked(classes, outputs[classes.output], most=1)
        # A vector with a value for each example has no best class in each row.
        if len(best) == count:
            columns.append(("best class", [scores[0].label for scores in best]))
    for key, tensor in outputs.items():
        values = tensor.array().reshape(count, -1).T
        if classes and classes.output == key and len(classes.labels) == len(values):
            headings = classes.labels
        elif len(values) == 1:
            headings = [key]
        else:
            headings = [f"{key}[{index}]" for index in range(len(values))]
        columns += zip(headings, map(list, values), strict=True)
    return columns


def answers_csv(prediction: Prediction) -> bytes:
    """Return the bytes of a CSV file with a row of headings, and a row for each example."""
    text = io.StringIO()
    columns = [[heading, *values] for heading, values in _columns(prediction)]
    rows = zip(*columns, strict=True)
    csv.writer(text).writerows(map(cell_text, row) for row in rows)
    # The name of an example's file may hold bytes that are no UTF-8, as lone surrogates.
    return text.getvalue().encode(errors="backslashreplace")
