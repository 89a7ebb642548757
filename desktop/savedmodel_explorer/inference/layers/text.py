"""Layers that turn text and categories into ids, and ids into vectors of counts."""

from typing import Any, Literal

import numpy as np

from savedmodel_explorer.formats.proto.farmhash import fingerprint64, fingerprint_pair
from savedmodel_explorer.formats.tensor import object_array
from savedmodel_explorer.inference.declaring import Value, require
from savedmodel_explorer.inference.kernels.indexing import bucketize, counted_rows, require_indices
from savedmodel_explorer.inference.kernels.strings import as_text
from savedmodel_explorer.inference.kernels.table import each_text
from savedmodel_explorer.inference.layers.table import Run, layer
from savedmodel_explorer.model.keras.text import split_text

Mode = Literal["int", "one_hot", "multi_hot", "binary", "count", "tf_idf"]
Cleaning = Literal["lower_and_strip_punctuation", "lower", "strip_punctuation", None]
_DROPPED = -1
_CROSSING_KEY = 0xDECAFCAFFE


def _encode_ids(run: Run, ids: Value, mode: str, depth: int) -> Value:
    """Encode ids as a layer's output_mode asks. An id of -1 counts for nothing."""
    if mode == "int":
        return ids.astype(np.int64)
    ids = np.atleast_1d(ids).astype(np.int64)
    if mode == "one_hot" and (ids.shape[-1] != 1 or (run.is_keras_3 and ids.ndim == 1)):
        ids = ids[..., None]
    rows = ids.reshape(int(np.prod(ids.shape[:-1])), ids.shape[-1])
    numbers = np.arange(len(rows))[:, None]
    is_binary = mode not in ("count", "tf_idf")
    counts = counted_rows(
        numbers, np.where(rows < 0, depth, rows), (len(rows), depth), np.zeros(0), is_binary
    )
    return counts.reshape(*ids.shape[:-1], depth).astype(np.float32)


def _look_up_tokens(
    run: Run,
    x: Value,
    mode: str,
    unknown_slots: int,
    mask_token: Any,
    most: int | None,
    idf_weights: Any,
) -> Value:
    texts = run.engine.tokens(run.layer).texts
    first_slot = int(mask_token is not None and mode == "int")
    ids = {
        text.encode(): number
        for number, text in enumerate(texts)
        if number >= first_slot + unknown_slots
    }
    if mask_token is not None:
        ids[str(mask_token).encode()] = 0 if mode == "int" else _DROPPED

    def id_of(token: Any) -> int:
        known = ids.get(token if isinstance(token, bytes) else b"%d" % token)
        if known is not None:
            return known
        require(unknown_slots, f"{token!r} is not in its vocabulary")
        return (
            first_slot
            + (fingerprint64(token) if isinstance(token, bytes) else int(token)) % unknown_slots
        )

    numbers = each_text(lambda token: _DROPPED if token is None else id_of(token), x)
    encoded = _encode_ids(run, numbers, mode, most or len(texts))
    if mode != "tf_idf":
        return encoded.astype(np.int64) if run.is_keras_3 else encoded
    weights = np.ravel(run.weights()[-1] if idf_weights is None else idf_weights).astype(np.float32)
    # Weights that were given have none for the unknown slots, which get the average.
    weights = np.concatenate([np.full(max(0, len(texts) - len(weights)), weights.mean()), weights])
    return encoded * np.pad(weights, (0, encoded.shape[-1] - len(weights)))


