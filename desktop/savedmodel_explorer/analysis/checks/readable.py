"""Check that the model's files are there, and that they parse.

`lfs_pointers` reports all Git LFS pointers at once, so the other checks skip that error.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import (
    Context,
    Evidence,
    Finding,
    about_tensor,
    from_error,
)
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import counted, listed, size_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, files, sniff
from savedmodel_explorer.formats.checkpoint.shard import ShardTensor
from savedmodel_explorer.formats.checkpoint.slices import pieces_of
from savedmodel_explorer.locating.folder_search import GRAPH_FILES
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import FileRef, FunctionRef

_NEAR_LIMIT_BYTES = 3 * 2**29
"""A graph file above 1.5 GiB is near the 2 GiB at which protobuf stops."""
_LFS_POINTER_LIMIT_BYTES = 1024
"""A Git LFS pointer is always smaller than this."""


def lfs_pointers(context: Context) -> Iterator[Finding]:
    """Report the model's files that are only Git LFS pointers."""
    document = context.document
    model_files = {document.graph_file, *(asset.path for asset in document.assets)}

    def belongs_to_model(path: Path) -> bool:
        # Only a SavedModel lists every file in its folder, including those that no loader reads.
        if not document.owns_its_folder:
            return True
        return (
            path in model_files
            or path.suffix == ".pb"
            or path.parent.name == "variables"
            or path.is_relative_to(document.location.path / "assets")
        )

    candidates = [
        path
        for path, stamp in document.files.items()
        if stamp.size < _LFS_POINTER_LIMIT_BYTES and belongs_to_model(path)
    ]
    pointers = [
        path
        for path in candidates
        if sniff.is_lfs_pointer(files.head_or_nothing(path, sniff.LFS_HEAD_BYTES))
    ]
    if pointers:
        what = "is a Git LFS pointer" if len(pointers) == 1 else "are Git LFS pointers"
        yield Finding(
            Code.LFS_POINTER,
            f"{listed(path.name for path in pointers)} {what}: the real data was never downloaded.",
            context.about_files(pointers),
            "Fetch the real files, in the clone that holds the model.",
            "git lfs install; git lfs pull",
        )


def graph_file(context: Context) -> Iterator[Finding]:
    """Report a graph file that is damaged, misnamed as a SavedModel, or near the size limit."""
    document = context.document
    if problem := document.damage(Part.GRAPH):
        if problem.code != "lfs-pointer":
            yield from_error(problem, Code.MODEL_FILE_CORRUPT)
        return
    if not (computation := document.computation):
        return
    if not document.is_servable and document.graph_file.name in GRAPH_FILES:
        what = "frozen graph" if document.keeps_weights_as_constants else "meta graph"
        message = f"{document.graph_file.name} is a {what} under a SavedModel's name, "
        message += "so tf.saved_model.load and servers refuse it."
        yield Finding(Code.NOT_A_SAVED_MODEL, message, context.about_files([document.graph_file]))
    if damaged := computation.damaged_functions():
        evidence = [Evidence(name, FunctionRef(name)) for name in damaged]
        first_error = next(iter(damaged.values()))
        yield from_error(first_error, Code.MODEL_FILE_CORRUPT, evidence)
    stamp = files.stamp_of(document.graph_file)
    if stamp and stamp.size > _NEAR_LIMIT_BYTES:
        message = f"{document.graph_file.name} is {size_text(stamp.size)}; the limit is 2 GiB."
        yield Finding(
            Code.GRAPH_NEAR_SIZE_LIMIT, message, context.about_files([document.graph_file])
        )


def index(context: Context) -> Iterator[Finding]:
    """Report a missing or damaged tensor index, unless another finding has the same cause."""
    document = context.document
    problem, graph_problem = document.damage(Part.TENSORS), document.damage(Part.GRAPH)
    if problem is None or problem.code == "lfs-pointer":
        return
    # Without a graph there is no telling whether variables are needed.
    if graph_problem and problem.code == "variables-missing":
        return
    # One transfer in text mode mangled both files, and the graph's finding has said so.
    if graph_problem and problem.fix == graph_problem.fix == damage.COPY_AS_BINARY:
        return
    yield from_error(problem, Code.INDEX_CORRUPT)


