"""Tell which output holds the scores of classes, and rank them."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from savedmodel_explorer.analysis.about.about import Meaning, about, ends_of
from savedmodel_explorer.analysis.about.labels import read_labels
from savedmodel_explorer.analysis.predicting.prediction import Classes
from savedmodel_explorer.base.text import counted, listed, shape_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.schema import dtypes


class Score(NamedTuple):
    """One class of an example, with the model's value and its probability if that is known."""

    label: str
    score: float
    probability: float | None


def find_classes(
    document: Document, outputs: Mapping[str, Tensor], labels: Path | None
) -> Classes | None:
    """Find the output that fits the class names, or else one that is known to hold scores."""
    score_counts = {
        key: tensor.shape[-1]
        for key, tensor in outputs.items()
        if dtypes.is_inexact(tensor.dtype) and len(tensor.shape) in (1, 2) and tensor.size
    }
    # A file of labels that fits no output is an error, which is raised below.
    if not score_counts and not labels:
        return None
    names = read_labels(labels) if labels else about(document).labels
    ends = ends_of(document).outputs
    meanings = {key: ends[key].meaning if key in ends else None for key in score_counts}
    probabilities_first = sorted(
        score_counts, key=lambda key: meanings[key] != Meaning.PROBABILITIES
    )
    for key in probabilities_first:
        # A lone sigmoid stands for two classes.
        is_binary = score_counts[key] == 1 and meanings[key] == Meaning.INDEPENDENT_PROBABILITIES
        class_count = 2 if is_binary else score_counts[key]
        if names and len(names) == class_count:
            return Classes(key, names, are_named=True, meaning=meanings[key])
    if labels:
        shapes = listed(shape_text(tensor.shape) for tensor in outputs.values())
        cause = f"has {counted(len(names or ()), 'name')}, and the outputs have the shapes {shapes}"
        raise ExplorerError("wrong-call", labels, cause, "Give one line for each class.")
    for key in probabilities_first:
        count = score_counts[key]
        if meanings[key] and count > 1:
            numbered = [f"class {index}" for index in range(count)]
            return Classes(key, numbered, are_named=False, meaning=meanings[key])
    return None


def ranked(classes: Classes, tensor: Tensor, most: int) -> list[list[Score]]:
    """List the best classes of each example, best first."""
    scores = tensor.array().astype(np.float64).reshape(-1, tensor.shape[-1])
    if scores.shape[1] < len(classes.labels):
        # A lone sigmoid gives the probability of the second of two classes.
        scores = np.hstack([1 - scores, scores])
    # Scores of any known meaning are probabilities already, apart from logits.
    probabilities = scores if classes.meaning else None
    if classes.meaning == Meaning.LOGITS:
        with np.errstate(all="ignore"):
            probabilities = np.exp(scores - scores.max(axis=1, keepdims=True))
            probabilities /= probabilities.sum(axis=1, keepdims=True)

    def score_of(row: int, index: int) -> Score:
        probability = None if probabilities is None else probabilities[row, index].item()
        return Score(classes.labels[index], scores[row, index].item(), probability)

    best_indices = np.argsort(-scores, axis=1, kind="stable")[:, :most]
    return [[score_of(row, index) for index in indices] for row, indices in enumerate(best_indices)]
