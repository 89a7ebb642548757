"""Read the npz weights of early Keras archives. Their pickles can run no code."""

import io
import pickle
import zipfile
import zlib
from typing import Any

from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import limits
from savedmodel_explorer.formats.keras.hdf5_child import NUMERIC_KINDS
from savedmodel_explorer.formats.members import Member
from savedmodel_explorer.formats.tensor import Array, ArrayTensor, Tensor

_FAILURES = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    RuntimeError,
    OSError,
    TypeError,
    ValueError,
    pickle.PickleError,
    zipfile.BadZipFile,
    zlib.error,
)
_LONGEST_DETAIL = 120
# These are indexes into the state tuples that NumPy pickles for a dtype and for an array.
_DTYPE_BYTE_ORDER = 1
_ARRAY_DATA = 4


class _State:
    """A stand-in for an array or a dtype, which only keeps what the pickle says of that."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _ArraysOnly(pickle.Unpickler):
    """An unpickler that makes a _State of each NumPy object, and refuses any other class."""

    def find_class(self, module: str, name: str) -> Any:
        is_numpy = module.partition(".")[0] == "numpy"
        if not is_numpy or name not in ("_reconstruct", "ndarray", "dtype", "scalar"):
            raise pickle.UnpicklingError(f"it would call {module}.{name}")
        return _State


def _build_array(stored: _State) -> Array:
    import numpy as np

    if stored.state is None:  # A NumPy scalar is pickled with arguments alone.
        stored_dtype, data = stored.arguments
        shape = ()
        is_fortran = False
    else:
        _, shape, stored_dtype, is_fortran, data = stored.state
    type_code = stored_dtype.arguments[0]
    dtype = np.dtype(type_code).newbyteorder(stored_dtype.state[_DTYPE_BYTE_ORDER])
    if dtype.kind not in NUMERIC_KINDS:
        raise ValueError(f"it holds an array of {dtype}")
    values = np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran else "C")
    return values.astype(dtype.newbyteorder("="), copy=False)


def read_npz(member: Member) -> list[Tensor]:
    """Read weights whose entries are each a group's variables, pickled as a dict in an array."""
    from numpy.lib import format as npy

    tensors: list[Tensor] = []
    data = member.read()
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            total = sum(entry.file_size for entry in archive.infolist())
            limits.require_within(member.shown, "bytes", total, limits.DECOMPRESSED_BYTES)
            for name in jobs.each(archive.namelist()):
                stream = io.BytesIO(archive.read(name))
                # The pickle follows the .npy header, which is read only to get past it.
                npy.read_magic(stream)
                npy.read_array_header_1_0(stream)
                (variables,) = _ArraysOnly(stream).load().state[_ARRAY_DATA]
                # Keras names the entry of the model's own variables __root__.
                group = name.removesuffix(".npy").removeprefix("__root__")
                for number, stored in variables.items():
                    tensor = ArrayTensor(f"{group}/vars/{number}".lstrip("/"), _build_array(stored))
                    # An unpacked member's path is temporary, so its archive is named instead.
                    tensor.file = member.unpacked.archive if member.unpacked else member.path
                    tensors.append(tensor)
    except _FAILURES as error:
        cause = f"holds something other than plain arrays ({str(error)[:_LONGEST_DETAIL]})"
        fix = "Do not load it in Keras unless you trust its author."
        raise ExplorerError("model-file-corrupt", member.shown, cause, fix) from None
    return tensors
