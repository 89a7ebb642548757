"""ModelCheckpoint writes files that differ only in their numbers. They make one training run."""

import re
from collections.abc import Iterable

from savedmodel_explorer.text import natural_key

_SUFFIXES = (".keras", ".h5", ".hdf5")
_NUMBER = re.compile(r"(?:[0-9]+(?:\.[0-9]+)?|(?<![a-z])(?:nan|inf)(?![a-z]))")
_SHARD = re.compile(r".*_[0-9]{5}\.weights\.h5")


def run_around(name: str, names: Iterable[str]) -> list[str]:
    """Return the run's numbered files in natural order, or [] if there is only one."""
    if not name.endswith(_SUFFIXES):
        return []
    pattern = _NUMBER.sub("#", name)
    names = list(names)
    if _SHARD.fullmatch(name) and any(other.endswith(".weights.json") for other in names):
        return []
    alike = [other for other in names if _NUMBER.sub("#", other) == pattern]
    return sorted(alike, key=natural_key) if len(alike) > 1 else []
