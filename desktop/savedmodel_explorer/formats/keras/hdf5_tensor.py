"""An HDF5 dataset is read as a tensor here."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, files
from savedmodel_explorer.formats.tensor import Array, Region, Tensor, as_slices, object_array

FAILURES = (OSError, RuntimeError, KeyError, ValueError, TypeError, OverflowError, MemoryError)


class DatasetFacts(NamedTuple):
    key: str
    dtype: str
    shape: tuple[int, ...]
    nbytes: int
    refusal: str
    """Where the values are kept, if that is a place that we do not read."""
    may_hang: bool


def damaged_hdf5(path: Path, detail: str) -> ExplorerError:
    cause = f"is a damaged HDF5 file ({detail[:160]})"
    return ExplorerError("model-file-corrupt", path, cause, damage.COPY_AGAIN)


@contextmanager
def opened_hdf5(path: Path, shown: Path, stamp: files.Stamp | None = None) -> Iterator[Any]:
    import h5py

    # Through our own stream, so that HDF5 takes no lock on the file.
    with files.opened(path, stamp) as file:
        try:
            with h5py.File(file.stream, "r") as opened:
                yield opened
        except FAILURES as error:
            file.require_unchanged()
            raise damaged_hdf5(shown, str(error)) from None


class Hdf5Tensor(Tensor):
    def __init__(self, facts: DatasetFacts, path: Path, shown: Path, copy: object) -> None:
        self.key, self.dtype, shape, self.nbytes, self._refusal, self._may_hang = facts
        self.shape, self.file, self._path = tuple(shape), shown, path
        self._copy = copy  # an unpacked archive lasts only while something refers to it
        self._stamp = files.stamp_of(path)

    def require_readable(self) -> None:
        if self._may_hang:
            raise damaged_hdf5(self.file or self._path, "its text cannot be read")
        if self._refusal:
            cause = f"keeps {self.key} in {self._refusal}, which is not followed"
            fix = "Save the model again with Keras, as one self-contained file."
            raise ExplorerError("external-data", self.file, cause, fix)
        super().require_readable()

    def _read(self, region: Region) -> Array:
        import numpy as np

        with opened_hdf5(self._path, self.file or self._path, self._stamp) as opened:
            values = np.asarray(opened[self.key][as_slices(region)])
        if self.dtype == "string":
            return object_array([bytes(item) for item in values.flat]).reshape(values.shape)
        if self.dtype == "bfloat16":
            import ml_dtypes

            return np.asarray(values.view(ml_dtypes.bfloat16))
        return values.astype(self.dtype, copy=False)
