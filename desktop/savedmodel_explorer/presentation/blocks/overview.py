"""The first page of a document says what it is, what to send it, and what is in it."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import islice

from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.analysis.training.run import checkpoints_of
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.locating.location import KIND_NAMES, Location
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.refs import TOP_LEVEL, ObjectRef, OpRef, SignatureRef, TensorRef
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
    separated,
)
from savedmodel_explorer.presentation.blocks.signature import port_table, signature_actions
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.text import counted, shape_text, shorten, size_text, time_text, type_text

ALL_LAYERS = "layers"
"""This is the target of a link that shows the rest of the layers."""
_LAYERS_AT_FIRST = 40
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


def _signatures(document: Document, brief: bool) -> list[Block]:
    signatures = document.public_signatures
    if not signatures:
        return (
            [Paragraph("It has no signatures.")]
            if document.is_saved_model and document.meta
            else []
        )
    blocks: list[Block] = [Heading("Signatures")]
    for signature in signatures[: _MOST_SIGNATURES if brief else None]:
        method = muted(f"  {signature.method_name.rpartition('/')[2]}  ")
        lead = [bold(signature.key, SignatureRef(signature.key)), method]
        ports = port_table(signature, False, _MOST_PORTS if brief else None)
        blocks.append(Group([*lead, *signature_actions(signature)], [ports]))
    if brief and len(signatures) > _MOST_SIGNATURES:
        blocks.append(Paragraph(muted(f"All {len(signatures):,} are in the Signatures tab.")))
    return blocks


def _graph_ends(document: Document) -> list[Block]:
    if document.public_signatures:
        return []
    rows = [
        [muted(role), bold(name, OpRef(TOP_LEVEL, name)), mono(kind)]
        for role, name, kind in overview.graph_ends(document)[: 2 * _MOST_PORTS]
    ]
    for node, kind in overview.keras_inputs(document)[:_MOST_PORTS]:
        name = document.objects.info(node).name
        rows.append([muted("input"), bold(name, ObjectRef(node)), mono(kind)])
    title = "Inputs" if document.keras else "Inputs and outputs"
    return [Heading(title), Table([], rows)] if rows else []


def _other_values(document: Document) -> list[Block]:
    """Some files have no weights, such as the checkpoint of a lookup table."""
    stored = (tensor for key, tensor in (document.tensors or {}).items() if key != GRAPH_KEY)
    rows = [
        [Span(tensor.key, link=TensorRef(tensor.key)), mono(type_text(tensor.dtype, tensor.shape))]
        for tensor in islice(stored, _MOST_PORTS)
    ]
    return [Heading("Stored values"), Table([], rows)] if rows else []


def _layers(totals: overview.Totals, every: bool) -> list[Block]:
    shown = totals.layers[: None if every else _LAYERS_AT_FIRST]
    rows: list[list[Text]] = []
    for layer in shown:
        shapes = [mono(shape_text(v.info.shape), ObjectRef(v.node)) for v in layer.weights[:4]]
        more = muted(f" and {len(layer.weights) - 4:,} more" if layer.weights[4:] else "")
        name = Span(shorten(layer.name, 80), link=ObjectRef(layer.node))
        none = muted("in its layers" if layer.wraps_weights else "0")
        count = f"{layer.parameters:,}" if layer.weights else none
        rows.append([name, layer.class_name, [*separated(shapes, " "), more], count])
    if not rows:
        return []
    blocks: list[Block] = [
        Heading("Layers"),
        Table(["Name", "Class", "Weights", "Parameters"], rows, [3]),
    ]
    if totals.layer_count > len(shown):
        target = ALL_LAYERS if len(shown) < len(totals.layers) else None
        rest = f"and {totals.layer_count - len(shown):,} more"
        blocks.append(Paragraph(Span(rest, Tone.MUTED, link=target)))
    return blocks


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


def _others(where: Location) -> list[Block]:
    rows: list[list[Text]] = []
    for other in where.others[:_MOST_ROWS]:
        inside = other.path.is_relative_to(where.folder)
        name = str(other.path.relative_to(where.folder) if inside else other.shown_path)
        rows.append([Span(name, link=other), KIND_NAMES[other.kind]])
    return [Heading("Also here"), Table([], rows)] if rows else []


def overview_blocks(
    document: Document,
    totals: overview.Totals | None,
    health: Sequence[Block],
    extent: Extent,
    all_layers: bool = False,
) -> list[Block]:
    """`totals` is None while it is still being worked out."""
    facts = overview.headline(document)
    if totals:
        partly_trainable = totals.trainable not in (None, totals.parameters)
        share = f" ({totals.trainable:,} trainable)" if partly_trainable else ""
        facts += [counted(totals.parameters, "parameter") + share, size_text(totals.disk_bytes)]
    blocks = [Title(document.location.title), Paragraph(muted("  ·  ".join(facts))), *health]
    if document.keras:
        alone = not document.keras.config and not document.keras.problem
        blocks.append(Paragraph(overview.WEIGHTS_ADVICE if alone else overview.KERAS_ADVICE))
    blocks += _signatures(document, extent == Extent.WINDOW) + _graph_ends(document)
    blocks += _checkpoints(document) + _others(document.location)
    if totals:
        blocks += _layers(totals, all_layers or extent == Extent.WHOLE) or _other_values(document)
    return blocks
