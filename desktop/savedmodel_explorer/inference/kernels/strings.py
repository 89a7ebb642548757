"""Kernels that clean, split, join, parse and hash strings, which are bytes."""

import base64
import itertools
import math
import re
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from savedmodel_explorer.base.text import bytes_text
from savedmodel_explorer.formats.proto.farmhash import fingerprint64
from savedmodel_explorer.formats.tensor import object_array
from savedmodel_explorer.inference.declaring import Unsupported, Value, require
from savedmodel_explorer.inference.kernels.sparse import positions_in_rows, rows_of, splits_of
from savedmodel_explorer.inference.kernels.table import each_text, kernel
from savedmodel_explorer.schema import dtypes

Encoding = Literal["", "utf-8"]
"""Without an encoding, only ASCII letters change their case."""
Unit = Literal["BYTE", "UTF8_CHAR"]
_REWRITE_ESCAPE = re.compile(rb"\\([0-9\\])")
"""A backslash in a rewrite, followed by the number of a group or by another backslash."""
_UTF8_CONTINUATION_BYTES = range(0x80, 0xC0)
_DEFAULT_DECIMALS = 6


@kernel("StringLower")
def _lower(x: Value, *, encoding: Encoding) -> Value:
    if encoding:
        return each_text(lambda text: text.decode(errors="replace").lower().encode(), x)
    return each_text(lambda text: text.lower(), x)


@kernel("StringUpper")
def _upper(x: Value, *, encoding: Encoding) -> Value:
    if encoding:
        return each_text(lambda text: text.decode(errors="replace").upper().encode(), x)
    return each_text(lambda text: text.upper(), x)


@kernel("StringStrip")
def _strip(x: Value) -> Value:
    return each_text(bytes.strip, x)


def _units(text: bytes, unit: str) -> Any:
    """Return a text as a sequence of bytes or of characters, whichever the unit is."""
    return text if unit == "BYTE" else text.decode(errors="surrogateescape")


@kernel("StringLength")
def _length(x: Value, *, unit: Unit) -> Value:
    return each_text(lambda text: len(_units(text, unit)), x)


@kernel("Substr")
def _substring(x: Value, starts: Value, lengths: Value, *, unit: Unit) -> Value:
    def part(text: bytes, start: int, length: int) -> bytes:
        whole = _units(text, unit)
        require(abs(start) <= len(whole), f"the position {start} is out of range")
        cut = whole[start:] if length < 0 else whole[start:][:length]
        encoded: bytes = cut if unit == "BYTE" else cut.encode(errors="surrogateescape")
        return encoded

    return np.frompyfunc(part, 3, 1)(x, starts, lengths)


@kernel("StringJoin")
def _join(*parts: Value, separator: bytes) -> Value:
    return np.frompyfunc(lambda *texts: separator.join(texts), len(parts), 1)(*parts)


@kernel("ReduceJoin")
def _join_along(x: Value, axes: Value, *, keep_dims: bool, separator: bytes) -> Value:
    joined = [int(axis) % x.ndim for axis in np.ravel(axes)]
    kept = [axis for axis in range(x.ndim) if axis not in joined]
    # TensorFlow joins along the first listed axis first, so that one must be innermost.
    rows = x.transpose([*kept, *reversed(joined)])
    shape = rows.shape[: len(kept)]
    row_length = math.prod(rows.shape[len(kept) :])
    texts = [separator.join(row) for row in rows.reshape(math.prod(shape), row_length)]
    result = object_array(texts).reshape(shape)
    return np.expand_dims(result, joined) if keep_dims else result


@lru_cache(256)
def _compiled(pattern: bytes) -> Any:
    """Compile a pattern with RE2, as TensorFlow does.

    RE2's syntax differs from that of `re`, and a match takes time linear in the text.
    """
    import re2

    options = re2.Options()
    # RE2 would also print its complaint about a bad pattern to stderr.
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        raise ValueError(f"the pattern {bytes_text(pattern)} is not valid") from None


