"""Turn blocks into HTML of the kind that both Qt and a browser can show."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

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
    spans_of,
)
from savedmodel_explorer.presentation.markup import Html, escape, join, tag

_LONGEST_UNBROKEN = 28


@dataclass
class Links:
    """The targets of a page's links.

    A page's links point into this list, so no name from a file ever becomes an address.
    """

    targets: list[object] = field(default_factory=list)

    def to(self, target: object, content: Html) -> Html:
        """Record a target, and wrap the content in a link to it."""
        self.targets.append(target)
        return tag("a", content, href=f"go:{len(self.targets) - 1}")


def _span(span: Span, links: Links | None) -> Html:
    if span.link_only and not links:
        return Html()
    # HTML would collapse the spaces that set the parts of a line apart.
    html = Html(escape(span.text).replace("  ", "&nbsp;&nbsp;"))
    if span.code:
        html = tag("code", html)
    if span.bold:
        html = tag("b", html)
    if span.tone:
        html = tag("span", html, css=span.tone)
    if span.marked:
        html = tag("span", html, css="mark")
    return links.to(span.link, html) if links and span.link is not None else html


def _text(text: Text, links: Links | None) -> Html:
    return join(_span(span, links) for span in spans_of(text))


def _is_short_code(cell: Text) -> bool:
    """Say whether a cell is a type or a shape, which reads badly when it is broken in two."""
    spans = list(spans_of(cell))
    return len(spans) == 1 and spans[0].code and len(spans[0].text) <= _LONGEST_UNBROKEN


def _table(table: Table, links: Links | None) -> Html:
    def row(name: str, cells: Sequence[Text]) -> Html:
        made = []
        for column, cell in enumerate(cells):
            sized = {"width": table.widths[column]} if column < len(table.widths) else {}
            if _is_short_code(cell):
                sized["style"] = "white-space: nowrap"
            align = "right" if column in table.numeric else "left"
            made.append(tag(name, _text(cell, links), css="cell", align=align, **sized))
        return tag("tr", *made)

    head = [row("th", table.headings)] if table.headings else []
    body = [row("td", cells) for cells in table.rows]
    return tag("table", *head, *body, width="100%", cellspacing="0", css="grid")


def _code(lines: Sequence[Text], links: Links | None) -> Html:
    text = join((_text(line, links) for line in lines), Html("<br>"))
    # Its spaces are kept anyway, and copied code must hold ordinary ones.
    cell = tag("td", tag("pre", Html(text.replace("&nbsp;", " "))), css="block")
    return tag("table", tag("tr", cell), width="100%", cellspacing="0")


def _block(block: Block, links: Links | None) -> Html:
    match block:
        case Title(text):
            return tag("h1", text)
        case Heading(text):
            return tag("h2", text)
        case Paragraph(text):
            return tag("p", _text(text, links))
        case Table():
            return _table(block, links)
        case CodeLines(lines):
            return _code(lines, links)
        case Bullets(items):
            return tag("ul", *(tag("li", _text(item, links)) for item in items))
        case Group(lead, blocks):
            opening = tag("p", _text(lead, links), style="margin-top: 12px")
            return join([opening, as_html(blocks, links)])


def as_html(blocks: Iterable[Block], links: Links | None = None) -> Html:
    """Render blocks as HTML, and record the targets of their links in `links`.

    Without `links` the page stands alone, and has none.
    """
    return join(_block(block, links) for block in blocks)
