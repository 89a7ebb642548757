"""Make the arrays of a call from what was given, and say what was done to each."""

import base64
import math
import os
import re
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from savedmodel_explorer.analysis.calls import sentences
from savedmodel_explorer.analysis.calls.expressions import MOST_ELEMENTS, parse_expression
from savedmodel_explorer.analysis.calls.given import (
    ANY_INPUT,
    Examples,
    Expression,
    Given,
    Sentence,
)
from savedmodel_explorer.analysis.calls.rows import Rows, read_text
from savedmodel_explorer.analysis.calls.sample import Call, SampleInput
from savedmodel_explorer.analysis.calls.typed_examples import parse_examples
from savedmodel_explorer.base.text import counted, listed, natural_key, shape_text
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.tensor import Array, object_array
from savedmodel_explorer.locating.folder_search import GRAPH_FILES
from savedmodel_explorer.schema import dtypes

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff")
TABLE_SUFFIXES = (".csv", ".tsv")
SUFFIXES = (*IMAGE_SUFFIXES, *TABLE_SUFFIXES, ".wav", ".txt", ".npy", ".npz")
_NAMED_ARRAY = re.compile(r"(.+)\[([^\[\]]+)\]")
"""Captures the file and the name in file.npz[name]."""


@dataclass
class Feeds:
    """The arrays of a call by input key, with notes on how they were made."""

    arrays: dict[str, Array] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    """The names of the examples, where they came from files or lines."""
    pictures: list[Array] = field(default_factory=list)
    """Small RGB copies of the first images, to show beside the answers."""
    is_batch: bool = False
    """Whether a file or folder gave examples that stand alone, and may be sent a few at a time."""


def load_array(source: str) -> Array:
    """Read `file.npy`, `file.npz` or `file.npz[name]`."""
    path = Path(source)
    name: str | None = None
    if not path.exists() and (named := _NAMED_ARRAY.fullmatch(source)):
        filename, name = named.groups()
        path = Path(filename)
    with files.opened(path) as file:
        try:
            loaded = np.load(file.stream, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return loaded
            with loaded:
                if name is None and len(loaded.files) == 1:
                    name = loaded.files[0]
                if name not in loaded.files:
                    fix = f"Write {path.name}[NAME], with one of: {listed(loaded.files)}."
                    raise ExplorerError("wrong-call", path, "needs the name of an array", fix)
                return np.asarray(loaded[name])
        except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error):
            cause = "is not a plain .npy or .npz file; pickles and object arrays are refused"
            raise ExplorerError("wrong-call", path, cause, "Write it with numpy.save.") from None


def is_input_path(path: str) -> bool:
    """Say whether a path is of a kind that can be an input, and so is no model."""
    if os.path.isdir(path):
        names = files.names_in(Path(path))
        is_export = any(name in GRAPH_FILES for name in names)
        return not is_export and any(name.lower().endswith(IMAGE_SUFFIXES) for name in names)
    return path.lower().endswith(SUFFIXES)


def _images_in(folder: Path) -> list[Path]:
    names = (name for name in files.names_in(folder) if name.lower().endswith(IMAGE_SUFFIXES))
    paths = [folder / name for name in sorted(names, key=natural_key) if not name.startswith(".")]
    if not paths:
        raise ExplorerError(
            "wrong-call", folder, "holds no images", "Give a folder of PNG or JPEG files."
        )
    return paths


def _as_examples(items: list[Any], sample: SampleInput) -> Array:
    """Arrange one string for each example, with the axes that the input has.

    Several strings for a scalar input stay a vector, which the check of shapes then judges.
    """
    rank = len(sample.shape)
    if rank == 0 and len(items) == 1:
        return object_array(items).reshape(())
    inner_axes = [1] * (rank - 1)
    return object_array(items).reshape((-1, *inner_axes))


