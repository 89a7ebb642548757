"""Word a network's summary."""

from collections.abc import Sequence
from itertools import islice

from savedmodel_explorer.analysis.about.about import Ends
from savedmodel_explorer.analysis.summary.overview import Totals
from savedmodel_explorer.analysis.summary.summary import Summary
from savedmodel_explorer.base.text import Shape, listed, shape_text, shorten
from savedmodel_explorer.model.network.layer import Network, Origin
from savedmodel_explorer.presentation.blocks.kinds import (
    PORT_WIDTHS,
    Block,
    Heading,
    Paragraph,
    Span,
    Table,
    Text,
    Title,
    bold,
    mono,
    muted,
)
from savedmodel_explorer.presentation.rows import layer_table
from savedmodel_explorer.presentation.rows.layer_table import LayerRow, LayerTable

_ORIGIN_NOTES = {
    Origin.SCOPES: "The file has no Keras configuration, so the layers come from op names.",
    Origin.WEIGHTS: "The layers come from weight names, so those without weights are missing.",
}
_STORED_ORDER_NOTE = "The file does not say what feeds what, so the layers are in stored order."
_MOST_ENDS = 24
_LONGEST_LAYER_NAME = 80


def end_notes(ends: Ends) -> dict[tuple[str, str], str]:
    """Word what happens to each input and what each output is, by side and key."""
    notes = {
        ("input", key): f"The model {text}." for key, text in ends.preprocessing.items() if text
    }
    for key, (layer, meaning) in ends.outputs.items():
        if layer:
            what = (meaning or "values").capitalize()
            notes["output", key] = f"{what} from {shorten(layer, _LONGEST_LAYER_NAME)}"
    return notes


def ends_table(network: Network, ends: Ends, most: int | None = _MOST_ENDS) -> list[Block]:
    """List up to `most` inputs and as many outputs, each with its type and note."""
    rows: list[list[Text]] = []
    notes = end_notes(ends)
    for side, types in (("input", network.inputs), ("output", network.outputs)):
        rows += [
            [muted(side), bold(key), mono(known.text), notes.get((side, key), "")]
            for key, known in islice(types.items(), most)
        ]
        if most and len(types) > most:
            rows.append([muted(side), muted(f"and {len(types) - most:,} more"), "", ""])
    title = (
        f"Inputs and outputs of {network.signature}" if network.signature else "Inputs and outputs"
    )
    return [Heading(title), Table([], rows, widths=PORT_WIDTHS)] if rows else []


def layers_table(rows: Sequence[LayerRow], columns: Sequence[int]) -> Table:
    """Tabulate the chosen columns of some rows.

    A column that says nothing about any layer is left out.
    """
    texts = [row.cells for row in rows]
    columns = [
        column for column in columns if any(cells[column] not in ("", "?") for cells in texts)
    ]
    body: list[list[Text]] = []
    for row, cells in zip(rows, texts, strict=True):
        shown: list[Text] = [*cells]
        name = Span(shorten(row.layer.name, _LONGEST_LAYER_NAME), link=row.ref)
        shown[layer_table.NAME] = ["  " * row.depth, name]
        shown[layer_table.OUTPUT] = mono(cells[layer_table.OUTPUT])
        for column in (layer_table.FED_BY, layer_table.SETTINGS):
            shown[column] = muted(cells[column])
        body.append([shown[column] for column in columns])
    numeric = [position for position, column in enumerate(columns) if column in layer_table.NUMERIC]
    return Table([layer_table.HEADINGS[column] for column in columns], body, numeric)


def _has_unknown_example_size(shape: Shape) -> bool:
    """Say whether a shape's rank is unknown, or any size after the batch axis."""
    return shape is None or None in shape[1:]


