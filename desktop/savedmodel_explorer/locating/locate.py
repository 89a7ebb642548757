"""Lead from any path that a user might give to the model that it means."""

import os
from dataclasses import replace
from pathlib import Path

from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, files, sniff
from savedmodel_explorer.formats.sniff import FileKind
from savedmodel_explorer.locating import checkpoint_folder
from savedmodel_explorer.locating import folder_search as search
from savedmodel_explorer.locating.location import Location, ModelKind
from savedmodel_explorer.locating.repository import SERVER_CONFIG

_PARTS_OF_AN_EXPORT = ("variables", "assets", "assets.extra", "debug")
_MOST_LEVELS_BELOW_PART = 3
"""How far below one of those folders a path may lie, and still lead to the export."""
_MOST_FILES_TO_SNIFF = 200
"""How many files are opened in search of a better error. More would delay that error."""
_DIAGNOSED_BYTES = 2**16
_WHAT_OPENS = "Open a SavedModel's folder, a checkpoint, a Keras file or an archive of one."


def as_path(given: str | os.PathLike[str]) -> Path:
    """Make a path of a text, or of a file:// address such as file managers pass."""
    text = os.fspath(given)
    if text.startswith("file:/"):
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        address = urlsplit(text)
        share = f"//{address.netloc}" if address.netloc not in ("", "localhost") else ""
        text = url2pathname(share + address.path)
    elif text.partition("://")[0] in ("http", "https", "gs", "s3", "hdfs"):
        cause = f"{text} is a remote address, and this program never uses the network"
        raise ExplorerError("not-found", None, cause, "Download the model and open the copy.")
    if not text or "\0" in text:
        raise ExplorerError("not-found", None, f"{text!r} is not a path", _WHAT_OPENS)
    # Links are not resolved: in a hub cache they lead to blobs with no names or neighbours.
    return Path(os.path.abspath(text if os.path.lexists(text) else os.path.expanduser(text)))


def locate(given: str | os.PathLike[str]) -> Location:
    """Find the model behind a folder, a file, a prefix or a path into an archive, or raise."""
    path = as_path(given)
    if export := _export_around(path):
        return export
    if os.path.isdir(path):
        return _locate_folder(path)
    if checkpoint := _checkpoint_named(path):
        return checkpoint
    # A path that goes on below a file, such as models.zip/export, leads into an archive.
    if archive := next((parent for parent in path.parents if os.path.isfile(parent)), None):
        return _locate_in_archive(archive, path.relative_to(archive))
    return _locate_file(path)


def _export_around(path: Path) -> Location | None:
    """Find the SavedModel that a path lies inside, by way of variables/, assets/ and the like."""
    is_prefix = os.path.lexists(f"{path}.index")
    if not (os.path.lexists(path) or is_prefix):
        return None
    # A graph file, or a folder that has one, is a model of its own, even inside another one.
    has_graph_file = any(os.path.lexists(path / name) for name in search.GRAPH_FILES)
    if has_graph_file or path.name in search.GRAPH_FILES:
        return None
    for part in (path, *path.parents[:_MOST_LEVELS_BELOW_PART]):
        if part.name in _PARTS_OF_AN_EXPORT:
            export = search.saved_model_in(part.parent, files.names_in(part.parent))
            # A saved_model.pb that holds a bare graph has another kind, and owns no such folders.
            if export and export.kind == ModelKind.SAVED_MODEL:
                return export
    return None


def _checkpoint_named(path: Path) -> Location | None:
    """Find the checkpoint that a prefix, an index or a shard names."""
    name = path.name
    shard = checkpoint_folder.SHARD_NAME.fullmatch(name)
    if (shard or path.suffix == ".index") and os.path.lexists(path):
        return Location(ModelKind.CHECKPOINT, path.with_name(shard[1] if shard else path.stem))
    if os.path.lexists(f"{path}.index"):
        return Location(ModelKind.CHECKPOINT, path)
    if not os.path.lexists(path):
        # The prefix of a sharded V1 checkpoint is no file, and has no index either.
        folder = checkpoint_folder.read_checkpoint_folder(path.parent)
        if kept := folder.resolve(name):
            return Location(ModelKind.CHECKPOINT, kept.prefix)
    return None


def _locate_folder(folder: Path) -> Location:
    try:
        # `names_in` gives [] for an unreadable folder, so this call is made for its error.
        os.listdir(folder)
    except OSError as error:
        raise files.os_error(folder, error) from None
    names = files.names_in(folder)
    direct = search.models_directly_in(folder, names)
    if direct and direct[0].kind == ModelKind.SAVED_MODEL:
        return replace(direct[0], others=tuple(direct[1:]))
    jobs.begin(f"Looking for models in {folder.name}")
    below, limit = search.models_below(folder)
    if direct:
        where = replace(direct[0], others=(*direct[1:], *below))
    elif search.is_repository(folder, below):
        versions = search.other_versions(below)
        # A numbered folder with another kind of model in it is listed once, as a version.
        paths = {version.path for version in versions}
        others = (*(model for model in below if model.folder not in paths), *versions)
        where = Location(ModelKind.REPOSITORY, folder, others=others)
    elif len(below) > 1:
        where = Location(ModelKind.FOLDER, folder, others=tuple(below))
    elif below:
        where = below[0]
    elif limit:
        cause = f"holds no TensorFlow model in the first {limit}, where the search stopped"
        raise ExplorerError("no-model", folder, cause, "Open a folder nearer to the model.")
    else:
        raise _no_model_error(folder, names)
    return replace(where, search_limit=limit)


