"""Write the JSON of `timeline`."""

import math
from collections.abc import Sequence

from savedmodel_explorer.analysis.training.snapshots import Snapshot
from savedmodel_explorer.analysis.training.timeline import Measure, Timeline
from savedmodel_explorer.presentation.answers.basics import Json


def _finite_or_none(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _checkpoint_json(snapshot: Snapshot) -> Json:
    non_finite = None
    if not snapshot.gap:
        non_finite = sum(figures.non_finite for figures in snapshot.weights.values())
    return {
        "name": snapshot.member.name,
        "step": snapshot.step,
        "learning_rate": snapshot.learning_rate,
        "non_finite": non_finite,
        "gap": snapshot.gap or None,
        "state_fault": snapshot.state_fault or None,
    }


def _layer_json(timeline: Timeline, weight_names: Sequence[str]) -> Json:
    """List each measure of a layer's weights at every checkpoint."""
    positions = range(len(timeline.snapshots))
    measures = {"norm": Measure.NORM, "largest": Measure.LARGEST, "change": Measure.CHANGE}
    answer: Json = {}
    for key, measure in measures.items():
        values = (timeline.value(weight_names, position, measure) for position in positions)
        answer[key] = [_finite_or_none(value) for value in values]
    return answer


def timeline_json(timeline: Timeline) -> Json:
    """Give a run's checkpoints, its first anomaly, and each layer's figures over time."""
    anomaly = timeline.first_anomaly
    first_anomaly = None
    if anomaly:
        first_anomaly = {
            "checkpoint": timeline.name_at(anomaly.position),
            "weight": anomaly.weight,
            "message": f"{anomaly.weight} {anomaly.what}.",
        }
    return {
        "summary": timeline.sentence,
        "checkpoints": [_checkpoint_json(snapshot) for snapshot in timeline.snapshots],
        "first_anomaly": first_anomaly,
        "first_non_finite": timeline.name_at(timeline.first_non_finite),
        "last_good": timeline.name_at(timeline.last_good),
        "unmoved": timeline.unmoved,
        "layers": {layer: _layer_json(timeline, names) for layer, names in timeline.layers.items()},
    }
