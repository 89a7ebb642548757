"""Describe the inputs of a call as people give them. Nothing is read here."""

import ast
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from savedmodel_explorer.errors import wrong_call

ANY_INPUT = ""
"""Under this key, a value goes to the inputs that it suits."""
_NUMPY_CALL = re.compile(r"[\s\[(]*(np|numpy)\.[\w.]+\(")
_LITERAL_START = re.compile(r"""\s*([-+\[(]|b?["'])""")
_EXPRESSION_START = re.compile(r"""np\.|\[[\s\[]*(b?["']|[-\d.]+\s*[,\]])""")
"""Matches the start of a NumPy call, or of nested lists of strings or numbers."""


class Expression(NamedTuple):
    """An input typed as a literal or a NumPy call, not yet parsed."""

    text: str


class Examples(NamedTuple):
    """A list of dictionaries as text, each of which becomes a tf.Example."""

    text: str


class Sentence(NamedTuple):
    """An input typed as plain text, which is tokenized if the model takes ids."""

    text: str


class Pixels(StrEnum):
    """The range in which an image's values are sent."""

    BYTES = "0-255"
    UNIT = "0-1"
    SIGNED = "plus-minus-1"
    IMAGENET = "imagenet"
    CAFFE = "caffe"


PIXEL_NAMES = {
    Pixels.BYTES: "0 to 255",
    Pixels.UNIT: "0 to 1",
    Pixels.SIGNED: "-1 to 1",
    Pixels.IMAGENET: "RGB, by ImageNet's mean and deviation",
    Pixels.CAFFE: "BGR, less ImageNet's mean",
}


@dataclass
class Given:
    """The values that a user gave for a call, and the options for reading them."""

    values: dict[str, Any] = field(default_factory=dict)
    """A Path, an Expression, Examples, a Sentence or the values themselves, by input key."""
    seed: int | None = None
    """With a seed, the inputs that are not given are random instead of zero."""
    pixels: Pixels = Pixels.BYTES
    tokenizer: Path | None = None
    sample_rate: int | None = None
    """The rate of sound that the model was made for, which few models store."""


def _is_one_value(text: str) -> bool:
    """Say whether every = in a text is part of a value, as in a string or a keyword argument."""
    if "=" not in text or _NUMPY_CALL.match(text):
        return True
    if not _LITERAL_START.match(text):
        return False
    # A key may start like a literal too, but key=value is no expression.
    try:
        ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _assignments(text: str) -> list[tuple[str, str]]:
    """Split `key=value;key=value`. Text without a key is one value, for any input."""
    if text.strip() and _is_one_value(text):
        return [(ANY_INPUT, text.strip())]
    pairs = []
    for part in text.split(";"):
        if not part.strip():
            continue
        key, equals_sign, value = part.partition("=")
        if not equals_sign:
            raise wrong_call(f"{text!r} is not a list of inputs", "Write key=value;key=value.")
        pairs.append((key.strip(), value.strip()))
    return pairs


def _values_by_key(pairs: Sequence[tuple[str, Any]], sentence: str | None) -> dict[str, Any]:
    """Gather values, and a sentence for any input. Only one of them all may lack a key.

    Of two values with the same key, the later one counts, as in saved_model_cli.
    """
    if sentence is not None:
        pairs = [*pairs, (ANY_INPUT, Sentence(sentence))]
    if sum(key == ANY_INPUT for key, _ in pairs) > 1:
        fix = "Leave one out, or name the input of the file or expression."
        raise wrong_call("Two values are given without the key of an input", fix)
    return dict(pairs)


def values_of_flags(
    files: str, expressions: str, examples: str, sentence: str | None
) -> dict[str, Any]:
    """Read the text of --inputs, --input_exprs, --input_examples and --text."""
    # A path that exists is taken whole, since it may have "=" or ";" in it.
    paths = [(ANY_INPUT, files)] if os.path.exists(files) else _assignments(files)
    pairs: list[tuple[str, Any]] = [
        *((key, Path(text)) for key, text in paths),
        *((key, Expression(text)) for key, text in _assignments(expressions)),
        *((key, Examples(text)) for key, text in _assignments(examples)),
    ]
    return _values_by_key(pairs, sentence)


def value_typed(text: str, takes_text: bool) -> Any:
    """Tell what was typed into one field: a path, an expression, or else a sentence."""
    path = os.path.expanduser(text)
    # A sentence may start with a slash, so where text is taken, a path must also exist.
    if os.path.isabs(path) and (not takes_text or os.path.exists(path)):
        return Path(path)
    if text.startswith("[{"):
        return Examples(text)
    is_expression = _EXPRESSION_START.match(text)
    return Expression(text) if is_expression or not takes_text else Sentence(text)


def given_in_python(
    inputs: Mapping[str, Any] | str | os.PathLike[str] | None,
    text: str | None,
    seed: int | None,
    pixels: str,
    tokenizer: str | os.PathLike[str] | None,
    sample_rate: int | None,
) -> Given:
    """Gather the arguments of the Python API."""
    if pixels not in PIXEL_NAMES:
        raise wrong_call(f"There is no pixel range {pixels!r}", f"Use one of: {', '.join(Pixels)}.")
    if isinstance(inputs, str | os.PathLike):
        inputs = {ANY_INPUT: Path(inputs)}
    values = _values_by_key(list(inputs.items()) if inputs else [], text)
    path = Path(tokenizer) if tokenizer else None
    return Given(values, seed, Pixels(pixels), path, sample_rate)
