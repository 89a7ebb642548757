"""Use the HDF5 library. Only a child process does, since damage can hang it."""

import io
import math
from binascii import hexlify
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from savedmodel_explorer.base.child_side import Pulse
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files, limits
from savedmodel_explorer.formats.members import Window

FAILURES = (OSError, RuntimeError, KeyError, ValueError, TypeError, OverflowError, MemoryError)
_BUILT_IN_FILTERS = (1, 2, 3, 4, 32000)
_ELEMENTS_AT_ONCE = 2**20
ByteRange = tuple[str, int, int]
"""A file's path, and the offset and size of the HDF5 data in it."""


class DatasetFacts(NamedTuple):
    """What the child process reports of one HDF5 dataset."""

    key: str
    dtype: str
    shape: tuple[int, ...]
    nbytes: int
    layout: str
    """NumPy's name for the stored type, with its byte order."""
    offset: int | None
    """The values start here, if they are stored plainly and in one piece."""
    refusal: str
    """Where the values are kept, if that is a place that we do not read."""
    outside: str
    """The file that the values are kept in, if it is another."""


@contextmanager
def _opened(byte_range: ByteRange) -> Iterator[Any]:
    import h5py

    # It reads through our own stream, so that HDF5 takes no lock on the file.
    with files.opened(Path(byte_range[0])) as file:
        is_whole = byte_range[2] == file.stamp.size
        stream = file.stream if is_whole else io.BufferedReader(Window(file, *byte_range[1:]))
        with h5py.File(stream, "r") as opened:
            yield opened


def _to_plain_value(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [_to_plain_value(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, int | float | None) else str(value)


def _dtype_name(dtype: Any) -> str:
    import h5py

    if h5py.check_string_dtype(dtype):
        return "string"
    if dtype.kind == "V" and dtype.itemsize == 2:
        return "bfloat16"
    known = dtype.kind in "biufc" and dtype.name not in ("float128", "complex256")
    return str(dtype.name) if known else "invalid"


class _Lister:
    def __init__(self, with_text: bool, pulse: Pulse) -> None:
        self._with_text = with_text
        self._pulse = pulse
        self._types: dict[bytes, tuple[str, Any, bool]] = {}
        self.listing: dict[str, Any] = {"groups": {}, "datasets": [], "links": {}, "error": ""}

    def _type_of(self, dataset: Any) -> tuple[str, Any, bool]:
        """The last part says whether NumPy can read the stored bytes as they are."""
        import h5py

        stored = dataset.get_type()
        if (encoded := stored.encode()) not in self._types:
            dtype = stored.dtype
            name = _dtype_name(dtype)
            is_plain = name not in ("string", "invalid") and stored == h5py.h5t.py_create(dtype)
            self._types[encoded] = name, dtype, is_plain
        return self._types[encoded]

    def _describe(self, key: str, dataset: Any) -> DatasetFacts:
        import h5py

        name, dtype, is_plain = self._type_of(dataset)
        shape = dataset.shape
        stored = int(dataset.get_storage_size())
        offset = dataset.get_offset()
        needed = math.prod(shape or ()) * dtype.itemsize
        refusal = outside = ""
        if offset is None:
            options = dataset.get_create_plist()
            filters = [options.get_filter(i)[0] for i in range(options.get_nfilters())]
            if options.get_external_count():
                refusal, outside = "another file", _to_plain_value(options.get_external(0)[0])
            elif options.get_layout() == h5py.h5d.VIRTUAL:
                refusal = "another file"
                outside = options.get_virtual_filename(0) if options.get_virtual_count() else ""
            elif any(number not in _BUILT_IN_FILTERS for number in filters):
                refusal = "a format that needs an HDF5 plug-in"
        if not refusal and needed > max(limits.GIB, 2000 * stored):
            refusal = "storage far smaller than its shape"
        offset = offset if is_plain and stored == needed else None
        name = "invalid" if shape is None else name
        return DatasetFacts(key, name, shape or (), stored, dtype.str, offset, refusal, outside)

    def walk(self, root: Any) -> None:
        """The library's lower layer lists a large file in a third of the time."""
        import h5py

        listing = self.listing
        seen = {root}
        pending = [("", root)]
        for name, group in pending:
            self._pulse.step()
            if len(pending) > limits.ARCHIVE_ENTRIES:
                raise ValueError(f"it has over {limits.ARCHIVE_ENTRIES:,} groups")
            has_text = self._with_text and h5py.h5a.get_num_attrs(group)
            attributes = h5py.Group(group).attrs.items() if has_text else ()
            listing["groups"][name] = {
                _to_plain_value(key): _to_plain_value(value) for key, value in attributes
            }
            children: list[tuple[bytes, int]] = []
            group.links.iterate(partial(_add_link, children), info=True)
            for child, link_type in children:
                self._pulse.step()
                key = f"{name}/{_to_plain_value(child)}" if name else _to_plain_value(child)
                if link_type != h5py.h5l.TYPE_HARD:
                    target = _to_plain_value(group.links.get_val(child))
                    listing["links"][key] = target[0] if isinstance(target, list) else ""
                elif isinstance(item := h5py.h5o.open(group, child), h5py.h5d.DatasetID):
                    listing["datasets"].append(self._describe(key, item))
                elif isinstance(item, h5py.h5g.GroupID) and item not in seen:
                    seen.add(item)
                    pending.append((key, item))


def _add_link(links: list[tuple[bytes, int]], name: bytes, info: Any) -> None:
    links.append((name, info.type))


def list_hdf5(question: tuple[list[ByteRange], bool]) -> list[dict[str, Any]]:
    """List the groups, datasets and links of each HDF5 file.

    The flag says whether to read attributes. What precedes an error is kept.
    """
    byte_ranges, with_text = question
    pulse = Pulse()
    listings = []
    for byte_range in byte_ranges:
        lister = _Lister(with_text, pulse)
        listings.append(lister.listing)
        pulse.step()
        try:
            with _opened(byte_range) as opened:
                lister.walk(opened["/"].id)
        except (*FAILURES, ExplorerError) as error:
            lister.listing["error"] = str(error) or "it cannot be read"
    return listings


def decode_hdf5(question: tuple[ByteRange, list[str], str]) -> dict[str, str]:
    """Write each dataset to a numbered file in a folder, and return the errors by key.

    Numbers are written plainly, and strings as one line of hexadecimal each.
    """
    import numpy as np

    from savedmodel_explorer.formats.tensor import as_slices, split_region, whole_region

    byte_range, keys, folder = question
    pulse = Pulse()
    errors = dict.fromkeys(keys, "it cannot be opened")
    pulse.step()
    with suppress(*FAILURES, ExplorerError), _opened(byte_range) as opened:
        for number, key in enumerate(keys):
            try:
                dataset = opened[key]
                with Path(folder, str(number)).open("wb") as out:
                    for region in split_region(whole_region(dataset.shape), _ELEMENTS_AT_ONCE):
                        pulse.step()
                        values = np.asarray(dataset[as_slices(region)])
                        if values.dtype.kind in "OS":
                            out.writelines(b"%s\n" % hexlify(item) for item in values.flat)
                        else:
                            out.write(values.tobytes())
                del errors[key]
            except FAILURES as error:
                errors[key] = str(error)
    return errors