def shards(context: Context) -> Iterator[Finding]:
    """Check the data files by the index and by their sizes, without reading values."""
    document = context.document
    if not (tensors := document.tensors):
        context.require_index()
        return
    failures_by_code: dict[str, list[tuple[str, ExplorerError]]] = {}
    needed_bytes: dict[Path, int] = {}
    for key in jobs.each(tensors):
        tensor = tensors[key]
        problem = tensor.problem()
        if not problem or problem.code == "lfs-pointer":
            continue
        failures_by_code.setdefault(problem.code, []).append((key, problem))
        if problem.code != Code.SHARD_TRUNCATED:
            continue
        for piece in pieces_of(tensor):
            if not isinstance(piece, ShardTensor) or not piece.has_shard:
                continue
            shard_path = piece.shard.path
            if shard_path == problem.file:
                end = piece.offset + piece.nbytes
                needed_bytes[shard_path] = max(needed_bytes.get(shard_path, 0), end)
    for code, failures in failures_by_code.items():
        _, first_error = failures[0]
        lost = [about_tensor(document, key) for key, _ in failures]
        paths = list(dict.fromkeys(error.file for _, error in failures if error.file))
        # An HDF5 tensor that is kept in another file is absent from this one, and not damaged.
        fallback = Code.VARIABLES_MISSING if code == "external-data" else Code.INDEX_CORRUPT
        finding = from_error(first_error, fallback, lost)
        cost = f"{counted(len(failures), 'tensor')} cannot be read"
        if code == Code.SHARD_MISSING:
            verb = "is" if len(paths) == 1 else "are"
            finding.message = f"{listed(path.name for path in paths)} {verb} missing, so {cost}."
        elif code == Code.SHARD_TRUNCATED and len(paths) > 1:
            finding.message = f"{listed(path.name for path in paths)} are cut short, so {cost}."
        elif code == Code.SHARD_TRUNCATED and (stamp := files.stamp_of(paths[0])):
            sizes = f"{stamp.size:,} of {needed_bytes.get(paths[0], 0):,} bytes"
            finding.message = f"{paths[0].name} is cut short ({sizes}), so {cost}."
        yield finding
    if tensors.links:
        message = f"{listed(tensors.links)} is an HDF5 link, which is not followed."
        yield Finding(Code.VARIABLES_MISSING, message, fix="Save the model again as one file.")


def assets(context: Context) -> Iterator[Finding]:
    """Report assets that the graph names and the model's folder lacks."""
    context.sound_graph()
    if not context.document.assets or not context.document.owns_its_folder:
        return
    lost: dict[str, Evidence] = {}
    for asset in context.document.assets:
        if not asset.path:
            text = f"{asset.filename} leads outside the model, and is not followed"
            lost[asset.filename] = Evidence(text)
        elif not os.path.exists(asset.path):
            lost[asset.filename] = Evidence(f"assets/{asset.filename}", FileRef(asset.path))
    if lost:
        message = f"assets/ lacks {listed(lost)}, which the graph reads."
        yield Finding(Code.ASSET_MISSING, message, list(lost.values()))


def debug_info(context: Context) -> Iterator[Finding]:
    """Report debug info that cannot be read, which stops tf.saved_model.load."""
    problem = context.document.damage(Part.DEBUG_INFO)
    if problem and problem.file and problem.code != "lfs-pointer":
        message = f"{problem.file.name} {problem.cause}, so tf.saved_model.load fails."
        evidence, command = context.about_files([problem.file]), context.removal([problem.file])
        yield Finding(Code.DEBUG_INFO_CORRUPT, message, evidence, command=command)
