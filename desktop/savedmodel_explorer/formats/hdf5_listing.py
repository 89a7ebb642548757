"""What an HDF5 file holds, as plain data. It runs in a worker: damage can hang the library."""

import faulthandler
import os
from functools import cache
from pathlib import Path
from typing import Any

from savedmodel_explorer import workers
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import limits
from savedmodel_explorer.formats.hdf5_tensor import DatasetFacts, opened_hdf5

_BUILT_IN_FILTERS = (1, 2, 3, 4, 32000)
_LONGEST_STEP_SECONDS = 5


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)


def _begin_step() -> None:
    """This watchdog needs no interpreter lock, and still works if the parent was killed."""
    if workers.is_child:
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


def _describe(key: str, dataset: Any, with_text: bool) -> DatasetFacts:
    dtype, refusal = _dtype_name(dataset), _refusal(dataset)
    if dtype == "string" and not refusal:
        if with_text:
            dataset[()]  # if reading it hangs, then here rather than in the parent
        else:
            refusal = "the damaged part of the file"
    stored = int(dataset.id.get_storage_size())
    return DatasetFacts(key, dtype, tuple(dataset.shape or ()), stored, refusal)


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
