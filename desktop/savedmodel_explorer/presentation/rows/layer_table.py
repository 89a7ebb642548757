"""The layers become rows here, for the window, the terminal, Markdown and CSV."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.summary.settings import settings_text
from savedmodel_explorer.analysis.tensors.cells import cell_text
from savedmodel_explorer.model.layers.layer import Layer, Network
from savedmodel_explorer.model.refs import LayerRef, Ref
from savedmodel_explorer.presentation.rows.outline import Entry, mapped
from savedmodel_explorer.text import listed, natural_key, printable, shape_text

HEADINGS = (
    "Layer",
    "Class",
    "Output",
    "Parameters",
    "Share",
    "Trainable",
    "Multiply-adds",
    "Fed by",
    "Settings",
)
NAME, CLASS, OUTPUT, PARAMETERS, SHARE, TRAINABLE, COST, FED_BY, SETTINGS = range(len(HEADINGS))
NUMERIC = (PARAMETERS, SHARE, COST)
GUESS_MARK = "~"
_LOOSE = "(in no layer)"


@dataclass(slots=True)
class LayerRow:
    path: tuple[str, ...]
    """This is empty for the weights that belong to no layer."""
    layer: Layer
    share: float
    """This is its part of all the parameters."""

    @property
    def ref(self) -> Ref:
        return LayerRef(self.path)

    @property
    def cells(self) -> tuple[str, ...]:
        layer = self.layer
        cost = "?" if layer.multiply_adds is None else f"{layer.multiply_adds:,}"
        return (
            layer.name,
            class_text(layer),
            outputs_text(layer),
            f"{layer.parameters:,}" if layer.is_counted else "?",
            f"{self.share:.1%}" if self.share else "",
            trainable_text(layer),
            cost,
            listed(layer.inputs, 4),
            settings_text(layer),
        )

    def sort_key(self, column: int) -> Any:
        layer = self.layer
        if column in (PARAMETERS, SHARE):
            return self.share
        if column == COST:
            return -1 if layer.multiply_adds is None else layer.multiply_adds
        if column == OUTPUT:
            return [math.prod(size or 1 for size in t.shape or ()) for t in layer.outputs or ()]
        return natural_key(self.cells[column])


def class_text(layer: Layer) -> str:
    return f"{GUESS_MARK}{layer.class_name}" if layer.is_guessed else layer.class_name


def outputs_text(layer: Layer) -> str:
    shapes = ("?" if t.shape is None else shape_text(t.shape) for t in layer.outputs or ())
    return listed(shapes, 3) or "?"


def trainable_text(layer: Layer) -> str:
    if not layer.tally.weights:
        return ""
    trained = layer.trainable_parameters
    if trained is None:
        return "?"
    return "yes" if trained == layer.parameters else "partly" if trained else "no"


class LayerTable:
    def __init__(self, network: Network) -> None:
        self.network = network
        self._total = max(1, network.model.parameters)

    def rows_in(self, holder: Layer, path: tuple[str, ...] = ()) -> list[LayerRow]:
        rows = [
            LayerRow((*path, layer.name), layer, layer.parameters / self._total)
            for layer in holder.layers
        ]
        if not path and holder.own_weights:
            loose = Layer(_LOOSE, own_weights=holder.own_weights)
            rows.append(LayerRow((), loose, loose.parameters / self._total))
        return rows

    def every_row(self) -> Iterator[LayerRow]:
        stack = self.rows_in(self.network.model)[::-1]
        while stack:
            yield (row := stack.pop())
            if row.layer.layers:
                stack += self.rows_in(row.layer, row.path)[::-1]

    def outline(self, column: int = -1, descending: bool = False) -> Sequence[Entry]:
        """The layers inside a nested model are sorted among themselves."""

        def entries(holder: Layer, path: tuple[str, ...]) -> Sequence[Entry]:
            rows = self.rows_in(holder, path)
            if column >= 0:
                rows.sort(key=lambda row: row.sort_key(column), reverse=descending)
            return mapped(rows, partial(entry, is_few=len(rows) <= 12))

        def entry(row: LayerRow, is_few: bool) -> Entry:
            inside = entries(row.layer, row.path) if row.layer.layers else ()
            note = "The class is guessed from its ops and weights." if row.layer.is_guessed else ""
            return Entry(row.cells, inside, row.ref, help=note, expanded=is_few, payload=row)

        return entries(self.network.model, ())

    def _records(self) -> Iterator[list[str]]:
        yield list(HEADINGS)
        for row in jobs.each(self.every_row()):
            cells = ["/".join(row.path) or row.layer.name, *row.cells[1:]]
            cells[FED_BY] = ", ".join(row.layer.inputs)
            yield cells

    def as_csv(self) -> str:
        out = io.StringIO()
        for cells in self._records():
            for column in (PARAMETERS, COST):
                cells[column] = cells[column].replace(",", "")
            csv.writer(out, lineterminator="\n").writerow(
                cell_text(printable(cell)) for cell in cells
            )
        return out.getvalue()

    def as_markdown(self) -> str:
        def escaped(cell: str) -> str:
            return re.sub(
                r"[\\`*~|<>&]|\](?=[(\[])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(cell)
            )

        lines = [list(map(escaped, cells)) for cells in self._records()]
        lines.insert(1, ["---:" if column in NUMERIC else "---" for column in range(len(HEADINGS))])
        return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
