"""Write the answers to a batch as a CSV file, with an example in each row."""

import csv
import io
from typing import Any

from savedmodel_explorer.analysis.predicting.classes import ranked
from savedmodel_explorer.analysis.predicting.prediction import Prediction
from savedmodel_explorer.analysis.tensors.cells import cell_text
from savedmodel_explorer.errors import wrong_call

_MOST_COLUMNS = 16_000
"""A spreadsheet holds a few more."""


def _columns(prediction: Prediction) -> list[tuple[str, list[Any]]]:
    outputs, classes = prediction.outputs, prediction.classes
    counts = {tensor.shape[0] if tensor.shape else 1 for tensor in outputs.values()}
    count = counts.pop() if len(counts) == 1 else 1
    if not count or sum(tensor.size for tensor in outputs.values()) > _MOST_COLUMNS * count:
        raise wrong_call("The answers do not fit a table", "Export each output as a .npy file.")
    names = prediction.examples if len(prediction.examples) == count else range(1, count + 1)
    columns: list[tuple[str, list[Any]]] = [("example", list(names))]
    if classes and len(best := ranked(classes, outputs[classes.output], 1)) == count:
        columns.append(("best class", [row[0].label for row in best]))
    for key, tensor in outputs.items():
        values = tensor.array().reshape(count, -1).T
        headings = [f"{key}[{n}]" for n in range(len(values))] if len(values) != 1 else [key]
        if classes and classes.output == key and len(classes.labels) == len(values):
            headings = classes.labels
        columns += zip(headings, map(list, values), strict=True)
    return columns


def answers_csv(prediction: Prediction) -> bytes:
    """Return the bytes of a CSV file with a row of headings, and a row for each example."""
    text = io.StringIO()
    rows = zip(*([heading, *values] for heading, values in _columns(prediction)), strict=True)
    csv.writer(text).writerows(map(cell_text, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")