def _expand_rewrite(rewrite: bytes, match: Any) -> bytes:
    """Fill in the groups of a match that a rewrite refers to. An unmatched group is empty."""

    def replacement(escape: re.Match[bytes]) -> bytes:
        escaped = escape[1]
        if escaped == b"\\":
            return escaped
        return match[int(escaped)] or b""

    return _REWRITE_ESCAPE.sub(replacement, rewrite)


def _is_inside_character(text: bytes, offset: int) -> bool:
    return offset < len(text) and text[offset] in _UTF8_CONTINUATION_BYTES


@kernel("StaticRegexReplace")
def _replace(x: Value, *, pattern: bytes, rewrite: bytes, replace_global: bool) -> Value:
    def replaced(text: bytes) -> bytes:
        pieces: list[bytes] = []
        done = 0
        for match in _compiled(pattern).finditer(text):
            # RE2 takes no empty match right after another match, or inside a character.
            repeats_last_end = bool(pieces) and match.end() <= done
            splits_character = not match[0] and _is_inside_character(text, match.end())
            if not repeats_last_end and not splits_character:
                pieces += [text[done : match.start()], _expand_rewrite(rewrite, match)]
                done = match.end()
            if not replace_global:
                break
        return b"".join([*pieces, text[done:]])

    return each_text(replaced, x)


@kernel("RegexReplace")
def _replace_by_inputs(x: Value, pattern: Value, rewrite: Value, *, replace_global: bool) -> Value:
    return _replace(
        x, pattern=pattern.item(), rewrite=rewrite.item(), replace_global=replace_global
    )


@kernel("StaticRegexFullMatch")
def _matches(x: Value, *, pattern: bytes) -> Value:
    return each_text(lambda text: bool(_compiled(pattern).fullmatch(text)), x)


@kernel("RegexFullMatch")
def _matches_input(x: Value, pattern: Value) -> Value:
    return _matches(x, pattern=pattern.item())


def flat_values(rows: Sequence[Sequence[Any]]) -> Value:
    """Put the items of all the rows into one vector of objects."""
    return object_array([item for row in rows for item in row])


def as_sparse(rows: Sequence[Sequence[Any]]) -> Value:
    """Turn lists of any lengths into the indices, values and shape of a sparse matrix."""
    row_indices = rows_of(splits_of([len(row) for row in rows]))
    values = flat_values(rows)
    shape = len(rows), max(map(len, rows), default=0)
    return np.column_stack([row_indices, positions_in_rows(row_indices)]), values, shape


@kernel("StringSplitV2")
def _split(x: Value, separator: Value, *, maxsplit: int) -> Value:
    require(x.ndim == 1, "it takes a vector of strings")
    # In TensorFlow, an empty separator means white space, and a maxsplit of 0 means no limit.
    rows = [text.split(separator.item() or None, maxsplit or -1) for text in x]
    if maxsplit > 0:
        # After the last split at white space, TensorFlow keeps the rest even if it is empty.
        for row in rows:
            if len(row) == maxsplit and not separator.item():
                row.append(b"")
    return as_sparse(rows)


@kernel("StringSplit")
def _split_at_any(x: Value, delimiters: Value, *, skip_empty: bool) -> Value:
    def pieces(text: bytes) -> list[bytes]:
        # Without delimiters each byte is a piece. An empty text has no pieces in either case.
        if not delimiters.item() or not text:
            return [bytes([byte]) for byte in text]
        parts = re.split(b"[%s]" % re.escape(delimiters.item()), text)
        return [part for part in parts if part or not skip_empty]

    return as_sparse([pieces(text) for text in x])


