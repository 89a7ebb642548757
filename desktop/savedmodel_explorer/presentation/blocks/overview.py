"""The first page of a document says what it is, what to send it, and what is in it."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.analysis.training.run import checkpoints_of
from savedmodel_explorer.base.text import size_text, time_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.locating.location import KIND_NAMES
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import (
    FileRef,
    SignatureRef,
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
    and_more,
    bold,
    muted,
)
from savedmodel_explorer.presentation.blocks.signature import port_table, signature_actions
from savedmodel_explorer.presentation.tone import Tone

_MOST_SIGNATURES = 20
_MOST_PORTS = 24
_MOST_ROWS = 300


class Extent(StrEnum):
    """How much the first page lists.

    The window lists few signatures and layers, a terminal few layers, and a report all.
    """

    WINDOW = "window"
    TERMINAL = "terminal"
    WHOLE = "whole"


class NetworkPart(NamedTuple):
    """The parts of the page that need the network, which takes a while to build."""

    sentence: str
    notes: dict[str, dict[tuple[str, str], str]]
    """Notes on what is done to each input, and what each output is.

    They are keyed by signature, and then by ("input" or "output", the port's key).
    """
    ends: list[Block]
    """The table of inputs and outputs, for a model without signatures."""
    layers: list[Block]
    facts: list[tuple[str, str]]
    """For the inspector, the types of the inputs and outputs and the training settings, by name."""


def damage_blocks(problems: Iterable[ExplorerError]) -> list[Block]:
    """Give each error a paragraph, with its fix."""
    return [Paragraph([Span(error.brief, Tone.ERROR), " ", muted(error.fix)]) for error in problems]


def _signature_blocks(
    document: Document, described: NetworkPart | None, brief: bool
) -> list[Block]:
    signatures = document.public_signatures
    if not signatures:
        could_have_signatures = document.is_servable and document.meta
        if not could_have_signatures:
            return []
        if document.damage(Part.GRAPH):
            return [Paragraph("Its signatures are unknown, since the graph file is damaged.")]
        return [Paragraph("It has no signatures.")]
    blocks: list[Block] = [Heading("Signatures")]
    shown = signatures[:_MOST_SIGNATURES] if brief else signatures
    most_ports = _MOST_PORTS if brief else None
    for signature in shown:
        _, _, method_name = signature.method_name.rpartition("/")
        method = muted(f"  {method_name}  ")
        lead = [bold(signature.key, SignatureRef(signature.key)), method]
        notes = described.notes.get(signature.key, {}) if described else {}
        ports = port_table(signature, tensor_names=False, most=most_ports, notes=notes)
        blocks.append(Group([*lead, *signature_actions(signature)], [ports]))
    if brief and len(signatures) > _MOST_SIGNATURES:
        blocks.append(Paragraph(muted(f"All {len(signatures):,} are in the Signatures tab.")))
    return blocks


def _checkpoint_blocks(document: Document) -> list[Block]:
    members = checkpoints_of(document)
    if len(members) < 2:
        return []
    rows: list[list[Text]] = []
    newest = members[-_MOST_ROWS:]
    for member in newest:
        marks = ["latest"] if member.is_latest else []
        name = Span(member.name, link=member.location)
        if member.location.path == document.location.path:
            name = bold(member.name)
            marks.append("shown")
        written = time_text(member.written)
        rows.append([name, muted(", ".join(marks)), written, size_text(member.size)])
    table = Table(["Name", "", "Written", "Size"], rows, numeric=[3])
    blocks: list[Block] = [Heading("Checkpoints"), table]
    if len(members) > len(rows):
        blocks.append(
            Paragraph(muted(f"Only the newest {len(rows)} of {len(members):,} are listed."))
        )
    return blocks


def _side_file_blocks(document: Document) -> list[Block]:
    rows: list[list[Text]] = [
        [Span(name, link=FileRef(member.shown)), size_text(member.size)]
        for name, member in islice(document.side_files.items(), _MOST_ROWS)
    ]
    rows += [[muted(name), muted("not read")] for name in document.strangers[:_MOST_ROWS]]
    hidden = len(document.side_files) + len(document.strangers) - len(rows)
    return [Heading("Side files"), Table([], rows, numeric=[1]), *and_more(hidden)] if rows else []


def _other_model_blocks(document: Document) -> list[Block]:
    """List the other models in the same folder, apart from the checkpoints of this one's run."""
    where = document.location
    paths_in_run = {member.location.path for member in checkpoints_of(document)}
    others = [other for other in where.others if other.path not in paths_in_run]
    rows: list[list[Text]] = []
    for other in others[:_MOST_ROWS]:
        # Where this model was picked from a repository, the others lie outside its own folder.
        inside = other.path.is_relative_to(where.folder)
        name = str(other.path.relative_to(where.folder) if inside else other.shown_path)
        rows.append([Span(name, link=other), KIND_NAMES[other.kind]])
    return (
        [Heading("Also here"), Table([], rows), *and_more(len(others) - len(rows))] if rows else []
    )


def overview_blocks(
    document: Document,
    totals: overview.Totals | None,
    described: NetworkPart | None,
    health: Sequence[Block],
    extent: Extent,
    later: Sequence[Block] = (),
) -> list[Block]:
    """Put a model's first page together.

    The totals and the description are None while they are still being worked out. `health` comes
    under the title, and `later` at the end.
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
    blocks += _signature_blocks(document, described, brief=extent == Extent.WINDOW)
    if described:
        blocks += described.ends
    blocks += _checkpoint_blocks(document) + _other_model_blocks(document)
    if described:
        blocks += described.layers
    blocks += _side_file_blocks(document)
    return [*blocks, *later]
