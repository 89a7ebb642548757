"""What the three assertions would say of a restore, and the likely causes."""

from savedmodel_explorer.analysis.restore.outcome import Outcome
from savedmodel_explorer.presentation.markup import Html, code, code_block, join, span, table, tag

_TONES = {"passes": "good", "fails": "error"}


def restore_page(outcome: Outcome) -> Html:
    verdicts = {name: outcome.assertion_text(name) for name in outcome.assertions}
    rows = [[code(f"{n}()"), span(_TONES.get(text, "muted"), text)] for n, text in verdicts.items()]
    parts: list[str] = [tag("h2", "Assertions"), table([], rows)]
    parts += [tag("h2", "Causes and remedies")] * bool(outcome.hints)
    for hint in outcome.hints:
        parts += [tag("p", hint.text)] + [code_block(hint.code)] * bool(hint.code)
    return join(parts)