def cost_text(network: Network) -> str:
    """Word the model's multiply-adds, or as much as is known of them."""
    if (count := network.model.multiply_adds) is not None:
        return f"{count:,} multiply-adds for one example"
    if (count := network.model.default_multiply_adds) is not None:
        return f"{count:,}{layer_table.DEFAULT_SIZE_MARK} multiply-adds for one example"
    if any(_has_unknown_example_size(tensor.shape) for tensor in network.inputs.values()):
        return "multiply-adds depend on the size of the input"
    known = sum(layer.multiply_adds or 0 for layer in network.model.layers)
    return f"at least {known:,} multiply-adds" if known else "multiply-adds are not known"


def totals_line(network: Network, totals: Totals) -> str:
    """Word the parameters, how many of them train, and the cost, in one line."""
    text = totals.parameters_text
    if totals.trainable is not None and totals.parameters:
        frozen = totals.parameters - totals.trainable
        text += (
            f" ({totals.trainable:,} trainable, {frozen:,} not)" if frozen else ", all trainable"
        )
    return f"{text}; {cost_text(network)}"


def _origin_note(network: Network) -> str:
    """Say where the layers come from and whether classes are guessed, if that limits the table."""
    has_guess = network.model.tally.has_guess
    guess = f"A class marked {layer_table.GUESS_MARK} is a guess." if has_guess else ""
    layers = network.model.layers
    # A layer's `calls` hold what feeds it.
    is_unwired = network.origin == Origin.OBJECTS and not any(layer.calls for layer in layers)
    origin = _STORED_ORDER_NOTE if is_unwired else _ORIGIN_NOTES.get(network.origin, "")
    return f"{origin} {guess}".strip() if layers else ""


def _uncounted_work_note(network: Network) -> str:
    if not network.closed_ops:
        return ""
    kinds = listed(network.closed_ops, 2).replace("XlaCallModule", "StableHLO code (XlaCallModule)")
    return f"Some of the work is inside {kinds}. Layers and values in there are not counted."


def _training_line(network: Network) -> str:
    facts = (f"{name.replace('_', ' ')} {value}" for name, value in network.training.items())
    return f"Trained with: {'; '.join(facts)}" if network.training else ""


def _default_size_note(network: Network) -> str:
    if not network.default_inputs:
        return ""
    assumed_shapes = [
        f"{key} {shape_text(default.shape)}"
        for key, default in network.default_inputs.items()
        if default != network.inputs[key]
    ]
    sizes = listed(assumed_shapes, 4)
    return (
        f"A cost marked {layer_table.DEFAULT_SIZE_MARK} grows with the input, and is for {sizes}."
    )


def network_notes(network: Network) -> list[str]:
    """List the remarks under a table of layers: sizes, training, origin and uncounted work."""
    notes = (
        _default_size_note(network),
        _training_line(network),
        _origin_note(network),
        _uncounted_work_note(network),
    )
    return list(filter(None, notes))


def closing_blocks(network: Network, totals: Totals) -> list[Block]:
    """Give the line of totals and the notes that end a table of layers."""
    notes = network_notes(network)
    return [Paragraph(totals_line(network, totals)), *(Paragraph(muted(note)) for note in notes)]


def summary_blocks(summary: Summary, title: str, folds: bool) -> list[Block]:
    """Word a whole summary. With `folds`, a repeat shows only its first block."""
    network = summary.network
    lead = [Paragraph(bold(summary.sentence))] if summary.sentence else []
    blocks: list[Block] = [Title(title), *lead, *ends_table(network, summary.ends, most=None)]
    if rows := list(LayerTable(network).every_row(folds)):
        columns = list(range(len(layer_table.HEADINGS)))
        columns.remove(layer_table.SHARE)  # Only the window's Layers tab has it, as a bar.
        blocks += [Heading("Layers"), layers_table(rows, columns)]
    if any(row.fold for row in rows):
        blocks.append(Paragraph(muted("Each repeat shows its first block. --all lists them all.")))
    if summary.tensors:
        blocks += [
            Heading("Ops"),
            Table([], [[name, known.text] for name, known in summary.tensors.items()]),
        ]
    return [*blocks, Heading("Totals"), *closing_blocks(network, summary.totals)]
