"""Recognise the folders in which pretrained models are published, and name their files.

In the names here, "hub" alone means the Hugging Face Hub, and a "preset" is keras-hub's folder.
"""

import json
import re
from collections.abc import Collection
from enum import StrEnum
from pathlib import Path
from typing import Any

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, files, sniff
from savedmodel_explorer.formats.members import Member

CONFIG, METADATA = "config.json", "metadata.json"
HUB_WEIGHTS, HUB_INDEX = "tf_model.h5", "tf_model.h5.index.json"
HUB_SHARD = re.compile(r"tf_model-[0-9]{5}-of-[0-9]{5}\.h5")
TASK, TASK_WEIGHTS = "task.json", "task.weights.h5"
PRESET_CONFIGS = (
    TASK,
    "preprocessor.json",
    "tokenizer.json",
    "image_converter.json",
    "audio_converter.json",
)
"""In a preset, each of these is a Keras configuration."""
_HUB_SIDE_FILES = (
    CONFIG,
    "generation_config.json",
    "preprocessor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "vocab.txt",
    "merges.txt",
    "spiece.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
)
_PRESET_PART = re.compile(r"(config|metadata)\.json|model(_[0-9]{5})?\.weights\.(h5|json|npz)")
"""The name of a configuration or a weights file, in a preset or a plain Keras folder."""
_PRESET_VERSION_KEY = re.compile(rb'"keras_(hub|nlp|cv)_version"')
"""The key in metadata.json that marks a preset."""
_MOST_CONFIG_BYTES = 2**20
"""A longer config.json is cut here, and so counts as broken when a folder is recognised."""


class Publisher(StrEnum):
    """The library that wrote a folder, and that loads it."""

    TRANSFORMERS = "transformers"
    KERAS_HUB = "keras_hub"


def is_hub_weights(name: str) -> bool:
    """Say whether a name is that of transformers' weights, their index or a shard of them."""
    return name in (HUB_WEIGHTS, HUB_INDEX) or bool(HUB_SHARD.fullmatch(name))


def _is_unrelated_config(path: Path) -> bool:
    """Say whether a config.json is somebody's own settings. A broken one may be the model's."""
    try:
        return "model_type" not in json.loads(files.head_or_nothing(path, _MOST_CONFIG_BYTES))
    except (ValueError, TypeError, RecursionError):
        return False


def publisher_of(folder: Path, names: Collection[str]) -> Publisher | None:
    """Tell a Hugging Face folder and a keras-hub preset from any other folder."""
    if any(map(is_hub_weights, names)):
        is_sharded = HUB_WEIGHTS not in names
        # Only transformers names shards in this way, but anyone may write a tf_model.h5.
        if is_sharded or (CONFIG in names and not _is_unrelated_config(folder / CONFIG)):
            return Publisher.TRANSFORMERS
    metadata = files.head_or_nothing(folder / METADATA) if METADATA in names else b""
    return Publisher.KERAS_HUB if _PRESET_VERSION_KEY.search(metadata) else None


def adapter_in(names: Collection[str]) -> str:
    """Name a preset's LoRA adapter, or give "" unless there is exactly one."""
    adapters = [name for name in names if name.endswith(".lora.h5")]
    return adapters[0] if len(adapters) == 1 else ""


def own_names(publisher: Publisher | None, names: Collection[str]) -> list[str]:
    """Pick the files of a folder that belong to its model."""
    if publisher == Publisher.TRANSFORMERS:
        return [name for name in names if name in _HUB_SIDE_FILES or is_hub_weights(name)]
    extras = (*PRESET_CONFIGS, TASK_WEIGHTS, adapter_in(names)) if publisher else ()
    return [name for name in names if name in extras or _PRESET_PART.fullmatch(name)]


def read_json(member: Member) -> Any:
    """Parse a side file, or raise an error that names it."""
    data = member.read()
    if sniff.is_lfs_pointer(data[: sniff.LFS_HEAD_BYTES]):
        raise damage.lfs_error(member.shown)
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = f"is not valid JSON ({error})"
        raise ExplorerError("side-file-corrupt", member.shown, cause, damage.COPY_AGAIN) from None
