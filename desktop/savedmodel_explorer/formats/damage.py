"""Say what happened to a file that does not parse."""

from pathlib import Path

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files, sniff

COPY_AGAIN = "Copy it again from its source, or export the model again."
COPY_AS_BINARY = "Copy it again in binary mode; in Git, mark it -text in .gitattributes."
_REPLACEMENT_CHARACTER = "\ufffd".encode()
_SUSPICIOUS_ZEROS = 64
"""A file that ends in this many zero bytes, or has no others, was not written to its end."""


def lfs_error(path: Path) -> ExplorerError:
    """Build the error for a Git LFS pointer that stands in a file's place."""
    cause = "is a Git LFS pointer, not the file that it stands for"
    return ExplorerError(
        "lfs-pointer", path, cause, "In its clone, run: git lfs install; git lfs pull"
    )


def text_transfer(data: bytes, least_signs: int = 3) -> str:
    """Say how binary data was mangled as text, or "" if it shows no sign of that.

    Binary data can hold a sign or two by chance, so a caller with no other evidence needs several.
    """
    if data.count(_REPLACEMENT_CHARACTER) >= least_signs:
        return "was re-encoded as UTF-8 text, which replaced some of its bytes"
    if data.count(b"\n") >= least_signs and data.count(b"\r\n") == data.count(b"\n"):
        return "was transferred in text mode, which turned each LF byte into CR LF"
    return ""


def diagnose_file(
    path: Path, file: files.OpenFile, sample_bytes: int, code: str, otherwise: str
) -> ExplorerError:
    """Explain why a file is unreadable from its first and last `sample_bytes`."""
    size = file.stamp.size
    head = file.read(0, min(size, sample_bytes))
    tail = file.read(size - sample_bytes, sample_bytes) if size > sample_bytes else b""
    return diagnose(path, head, code, otherwise, tail)


def diagnose(
    path: Path, data: bytes, code: str, otherwise: str, tail: bytes = b""
) -> ExplorerError:
    """Explain as specifically as possible why `data`, a binary file's content, is unreadable.

    If `data` is only the start of the file, `tail` is its end.
    """
    if sniff.is_lfs_pointer(data[: sniff.LFS_HEAD_BYTES]):
        return lfs_error(path)
    if not data:
        return ExplorerError(code, path, "is empty", COPY_AGAIN)
    kind = sniff.kind_of_head(data[: files.HEAD_BYTES])
    if kind in sniff.FOREIGN_KINDS:
        foreign = sniff.foreign_error(path, kind)
        # The code says what the caller could not read, and only the wording names the format.
        return ExplorerError(code, path, foreign.cause, foreign.fix)
    if mangled := text_transfer(data):
        return ExplorerError(code, path, mangled, COPY_AS_BINARY)
    end = tail or data
    if end.endswith(bytes(min(len(end), _SUSPICIOUS_ZEROS))):
        zeros = len(end) - len(end.rstrip(b"\0"))
        # If the whole tail is zeros, more of them may lie before it.
        count = f"at least {zeros:,}" if zeros == len(tail) else f"{zeros:,}"
        cause = f"ends in {count} zero bytes, as after an interrupted download or a crash"
        return ExplorerError(code, path, cause, COPY_AGAIN)
    return ExplorerError(code, path, otherwise, COPY_AGAIN)
