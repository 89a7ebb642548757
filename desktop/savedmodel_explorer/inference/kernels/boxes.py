"""Kernels that thin out detected boxes by non-maximum suppression."""

import numpy as np

from savedmodel_explorer.inference.declaring import Value
from savedmodel_explorer.inference.kernels.table import kernel


def _with_lower_corner_first(boxes: Value) -> Value:
    return np.sort(boxes.reshape(-1, 2, 2), 1).reshape(-1, 4)


def _overlaps(box: Value, boxes: Value) -> Value:
    """Return the intersection over the union. Each box has its lower corner first."""
    low, high = box[:2], box[2:]
    lows, highs = boxes[:, :2], boxes[:, 2:]
    shared_sides = np.maximum(np.minimum(high, highs) - np.maximum(low, lows), 0)
    intersections = shared_sides.prod(1)
    unions = (high - low).prod() + (highs - lows).prod(1) - intersections
    # Two boxes without area would give 0 / 0.
    return np.where(intersections > 0, intersections / unions, 0)


@kernel("NonMaxSuppressionV2 NonMaxSuppressionV3")
def _suppress(
    boxes: Value, scores: Value, most: Value, overlap: Value, least: Value = -np.inf
) -> Value:
    """Choose up to `most` boxes that score above `least`, best first, without much overlap."""
    boxes = _with_lower_corner_first(boxes)
    order = np.argsort(-scores, kind="stable")
    order = order[scores[order] > least]
    kept: list[int] = []
    while len(order) and len(kept) < most:
        best, others = order[0], order[1:]
        kept.append(best)
        order = others[_overlaps(boxes[best], boxes[others]) <= overlap]
    return np.array(kept, int)


def _suppress_softly(
    boxes: Value, scores: Value, most: Value, least: Value, softness: Value
) -> Value:
    """Lower the scores of the boxes that overlap a chosen one. Return the chosen and all scores."""
    boxes = _with_lower_corner_first(boxes)
    scores = scores.copy()
    left = np.flatnonzero(scores > least)
    kept: list[int] = []
    while len(left) and len(kept) < most:
        best = left[scores[left].argmax()]
        kept.append(best)
        left = left[left != best]
        scores[left] *= np.exp(-0.5 / softness * _overlaps(boxes[best], boxes[left]) ** 2)
        left = left[scores[left] > least]
    return np.array(kept, int), scores


@kernel("NonMaxSuppressionV5")
def _suppress_with_scores(
    boxes: Value,
    scores: Value,
    most: Value,
    overlap: Value,
    least: Value,
    softness: Value,
    *,
    pad_to_max_output_size: bool,
) -> Value:
    if softness > 0:
        # TensorFlow ignores the limit on overlap when it suppresses softly.
        kept, scores = _suppress_softly(boxes, scores, most, least, softness)
    else:
        kept = _suppress(boxes, scores, most, overlap, least)
    spare = int(most) - len(kept) if pad_to_max_output_size else 0
    return np.pad(kept, (0, spare)), np.pad(scores[kept], (0, spare)), len(kept)


@kernel("NonMaxSuppressionV4")
def _suppress_and_count(
    boxes: Value,
    scores: Value,
    most: Value,
    overlap: Value,
    least: Value,
    *,
    pad_to_max_output_size: bool,
) -> Value:
    kept, _, count = _suppress_with_scores(
        boxes,
        scores,
        most,
        overlap,
        least,
        softness=0,
        pad_to_max_output_size=pad_to_max_output_size,
    )
    return kept, count
