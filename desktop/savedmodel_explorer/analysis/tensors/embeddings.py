"""Join an embedding's rows with their tokens."""

import heapq
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from savedmodel_explorer.analysis.tensors.lookup import find_tensor
from savedmodel_explorer.analysis.tensors.statistics import as_real
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import printable
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats import files, writing
from savedmodel_explorer.formats.tensor import Array, Tensor, whole_region
from savedmodel_explorer.locating import guard
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.vocabularies.vocabulary import Vocabulary

_ELEMENTS_AT_ONCE = 2**20
_EXACT_FOR_FLOAT32 = "%.9g"
"""Nine digits read back as the same float32."""


class Neighbour(NamedTuple):
    """A token whose embedding lies near another's, with their cosine similarity."""

    id: int
    token: str
    similarity: float


def _embedding_matrix(document: Document, vocabulary: Vocabulary) -> Tensor:
    weight = vocabulary.embedding
    if not weight or weight.key is None:
        cause = f"The ids of {vocabulary.name} lead to no stored embedding"
        raise wrong_call(cause, "Choose a vocabulary that has one.")
    return find_tensor(document, weight.key)


def _row_blocks(tensor: Tensor) -> Iterator[tuple[int, Array]]:
    """Yield a matrix in blocks of whole rows, each with the index of its first row."""
    count = tensor.shape[0]
    rest = whole_region(tensor.shape[1:])
    row_size = max(1, math.prod(tensor.shape[1:]))
    step = max(1, _ELEMENTS_AT_ONCE // row_size)
    for start in range(0, count, step):
        jobs.step()
        rows = as_real(tensor.read((range(start, min(count, start + step)), *rest)))
        yield start, rows.reshape(len(rows), -1)


def neighbours(
    document: Document, vocabulary: Vocabulary, number: int, most: int = 10
) -> list[Neighbour]:
    """Find the nearest tokens by cosine similarity. An id that has no row has none."""
    tensor = _embedding_matrix(document, vocabulary)
    if not 0 <= number < tensor.shape[0] or not tensor.size:
        return []
    own_region = (range(number, number + 1), *whole_region(tensor.shape[1:]))
    own = as_real(tensor.read(own_region)).ravel()
    best: list[tuple[float, int]] = []
    for start, rows in _row_blocks(tensor):
        # A row of zeros has no direction. It scores NaN, which sorts last and is left out.
        with np.errstate(all="ignore"):
            scores = rows @ own / (np.linalg.norm(rows, axis=1) * np.linalg.norm(own))
        # One more is taken, since the token's own row may be among them.
        for index in np.argsort(-scores)[: most + 1]:
            row = start + int(index)
            if row != number and np.isfinite(scores[index]):
                best.append((float(scores[index]), row))
        best = heapq.nlargest(most, best)
    return [Neighbour(row, vocabulary.tokens.text_of(row), score) for score, row in best]


def export_for_projector(
    document: Document, vocabulary: Vocabulary, folder: Path, overwrite: bool
) -> None:
    """Write vectors.tsv and metadata.tsv, which have one line for each row."""
    tensor = _embedding_matrix(document, vocabulary)
    tokens = vocabulary.tokens
    vectors_path, metadata_path = folder / "vectors.tsv", folder / "metadata.tsv"
    for path in (vectors_path, metadata_path):
        guard.require_outside(document.location, path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise files.os_error(folder, error) from None
    with (
        writing.replacing(vectors_path, overwrite) as vectors,
        writing.replacing(metadata_path, overwrite) as metadata,
    ):
        for start, rows in _row_blocks(tensor):
            np.savetxt(vectors, rows, fmt=_EXACT_FOR_FLOAT32, delimiter="\t")
            for row in range(start, start + len(rows)):
                label = printable(tokens.text_of(row))
                # The Projector passes over a blank line, which would shift every later label.
                if not label.strip():
                    label = f"[{row}]"
                metadata.write(f"{label}\n".encode())
