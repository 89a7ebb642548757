"""Layers that turn text and categories into ids, and ids into vectors of counts."""

from typing import Any, Literal

import numpy as np

from savedmodel_explorer.formats.proto.farmhash import fingerprint64, fingerprint_pair
from savedmodel_explorer.formats.tensor import object_array
from savedmodel_explorer.inference.declaring import Unsupported, Value, require
from savedmodel_explorer.inference.kernels.indexing import bucketize, counted_rows, require_indices
from savedmodel_explorer.inference.kernels.strings import as_text
from savedmodel_explorer.inference.kernels.table import each_text
from savedmodel_explorer.inference.layers.table import Run, layer
from savedmodel_explorer.model.keras.text import split_text

Mode = Literal["int", "one_hot", "multi_hot", "binary", "count", "tf_idf"]
Cleaning = Literal["lower_and_strip_punctuation", "lower", "strip_punctuation", None]
_DROPPED = -1
"""The id of a token that is left out of the counts."""
_CROSSING_KEY = 0xDECAFCAFFE
"""The value from which TensorFlow starts the hash of crossed features."""


def _encode_ids(run: Run, ids: Value, mode: str, depth: int) -> Value:
    """Encode ids as a layer's output_mode asks. An id of -1 counts for nothing."""
    if mode == "int":
        return ids.astype(np.int64)
    ids = np.atleast_1d(ids).astype(np.int64)
    if mode == "one_hot":
        is_keras_3_vector = run.is_keras_3 and ids.ndim == 1
        # The last axis is counted over, so each id needs one of its own. A last axis of 1
        # already serves, except that Keras 3 keeps the only axis of a vector.
        if ids.shape[-1] != 1 or is_keras_3_vector:
            ids = ids[..., None]
    rows = ids.reshape(int(np.prod(ids.shape[:-1])), ids.shape[-1])
    row_indices = np.arange(len(rows))[:, None]
    # A negative id is moved past the last bin, where it is not counted.
    bins = np.where(rows < 0, depth, rows)
    is_binary = mode not in ("count", "tf_idf")
    # Empty weights make each id count as 1.
    counts = counted_rows(
        row_indices, bins, (len(rows), depth), weights=np.zeros(0), is_binary=is_binary
    )
    return counts.reshape(*ids.shape[:-1], depth).astype(np.float32)


