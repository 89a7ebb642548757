"""Say what lies inside a model, so that nothing is written there or read from outside it."""

import os
from pathlib import Path

from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats import files, sniff
from savedmodel_explorer.formats.sniff import FileKind
from savedmodel_explorer.locating.checkpoint_folder import checkpoints_in
from savedmodel_explorer.locating.folder_search import GRAPH_FILES
from savedmodel_explorer.locating.locate import as_path, locate
from savedmodel_explorer.locating.location import Location, ModelKind


def require_outside(where: Location, target: Path) -> None:
    """Refuse a target inside the model, or inside those found beside or below it."""
    # A link is replaced where it stands, but some writers follow it, so both targets count.
    targets = {_resolve_links(target.absolute().parent) / target.name, _resolve_links(target)}
    if any(_contains_any(model, targets) for model in (where, *where.others)):
        fix = "Choose a place outside the model's folder."
        raise ExplorerError("unwritable", target, "would be written inside the model", fix)


def require_outside_path(given: str | os.PathLike[str], target: Path) -> None:
    """Refuse a target inside the model at a path.

    The path may not open, but a damaged model is protected like a sound one.
    """
    try:
        path = as_path(given)
    except ExplorerError:
        return  # It is no path, so it holds nothing.
    # Locating a path into an archive would unpack it, and only the archive needs protecting.
    file = next((part for part in (path, *path.parents) if os.path.isfile(part)), None)
    if file and sniff.kind_of_head(files.head_or_nothing(file)) in (FileKind.ZIP, FileKind.TAR):
        # The archive need not be Keras. This kind protects just the one file.
        require_outside(Location(ModelKind.KERAS, file), target)
        return
    try:
        where = locate(path)
    except ExplorerError:
        # These kinds are stand-ins: the first protects a whole folder, and the second a file.
        where = Location(
            ModelKind.SAVED_MODEL if os.path.isdir(path) else ModelKind.META_GRAPH, path
        )
    require_outside(where, target)


def require_free(where: Location, out: Path) -> None:
    """Refuse a target for an edited copy unless it is new, and inside no model."""
    require_outside(where, out)
    if os.path.lexists(out):
        raise ExplorerError("exists", out, "already exists", "Choose a new name for the copy.")
    # The folders above the target count both as they are written and with their links resolved.
    above = {*Path(os.path.abspath(out)).parents, *_resolve_links(out).parents}
    if any(os.path.isfile(parent / name) for parent in above for name in GRAPH_FILES):
        raise wrong_call(f"{out} lies inside a SavedModel", "Choose a place outside it.")
    # A checkpoint that was opened by its folder is copied with all of that folder's subfolders.
    if where.by_state and _resolve_links(out).is_relative_to(_resolve_links(where.folder)):
        raise wrong_call(f"{out} lies inside the source", "Choose a place outside it.")


def _resolve_links(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _named_files(model: Location) -> list[Path]:
    """List the files that a location names, and the shards beside any Keras shard map there."""
    named = [model.source]
    if model.file:
        named.append(model.file)
    shards = []
    for path in named:
        if path.suffix != ".json":
            continue
        stem = path.name.removesuffix(".weights.json")
        for name in files.names_in(model.folder):
            if name.startswith(f"{stem}_") and name.endswith(".h5"):
                shards.append(model.folder / name)
    return named + shards


def _contains_any(model: Location, targets: set[Path]) -> bool:
    """Say whether any target is one of a model's files, or lies in one of its folders."""
    if not targets.isdisjoint(map(_resolve_links, _named_files(model))):
        return True
    # Of an archive only the file itself is protected, and of a collection only its members.
    if model.unpacked or model.is_collection:
        return False
    if export := _export_folder(model):
        # Each entry is listed too, since it may be a link to a folder that lies elsewhere.
        folders = [export, *(export / name for name in files.names_in(export))]
        inside = any(
            target.is_relative_to(_resolve_links(own)) for own in folders for target in targets
        )
        own_files = list(files.files_below(export))
    elif _is_among_checkpoints(model):
        inside = any(target.parent == _resolve_links(model.folder) for target in targets)
        own_files = [model.folder / name for name in files.names_in(model.folder)]
    else:
        return False
    # In a hub's cache every file of a model is a link to a blob that lies elsewhere.
    return inside or any(_resolve_links(path) in targets for path in own_files)


def _export_folder(model: Location) -> Path | None:
    """Return the exported folder that a model is, or is a part of, if any.

    A folder counts too if its saved_model.pb holds a bare graph, whose parts open one by one.
    """
    if model.is_folder or model.path.name in GRAPH_FILES:
        return model.folder
    above = model.folder.parent
    if model.folder.name != "variables":
        return None
    return above if any(name in GRAPH_FILES for name in files.names_in(above)) else None


def _is_among_checkpoints(model: Location) -> bool:
    """Say whether a model is a checkpoint, or a graph file that has checkpoints beside it."""
    if model.kind in (ModelKind.META_GRAPH, ModelKind.GRAPH_DEF):
        names = files.names_in(model.folder)
        return bool(checkpoints_in(model.folder, names))
    return model.kind == ModelKind.CHECKPOINT


def outside_target(path: Path, folder: Path, graph_file: Path) -> Path | None:
    """Return where a path really leads, or None if that is inside the model's folder.

    In a hub's cache every file is a link into one folder of blobs, which counts as inside.
    """
    target = Path(os.path.realpath(path))
    store = Path(os.path.realpath(graph_file)).parent
    is_blob = store.name == "blobs" and target.parent == store
    return None if is_blob or target.is_relative_to(os.path.realpath(folder)) else target
