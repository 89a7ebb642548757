"""Write a file so that it is either whole or untouched."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from savedmodel_explorer.errors import ExplorerError

_LONGEST_STEM = 50
"""The characters of the target's name that a temporary name keeps.

Even at 4 bytes for each character, the temporary name fits the 255 bytes of a file name.
"""


def write_error(path: Path, error: OSError) -> ExplorerError:
    """Word a failure to write a path as an error with a cause and a fix."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        cause = "could not be written, because its disk is full"
        return ExplorerError("unwritable", path, cause, "Make room, or choose another disk.")
    cause = f"cannot be written ({error.strerror or error})"
    return ExplorerError("unwritable", path, cause, "Choose another place.")


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    """Yield a temporary file, which takes the place of `path` if the block succeeds."""
    if not overwrite and os.path.lexists(path):
        raise ExplorerError(
            "exists", path, "already exists", "Choose another name, or add --overwrite."
        )
    temporary = path.parent / f".{path.name[:_LONGEST_STEM]}.{os.urandom(4).hex()}.tmp"
    try:
        with temporary.open("xb") as stream:
            yield stream
        os.replace(temporary, path)
    except OSError as error:
        raise write_error(path, error) from None
    finally:
        with suppress(OSError):
            temporary.unlink()