def _no_model_error(folder: Path, names: list[str]) -> ExplorerError:
    """Build the most specific error for a folder in which no model was found."""
    has_state = checkpoint_folder.STATE_NAME in names
    named = checkpoint_folder.read_checkpoint_folder(folder).named_latest if has_state else ""
    if named:
        return ExplorerError(
            "checkpoint-state-dangling",
            folder / checkpoint_folder.STATE_NAME,
            f"names the checkpoint {named}, but its folder holds no checkpoint",
            "Copy the .index and .data files here, or open the folder that has them.",
        )
    for name in names[:_MOST_FILES_TO_SNIFF]:
        head = files.head_or_nothing(folder / name)
        if sniff.is_lfs_pointer(head):
            return damage.lfs_error(folder / name)
        kind = sniff.kind_of_head(head)
        # Unlike the other foreign kinds, these two are no sign of a model in another format.
        if kind in sniff.FOREIGN_KINDS - {FileKind.HTML, FileKind.NUMPY}:
            return sniff.foreign_error(folder / name, kind)
    # This also holds for a folder that is wholly empty.
    if all(name in _PARTS_OF_AN_EXPORT and not files.names_in(folder / name) for name in names):
        cause = "has no files in it, as when the system has cleared a download cache"
        fix = "Delete the folder, then download the model again."
        return ExplorerError("model-file-missing" if names else "no-model", folder, cause, fix)
    if "fingerprint.pb" in names or "keras_metadata.pb" in names:
        cause = "has parts of a SavedModel, but neither saved_model.pb nor variables"
        return ExplorerError("model-file-missing", folder, cause, "Copy the whole export again.")
    return ExplorerError("no-model", folder, "holds no TensorFlow model", _WHAT_OPENS)


def _locate_file(path: Path) -> Location:
    beside = search.saved_model_in(path.parent, files.names_in(path.parent))
    if beside and path.name in search.GRAPH_FILES and os.path.lexists(path):
        # A graph file whose content is not recognised still leads to its folder's SavedModel.
        return search.single_file(path) or Location(ModelKind.SAVED_MODEL, path.parent, path)
    # This raises for a file that is missing or unreadable, whatever its name.
    kind = sniff.kind_of_file(path)
    if path.name == SERVER_CONFIG:
        return _locate_folder(path.parent)
    if kind in (FileKind.ZIP, FileKind.TAR):
        return _locate_in_archive(path, Path())
    if kind == FileKind.TABLE:
        sharded = checkpoint_folder.LEGACY_SHARD_NAME.fullmatch(path.name)
        return Location(ModelKind.CHECKPOINT, path.with_name(sharded[1]) if sharded else path)
    # An empty or damaged state file is known only by its name.
    may_be_state = kind == FileKind.UNKNOWN and path.name == checkpoint_folder.STATE_NAME
    if kind == FileKind.STATE or may_be_state:
        if latest := checkpoint_folder.read_checkpoint_folder(path.parent).latest:
            return Location(ModelKind.CHECKPOINT, latest.prefix, by_state=True)
        if kind == FileKind.STATE:
            # Only this file was asked for, so the error must not blame another in its folder.
            raise _no_model_error(path.parent, [checkpoint_folder.STATE_NAME])
    # These belong to the export, even if their first bytes look like another format.
    if beside and path.name in ("fingerprint.pb", "keras_metadata.pb", "tfhub_module.pb"):
        return beside
    if single := search.single_file(path):
        return single
    if kind in sniff.FOREIGN_KINDS:
        raise sniff.foreign_error(path, kind)
    if beside:
        return beside
    with files.opened(path) as file:
        # The "" becomes the cause if no particular damage is found.
        error = damage.diagnose_file(path, file, _DIAGNOSED_BYTES, "no-model", "")
    # An ordinary text file may look like binary data that a transfer in text mode has damaged.
    # Nothing says that this file was ever a model, so that diagnosis is dropped.
    blames_text_transfer = error.fix == damage.COPY_AS_BINARY
    if error.cause and not blames_text_transfer:
        raise error
    raise ExplorerError("no-model", path, "is not a TensorFlow model", _WHAT_OPENS)


def _locate_in_archive(path: Path, inside: Path) -> Location:
    from savedmodel_explorer.formats import archive

    kind = sniff.kind_of_file(path)
    if kind not in (FileKind.ZIP, FileKind.TAR):
        raise files.os_error(path / inside, FileNotFoundError())
    if kind == FileKind.ZIP:
        names = [entry.filename for entry in archive.zip_entries(path)]
        has_weights = any(name.startswith("model.weights") for name in names)
        if "config.json" in names and (has_weights or path.suffix == ".keras"):
            return Location(ModelKind.KERAS, path)
        # torch.save and numpy.savez write zips too.
        if any(name.endswith("/data.pkl") for name in names):
            raise sniff.foreign_error(path, FileKind.PYTORCH)
        if names and all(name.endswith(".npy") for name in names):
            raise sniff.foreign_error(path, FileKind.NUMPY)
    unpacked = archive.unpack(path, kind)
    try:
        inner = locate(unpacked.folder / inside)
    except ExplorerError as error:
        unpacked.remove()
        if error.file and error.file.is_relative_to(unpacked.folder):
            error.file = path / error.file.relative_to(unpacked.folder)
        raise
    # A model from an archive inside this one is named by way of both, and not by a temporary path.
    if inner.unpacked:
        inner.unpacked.archive = path / inner.unpacked.archive.relative_to(unpacked.folder)
        inner.unpacked.outermost = path
        # Nothing keeps `unpacked`, so its folder is removed. The model has a folder of its own.
        return inner
    others = tuple(replace(other, unpacked=unpacked) for other in inner.others)
    return replace(inner, others=others, unpacked=unpacked)
