"""Tell whether a file holds a Python pickle, by its content. Nothing is ever unpickled."""

import bz2
import gzip
import io
import lzma
import pickletools
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files

_HEAD_BYTES = 2**16
_MOST_MEMBERS = 200
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_DAMAGE = (ExplorerError, EOFError, OSError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)


def _is_text_pickle(head: bytes) -> bool:
    """The two oldest protocols have no mark, so the opcodes have to parse."""
    names = []
    try:
        for opcode, _, position in pickletools.genops(head):
            names.append(opcode.name)
            if opcode.name == "STOP":
                return len(names) > 2 and position == len(head.rstrip()) - 1
    except (ValueError, DeprecationWarning):
        pass
    # A long pickle is cut off in the middle of the head.
    return len(head) == _HEAD_BYTES and len(names) > 100 and names[0] in ("MARK", "GLOBAL")


def _is_pickle(head: bytes) -> bool:
    if head.startswith(b"\x93NUMPY"):
        return bool(re.search(rb"'[|<>]?O\d*'", head.partition(b"\n")[0]))
    if re.match(rb"\x80[\x02-\x05]", head):
        return len(head) > 2 and chr(head[2]) in {code.code for code in pickletools.opcodes}
    return head[:1] in b"(c}]" and _is_text_pickle(head)


def _holds_pickle(stream: io.FileIO) -> bool:
    head = stream.read(_HEAD_BYTES)
    stream.seek(0)
    if head.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(stream) as archive:
            members = archive.infolist()[:_MOST_MEMBERS]
            return any(_is_pickle(archive.open(member).read(_HEAD_BYTES)) for member in members)
    for mark, opener in _OPENERS.items():
        if head.startswith(mark):
            return _is_pickle(opener(stream).read(_HEAD_BYTES))
    if re.match(rb"\x78[\x01\x5e\x9c\xda]", head):
        return _is_pickle(zlib.decompressobj().decompress(head, _HEAD_BYTES))
    return _is_pickle(head)


def holds_pickle(path: Path) -> bool:
    """Look in the file itself, under its compression, and in NumPy's arrays of objects."""
    try:
        with files.opened(path) as file:
            return _holds_pickle(file.stream)
    except (*_DAMAGE, zipfile.BadZipFile):
        return False
