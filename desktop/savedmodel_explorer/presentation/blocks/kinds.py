"""Define the blocks and spans in which every answer is worded. Their text is never markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from savedmodel_explorer.presentation.tone import Tone


@dataclass(frozen=True)
class Span:
    """A run of text with one look, and perhaps a link."""

    text: str
    tone: Tone = Tone.PLAIN
    bold: bool = False
    code: bool = False
    marked: bool = False
    """Whether HTML highlights the text, to show that it differs from its counterpart."""
    link: object = None
    """The target that the window goes to on a click."""
    link_only: bool = False
    """Whether the text means nothing without its link, and is left out where there are none."""


@dataclass(frozen=True)
class CopyText:
    """A link target that puts the text on the clipboard."""

    text: str


Text = str | Span | list[str | Span]


@dataclass
class Title:
    """The top heading of an answer."""

    text: str


@dataclass
class Heading:
    """The heading of a section, whose blocks a terminal indents."""

    text: str


@dataclass
class Paragraph:
    """A piece of running text, which is one line in a terminal."""

    text: Text


@dataclass
class Table:
    """Rows of cells, with the `numeric` columns aligned to the right."""

    headings: Sequence[str]
    rows: Sequence[Sequence[Text]]
    numeric: Sequence[int] = ()
    widths: Sequence[str] = ()
    """The columns' widths in HTML, where tables with equal widths line up."""


PORT_WIDTHS = ("10%", "24%", "31%", "35%")
"""The widths of the Overview's tables of inputs and outputs: side, key, type and note."""


@dataclass
class CodeLines:
    """Lines that are shown in a fixed-width font, with their spaces kept."""

    lines: Sequence[Text]


@dataclass
class Bullets:
    """An unnumbered list."""

    items: Sequence[Text]


@dataclass
class Group:
    """A leading line and the blocks that say more about it, which a terminal indents."""

    lead: Text
    blocks: "Sequence[Block]"


Block = Title | Heading | Paragraph | Table | CodeLines | Bullets | Group


def muted(text: str) -> Span:
    """Make a span of faint, secondary text."""
    return Span(text, Tone.MUTED)


def bold(text: str, link: object = None) -> Span:
    """Make a span of bold text, which is a link if a target is given."""
    return Span(text, bold=True, link=link)


def mono(text: str, link: object = None) -> Span:
    """Make a span of code, which is a link if a target is given."""
    return Span(text, code=True, link=link)


def action(text: str, link: object) -> Span:
    """Make a link that is left out wherever it cannot be clicked."""
    return Span(text, link=link, link_only=True)


def and_more(hidden: int) -> list[Block]:
    """Say how many items a list leaves out, if it leaves out any."""
    return [Paragraph(muted(f"and {hidden:,} more"))] if hidden > 0 else []


def separated(pieces: Iterable[str | Span], separator: str | Span) -> list[str | Span]:
    """Put a separator between the pieces, as `str.join` does for text."""
    parts: list[str | Span] = []
    for piece in pieces:
        if parts:
            parts.append(separator)
        parts.append(piece)
    return parts


def spans_of(text: Text) -> list[Span]:
    """Turn any form of `Text` into a list of spans."""
    pieces = text if isinstance(text, list) else [text]
    return [Span(piece) if isinstance(piece, str) else piece for piece in pieces]
