"""Word the verdict on a request."""

from collections.abc import Sequence

from savedmodel_explorer.analysis.calls.validation import Fault
from savedmodel_explorer.presentation.blocks.kinds import Block, Bullets, Paragraph, Span
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.text import counted


def fault_blocks(faults: Sequence[Fault]) -> list[Block]:
    """Say that a request is accepted, or list why it is refused."""
    if not faults:
        text = "Its keys, types and shapes fit the signature. What the graph then does was not run."
        return [Paragraph([Span("Accepted. ", Tone.GOOD, bold=True), text])]
    lead = Paragraph(Span(f"Refused: {counted(len(faults), 'fault')}.", Tone.ERROR, bold=True))
    return [lead, Bullets([fault.message for fault in faults])]
