"""Write HTML in which text is escaped unless it is already `Html`."""

import html
from collections.abc import Iterable

from savedmodel_explorer.base.text import printable, shorten

LIGHT = {
    "text": "#1f2328",
    "muted": "#626b75",
    "rule": "#dfe3e8",
    "shade": "#f4f6f8",
    "link": "#0b5fcc",
    "error": "#c3222f",
    "warning": "#8f5f00",
    "info": "#0b5fcc",
    "good": "#1a7437",
    "value": "#7a3fc2",
    "mark": "#fff1b8",
}
DARK = {
    "text": "#e4e7eb",
    "muted": "#9ba4ae",
    "rule": "#3c4148",
    "shade": "#2a2e33",
    "link": "#74b3ff",
    "error": "#ff8585",
    "warning": "#e8b845",
    "info": "#74b3ff",
    "good": "#63cf83",
    "value": "#cfa6ff",
    "mark": "#574a14",
}


_LONGEST_TOOLTIP = 2000
_WRAP_TOOLTIP_FROM = 90
"""The number of characters from which a tooltip's lines may wrap."""


class Html(str):
    """Markup that is safe as it stands."""


GAP = Html("&nbsp;&nbsp;&nbsp; ")
"""The space between the items of one line, which may break there."""
HARD_SPACE = Html("&nbsp;")


def escape(text: str) -> Html:
    """Make text printable and safe as HTML. What is already `Html` stays as it is."""
    return text if isinstance(text, Html) else Html(html.escape(printable(text)))


def join(parts: Iterable[str], separator: str = "") -> Html:
    """Concatenate parts with a separator, escaping whichever are not yet `Html`."""
    return Html(escape(separator).join(map(escape, parts)))


def tag(name: str, *content: str, css: str = "", **attributes: str) -> Html:
    """Build an element with escaped content and attributes. `css` is its class."""
    pairs = attributes | ({"class": css} if css else {})
    written = "".join(f' {key}="{html.escape(value)}"' for key, value in pairs.items())
    return Html(f"<{name}{written}>{join(content)}</{name}>")


def tooltip(text: str) -> str:
    """Turn plain text into a tooltip, which is empty for no text.

    Qt guesses whether a tooltip is markup, so it is always given markup.
    """
    if not text:
        return ""
    lines = join(shorten(text, _LONGEST_TOOLTIP).split("\n"), Html("<br>"))
    wrapping = "pre" if len(text) < _WRAP_TOOLTIP_FROM else "pre-wrap"
    return tag("p", lines, style=f"white-space: {wrapping}")


def style_sheet(colours: dict[str, str], monospace: str = "monospace") -> str:
    """Write the CSS for rendered blocks, in the colours of `LIGHT` or `DARK`."""
    tones = ("muted", "error", "warning", "info", "good", "value")
    return f"""
        h1 {{ font-size: x-large; font-weight: 600; margin: 0 0 2px 0; }}
        h2 {{ font-size: large; font-weight: 600; margin: 20px 0 4px 0; }}
        p {{ margin: 6px 0 6px 0; }}
        a {{ color: {colours["link"]}; text-decoration: none; }}
        code, pre {{ font-family: {monospace}; }}
        pre {{ white-space: pre-wrap; margin: 0; }}
        table.grid {{ border-collapse: collapse; }}
        th {{ color: {colours["muted"]}; font-weight: normal; }}
        .cell {{ padding: 4px 10px 4px 0; border-bottom: 1px solid {colours["rule"]}; }}
        .block {{ background-color: {colours["shade"]}; padding: 8px; }}
        .mark {{ background-color: {colours["mark"]}; }}
    """ + " ".join(f".{tone} {{ color: {colours[tone]}; }}" for tone in tones)
