"""This module reads a Keras model in any of its forms. Its code is never loaded."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Any

from savedmodel_explorer import child_calls
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, files, sniff
from savedmodel_explorer.formats.keras.hdf5_child import DatasetFacts, list_hdf5
from savedmodel_explorer.formats.keras.hdf5_tensor import (
    CHILD_SECONDS,
    Decoded,
    Hdf5Tensor,
    child_error,
    damaged_hdf5,
    place_of,
)
from savedmodel_explorer.formats.members import Member, file_member, folder_members, zip_members
from savedmodel_explorer.formats.sniff import FileKind
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.text import listed

CONFIG, METADATA = "config.json", "metadata.json"
WEIGHTS_NAMES = ("model.weights.h5", "model.weights.json", "model.weights.npz")
_OTHER_WRITERS = {
    "pandas_type": "a pandas store",
    "PYTABLES_FORMAT_VERSION": "a PyTables file",
    "_NCProperties": "a netCDF file",
    "MATLAB_class": "a MATLAB file",
}
_KERAS_ATTRIBUTE = re.compile(r"model_config|keras_version|nb_layers|layer_names[0-9]*")
_WEIGHT_KEY = re.compile(r"(^|/)(vars/|param_[0-9]+$)|kernel|bias|embeddings|:0$")


class KerasForm(StrEnum):
    ARCHIVE = "archive"
    FOLDER = "folder"
    HDF5 = "hdf5"
    SHARDS = "shards"
    ARCHITECTURE = "architecture"


@dataclass
class KerasFile:
    form: KerasForm
    files: list[Path]
    """These are on disk, and the first is the one that describes the model."""
    members: dict[str, Member] = field(default_factory=dict)
    """An archive and a folder have these."""
    version: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    """It holds the model's class_name and config, and is empty for weights alone."""
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The attributes of each HDF5 group are here, by path."""
    tensors: list[Tensor] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    """Links are never followed. Each has the file that it leads to, if that is another."""
    has_weights: bool = True
    has_backslashes: bool = False
    problem: ExplorerError | None = None

    @property
    def has_named_weights(self) -> bool:
        """This is the older layout, in which each weight has a name and not a number."""
        top = self.groups.get("", {})
        return "model_weights" in self.groups or "layer_names" in top or "layer_names0" in top

    @property
    def proper_name(self) -> str:
        """Keras picks its reader by the suffix. This is empty where the file's own one fits."""
        name = self.files[0].name if self.files else ""
        stem = re.sub(r"(\.weights)?\.(keras|h5|hdf5|zip)$", "", name)
        if self.form == KerasForm.ARCHIVE:
            return "" if name.endswith(".keras") else f"{stem}.keras"
        if self.form != KerasForm.HDF5 or not self.tensors:
            return ""
        if self.has_named_weights or self.config:
            fits = name.endswith((".h5", ".hdf5")) and not name.endswith(".weights.h5")
            return "" if fits else f"{stem}.h5"
        is_numbered = any(group.endswith("vars") for group in self.groups)
        return f"{stem}.weights.h5" if is_numbered and not name.endswith(".weights.h5") else ""


def _json_object(text: str | bytes, path: Path) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = f"holds a configuration that is not valid JSON ({error})"
        raise ExplorerError("model-file-corrupt", path, cause, damage.COPY_AGAIN) from None
    return parsed if isinstance(parsed, dict) else {}


def _list_into(keras: KerasFile, members: list[Member], with_text: bool) -> None:
    try:
        question = list(map(place_of, members)), with_text
        listings = child_calls.ask(list_hdf5, question, CHILD_SECONDS)
    except child_calls.ChildFailed as failure:
        raise child_error(members[0].shown, failure) from None
    keras.tensors = []
    for member, listing in zip(members, listings, strict=True):
        for path, attributes in listing["groups"].items():
            keras.has_backslashes = keras.has_backslashes or "\\" in path
            keras.groups.setdefault(path.replace("\\", "/"), {}).update(attributes)
        keras.links |= listing["links"]
        described = [DatasetFacts(*facts) for facts in listing["datasets"]]
        decoded = Decoded(member, [f.key for f in described if f.offset is None and not f.refusal])
        keras.tensors += [Hdf5Tensor(facts, member, decoded) for facts in described]
    for member, listing in zip(members, listings, strict=True):
        if listing["error"]:
            if sniff.is_lfs_pointer(member.head(64)):
                raise damage.lfs_error(member.shown)
            raise damaged_hdf5(member.shown, listing["error"])


def _read_hdf5(keras: KerasFile, members: list[Member]) -> None:
    try:
        _list_into(keras, members, True)
    except ExplorerError:
        # Text is stored apart, so the numbers may have survived what damaged it.
        with suppress(ExplorerError):
            _list_into(keras, members, False)
        raise


def shard_names(shard_map: Member) -> list[str]:
    """A group is in one shard, or in a list of them."""
    stored = _json_object(shard_map.read(), shard_map.shown).get("weight_map")
    places = stored.values() if isinstance(stored, dict) else ()
    names = (name for place in places for name in (place if isinstance(place, list) else [place]))
    return sorted({name for name in names if isinstance(name, str)})


