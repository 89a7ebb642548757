"""A download may hold code beside its models. No loader of theirs opens it, but a user might."""

import os
from pathlib import Path

from savedmodel_explorer.formats import files, sniff
from savedmodel_explorer.formats.sniff import FileKind
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.text import listed

_CODE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".py", ".pyc", ".so", ".dll")


def _can_hold_code(path: Path) -> bool:
    if path.suffix == ".bin":  # PyTorch shares this suffix with plain data.
        return sniff.kind_of_head(files.head_or_nothing(path)) in (FileKind.PYTORCH, FileKind.ZIP)
    return path.suffix.lower() in _CODE_SUFFIXES


def other_files_note(given: Path, where: Location) -> str:
    """It is empty unless `given` is a folder or an archive that has such files."""
    is_archive = where.unpacked and where.unpacked.archive == given
    top = where.unpacked.folder if where.unpacked and is_archive else given
    below = files.files_below(top) if os.path.isdir(top) else {}
    if not (names := [p.relative_to(top).as_posix() for p in below if _can_hold_code(p)]):
        return ""
    return (
        f"Not scanned: {listed(names, 6)}. Loading a model does not open such files, "
        "but a pickle, script or library can run any code if you load it."
    )
