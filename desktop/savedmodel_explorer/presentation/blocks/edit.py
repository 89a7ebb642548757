"""Word what some edits did, or would do."""

from savedmodel_explorer.analysis.checks.finding import tally
from savedmodel_explorer.base.text import listed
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
    """List the edits made and refused, and how the copy checked out if it was written."""
    blocks: list[Block] = [Bullets([note.text for note in edited.done])] if edited.done else []
    for note in edited.refused:
        what = f"Refused {note.edit.flag}: " if note.edit else "Refused: "
        blocks.append(Paragraph([Span(what, Tone.ERROR, bold=True), note.text]))
    if not edited.written:
        return [*blocks, Paragraph(muted("Nothing has been written."))]
    blocks.append(Paragraph(bold(f"Wrote {edited.written}. Read back: {tally(edited.findings)}.")))
    if checked := edited.confirmation:
        blocks.append(Paragraph(Span(checked.text, Tone.GOOD if checked.is_same else Tone.WARNING)))
    blocks += [finding_block(finding, most_evidence=2) for finding in edited.findings]
    if edited.now_loads_in:
        blocks.append(
            Paragraph(Span(f"Now loads in {listed(edited.now_loads_in)}.", Tone.GOOD, bold=True))
        )
    return blocks
