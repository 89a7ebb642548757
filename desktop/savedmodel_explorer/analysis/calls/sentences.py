"""Turn sentences into the ids and the mask that a text model takes."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from savedmodel_explorer.analysis.calls.sample import Call, SampleInput
from savedmodel_explorer.base.text import counted, shorten
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.vocabularies.listing import vocabularies_of
from savedmodel_explorer.model.vocabularies.tokenizing import tokens_in
from savedmodel_explorer.model.vocabularies.vocabulary import Tokenize

_TOKENIZER_FILE = "tokenizer.json"
_ID_KEYS = ("input_ids", "token_ids", "input_word_ids")
"""The input keys under which transformers, keras-hub and TensorFlow Hub take token ids."""


def tokenizer_near(document: Document) -> Path | None:
    """Find a tokenizer.json in a model's folder or assets, or in the folder above a SavedModel."""
    folder = document.location.folder
    above: Sequence[Path] = ()
    if document.owns_its_folder:
        # An export in a version folder, such as saved_model/1, lies one level deeper.
        levels = 2 if folder.name.isdigit() else 1
        above = folder.parents[:levels]
    paths = (parent / _TOKENIZER_FILE for parent in (folder, folder / "assets", *above))
    return next((path for path in paths if os.path.isfile(path)), None)


def _load_tokenizer(path: Path) -> Tokenize:
    """Return the tokenizer of a tokenizer.json, or of a folder.

    A folder without that file may be a pretrained model that has a list of tokens.
    """
    lowercase = None  # This makes `tokens_in` read a tokenizer.json, and not a WordPiece list.
    if not os.path.isdir(path):
        return partial(tokens_in, path, lowercase)
    if os.path.isfile(path / _TOKENIZER_FILE):
        return partial(tokens_in, path / _TOKENIZER_FILE, lowercase)
    for vocabulary in vocabularies_of(open_document(path)):
        if vocabulary.tokenize:
            return vocabulary.tokenize
    raise ExplorerError(
        "cannot-tokenize", path, "has no tokenizer that is read", f"Give a {_TOKENIZER_FILE}."
    )


def _count_indexed_rows(sample: SampleInput) -> int:
    lookup = sample.role.indexes
    return lookup.rows if lookup and lookup.rows else 0


def input_for_ids(call: Call) -> SampleInput | None:
    """Return the input that takes a row of token ids for each example, if one does."""
    candidates = [
        sample
        for sample in call.inputs
        if len(sample.shape) == 2 and "int" in sample.dtype and not sample.role.is_mask
    ]
    named = [sample for sample in candidates if sample.key in _ID_KEYS]
    # Token ids index a larger table than segment ids or positions do.
    return max(named or candidates, key=_count_indexed_rows, default=None)


def tokenized(
    call: Call, sample: SampleInput, sentences: Sequence[str], tokenizer: Path | None
) -> tuple[dict[str, Array], str]:
    """Return the ids and any masks by input key, and a sentence on what was done."""
    path = tokenizer or tokenizer_near(call.document)
    if not path:
        cause = (
            f"The input {sample.key} takes numbers, and no {_TOKENIZER_FILE} is beside the model"
        )
        raise wrong_call(cause, "Name the tokenizer that it was trained with, or give the ids.")
    tokenize = _load_tokenizer(path)
    token_rows = [tokenize(sentence) for sentence in sentences]
    fixed = sample.declared[-1] if sample.declared else None
    longest = max(map(len, token_rows))
    most = fixed or sample.role.longest or longest
    if longest > most:
        cause = f"The text has {longest:,} tokens, and the model takes at most {most:,}"
        raise wrong_call(cause, "Shorten it.")
    ids = np.zeros((len(token_rows), fixed or longest), np.int64)
    mask = np.zeros_like(ids)
    for row, tokens in enumerate(token_rows):
        # A token has no id if its vocabulary lacks it and has no id for unknown tokens.
        ids[row, : len(tokens)] = [number or 0 for _, number in tokens]
        mask[row, : len(tokens)] = 1
    if len(token_rows) > 1:
        what = counted(len(token_rows), "sentence")
    else:
        shown = shorten(" ".join(token for token, _ in token_rows[0]), 300)
        what = f"{counted(longest, 'token')} ({shown})"
    padding = "" if mask.all() else f", padded with zeros to {ids.shape[1]:,}"
    masks = {other.key: mask for other in call.inputs if other.role.is_mask}
    return {sample.key: ids, **masks}, f"{what}, by {path.name}{padding}."
