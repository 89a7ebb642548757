"""Read a vocabulary file by the rules of TensorFlow's text file initializer."""

import codecs
from collections.abc import Callable, Sequence
from typing import NamedTuple

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import bytes_text, counted, shorten
from savedmodel_explorer.formats.files import HEAD_BYTES

WHOLE_LINE, LINE_NUMBER = -2, -1
Entry = bytes | int | float


class Column(NamedTuple):
    """The part of each line that gives a table its keys or its values."""

    position: int
    """WHOLE_LINE, LINE_NUMBER or the index of a field."""
    dtype: str


class TextLayout(NamedTuple):
    """The settings by which a table is filled from a text file."""

    key: Column
    value: Column
    size: int = -1
    """How many lines the table takes, or -1 for every line."""
    delimiter: bytes = b"\t"
    offset: int = 0
    """The number that LINE_NUMBER gives to the first line."""


class Refused(Exception):
    """A table would refuse the file. The text completes a sentence that starts with its name."""


def lines_of(data: bytes) -> list[bytes]:
    """Split a file into lines as TensorFlow does.

    TensorFlow drops every carriage return, wherever it stands.
    """
    lines = data.replace(b"\r", b"").split(b"\n")
    return lines if lines[-1] else lines[:-1]


def misreading(data: bytes) -> str:
    """Say how UTF-16 or a byte order mark spoils a file, or "" if it has neither.

    A table takes bytes as they are, so these marks become part of its tokens.
    """
    # UTF-16 need not start with a mark, but it stores a zero byte beside each newline.
    has_utf16_newline = b"\n\0" in data[:HEAD_BYTES]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or has_utf16_newline:
        return "is UTF-16, so no token of a UTF-8 request will be found"
    if data.startswith(codecs.BOM_UTF8):
        return "starts with a byte order mark, so its first token will never be found"
    return ""


def _read_column(lines: list[bytes], column: Column, layout: TextLayout) -> Sequence[Entry]:
    if column.position == LINE_NUMBER:
        return range(layout.offset, layout.offset + len(lines))
    # A damaged position below WHOLE_LINE counts too, or it would index from the line's end.
    is_whole_line = column.position < 0
    if is_whole_line and column.dtype == "string":
        return lines
    entries: list[Entry] = []
    parse: Callable[[bytes], Entry]
    if column.dtype == "string":
        parse = bytes
    elif "float" in column.dtype:
        parse = float
    else:
        parse = int
    for number, line in enumerate(jobs.each(lines), 1):
        try:
            text = line if is_whole_line else line.split(layout.delimiter)[column.position]
            entries.append(parse(text))
        except IndexError:
            raise Refused(f"has no column {column.position + 1} on line {number:,}") from None
        except ValueError:
            raise Refused(f"has no valid {column.dtype} on line {number:,}") from None
    return entries


def read_table(data: bytes, layout: TextLayout) -> dict[Entry, Entry]:
    """Map each key of a file to its value, or raise Refused where TensorFlow would fail."""
    if len(layout.delimiter) != 1:
        raise Refused("is read with a delimiter that is not one byte")
    lines = lines_of(data)
    if not lines:
        raise Refused("is empty")
    if len(lines) < layout.size:
        raise Refused(f"has {counted(len(lines), 'line')}, and its table needs {layout.size:,}")
    if layout.size >= 0:
        del lines[layout.size :]
    if b"" in lines:
        raise Refused(f"is blank on line {lines.index(b'') + 1:,}")
    keys = _read_column(lines, layout.key, layout)
    values = _read_column(lines, layout.value, layout)
    table = dict(zip(keys, values, strict=True))
    if len(table) < len(lines):
        # TensorFlow accepts a repeated key only if it has the same value each time.
        first_positions: dict[Entry, int] = {}
        for position, key in enumerate(keys):
            earlier = first_positions.setdefault(key, position)
            if values[earlier] != values[position]:
                token = shorten(bytes_text(key) if isinstance(key, bytes) else str(key), 60)
                raise Refused(f"has {token!r} twice, on lines {earlier + 1:,} and {position + 1:,}")
    return table
