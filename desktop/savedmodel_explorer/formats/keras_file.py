"""Keras files: .keras archives, whole-model .h5 and .weights.h5. Their code is never loaded."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import archive, damage, files, limits, sniff
from savedmodel_explorer.formats.tensor import Array, Box, Tensor, as_slices, object_array
from savedmodel_explorer.jobs import Job

_HDF5_FAILURES = (OSError, RuntimeError, KeyError, ValueError, TypeError, OverflowError)
_BUILT_IN_FILTERS = (1, 2, 3, 4, 32000)


@dataclass
class KerasFile:
    version: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    """The model's class_name and config; empty for a file of weights alone."""
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The attributes of each HDF5 group, by path."""
    tensors: list[Tensor] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Links, which are never followed."""
    problem: ExplorerError | None = None
    unpacked: archive.Unpacked | None = None


@contextmanager
def _hdf5(path: Path, shown: Path, stamp: files.Stamp | None = None) -> Iterator[Any]:
    # Through our own stream, so that HDF5 takes no lock on the file.
    with files.opened(path, stamp) as file:
        try:
            with h5py.File(file.stream, "r") as opened:
                yield opened
        except _HDF5_FAILURES as error:
            file.require_unchanged()
            cause = f"is a damaged HDF5 file ({str(error)[:160]})"
            raise ExplorerError("model-file-corrupt", shown, cause, damage.COPY_AGAIN) from None


class _Dataset(Tensor):
    def __init__(self, key: str, dataset: Any, path: Path, shown: Path, copy: object) -> None:
        self.key, self.file, self._path = key, shown, path
        self._copy = copy  # an unpacked archive lasts only while something refers to it
        self._stamp = files.stamp_of(path)
        self.shape = tuple(dataset.shape or ())
        self.dtype = _dtype_name(dataset)
        self.nbytes = int(dataset.id.get_storage_size())
        self._refusal = _refusal(dataset)

    def require_readable(self) -> None:
        if self._refusal:
            cause = f"keeps {self.key} in {self._refusal}, which is not followed"
            fix = "Save the model again with Keras, as one self-contained file."
            raise ExplorerError("external-data", self.file, cause, fix)
        super().require_readable()

    def _read(self, box: Box) -> Array:
        with _hdf5(self._path, self.file or self._path, self._stamp) as opened:
            values = np.asarray(opened[self.key][as_slices(box)])
        if self.dtype == "string":
            return object_array([bytes(item) for item in values.flat]).reshape(values.shape)
        if self.dtype == "bfloat16":
            import ml_dtypes

            return np.asarray(values.view(ml_dtypes.bfloat16))
        return values.astype(self.dtype, copy=False)


def _dtype_name(dataset: Any) -> str:
    if h5py.check_string_dtype(dataset.dtype):
        return "string"
    if dataset.dtype.kind == "V" and dataset.dtype.itemsize == 2:
        return "bfloat16"
    known = dataset.dtype.kind in "biufc" and dataset.dtype.name not in ("float128", "complex256")
    return str(dataset.dtype.name) if known and dataset.shape is not None else "invalid"


def _refusal(dataset: Any) -> str:
    if dataset.external or dataset.is_virtual:
        return "another file"
    options = dataset.id.get_create_plist()
    filters = [options.get_filter(i)[0] for i in range(options.get_nfilters())]
    if any(number not in _BUILT_IN_FILTERS for number in filters):
        return "a format that needs an HDF5 plug-in"
    stored = max(limits.GIB, 2000 * dataset.id.get_storage_size())
    return "storage far smaller than its shape" if dataset.nbytes > stored else ""


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _json_object(text: str | bytes, path: Path) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = f"holds a configuration that is not valid JSON ({error})"
        raise ExplorerError("model-file-corrupt", path, cause, damage.COPY_AGAIN) from None
    return parsed if isinstance(parsed, dict) else {}


def _read_weights(found: KerasFile, path: Path, shown: Path, job: Job) -> None:
    with _hdf5(path, shown) as opened:
        seen = {opened["/"].id}
        pending = [("", opened["/"])]
        for name, group in pending:
            job.step()
            limits.require_within(shown, "groups", len(pending), limits.ARCHIVE_ENTRIES)
            found.groups[name] = {key: _plain(value) for key, value in group.attrs.items()}
            for child in group:
                key = f"{name}/{child}" if name else str(child)
                if not isinstance(group.get(child, getlink=True), h5py.HardLink):
                    found.skipped.append(key)
                elif isinstance(item := group[child], h5py.Dataset):
                    found.tensors.append(_Dataset(key, item, path, shown, found.unpacked))
                elif isinstance(item, h5py.Group) and item.id not in seen:
                    seen.add(item.id)
                    pending.append((key, item))


def read_keras_file(path: Path, job: Job) -> KerasFile:
    found = KerasFile()
    try:
        if sniff.kind_of_file(path) == "zip":
            found.unpacked = archive.unpack(path, "zip", job)
            _read_archive(found, found.unpacked.folder, path, job)
        else:
            _read_weights(found, path, path, job)
            top = found.groups[""]
            found.version = str(top.get("keras_version", ""))
            found.config = _json_object(str(top.get("model_config", "{}")), path)
    except ExplorerError as error:
        if not found.config and not found.tensors:
            raise
        found.problem = error
    return found


def _read_archive(found: KerasFile, folder: Path, path: Path, job: Job) -> None:
    for name in ("config.json", "model.weights.h5"):
        if not (folder / name).is_file():
            raise ExplorerError("model-file-corrupt", path, f"has no {name}", damage.COPY_AGAIN)
        if name == "config.json":
            found.config = _json_object(files.read_whole(folder / name), path)
    if (folder / "metadata.json").is_file():
        metadata = _json_object(files.read_whole(folder / "metadata.json"), path)
        found.version = str(metadata.get("keras_version", ""))
    _read_weights(found, folder / "model.weights.h5", path, job)
