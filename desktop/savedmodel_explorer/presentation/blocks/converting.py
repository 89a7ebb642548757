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


def verdict_span(converter: Converter, conversion: Conversion) -> Span:
    """Say in a few toned words whether anything stands in a converter's way."""
    title = TITLES[converter]
    if conversion.obstacles:
        return Span(f"{title}: {counted(len(conversion.obstacles), 'obstacle')}", Tone.ERROR, True)
    if conversion.unknown:
        return Span(f"{title}: cannot tell", Tone.WARNING, True)
    return Span(f"{title}: no obstacle is known", Tone.GOOD, True)


def _obstacle_blocks(obstacles: list[Obstacle]) -> Iterator[Block]:
    """One op that stands in many layers is told once."""
    groups: dict[tuple[str, str, str], list[Obstacle]] = {}
    for obstacle in obstacles:
        groups.setdefault((obstacle.op, obstacle.why, obstacle.fix), []).append(obstacle)
    for (op, why, fix), group in groups.items():
        positions = [Span(one.layer or "the graph", link=one.ref) for one in group[:_MOST_LAYERS]]
        more = f" and {len(group) - len(positions):,} more" if group[_MOST_LAYERS:] else ""
        yield Group(
            [bold(op), " in ", *separated(positions, ", "), f"{more}. {why}"],
            [Paragraph([bold("Fix: "), fix])],
        )


def conversion_blocks(conversions: Mapping[Converter, Conversion]) -> list[Block]:
    """Word each converter's verdict, with its obstacles, warnings and code."""
    blocks: list[Block] = []
    for converter, conversion in conversions.items():
        inner = list(_obstacle_blocks(conversion.obstacles))
        if conversion.unknown:
            inner.append(Paragraph(f"Nothing is known of {listed(conversion.unknown, 12)}."))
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
