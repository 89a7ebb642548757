"""Word what a model's first page says about its network."""

from itertools import islice

from savedmodel_explorer.analysis.about.about import ends_of
from savedmodel_explorer.analysis.about.sentence import about_sentence
from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.base.text import type_text
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Network
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.refs import InPanel, ModelRef, TensorRef
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    Heading,
    Paragraph,
    Span,
    Table,
    and_more,
    mono,
)
from savedmodel_explorer.presentation.blocks.overview import Extent, NetworkPart, damage_blocks
from savedmodel_explorer.presentation.blocks.summary import (
    closing_blocks,
    end_notes,
    ends_table,
    layers_table,
)
from savedmodel_explorer.presentation.rows import layer_table
from savedmodel_explorer.presentation.rows.layer_table import LayerTable
from savedmodel_explorer.presentation.tone import Tone

_LAYER_COLUMNS = (
    layer_table.NAME,
    layer_table.CLASS,
    layer_table.OUTPUT,
    layer_table.PARAMETERS,
    layer_table.COST,
)
_MOST_ROWS_OF_LAYERS = 1000
_LAYERS_AT_FIRST = 24
"""The rows on a first page. More would show more of the model, and take Qt longer to lay out."""
_MOST_STORED_VALUES = 24
_MOST_PORT_FACTS = 24


def _stored_value_blocks(document: Document) -> list[Block]:
    """List the first stored tensors, for a file with no layers, such as a table's checkpoint."""
    tensors = document.tensors
    if not tensors:
        return []
    keys = [key for key in tensors if key != GRAPH_KEY]
    shown = (tensors[key] for key in keys[:_MOST_STORED_VALUES])
    rows = [
        [Span(tensor.key, link=TensorRef(tensor.key)), mono(type_text(tensor.dtype, tensor.shape))]
        for tensor in shown
    ]
    return (
        [Heading("Stored values"), Table([], rows), *and_more(len(keys) - len(rows))]
        if rows
        else []
    )


def _layer_blocks(network: Network, totals: overview.Totals, extent: Extent) -> list[Block]:
    most_rows = _MOST_ROWS_OF_LAYERS if extent == Extent.WHOLE else _LAYERS_AT_FIRST
    rows = list(islice(LayerTable(network).every_row(folds=True), most_rows))
    if not rows:
        return []
    blocks: list[Block] = [Heading("Layers"), layers_table(rows, _LAYER_COLUMNS)]
    # Two kinds of row are no layer: a fold, and the row without a path for weights in no layer.
    shown = sum(1 for row in rows if row.path and not row.fold)
    hidden = network.model.tally.layers - shown
    if hidden:
        where = "in the Layers tab" if extent == Extent.WINDOW else "with the summary command"
        more = Span(f"and {hidden:,} more, {where}", Tone.MUTED, link=InPanel(ModelRef(), "Layers"))
        blocks.append(Paragraph(more))
    return blocks + closing_blocks(network, totals)


def network_part(document: Document, extent: Extent) -> NetworkPart:
    """Word the model's sentence, inputs, outputs and layers for its first page."""
    network = network_of(document)
    ends = ends_of(document)
    # The page's signatures already list the inputs and outputs, where there are any.
    own_ends = [] if document.public_signatures else ends_table(network, ends)
    if own_ends and extent == Extent.WINDOW and not document.is_architecture_only:
        own_ends.append(Paragraph(Span("Try it on an input", link=InPanel(ModelRef(), "Try"))))
    layers = _layer_blocks(network, overview.totals(document), extent)
    if not layers:
        layers = _stored_value_blocks(document)
    facts: list[tuple[str, str]] = []
    for side, ports in (("input", network.inputs), ("output", network.outputs)):
        facts += [
            (f"{side} {key}", known.text) for key, known in islice(ports.items(), _MOST_PORT_FACTS)
        ]
    facts += network.training.items()
    notes = {network.signature: end_notes(ends)}
    return NetworkPart(
        about_sentence(document),
        notes,
        own_ends,
        [*damage_blocks(network.problems), *layers],
        facts,
    )
