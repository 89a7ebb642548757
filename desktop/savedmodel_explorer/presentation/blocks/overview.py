"""The first page of a document says what it is, what to send it, and what is in it."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import islice

from savedmodel_explorer.analysis.about.description import Description
from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.analysis.training.run import checkpoints_of
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.locating.location import KIND_NAMES
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.layer import Network
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import (
    FileRef,
    ModelRef,
    SignatureRef,
    TensorRef,
)
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    Group,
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
from savedmodel_explorer.presentation.blocks.signature import InPanel, port_table, signature_actions
from savedmodel_explorer.presentation.blocks.summary import (
    closing_blocks,
    end_notes,
    ends_table,
    layers_table,
)
from savedmodel_explorer.presentation.rows import layer_table
from savedmodel_explorer.presentation.rows.layer_table import LayerTable
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.text import size_text, time_text, type_text

_LAYER_COLUMNS = (
    layer_table.NAME,
    layer_table.CLASS,
    layer_table.OUTPUT,
    layer_table.PARAMETERS,
    layer_table.COST,
)
_MOST_ROWS_OF_LAYERS = 1000
_LAYERS_AT_FIRST = 24
"""Qt takes a millisecond to lay out each row."""
_MOST_SIGNATURES = 20
_MOST_PORTS = 24
_MOST_ROWS = 300


class Extent(StrEnum):
    """The window lists few signatures and layers, a terminal few layers, and a report all."""

    WINDOW = "window"
    TERMINAL = "terminal"
    WHOLE = "whole"


def damage_blocks(problems: Iterable[ExplorerError]) -> list[Block]:
    return [Paragraph([Span(error.brief, Tone.ERROR), " ", muted(error.fix)]) for error in problems]


def _signatures(document: Document, described: Description | None, brief: bool) -> list[Block]:
    signatures = document.public_signatures
    if not signatures:
        if not document.is_servable or not document.meta:
            return []
        if document.damage(Part.GRAPH):
            return [Paragraph("Its signatures are unknown, since the graph file is damaged.")]
        return [Paragraph("It has no signatures.")]
    blocks: list[Block] = [Heading("Signatures")]
    for signature in signatures[: _MOST_SIGNATURES if brief else None]:
        method = muted(f"  {signature.method_name.rpartition('/')[2]}  ")
        lead = [bold(signature.key, SignatureRef(signature.key)), method]
        is_described = described and described.network.signature == signature.key
        notes = end_notes(described.ends) if described and is_described else {}
        ports = port_table(signature, False, _MOST_PORTS if brief else None, notes)
        blocks.append(Group([*lead, *signature_actions(signature)], [ports]))
    if brief and len(signatures) > _MOST_SIGNATURES:
        blocks.append(Paragraph(muted(f"All {len(signatures):,} are in the Signatures tab.")))
    return blocks


def _other_values(document: Document) -> list[Block]:
    """Some files have no weights, such as the checkpoint of a lookup table."""
    stored = (tensor for key, tensor in (document.tensors or {}).items() if key != GRAPH_KEY)
    rows = [
        [Span(tensor.key, link=TensorRef(tensor.key)), mono(type_text(tensor.dtype, tensor.shape))]
        for tensor in islice(stored, _MOST_PORTS)
    ]
    return [Heading("Stored values"), Table([], rows)] if rows else []


def _layers(network: Network, totals: overview.Totals, extent: Extent) -> list[Block]:
    every = LayerTable(network).every_row(folds=True)
    rows = list(islice(every, _MOST_ROWS_OF_LAYERS if extent == Extent.WHOLE else _LAYERS_AT_FIRST))
    if not rows:
        return []
    blocks: list[Block] = [Heading("Layers"), layers_table(rows, _LAYER_COLUMNS)]
    if hidden := network.model.tally.layers - sum(bool(row.path and not row.fold) for row in rows):
        where = "in the Layers tab" if extent == Extent.WINDOW else "with the summary command"
        more = Span(f"and {hidden:,} more, {where}", Tone.MUTED, link=InPanel(ModelRef(), "Layers"))
        blocks.append(Paragraph(more))
    return blocks + closing_blocks(network, totals)


def _checkpoints(document: Document) -> list[Block]:
    members = checkpoints_of(document)
    if len(members) < 2:
        return []
    rows: list[list[Text]] = []
    for member in members[-_MOST_ROWS:]:
        marks = ["latest"] if member.is_latest else []
        name = Span(member.name, link=member.location)
        if member.location.path == document.location.path:
            name = bold(member.name)
            marks.append("shown")
        written = time_text(member.written)
        rows.append([name, muted(", ".join(marks)), written, size_text(member.size)])
    return [Heading("Checkpoints"), Table(["Name", "", "Written", "Size"], rows, numeric=[3])]


def _side_files(document: Document) -> list[Block]:
    rows: list[list[Text]] = [
        [Span(name, link=FileRef(member.shown)), size_text(member.size)]
        for name, member in islice(document.side_files.items(), _MOST_ROWS)
    ]
    rows += [[muted(name), muted("not read")] for name in document.strangers[:_MOST_ROWS]]
    return [Heading("Side files"), Table([], rows, numeric=[1])] if rows else []


def _others(document: Document) -> list[Block]:
    where, in_run = document.location, {m.location.path for m in checkpoints_of(document)}
    rows: list[list[Text]] = []
    for other in [other for other in where.others if other.path not in in_run][:_MOST_ROWS]:
        inside = other.path.is_relative_to(where.folder)
        name = str(other.path.relative_to(where.folder) if inside else other.shown_path)
        rows.append([Span(name, link=other), KIND_NAMES[other.kind]])
    return [Heading("Also here"), Table([], rows)] if rows else []


def overview_blocks(
    document: Document,
    totals: overview.Totals | None,
    described: Description | None,
    health: Sequence[Block],
    extent: Extent,
    later: Sequence[Block] = (),
) -> list[Block]:
    """The totals and the description are None while they are still being worked out.

    `health` comes under the title, and `later` at the end.
    """
    facts = overview.headline(document)
    if totals:
        partly_trainable = totals.trainable not in (None, totals.parameters)
        share = f" ({totals.trainable:,} trainable)" if partly_trainable else ""
        facts += [totals.parameters_text + share, size_text(totals.disk_bytes)]
    lead = [Paragraph(bold(described.sentence))] if described and described.sentence else []
    blocks = [Title(document.location.title), *lead, Paragraph(muted("  ·  ".join(facts))), *health]
    if advice := overview.advice(document):
        blocks.append(Paragraph(advice))
    blocks += _signatures(document, described, extent == Extent.WINDOW)
    if described and not document.public_signatures:
        blocks += ends_table(described.network, described.ends)
    blocks += _checkpoints(document) + _others(document)
    if totals and described:
        blocks += damage_blocks(described.network.problems)
        blocks += _layers(described.network, totals, extent) or _other_values(document)
    blocks += _side_files(document)
    return [*blocks, *later]
