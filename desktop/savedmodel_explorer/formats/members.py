"""Read the files of a model, its members, whether they lie in a folder or inside a zip."""

import io
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files, limits
from savedmodel_explorer.formats.sniff import ZIP_MAGIC, FileKind

if TYPE_CHECKING:
    from savedmodel_explorer.formats.archive import Unpacked

_LOCAL_HEADER = struct.Struct("<4s22xHH")
"""The header before a zip entry: its magic, and the lengths of the name and the extra field."""
_BLOCK_BYTES = 2**20


@dataclass(eq=False)
class Member:
    """One file of a model, as a range of bytes in a file on disk."""

    path: Path
    """The file that holds the member's bytes, from `offset` on."""
    size: int
    shown: Path
    """The path that messages name. Inside an archive it is like model.keras/config.json."""
    stamp: files.Stamp | None
    offset: int = 0
    crc: int | None = None
    """The zip's checksum. None where there is none, or once it has been verified."""
    unpacked: "Unpacked | None" = None
    """The unpacked archive that holds the member, which this reference keeps from removal."""

    def open(self) -> AbstractContextManager[files.OpenFile]:
        """Open the file on disk, in which the member starts at `offset`."""
        return files.opened(self.path, self.stamp)

    def head(self, size: int = files.HEAD_BYTES) -> bytes:
        """Return the first bytes, without verifying the checksum."""
        with self.open() as file:
            return file.read(self.offset, min(size, self.size))

    def blocks(self) -> Iterator[bytes]:
        """Yield the bytes in blocks, and raise after the last one if the checksum fails."""
        crc = 0
        with self.open() as file:
            for start in range(0, self.size, _BLOCK_BYTES):
                block = file.read(self.offset + start, min(_BLOCK_BYTES, self.size - start))
                if self.crc is not None:
                    crc = zlib.crc32(block, crc)
                jobs.step()
                yield block
        # Another thread may verify the member meanwhile and clear this, so it is read once.
        expected = self.crc
        if expected is not None and expected != crc:
            cause = f"is damaged: {self.shown.name} fails the zip's checksum"
            raise ExplorerError("checksum-mismatch", self.path, cause, "Download it again.")
        self.crc = None

    def verify(self) -> None:
        """Raise if the bytes fail the zip's checksum, unless they have passed it before."""
        if self.crc is not None:
            for _ in self.blocks():
                pass

    def read(self, limit: int = limits.PROTOBUF_BYTES) -> bytes:
        """Read and verify all the bytes, or raise if there are more than `limit`."""
        limits.require_within(self.shown, "bytes", self.size, limit)
        return b"".join(self.blocks())


def file_member(path: Path) -> Member:
    """Describe a whole file on disk as a member."""
    with files.opened(path) as file:
        return Member(path, file.stamp.size, path, file.stamp)


def folder_members(folder: Path, stamps: Mapping[Path, files.Stamp]) -> dict[str, Member]:
    """Describe files below a folder as members, by their relative paths."""
    return {
        path.relative_to(folder).as_posix(): Member(path, stamp.size, path, stamp)
        for path, stamp in stamps.items()
    }


def member_name(stored: str) -> str:
    """Spell the name of a zip's entry with forward slashes, and with none at its start."""
    return stored.replace("\\", "/").lstrip("/")


def zip_members(path: Path) -> dict[str, Member]:
    """Give a zip's files by name.

    Stored members are read where they lie. Only a compressed archive is unpacked.
    """
    from savedmodel_explorer.formats import archive

    file_entries = [entry for entry in archive.zip_entries(path) if not entry.is_dir()]
    entries = archive.exact_names_last(file_entries)
    # A compress_type of 0 means stored. An encrypted zip goes to `unpack` to be refused.
    if any(entry.compress_type or archive.is_encrypted(entry) for entry in entries):
        unpacked = archive.unpack(path, FileKind.ZIP)
        members = folder_members(unpacked.folder, files.files_below(unpacked.folder))
        for name, member in members.items():
            member.shown = path / name
            member.unpacked = unpacked
        return members
    limits.require_within(path, "members", len(entries), limits.ARCHIVE_ENTRIES)
    members = {}
    with files.opened(path) as file:
        for entry in entries:
            start = entry.header_offset + _LOCAL_HEADER.size
            magic = b""
            # In a damaged zip, the header's offset can be negative or lie past the end.
            if _LOCAL_HEADER.size <= start <= file.stamp.size:
                header = file.read(entry.header_offset, _LOCAL_HEADER.size)
                magic, name_length, extra_length = _LOCAL_HEADER.unpack(header)
                start += name_length + extra_length
            if magic != ZIP_MAGIC or start + entry.file_size > file.stamp.size:
                raise archive.damaged(path, ValueError(f"{entry.filename} is not in its place"))
            name = member_name(entry.filename)
            members[name] = Member(path, entry.file_size, path / name, file.stamp, start, entry.CRC)
    return members


class Window(io.RawIOBase):
    """A range of a file's bytes, shown as a file of its own."""

    def __init__(self, file: files.OpenFile, offset: int, size: int) -> None:
        self._stream = file.stream
        self._offset = offset
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._stream.seek(self._offset + self._position)
        wanted = memoryview(buffer)[: max(0, self._size - self._position)]
        count = self._stream.readinto(wanted) or 0
        self._position += count
        return count
