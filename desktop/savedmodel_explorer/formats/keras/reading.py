"""Read a Keras model in any of its forms. Its code is never loaded."""

import os
import re
from pathlib import Path

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, files, sniff
from savedmodel_explorer.formats.keras.keras_file import WEIGHTS_NAMES, KerasFile, KerasForm
from savedmodel_explorer.formats.keras.pretrained import (
    CONFIG,
    METADATA,
    Publisher,
    own_names,
    publisher_of,
)
from savedmodel_explorer.formats.keras.pretrained_reading import read_hub_folder, read_preset
from savedmodel_explorer.formats.keras.weight_files import (
    json_object,
    read_hdf5,
    read_shards,
    read_weights,
)
from savedmodel_explorer.formats.members import file_member, folder_members, zip_members
from savedmodel_explorer.formats.sniff import FileKind

_OTHER_WRITERS = {
    "pandas_type": "a pandas store",
    "PYTABLES_FORMAT_VERSION": "a PyTables file",
    "_NCProperties": "a netCDF file",
    "MATLAB_class": "a MATLAB file",
}
"""The attributes by which other programs mark their HDF5 files, with what each file then is."""
_KERAS_ATTRIBUTE = re.compile(r"model_config|keras_version|nb_layers|layer_names[0-9]*")
"""The name of an attribute that Keras puts on the top group."""
_WEIGHT_KEY = re.compile(r"(^|/)(vars/|param_[0-9]+$)|kernel|bias|embeddings|:0$")
"""A sign that a dataset is a weight, as in vars/0, param_0, dense/kernel or gamma:0."""


def _read_members(keras: KerasFile, path: Path) -> None:
    members = keras.members
    if CONFIG not in members:
        raise ExplorerError("model-file-corrupt", path, f"has no {CONFIG}", damage.COPY_AGAIN)
    keras.config = json_object(members[CONFIG].read(), path)
    if METADATA in members:
        keras.version = str(json_object(members[METADATA].read(), path).get("keras_version", ""))
    name = next((name for name in WEIGHTS_NAMES if name in members), "")
    if not name:
        cause = f"has no {WEIGHTS_NAMES[0]}"
        raise ExplorerError("model-file-corrupt", path, cause, damage.COPY_AGAIN)
    read_weights(keras, members[name])


def _require_a_model(keras: KerasFile, path: Path) -> None:
    """Raise if an HDF5 file holds other data than a Keras model or its weights."""
    if any(map(_KERAS_ATTRIBUTE.fullmatch, keras.groups.get("", ()))):
        return
    attributes = {name for group in keras.groups.values() for name in group}
    writer = next((what for mark, what in _OTHER_WRITERS.items() if mark in attributes), "")
    keys = (*keras.links, *(tensor.key for tensor in keras.tensors))
    # A model without weights has no keys to go by, but may still have the groups of Keras.
    has_keras_groups = "vars" in keras.groups or keras.has_named_weights
    if writer or not (has_keras_groups or any(map(_WEIGHT_KEY.search, keys))):
        cause = f"is {writer or 'an HDF5 file of data'}, not a Keras model"
        fix = "Read it with pandas.read_hdf." if "pandas" in writer else "Read it with h5py."
        raise ExplorerError("other-format", path, cause, fix)


def _read_single_hdf5(keras: KerasFile, path: Path) -> None:
    read_hdf5(keras, [file_member(path)])
    top = keras.groups[""]
    keras.version = str(top.get("keras_version", ""))
    keras.config = json_object(str(top.get("model_config", "{}")), path)
    if keras.config and "training_config" in top:
        keras.config["training_config"] = json_object(str(top["training_config"]), path)


def _read_architecture(keras: KerasFile, path: Path, weights: Path | None) -> None:
    keras.config = json_object(files.read_whole(path), path)
    keras.version = str(keras.config.get("keras_version", ""))
    keras.has_weights = weights is not None
    if weights:
        keras.files.append(weights)
        read_weights(keras, file_member(weights))
        keras.version = keras.version or str(keras.groups[""].get("keras_version", ""))


def _form_of(path: Path) -> KerasForm:
    if os.path.isdir(path):
        return KerasForm.FOLDER
    forms = {
        FileKind.ZIP: KerasForm.ARCHIVE,
        FileKind.SHARD_MAP: KerasForm.SHARDS,
        FileKind.ARCHITECTURE: KerasForm.ARCHITECTURE,
    }
    return forms.get(sniff.kind_of_file(path), KerasForm.HDF5)


def _read_folder(keras: KerasFile, folder: Path) -> None:
    """Read the files of a folder that belong to its model. On a hub, others lie there too."""
    names = files.names_in(folder)
    keras.publisher = publisher_of(folder, names)
    own = own_names(keras.publisher, names)
    stamps = {folder / name: stamp for name in own if (stamp := files.stamp_of(folder / name))}
    stamps |= files.files_below(folder / "assets")
    keras.members = folder_members(folder, stamps)
    keras.files = list(stamps)
    if keras.publisher is None:
        _read_members(keras, folder)
        return
    visible = [name for name in names if not name.startswith(".")]
    keras.strangers = [name for name in visible if name not in (*own, "assets")]
    if keras.publisher == Publisher.TRANSFORMERS:
        read_hub_folder(keras, folder)
    else:
        read_preset(keras, folder)


def read_keras_file(path: Path, weights: Path | None = None) -> KerasFile:
    """Read a Keras model, and note any damage in `problem` if some of it was readable.

    `weights` is the file that belongs with an architecture.
    """
    keras = KerasFile(_form_of(path), [path])
    try:
        match keras.form:
            case KerasForm.FOLDER:
                _read_folder(keras, path)
            case KerasForm.ARCHIVE:
                keras.members = zip_members(path)
                _read_members(keras, path)
            case KerasForm.SHARDS:
                read_shards(keras, file_member(path))
            case KerasForm.ARCHITECTURE:
                _read_architecture(keras, path, weights)
            case KerasForm.HDF5:
                _read_single_hdf5(keras, path)
    except ExplorerError as error:
        if not (keras.config or keras.tensors or keras.card):
            raise
        keras.problem = error.copy()
    if keras.form == KerasForm.HDF5 and not keras.problem:
        _require_a_model(keras, path)
    return keras