class _Reader:
    """Read each given value into `feeds`. One value may fill several inputs."""

    def __init__(self, call: Call, given: Given) -> None:
        self._call, self._given = call, given
        self.feeds = Feeds()

    def _keep(self, sample: SampleInput, value: Any, note: str) -> None:
        self.feeds.arrays[sample.key] = value
        self.feeds.notes.append(f"{sample.key}: {note}")

    def _input_for(self, key: str, value: Any) -> SampleInput:
        """Return the one input that a value is for, or raise if that is not clear."""
        samples = self._call.inputs
        suited = [sample for sample in samples if key in (sample.key, ANY_INPUT)]
        is_text = isinstance(value, Sentence) or (
            isinstance(value, Path) and value.suffix.lower() == ".txt"
        )
        if key == ANY_INPUT and is_text and len(suited) > 1:
            suited = [sample for sample in samples if sample.dtype == "string"]
            if not suited and (ids := sentences.input_for_ids(self._call)):
                suited = [ids]
        if len(suited) != 1:
            cause = f"There is no dense input {key}" if key else "Say which input the value is for"
            keys = listed((sample.key for sample in samples), 20)
            raise wrong_call(cause, f"Use: {keys or '(none)'}.")
        (sample,) = suited
        if key == ANY_INPUT and sample.key in self._given.values:
            raise wrong_call(f"Two values are given for the input {sample.key}", "Leave one out.")
        return sample

    def read(self, key: str, value: Any) -> None:
        is_table = isinstance(value, Path) and value.suffix.lower() in TABLE_SUFFIXES
        if is_table and key == ANY_INPUT and len(self._call.inputs) > 1:
            arrays, note = Rows(value).by_column(self._call.inputs)
            self.feeds.arrays |= arrays
            self.feeds.notes.append(note)
            self.feeds.is_batch = True
            return
        sample = self._input_for(key, value)
        if isinstance(value, Path):
            self._read_file(sample, value)
        elif isinstance(value, Sentence):
            self._read_sentences(sample, [value.text])
        elif isinstance(value, Examples):
            features = sample.examples.features if sample.examples else {}
            records = parse_examples(sample.key, value.text, features)
            self.feeds.arrays[sample.key] = object_array(records)
        elif isinstance(value, Expression):
            seed = abs(self._given.seed or 0)  # NumPy refuses a negative seed.
            self.feeds.arrays[sample.key] = parse_expression(value.text, seed)
        else:
            self.feeds.arrays[sample.key] = value

    def _read_file(self, sample: SampleInput, path: Path) -> None:
        suffix = path.suffix.lower()
        if os.path.isdir(path) or suffix in IMAGE_SUFFIXES:
            self._read_images(sample, _images_in(path) if os.path.isdir(path) else [path])
        elif suffix == ".wav" and sample.dtype == "string":
            self._keep(
                sample, _as_examples([files.read_whole(path)], sample), f"the bytes of {path.name}."
            )
        elif suffix == ".wav":
            # This loads kernels of the engine, which only a sound needs here.
            from savedmodel_explorer.analysis.calls.sounds import read_sound, stored_rate

            rate = self._given.sample_rate or stored_rate(self._call.document)
            self._keep(sample, *read_sound(path, sample, rate))
        elif suffix in TABLE_SUFFIXES:
            rows = Rows(path)
            self.feeds.is_batch = True
            if sample.examples:
                self._keep(sample, *rows.as_examples(sample.examples))
            else:
                self._keep(sample, *rows.as_one(sample))
        elif suffix == ".txt":
            lines = [line for line in re.split(r"\r?\n", read_text(path)) if line.strip()]
            if not lines:
                raise ExplorerError(
                    "wrong-call", path, "has no text", "Put an example on each line."
                )
            self.feeds.is_batch = True
            self._read_sentences(sample, lines)
        else:
            self.feeds.arrays[sample.key] = load_array(str(path))

    def _read_images(self, sample: SampleInput, paths: list[Path]) -> None:
        self.feeds.examples = [path.name for path in paths]
        if sample.dtype == "string":
            # TensorFlow's DecodeBase64 takes the URL-safe alphabet.
            encode = base64.urlsafe_b64encode if sample.role.is_base64 else bytes
            stored = _as_examples([encode(files.read_whole(path)) for path in paths], sample)
            self._keep(
                sample,
                stored,
                f"the bytes of {listed(self.feeds.examples, 3)}, for the model to decode.",
            )
            self.feeds.is_batch = bool(sample.shape)
            return
        # This loads Pillow, which no other kind of input needs.
        from savedmodel_explorer.analysis.calls.pictures import has_batch_axis, read_pictures

        pictures, self.feeds.pictures, note = read_pictures(paths, sample, self._given.pixels)
        self.feeds.is_batch = has_batch_axis(sample)
        # Several images for an input that takes one stay stacked, so that their shape is refused.
        keeps_batch_axis = self.feeds.is_batch or len(paths) > 1
        self._keep(sample, pictures if keeps_batch_axis else pictures[0], note)

    def _read_sentences(self, sample: SampleInput, texts: list[str]) -> None:
        self.feeds.examples = texts
        if sample.dtype == "string":
            self._keep(
                sample,
                _as_examples(texts, sample),
                f"{counted(len(texts), 'text')}, sent unchanged.",
            )
            return
        arrays, note = sentences.tokenized(self._call, sample, texts, self._given.tokenizer)
        # A mask that the user gave wins over the tokenizer's.
        self.feeds.arrays = arrays | self.feeds.arrays
        self._keep(sample, arrays[sample.key], note)


