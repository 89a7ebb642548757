"""This module reads .keras archives, .h5 models and .weights.h5. Their code is never loaded."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from savedmodel_explorer import child_calls
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import archive, damage, files, sniff
from savedmodel_explorer.formats.keras.hdf5_listing import list_hdf5
from savedmodel_explorer.formats.keras.hdf5_tensor import DatasetFacts, Hdf5Tensor, damaged_hdf5
from savedmodel_explorer.formats.sniff import FileKind
from savedmodel_explorer.formats.tensor import Tensor

_LISTING_SECONDS = 600


@dataclass
class KerasFile:
    version: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    """The model's class_name and config; empty for a file of weights alone."""
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The attributes of each HDF5 group, by path."""
    tensors: list[Tensor] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Links, which are never followed."""
    problem: ExplorerError | None = None
    unpacked: archive.Unpacked | None = None


def _json_object(text: str | bytes, path: Path) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = f"holds a configuration that is not valid JSON ({error})"
        raise ExplorerError("model-file-corrupt", path, cause, damage.COPY_AGAIN) from None
    return parsed if isinstance(parsed, dict) else {}


def _list_into(found: KerasFile, path: Path, shown: Path, with_text: bool) -> None:
    try:
        listing = child_calls.ask(list_hdf5, (str(path), with_text), _LISTING_SECONDS)
    except child_calls.ChildFailed:
        raise damaged_hdf5(shown, "reading it hangs or crashes the HDF5 library") from None
    found.groups, found.skipped = listing["groups"] | found.groups, listing["links"]
    described = (DatasetFacts(*facts) for facts in listing["datasets"])
    found.tensors = [Hdf5Tensor(facts, path, shown, found.unpacked) for facts in described]
    if listing["error"]:
        code, cause, fix = listing["error"]
        raise ExplorerError(code, shown, cause, fix)


def _read_weights(found: KerasFile, path: Path, shown: Path) -> None:
    try:
        _list_into(found, path, shown, True)
    except ExplorerError:
        # Text is stored apart, so the numbers may have survived what damaged it.
        with suppress(ExplorerError):
            _list_into(found, path, shown, False)
        raise


def read_keras_file(path: Path) -> KerasFile:
    keras_file = KerasFile()
    try:
        if sniff.kind_of_file(path) == FileKind.ZIP:
            keras_file.unpacked = archive.unpack(path, FileKind.ZIP)
            _read_archive(keras_file, keras_file.unpacked.folder, path)
        else:
            _read_weights(keras_file, path, path)
            top = keras_file.groups[""]
            keras_file.version = str(top.get("keras_version", ""))
            keras_file.config = _json_object(str(top.get("model_config", "{}")), path)
            if keras_file.config and "training_config" in top:
                training = _json_object(str(top["training_config"]), path)
                keras_file.config["training_config"] = training
    except ExplorerError as error:
        if not keras_file.config and not keras_file.tensors:
            raise
        keras_file.problem = error.copy()
    return keras_file


def _read_archive(found: KerasFile, folder: Path, path: Path) -> None:
    for name in ("config.json", "model.weights.h5"):
        if not (folder / name).is_file():
            raise ExplorerError("model-file-corrupt", path, f"has no {name}", damage.COPY_AGAIN)
        if name == "config.json":
            found.config = _json_object(files.read_whole(folder / name), path)
    if (folder / "metadata.json").is_file():
        metadata = _json_object(files.read_whole(folder / "metadata.json"), path)
        found.version = str(metadata.get("keras_version", ""))
    _read_weights(found, folder / "model.weights.h5", path)
