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
from savedmodel_explorer.formats import files, sniff

_HEAD_BYTES = 2**16
_MOST_MEMBERS = 200
"""How many of a zip's members are tried. A pickle after these is missed, to bound the time."""
_TEXT_PICKLE_STARTS = b"(c}]"
"""The opcodes that a pickle of protocol 0 or 1 opens with: MARK, GLOBAL, an empty dict or list."""
_CONVINCING_OPCODES = 100
"""More opcodes in a row than this do not parse by chance."""
_MEMO_OPCODES = {"PUT", "BINPUT"}
"""A pickler writes one of these after each container or class, and a text seldom has one."""
_OBJECT_DTYPE = re.compile(rb"'[|<>]?O\d*'")
"""The type of an array of objects, such as '|O', in the header of a .npy file."""
_FIELD_NAME = re.compile(rb"(\[|, )\(('\w*'|\('[^']*', '\w*'\)),")
"""The start of a field in such a header, with its name or its title and name, as in `[('O',`."""
_NPY_PREAMBLE_BYTES = 12
"""The magic bytes, version and length of a header lie within these, and may hold a line feed."""
_ZLIB_HEADER = re.compile(rb"\x78[\x01\x5e\x9c\xda]")
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_DAMAGE = (ExplorerError, EOFError, OSError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)
"""zipfile raises RuntimeError for a member that is encrypted, or in a compression that it lacks."""


def _is_text_pickle(head: bytes) -> bool:
    """Recognise protocols 0 and 1, which have no magic bytes, by parsing their opcodes."""
    if not head:
        return False
    starts_well = head[0] in _TEXT_PICKLE_STARTS
    stream = io.BytesIO(head)
    names = []
    try:
        for opcode, _, position in pickletools.genops(stream):
            names.append(opcode.name)
            if opcode.name == "STOP":
                is_last_byte = position == len(head.rstrip()) - 1  # White space may follow.
                # A loader ignores what follows STOP, so a call counts wherever the pickle ends.
                calls = "GLOBAL" in names and "REDUCE" in names
                # Without a call, only a whole file of several opcodes is more than chance.
                return calls or (starts_well and is_last_byte and len(names) > 2)
    # The bytes in a string of Python 2 need not be ASCII, and the parser stops at such a string.
    except UnicodeDecodeError:
        return starts_well and not _MEMO_OPCODES.isdisjoint(names)
    # A bad escape in a quoted string gives this warning, which is raised if warnings are errors.
    except (ValueError, DeprecationWarning):
        pass
    # The STOP of a long pickle lies beyond the head. It has many opcodes, or one long value.
    has_many_opcodes = len(head) == _HEAD_BYTES and len(names) > _CONVINCING_OPCODES
    has_long_value = stream.tell() == _HEAD_BYTES and not _MEMO_OPCODES.isdisjoint(names)
    return starts_well and (has_many_opcodes or has_long_value)


def _is_pickle(head: bytes) -> bool:
    if head.startswith(sniff.NUMPY_MAGIC):
        header, _, _ = head[_NPY_PREAMBLE_BYTES:].partition(b"\n")
        # The fields' names are taken out, so that a field named 'O' does not pass for the type.
        return bool(_OBJECT_DTYPE.search(_FIELD_NAME.sub(b"", header)))
    if protocol := sniff.PICKLE_PROTOCOL.match(head):
        body = head[protocol.end() :]
        return bool(body) and chr(body[0]) in {opcode.code for opcode in pickletools.opcodes}
    return _is_text_pickle(head)


def _is_pickled_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    # One unreadable member must not end the search through the others.
    try:
        return _is_pickle(archive.open(member).read(_HEAD_BYTES))
    except (*_DAMAGE, zipfile.BadZipFile):
        return False


def _holds_pickle(stream: io.FileIO) -> bool:
    head = stream.read(_HEAD_BYTES)
    stream.seek(0)
    if head.startswith(sniff.ZIP_MAGIC):
        with zipfile.ZipFile(stream) as archive:
            members = archive.infolist()[:_MOST_MEMBERS]
            return any(_is_pickled_member(archive, member) for member in members)
    for magic, opener in _OPENERS.items():
        if head.startswith(magic):
            return _is_pickle(opener(stream).read(_HEAD_BYTES))
    if _ZLIB_HEADER.match(head):
        return _is_pickle(zlib.decompressobj().decompress(head, _HEAD_BYTES))
    return _is_pickle(head)


def holds_pickle(path: Path) -> bool:
    """Say whether a file holds a pickle: plain, compressed, or as a NumPy array of objects."""
    try:
        with files.opened(path) as file:
            return _holds_pickle(file.stream)
    except (*_DAMAGE, zipfile.BadZipFile):
        return False
