"""List the files in assets/ that a meta graph names."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from savedmodel_explorer.schema import messages

_ABSOLUTE_START = re.compile(r"[/\\]|[A-Za-z]:")
"""Matches the start of an absolute path: a slash, a backslash or a drive letter."""


class Asset(NamedTuple):
    """A file in assets/, with the tensor that is fed its path at load."""

    filename: str
    path: Path | None
    """The file, or None for a name that would lead out of the model and is never followed."""
    tensor_name: str


def _path_within(folder: Path, filename: str) -> Path | None:
    """Return a file's path in a folder, or None for a name that is invalid or leads outside."""
    climbs = ".." in re.split(r"[/\\]", filename)
    if climbs or _ABSOLUTE_START.match(filename) or "\0" in filename:
        return None
    # TensorFlow opens the name's UTF-8 bytes, whatever the locale is.
    return folder / os.fsdecode(filename.encode())


def read_assets(meta: "messages.MetaGraphDef", folder: Path) -> list[Asset]:
    """List the assets in stored order, since asset objects refer to them by position."""
    records = list(meta.asset_file_def)
    # TensorFlow 1 may leave that field empty, and pack the records in a collection instead.
    if not records and (collection := meta.collection_def.get("saved_model_assets")):
        for packed in collection.any_list.value:
            try:
                records.append(messages.AssetFileDef.FromString(packed.value))
            except DecodeError:
                # A damaged record names no file, and the others are still worth listing.
                # TensorFlow 1 has no asset objects, so nothing relies on the positions.
                continue
    return [
        Asset(
            record.filename,
            _path_within(folder / "assets", record.filename),
            record.tensor_info.name,
        )
        for record in records
    ]
