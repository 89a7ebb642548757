"""Read files that may be missing, special, or rewritten while we look.

Nothing is mapped or kept open: a mapped file that shrinks kills the process.
"""

import io
import os
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import limits

HEAD_BYTES = 4096
"""How much of a file's start is read to tell what the file is."""
_TEXT_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


class Stamp(NamedTuple):
    """A file's size and modification time, by which a change to it is noticed."""

    size: int
    modified_ns: int


def stamp_of(path: Path) -> Stamp | None:
    """Return a file's size and modification time, or None if they cannot be read."""
    try:
        status = path.stat()
    except (OSError, ValueError):  # A path with a zero byte in it raises ValueError.
        return None
    return Stamp(status.st_size, status.st_mtime_ns)


def is_litter(name: str) -> bool:
    """Say whether a name is one that macOS or Windows leaves in folders."""
    return name in ("__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini") or name.startswith("._")


def names_in(folder: Path) -> list[str]:
    """List a folder's names, sorted and without litter. An unreadable folder gives []."""
    try:
        return sorted(name for name in os.listdir(folder) if not is_litter(name))
    except (OSError, ValueError):
        return []


def files_below(folder: Path) -> dict[Path, Stamp]:
    """Find the files at any depth with their stamps, skipping hidden folders.

    Links to files count. A link to a folder is followed only at the top, so loops end.
    """
    found: dict[Path, Stamp] = {}
    pending = deque([folder])
    folder_count = 1
    while pending and folder_count <= limits.SEARCH_FOLDERS:
        directory = pending.popleft()
        for name in names_in(directory):
            path = directory / name
            if os.path.isdir(path):
                if not name.startswith(".") and (directory == folder or not path.is_symlink()):
                    pending.append(path)
                    folder_count += 1
            elif stamp := stamp_of(path):
                found[path] = stamp
    return found


def changed_error(path: Path) -> ExplorerError:
    """Build the error for a file that was rewritten after the model was opened."""
    return ExplorerError("file-changed", path, "changed after it was opened", "Reload the model.")


def os_error(path: Path, error: OSError) -> ExplorerError:
    """Word a failure to read a path as an error with a cause and a fix."""
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        if os.path.islink(path):
            fix = "Download it again, or copy the model with its links resolved (cp -rL)."
            return ExplorerError("not-found", path, "is a link to a file that is gone", fix)
        return ExplorerError("not-found", path, "does not exist", "Check the path.")
    cause = f"cannot be read ({error.strerror or error})"
    return ExplorerError("unreadable", path, cause, "Check its permissions and its disk.")


class OpenFile:
    """A regular file that is open for reading, with its stamp from when it was opened."""

    def __init__(self, path: Path, stream: io.FileIO) -> None:
        self.path = path
        self.stream = stream
        self.stamp = self._current_stamp()

    def _current_stamp(self) -> Stamp:
        status = os.fstat(self.stream.fileno())
        if not stat.S_ISREG(status.st_mode):
            cause = "is a pipe or a device, not a regular file"
            raise ExplorerError("unreadable", self.path, cause, "Save it to a file and open that.")
        return Stamp(status.st_size, status.st_mtime_ns)

    def require_unchanged(self, since: Stamp | None = None) -> None:
        """Raise if the file's stamp differs from `since`, or else from the one at opening."""
        if self._current_stamp() != (since or self.stamp):
            raise changed_error(self.path)

    def read(self, offset: int, size: int) -> bytes:
        """Read exactly `size` bytes, or raise that the file has changed."""
        self.stream.seek(offset)
        data = self.stream.read(size)
        while len(data) < size:
            if not (more := self.stream.read(size - len(data))):
                raise changed_error(self.path)
            data += more
        return data

    def read_into(self, offset: int, buffer: memoryview) -> None:
        """Fill the whole buffer from `offset` on, or raise that the file has changed."""
        self.stream.seek(offset)
        while len(buffer):
            if not (count := self.stream.readinto(buffer)):
                raise changed_error(self.path)
            buffer = buffer[count:]


def _open_without_blocking(path: str, flags: int) -> int:
    # Opening a FIFO blocks until something writes to it.
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


@contextmanager
def opened(path: Path, expected: Stamp | None = None) -> Iterator[OpenFile]:
    """Open a file, and fail on entry or on exit if it is not or does not stay as `expected`."""
    try:
        with io.FileIO(path, opener=_open_without_blocking) as stream:
            file = OpenFile(path, stream)
            if expected and file.stamp != expected:
                raise changed_error(path)
            yield file
            file.require_unchanged()
    except OSError as error:
        gone = expected and isinstance(error, FileNotFoundError)
        raise (changed_error(path) if gone else os_error(path, error)) from None


def read_whole(path: Path, limit: int = limits.PROTOBUF_BYTES) -> bytes:
    """Return all of a file's bytes, or raise if there are more than `limit`."""
    with opened(path) as file:
        limits.require_within(path, "bytes", file.stamp.size, limit)
        return file.read(0, file.stamp.size)


def read_head(path: Path, size: int = HEAD_BYTES) -> bytes:
    """Return a file's first bytes, at most `size` of them."""
    with opened(path) as file:
        return file.read(0, min(size, file.stamp.size))


def head_or_nothing(path: Path, size: int = HEAD_BYTES) -> bytes:
    """Return a file's first bytes, or none if it cannot be read."""
    try:
        return read_head(path, size)
    except ExplorerError:
        return b""


def decode_text(data: bytes) -> str | None:
    """Decode bytes in the encoding that fits them best. Binary data gives None."""
    from charset_normalizer import from_bytes

    text = from_bytes(data, cp_isolation=_TEXT_ENCODINGS).best()
    return None if text is None else str(text)


def whole_lines(head: bytes) -> bytes:
    """Cut the unfinished last line off, unless it is the only one.

    The start of a file may end in the middle of a line, and so of a character.
    """
    finished, _, _ = head.rpartition(b"\n")
    return finished or head
