"""Turn a location into a document, with whatever is readable."""

import os
from collections.abc import Sequence
from dataclasses import replace

from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats import damage, files
from savedmodel_explorer.formats.proto import proto_file
from savedmodel_explorer.locating import folder_search
from savedmodel_explorer.locating.checkpoint_folder import read_checkpoint_folder
from savedmodel_explorer.locating.keras_forms import run_around
from savedmodel_explorer.locating.locate import locate
from savedmodel_explorer.locating.location import Location, ModelKind
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.schema import messages

Tags = str | Sequence[str] | None


def open_document(path: str | os.PathLike[str], tags: Tags = None) -> Document:
    """Locate the model behind a path and read it. `tags` choose the meta graph."""
    return read_document(default_member(locate(path)), tags)


def default_member(where: Location) -> Location:
    """Pick a collection's first model, in the version that a server would pick.

    A single model is returned as it is.
    """
    if not where.is_collection:
        return where
    exports = [member for member in where.others if member.kind == ModelKind.SAVED_MODEL]
    ranked = exports + [member for member in where.others if member.kind != ModelKind.SAVED_MODEL]
    versions = [member for member in ranked if folder_search.is_version(member.path.name)]
    chosen = ranked[0]
    # If the first model is one version among several, the highest takes its place. In a
    # repository, a version also takes the place of a first model that has no number.
    if versions and (where.kind == ModelKind.REPOSITORY or chosen in versions):
        folder = versions[0].path.parent
        siblings = [version for version in versions if version.path.parent == folder]
        # The name breaks a tie between two spellings of one number, such as "1" and "01".
        chosen = max(siblings, key=lambda member: (int(member.path.name), member.path.name))
    others = tuple(member for member in where.others if member != chosen)
    return replace(chosen, others=others, search_limit=where.search_limit)


def callable_member(where: Location) -> Location:
    """Pick a model as `default_member` does, but prefer a SavedModel.

    In a folder that holds both checkpoints and exports, only an export can be called.
    """
    exports = tuple(other for other in where.others if other.kind == ModelKind.SAVED_MODEL)
    if exports and where.kind != ModelKind.SAVED_MODEL:
        # Even if `where` is a single model, this makes `default_member` pick among the exports.
        where = replace(where, kind=ModelKind.FOLDER, others=exports)
    return default_member(where)


def read_document(where: Location, tags: Tags = None) -> Document:
    """Read a located model, and raise only if nothing at all can be read."""
    jobs.begin(f"Reading {where.title}")
    model = messages.SavedModel()
    if where.kind == ModelKind.KERAS:
        from savedmodel_explorer.formats.keras.reading import read_keras_file

        return Document(where, model, keras=read_keras_file(where.path, where.file))
    problem = None
    try:
        _read_graph(model, where)
    except ExplorerError as error:
        problem = error.copy()
        # A failed read may leave meta graphs behind. Those that have ops are still of use.
        for index in reversed(range(len(model.meta_graphs))):
            if not model.meta_graphs[index].graph_def.node:
                del model.meta_graphs[index]
    document = Document(where, model, _choose_meta_graph(model, tags), graph_damage=problem)
    if not document.meta and not document.tensors:
        document.require(Part.GRAPH, Part.TENSORS)
    return document


def _read_graph(model: "messages.SavedModel", where: Location) -> None:
    if where.kind == ModelKind.GRAPH_DEF:
        proto_file.read_into(model.meta_graphs.add().graph_def, where.path)
    elif where.kind == ModelKind.META_GRAPH:
        proto_file.read_into(model.meta_graphs.add(), where.path)
    elif where.kind == ModelKind.SAVED_MODEL:
        if os.path.isfile(where.path):
            cause = "is a file, which a server takes for a version and then fails to load"
            fix = "Move it out of the folder of versions."
            raise ExplorerError("model-file-missing", where.path, cause, fix)
        if where.file is None:
            fix = "Copy the whole export again; if it is still being written, wait for it."
            raise ExplorerError(
                "model-file-missing", where.path / "saved_model.pb", "is missing", fix
            )
        proto_file.read_into(model, where.file)
        if not any(meta.HasField("graph_def") for meta in model.meta_graphs):
            raise ExplorerError(proto_file.CORRUPT, where.file, "holds no graph", damage.COPY_AGAIN)


def _choose_meta_graph(model: "messages.SavedModel", tags: Tags) -> int:
    """Return the index of the meta graph with these tags.

    The default is the served one with the fewest tags, so "serve" wins over "serve,gpu".
    """
    tag_sets = [set(meta.meta_info_def.tags) for meta in model.meta_graphs]
    if tags is None or not tag_sets:
        serving = [index for index, tag_set in enumerate(tag_sets) if "serve" in tag_set]
        return min(serving, key=lambda index: len(tag_sets[index]), default=0)
    given = tags.split(",") if isinstance(tags, str) else tags
    wanted = {tag.strip() for tag in given} - {""}
    if wanted not in tag_sets:
        choices = " or ".join(repr(",".join(sorted(tag_set))) for tag_set in tag_sets)
        raise wrong_call(
            f"No meta graph has the tags {','.join(sorted(wanted))!r}", f"Use {choices}."
        )
    return tag_sets.index(wanted)


def with_meta_graph(document: Document, index: int) -> Document:
    """Return a new document over another meta graph of the same file."""
    problem = document.damage(Part.GRAPH)
    return Document(document.location, document.model, index, graph_damage=problem)


def reopen(document: Document) -> Document:
    """Read a model as it is on disk now. A training run may have moved on to later checkpoints."""
    where = document.location
    path = where.shown_path
    # An archive's temporary copy never changes, so it is not searched for later checkpoints.
    if where.kind == ModelKind.CHECKPOINT and not where.unpacked:
        folder = read_checkpoint_folder(where.folder)
        is_gone = path.name not in folder.checkpoints
        if folder.latest and (where.by_state or is_gone):
            return read_document(replace(where, path=folder.latest.prefix))
    elif where.kind == ModelKind.KERAS and where.others and not where.unpacked:
        # The file was picked from a folder. If it is one of a training run, pick again.
        if run_around(path.name, files.names_in(path.parent)):
            path = path.parent
    elif (
        document.is_saved_model
        and where.file
        and where.file.name != "saved_model.pb"
        and os.path.lexists(where.file)
    ):
        # Opening the folder would prefer a saved_model.pb to the file that was being shown.
        path = path / where.file.name
    again = open_document(path)
    tag_sets = [list(meta.meta_info_def.tags) for meta in again.model.meta_graphs]
    if document.tags != again.tags and document.tags in tag_sets:
        return with_meta_graph(again, tag_sets.index(document.tags))
    return again