def _read_shards(keras: KerasFile, shard_map: Member) -> None:
    names, beside = shard_names(shard_map), keras.members
    if not names:
        cause = "lists no shards"
        raise ExplorerError("model-file-corrupt", shard_map.shown, cause, damage.COPY_AGAIN)
    if not beside:
        folder = shard_map.path.parent
        present = set(names).intersection(files.names_in(folder))
        beside = {name: file_member(folder / name) for name in sorted(present)}
        keras.files += [member.path for member in beside.values()]
    if shards := [beside[name] for name in names if name in beside]:
        _read_hdf5(keras, shards)
    if lost := [name for name in names if name not in beside]:
        cause = f"names {listed(lost, 3)}, which {'is' if len(lost) == 1 else 'are'} missing"
        fix = "Copy the map again together with all of its shards."
        raise ExplorerError("shard-missing", shard_map.shown, cause, fix)


def _read_weights(keras: KerasFile, member: Member) -> None:
    if member.shown.suffix == ".json":
        _read_shards(keras, member)
    elif member.shown.suffix == ".npz":
        from savedmodel_explorer.formats.keras.npz import read_npz

        keras.tensors = read_npz(member)
        for tensor in keras.tensors:
            for group in PurePosixPath(tensor.key).parents[:-1]:
                keras.groups[str(group)] = {}
    else:
        _read_hdf5(keras, [member])


def _read_members(keras: KerasFile, path: Path) -> None:
    members = keras.members
    if CONFIG not in members:
        raise ExplorerError("model-file-corrupt", path, f"has no {CONFIG}", damage.COPY_AGAIN)
    keras.config = _json_object(members[CONFIG].read(), path)
    if METADATA in members:
        keras.version = str(_json_object(members[METADATA].read(), path).get("keras_version", ""))
    if not (name := next((name for name in WEIGHTS_NAMES if name in members), "")):
        cause = f"has no {WEIGHTS_NAMES[0]}"
        raise ExplorerError("model-file-corrupt", path, cause, damage.COPY_AGAIN)
    _read_weights(keras, members[name])


def _require_a_model(keras: KerasFile, path: Path) -> None:
    if any(map(_KERAS_ATTRIBUTE.fullmatch, keras.groups.get("", ()))):
        return
    attributes = {name for group in keras.groups.values() for name in group}
    writer = next((what for mark, what in _OTHER_WRITERS.items() if mark in attributes), "")
    keys = (*keras.links, *(tensor.key for tensor in keras.tensors))
    has_weights = "vars" in keras.groups or keras.has_named_weights
    if writer or not (has_weights or any(map(_WEIGHT_KEY.search, keys))):
        cause = f"is {writer or 'an HDF5 file of data'}, not a Keras model"
        fix = "Read it with pandas.read_hdf." if "pandas" in writer else "Read it with h5py."
        raise ExplorerError("other-format", path, cause, fix)


def _read_single(keras: KerasFile, path: Path) -> None:
    _read_hdf5(keras, [file_member(path)])
    top = keras.groups[""]
    keras.version = str(top.get("keras_version", ""))
    keras.config = _json_object(str(top.get("model_config", "{}")), path)
    if keras.config and "training_config" in top:
        keras.config["training_config"] = _json_object(str(top["training_config"]), path)


def _read_architecture(keras: KerasFile, path: Path, weights: Path | None) -> None:
    keras.config = _json_object(files.read_whole(path), path)
    keras.version = str(keras.config.get("keras_version", ""))
    keras.has_weights = weights is not None
    if weights:
        keras.files.append(weights)
        _read_weights(keras, file_member(weights))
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


def _folder_files(folder: Path) -> dict[Path, files.Stamp]:
    """A model on a hub shares its folder with other things."""
    names = files.names_in(folder)
    own = (n for n in names if n in (CONFIG, METADATA) or re.match(r"model(_[0-9]+)?\.weights", n))
    stamps = {folder / name: stamp for name in own if (stamp := files.stamp_of(folder / name))}
    return stamps | files.files_below(folder / "assets")


def read_keras_file(path: Path, weights: Path | None = None) -> KerasFile:
    """`weights` is the file that belongs with an architecture."""
    keras = KerasFile(_form_of(path), [path])
    try:
        match keras.form:
            case KerasForm.FOLDER:
                keras.members = folder_members(path, stamps := _folder_files(path))
                keras.files = list(stamps)
                _read_members(keras, path)
            case KerasForm.ARCHIVE:
                keras.members = zip_members(path)
                _read_members(keras, path)
            case KerasForm.SHARDS:
                _read_shards(keras, file_member(path))
            case KerasForm.ARCHITECTURE:
                _read_architecture(keras, path, weights)
            case KerasForm.HDF5:
                _read_single(keras, path)
    except ExplorerError as error:
        if not keras.config and not keras.tensors:
            raise
        keras.problem = error.copy()
    if keras.form == KerasForm.HDF5 and not keras.problem:
        _require_a_model(keras, path)
    return keras
