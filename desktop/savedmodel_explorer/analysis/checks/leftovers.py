"""Find what earlier or interrupted saves have left in the folder."""

import re
from collections.abc import Iterator
from pathlib import Path

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Finding, NotRun
from savedmodel_explorer.base.text import counted, listed, size_text
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.checkpoint.bundle import Bundle
from savedmodel_explorer.locating.checkpoint_folder import SHARD_NAME
from savedmodel_explorer.locating.folder_search import GRAPH_FILES
from savedmodel_explorer.model.assets import read_assets
from savedmodel_explorer.model.document import Document

_TEMPORARY_FILE = re.compile(r".*\.(tempstate[0-9]+|tmp[0-9a-f]{32})")
_FOLDER_KEEPERS = (".gitkeep", ".keep", ".gitignore", ".gitattributes")
_TEMPORARY_FOLDER = re.compile(r".+_temp(_[0-9a-f]+)?")


def _describe_files(paths: list[Path]) -> str:
    size = sum(stamp.size for stamp in map(files.stamp_of, paths) if stamp)
    return f"{listed((path.name for path in paths), 3)} ({size_text(size)})"


def stale_shards(context: Context) -> Iterator[Finding]:
    """Report data files that have the checkpoint's prefix and that its index does not use."""
    bundle = context.document.tensors
    if not isinstance(bundle, Bundle):
        context.require_index()
        return
    in_use = set(bundle.files)
    stale = [
        path
        for path in (bundle.index.parent / name for name in files.names_in(bundle.index.parent))
        if (shard := SHARD_NAME.fullmatch(path.name)) and shard[1] == bundle.prefix.name
        if path not in in_use
    ]
    if stale:
        message = f"Left by an earlier save and never read: {_describe_files(stale)}."
        yield Finding(
            Code.STALE_SHARD, message, context.about_files(stale), "", context.removal(stale)
        )


def unused_assets(document: Document) -> list[Path]:
    """List the files in assets/ that no meta graph names."""
    folder = document.location.path
    named = {
        asset.path for meta in document.model.meta_graphs for asset in read_assets(meta, folder)
    }
    return [
        path
        for path in document.files
        if path.name not in _FOLDER_KEEPERS
        if path.is_relative_to(folder / "assets") and named.isdisjoint([path, *path.parents])
    ]


def stale_assets(context: Context) -> Iterator[Finding]:
    """Report unused assets, unless a custom op may read them."""
    if not context.sound_graph():
        return
    if stale := unused_assets(context.document):
        if context.report.has(Code.CUSTOM_OP):
            raise NotRun("a custom op may read assets that the graph does not name")
        message = f"In assets/ but not named by the graph: {_describe_files(stale)}."
        yield Finding(
            Code.STALE_ASSET, message, context.about_files(stale), "", context.removal(stale)
        )


def temporary_files(context: Context) -> Iterator[Finding]:
    """Report the files and folders that an interrupted save has left."""
    document, folder = context.document, context.document.location.folder
    leftovers = []
    positions = [folder, folder / "variables"] if document.owns_its_folder else [folder]
    for position in positions:
        for path in (position / name for name in files.names_in(position)):
            saving = _TEMPORARY_FOLDER.fullmatch(path.name) and (
                position != folder or any(name.startswith("part-") for name in files.names_in(path))
            )
            if saving or _TEMPORARY_FILE.fullmatch(path.name):
                leftovers.append(path)
    if leftovers:
        message = f"A save was interrupted and left {listed((path.name for path in leftovers), 3)}."
        yield Finding(
            Code.TEMP_LEFTOVER,
            message,
            context.about_files(leftovers),
            "",
            context.removal(leftovers),
        )


def other_formats(context: Context) -> Iterator[Finding]:
    """Report Keras files, or a second graph file, inside an export."""
    document = context.document
    others = [
        path
        for path in document.files
        if path.parent.name not in ("assets", "assets.extra") and path != document.graph_file
        if path.suffix in (".h5", ".hdf5", ".keras")
        or (path.name in GRAPH_FILES and path.parent == document.location.path)
    ]
    if others:
        message = f"The export also holds {counted(len(others), 'other model file')}: "
        yield Finding(
            Code.MIXED_FORMATS, f"{message}{_describe_files(others)}.", context.about_files(others)
        )
