"""Turn a CSV file into inputs, with an example in each row."""

import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from savedmodel_explorer.analysis.calls.sample import SampleInput
from savedmodel_explorer.analysis.calls.typed_examples import serialized_example
from savedmodel_explorer.base.text import counted, listed, shorten, type_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.tensor import Array, object_array
from savedmodel_explorer.model.examples import ExampleInput

_TRUTHS = {"true": 1, "false": 0}


def read_text(path: Path) -> str:
    """Decode a whole file, or raise ExplorerError if it is not text."""
    text = files.decode_text(files.read_whole(path))
    if text is None:
        raise ExplorerError("wrong-call", path, "is not text", "Save it as UTF-8.")
    return text


def _is_number(cell: str) -> bool:
    try:
        _parse_number(cell)
    except ValueError:
        return False
    return True


def _parse_number(cell: str) -> int | float:
    """Read a cell as a number. A whole one stays an int, since a float cannot hold every id."""
    text = cell.strip().lower()
    if text in _TRUTHS:
        return _TRUTHS[text]
    return int(text) if text.lstrip("+-").isdecimal() else float(text)


def _row_shape(sample: SampleInput) -> list[int]:
    """Return an input's shape without the batch axis, and with 1 for each unknown size."""
    return [size or 1 for size in (sample.declared or ())[1:]]


def _column_names(sample: SampleInput) -> list[str]:
    count = math.prod(_row_shape(sample))
    return [sample.key] if count == 1 else [f"{sample.key}_{position}" for position in range(count)]


class Rows:
    """The cells of a CSV or TSV file, whose rows must all be equally long."""

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = io.StringIO(read_text(path), newline="")
        try:
            reader = csv.reader(lines, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
            self._rows = [row for row in reader if row]
        except csv.Error as error:
            raise self._make_error(f"is no CSV file ({error})", "Export it again.") from None
        if not self._rows:
            raise self._make_error("has no rows", "Put one example in each row.")
        for number, row in enumerate(self._rows, 1):
            if len(row) != len(self._rows[0]):
                cause = f"has {counted(len(row), 'column')} in row {number}"
                raise self._make_error(
                    cause, f"Give every row {len(self._rows[0])}, as the first has."
                )
        self.header = [cell.strip() for cell in self._rows[0]]

    def _make_error(self, cause: str, fix: str) -> ExplorerError:
        return ExplorerError("wrong-call", self._path, cause, fix)

    def _values(self, rows: Sequence[Sequence[str]], dtype: str) -> list[Any]:
        """Return all the cells of some rows in one list, as numbers unless `dtype` is string."""
        cells = [cell for row in rows for cell in row]
        if not cells:
            raise self._make_error("has only a header", "Put one example in each row below it.")
        if dtype == "string":
            return cells
        odd = next((cell for cell in cells if not _is_number(cell)), None)
        if odd is not None:
            raise self._make_error(
                f"has {shorten(repr(odd), 60)} where a number must be", "Correct it."
            )
        return list(map(_parse_number, cells))

    def _column(self, name: str, dtype: str) -> list[Any]:
        if self.header.count(name) > 1:
            raise self._make_error(f"has two columns named {name}", "Rename one.")
        position = self.header.index(name)
        return self._values([[row[position]] for row in self._rows[1:]], dtype)

    def _require_columns(self, names: Sequence[str]) -> None:
        if missing := [name for name in names if name not in self.header]:
            cause = f"has no column {listed(missing, 20)}; its header is {listed(self.header, 20)}"
            raise self._make_error(cause, f"Name the columns {listed(names, 20)}.")

    def _note(self, count: int, used: Sequence[str]) -> str:
        unused = [name for name in self.header if name not in used]
        ending = f" Not used: {listed(unused)}." if unused else ""
        return f"{self._path.name}, {counted(count, 'row')}, with columns picked by name.{ending}"

    def by_column(self, samples: Sequence[SampleInput]) -> tuple[dict[str, Array], str]:
        """Give each of several inputs the column named KEY, or KEY_0, KEY_1… if it takes more."""
        names = {sample.key: _column_names(sample) for sample in samples}
        used = [name for own in names.values() for name in own]
        self._require_columns(used)
        arrays = {}
        for sample in samples:
            columns = [object_array(self._column(name, sample.dtype)) for name in names[sample.key]]
            arrays[sample.key] = np.stack(columns, axis=1).reshape(-1, *_row_shape(sample))
        return arrays, self._note(len(self._rows) - 1, used)

    def as_examples(self, records: ExampleInput) -> tuple[Array, str]:
        """Serialize each row as a tf.Example, by column name, and add a note on what was read."""
        features = records.features
        self._require_columns([name for name, feature in features.items() if feature.required])
        names = [name for name in features if name in self.header]
        if not names:
            # No column is of any use, so the error asks for the optional features too.
            self._require_columns(list(features))
        columns = [self._column(name, features[name].dtype) for name in names]
        examples = [
            serialized_example(
                {name: [value] for name, value in zip(names, row, strict=True)}, features
            )
            for row in zip(*columns, strict=True)
        ]
        return object_array(examples), self._note(len(examples), names)

    def as_one(self, sample: SampleInput) -> tuple[Array, str]:
        """Give all columns to one input, in the order in which they stand."""
        is_text = sample.dtype == "string"
        if is_text:
            # Any cell could be an example, so only the input's own name marks a header.
            has_header = self.header == [sample.key]
        else:
            has_header = not any(map(_is_number, self.header))
        rows = self._rows[1:] if has_header else self._rows
        width = len(self.header)
        values = object_array(self._values(rows, sample.dtype))
        # An input of unknown rank is given the table as it stands.
        shape = (None, None) if sample.declared is None else sample.declared
        example_shape = shape[1:]
        fixed_elements = math.prod(size for size in example_shape if size)
        note = f"{self._path.name}, {counted(len(rows), 'row')} of {counted(width, 'column')}"
        note += (
            f" in the order {listed(self.header, 20)}" if has_header else ", read without a header"
        )
        # For an input of (batch, steps, features), the whole file may be a single sequence.
        if len(example_shape) == 2:
            steps, features = example_shape
            if features == width and steps in (None, len(rows)):
                return values.reshape(1, -1, width), f"{note}, sent as the steps of one example."
        free_axes = example_shape.count(None)
        if free_axes == 0:
            row_fits = width == fixed_elements
        else:
            row_fits = free_axes == 1 and width % fixed_elements == 0
        if not row_fits:
            taken = f"{sample.key} is {type_text(sample.dtype, shape)}"
            fix = f"Give {counted(fixed_elements, 'column')}, without an index or a label."
            raise self._make_error(f"has {counted(width, 'column')}, and the input {taken}", fix)
        sizes = [size or -1 for size in example_shape]
        return np.reshape(values, (len(rows), *sizes)), f"{note}."