def _made_up_shape(sample: SampleInput, others: list[Array]) -> tuple[int, ...]:
    """Return the shape for an input that was not given.

    Its free sizes follow a given input: all of them if one has this rank, and else only the batch.
    """
    declared = sample.declared
    # The indices of a sparse value have a row for each element, and not for each example.
    if not declared or sample.is_part:
        return sample.shape
    shapes = [array.shape for array in others if array.ndim]
    if not shapes:
        return sample.shape
    if of_same_rank := [shape for shape in shapes if len(shape) == len(declared)]:
        sizes = of_same_rank[0]
    else:
        batch_size = shapes[0][0]
        sizes = (batch_size, *sample.shape[1:])
    return tuple(
        size if fixed is None else fixed for size, fixed in zip(sizes, declared, strict=True)
    )


def _make_up_value(
    sample: SampleInput, others: list[Array], rng: np.random.Generator | None
) -> tuple[Array, str]:
    """Return a value for an input that was not given, and what to call it."""
    shape = _made_up_shape(sample, others)
    dtype = dtypes.numpy_dtype(sample.dtype)
    if math.prod(shape) > MOST_ELEMENTS:
        raise wrong_call(f"The input {sample.key} is too large to make up", "Give it as a file.")
    if sample.dtype == "string":
        # np.full would cut off any zero bytes at the end, which a serialized record may have.
        texts = np.empty(shape, object)
        texts.fill(sample.text)
        return texts, "a made-up sample" if sample.text else "empty text"
    if sample.values:
        return np.array(sample.all_values(), dtype), "a made-up sample"
    # Random indices could lie outside a sparse value, and a random mask would hide tokens.
    if rng is None or sample.is_part or sample.fill:
        return np.full(shape, sample.fill, dtype), "ones" if sample.fill else "zeros"
    # Integers are often ids, and 0 and 1 are in range for nearly any table.
    values = rng.random(shape) if dtypes.is_inexact(sample.dtype) else rng.integers(2, size=shape)
    return np.asarray(values).astype(dtype), "random values from 0 to 1"


def _convert_to_dtype(value: Any, dtype: str) -> Array:
    if dtype != "string":
        if np.iscomplexobj(value) and "complex" not in dtype:
            raise ValueError("it holds complex numbers")
        # NumPy would print a warning for a value that does not fit, such as NaN for an integer.
        with np.errstate(all="ignore"):
            return np.asarray(value).astype(dtypes.numpy_dtype(dtype), casting="unsafe")
    array = np.asarray(value, object)
    if not all(isinstance(item, str | bytes) for item in array.flat):
        raise ValueError("it holds something other than strings")
    items = [item.encode() if isinstance(item, str) else item for item in array.flat]
    return object_array(items).reshape(array.shape)


def feeds(call: Call, given: Given, may_split: bool = False) -> Feeds:
    """Read and check every input. With `may_split`, a batch may be larger than the model's."""
    reader = _Reader(call, given)
    ports = call.signature.inputs
    for key, value in given.values.items():
        reader.read(key, value)
    made = reader.feeds
    for sample in call.inputs:
        # Apart from strings, the dtypes without a size are those such as resource and variant.
        if not dtypes.item_size(sample.dtype) and sample.dtype != "string":
            raise wrong_call(
                f"The input {sample.key} is a {sample.dtype}", "Only Python code can feed it."
            )
    for sample in call.inputs:
        if sample.key not in made.arrays:
            continue
        fix = f"It must be {ports[sample.key].type_text}."
        try:
            value = made.arrays[sample.key]
            array = made.arrays[sample.key] = _convert_to_dtype(value, sample.dtype)
        except (ValueError, TypeError, OverflowError) as error:
            raise wrong_call(f"The input {sample.key} does not fit ({error})", fix) from None
        is_integer_or_bool = array.dtype.kind in "iub"
        if is_integer_or_bool and not np.array_equal(array, value):
            made.notes.append(f"{sample.key}: some values were changed to fit {sample.dtype}.")
        sent_at_once = array
        takes_one_example = sample.declared and sample.declared[0] == 1
        if may_split and made.is_batch and takes_one_example:
            sent_at_once = array[:1]
        if not dtypes.accepts(sample.declared, sent_at_once.shape):
            raise wrong_call(f"The input {sample.key} has the shape {shape_text(array.shape)}", fix)
    # NumPy refuses a negative seed.
    rng = None if given.seed is None else np.random.default_rng(abs(given.seed))
    others = list(made.arrays.values())
    for sample in call.inputs:
        if sample.key in made.arrays:
            continue
        array, what = _make_up_value(sample, others, rng)
        made.arrays[sample.key] = array
        made.notes.append(
            f"{sample.key}: not given, so {what} of the shape {shape_text(array.shape)}."
        )
    return made
