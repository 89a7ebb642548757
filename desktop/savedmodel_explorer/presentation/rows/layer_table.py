"""Turn the layers into rows for the window, the terminal, Markdown and CSV."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from savedmodel_explorer.analysis.summary.repeats import Fold, Piece, fold_repeats, layers_in
from savedmodel_explorer.analysis.summary.settings import settings_text
from savedmodel_explorer.analysis.tensors.cells import cell_text
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import Shape, listed, natural_key, printable, shape_text
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.network.layer import Feed, Layer, Network
from savedmodel_explorer.model.refs import LayerRef, Ref
from savedmodel_explorer.presentation.rows.outline import Entry, mapped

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
DEFAULT_SIZE_MARK = "*"
_NO_LAYER_NAME = "(in no layer)"
_FEW_ROWS = 12
"""The most sibling rows that start expanded."""
_MARKDOWN_SPECIAL = r"[\\`*~|<>&]|\](?=[(\[])|(?<![^\W_])_|_(?![^\W_])"
"""A character that Markdown would take for markup.

That is a markup sign, a "]" before "(" or "[", or a "_" that is not between letters or digits.
"""
_BACKSLASH_BEFORE_MATCH = r"\\\g<0>"


@dataclass(slots=True)
class LayerRow:
    """One row of the table: a layer, a fold of repeated layers, or the weights in no layer."""

    path: tuple[str, ...]
    """The names that lead to the layer, or none for the weights that belong to no layer."""
    layer: Layer
    share: float
    """The row's fraction of all the parameters."""
    depth: int = 0
    fold: Fold | None = None
    """The repeated layers that the row stands for, if any.

    `layer` is then a stand-in for them all, and `path` leads to the first of them.
    """

    @property
    def ref(self) -> Ref:
        """The ref of the row's layer, or of a fold's layers from first to last."""
        return LayerRef(self.path, self.fold.layers[-1].name if self.fold else "")

    @property
    def cells(self) -> tuple[str, ...]:
        """The text under each of `HEADINGS`."""
        layer = self.layer
        return (
            layer.name,
            class_text(layer),
            outputs_text(layer),
            f"{layer.parameters:,}" if layer.is_counted else "?",
            f"{self.share:.1%}" if self.share else "",
            trainable_text(layer),
            cost_text(layer),
            listed(layer.inputs, 4),
            settings_text(layer),
        )

    def sort_key(self, column: int) -> Any:
        """Return what a column sorts by: its figures, or else its text in natural order."""
        layer = self.layer
        if column in (PARAMETERS, SHARE):
            return self.share
        if column == COST:
            return layer.multiply_adds or layer.default_multiply_adds or 0
        if column == OUTPUT:
            return [_known_elements(output.shape) for output in layer.outputs or ()]
        return natural_key(self.cells[column])


def _known_elements(shape: Shape) -> int:
    """Multiply a shape's sizes, leaving out those that are unknown or zero."""
    return math.prod(size for size in shape or () if size)


def class_text(layer: Layer) -> str:
    """Write a layer's class, with a mark if it is a guess."""
    return f"{GUESS_MARK}{layer.class_name}" if layer.is_guessed else layer.class_name


def cost_text(layer: Layer) -> str:
    """Write a layer's multiply-adds, marked if they are for the default size, or "?"."""
    if layer.multiply_adds is not None:
        return f"{layer.multiply_adds:,}"
    count = layer.default_multiply_adds
    return "?" if count is None else f"{count:,}{DEFAULT_SIZE_MARK}"


def outputs_text(layer: Layer) -> str:
    """Write the shapes of a layer's first few outputs, with "?" for what is unknown."""
    outputs = layer.outputs or ()
    texts = ("?" if output.shape is None else shape_text(output.shape) for output in outputs)
    return listed(texts, 3) or "?"


def trainable_text(layer: Layer) -> str:
    """Say "yes", "partly", "no" or "?" for a layer with weights, and "" for any other."""
    if not layer.tally.weights:
        return ""
    trained = layer.trainable_parameters
    if trained is None:
        return "?"
    if trained == layer.parameters:
        return "yes"
    return "partly" if trained else "no"


def _as_one_layer(fold: Fold) -> Layer:
    """Make a stand-in layer with a fold's totals, its inputs from outside, and its last outputs."""
    layers = fold.layers
    names = {layer.name for layer in fold.layers}
    outside_feeds: list[Feed] = []
    for layer in layers:
        for call in layer.calls:
            outside_feeds += [feed for feed in call if feed.source not in names]
    # Without any class, `contents` is a count of layers, which is no text for the Class column.
    classes = fold.contents if any(layer.class_name for layer in layers) else ""
    return Layer(
        f"{fold.name} × {fold.times}" if fold.times > 1 else fold.name,
        classes,
        is_guessed=any(layer.is_guessed for layer in layers),
        layers=layers,
        calls=[outside_feeds],
        outputs=layers[-1].outputs,
        multiply_adds=shapes.total(layer.multiply_adds for layer in layers),
        default_multiply_adds=shapes.total(layer.default_multiply_adds for layer in layers),
    )


