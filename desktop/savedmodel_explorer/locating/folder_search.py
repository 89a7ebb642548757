"""Find the models in and below a folder, with a bounded search."""

import os
import re
from collections import deque
from pathlib import Path
from typing import NamedTuple

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import natural_key
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files, limits, sniff
from savedmodel_explorer.formats.sniff import FileKind
from savedmodel_explorer.locating import checkpoint_folder
from savedmodel_explorer.locating.keras_forms import keras_model, run_around
from savedmodel_explorer.locating.location import Location, ModelKind

GRAPH_FILES = ("saved_model.pb", "saved_model.pbtxt", "saved_model.cpb")
_SINGLE_FILE_SUFFIXES = (".keras", ".h5", ".hdf5", ".pb", ".pbtxt", ".meta", ".json")
_SKIPPED_FOLDERS = ("node_modules", "site-packages", "__pycache__")
_UNFINISHED = re.compile(r".*_temp(_[0-9a-f]+)?")
"""The name of a folder in which TensorFlow writes a checkpoint before it is whole."""
_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
"""An integer that is short enough for `int`, which raises for thousands of digits."""
_MOST_FILES_TRIED_AS_RUN = 8
"""Each try goes through all of a folder's names, so only the first few models are tried."""


def is_version(name: str) -> bool:
    """Say whether a server takes a folder's name for a version.

    A server reads the name as a signed 64-bit number.
    """
    return bool(_INTEGER.fullmatch(name)) and -(2**63) <= int(name) < 2**63


def saved_model_in(folder: Path, names: list[str]) -> Location | None:
    """Find a folder's SavedModel, even if its graph file is lost or holds a bare graph."""
    if name := next((name for name in GRAPH_FILES if name in names), None):
        graph_file = single_file(folder / name)
        if graph_file and graph_file.kind in (ModelKind.GRAPH_DEF, ModelKind.META_GRAPH):
            return graph_file
        return Location(ModelKind.SAVED_MODEL, folder, folder / name)
    inside = files.names_in(folder / "variables") if "variables" in names else []
    # An export that was interrupted leaves only variables/variables_temp/.
    if any(name.startswith(("variables.", "variables_temp")) for name in inside):
        return Location(ModelKind.SAVED_MODEL, folder)
    return None


def single_file(path: Path) -> Location | None:
    """Return the model that a file is or belongs to, judged by its content, if any."""
    try:
        kind = sniff.kind_of_file(path)
    except ExplorerError:
        return None
    if kind in (FileKind.GRAPH_DEF, FileKind.META_GRAPH):
        return Location(ModelKind(kind), path)
    if kind in (FileKind.SAVED_MODEL, FileKind.CHUNKED):
        return Location(ModelKind.SAVED_MODEL, path.parent, path)
    return keras_model(path, kind)


def models_directly_in(folder: Path, names: list[str]) -> list[Location]:
    """List a folder's own models, best first: a SavedModel, the latest checkpoint, single files."""
    model = saved_model_in(folder, names)
    models = [model] if model else []
    kept = checkpoint_folder.checkpoints_in(folder, names)
    if kept and (latest := checkpoint_folder.read_checkpoint_folder(folder).latest):
        models.append(Location(ModelKind.CHECKPOINT, latest.prefix, by_state=True))
    # A SavedModel that has lost its graph file comes after a checkpoint.
    if model and model.kind == ModelKind.SAVED_MODEL and not model.file and kept:
        models.reverse()
    return models + _single_file_models(folder, names, has_checkpoints=bool(kept))


def _single_file_models(folder: Path, names: list[str], has_checkpoints: bool) -> list[Location]:
    """List the models that a folder's single files lead to, best first."""
    singles = [
        single_file(folder / name)
        for name in names
        if name.endswith(_SINGLE_FILE_SUFFIXES)
        and name not in (*GRAPH_FILES, "fingerprint.pb", "keras_metadata.pb")
        # A .meta file beside checkpoints is the graph of one, and no model of its own.
        and not (has_checkpoints and name.endswith(".meta"))
    ]
    # Several files may lead to one model, and weights go with their architecture.
    distinct = dict.fromkeys(filter(None, singles))
    # The `file` of an architecture's Location is the weights that lie beside it.
    paired = {single.file for single in distinct}
    models = [single for single in distinct if single.path not in paired]
    # A .json without weights beside it comes last.
    models.sort(key=lambda single: single.path.suffix == ".json" and not single.file)
    # The newest file of a training run comes first.
    runs = (run_around(single.path.name, names) for single in models[:_MOST_FILES_TRIED_AS_RUN])
    if longest_run := max(runs, key=len, default=[]):
        newest = longest_run[-1]
        models.sort(key=lambda single: single.path.name != newest)
    return models


class Search(NamedTuple):
    """The models that were found below a folder."""

    models: list[Location]
    limit: str
    """The limit at which the search stopped, in words, if it did."""


def models_below(top: Path) -> Search:
    """Search the subfolders, shallowest first. The insides of a SavedModel are not searched."""
    limit = ""
    found: list[Location] = []
    seen = {os.path.realpath(top)}
    pending = deque([(top, 0)])
    while pending:
        folder, depth = pending.popleft()
        jobs.step()
        names = files.names_in(folder)
        # The top folder's own models are left to the caller.
        here = models_directly_in(folder, names) if depth else []
        if any(model.kind == ModelKind.SAVED_MODEL for model in here):
            # The best model may be a checkpoint, if the SavedModel has lost its graph file.
            found.append(here[0])
            continue
        found += here
        for name in sorted(names, key=natural_key):
            if name.startswith(".") or name in _SKIPPED_FOLDERS or _UNFINISHED.fullmatch(name):
                continue
            if not os.path.isdir(folder / name):
                continue
            real = os.path.realpath(folder / name)
            if real in seen:
                continue
            if depth >= limits.SEARCH_DEPTH:
                limit = limit or f"{limits.SEARCH_DEPTH} levels of folders"
            elif len(seen) >= limits.SEARCH_FOLDERS:
                limit = f"{limits.SEARCH_FOLDERS:,} folders"
                break
            else:
                seen.add(real)
                pending.append((folder / name, depth + 1))
    return Search(found, limit)


def is_repository(top: Path, found: list[Location]) -> bool:
    """Say whether this is a base folder of numbered versions, or a folder of such folders."""
    exports = [model.path for model in found if model.kind == ModelKind.SAVED_MODEL]
    bases = {path.parent for path in exports if is_version(path.name)}
    if top in bases:
        return True
    if not bases or any(base.parent != top for base in bases):
        return False
    # Every model must lie at top/MODEL/VERSION, or directly in a MODEL folder that has versions.
    return all(model.folder.parent.parent == top or model.folder in bases for model in found)


def other_versions(found: list[Location]) -> list[Location]:
    """List the numbered entries beside the found versions that were not found as exports.

    A server also tries numbered links, files, and folders without a model.
    """
    exports = {model.path for model in found if model.kind == ModelKind.SAVED_MODEL}
    bases = sorted({path.parent for path in exports if is_version(path.name)})
    versions = []
    for base in bases:
        for name in files.names_in(base):
            path = base / name
            if is_version(name) and path not in exports:
                versions.append(Location(ModelKind.SAVED_MODEL, path, _graph_file_in(path)))
    return versions


def _graph_file_in(folder: Path) -> Path | None:
    for name in GRAPH_FILES:
        if os.path.lexists(folder / name):
            return folder / name
    return None
