"""Word what stands in the way of a converter."""

from collections.abc import Iterator, Mapping

from savedmodel_explorer.analysis.converting.verdict import (
    TITLES,
    VERSIONS,
    Conversion,
    Converter,
    Obstacle,
)
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    CodeLines,
    CopyText,
    Group,
    Paragraph,
    Span,
    action,
    bold,
    muted,
    separated,
)
from savedmodel_explorer.presentation.tone import Tone

_MOST_LAYERS = 12
_MOST_UNKNOWNS = 12


def verdict_span(converter: Converter, conversion: Conversion) -> Span:
    """Say in a few coloured words whether anything stands in a converter's way."""
    title = TITLES[converter]
    if conversion.obstacles:
        text = f"{title}: {counted(len(conversion.obstacles), 'obstacle')}"
        return Span(text, Tone.ERROR, bold=True)
    if conversion.unknown:
        return Span(f"{title}: cannot tell", Tone.WARNING, bold=True)
    return Span(f"{title}: no obstacle is known", Tone.GOOD, bold=True)


def _obstacle_blocks(obstacles: list[Obstacle]) -> Iterator[Block]:
    """Word each obstacle once, with the layers in which its op occurs."""
    groups: dict[tuple[str, str, str], list[Obstacle]] = {}
    for obstacle in obstacles:
        groups.setdefault((obstacle.op, obstacle.why, obstacle.fix), []).append(obstacle)
    for (op, why, fix), group in groups.items():
        layers = [
            Span(obstacle.layer or "the graph", link=obstacle.ref)
            for obstacle in group[:_MOST_LAYERS]
        ]
        hidden = len(group) - len(layers)
        more = f" and {hidden:,} more" if hidden else ""
        yield Group(
            [bold(op), " in ", *separated(layers, ", "), f"{more}. {why}"],
            [Paragraph([bold("Fix: "), fix])],
        )


def conversion_blocks(conversions: Mapping[Converter, Conversion]) -> list[Block]:
    """Word each converter's verdict, with its obstacles, warnings and code."""
    blocks: list[Block] = []
    for converter, conversion in conversions.items():
        inner = list(_obstacle_blocks(conversion.obstacles))
        if conversion.unknown:
            unknown = listed(conversion.unknown, _MOST_UNKNOWNS)
            inner.append(Paragraph(f"Nothing is known of {unknown}."))
        inner += [Paragraph(Span(warning, Tone.WARNING)) for warning in conversion.warnings]
        if conversion.code:
            inner += [
                CodeLines(conversion.code.split("\n")),
                Paragraph(action("Copy", CopyText(conversion.code))),
            ]
        blocks.append(
            Group([verdict_span(converter, conversion), muted(f" ({VERSIONS[converter]})")], inner)
        )
    return blocks
