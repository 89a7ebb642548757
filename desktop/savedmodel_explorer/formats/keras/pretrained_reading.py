"""Read a Hugging Face folder or a keras-hub preset as one model, with whatever is readable."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from savedmodel_explorer.base.text import natural_key
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage
from savedmodel_explorer.formats.keras.keras_file import WEIGHTS_NAMES, KerasFile
from savedmodel_explorer.formats.keras.pretrained import (
    CONFIG,
    HUB_INDEX,
    HUB_SHARD,
    HUB_WEIGHTS,
    METADATA,
    TASK,
    TASK_WEIGHTS,
    adapter_in,
    read_json,
)
from savedmodel_explorer.formats.keras.weight_files import read_hdf5, read_shards, read_weights


def _missing_error(path: Path) -> ExplorerError:
    return ExplorerError("model-file-missing", path, "is missing", damage.COPY_AGAIN)


def _read_description(keras: KerasFile, path: Path) -> dict[str, Any]:
    """Read a file that describes the model. The weights still open if it is lost or broken."""
    try:
        if path.name not in keras.members:
            raise _missing_error(path)
        parsed = read_json(keras.members[path.name])
    except ExplorerError as error:
        # The first problem is kept, as a copy, since a raised error holds on to its frames.
        keras.card_problem = keras.card_problem or error.copy()
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _group_as_one_file(keras: KerasFile) -> None:
    """Give sharded weights the groups that a single file has. Shards list no layers."""
    # A weight that two shards hold counts once. The names stand in for the lost order of layers.
    by_key = {tensor.key: tensor for tensor in keras.tensors}
    keras.tensors = [by_key[key] for key in sorted(by_key, key=natural_key)]
    layers: dict[str, list[str]] = {}
    for tensor in keras.tensors:
        layer, _, name = tensor.key.partition("/")
        if name:  # A dataset in the top group belongs to no layer.
            layers.setdefault(layer, []).append(name)
    keras.groups = {layer: {"weight_names": names} for layer, names in layers.items()}
    keras.groups[""] = {"layer_names": list(layers)}


def _require_indexed_weights(keras: KerasFile) -> None:
    """Raise if the index names a weight that no shard holds."""
    index = keras.members[HUB_INDEX]
    stored = {tensor.key for tensor in keras.tensors}
    for name, shard in read_json(index)["weight_map"].items():
        # The index has each name with the model's scope, and a shard has it without.
        _, _, unscoped = name.partition("/")
        if name not in stored and unscoped not in stored:
            cause = f"says that {shard} holds {name}, and it does not"
            fix = "Take the index and all its shards from one save."
            raise ExplorerError("variables-mismatch", index.shown, cause, fix)


def read_hub_folder(keras: KerasFile, folder: Path) -> None:
    """Fill `keras` from a transformers folder: its config.json, and its weights or shards."""
    keras.card = _read_description(keras, folder / CONFIG)
    members = keras.members
    if HUB_WEIGHTS in members:
        read_hdf5(keras, [members[HUB_WEIGHTS]])
        keras.version = str(keras.groups[""].get("keras_version", ""))
        return
    try:
        if HUB_INDEX not in members:
            raise _missing_error(folder / HUB_INDEX)
        read_shards(keras, members[HUB_INDEX])
        _require_indexed_weights(keras)
    except ExplorerError:
        # Each shard names its own weights, so they open without the index too.
        # The error is still raised, and the caller notes it as the model's problem.
        shards = [member for name, member in members.items() if HUB_SHARD.fullmatch(name)]
        if shards and not keras.tensors:
            with suppress(ExplorerError):
                read_hdf5(keras, shards)
        raise
    finally:
        _group_as_one_file(keras)


def _add_weights(keras: KerasFile, name: str, prefix: str) -> None:
    """Add a second file's weights. The prefix keeps a task's paths apart from the backbone's.

    An adapter takes none, since its weights belong to the backbone's layers. The optimizer takes
    none, since it is recognised only at the top of the tree.
    """
    part = KerasFile(keras.form, [])
    try:
        read_hdf5(part, [keras.members[name]])
    finally:
        # After an error, `part` still holds the weights that were readable.
        for tensor in part.tensors:
            if not tensor.key.startswith("optimizer/"):
                tensor.key = prefix + tensor.key
        for path, attributes in part.groups.items():
            top_group, _, _ = path.partition("/")
            moved = path if top_group == "optimizer" else prefix + path
            # The top group's path is "", which leaves the prefix with its closing slash.
            keras.groups.setdefault(moved.rstrip("/"), attributes)
        keras.tensors += part.tensors
        keras.links |= {prefix + path: target for path, target in part.links.items()}


def read_preset(keras: KerasFile, folder: Path) -> None:
    """Fill `keras` from a keras-hub preset: the backbone, any task, and any LoRA adapter."""
    members = keras.members
    keras.config = _read_description(keras, folder / CONFIG)
    keras.version = str(_read_description(keras, folder / METADATA).get("keras_version", ""))
    keras.card = _read_description(keras, folder / TASK) if TASK in members else {}
    name = next((name for name in WEIGHTS_NAMES if name in members), "")
    if not name:
        raise _missing_error(folder / WEIGHTS_NAMES[0])
    read_weights(keras, members[name])
    if TASK_WEIGHTS in members:
        _add_weights(keras, TASK_WEIGHTS, "task/")
    if adapter := adapter_in(members):
        _add_weights(keras, adapter, "")
