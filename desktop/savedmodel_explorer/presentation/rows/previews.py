"""Make the start of a file readable."""

import io
import json
from contextlib import suppress
from pathlib import Path

from savedmodel_explorer.base.text import size_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files
from savedmodel_explorer.model.document import Document

_PREVIEW_BYTES = 2**18
_HEX_DUMP_BYTES = 512
_BYTES_PER_LINE = 16


def _hex_dump(data: bytes) -> str:
    lines = []
    for offset in range(0, min(len(data), _HEX_DUMP_BYTES), _BYTES_PER_LINE):
        chunk = data[offset : offset + _BYTES_PER_LINE]
        lines.append(f"{offset:06x}  {chunk.hex(' ')}")
    return "\n".join(lines)


def _normalize_newlines(text: str) -> str:
    """Turn each CRLF or lone CR into LF, as reading a file in text mode does."""
    return io.StringIO(text, newline=None).read()


def preview_of(document: Document, path: Path) -> str:
    """Return the start of a file as text or as a hex dump, or the error if it is unreadable."""
    try:
        head = document.member_at(path).head(_PREVIEW_BYTES + 1)
    except ExplorerError as error:
        return str(error)
    is_cut = len(head) > _PREVIEW_BYTES
    text = files.decode_text(files.whole_lines(head) if is_cut else head)
    if text is None:
        return "Binary data:\n" + _hex_dump(head)
    if not is_cut and path.suffix == ".json":
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    if is_cut:
        text += f"\n… only the first {size_text(_PREVIEW_BYTES)} are shown"
    return _normalize_newlines(text)