@kernel("StringNGrams")
def _ngrams(
    data: Value,
    splits: Value,
    *,
    separator: bytes,
    ngram_widths: list[int],
    left_pad: bytes,
    right_pad: bytes,
    pad_width: int,
    preserve_short_sequences: bool,
) -> Value:
    def padded(tokens: list[bytes], count: int) -> list[bytes]:
        return [left_pad] * count + tokens + [right_pad] * count

    rows = []
    for first, last in itertools.pairwise(splits):
        tokens = data[first:last].tolist()
        grams: list[bytes] = []
        for width in ngram_widths:
            # A negative pad_width asks for the most padding that leaves a token in each n-gram.
            pad_count = width - 1 if pad_width < 0 else min(pad_width, width - 1)
            whole = padded(tokens, pad_count)
            starts = range(len(whole) - width + 1)
            grams += [separator.join(whole[start : start + width]) for start in starts]
        # A negative pad_width gives every token an n-gram, so it never reaches `padded` below.
        if tokens and not grams and preserve_short_sequences:
            grams = [separator.join(padded(tokens, pad_width))]
        rows.append(grams)
    return flat_values(rows), splits_of([len(row) for row in rows])


@kernel("UnicodeDecode")
def _code_points(x: Value, *, input_encoding: Literal["UTF-8", "utf-8", "UTF8"]) -> Value:
    rows = [[ord(letter) for letter in text.decode(errors="replace")] for text in x.flat]
    return splits_of([len(row) for row in rows]), flat_values(rows)


@kernel("UnicodeEncode")
def _from_code_points(points: Value, splits: Value, *, output_encoding: Literal["UTF-8"]) -> Value:
    # By default, TensorFlow replaces a surrogate or a number that is no code point.
    is_surrogate = (points >= 0xD800) & (points <= 0xDFFF)
    is_invalid = is_surrogate | (points < 0) | (points > sys.maxunicode)
    points = np.where(is_invalid, ord("\N{REPLACEMENT CHARACTER}"), points)
    rows = (points[first:last] for first, last in itertools.pairwise(splits))
    return object_array(["".join(map(chr, row)).encode() for row in rows])


@kernel("StringToNumber")
def _to_number(x: Value, *, out_type: str) -> Value:
    # Python reads "1_000" as a number, and TensorFlow does not.
    require(not any(b"_" in text for text in x.flat), "a string is no number")
    return each_text(float if dtypes.is_inexact(out_type) else int, x)


@kernel("AsString")
def as_text(x: Value, *, precision: int = -1) -> Value:
    """Write each number or boolean as bytes. A float has six decimals by default."""
    if x.dtype.kind == "c":
        raise Unsupported("complex numbers as text")
    if x.dtype.kind == "f":
        decimals = _DEFAULT_DECIMALS if precision < 0 else precision
        return each_text(lambda number: b"%.*f" % (decimals, number), x)
    if x.dtype == object:
        return x
    # TensorFlow writes booleans as "true" and "false".
    return each_text(lambda number: str(number).lower().encode(), x)


@kernel("StringToHashBucketFast")
def hash_bucket(x: Value, *, num_buckets: int) -> Value:
    return each_text(lambda text: fingerprint64(text) % num_buckets, x)


@kernel("DecodeBase64")
def _from_base64(x: Value) -> Value:
    def decoded(text: bytes) -> bytes:
        padding = b"=" * (-len(text) % 4)
        return base64.b64decode(text + padding, altchars=b"-_", validate=True)

    return each_text(decoded, x)


@kernel("EncodeBase64")
def _to_base64(x: Value, *, pad: bool) -> Value:
    if pad:
        return each_text(base64.urlsafe_b64encode, x)
    return each_text(lambda text: base64.urlsafe_b64encode(text).rstrip(b"="), x)


@kernel("DecodeRaw")
def _from_bytes(x: Value, *, out_type: str, little_endian: bool) -> Value:
    rows = [np.frombuffer(text, dtypes.numpy_dtype(out_type)) for text in x.flat]
    values = np.stack(rows).reshape(*x.shape, -1)
    return values if little_endian else values.byteswap()
