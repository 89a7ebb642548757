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
"""Matches a file that TensorFlow renames once it is whole, such as ckpt.index.tempstate123."""
_TEMPORARY_FOLDER = re.compile(r".+_temp(_[0-9a-f]+)?")
"""Matches a folder that holds the shards until they are merged, such as variables_temp."""
_FOLDER_KEEPERS = (".gitkeep", ".keep", ".gitignore", ".gitattributes")
"""The files that people add so that Git keeps an empty folder."""


def _describe_files(paths: list[Path]) -> str:
    size = sum(stamp.size for stamp in map(files.stamp_of, paths) if stamp)
    return f"{listed((path.name for path in paths), 3)} ({size_text(size)})"


def _advise_removal(context: Context, code: Code, message: str, paths: list[Path]) -> Finding:
    """Make a finding about some files, with the shell line that removes them."""
    return Finding(code, message, context.about_files(paths), command=context.removal(paths))


def _is_shard_of(path: Path, bundle: Bundle) -> bool:
    shard = SHARD_NAME.fullmatch(path.name)
    if not shard:
        return False
    prefix, _number, _count = shard.groups()
    return bundle.prefix.name == prefix


def stale_shards(context: Context) -> Iterator[Finding]:
    """Report data files that have the checkpoint's prefix and that its index does not use."""
    bundle = context.document.tensors
    if not isinstance(bundle, Bundle):
        # Another format has no such shards, but a damaged index means that the check is not run.
        context.require_index()
        return
    in_use = set(bundle.files)
    folder = bundle.index.parent
    neighbours = [folder / name for name in files.names_in(folder)]
    stale = [path for path in neighbours if _is_shard_of(path, bundle) and path not in in_use]
    if stale:
        message = f"Left by an earlier save and never read: {_describe_files(stale)}."
        yield _advise_removal(context, Code.STALE_SHARD, message, stale)


def unused_assets(document: Document) -> list[Path]:
    """List the files in assets/ that no meta graph names."""
    folder = document.location.path
    named = {
        asset.path for meta in document.model.meta_graphs for asset in read_assets(meta, folder)
    }
    unused = []
    for path in document.files:
        if path.name in _FOLDER_KEEPERS or not path.is_relative_to(folder / "assets"):
            continue
        # An asset may be a whole folder, and then all the files in it are used.
        if named.isdisjoint([path, *path.parents]):
            unused.append(path)
    return unused


def stale_assets(context: Context) -> Iterator[Finding]:
    """Report unused assets, unless a custom op may read them."""
    if not context.sound_graph():
        return
    if stale := unused_assets(context.document):
        if context.report.has(Code.CUSTOM_OP):
            raise NotRun("a custom op may read assets that the graph does not name")
        message = f"In assets/ but not named by the graph: {_describe_files(stale)}."
        yield _advise_removal(context, Code.STALE_ASSET, message, stale)


def _is_temporary(path: Path, model_folder: Path) -> bool:
    if _TEMPORARY_FILE.fullmatch(path.name):
        return True
    if not _TEMPORARY_FOLDER.fullmatch(path.name):
        return False
    is_in_variables = path.parent != model_folder
    if is_in_variables:
        return True
    # Outside variables/, a folder of such a name may be the user's own, so it must hold shards.
    return any(name.startswith("part-") for name in files.names_in(path))


def temporary_files(context: Context) -> Iterator[Finding]:
    """Report the files and folders that an interrupted save has left."""
    document, folder = context.document, context.document.location.folder
    leftovers: list[Path] = []
    searched = [folder, folder / "variables"] if document.owns_its_folder else [folder]
    for parent in searched:
        paths = [parent / name for name in files.names_in(parent)]
        leftovers += [path for path in paths if _is_temporary(path, folder)]
    if leftovers:
        message = f"A save was interrupted and left {listed((path.name for path in leftovers), 3)}."
        yield _advise_removal(context, Code.TEMP_LEFTOVER, message, leftovers)


def _is_other_model_file(path: Path, document: Document) -> bool:
    folder = document.location.path
    is_asset = any(path.is_relative_to(folder / name) for name in ("assets", "assets.extra"))
    if is_asset or path == document.graph_file:
        return False
    is_keras_file = path.suffix in (".h5", ".hdf5", ".keras")
    is_second_graph = path.name in GRAPH_FILES and path.parent == folder
    return is_keras_file or is_second_graph


def other_formats(context: Context) -> Iterator[Finding]:
    """Report Keras files, or a second graph file, inside an export."""
    document = context.document
    others = [path for path in document.files if _is_other_model_file(path, document)]
    if others:
        message = f"The export also holds {counted(len(others), 'other model file')}: "
        yield Finding(
            Code.MIXED_FORMATS, f"{message}{_describe_files(others)}.", context.about_files(others)
        )
