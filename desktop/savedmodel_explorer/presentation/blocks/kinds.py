"""An answer is worded once, as a list of these blocks. Its text is never markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from savedmodel_explorer.presentation.tone import Tone


@dataclass(frozen=True)
class Span:
    text: str
    tone: Tone = Tone.PLAIN
    bold: bool = False
    code: bool = False
    marked: bool = False
    link: object = None
    """This is what the window goes to on a click."""
    link_only: bool = False
    """The text means nothing without its link, so it is left out where there are no links."""


@dataclass(frozen=True)
class CopyText:
    """A link to this puts the text on the clipboard."""

    text: str


Text = str | Span | list[str | Span]


@dataclass
class Title:
    text: str


@dataclass
class Heading:
    text: str


@dataclass
class Paragraph:
    text: Text


@dataclass
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[Text]]
    numeric: Sequence[int] = ()
    widths: Sequence[str] = ()
    """Tables with equal widths line up in HTML."""


@dataclass
class CodeLines:
    lines: Sequence[Text]


@dataclass
class Bullets:
    items: Sequence[Text]


@dataclass
class Group:
    """The blocks say more about the lead, and a terminal indents them."""

    lead: Text
    blocks: "Sequence[Block]"


Block = Title | Heading | Paragraph | Table | CodeLines | Bullets | Group


def muted(text: str) -> Span:
    return Span(text, Tone.MUTED)


def bold(text: str, link: object = None) -> Span:
    return Span(text, bold=True, link=link)


def mono(text: str, link: object = None) -> Span:
    return Span(text, code=True, link=link)


def action(text: str, link: object) -> Span:
    return Span(text, link=link, link_only=True)


def separated(pieces: Iterable[str | Span], separator: str | Span) -> list[str | Span]:
    return [part for piece in pieces for part in (separator, piece)][1:]


def spans_of(text: Text) -> list[Span]:
    pieces = text if isinstance(text, list) else [text]
    return [Span(piece) if isinstance(piece, str) else piece for piece in pieces]
