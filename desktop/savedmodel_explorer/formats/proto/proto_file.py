"""Read a protobuf file, binary or text, and salvage a damaged one."""

import codecs
import io
import re
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError, Message

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, files, limits, sniff
from savedmodel_explorer.formats.sniff import FileKind
from savedmodel_explorer.schema import reflection, wire
from savedmodel_explorer.schema.text_pool import text_pool

CORRUPT = "model-file-corrupt"
_SALVAGE_DEPTH = 8
"""How many levels of a damaged message are entered. Each one parses the damaged part again."""
_LONGEST_DETAIL = 160
_UNMARKED_UTF16 = re.compile(rb"([ -~]\0){8}")
"""Eight ASCII characters in little-endian UTF-16, each followed by its zero byte."""


def read_into(message: Message, path: Path) -> None:
    """Fill `message` from the file. After an error it holds the parts that were readable."""
    is_text = _is_text(path, files.head_or_nothing(path))
    data = files.read_whole(path, limits.TEXT_PROTOBUF_BYTES if is_text else limits.PROTOBUF_BYTES)
    if sniff.kind_of_head(data[: files.HEAD_BYTES]) == FileKind.CHUNKED:
        from savedmodel_explorer.formats.proto import chunked

        chunked.merge_into(message, data, path)
    elif not data or sniff.is_lfs_pointer(data[: sniff.LFS_HEAD_BYTES]):
        # `diagnose` words both of these cases itself, so it needs no fallback cause.
        raise damage.diagnose(path, data, CORRUPT, "")
    elif is_text:
        parse_text(message, data, path)
    else:
        _parse_binary(message, data, path)


def _is_text(path: Path, head: bytes) -> bool:
    """Say whether a file is protobuf text. The suffix counts only if the content is unknown."""
    kind = sniff.kind_of_head(head)
    if kind in sniff.FOREIGN_KINDS:
        return False
    if kind == FileKind.UNKNOWN and path.suffix != ".pbtxt":
        return False
    # A binary message can consist of ASCII bytes alone, and would then decode as text.
    if sniff.protobuf_kind(head) != FileKind.UNKNOWN:
        return False
    return files.decode_text(files.whole_lines(head)) is not None


def _parse_binary(message: Message, data: bytes, path: Path) -> None:
    try:
        message.ParseFromString(data)
    except DecodeError as error:
        message.Clear()
        # A transfer as text changes bytes throughout, so no part can be trusted.
        if not damage.text_transfer(data):
            _salvage(message, data, _SALVAGE_DEPTH)
        raise damage.diagnose(path, data, CORRUPT, _describe_failure(data, error)) from None


def _describe_failure(data: bytes, error: DecodeError) -> str:
    try:
        needed = max(field.end for field in wire.fields(data))
    except ValueError:
        return "is not a protobuf message, or is damaged"
    if needed > len(data):
        return f"is cut short: it has {len(data):,} of {needed:,} bytes"
    if "depth" in str(error).lower():
        return f"nests messages more than {limits.NESTING} deep, which TensorFlow refuses too"
    return "is damaged: part of it is not valid protobuf"


def _salvage(message: Message, data: bytes, depth: int) -> None:
    """Merge each field that parses, and look inside those that do not."""
    try:
        for field in wire.fields(data):
            piece = data[field.start : field.end]
            if _parses(type(message), piece):
                message.MergeFromString(piece)
                continue
            known = message.DESCRIPTOR.fields_by_number.get(field.number)
            # A map's entry cannot be added without its key, so a damaged one is dropped.
            if depth and known and known.message_type and not reflection.is_map(known):
                holder: Any = getattr(message, known.name)
                inner = holder.add() if known.is_repeated else holder
                _salvage(inner, data[field.payload : field.end], depth - 1)
    except (ValueError, DecodeError):
        return  # Past a malformed field, there is no telling where the next one starts.


def _parses(kind: type[Message], data: bytes) -> bool:
    try:
        kind.FromString(data)
    except DecodeError:
        return False
    return True


def encoding_fault(head: bytes) -> str:
    """Say what keeps TensorFlow from parsing a text file that we can read, if anything does."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or _UNMARKED_UTF16.match(head):
        return "is UTF-16"
    return "begins with a byte order mark" if head.startswith(codecs.BOM_UTF8) else ""


def parse_text(message: Message, data: bytes, path: Path) -> None:
    """Fill `message` from protobuf text. After an error it holds what was parsed."""
    from google.protobuf import text_format

    limits.require_within(path, "bytes of text", len(data), limits.TEXT_PROTOBUF_BYTES)
    if (text := files.decode_text(data)) is None:
        raise damage.diagnose(path, data, CORRUPT, "is not protobuf text: it holds binary data")
    # Our schema keeps functions as bytes, so the text is parsed into a twin that does not.
    pool: Any = text_pool()
    twin = pool.twin_of(message)
    failure = ""
    lines = io.StringIO(text, newline=None)  # With None, a lone CR ends a line too.
    try:
        text_format.MergeLines(lines, twin, allow_unknown_field=True, descriptor_pool=pool)
    except RecursionError:
        twin.Clear()
        failure = f"messages nest more than {limits.NESTING} deep"
    except (text_format.ParseError, ValueError, TypeError, OverflowError) as error:
        failure = str(error)[:_LONGEST_DETAIL].rstrip(".")
    try:
        message.ParseFromString(twin.SerializeToString())
    except DecodeError:
        # The text parser accepts deeper nesting than the binary one does.
        message.Clear()
        failure = failure or f"messages nest more than {limits.NESTING} deep"
    if failure:
        fix = "Correct that place, or copy the file again from its source."
        raise ExplorerError(CORRUPT, path, f"is not valid protobuf text ({failure})", fix)
