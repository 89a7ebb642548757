"""Use the HDF5 library. Only a child process does, since damage can hang it."""

import io
import math
from binascii import hexlify
from collections import deque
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
"""The errors that are taken to mean that a file or a dataset cannot be read."""
_BUILT_IN_FILTERS = (1, 2, 3, 4, 32000)
"""The numbers of the filters that need no plug-in: deflate, shuffle, Fletcher32, SZIP and LZF."""
_MOST_COMPRESSION_RATIO = 2000
"""A dataset of over 1 GiB that is this many times its stored size is taken for a bomb."""
NUMERIC_KINDS = "biufc"
"""NumPy's letters for boolean, integer, unsigned, floating-point and complex types."""
_STRING_KINDS = "OS"
"""NumPy's letters for objects and for bytes, as which h5py reads strings."""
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

    path, offset, size = byte_range
    # HDF5 reads through our own stream, so that it takes no lock on the file.
    with files.opened(Path(path)) as file:
        is_whole = size == file.stamp.size
        stream = file.stream if is_whole else io.BufferedReader(Window(file, offset, size))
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
    # HDF5 has no bfloat16, so such values are stored as two opaque bytes.
    if dtype.kind == "V" and dtype.itemsize == 2:
        return "bfloat16"
    is_long_double = dtype.name in ("float128", "complex256")
    is_in_tensorflow = dtype.kind in NUMERIC_KINDS and not is_long_double
    return str(dtype.name) if is_in_tensorflow else "invalid"


def _storage_refusal(dataset: Any) -> tuple[str, str]:
    """Return the `refusal` and `outside` of DatasetFacts, for a dataset that has no offset."""
    import h5py

    options = dataset.get_create_plist()
    filters = [options.get_filter(i) for i in range(options.get_nfilters())]
    if options.get_external_count():
        file_name, *_ = options.get_external(0)
        return "another file", _to_plain_value(file_name)
    if options.get_layout() == h5py.h5d.VIRTUAL:
        file_name = options.get_virtual_filename(0) if options.get_virtual_count() else ""
        return "another file", file_name
    if any(number not in _BUILT_IN_FILTERS for number, *_ in filters):
        return "a format that needs an HDF5 plug-in", ""
    return "", ""


class _Lister:
    """Collect the groups, datasets and links of one HDF5 file in `listing`."""

    def __init__(self, with_text: bool, pulse: Pulse) -> None:
        self._with_text = with_text
        self._pulse = pulse
        self._types: dict[bytes, tuple[str, Any, bool]] = {}
        """The answers of `_type_of`, by the serialized HDF5 type."""
        self.listing: dict[str, Any] = {"groups": {}, "datasets": [], "links": {}, "error": ""}

    def _type_of(self, dataset: Any) -> tuple[str, Any, bool]:
        """Return the type's name, its NumPy type, and whether NumPy can read the stored bytes."""
        import h5py

        stored = dataset.get_type()
        if (encoded := stored.encode()) not in self._types:
            dtype = stored.dtype
            name = _dtype_name(dtype)
            # HDF5 has types that NumPy only approximates, such as a 12-bit integer in 4 bytes.
            is_plain = name not in ("string", "invalid") and stored == h5py.h5t.py_create(dtype)
            self._types[encoded] = name, dtype, is_plain
        return self._types[encoded]

    def _describe(self, key: str, dataset: Any) -> DatasetFacts:
        name, dtype, is_plain = self._type_of(dataset)
        shape = dataset.shape
        stored = int(dataset.get_storage_size())
        offset = dataset.get_offset()
        needed = math.prod(shape or ()) * dtype.itemsize
        refusal = outside = ""
        if offset is None:
            refusal, outside = _storage_refusal(dataset)
        if not refusal and needed > max(limits.GIB, _MOST_COMPRESSION_RATIO * stored):
            refusal = "storage far smaller than its shape"
        # Keep the offset only if NumPy can read the values straight from the file.
        offset = offset if is_plain and stored == needed else None
        # h5py gives no shape for a null dataspace, which holds no value at all.
        name = "invalid" if shape is None else name
        return DatasetFacts(key, name, shape or (), stored, dtype.str, offset, refusal, outside)

    def walk(self, root: Any) -> None:
        """List everything below the root group, breadth first.

        This uses h5py's low-level API, which lists a large file in a third of the time.
        """
        import h5py

        listing = self.listing
        # Hard links can reach a group twice, and can form a cycle.
        seen = {root}
        pending = deque([("", root)])
        while pending:
            name, group = pending.popleft()
            self._pulse.step()
            if len(seen) > limits.ARCHIVE_ENTRIES:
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
                    # An external link gives a file and a path, and a soft link only a path.
                    listing["links"][key] = target[0] if isinstance(target, list) else ""
                    continue
                item = h5py.h5o.open(group, child)
                if isinstance(item, h5py.h5d.DatasetID):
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
    # A slow import must not count as silence after the first beat.
    import h5py  # noqa: F401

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
    # A slow import must not count as silence after the first beat.
    import h5py  # noqa: F401
    import numpy as np

    from savedmodel_explorer.formats.tensor import as_slices, split_region, whole_region

    byte_range, keys, folder = question
    pulse = Pulse()
    # Every key counts as failed until its dataset has been written.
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
                        if values.dtype.kind in _STRING_KINDS:
                            out.writelines(b"%s\n" % hexlify(item) for item in values.flat)
                        else:
                            out.write(values.tobytes())
                del errors[key]
            except FAILURES as error:
                errors[key] = str(error)
    return errors
