"""Word how to load a model."""

from collections.abc import Mapping

from savedmodel_explorer.analysis.loaders.loader import (
    LOADER_TITLES,
    LoaderName,
    Loading,
    best_code,
)
from savedmodel_explorer.base.text import listed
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

_MARKS = {
    True: Span("loads", Tone.GOOD, bold=True),
    False: Span("refuses", Tone.MUTED),
    None: Span("cannot tell", Tone.WARNING),
}
"""The verdict for each value of `Loading.loads`."""
_WITH_HELP = Span("not alone", Tone.MUTED)
"""The verdict on a loader that refuses a plain call, but takes the model with more code."""


def _worth_listing(loaders: Mapping[LoaderName, Loading]) -> dict[LoaderName, Loading]:
    """Keep the loaders that have a plain call for this kind of file.

    If every one of them only repeats a finding of the health check, keep none.
    """
    relevant = {
        name: loading
        for name, loading in loaders.items()
        if loading.applies and not loading.other_way
    }
    return {} if all(loading.is_finding for loading in relevant.values()) else relevant


def loading_line(loaders: Mapping[LoaderName, Loading]) -> list[Block]:
    """Say in one line which loaders take the model, or nothing if none is worth listing."""
    takers = [LOADER_TITLES[name] for name, loading in loaders.items() if loading.loads]
    takers += [loading.other_way for loading in loaders.values() if loading.other_way]
    if not takers and not _worth_listing(loaders):
        return []
    # Meeting a loader's needs is a way to load the model only if there is code to do it with.
    with_code = (loading for loading in loaders.values() if loading.code)
    first_needs = next((loading.needs for loading in with_code if loading.needs), ())
    if takers:
        text = f"Loads in: {', '.join(takers)}"
    elif first_needs:
        text = f"Loads with: {listed(first_needs, 3)}"
    else:
        text = "Loads in: no plain call takes it"
    line: list[str | Span] = [Span(text, Tone.GOOD if takers else Tone.WARNING, bold=True)]
    if code := best_code(loaders):
        line.append(action("  Copy the code", CopyText(code)))
    return [Paragraph(line)]


def loading_blocks(loaders: Mapping[LoaderName, Loading]) -> list[Block]:
    """Tabulate each loader's verdict, above the best code to load the model with."""
    rows: list[list[Text]] = []
    for name, loading in _worth_listing(loaders).items():
        copy = action("Copy", CopyText(loading.code)) if loading.code else ""
        why = "see its health" if loading.is_finding else loading.why
        mark = _WITH_HELP if loading.loads is False and loading.code else _MARKS[loading.loads]
        rows.append([LOADER_TITLES[name], mark, muted(why), copy])
    blocks: list[Block] = [Table([], rows, widths=["26%", "13%", "52%", "9%"])] if rows else []
    if code := best_code(loaders):
        blocks.append(CodeLines(code.split("\n")))
    return [Heading("Loading"), *blocks] if blocks else []


def what_to_mend(loaders: Mapping[LoaderName, Loading]) -> str:
    """Say in a sentence why a mended copy is on offer."""
    for name, loading in loaders.items():
        if loading.applies and loading.loads is False and loading.is_mendable:
            return f"{LOADER_TITLES[name]} refuses this file, and takes a mended copy."
    return "An edited copy can mend the problem below."
