"""Write the JSON of `diff`."""

from savedmodel_explorer.analysis.diff.change import Change
from savedmodel_explorer.analysis.diff.compare import Comparison
from savedmodel_explorer.presentation.answers.basics import Json, problems_json


def _change_json(change: Change) -> Json:
    return {
        "area": change.area.value,
        "change": change.change.value,
        "name": change.name,
        "weight": change.weight or None,
        "breaking": change.breaking,
        "old": change.old,
        "new": change.new,
        **change.figures,
        "details": [{"field": name, "old": old, "new": new} for name, old, new in change.details],
    }


def comparison_json(comparison: Comparison) -> Json:
    """Give the verdict on two models, every change, and the blocks whose weights changed.

    The other blocks are only counted, as frozen.
    """
    return {
        "breaking": comparison.breaking,
        "changes": [_change_json(change) for change in comparison.changes],
        "blocks": [block._asdict() for block in comparison.blocks if block.moved],
        "frozen_blocks": sum(1 for block in comparison.blocks if not block.moved),
        "summary": comparison.verdict,
        "notes": comparison.notes,
        "problems": problems_json(comparison.problems),
    }
