"""This module mends a Keras file: its arguments, the names of its weights, and its suffix."""

import copy
import json
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from savedmodel_explorer.analysis.keras_releases.objections import Judge, can_drop_arguments
from savedmodel_explorer.editing.draft import Draft
from savedmodel_explorer.formats.keras.keras_file import WEIGHTS_NAMES, KerasFile, KerasForm
from savedmodel_explorer.formats.keras.pretrained import CONFIG
from savedmodel_explorer.formats.members import Member, file_member
from savedmodel_explorer.schema.keras_table import newest_keras
from savedmodel_explorer.text import listed

_HDF5_CONFIGS = ("model_config", "training_config")


def drop_spare_arguments(draft: Draft) -> str:
    """The text is empty where there are none."""
    if not (file := draft.document.keras_file) or not can_drop_arguments(file):
        return ""
    is_legacy = file.form == KerasForm.HDF5
    config, dropped = copy.deepcopy(draft.changed_config or file.config), set()
    for entry, argument in Judge(newest_keras(3), is_legacy).spare_arguments(config):
        del entry["config"][argument]
        dropped.add(f"{entry['class_name']}.{argument}")
    if not dropped:
        return ""
    draft.changed_config = config
    return f"Left out, as Keras 3 refuses them and they do nothing: {listed(sorted(dropped))}."


def _mend_hdf5(path: Path, config: dict[str, Any] | None, mends_names: bool) -> None:
    import h5py

    # Through a Python file, a full disk is an OSError, and not a failure inside the library.
    with path.open("rb+") as stream, h5py.File(stream, "r+") as file:
        if config is not None:
            model = {key: value for key, value in config.items() if key != "training_config"}
            for name, value in zip(
                _HDF5_CONFIGS, (model, config.get("training_config")), strict=True
            ):
                if value is not None:
                    file.attrs[name] = json.dumps(value)
        names: list[str] = []
        if mends_names:
            file.visit(names.append)
        leaves = (
            name for name in names if isinstance(file[name], h5py.Dataset) or not len(file[name])
        )
        for name in [name for name in leaves if "\\" in name]:
            if (mended := name.replace("\\", "/")) not in file:
                file.require_group(mended.rpartition("/")[0])
                file.move(name, mended)
        for name in sorted(
            (n for n in names if "\\" in n.rpartition("/")[2]), key=len, reverse=True
        ):
            file.pop(name, None)


def _copy_member(member: Member, path: Path) -> None:
    with path.open("xb") as stream:
        stream.writelines(member.blocks())


def write_keras_file(draft: Draft, file: KerasFile, path: Path) -> None:
    if file.form == KerasForm.HDF5:
        _copy_member(file_member(file.files[0]), path)
        if draft.changed_config or draft.mends_names:
            _mend_hdf5(path, draft.changed_config, draft.mends_names)
        return
    with zipfile.ZipFile(path, "x") as archive:
        for name, member in file.members.items():
            if name == CONFIG and draft.changed_config:
                archive.writestr(name, json.dumps(draft.changed_config))
            elif name == WEIGHTS_NAMES[0] and draft.mends_names:
                _copy_member(member, scratch := path.with_name("weights.part"))
                _mend_hdf5(scratch, None, True)
                archive.write(scratch, name)
                scratch.unlink()
            else:
                with archive.open(name, "w", force_zip64=member.size >= 2**30) as stream:
                    stream.writelines(member.blocks())


def fitting_name(file: KerasFile, out: Path) -> Path:
    """Keras picks its reader by the suffix, so the copy gets the one that fits."""
    proper = replace(file, files=[out]).proper_name
    return out.with_name(proper) if proper else out
