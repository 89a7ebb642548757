"""Find the names of a classifier's classes."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files
from savedmodel_explorer.model.card import card_of, head_widths
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of

_MOST_BYTES = 2**24


class Labels(NamedTuple):
    """A classifier's class names, with where they came from and whether they fit."""

    names: list[str]
    source: Path | None
    """The labels.txt that has the names, or None for a model's own configuration."""
    fit: bool
    """Whether the model has an output with exactly that many classes."""


def read_labels(path: Path) -> list[str]:
    """Read a name from each line. Numbers are stripped only if each line starts with its index."""
    text = files.decode_text(files.read_whole(path, _MOST_BYTES)) or ""
    lines = [line.strip() for line in text.strip().splitlines()]
    numbered = [re.fullmatch(rf"{index}[\s:,]+(.+)", line) for index, line in enumerate(lines)]
    return [match[1] for match in numbered if match] if all(numbered) else lines


def class_counts(document: Document) -> set[int | None]:
    """Return the sizes of the last axes of the outputs that have more than a batch axis.

    Where no such shape is known, a classifier's sizes are read from the weights of its head.
    """
    outputs = [known.shape for known in network_of(document).outputs.values()]
    if sizes := {shape[-1] for shape in outputs if shape and len(shape) > 1}:
        return sizes
    return head_widths(document) if card_of(document).is_classifier else set()


def _file_beside(document: Document) -> Path | None:
    where = document.location
    # A SavedModel is a folder, so the file may be inside it or next to it.
    folders = [where.folder, where.folder.parent] if document.owns_its_folder else [where.folder]
    paths = (folder / "labels.txt" for folder in folders)
    return next((path for path in paths if os.path.isfile(path)), None)


@once_per_owner
def labels_of(document: Document) -> Labels | None:
    """Find the class names in the model's card, or else in a labels.txt beside it."""
    card = card_of(document)
    names = card.class_names if card.is_classifier else []
    # Hugging Face makes up the names LABEL_0, LABEL_1 and so on, which say nothing.
    if any(name != f"LABEL_{number}" for number, name in enumerate(names)):
        # A Hugging Face folder does not store its outputs, so the head's weights give the count.
        return Labels(names, None, len(names) in head_widths(document))
    if path := _file_beside(document):
        try:
            names = read_labels(path)
        except ExplorerError:
            return None
        counts = class_counts(document)
        # An output of one value, or of unknown size, cannot tell whether the names fit.
        can_be_checked = bool(counts - {None, 1})
        return Labels(names, path, len(names) in counts) if can_be_checked else None
    return None
