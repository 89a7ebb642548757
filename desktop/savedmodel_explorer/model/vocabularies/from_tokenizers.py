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
"""The files that may hold each library's tokens, the most complete first.

A preset's tokenizer.json is only a Keras configuration.
"""
_INT64_LIMIT = 2**63
"""`Tokens` holds ids as int64, and JSON can state a larger number."""


def _token_id_pairs(stored: Any) -> list[tuple[Any, Any]]:
    """List the tokens of a JSON vocabulary, each with its id.

    A dict maps a token to its id. A list holds a piece and its score, at the piece's id.
    """
    if isinstance(stored, dict):
        return list(stored.items())
    return [(row[0], position) for position, row in enumerate(as_list(stored)) if as_list(row)]


def _read_tokens(members: Mapping[str, Member], name: str) -> Tokens:
    pairs: list[tuple[Any, Any]]
    if name.endswith(".txt"):
        text = members[name].read().decode(errors="backslashreplace")
        lines = re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r"))
        pairs = [(line, number) for number, line in enumerate(lines)]
    elif name == _WHOLE_TOKENIZER:
        stored = as_dict(read_json(members[name]))
        pairs = _token_id_pairs(as_dict(stored.get("model")).get("vocab"))
        added = map(as_dict, as_list(stored.get("added_tokens")))
        pairs += [(token.get("content"), token.get("id")) for token in added]
    else:
        pairs = _token_id_pairs(read_json(members[name]))
    if "added_tokens.json" in members:
        pairs += _token_id_pairs(as_dict(read_json(members["added_tokens.json"])))
    # An added token may repeat an id, and then replaces the earlier token.
    by_id = {number: str(token) for token, number in pairs if type(number) is int}
    return Tokens.of(
        (token, number) for number, token in by_id.items() if 0 <= number < _INT64_LIMIT
    )


def _make_tokenizer(
    document: Document, name: str
) -> Callable[[str], list[tuple[str, int | None]]] | None:
    """Return a function that splits a text, if the files describe the tokenizer completely."""
    members = document.members
    if name == _WHOLE_TOKENIZER:
        # With None for `lowercase`, `tokens_in` reads the file as a whole tokenizer.
        return partial(tokens_in, members[name].path, None)
    # BERT's own tokenizer is the one that a bare list of tokens describes completely.
    settings: dict[str, Any] = {}
    with suppress(ExplorerError):
        if "tokenizer_config.json" in members:
            settings = as_dict(read_json(members["tokenizer_config.json"]))
    is_bert = card_of(document).settings.get("model_type") in ("bert", "distilbert", "electra")
    is_stock = settings.get("tokenizer_class") in (None, "BertTokenizer", "DistilBertTokenizer")
    # `tokens_in` is given only the list and the case, so it would miss these two changes.
    is_customized = "added_tokens.json" in members or settings.get("strip_accents") is not None
    if name == "vocab.txt" and is_bert and is_stock and not is_customized:
        lowercase = bool(settings.get("do_lower_case", True))
        return partial(tokens_in, members[name].path, lowercase)
    return None


def tokenizer_vocabularies(document: Document, publisher: Publisher) -> Iterator[Vocabulary]:
    """Yield the one vocabulary in a pretrained model's most complete tokenizer file, if any."""
    members = document.members
    if name := next((name for name in _SOURCES[publisher] if name in members), ""):
        read = partial(_read_tokens, members, name)
        ref = FileRef(members[name].shown)
        embedding = token_embedding(document)
        tokenize = _make_tokenizer(document, name)
        yield Vocabulary("tokenizer", name, read, ref, embedding, tokenize=tokenize)
