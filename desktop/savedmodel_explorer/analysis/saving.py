"""Writing a file so that it is either whole or untouched."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.location import CHECKPOINT, SAVED_MODEL, Location
from savedmodel_explorer.model.document import Document


def require_outside(model: Document | Location, path: Path) -> None:
    """Nothing is ever written in a model's folder, or over one of its files."""
    where = model.location if isinstance(model, Document) else model
    target, folder = Path(os.path.realpath(path)), Path(os.path.realpath(where.folder))
    inside = where.kind == SAVED_MODEL and target.is_relative_to(folder)
    inside |= where.kind == CHECKPOINT and target.parent == folder
    if inside or target == Path(os.path.realpath(where.source)):
        fix = "Choose a place outside the model's folder."
        raise ExplorerError("unwritable", path, "would be written inside the model", fix)


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    if not overwrite and os.path.lexists(path):
        raise ExplorerError(
            "exists", path, "already exists", "Choose another name, or overwrite it."
        )
    temporary = path.parent / f".{path.name[:100]}.{os.urandom(4).hex()}.tmp"
    try:
        with temporary.open("xb") as stream:
            yield stream
        os.replace(temporary, path)
    except OSError as error:
        cause = f"cannot be written ({error.strerror or error})"
        raise ExplorerError("unwritable", path, cause, "Choose another place.") from None
    finally:
        with suppress(OSError):
            temporary.unlink()
