"""This module lists an HDF5 file. A child process runs it, since damage can hang the library."""

import faulthandler
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from savedmodel_explorer import child_calls
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import limits
from savedmodel_explorer.formats.keras.hdf5_tensor import FAILURES, DatasetFacts, opened_hdf5
from savedmodel_explorer.formats.tensor import as_slices, split_region, whole_region

_BUILT_IN_FILTERS = (1, 2, 3, 4, 32000)
_LONGEST_STEP_SECONDS = 5
_STRINGS_AT_ONCE = 2**16


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)


def _begin_step() -> None:
    """This watchdog needs no interpreter lock, and still works if the parent was killed."""
    if child_calls.is_child:
        faulthandler.dump_traceback_later(_LONGEST_STEP_SECONDS, exit=True, file=_nowhere())


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _dtype_name(dataset: Any) -> str:
    import h5py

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


def _try_reading(dataset: Any) -> None:
    """If its strings hang the library, then here. The parent meets any other error again."""
    with suppress(*FAILURES):
        for region in split_region(whole_region(dataset.shape or ()), _STRINGS_AT_ONCE):
            _begin_step()
            dataset[as_slices(region)]


def _describe(key: str, dataset: Any, with_text: bool) -> DatasetFacts:
    dtype, refusal = _dtype_name(dataset), _refusal(dataset)
    stored = int(dataset.id.get_storage_size())
    has_text = dtype == "string" and stored > 0 and not refusal
    if has_text and with_text:
        _try_reading(dataset)
    shape = tuple(dataset.shape or ())
    return DatasetFacts(key, dtype, shape, stored, refusal, has_text and not with_text)


def _walk(root: Any, path: Path, with_text: bool, found: dict[str, Any]) -> None:
    import h5py

    seen, pending = {root.id}, [("", root)]
    for name, group in pending:
        _begin_step()
        limits.require_within(path, "groups", len(pending), limits.ARCHIVE_ENTRIES)
        attributes = group.attrs.items() if with_text else ()
        found["groups"][name] = {_plain(key): _plain(value) for key, value in attributes}
        for child in group:
            _begin_step()
            key = f"{name}/{child}" if name else str(child)
            if not isinstance(group.get(child, getlink=True), h5py.HardLink):
                found["links"].append(key)
            elif isinstance(item := group[child], h5py.Dataset):
                found["datasets"].append(_describe(key, item, with_text))
            elif isinstance(item, h5py.Group) and item.id not in seen:
                seen.add(item.id)
                pending.append((key, item))


def list_hdf5(question: tuple[str, bool]) -> dict[str, Any]:
    """For a path, and whether to read attributes and strings. What precedes an error is kept."""
    path, with_text = Path(question[0]), question[1]
    found: dict[str, Any] = {"groups": {}, "datasets": [], "links": [], "error": None}
    try:
        with opened_hdf5(path, path) as opened:
            _walk(opened["/"], path, with_text, found)
    except ExplorerError as error:
        found["error"] = error.code, error.cause, error.fix
    return found
