"""A download may hold code beside its models. No loader of theirs opens it, but a user might."""

from pathlib import Path

from savedmodel_explorer import jobs
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.pickles import holds_pickle

_CODE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".py", ".pyc", ".so", ".dll")


def files_with_code(folder: Path) -> list[str]:
    """Name the pickles, scripts and libraries in and below a folder."""
    return [
        path.relative_to(folder).as_posix()
        for path in jobs.each(files.files_below(folder))
        if path.suffix.lower() in _CODE_SUFFIXES or holds_pickle(path)
    ]
