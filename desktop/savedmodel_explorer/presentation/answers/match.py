"""Write the JSON of `match`."""

from savedmodel_explorer.analysis.restore.outcome import Outcome, ValuePair
from savedmodel_explorer.presentation.answers.basics import Json, problems_json


def _pairs_json(pairs: list[ValuePair]) -> list[Json]:
    return [
        {
            "checkpoint": pair.saved_path or None,
            "target": pair.live_path or None,
            "checkpoint_name": pair.saved_name or None,
            "target_name": pair.live_name or None,
            "checkpoint_type": pair.saved_type or None,
            "target_type": pair.live_type or None,
            "harmless": pair.harmless,
        }
        for pair in pairs
    ]


def outcome_json(outcome: Outcome) -> Json:
    """Give a restore's assertions and verdict, and its values grouped by what happens to them."""
    return {
        **outcome.assertions,
        "restore_fails": outcome.restore_fails,
        "summary": outcome.verdict,
        "matched_by": outcome.method.value,
        "restored": _pairs_json(outcome.restored),
        "unused": _pairs_json(outcome.unused),
        "initial": _pairs_json(outcome.initial),
        "clashes": _pairs_json(outcome.clashes),
        "swapped": _pairs_json(outcome.swapped),
        "hints": [{"message": hint.text, "code": hint.code} for hint in outcome.hints],
        "problems": problems_json(outcome.problems),
    }
