"""Lead from one Keras file to the rest of its model, or of its training run."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from savedmodel_explorer.base.text import natural_key
from savedmodel_explorer.formats import files, sniff
from savedmodel_explorer.formats.keras.pretrained import CONFIG, own_names, publisher_of
from savedmodel_explorer.formats.sniff import FileKind
from savedmodel_explorer.locating.location import Location, ModelKind

_SHARD = re.compile(r"(.+)_[0-9]{5}\.weights\.h5", re.DOTALL)
"""The name of a shard, such as model_00001.weights.h5. The group is its map's stem."""
_SUFFIXES = (".keras", ".h5", ".hdf5")
_NUMBER = re.compile(r"(?:[0-9]+(?:\.[0-9]+)?|(?<![a-z])(?:nan|inf)(?![a-z]))")
"""An epoch or a metric in a file's name: an integer, a decimal, or the word nan or inf."""
_WEIGHTS_ENDINGS = (".weights.h5", ".weights.json", "_weights.h5", "-weights.h5", ".h5", ".hdf5")
_ARCHITECTURE_WORD = re.compile(r"[-_.](architecture|arch|config|model|structure)$")
"""A last word that an architecture's name has and its weights' name lacks, as in net_arch.json."""
_MOST_LEVELS_BELOW_ASSETS = 4
"""A bound with room to spare, so that an unrelated assets/ far above a file is not taken."""


def _kind_of(path: Path) -> FileKind:
    return sniff.kind_of_head(files.head_or_nothing(path))


def _folder_around(path: Path) -> Location | None:
    """Return the model that is a folder, and of which this file is a part, if there is one."""
    # A preset keeps its tokenizer's files two levels down, in assets/.
    near_parents = path.parents[:_MOST_LEVELS_BELOW_ASSETS]
    assets = next((parent for parent in near_parents if parent.name == "assets"), None)
    folder = (assets or path).parent
    # `own_names` picks no file with another ending, so this only saves listing the folder.
    if not assets and not path.name.endswith((".json", ".h5", ".npz", ".txt", ".model")):
        return None
    names = files.names_in(folder)
    publisher = publisher_of(folder, names)
    if not assets and path.name not in own_names(publisher, names):
        return None
    # A folder with no publisher counts if it holds what a .keras archive does.
    has_weights = any(name.startswith("model.weights.") for name in names)
    if publisher or (has_weights and _kind_of(folder / CONFIG) == FileKind.ARCHITECTURE):
        return Location(ModelKind.KERAS, folder, file=folder / CONFIG)
    return None


def _weights_beside(architecture: Path) -> Path | None:
    stems = dict.fromkeys([architecture.stem, _ARCHITECTURE_WORD.sub("", architecture.stem)])
    for stem in stems:
        for ending in _WEIGHTS_ENDINGS:
            path = architecture.with_name(stem + ending)
            if os.path.isfile(path):
                return path
    return None


def keras_model(path: Path, kind: FileKind) -> Location | None:
    """Return the Keras model that a file is or belongs to, if any.

    `kind` is what the file's content is.
    """
    if whole := _folder_around(path):
        return whole
    if kind == FileKind.ARCHITECTURE:
        return Location(ModelKind.KERAS, path, file=_weights_beside(path))
    if shard := _SHARD.fullmatch(path.name):
        shard_map = path.with_name(f"{shard[1]}.weights.json")
        if _kind_of(shard_map) == FileKind.SHARD_MAP:
            return Location(ModelKind.KERAS, shard_map)
    is_archive = kind == FileKind.ZIP and path.suffix in _SUFFIXES
    is_keras = is_archive or kind in (FileKind.HDF5, FileKind.SHARD_MAP)
    return Location(ModelKind.KERAS, path) if is_keras else None


def run_around(name: str, names: Collection[str]) -> list[str]:
    """Return the run's numbered files in natural order, or [] if there is only one.

    ModelCheckpoint writes files whose names differ only in their numbers.
    """
    if not name.endswith(_SUFFIXES):
        return []
    # The shards of one model are numbered too, but they have a map beside them.
    if _SHARD.fullmatch(name) and any(other.endswith(".weights.json") for other in names):
        return []
    pattern = _NUMBER.sub("#", name)
    alike = [other for other in names if _NUMBER.sub("#", other) == pattern]
    return sorted(alike, key=natural_key) if len(alike) > 1 else []
