"""One change, with its old and new side."""

from collections.abc import Sequence

from savedmodel_explorer.analysis.diff.change import Change
from savedmodel_explorer.presentation.markup import Html, Links, code, join, span, table, tag
from savedmodel_explorer.text import USUAL_ENDING, shorten

_MOST_DETAILS = 300


def change_page(change: Change, sides: Sequence[object], links: Links) -> Html:
    """`sides` are the targets of the links to the old and the new thing."""
    breaking = span("error", tag("b", " · breaks existing clients")) if change.breaking else ""
    name = change.name.removesuffix(USUAL_ENDING)
    parts: list[str] = [
        tag("h1", shorten(name, 300)),
        tag("p", span("muted", f"{change.area} {change.change}"), breaking),
    ]
    details = change.details or [("", change.old, change.new)] * bool(change.old)
    if change.new and not change.old:
        parts.append(tag("p", change.new))
    rows = [
        [
            span("muted", join(field.split("."), Html(".&#8203;"))),
            code(shorten(old, 1000)),
            code(shorten(new, 1000)),
        ]
        for field, old, new in details[:_MOST_DETAILS]
    ]
    parts += [table(["", "Old", "New"], rows)] * bool(rows)
    if hidden := len(details) - len(rows):
        parts.append(tag("p", f"and {hidden:,} more; diff --json lists them", css="muted"))
    titles = ("Show in the old model", "Show in the new model")
    offers = [links.to(side, title) for side, title in zip(sides, titles, strict=True) if side]
    return join([*parts, tag("p", join(offers, " · "))])
