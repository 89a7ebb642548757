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


def _span_html(span: Span, links: Links | None) -> Html:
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
    if links and span.link is not None:
        html = links.to(span.link, html)
    return html


def _text_html(text: Text, links: Links | None) -> Html:
    return join(_span_html(span, links) for span in spans_of(text))


def _table_html(table: Table, links: Links | None) -> Html:
    def row(cell_tag: str, cells: Sequence[Text]) -> Html:
        elements = []
        for column, cell in enumerate(cells):
            attributes = {"width": table.widths[column]} if column < len(table.widths) else {}
            align = "right" if column in table.numeric else "left"
            content = _text_html(cell, links)
            elements.append(tag(cell_tag, content, css="cell", align=align, **attributes))
        return tag("tr", *elements)

    head = [row("th", table.headings)] if table.headings else []
    body = [row("td", cells) for cells in table.rows]
    return tag("table", *head, *body, width="100%", cellspacing="0", css="grid")


def _code_html(lines: Sequence[Text], links: Links | None) -> Html:
    text = join((_text_html(line, links) for line in lines), Html("<br>"))
    # A <pre> keeps spaces anyway, and copied code must hold ordinary ones.
    cell = tag("td", tag("pre", Html(text.replace("&nbsp;", " "))), css="block")
    return tag("table", tag("tr", cell), width="100%", cellspacing="0")


def _block_html(block: Block, links: Links | None) -> Html:
    match block:
        case Title(text):
            return tag("h1", text)
        case Heading(text):
            return tag("h2", text)
        case Paragraph(text):
            return tag("p", _text_html(text, links))
        case Table():
            return _table_html(block, links)
        case CodeLines(lines):
            return _code_html(lines, links)
        case Bullets(items):
            return tag("ul", *(tag("li", _text_html(item, links)) for item in items))
        case Group(lead, blocks):
            opening = tag("p", _text_html(lead, links), style="margin-top: 12px")
            return join([opening, as_html(blocks, links)])


def as_html(blocks: Iterable[Block], links: Links | None = None) -> Html:
    """Render blocks as HTML, and record the targets of their links in `links`.

    Without `links` the page stands alone, and has none.
    """
    return join(_block_html(block, links) for block in blocks)
