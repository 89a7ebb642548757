"""Turn blocks into lines for a terminal. No control character of a file gets through."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from savedmodel_explorer.base.text import printable
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    Bullets,
    CodeLines,
    Group,
    Heading,
    Paragraph,
    Span,
    Table,
    Text,
    Title,
    bold,
    muted,
    spans_of,
)
from savedmodel_explorer.presentation.tone import Tone

_ANSI_CODES = {
    Tone.ERROR: "31",
    Tone.WARNING: "33",
    Tone.INFO: "36",
    Tone.GOOD: "32",
    Tone.HEADING: "1",
    Tone.MUTED: "2",
}
_WIDEST_COLUMN = 80
"""Cells are padded to at most this width. A longer one is not cut, and shifts only its own row."""
_INDENT = "  "


def _style_span(span: Span, coloured: bool) -> str:
    text = printable(span.text)
    tone = span.tone
    if span.bold and not tone:
        tone = Tone.HEADING
    code = _ANSI_CODES.get(tone)
    return f"\x1b[{code}m{text}\x1b[0m" if coloured and code else text


def line_of(text: Text, coloured: bool = False) -> str:
    """Join a text's spans into one printable line, without those that are only links."""
    if isinstance(text, str):
        return printable(text)
    return "".join(_style_span(span, coloured) for span in spans_of(text) if not span.link_only)


def _table_lines(table: Table, coloured: bool) -> Iterator[str]:
    headings: list[Sequence[Text]] = [list(map(muted, table.headings))] if table.headings else []
    rows = [*headings, *table.rows]
    # Widths are measured without colours, whose escape codes take no room.
    plain = [[line_of(cell) for cell in row] for row in rows]
    columns = zip_longest(*plain, fillvalue="")
    widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in columns]
    for row, texts in zip(rows, plain, strict=True):
        cells = []
        for column, (cell, text) in enumerate(zip(row, texts, strict=True)):
            shown = line_of(cell, coloured) if coloured else text
            padding = " " * (widths[column] - len(text))
            cells.append(padding + shown if column in table.numeric else shown + padding)
        yield "  ".join(cells).rstrip()


def _block_lines(block: Block, coloured: bool) -> Iterator[str]:
    match block:
        case Title(text) | Heading(text):
            yield line_of(bold(text), coloured)
        case Paragraph(text):
            # A paragraph that holds only links has nothing left to show.
            if line := line_of(text, coloured):
                yield line
        case Table():
            yield from _table_lines(block, coloured)
        case CodeLines(lines):
            yield from (_INDENT + line_of(line, coloured) for line in lines)
        case Bullets(items):
            yield from (f"- {line_of(item, coloured)}" for item in items)
        case Group(lead, blocks):
            yield line_of(lead, coloured).rstrip()
            for inner in blocks:
                yield from (_INDENT + line for line in _block_lines(inner, coloured))


def as_lines(blocks: Iterable[Block], coloured: bool = False) -> Iterator[str]:
    """Yield the terminal lines of some blocks. What follows a heading is indented under it."""
    indent = ""
    for position, block in enumerate(blocks):
        is_heading = isinstance(block, Title | Heading)
        if is_heading and position > 0:
            yield ""
        for line in _block_lines(block, coloured):
            yield line if is_heading else indent + line
        if is_heading:
            indent = _INDENT if isinstance(block, Heading) else ""
