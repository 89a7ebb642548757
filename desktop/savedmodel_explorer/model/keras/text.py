"""Split a text as Keras's TextVectorization does."""

import re
import string

from savedmodel_explorer.model.keras.config import LayerSettings, as_list

_PUNCTUATION = re.compile(b"[%s]" % re.escape(string.punctuation.encode()))
_CLEANINGS = (None, "lower", "strip_punctuation", "lower_and_strip_punctuation")


def has_stock_splitting(settings: LayerSettings) -> bool:
    """Say whether the layer cleans and splits in Keras's ways, and not with an author's code."""
    is_stock_split = settings.get("split") in (None, "whitespace", "character")
    return is_stock_split and settings.get("standardize") in _CLEANINGS


def split_text(settings: LayerSettings, text: bytes) -> list[bytes]:
    """Clean a text and list its tokens. As in TensorFlow, only ASCII letters are lowered."""
    cleaning = settings.get("standardize") or ""
    if cleaning.startswith("lower"):
        text = text.lower()
    if cleaning.endswith("punctuation"):
        text = _PUNCTUATION.sub(b"", text)
    match settings.get("split"):
        case "whitespace":
            tokens = text.split()
        case "character":
            tokens = [letter.encode() for letter in text.decode(errors="replace")]
        case _:
            tokens = [text]
    ngrams = settings.get("ngrams")
    if ngrams is None:
        return tokens
    # A number stands for every width up to it, and a list names the widths themselves.
    # No width above the number of tokens gives an n-gram, so a huge number is cut down to it.
    widths = range(1, min(ngrams, len(tokens)) + 1) if type(ngrams) is int else as_list(ngrams)
    return [
        b" ".join(tokens[start : start + width])
        for width in widths
        for start in range(len(tokens) - width + 1)
    ]
