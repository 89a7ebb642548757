"""Word the cause of a pasted error, and the verdict on a pasted request."""

from collections.abc import Sequence

from savedmodel_explorer.analysis.calls.validation import Fault
from savedmodel_explorer.analysis.explaining.explain import Explanation
from savedmodel_explorer.analysis.explaining.facts import Cause
from savedmodel_explorer.base.text import counted
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    Bullets,
    CodeLines,
    CopyText,
    Group,
    Paragraph,
    Span,
    action,
    and_more,
    bold,
    mono,
    muted,
    separated,
)
from savedmodel_explorer.presentation.tone import Tone

_MOST_EVIDENCE = 12


def _cause_block(cause: Cause) -> Group:
    blocks: list[Block] = [Paragraph([bold("Fix: "), cause.fix])]
    if cause.command:
        blocks.append(CodeLines(cause.command.split("\n")))
        blocks.append(Paragraph(action("Copy code", CopyText(cause.command))))
    if shown := cause.evidence[:_MOST_EVIDENCE]:
        blocks.append(Bullets([Span(item.text, link=item.ref) for item in shown]))
        blocks += and_more(len(cause.evidence) - len(shown))
    tone = Tone.PLAIN if cause.is_confirmed else Tone.WARNING
    return Group(Span(cause.message, tone, bold=True), blocks)


def cause_blocks(explanation: Explanation) -> list[Block]:
    """Word each likely cause with its fix, or say that the text is not recognised."""
    blocks: list[Block] = list(map(_cause_block, explanation.causes))
    if not blocks:
        text = "Paste the whole traceback or log, since the cause often comes last."
        lead = Span("This text is not recognised. ", Tone.WARNING, bold=True)
        blocks.append(Paragraph([lead, text]))
    if explanation.mentions:
        links = (mono(mention.text, mention.ref) for mention in explanation.mentions)
        blocks.append(Paragraph([muted("Named in the text: "), *separated(links, ", ")]))
    return blocks


def fault_blocks(faults: Sequence[Fault]) -> list[Block]:
    """Say that a request is accepted, or list why it is refused."""
    if not faults:
        text = "Its keys, types and shapes fit the signature. What the graph then does was not run."
        return [Paragraph([Span("Accepted. ", Tone.GOOD, bold=True), text])]
    lead = Paragraph(Span(f"Refused: {counted(len(faults), 'fault')}.", Tone.ERROR, bold=True))
    return [lead, Bullets([fault.message for fault in faults])]
