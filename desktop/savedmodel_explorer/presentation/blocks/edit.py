"""What some edits did, or would do, is worded here."""

from savedmodel_explorer.analysis.checks.finding import tally
from savedmodel_explorer.editing.saving import Edited
from savedmodel_explorer.presentation.blocks.findings import finding_block
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    Bullets,
    Paragraph,
    Span,
    bold,
    muted,
)
from savedmodel_explorer.presentation.tone import Tone


def edited_blocks(edited: Edited) -> list[Block]:
    blocks: list[Block] = [Bullets([note.text for note in edited.done])] if edited.done else []
    for note in edited.refused:
        what = f"Refused {note.edit.flag}: " if note.edit else "Refused: "
        blocks.append(Paragraph([Span(what, Tone.ERROR, bold=True), note.text]))
    if not edited.written:
        return [*blocks, Paragraph(muted("Nothing has been written."))]
    blocks.append(Paragraph(bold(f"Wrote {edited.written}. Read back: {tally(edited.findings)}.")))
    return blocks + [finding_block(finding, 2) for finding in edited.findings]
