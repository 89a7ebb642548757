"""Read the files that hold a Keras model's weights: HDF5, shards of it, or npz."""

import json
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from savedmodel_explorer.base import child_calls
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, files, sniff
from savedmodel_explorer.formats.keras.hdf5_child import DatasetFacts, list_hdf5
from savedmodel_explorer.formats.keras.hdf5_tensor import (
    CHILD_SECONDS,
    Decoded,
    Hdf5Tensor,
    byte_range_of,
    child_error,
    damaged_hdf5,
)
from savedmodel_explorer.formats.keras.keras_file import KerasFile
from savedmodel_explorer.formats.members import Member, file_member


def json_object(text: str | bytes, path: Path) -> dict[str, Any]:
    """Parse a configuration. Valid JSON that is no object gives {}, and invalid JSON raises."""
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = f"holds a configuration that is not valid JSON ({error})"
        raise ExplorerError("model-file-corrupt", path, cause, damage.COPY_AGAIN) from None
    return parsed if isinstance(parsed, dict) else {}


def _list_into(keras: KerasFile, members: list[Member], with_text: bool) -> None:
    try:
        question = list(map(byte_range_of, members)), with_text
        listings = child_calls.ask(list_hdf5, question, CHILD_SECONDS)
    except child_calls.ChildFailed as failure:
        raise child_error(members[0].shown, failure) from None
    # `read_hdf5` may list the same files again, and the second listing replaces the first.
    keras.tensors = []
    for member, listing in zip(members, listings, strict=True):
        for path, attributes in listing["groups"].items():
            # On Windows, Keras 2.13 to 2.15 joined the names of groups with backslashes.
            keras.has_backslashes = keras.has_backslashes or "\\" in path
            keras.groups.setdefault(path.replace("\\", "/"), {}).update(attributes)
        keras.links |= listing["links"]
        described: list[DatasetFacts] = listing["datasets"]
        # Values that are not stored plainly in one piece have no offset, and must be decoded.
        to_decode = [facts.key for facts in described if facts.offset is None and not facts.refusal]
        decoded = Decoded(member, to_decode)
        keras.tensors += [Hdf5Tensor(facts, member, decoded) for facts in described]
    # Errors come last, so that one damaged shard does not hide the weights of those after it.
    for member, listing in zip(members, listings, strict=True):
        if listing["error"]:
            if sniff.is_lfs_pointer(member.head(sniff.LFS_HEAD_BYTES)):
                raise damage.lfs_error(member.shown)
            raise damaged_hdf5(member.shown, listing["error"])


def read_hdf5(keras: KerasFile, members: list[Member]) -> None:
    """List HDF5 files into `keras`. After an error it holds what was readable."""
    try:
        _list_into(keras, members, with_text=True)
    except ExplorerError:
        # Text is stored apart, so the numbers may have survived what damaged it.
        with suppress(ExplorerError):
            _list_into(keras, members, with_text=False)
        raise


def shard_names(shard_map: Member) -> list[str]:
    """List the files that a shard map names, sorted and each once.

    The map gives each HDF5 group the name of one shard, or a list of names.
    """
    stored = json_object(shard_map.read(), shard_map.shown).get("weight_map")
    if not isinstance(stored, dict):
        return []
    names = []
    for shard_or_list in stored.values():
        if isinstance(shard_or_list, list):
            names.extend(shard_or_list)
        else:
            names.append(shard_or_list)
    return sorted({name for name in names if isinstance(name, str)})


def read_shards(keras: KerasFile, shard_map: Member) -> None:
    """List into `keras` the shards that a map names, and then raise if any is missing."""
    names = shard_names(shard_map)
    beside = keras.members
    if not names:
        cause = "lists no shards"
        raise ExplorerError("model-file-corrupt", shard_map.shown, cause, damage.COPY_AGAIN)
    # A map that was opened by itself has no members, so its shards are sought on disk.
    if not beside:
        folder = shard_map.path.parent
        present = set(names).intersection(files.names_in(folder))
        beside = {name: file_member(folder / name) for name in sorted(present)}
        keras.files += [member.path for member in beside.values()]
    if shards := [beside[name] for name in names if name in beside]:
        read_hdf5(keras, shards)
    if lost := [name for name in names if name not in beside]:
        cause = f"names {listed(lost, limit=3)}, which {'is' if len(lost) == 1 else 'are'} missing"
        fix = "Copy the map again together with all of its shards."
        raise ExplorerError("shard-missing", shard_map.shown, cause, fix)


def read_weights(keras: KerasFile, member: Member) -> None:
    """Fill `keras` from a shard map, an npz file or an HDF5 file, as the suffix says."""
    if member.shown.suffix == ".json":
        read_shards(keras, member)
    elif member.shown.suffix == ".npz":
        from savedmodel_explorer.formats.keras.npz import read_npz

        keras.tensors = read_npz(member)
        for tensor in keras.tensors:
            # The last of a relative path's parents is ".", which is no group.
            for group in PurePosixPath(tensor.key).parents[:-1]:
                keras.groups[str(group)] = {}
    else:
        read_hdf5(keras, [member])
