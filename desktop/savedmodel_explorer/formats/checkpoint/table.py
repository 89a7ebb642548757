"""Read the sorted key/value table behind a tensor index and a V1 checkpoint.

The format is LevelDB's. A handle is a block's offset and size, as two varints. The footer has the
handle of the index block, which has the handle of each block of records.
"""

from bisect import bisect_left
from pathlib import Path

import google_crc32c

from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import compression, damage, files, limits, sniff
from savedmodel_explorer.schema.wire import read_varint

CORRUPT = "index-corrupt"
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5
"""After each block come one byte that names its compression, and a checksum of four."""
_UNCOMPRESSED, _SNAPPY = 0, 1
_CRC_MASK_DELTA = 0xA282EAD8
_UINT32_BYTES = 4
_MOST_DIAGNOSED_BYTES = 2**24
"""How much of a damaged file is searched for the cause. More would cost time and memory."""
_ENTRIES_PER_STEP = 256
_MOST_KEY_GROWTH = 64
"""How many times a block's size its shared prefixes may add up to.

A full key is written every 16 entries, so a sound block stays well below this.
"""


def masked(crc: int) -> int:
    """Rotate and offset a CRC, as is done to every stored checksum."""
    rotated = (crc >> 15) | (crc << 17)
    return (rotated + _CRC_MASK_DELTA) & 0xFFFFFFFF


def stored_checksum(data: bytes) -> bytes:
    """Return the masked CRC-32C of the data, as the four bytes that a file holds."""
    return masked(google_crc32c.value(data)).to_bytes(4, "little")


class Table:
    """A file of sorted records in checksummed blocks, which are read on demand."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with files.opened(path) as file:
            self.stamp = file.stamp
            size = file.stamp.size
            footer = file.read(max(0, size - _FOOTER_BYTES), min(size, _FOOTER_BYTES))
            if len(footer) < _FOOTER_BYTES or not footer.endswith(sniff.TABLE_MAGIC):
                raise self._diagnose_damage(
                    file, "is cut short or is no tensor index: it has no footer"
                )
            try:
                # The index's handle follows that of the metaindex, which TensorFlow leaves empty.
                _, position = read_varint(footer, 0)
                _, position = read_varint(footer, position)
                self._handles = self._read_block(file, footer[position:])
                """The handle of each block of records, by the block's separator."""
            except ValueError as error:
                raise self._diagnose_damage(file, f"is damaged ({error})") from None
        self._separators = list(self._handles)
        """For each block, a key that is at or after its last one, and before the next block's."""

    def records(self) -> tuple[dict[bytes, bytes], ExplorerError | None]:
        """Return the records of every sound block, and what was wrong with any other."""
        records: dict[bytes, bytes] = {}
        problem = None
        with files.opened(self.path, self.stamp) as file:
            # A damaged index may name one block many times, and it is read only once.
            for handle in dict.fromkeys(self._handles.values()):
                try:
                    records.update(self._read_block(file, handle))
                except ValueError as error:
                    problem = problem or self._diagnose_damage(file, f"is damaged ({error})")
            # TensorFlow finds a key by bisection, so it misses those that are out of order.
            if not problem and not (_has_sorted_keys(records) and _has_sorted_keys(self._handles)):
                problem = self._diagnose_damage(
                    file, "is not sorted, so TensorFlow cannot find its keys"
                )
        return records, problem

    def find(self, key: bytes) -> bytes | None:
        """Return a key's value, or None, reading only the block that can hold it."""
        position = bisect_left(self._separators, key)
        if position == len(self._separators):
            return None
        handle = self._handles[self._separators[position]]
        with files.opened(self.path, self.stamp) as file:
            try:
                return self._read_block(file, handle).get(key)
            except ValueError as error:
                raise self._diagnose_damage(file, f"is damaged ({error})") from None

    def _diagnose_damage(self, file: files.OpenFile, otherwise: str) -> ExplorerError:
        return damage.diagnose_file(self.path, file, _MOST_DIAGNOSED_BYTES, CORRUPT, otherwise)

    def _read_block(self, file: files.OpenFile, handle: bytes) -> dict[bytes, bytes]:
        offset, position = read_varint(handle, 0)
        size, _ = read_varint(handle, position)
        if offset + size + _TRAILER_BYTES > file.stamp.size:
            raise ValueError("a block lies past the end of the file")
        limits.require_within(self.path, "bytes in one block", size, limits.DECOMPRESSED_BYTES)
        block = file.read(offset, size)
        trailer = file.read(offset + size, _TRAILER_BYTES)
        method, checksum = trailer[0], int.from_bytes(trailer[1:], "little")
        crc = google_crc32c.extend(google_crc32c.value(block), bytes([method]))
        if masked(crc) != checksum:
            raise ValueError(f"the block at byte {offset:,} fails its checksum")
        if method not in (_UNCOMPRESSED, _SNAPPY):
            raise ValueError(f"unknown compression {method}")
        try:
            if method == _SNAPPY:
                block = compression.unsnappy(block, self.path)
            return _parse_entries(block)
        except IndexError:
            raise ValueError("a record runs past its block") from None


def _has_sorted_keys(entries: dict[bytes, bytes]) -> bool:
    return list(entries) == sorted(entries)


def _parse_entries(block: bytes) -> dict[bytes, bytes]:
    """Parse the keys and values of a block.

    An entry has three varints: how much of the previous key it shares, the length of the rest of
    its key, and that of its value. The block ends with a list of restart points, and their count.
    """
    restart_count = int.from_bytes(block[-_UINT32_BYTES:], "little")
    end = len(block) - _UINT32_BYTES * (restart_count + 1)
    if end < 0:
        raise ValueError("a block has more restart points than bytes")
    entries: dict[bytes, bytes] = {}
    key_budget = _MOST_KEY_GROWTH * len(block)
    position = 0
    key = b""
    while position < end:
        if len(entries) % _ENTRIES_PER_STEP == 0:
            jobs.step()
        shared, unshared, length = block[position], block[position + 1], block[position + 2]
        # Most often each of the three varints is a single byte.
        if shared < 0x80 and unshared < 0x80 and length < 0x80:
            position += 3
        else:
            shared, position = read_varint(block, position)
            unshared, position = read_varint(block, position)
            length, position = read_varint(block, position)
        value_start = position + unshared
        key_budget -= shared
        if shared > len(key) or key_budget < 0:
            raise ValueError("a key shares too much with the one before it")
        if value_start + length > end:
            raise ValueError("a record runs past its block")
        key = key[:shared] + block[position:value_start]
        position = value_start + length
        entries[key] = block[value_start:position]
    return entries
