"""Read the tokenizer files of a pretrained model as one vocabulary."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.keras.pretrained import Publisher, read_json
from savedmodel_explorer.formats.members import Member
from savedmodel_explorer.model.card import card_of, token_embedding
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import as_dict, as_list
from savedmodel_explorer.model.refs import FileRef
from savedmodel_explorer.model.vocabularies.tokenizing import tokens_in
from savedmodel_explorer.model.vocabularies.vocabulary import Tokens, Vocabulary

_WHOLE_TOKENIZER = "tokenizer.json"
_SOURCES = {
    Publisher.TRANSFORMERS: (_WHOLE_TOKENIZER, "vocab.txt", "vocab.json"),
    Publisher.KERAS_HUB: ("assets/tokenizer/vocabulary.txt", "assets/tokenizer/vocabulary.json"),
}
"""The most complete file comes first. A preset's tokenizer.json is only a Keras configuration."""


def _pairs(stored: Any) -> list[tuple[Any, Any]]:
    """A dict maps a token to its id. A list holds a piece and its score, at the piece's id."""
    if isinstance(stored, dict):
        return list(stored.items())
    return [(row[0], position) for position, row in enumerate(as_list(stored)) if as_list(row)]


def _read(members: Mapping[str, Member], name: str) -> Tokens:
    pairs: list[tuple[Any, Any]]
    if name.endswith(".txt"):
        text = members[name].read().decode(errors="backslashreplace")
        pairs = [
            (line, n)
            for n, line in enumerate(re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r")))
        ]
    elif name == _WHOLE_TOKENIZER:
        stored = as_dict(read_json(members[name]))
        pairs = _pairs(as_dict(stored.get("model")).get("vocab"))
        added = map(as_dict, as_list(stored.get("added_tokens")))
        pairs += [(token.get("content"), token.get("id")) for token in added]
    else:
        pairs = _pairs(read_json(members[name]))
    if "added_tokens.json" in members:
        pairs += _pairs(as_dict(read_json(members["added_tokens.json"])))
    by_id = {number: str(token) for token, number in pairs if type(number) is int}
    return Tokens.of((token, number) for number, token in by_id.items() if 0 <= number < 2**63)


def _tokenizer(
    document: Document, name: str
) -> Callable[[str], list[tuple[str, int | None]]] | None:
    members = document.members
    if name == _WHOLE_TOKENIZER:
        return partial(tokens_in, members[name].path, None)
    # BERT's own tokenizer is the one that a bare list of tokens describes completely.
    settings: dict[str, Any] = {}
    with suppress(ExplorerError):
        if "tokenizer_config.json" in members:
            settings = as_dict(read_json(members["tokenizer_config.json"]))
    is_bert = card_of(document).settings.get("model_type") in ("bert", "distilbert", "electra")
    is_plain = settings.get("tokenizer_class") in (None, "BertTokenizer", "DistilBertTokenizer")
    is_plain &= "added_tokens.json" not in members and settings.get("strip_accents") is None
    if name == "vocab.txt" and is_bert and is_plain:
        return partial(tokens_in, members[name].path, bool(settings.get("do_lower_case", True)))
    return None


def tokenizer_vocabularies(document: Document, publisher: Publisher) -> Iterator[Vocabulary]:
    """Yield the one vocabulary in a pretrained model's most complete tokenizer file, if any."""
    members = document.members
    if name := next((name for name in _SOURCES[publisher] if name in members), ""):
        read = partial(_read, members, name)
        ref = FileRef(members[name].shown)
        embedding = token_embedding(document)
        tokenize = _tokenizer(document, name)
        yield Vocabulary("tokenizer", name, read, ref, embedding, tokenize=tokenize)
