"""Word the outcome of a restore."""

from savedmodel_explorer.analysis.restore.outcome import Outcome
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    CodeLines,
    Heading,
    Paragraph,
    Span,
    Table,
    and_more,
    mono,
)
from savedmodel_explorer.presentation.tone import Tone

_TONES = {"passes": Tone.GOOD, "fails": Tone.ERROR}
_VALUES_IN_A_GROUP = 20


def outcome_tone(outcome: Outcome) -> Tone:
    """Rate a restore: an error if it is not good, and a warning if it leaves weights unused."""
    if not outcome.is_good:
        return Tone.ERROR
    return Tone.WARNING if outcome.leaves_weights_unused else Tone.GOOD


def explanation_blocks(outcome: Outcome) -> list[Block]:
    """Say what the three assertions would do, and the likely causes."""
    verdicts = {name: outcome.assertion_text(name) for name in outcome.assertions}
    rows = [
        [mono(f"{name}()"), Span(text, _TONES.get(text, Tone.MUTED))]
        for name, text in verdicts.items()
    ]
    blocks: list[Block] = [] if outcome.is_keras else [Heading("Assertions"), Table([], rows)]
    if outcome.hints:
        blocks.append(Heading("Causes and remedies"))
    for hint in outcome.hints:
        blocks.append(Paragraph(hint.text))
        if hint.code:
            blocks.append(CodeLines([hint.code]))
    return blocks


def outcome_blocks(outcome: Outcome) -> list[Block]:
    """Word the verdict and its causes, and list the first values of each group."""
    blocks = [Paragraph(Span(outcome.verdict, outcome_tone(outcome))), *explanation_blocks(outcome)]
    for title, pairs in outcome.groups.items():
        if pairs:
            rows = [pair.cells for pair in pairs[:_VALUES_IN_A_GROUP]]
            blocks += [Heading(f"{title} ({len(pairs):,})"), Table([], rows)]
            blocks += and_more(len(pairs) - len(rows))
    return blocks
