"""Split a text with the tokenizers library. A file's patterns can hang it, so a child does this."""

import json
from pathlib import Path
from typing import Any

from savedmodel_explorer.base import child_calls
from savedmodel_explorer.base.child_side import Pulse
from savedmodel_explorer.errors import ExplorerError

_TIMEOUT_SECONDS = 60


def _describe_bert_tokenizer(vocabulary: str, lowercase: bool) -> str:
    """Describe BERT's tokenizer over a list of tokens, in the form of a tokenizer.json."""
    ids = {token: number for number, token in enumerate(vocabulary.removesuffix("\n").split("\n"))}
    normalizer = {"clean_text": True, "handle_chinese_chars": True, "lowercase": lowercase}
    model = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "vocab": ids}
    marks = {"cls": ["[CLS]", ids["[CLS]"]], "sep": ["[SEP]", ids["[SEP]"]]}
    parts = {
        "version": "1.0",
        "normalizer": {"type": "BertNormalizer", "strip_accents": None, **normalizer},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": "WordPiece", "max_input_chars_per_word": 100, **model},
        "post_processor": {"type": "BertProcessing", **marks},
    }
    return json.dumps(parts)


def tokenize_text(question: tuple[str, bool | None, str]) -> Any:
    """Return pairs of a token and its id, or the library's complaint as text.

    This runs in the child, and `question` holds the arguments of `tokens_in`.
    """
    import tokenizers

    path, lowercase, text = question
    # The first pulse makes the parent watch for a hang, and end the child if the library hangs.
    Pulse().step()
    try:
        stored = Path(path).read_text("utf-8")
        described = stored if lowercase is None else _describe_bert_tokenizer(stored, lowercase)
        tokenizer = tokenizers.Tokenizer.from_str(described)
        # A file may ask for a fixed length, which would add tokens or drop some of the text's.
        tokenizer.padding = tokenizer.truncation = None
        compiled = tokenizer.compile()
        ids = list(compiled.encode(text).ids)
        return list(zip(compiled.decode_tokens(ids), ids, strict=True))
    except Exception as error:  # The library raises no narrower class.
        return str(error)


def tokens_in(path: Path, lowercase: bool | None, text: str) -> list[tuple[str, int | None]]:
    """Split a text into tokens and their ids, in a child process.

    Use a tokenizer.json, or, where `lowercase` is given, a WordPiece vocabulary.
    """
    try:
        answer = child_calls.ask(tokenize_text, (str(path), lowercase, text), _TIMEOUT_SECONDS)
    except child_calls.ChildFailed:
        answer = "it gave no answer"
    if isinstance(answer, str):
        cause = f"could not be used by the tokenizers library ({answer})"
        raise ExplorerError("cannot-tokenize", path, cause, "Look its tokens up one by one.")
    return [(token, number) for token, number in answer]
