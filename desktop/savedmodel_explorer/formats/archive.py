"""Unpack .zip and .tar archives into a private temporary folder."""

import lzma
import re
import stat
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.scratch import remove_folder
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files, limits
from savedmodel_explorer.formats.sniff import FileKind

_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    ValueError,
    NotImplementedError,  # zipfile raises this for a version or a compression that it lacks.
)
_UNTIDY_NAME = re.compile(r"\\|(^|/)\.?/")
"""A backslash, or an empty or "." part, in an entry's name. Unpacking tidies these away."""
_SEPARATOR = re.compile(r"[/\\]")
_ABSOLUTE_NAME = re.compile(r"[/\\]|[A-Za-z]:")
"""The start of an absolute path: a separator, or a drive letter."""
_ENCRYPTED_FLAG = 1
_COPY_BYTES = 2**20
_EXTENDED_HEADER_TYPES = (b"L", b"K", b"x", b"g", b"X")
"""The tar headers whose content is a GNU long name, a GNU long link, or pax fields."""
_MOST_HEADER_BYTES = 2**20


class Unpacked:
    """A private temporary folder for the contents of an archive.

    The folder lasts until `remove` is called, or until nothing refers to this object.
    """

    def __init__(self, archive: Path) -> None:
        scratch = tempfile.mkdtemp(prefix="savedmodel-explorer-")
        self.remove = weakref.finalize(self, remove_folder, scratch)
        self.archive = archive
        self.outermost = archive
        """The file on the user's disk, which is not `archive` if that lies in another archive."""
        self.folder = Path(scratch, archive.name)
        self.folder.mkdir()

    def __getstate__(self) -> dict[str, Path]:
        """Pickle only the paths, so that a child process's copy does not own the folder."""
        return {"archive": self.archive, "outermost": self.outermost, "folder": self.folder}


def zip_entries(path: Path) -> list[zipfile.ZipInfo]:
    """List a zip's entries without unpacking it, or raise if it is damaged."""
    try:
        with files.opened(path) as file, zipfile.ZipFile(file.stream) as archive:
            return archive.infolist()
    except _DAMAGE as error:
        raise damaged(path, error) from None


def is_encrypted(entry: zipfile.ZipInfo) -> bool:
    """Say whether a zip's entry needs a password."""
    return bool(entry.flag_bits & _ENCRYPTED_FLAG)


def _is_file_or_folder(entry: zipfile.ZipInfo) -> bool:
    # The high 16 bits hold the Unix mode, which is 0 in a zip from another system.
    file_type = stat.S_IFMT(entry.external_attr >> 16)
    return file_type in (0, stat.S_IFREG, stat.S_IFDIR)


def exact_names_last(entries: Iterable[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
    """Order entries so that, of two that unpack to one name, the one that Keras reads wins.

    Keras asks for an entry by its exact name, and a later entry replaces an earlier one here.
    """
    return sorted(entries, key=lambda entry: not _UNTIDY_NAME.search(entry.filename))


def damaged(path: Path, error: Exception) -> ExplorerError:
    """Build the error for a broken archive, with the first line of `error` as the reason."""
    reason = (str(error) or "it ends early").splitlines()[0].rstrip(":")
    cause = f"is a damaged or unfinished archive ({reason})"
    return ExplorerError("archive-corrupt", path, cause, "Download it again.")


def unpack(path: Path, kind: FileKind) -> Unpacked:
    """Extract a zip or tar into a temporary folder, refusing bombs, links and escaping paths."""
    unpacked = Unpacked(path)
    try:
        with files.opened(path) as file:
            jobs.begin(f"Unpacking {path.name}", file.stamp.size)
            extractor = _Extractor(file, unpacked.folder)
            try:
                if kind == FileKind.ZIP:
                    extractor.unzip()
                else:
                    extractor.untar()
            except (*_DAMAGE, OSError) as error:
                raise damaged(path, error) from None
    except BaseException:
        unpacked.remove()
        raise
    return unpacked


class _Extractor:
    """Write an archive's entries into a folder, within the limits on their number and size."""

    def __init__(self, source: files.OpenFile, folder: Path) -> None:
        self._source = source
        self._folder = folder
        self._entries = self._bytes = 0
        by_ratio = max(limits.ARCHIVE_RATIO_FROM_BYTES, limits.ARCHIVE_RATIO * source.stamp.size)
        self._most_bytes = min(limits.ARCHIVE_BYTES, by_ratio)

    def unzip(self) -> None:
        with zipfile.ZipFile(self._source.stream) as archive:
            # Every entry is admitted before any is written, so a refused zip writes nothing.
            planned = []
            for entry in exact_names_last(archive.infolist()):
                if is_encrypted(entry):
                    raise self._refusal("is encrypted")
                target = self._admit(entry.filename, entry.file_size, _is_file_or_folder(entry))
                if target and not entry.is_dir():
                    planned.append((entry, target))
            for entry, target in planned:
                with archive.open(entry) as content:
                    self._write(content, target)

    def untar(self) -> None:
        with tarfile.open(fileobj=self._source.stream, tarinfo=_BoundedHeader) as archive:
            for entry in archive:
                target = self._admit(entry.name, entry.size, entry.isfile() or entry.isdir())
                if target and entry.isfile() and (content := archive.extractfile(entry)):
                    self._write(content, target)

    def _refusal(self, cause: str) -> ExplorerError:
        fix = "If you trust it, unpack it yourself and open the folder."
        return ExplorerError("archive-refused", self._source.path, cause, fix)

    def _admit(self, name: str, size: int, regular: bool) -> Path | None:
        """Count an entry against the limits, and return its target path, or None to skip it."""
        self._entries += 1
        # A tar header can state a negative size, which must not lower the total.
        self._bytes += max(0, size)
        if self._entries > limits.ARCHIVE_ENTRIES:
            raise self._refusal(f"has more than {limits.ARCHIVE_ENTRIES:,} entries")
        if self._bytes > self._most_bytes:
            raise self._refusal(f"would unpack to over {self._most_bytes:,} bytes, like a bomb")
        parts = [part for part in _SEPARATOR.split(name) if part not in ("", ".")]
        target = self._folder.joinpath(*parts)
        outside = ".." in parts or _ABSOLUTE_NAME.match(name)
        # On Windows a later part, such as "D:", can still move the joined path to another drive.
        if outside or not target.is_relative_to(self._folder):
            raise self._refusal(f"has an entry that would land outside its folder ({name})")
        if any(map(files.is_litter, parts)):
            return None
        if not regular:
            raise self._refusal(f"has an entry that is a link or a device ({name})")
        # A name without parts, such as "./", is the folder itself.
        return target if parts else None

    def _write(self, content: IO[bytes], target: Path) -> None:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as out:
                while block := content.read(_COPY_BYTES):
                    out.write(block)
                    jobs.advance_to(self._source.stream.tell())
        except OSError as error:
            if error.errno is None:  # This is how gzip and bz2 report damage.
                raise
            cause = f"could not be unpacked ({error.strerror})"
            fix = "Free some space, or set TMPDIR to a larger disk."
            raise ExplorerError("unwritable", self._source.path, cause, fix) from None


class _BoundedHeader(tarfile.TarInfo):
    """A tar header that refuses a huge long name or extended header.

    tarfile would read one into memory whole, at any size.
    """

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """Check a header before its content is read. tarfile's source offers this to subclasses."""
        if self.type in _EXTENDED_HEADER_TYPES and self.size > _MOST_HEADER_BYTES:
            raise ValueError("a header is too large")
        member: tarfile.TarInfo = super()._proc_member(archive)  # type: ignore[misc]
        return member
