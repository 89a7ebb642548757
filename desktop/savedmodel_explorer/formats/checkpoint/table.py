"""Read the sorted key/value table behind a tensor index and a V1 checkpoint."""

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


def masked(crc: int) -> int:
    """Rotate and offset a CRC, as is done to every stored checksum."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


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
                position = read_varint(footer, read_varint(footer, 0)[1])[1]
                self._handles = self._block(file, footer[position:])
            except ValueError as error:
                raise self._diagnose_damage(file, f"is damaged ({error})") from None
        self._separators = list(self._handles)

    def records(self) -> tuple[dict[bytes, bytes], ExplorerError | None]:
        """Return the records of every sound block, and what was wrong with any other."""
        records: dict[bytes, bytes] = {}
        problem = None
        with files.opened(self.path, self.stamp) as file:
            for handle in dict.fromkeys(self._handles.values()):
                try:
                    records.update(self._block(file, handle))
                except ValueError as error:
                    problem = problem or self._diagnose_damage(file, f"is damaged ({error})")
            # TensorFlow finds a key by bisection, so it misses those that are out of order.
            if not problem and any(list(keys) != sorted(keys) for keys in (records, self._handles)):
                problem = self._diagnose_damage(
                    file, "is not sorted, so TensorFlow cannot find its keys"
                )
        return records, problem

    def find(self, key: bytes) -> bytes | None:
        """Return a key's value, or None, reading only the block that can hold it."""
        position = bisect_left(self._separators, key)
        if position == len(self._separators):
            return None
        with files.opened(self.path, self.stamp) as file:
            try:
                return self._block(file, self._handles[self._separators[position]]).get(key)
            except ValueError as error:
                raise self._diagnose_damage(file, f"is damaged ({error})") from None

    def _diagnose_damage(self, file: files.OpenFile, otherwise: str) -> ExplorerError:
        sample = file.read(0, min(file.stamp.size, 2**24))
        return damage.diagnose(self.path, sample, CORRUPT, otherwise)

    def _block(self, file: files.OpenFile, handle: bytes) -> dict[bytes, bytes]:
        offset, position = read_varint(handle, 0)
        size = read_varint(handle, position)[0]
        if offset + size + _TRAILER_BYTES > file.stamp.size:
            raise ValueError("a block lies past the end of the file")
        limits.require_within(self.path, "bytes in one block", size, limits.DECOMPRESSED_BYTES)
        stored, trailer = file.read(offset, size), file.read(offset + size, _TRAILER_BYTES)
        crc = google_crc32c.extend(google_crc32c.value(stored), trailer[:1])
        if masked(crc) != int.from_bytes(trailer[1:], "little"):
            raise ValueError(f"the block at byte {offset:,} fails its checksum")
        if trailer[0] > 1:
            raise ValueError(f"unknown compression {trailer[0]}")
        try:
            return _parse_entries(compression.unsnappy(stored, self.path) if trailer[0] else stored)
        except IndexError:
            raise ValueError("a record runs past its block") from None


def _parse_entries(block: bytes) -> dict[bytes, bytes]:
    end = len(block) - 4 - 4 * int.from_bytes(block[-4:], "little")
    if end < 0:
        raise ValueError("a block has more restart points than bytes")
    entries: dict[bytes, bytes] = {}
    # A full key is written every 16 entries, so sharing cannot multiply the size by more.
    key_budget = 64 * len(block)
    position = 0
    key = b""
    while position < end:
        if not len(entries) % 256:
            jobs.step()
        shared, unshared, length = block[position], block[position + 1], block[position + 2]
        if (shared | unshared | length) < 0x80:
            position += 3
        else:
            shared, position = read_varint(block, position)
            unshared, position = read_varint(block, position)
            length, position = read_varint(block, position)
        value = position + unshared
        key_budget -= shared
        if shared > len(key) or value + length > end or key_budget < 0:
            raise ValueError("a record runs past its block")
        key = key[:shared] + block[position:value]
        position = value + length
        entries[key] = block[value:position]
    return entries
