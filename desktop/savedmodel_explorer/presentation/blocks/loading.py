"""How to load a model is worded here."""

from collections.abc import Mapping

from savedmodel_explorer.analysis.loaders.loader import (
    LOADER_TITLES,
    LoaderName,
    Loading,
    best_code,
)
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    CodeLines,
    CopyText,
    Heading,
    Paragraph,
    Span,
    Table,
    Text,
    action,
    muted,
)
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.text import listed

_MARKS = {
    True: Span("loads", Tone.GOOD, bold=True),
    False: Span("refuses", Tone.MUTED),
    None: Span("cannot tell", Tone.WARNING),
}


def loading_line(loaders: Mapping[LoaderName, Loading]) -> list[Block]:
    if not loaders:
        return []
    takers = [LOADER_TITLES[name] for name, loading in loaders.items() if loading.loads]
    text = f"Loads in: {', '.join(takers)}" if takers else "Loads in: no plain call takes it"
    helped = next((way for way in loaders.values() if way.code and way.needs), None)
    if helped and not takers:
        text = f"Loads with: {listed(helped.needs, 3)}"
    line: list[str | Span] = [Span(text, Tone.GOOD if takers else Tone.WARNING, bold=True)]
    if not takers and not helped:
        line.append(muted(f"  In Keras 3, {next(iter(loaders.values())).why}."))
    if code := best_code(loaders):
        line.append(action("  Copy the code", CopyText(code)))
    return [Paragraph(line)]


def loading_blocks(loaders: Mapping[LoaderName, Loading]) -> list[Block]:
    rows: list[list[Text]] = []
    for name, loading in loaders.items():
        copy = action("Copy", CopyText(loading.code)) if loading.code else ""
        rows.append([LOADER_TITLES[name], _MARKS[loading.loads], muted(loading.why), copy])
    blocks: list[Block] = [Heading("Loading"), Table([], rows, widths=["26%", "13%", "52%", "9%"])]
    if code := best_code(loaders):
        blocks.append(CodeLines(code.split("\n")))
    return blocks if loaders else []