def _look_up_tokens(
    run: Run,
    x: Value,
    mode: str,
    unknown_slots: int,
    mask_token: Any,
    padded_size: int | None,
    idf_weights: Any,
) -> Value:
    """Turn tokens into ids, and encode those as `mode` asks.

    The ids begin with the mask token's, if it has one, and then the slots for unknown tokens.
    """
    texts = run.engine.tokens(run.layer).texts
    mask_has_id = mask_token is not None and mode == "int"
    first_slot = 1 if mask_has_id else 0
    ids = {
        text.encode(): number
        for number, text in enumerate(texts)
        if number >= first_slot + unknown_slots
    }
    if mask_token is not None:
        ids[str(mask_token).encode()] = 0 if mask_has_id else _DROPPED

    def id_of(token: Any) -> int:
        # TextVectorization pads its rows with None in the modes that count tokens.
        if token is None:
            return _DROPPED
        # The vocabulary of an IntegerLookup is held as text too.
        known = ids.get(token if isinstance(token, bytes) else b"%d" % token)
        if known is not None:
            return known
        require(unknown_slots, f"{token!r} is not in its vocabulary")
        hashed = fingerprint64(token) if isinstance(token, bytes) else int(token)
        return first_slot + hashed % unknown_slots

    encoded = _encode_ids(run, each_text(id_of, x), mode, padded_size or len(texts))
    if mode != "tf_idf":
        # A lookup's counts are integers in Keras 3, and floats in Keras 2.
        return encoded.astype(np.int64) if run.is_keras_3 else encoded
    # Adapted IDF weights are the layer's only stored weights. A TextVectorization may hold two
    # equal copies, its own and its inner lookup's, so either will do.
    weights = np.ravel(run.weights()[-1] if idf_weights is None else idf_weights).astype(np.float32)
    # Weights that were given have none for the unknown slots, which get the average.
    missing = max(0, len(texts) - len(weights))
    weights = np.concatenate([np.full(missing, weights.mean()), weights])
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
    is_string_lookup = run.kind == "StringLookup"
    if invert:
        texts = run.engine.tokens(run.layer).texts

        def token_of(index: int) -> bytes | int:
            text = texts[index] if 0 <= index < len(texts) else str(oov_token)
            return text.encode() if is_string_lookup else int(text)

        tokens = each_text(token_of, x.astype(int))
        return tokens if is_string_lookup else tokens.astype(np.int64)
    is_text = x.dtype == object
    require(is_text == is_string_lookup, "its input is of another type")
    padded_size = max_tokens if pad_to_max_tokens else None
    return _look_up_tokens(
        run, x, output_mode, num_oov_indices, mask_token, padded_size, idf_weights
    )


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
    # Before it splits, Keras drops the last axis of a matrix or higher, and that axis must be 1.
    texts = x[..., 0] if split and x.ndim > 1 else x
    require(texts.size == x.size, "it takes one text for each example")
    rows = [split_text(settings, text) for text in texts.flat]
    if output_sequence_length and not split:
        raise Unsupported("a fixed length of output, for texts that are not split")
    if output_mode == "int" and output_sequence_length:
        length = output_sequence_length
    else:
        length = max(map(len, rows), default=0)
    # Padding gets id 0, since b"" is the mask token. Where tokens are counted, None is left out.
    filler = b"" if output_mode == "int" else None
    padded_tokens: list[Any] = []
    for row in rows:
        padded_row = [*row, *[filler] * length]
        padded_tokens += padded_row[:length]
    tokens = object_array(padded_tokens)
    tokens = tokens.reshape(*texts.shape, length) if split else tokens.reshape(texts.shape)
    return _look_up_tokens(
        run,
        tokens,
        output_mode,
        unknown_slots=1,
        mask_token="",
        padded_size=max_tokens if pad_to_max_tokens else None,
        idf_weights=idf_weights,
    )


@layer("CategoryEncoding")
def _category_encoding(run: Run, x: Value, *, num_tokens: int, output_mode: Mode) -> Value:
    # Keras 2 refuses an id that is out of range, and Keras 3 leaves it uncounted.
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
    # Keras 3 gives the numbers of the bins as int32, unlike the ids of its lookups.
    return bins.astype(np.int32) if run.is_keras_3 and output_mode == "int" else bins


@layer("Hashing")
def _hashing(
    run: Run, x: Value, *, num_bins: int, mask_value: Any = None, output_mode: Mode = "int"
) -> Value:
    reserves_bin_0 = mask_value is not None and num_bins > 1
    first_bin = 1 if reserves_bin_0 else 0
    mask_text = str(mask_value).encode() if reserves_bin_0 else None

    def bin_of(text: bytes) -> int:
        if text == mask_text:
            return 0
        return first_bin + fingerprint64(text) % (num_bins - first_bin)

    # Keras hashes a number as its text, and casts a float to an integer first.
    texts = as_text(x.astype(np.int64) if x.dtype.kind == "f" else x)
    return _encode_ids(run, each_text(bin_of, texts), output_mode, num_bins)


@layer("HashedCrossing")
def _crossing(
    run: Run, inputs: list[Value], *, num_bins: int, output_mode: Literal["int", "one_hot"]
) -> Value:
    def crossed(*features: Any) -> int:
        hashed = _CROSSING_KEY
        for feature in features:
            as_uint64 = fingerprint64(feature) if isinstance(feature, bytes) else feature % 2**64
            hashed = fingerprint_pair(hashed, as_uint64)
        return hashed % num_bins

    return _encode_ids(run, np.frompyfunc(crossed, len(inputs), 1)(*inputs), output_mode, num_bins)
