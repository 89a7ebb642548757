"""Write the JSON of `timeline`."""

import math

from savedmodel_explorer.analysis.training.timeline import Measure, Timeline
from savedmodel_explorer.presentation.answers.basics import Json


def _figure(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def timeline_json(timeline: Timeline) -> Json:
    """Give a run's checkpoints, its first anomaly, and each layer's figures over time."""
    anomaly = timeline.first_anomaly
    positions = range(len(timeline.snapshots))
    keys = {"norm": Measure.NORM, "largest": Measure.LARGEST, "change": Measure.CHANGE}
    first_anomaly = None
    if anomaly:
        first_anomaly = {
            "checkpoint": timeline.name_at(anomaly.position),
            "weight": anomaly.weight,
            "message": f"{anomaly.weight} {anomaly.what}.",
        }
    return {
        "summary": timeline.sentence,
        "checkpoints": [
            {
                "name": snapshot.member.name,
                "step": snapshot.step,
                "learning_rate": snapshot.learning_rate,
                "non_finite": None
                if snapshot.gap
                else sum(f.non_finite for f in snapshot.weights.values()),
                "gap": snapshot.gap or None,
                "state_fault": snapshot.state_fault or None,
            }
            for snapshot in timeline.snapshots
        ],
        "first_anomaly": first_anomaly,
        "first_non_finite": timeline.name_at(timeline.first_non_finite),
        "last_good": timeline.name_at(timeline.last_good),
        "unmoved": timeline.unmoved,
        "layers": {
            layer: {
                key: [_figure(timeline.value(names, position, measure)) for position in positions]
                for key, measure in keys.items()
            }
            for layer, names in timeline.layers.items()
        },
    }