class LayerTable:
    """A network's layers as rows, with repeats folded or spelled out."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._total = max(1, network.model.parameters)
        # The window makes a table in the background, so folding now spares the window's thread.
        self._folded = {network.model: fold_repeats(network.model.layers)}

    def _row(self, piece: Piece, parent_path: tuple[str, ...], depth: int) -> LayerRow:
        fold = piece if isinstance(piece, Fold) else None
        layer = _as_one_layer(piece) if isinstance(piece, Fold) else piece
        path = (*parent_path, layers_in(piece)[0].name)
        return LayerRow(path, layer, layer.parameters / self._total, depth, fold)

    def _pieces(self, parent: Layer, folds: bool) -> Sequence[Piece]:
        """Return the layers inside a layer, with repeats folded if `folds` is set."""
        if not folds:
            return parent.layers
        if parent not in self._folded:
            self._folded[parent] = fold_repeats(parent.layers)
        return self._folded[parent]

    def _top_rows(self, folds: bool) -> list[LayerRow]:
        model = self.network.model
        rows = [self._row(piece, (), 0) for piece in self._pieces(model, folds)]
        if model.own_weights:
            loose = Layer(_NO_LAYER_NAME, own_weights=model.own_weights)
            rows.append(LayerRow((), loose, loose.parameters / self._total))
        return rows

    def _rows_in(self, row: LayerRow, folds: bool) -> list[LayerRow]:
        if row.fold:
            # A fold is no level of the path: its layers are siblings of the first one.
            return [self._row(part, row.path[:-1], row.depth + 1) for part in row.fold.parts]
        # Most layers hold no others, and are spared the search for repeats and its cache.
        pieces = self._pieces(row.layer, folds) if row.layer.layers else ()
        return [self._row(piece, row.path, row.depth + 1) for piece in pieces]

    def every_row(self, folds: bool) -> Iterator[LayerRow]:
        """Yield the rows in reading order. Under a fold, only its first block is spelled out."""
        stack = self._top_rows(folds)[::-1]
        while stack:
            row = stack.pop()
            yield row
            if row.fold:
                first_block = layers_in(row.fold.parts[0])
                below = [self._row(layer, row.path[:-1], row.depth + 1) for layer in first_block]
            else:
                below = self._rows_in(row, folds)
            stack.extend(reversed(below))

    def empty_columns(self) -> set[int]:
        """Return the columns after the name in which every layer has nothing, or only "?"."""
        empty = set(range(NAME + 1, len(HEADINGS)))
        for row in jobs.each(self.every_row(folds=False)):
            cells = row.cells
            empty = {column for column in empty if cells[column] in ("", "?")}
            if not empty:
                break
        return empty

    def outline(self, column: int = -1, descending: bool = False) -> Sequence[Entry]:
        """Return the rows as a tree, sorted by `column` unless that is negative.

        Sorting unfolds the repeats, and sorts the layers of a nested model among themselves.
        """
        folds = column < 0

        def entries(rows: list[LayerRow]) -> Sequence[Entry]:
            if not folds:
                rows.sort(key=lambda row: row.sort_key(column), reverse=descending)
            return mapped(rows, partial(entry, is_few=len(rows) <= _FEW_ROWS))

        def entry(row: LayerRow, is_few: bool) -> Entry:
            inside = entries(self._rows_in(row, folds)) if row.layer.layers else ()
            note = "The class is guessed from its ops and weights." if row.layer.is_guessed else ""
            is_open = is_few and not row.fold
            return Entry(row.cells, inside, row.ref, help=note, expanded=is_open, payload=row)

        return entries(self._top_rows(folds))

    def _export_rows(self) -> Iterator[list[str]]:
        """Yield the headings, and then the cells of every layer under its full path."""
        yield list(HEADINGS)
        for row in jobs.each(self.every_row(folds=False)):
            cells = ["/".join(row.path) or row.layer.name, *row.cells[1:]]
            cells[FED_BY] = ", ".join(row.layer.inputs)
            # A copied table has no note that could say for which size a cost is.
            if row.layer.multiply_adds is None:
                cells[COST] = "?"
            yield cells

    def as_csv(self) -> str:
        """Write every layer as CSV, with full paths and no separators in the numbers."""
        out = io.StringIO()
        for cells in self._export_rows():
            for column in (PARAMETERS, COST):
                cells[column] = cells[column].replace(",", "")
            csv.writer(out, lineterminator="\n").writerow(
                cell_text(printable(cell)) for cell in cells
            )
        return out.getvalue()

    def as_markdown(self) -> str:
        """Write every layer as a Markdown table, with full paths and markup escaped."""

        def escaped(cell: str) -> str:
            return re.sub(_MARKDOWN_SPECIAL, _BACKSLASH_BEFORE_MATCH, printable(cell))

        lines = [list(map(escaped, cells)) for cells in self._export_rows()]
        alignments = ["---:" if column in NUMERIC else "---" for column in range(len(HEADINGS))]
        lines.insert(1, alignments)
        return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
