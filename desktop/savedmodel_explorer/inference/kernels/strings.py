"""Kernels that clean, split, join, parse and hash strings, which are bytes."""

import base64
import itertools
import re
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
Unit = Literal["BYTE", "UTF8_CHAR"]


@kernel("StringLower")
def _lower(x: Value, *, encoding: Encoding) -> Value:
    return each_text(
        lambda t: t.decode(errors="replace").lower().encode() if encoding else t.lower(), x
    )


@kernel("StringUpper")
def _upper(x: Value, *, encoding: Encoding) -> Value:
    return each_text(
        lambda t: t.decode(errors="replace").upper().encode() if encoding else t.upper(), x
    )


@kernel("StringStrip")
def _strip(x: Value) -> Value:
    return each_text(bytes.strip, x)


def _units(text: bytes, unit: str) -> Any:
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
        return bytes(cut) if unit == "BYTE" else str(cut).encode(errors="surrogateescape")

    return np.frompyfunc(part, 3, 1)(x, starts, lengths)


@kernel("StringJoin")
def _join(*parts: Value, separator: bytes) -> Value:
    return np.frompyfunc(lambda *texts: separator.join(texts), len(parts), 1)(*parts)


@kernel("ReduceJoin")
def _join_along(x: Value, axes: Value, *, keep_dims: bool, separator: bytes) -> Value:
    joined = [int(axis) % x.ndim for axis in np.ravel(axes)]
    rows = x.transpose([*(axis for axis in range(x.ndim) if axis not in joined), *joined[::-1]])
    shape = rows.shape[: x.ndim - len(joined)]
    texts = [separator.join(row) for row in rows.reshape(int(np.prod(shape)), -1)]
    result = object_array(texts).reshape(shape)
    return np.expand_dims(result, joined) if keep_dims else result


@lru_cache(256)
def _compiled(pattern: bytes) -> Any:
    """TensorFlow uses RE2 too, whose patterns differ from Python's and cannot take long."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        raise ValueError(f"the pattern {bytes_text(pattern)} is not valid") from None


@kernel("StaticRegexReplace")
def _replace(x: Value, *, pattern: bytes, rewrite: bytes, replace_global: bool) -> Value:
    def expanded(match: Any) -> bytes:
        return re.sub(
            rb"\\([0-9\\])", lambda m: m[1] if m[1] == b"\\" else match[int(m[1])] or b"", rewrite
        )

    def replaced(text: bytes) -> bytes:
        pieces: list[bytes] = []
        done = 0
        for match in _compiled(pattern).finditer(text):
            # RE2 takes no empty match right after another match, or inside a character.
            is_inside = not match[0] and b"\x80" <= text[match.end() :][:1] < b"\xc0"
            if (match.end() > done or not pieces) and not is_inside:
                pieces += [text[done : match.start()], expanded(match)]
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


def as_sparse(rows: Sequence[Sequence[Any]]) -> Value:
    """Turn lists of any lengths into the indices, values and shape of a sparse matrix."""
    numbers = rows_of(splits_of([len(row) for row in rows]))
    values = object_array([item for row in rows for item in row])
    shape = len(rows), max(map(len, rows), default=0)
    return np.column_stack([numbers, positions_in_rows(numbers)]), values, shape


@kernel("StringSplitV2")
def _split(x: Value, separator: Value, *, maxsplit: int) -> Value:
    require(x.ndim == 1, "it takes a vector of strings")
    rows = [text.split(separator.item() or None, maxsplit or -1) for text in x]
    # After the last split at white space, TensorFlow keeps the rest even if it is empty.
    return as_sparse(
        [[*row, b""] if not separator.item() and 0 < maxsplit == len(row) else row for row in rows]
    )


@kernel("StringSplit")
def _split_at_any(x: Value, delimiters: Value, *, skip_empty: bool) -> Value:
    def pieces(text: bytes) -> list[bytes]:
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
            whole = padded(tokens, width - 1 if pad_width < 0 else min(pad_width, width - 1))
            grams += [separator.join(whole[n : n + width]) for n in range(len(whole) - width + 1)]
        if tokens and not grams and preserve_short_sequences:
            grams = [separator.join(padded(tokens, pad_width))]
        rows.append(grams)
    return as_sparse(rows)[1], splits_of([len(row) for row in rows])


@kernel("UnicodeDecode")
def _code_points(x: Value, *, input_encoding: Literal["UTF-8", "utf-8", "UTF8"]) -> Value:
    rows = [[ord(letter) for letter in text.decode(errors="replace")] for text in x.flat]
    return splits_of([len(row) for row in rows]), as_sparse(rows)[1]


@kernel("UnicodeEncode")
def _from_code_points(points: Value, splits: Value, *, output_encoding: Literal["UTF-8"]) -> Value:
    rows = (points[first:last] for first, last in itertools.pairwise(splits))
    return object_array(["".join(map(chr, row)).encode() for row in rows])


@kernel("StringToNumber")
def _to_number(x: Value, *, out_type: str) -> Value:
    require(not any(b"_" in text for text in x.flat), "a string is no number")
    return each_text(float if dtypes.is_inexact(out_type) else int, x)


@kernel("AsString")
def as_text(x: Value, *, precision: int = -1) -> Value:
    """Write each number or boolean as bytes. A float has six decimals by default."""
    if x.dtype.kind == "c":
        raise Unsupported("complex numbers as text")
    if x.dtype.kind == "f":
        return each_text(lambda number: b"%.*f" % (6 if precision < 0 else precision, number), x)
    return x if x.dtype == object else each_text(lambda number: str(number).lower().encode(), x)


@kernel("StringToHashBucketFast")
def hash_bucket(x: Value, *, num_buckets: int) -> Value:
    return each_text(lambda text: fingerprint64(text) % num_buckets, x)


@kernel("DecodeBase64")
def _from_base64(x: Value) -> Value:
    return each_text(
        lambda text: base64.b64decode(text + b"=" * (-len(text) % 4), b"-_", validate=True), x
    )


@kernel("EncodeBase64")
def _to_base64(x: Value, *, pad: bool) -> Value:
    return each_text(lambda text: base64.urlsafe_b64encode(text).rstrip(b"" if pad else b"="), x)


@kernel("DecodeRaw")
def _from_bytes(x: Value, *, out_type: str, little_endian: bool) -> Value:
    rows = [np.frombuffer(text, dtypes.numpy_dtype(out_type)) for text in x.flat]
    values = np.stack(rows).reshape(*x.shape, -1)
    return values if little_endian else values.byteswap()
