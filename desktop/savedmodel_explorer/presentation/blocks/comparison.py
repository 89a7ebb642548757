"""Word a comparison: as a whole, and one change at a time."""

import difflib
import itertools
import re
from collections.abc import Iterator, Sequence

from savedmodel_explorer.analysis.diff.blocks import BlockChange
from savedmodel_explorer.analysis.diff.change import Change, ChangeKind
from savedmodel_explorer.analysis.diff.compare import Comparison
from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    Group,
    Heading,
    Paragraph,
    Span,
    Table,
    Text,
    Title,
    action,
    and_more,
    muted,
    separated,
)
from savedmodel_explorer.presentation.tone import Tone

_MARKS = {
    ChangeKind.ADDED: "+",
    ChangeKind.REMOVED: "-",
    ChangeKind.CHANGED: "~",
    ChangeKind.RENAMED: ">",
}
_DETAILS_IN_A_LIST = 12
_DETAILS_ON_A_PAGE = 300
_LONGEST_DETAIL = 1000
_LONGEST_TITLE = 300
_WORD = r"[\w.+-]+|\W"
"""A name or a number such as 1.5e-3, or else any one other character."""


def _mark_differing_words(old: str, new: str) -> tuple[Text, Text]:
    """Mark the words in which two texts differ."""
    old_words, new_words = re.findall(_WORD, old), re.findall(_WORD, new)
    old_spans: list[str | Span] = []
    new_spans: list[str | Span] = []
    matcher = difflib.SequenceMatcher(None, old_words, new_words)
    for opcode, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        differs = opcode != "equal"
        old_spans.append(Span("".join(old_words[old_start:old_end]), code=True, marked=differs))
        new_spans.append(Span("".join(new_words[new_start:new_end]), code=True, marked=differs))
    return old_spans, new_spans


def _detail_table(details: Sequence[tuple[str, str, str]]) -> list[Block]:
    if not details:
        return []
    rows: list[list[Text]] = []
    for name, old, new in details[:_DETAILS_ON_A_PAGE]:
        sides = _mark_differing_words(shorten(old, _LONGEST_DETAIL), shorten(new, _LONGEST_DETAIL))
        rows.append([muted(name), *sides])
    return [Table(["", "Old", "New"], rows), *and_more(len(details) - len(rows))]


def _detail_lines(details: Sequence[tuple[str, str, str]]) -> list[Block]:
    """Word each detail as a line "name: old -> new". Long sides would push a table apart."""
    lines: list[Block] = [
        Paragraph(
            [
                # A detail has no name where two computations differ at an output itself.
                muted(f"{name or 'result'}: "),
                shorten(old) or "(none)",
                " -> ",
                shorten(new) or "(none)",
            ]
        )
        for name, old, new in details[:_DETAILS_IN_A_LIST]
    ]
    return lines + and_more(len(details) - len(lines))


def _block_rows(blocks: Sequence[BlockChange]) -> Iterator[list[Text]]:
    """Yield a row for each block of layers that moved, and one for each run of frozen blocks."""
    for has_moved, run in itertools.groupby(blocks, lambda block: block.moved > 0):
        first, *rest = run
        if not has_moved:
            span = f"{first.name} to {rest[-1].name}" if rest else first.name
            count = f" ({len(rest) + 1:,} blocks)" if rest else ""
            yield [muted(span + count), muted("frozen"), ""]
            continue
        for block in (first, *rest):
            share = block.relative_difference
            amount = "reshaped or gone" if share is None else f"{100 * share:.3g}%"
            yield [block.name, f"{block.moved:,} of {block.weights:,} weights", amount]


def by_block(comparison: Comparison) -> list[Block]:
    """Say which blocks moved, by how much, and which stayed as they were."""
    blocks = comparison.blocks
    if len(blocks) < 2:  # A lone block has no other to be contrasted with.
        return []
    moved = sum(1 for block in blocks if block.moved > 0)
    title = Heading(f"Weights moved in {moved:,} of {len(blocks):,} blocks")
    table = Table(["Block", "Moved", "By"], list(_block_rows(blocks)), numeric=[2])
    return [title, table, Paragraph(muted("By is the difference's norm over the larger norm."))]


def comparison_blocks(comparison: Comparison) -> list[Block]:
    """Word the verdict on two models, and then every change under its area."""
    tone = Tone.ERROR if comparison.breaking else Tone.PLAIN
    blocks: list[Block] = [Paragraph(Span(comparison.verdict, tone, bold=True))]
    blocks.append(Paragraph(comparison.tally))
    blocks += [Paragraph(muted(note)) for note in comparison.notes]
    blocks += by_block(comparison)
    for area, changes in itertools.groupby(comparison.changes, lambda change: change.area):
        blocks.append(Heading(area))
        for change in changes:
            line = f"{_MARKS[change.change]} {change.summary}"
            lead = Span(f"{line}  [breaking]", Tone.ERROR) if change.breaking else Span(line)
            # The leading line already gives the change's own old and new text.
            details = [
                (name, old, new)
                for name, old, new in change.details
                if (old, new) != (change.old, change.new)
            ]
            blocks.append(Group(lead, _detail_lines(details)))
    return blocks


def change_blocks(change: Change, sides: Sequence[object]) -> list[Block]:
    """Word one change, with its old and new details side by side.

    `sides` are the targets of the links to the old and the new thing, or None for no link.
    """
    kind: list[str | Span] = [muted(f"{change.area} {change.change}")]
    if change.breaking:
        kind.append(Span(" · breaks existing clients", Tone.ERROR, bold=True))
    blocks: list[Block] = [Title(shorten(change.title, _LONGEST_TITLE)), Paragraph(kind)]
    details = change.details
    if change.old and not details:
        details = [("", change.old, change.new)]
    # A text with no old one to set it against, as that of an added thing, stands by itself.
    if change.new and not change.old:
        blocks.append(Paragraph(change.new))
    blocks += _detail_table(details)
    titles = ("Show in the old model", "Show in the new model")
    offers = [action(title, side) for side, title in zip(sides, titles, strict=True) if side]
    return [*blocks, Paragraph(separated(offers, " · "))]
