"""Write tensors to .npy, .npz, CSV and safetensors files."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from savedmodel_explorer.analysis.tensors.cells import cell_text
from savedmodel_explorer.analysis.tensors.lookup import all_tensors, find_tensor
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import printable
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats.tensor import BLOCK_BYTES, Tensor
from savedmodel_explorer.formats.writing import replacing
from savedmodel_explorer.locating import guard
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import key_name
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.schema import dtypes

SUFFIXES = (".npy", ".npz", ".csv")
SAFETENSORS = ".safetensors"
_FITS_SAFETENSORS = re.compile(r"bool|u?int(8|16|32|64)|b?float(16|32|64)|complex64")
"""The names of the types that a safetensors file can hold."""
_OPAQUE_TYPES = ("variant", "resource")
"""The types that only TensorFlow can decode."""
_PIECE_BYTES = 4 * BLOCK_BYTES
"""The size of the pieces that are converted for a .npy file. It bounds the memory that is used."""
_MARKS_TO_QUOTE = ',;"\r\n\t'
"""CSV's own marks, and the semicolon and tab, at which a spreadsheet may split cells too."""


def _portable_dtype(tensor: Tensor) -> "np.dtype[Any]":
    """Pick a type that plain NumPy loads without pickle.

    It holds the values exactly, except that NumPy drops the zero bytes at the end of a string.
    """
    if tensor.dtype == "string":
        longest = 1  # To NumPy, "S0" is a type whose length is not yet chosen.
        for block in tensor.unordered_blocks():
            longest = max(longest, max(map(len, block), default=1))
        return np.dtype(f"S{longest}")
    dtype = dtypes.numpy_dtype(tensor.dtype)
    # A .npy header cannot name bfloat16, float8 or int4, so such types are widened.
    if dtype.type.__module__ == "ml_dtypes":
        return np.dtype("int8" if "int" in dtype.name else "float32")
    return dtype


def _write_npy(tensor: Tensor, stream: IO[bytes]) -> None:
    tensor.require_readable()
    dtype = _portable_dtype(tensor)
    header = {"descr": dtype.str, "fortran_order": False, "shape": tensor.shape}
    np.lib.format.write_array_header_1_0(stream, header)
    # Strings are padded to the longest, which can swell a block, so it is converted in pieces.
    step = max(1, _PIECE_BYTES // dtype.itemsize)
    for block in tensor.blocks():
        for start in range(0, block.size, step):
            stream.write(block[start : start + step].astype(dtype, copy=False).tobytes())


def _write_csv(tensor: Tensor, stream: IO[bytes]) -> None:
    """Write a row for each run along the last axis, except that a vector becomes one column."""
    width = tensor.shape[-1] if len(tensor.shape) > 1 else 1
    column = 0
    for block in tensor.blocks():
        out = []
        for value in jobs.each(block):
            text = cell_text(value)
            # An empty string is quoted, since alone in its row it would be a blank line.
            if not text or any(mark in text for mark in _MARKS_TO_QUOTE):
                text = '"' + text.replace('"', '""') + '"'
            column = (column + 1) % width
            out.append(text + ("," if column else "\r\n"))
        stream.write("".join(out).encode())


def _member_name(key: str) -> str:
    """Turn a key into a name for a zip member, which never unpacks outside its folder."""
    parts = printable(key).replace("\\", "_").split("/")
    return "/".join("__" if part == ".." else part for part in parts if part)


def _write_npz(tensors: Sequence[Tensor], stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        taken: set[str] = set()
        for tensor in tensors:
            name = _member_name(tensor.key)
            while name in taken:
                name += "_"
            taken.add(name)
            # A streamed member can pass 2 GiB only if ZIP64 is chosen before it is written.
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_npy(tensor, member)


def export(tensors: Sequence[Tensor], path: Path, overwrite: bool = False) -> None:
    """Write tensors to a .npy, .npz or .csv file, as the path's suffix says.

    A failed checksum leaves no file behind.
    """
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        fix = f"End it in .npy, .npz, .csv or {SAFETENSORS}."
        raise wrong_call(f"{path.name} names no export format", fix)
    if suffix != ".npz" and len(tensors) != 1:
        raise wrong_call(f"A {suffix} file holds one tensor", "Pick one key, or export to .npz.")
    for tensor in tensors:
        if tensor.dtype in _OPAQUE_TYPES:
            raise wrong_call(f"{tensor.key} is a {tensor.dtype}", "Only TensorFlow can decode it.")
    total = sum(tensor.nbytes for tensor in tensors)
    if suffix != ".csv":
        # Strings are read once more, to find the longest.
        total += sum(tensor.nbytes for tensor in tensors if tensor.dtype == "string")
    jobs.begin(f"Writing {path.name}", total)
    with replacing(path, overwrite) as stream:
        if suffix == ".npz":
            _write_npz(tensors, stream)
        elif suffix == ".npy":
            _write_npy(tensors[0], stream)
        else:
            _write_csv(tensors[0], stream)


def _write_safetensors(
    document: Document, tensors: Sequence[Tensor], path: Path, overwrite: bool
) -> None:
    import safetensors

    for tensor in tensors:
        if not _FITS_SAFETENSORS.fullmatch(tensor.dtype):
            cause = f"{tensor.key} is a {tensor.dtype}, which safetensors cannot hold"
            raise wrong_call(cause, "Export it to .npz.")
    jobs.begin(f"Writing {path.name}", sum(tensor.nbytes for tensor in tensors))
    # The specs hold only addresses, so this dict must keep the arrays alive until the write.
    arrays = {key_name(document, tensor.key): tensor.array() for tensor in tensors}
    described = {
        name: safetensors.TensorSpec(
            dtype=x.dtype.name, shape=x.shape, data_ptr=x.ctypes.data, data_len=x.nbytes
        )
        for name, x in arrays.items()
    }
    with replacing(path, overwrite) as stream:
        # Loaders such as transformers read "format" to learn which framework wrote the weights.
        stream.write(safetensors.serialize(described, {"format": "tf"}))


def export_from(document: Document, key: str | None, path: Path, overwrite: bool) -> list[Tensor]:
    """Export one tensor, or with no key all that hold values, and return those written.

    With no key, a safetensors file gets the parameters alone.
    """
    guard.require_outside(document.location, path)
    is_safetensors = path.suffix.lower() == SAFETENSORS
    if key is None and is_safetensors:
        values = weights.inventory(document).values
        keys = {value.key for value in values if value.is_parameter}
        chosen = [tensor for tensor in all_tensors(document) if tensor.key in keys]
    elif key is None:
        stored = all_tensors(document)
        # One opaque tensor would make `export` refuse them all.
        chosen = [
            tensor
            for tensor in stored
            if tensor.key != GRAPH_KEY and tensor.dtype not in _OPAQUE_TYPES
        ]
    else:
        chosen = [find_tensor(document, key)]
    if is_safetensors:
        _write_safetensors(document, chosen, path, overwrite)
    else:
        export(chosen, path, overwrite)
    return chosen
