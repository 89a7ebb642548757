"""Write a draft's files into an empty folder."""

import glob
import os
import re
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from savedmodel_explorer.analysis.training.run import folder_of
from savedmodel_explorer.base import jobs
from savedmodel_explorer.editing.draft import Draft
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.checkpoint.bundle import index_path
from savedmodel_explorer.formats.checkpoint.writer import copy_bundle
from savedmodel_explorer.formats.members import file_member
from savedmodel_explorer.locating.checkpoint_folder import STATE_NAME
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.main_graph import graph_document
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.schema import messages

_ONE_SHARD = ".data-00000-of-00001"


def _create(path: Path) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("xb")


def _write(path: Path, blocks: Iterable[bytes]) -> None:
    with _create(path) as stream:
        stream.writelines(blocks)


def _refuse_unlisted(error: OSError) -> None:
    """Raise for a folder that cannot be listed, which `os.walk` would silently leave out."""
    raise files.os_error(Path(error.filename), error)


def own_files(document: Document) -> list[Path]:
    """List the files and folders that belong to a model.

    A checkpoint that was named by its folder comes with all of that folder.
    """
    where = document.location
    if document.owns_its_folder or where.by_state:
        # A link to a folder is followed only at the top, so that loops end.
        inside = (where.folder / name for name in files.names_in(where.folder))
        linked = [path for path in inside if os.path.islink(path) and os.path.isdir(path)]
        paths: list[Path] = []
        for top in (where.folder, *linked):
            for folder, subfolders, names in os.walk(top, onerror=_refuse_unlisted):
                paths += [Path(folder, name) for name in (*subfolders, *names)]
        return paths
    # This finds the graph that TensorFlow 1 writes beside a checkpoint, if there is one.
    graph_beside = where.folder.glob(f"{glob.escape(where.path.name)}.meta")
    return [*document.files, *graph_beside]


def _state_text(document: Document) -> bytes:
    """Return the copy's checkpoint state file, in which each path is a plain name.

    A path from the original would lead a restore back to it.
    """
    from google.protobuf import text_format

    folder = folder_of(document)
    state = messages.CheckpointState()
    if folder and folder.state and document.location.by_state:
        state.CopyFrom(folder.state)
        # The state may have been written on another system, so either separator counts.
        leaves = [re.split(r"[/\\]", path)[-1] for path in state.all_model_checkpoint_paths]
        state.all_model_checkpoint_paths[:] = leaves
    state.model_checkpoint_path = document.location.path.name
    return text_format.MessageToString(state).encode()


def write_folder(draft: Draft, target: Path) -> None:
    """Write the edited SavedModel or checkpoint into `target`.

    The graph file and the index come last, so that an unfinished copy does not open as a model.
    """
    document = draft.document

    def makes_a_model(path: Path) -> bool:
        return path == document.graph_file or path.suffix == ".index"

    source = document.location.folder
    skipped = set(draft.left_out)
    written_last = {}
    # A key that maps to None is left out. An export that keeps no key gets no checkpoint.
    exports_no_values = draft.is_bare_export and not any(draft.new_keys.values())
    if draft.rewrites_values and not exports_no_values:
        bundle, objects = draft.bundle, draft.changed_objects
        prefix = target / bundle.prefix.relative_to(source)
        texts = {} if objects is None else {GRAPH_KEY: objects.SerializeToString()}
        with _create(Path(f"{prefix}{_ONE_SHARD}")) as data:
            written_last[index_path(prefix)] = copy_bundle(bundle, draft.new_keys, texts, data)
        # A stale file with the new shard's name would collide with it, and the graph beside a
        # checkpoint would ask for the old keys.
        skipped |= {
            *bundle.files,
            *(Path(f"{bundle.prefix}{end}") for end in (_ONE_SHARD, ".meta")),
        }
    if draft.changed_model is not None:
        graph = draft.changed_model.SerializeToString(deterministic=True)
        written_last[target / document.graph_file.name] = graph
        skipped.add(document.graph_file)
    if written_last:
        # The graph or the values have changed, so the old fingerprint would be false.
        skipped.add(source / Part.FINGERPRINT)
    if draft.is_bare_export:
        skipped |= {source / name for name in files.names_in(source)}
    is_checkpoint = not document.owns_its_folder
    if is_checkpoint:
        written_last[target / STATE_NAME] = _state_text(document)
        skipped.add(source / STATE_NAME)
    paths = [path for path in own_files(document) if skipped.isdisjoint([path, *path.parents])]
    jobs.begin("Writing the copy")
    for path in sorted(paths, key=makes_a_model):
        copy = target / path.relative_to(source)
        if os.path.isdir(path):
            # `own_files` does not follow a link below the top, so its copy would be empty.
            if path.is_symlink() and path.parent != source:
                fix = "Replace the link with a copy of that folder, and try again."
                raise ExplorerError("wrong-call", path, "is a link to a folder", fix)
            copy.mkdir(parents=True, exist_ok=True)
        else:
            _write(copy, file_member(path).blocks())
    for path, content in written_last.items():
        _write(path, [content])


def flush(path: Path) -> None:
    """Force a file, or every file below a folder, out to the disk."""
    written = files.files_below(path) if path.is_dir() else [path]
    for file in written:
        # Windows syncs only a file that is open for writing.
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())


def copy_modes(document: Document, target: Path) -> None:
    """Give each file of a copy the permissions of its source, so that a private one stays so."""
    where = document.location
    if not target.is_dir():
        # A copy in one file is a Keras model or a frozen graph.
        source = where.path if document.keras_file else graph_document(document).graph_file
        shutil.copymode(source, target)
        return
    for copy in files.files_below(target):
        source = where.folder / copy.relative_to(target)
        # Shards that were joined have a new name, and the index stands in for them.
        joined = Path(str(source).removesuffix(_ONE_SHARD) + ".index")
        if original := next((path for path in (source, joined) if os.path.isfile(path)), None):
            shutil.copymode(original, copy)
    for folder in (target, *(path for path in target.rglob("*") if path.is_dir())):
        # The owner keeps all rights, or the copy could be neither moved into place nor removed.
        mode = (where.folder / folder.relative_to(target)).stat().st_mode
        folder.chmod(stat.S_IMODE(mode) | stat.S_IRWXU)
