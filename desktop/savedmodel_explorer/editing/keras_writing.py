"""Write the edited copy of an .h5 or .keras file."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from savedmodel_explorer.editing.draft import Draft
from savedmodel_explorer.formats.keras.keras_file import WEIGHTS_NAMES, KerasFile, KerasForm
from savedmodel_explorer.formats.keras.pretrained import CONFIG
from savedmodel_explorer.formats.members import Member, file_member

_HDF5_CONFIGS = ("model_config", "training_config")
_HDF5_WEIGHTS = WEIGHTS_NAMES[0]
"""The member of an archive that holds all its weights as one HDF5 file."""
_ZIP64_FROM_BYTES = 2**30
"""The size from which a member is written as ZIP64, well before a plain entry overflows."""


def _replace_backslashes(file: Any) -> None:
    """Move each item of an open HDF5 file to the path that has slashes for its backslashes."""
    import h5py

    names: list[str] = []
    file.visit(names.append)
    # Only datasets and empty groups are moved. The groups around them are made anew.
    leaves = (name for name in names if isinstance(file[name], h5py.Dataset) or not len(file[name]))
    misnamed_leaves = [name for name in leaves if "\\" in name]
    for name in misnamed_leaves:
        mended = name.replace("\\", "/")
        # HDF5 cannot move an item to a path that is taken, so what is there already stays.
        if mended not in file:
            file.require_group(mended.rpartition("/")[0])
            file.move(name, mended)
    leftovers = [name for name in names if "\\" in name.rpartition("/")[2]]
    # The longest go first, so that an item is removed before the group around it.
    for name in sorted(leftovers, key=len, reverse=True):
        file.pop(name, None)


def _mend_hdf5(path: Path, config: dict[str, Any] | None, mends_names: bool) -> None:
    """Store a new configuration in an HDF5 file if one is given, and mend its names if asked."""
    import h5py

    # Through a Python file, a full disk is an OSError, and not a failure inside the library.
    with path.open("rb+") as stream, h5py.File(stream, "r+") as file:
        if config is not None:
            # The reader merges the two stored configurations into one, so they are parted again.
            model = {key: value for key, value in config.items() if key != "training_config"}
            training = config.get("training_config")
            for name, value in zip(_HDF5_CONFIGS, (model, training), strict=True):
                if value is not None:
                    file.attrs[name] = json.dumps(value)
        if mends_names:
            _replace_backslashes(file)


def _path_after_moves(name: str, moves: Mapping[str, str | None]) -> str | None:
    """Return the path that something has once the innermost listed group around it has moved.

    Return None if that group is left out.
    """
    steps = name.split("/")
    for depth in range(len(steps), 0, -1):
        group = "/".join(steps[:depth])
        if group in moves:
            new_group = moves[group]
            if new_group is None:
                return None
            return "/".join([new_group, *steps[depth:]])
    return name


def _move_groups(path: Path, draft: Draft) -> None:
    """Move and drop groups as the draft says.

    The file is written anew, since HDF5 does not give back the room of what is deleted.
    """
    import h5py

    fresh = path.with_name("moved.part")
    with h5py.File(path) as source, fresh.open("xb+") as stream, h5py.File(stream, "w") as target:
        # Groups move only in a cut, and the training configuration was for the old outputs.
        target.attrs.update(
            {key: value for key, value in source.attrs.items() if key != "training_config"}
        )

        def copy_item(name: str, item: Any) -> None:
            if new_name := _path_after_moves(name, draft.moved_groups):
                if isinstance(item, h5py.Dataset):
                    made = target.create_dataset(new_name, data=item[()], dtype=item.dtype)
                else:
                    made = target.require_group(new_name)
                made.attrs.update(item.attrs)

        source.visititems(copy_item)
        if draft.layer_order is not None:
            weights = target["model_weights"]
            # Keras splits a long list into layer_names0, layer_names1 and so on.
            for key in [key for key in weights.attrs if key.startswith("layer_names")]:
                del weights.attrs[key]
            # A Sequential model's configuration lists an input layer, which has no group.
            weights.attrs["layer_names"] = [name for name in draft.layer_order if name in weights]
    fresh.replace(path)


def _copy_member(member: Member, path: Path) -> None:
    with path.open("xb") as stream:
        stream.writelines(member.blocks())


def _member_name(name: str, draft: Draft) -> str | None:
    """Return an archive member's name in the copy, or None if it is left out.

    A layer's assets lie under the same path as its weights, and so move with them.
    """
    if not name.startswith("assets/"):
        return name
    moved = _path_after_moves(name.removeprefix("assets/"), draft.moved_groups)
    return f"assets/{moved}" if moved else None


def write_keras_file(draft: Draft, file: KerasFile, path: Path) -> None:
    """Write the edited .h5 or .keras file to a path that does not exist yet."""
    if file.form == KerasForm.HDF5:
        _copy_member(file_member(file.files[0]), path)
        if draft.changed_config or draft.mends_names:
            _mend_hdf5(path, draft.changed_config, draft.mends_names)
        if draft.moved_groups:
            _move_groups(path, draft)
        return
    with zipfile.ZipFile(path, "x") as archive:
        for name, member in file.members.items():
            if name == CONFIG and draft.changed_config:
                archive.writestr(name, json.dumps(draft.changed_config))
            elif name == _HDF5_WEIGHTS and (draft.mends_names or draft.moved_groups):
                scratch = path.with_name("weights.part")
                _copy_member(member, scratch)
                _mend_hdf5(scratch, None, draft.mends_names)
                if draft.moved_groups:
                    _move_groups(scratch, draft)
                archive.write(scratch, name)
                scratch.unlink()
            elif kept := _member_name(name, draft):
                with archive.open(
                    kept, "w", force_zip64=member.size >= _ZIP64_FROM_BYTES
                ) as stream:
                    stream.writelines(member.blocks())


def fitting_name(file: KerasFile, out: Path) -> Path:
    """Return `out` with the suffix that fits the file's content, by which Keras picks a reader."""
    file_at_out = replace(file, files=[out])
    proper = file_at_out.proper_name
    return out.with_name(proper) if proper else out
