"""A Keras model may be several files. This module leads from any one of them to the whole."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from savedmodel_explorer.formats import files, sniff
from savedmodel_explorer.formats.sniff import FileKind
from savedmodel_explorer.locating.location import Location, ModelKind

_SHARD = re.compile(r"(?s)(.+)_[0-9]{5}\.weights\.h5")
_FOLDER_PART = re.compile(r"(config|metadata)\.json|model(_[0-9]{5})?\.weights\.(h5|json|npz)")
_WEIGHTS_ENDINGS = (".weights.h5", ".weights.json", "_weights.h5", "-weights.h5", ".h5", ".hdf5")
_ARCHITECTURE_WORD = re.compile(r"[-_.](architecture|arch|config|model|structure)$")


def _kind(path: Path) -> FileKind:
    return sniff.kind_of_head(files.head_or_nothing(path))


def unzipped_model(folder: Path, names: Collection[str]) -> Location | None:
    has_weights = any(name.startswith("model.weights.") for name in names)
    if "config.json" in names and has_weights:
        config = folder / "config.json"
        if _kind(config) == FileKind.ARCHITECTURE:
            return Location(ModelKind.KERAS, folder, config)
    return None


def _weights_beside(architecture: Path) -> Path | None:
    stems = dict.fromkeys([architecture.stem, _ARCHITECTURE_WORD.sub("", architecture.stem)])
    paths = (architecture.with_name(stem + end) for stem in stems for end in _WEIGHTS_ENDINGS)
    return next((path for path in paths if os.path.isfile(path)), None)


def keras_model(path: Path, kind: FileKind) -> Location | None:
    """`kind` is what the file's content is."""
    is_part = _FOLDER_PART.fullmatch(path.name)
    if is_part and (whole := unzipped_model(path.parent, files.names_in(path.parent))):
        return whole
    if kind == FileKind.ARCHITECTURE:
        return Location(ModelKind.KERAS, path, _weights_beside(path))
    if shard := _SHARD.fullmatch(path.name):
        shard_map = path.with_name(f"{shard[1]}.weights.json")
        if _kind(shard_map) == FileKind.SHARD_MAP:
            return Location(ModelKind.KERAS, shard_map)
    is_archive = kind == FileKind.ZIP and path.suffix in (".keras", ".h5", ".hdf5")
    is_keras = is_archive or kind in (FileKind.HDF5, FileKind.SHARD_MAP)
    return Location(ModelKind.KERAS, path) if is_keras else None