@layer("StringLookup IntegerLookup")
def _lookup(
    run: Run,
    x: Value,
    *,
    output_mode: Mode = "int",
    invert: bool = False,
    num_oov_indices: int = 1,
    mask_token: Any = None,
    oov_token: Any = None,
    max_tokens: int | None = None,
    pad_to_max_tokens: bool = False,
    idf_weights: Any = None,
    vocabulary: Any = None,
    vocabulary_size: Any = None,
    vocabulary_dtype: Any = None,
    encoding: Literal["utf-8", None] = None,
    oov_method: Literal["floormod"] = "floormod",
) -> Value:
    if invert:
        texts = run.engine.tokens(run.layer).texts
        convert: Any = str.encode if run.kind == "StringLookup" else int
        tokens = each_text(
            lambda n: convert(texts[n] if 0 <= n < len(texts) else str(oov_token)), x.astype(int)
        )
        return tokens if run.kind == "StringLookup" else tokens.astype(np.int64)
    require((x.dtype == object) == (run.kind == "StringLookup"), "its input is of another type")
    most = max_tokens if pad_to_max_tokens else None
    return _look_up_tokens(run, x, output_mode, num_oov_indices, mask_token, most, idf_weights)


@layer("TextVectorization")
def _vectorization(
    run: Run,
    x: Value,
    *,
    standardize: Cleaning = None,
    split: Literal["whitespace", "character", None] = None,
    ngrams: Any = None,
    output_mode: Mode = "int",
    output_sequence_length: int | None = None,
    max_tokens: int | None = None,
    pad_to_max_tokens: bool = False,
    idf_weights: Any = None,
    vocabulary: Any = None,
    vocabulary_size: Any = None,
    encoding: Literal["utf-8", None] = None,
) -> Value:
    require(x.dtype == object, "it takes text")
    settings = {"standardize": standardize, "split": split, "ngrams": ngrams}
    texts = x[..., 0] if split and x.ndim > 1 else x
    require(texts.size == x.size, "it takes one text for each example")
    rows = [split_text(settings, text) for text in texts.flat]
    if output_mode == "int" and output_sequence_length:
        length = output_sequence_length
    else:
        length = max(map(len, rows), default=0)
    filler = b"" if output_mode == "int" else None
    tokens = object_array([token for row in rows for token in [*row, *[filler] * length][:length]])
    tokens = tokens.reshape(*texts.shape, length) if split else tokens.reshape(texts.shape)
    return _look_up_tokens(
        run, tokens, output_mode, 1, "", max_tokens if pad_to_max_tokens else None, idf_weights
    )


@layer("CategoryEncoding")
def _category_encoding(run: Run, x: Value, *, num_tokens: int, output_mode: Mode) -> Value:
    if not run.is_keras_3:
        require_indices(x, num_tokens)
    return _encode_ids(run, x, output_mode, num_tokens)


@layer("Discretization")
def _discretization(
    run: Run,
    x: Value,
    *,
    bin_boundaries: list[float],
    output_mode: Mode = "int",
    num_bins: Any = None,
    epsilon: Any = None,
) -> Value:
    bins = _encode_ids(
        run, bucketize(x, boundaries=bin_boundaries), output_mode, len(bin_boundaries) + 1
    )
    return bins.astype(np.int32) if run.is_keras_3 and output_mode == "int" else bins


@layer("Hashing")
def _hashing(
    run: Run, x: Value, *, num_bins: int, mask_value: Any = None, output_mode: Mode = "int"
) -> Value:
    first = int(mask_value is not None and num_bins > 1)
    masked = str(mask_value).encode() if first else None
    texts = as_text(x.astype(np.int64) if x.dtype.kind == "f" else x)
    ids = each_text(
        lambda t: 0 if t == masked else first + fingerprint64(t) % (num_bins - first), texts
    )
    return _encode_ids(run, ids, output_mode, num_bins)


@layer("HashedCrossing")
def _crossing(
    run: Run, inputs: list[Value], *, num_bins: int, output_mode: Literal["int", "one_hot"]
) -> Value:
    def crossed(*features: Any) -> int:
        hashed = _CROSSING_KEY
        for feature in features:
            hashed = fingerprint_pair(
                hashed, fingerprint64(feature) if isinstance(feature, bytes) else feature % 2**64
            )
        return hashed % num_bins

    return _encode_ids(run, np.frompyfunc(crossed, len(inputs), 1)(*inputs), output_mode, num_bins)
