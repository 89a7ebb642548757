"""Read an HDF5 dataset as a tensor, with the HDF5 library only where it must be decoded."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from savedmodel_explorer.base import child_calls
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.errors import GAVE_UP, ExplorerError
from savedmodel_explorer.formats import damage, files
from savedmodel_explorer.formats.archive import Unpacked
from savedmodel_explorer.formats.keras.hdf5_child import ByteRange, DatasetFacts, decode_hdf5
from savedmodel_explorer.formats.members import Member
from savedmodel_explorer.formats.strided import read_region
from savedmodel_explorer.formats.tensor import Array, Region, Tensor, as_slices, object_array
from savedmodel_explorer.schema import dtypes

CHILD_SECONDS = 3600
"""A last resort, long enough for a vast file. A child that loops is ended sooner, by its Pulse."""
_LONGEST_DETAIL = 160


def damaged_hdf5(path: Path, detail: str) -> ExplorerError:
    """Build the error for a broken HDF5 file, with the start of `detail` as the reason."""
    cause = f"is a damaged HDF5 file ({detail[:_LONGEST_DETAIL]})"
    return ExplorerError("model-file-corrupt", path, cause, damage.COPY_AGAIN)


def child_error(path: Path, failure: child_calls.ChildFailed) -> ExplorerError:
    """Word the failure of the child that reads HDF5. Taking long is no proof of damage."""
    if failure.has_crashed:
        return damaged_hdf5(path, "reading it crashes the HDF5 library")
    cause = (
        "was not read to its end: the program gave up on the HDF5 library, which made no progress"
    )
    fix = "Try again. If it happens each time, compare the file's checksum with its source's."
    return ExplorerError(GAVE_UP, path, cause, fix)


def byte_range_of(member: Member) -> ByteRange:
    """Tell where a member's bytes lie, in the plain form that the child process takes."""
    return str(member.path), member.offset, member.size


class Decoded:
    """The compressed and chunked datasets of a file, decoded together on first use."""

    def __init__(self, member: Member, keys: list[str]) -> None:
        self._member = member
        self._numbers = {key: number for number, key in enumerate(keys)}
        self._lock = threading.Lock()
        self._scratch: Unpacked | None = None
        self._errors: dict[str, ExplorerError] = {}

    def _decode(self) -> Unpacked:
        # There is no archive here. Unpacked serves as a temporary folder that removes itself.
        scratch = Unpacked(Path("decoded"))
        keys = list(self._numbers)
        try:
            # The child opens the file itself. This only raises if the file has changed.
            with self._member.open():
                question = byte_range_of(self._member), keys, str(scratch.folder)
                for key, detail in child_calls.ask(decode_hdf5, question, CHILD_SECONDS).items():
                    self._errors[key] = damaged_hdf5(self._member.shown, f"{key}: {detail}")
        except child_calls.ChildFailed as failure:
            # The dataset that was being written is lost, and so are those after it.
            finished = max(0, len(files.names_in(scratch.folder)) - 1)
            self._errors = dict.fromkeys(keys[finished:], child_error(self._member.shown, failure))
        return scratch

    def file_of(self, key: str) -> Path:
        """Return the temporary file with a dataset's plain values, or raise its error."""
        with self._lock:
            self._scratch = self._scratch or self._decode()
        if key in self._errors:
            raise self._errors[key].copy()
        return self._scratch.folder / str(self._numbers[key])


class Hdf5Tensor(Tensor):
    """A dataset that is read where it lies, or else from its decoded copy."""

    def __init__(self, facts: DatasetFacts, member: Member, decoded: Decoded) -> None:
        # A preset may prefix `key` later, so the dataset is always sought by `facts.key`.
        self.key = facts.key
        self.dtype = facts.dtype
        self.nbytes = facts.nbytes
        self.shape = tuple(facts.shape)
        self.facts = facts
        self.member = member
        # This is the user's own file. `path` may be a temporary copy, and `shown` is no real file
        # for a member of an archive.
        self.file = member.unpacked.archive if member.unpacked else member.path
        self._decoded = decoded

    def require_readable(self) -> None:
        if self.facts.refusal:
            cause = f"keeps {self.key} in {self.facts.refusal}, which is not followed"
            fix = "Save the model again with Keras, as one self-contained file."
            raise ExplorerError("external-data", self.file, cause, fix)
        super().require_readable()
        # `nbytes` is the size as stored, so even a compressed dataset must fit in the file.
        if (self.facts.offset or 0) + self.nbytes > self.member.size:
            raise damaged_hdf5(self.member.shown, f"{self.key} lies past its end")

    def blocks(self) -> Iterator[Array]:
        # `blocks` must raise on a failed checksum, and a zip has one only for the whole member.
        self.member.verify()
        return super().blocks()

    @once
    def _strings(self) -> Array:
        # `decode_hdf5` writes each string as one line of hexadecimal.
        lines = files.read_whole(self._decoded.file_of(self.facts.key)).splitlines()
        return object_array([bytes.fromhex(line.decode()) for line in lines]).reshape(self.shape)

    def _read(self, region: Region) -> Array:
        if self.dtype == "string":
            # A scalar has the empty region, and indexing with () would give an item, not an array.
            return self._strings[as_slices(region)] if region else self._strings
        source: AbstractContextManager[files.OpenFile]
        if self.facts.offset is None:
            source = files.opened(self._decoded.file_of(self.facts.key))
            offset = 0
        else:
            source = self.member.open()
            offset = self.member.offset + self.facts.offset
        dtype = dtypes.numpy_dtype(self.dtype)
        # The stored layout of bfloat16 is two opaque bytes, which NumPy could not convert.
        layout = dtype if self.dtype == "bfloat16" else self.facts.layout
        with source as file:
            return read_region(file, offset, self.shape, layout, region).astype(dtype, copy=False)
