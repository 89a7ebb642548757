"""Check that the graph and the weights come from one export."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import (
    Context,
    Evidence,
    Finding,
    NotRun,
    summarize_evidence,
)
from savedmodel_explorer.base import child_calls, jobs
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.base.text import type_text
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.checkpoint.bundle import Bundle
from savedmodel_explorer.formats.proto.farmhash import fingerprint64
from savedmodel_explorer.formats.proto.fingerprint import NEWEST_KNOWN_PRODUCER, compare_checksum
from savedmodel_explorer.formats.tensor import Tensor, TensorStore
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import node_name
from savedmodel_explorer.model.objects.graph import ROOT, ObjectInfo, ObjectKind
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import TOP_LEVEL, ObjectRef, OpRef, TensorRef
from savedmodel_explorer.schema import dtypes

_HOUR_SECONDS = 3600
_DAY_SECONDS = 86400
_LARGE_GRAPH_BYTES = 1_500_000
"""A graph file above this size is hashed in a child process."""
# These findings show that the files changed, so a wrong fingerprint would add nothing.
_ALREADY_EXPLAINED = (
    Code.VARIABLES_MISMATCH,
    Code.DANGLING_NODE_ID,
    Code.INVALID_OBJECT_GRAPH,
    Code.INDEX_CORRUPT,
    Code.CHECKSUM_MISMATCH,
    Code.DANGLING_NAME,
    Code.SIGNATURE_MISMATCH,
)


def _fits(info: ObjectInfo, tensor: Tensor) -> bool:
    has_dtype = dtypes.base_dtype(info.dtype) == tensor.dtype
    return has_dtype and dtypes.accepts(info.shape, tensor.shape)


def _variable_mismatches(context: Context, tensors: TensorStore) -> Iterator[tuple[str, Evidence]]:
    """Yield the key, if any, and the evidence for each variable whose value is absent or unfit."""
    document = context.document
    graph, tree = document.objects, document.tree
    # Objects can be paired with counterparts only if the checkpoint has an object graph too.
    saved = document.saved_objects if document.checkpoint_objects else None
    for node in jobs.each(tree.order):
        info = graph.info(node)
        # A variable op that lacks its dtype attribute gives nothing to compare with.
        if info.kind != ObjectKind.VARIABLE or not info.dtype:
            continue
        # The oldest variable ops write an unknown shape as if it were a scalar's.
        shape_known = graph.stored or bool(info.shape)
        problems = []
        for key in graph.keys(node):
            if key not in tensors:
                problems.append((key, "has no value in the index"))
            # A stored object's key ends in its attribute's name, and only this one is the value.
            elif key.endswith("VARIABLE_VALUE") or not graph.stored:
                tensor = tensors[key]
                # The check of the data files reports a tensor that has a problem of its own.
                if shape_known and not _fits(info, tensor) and not tensor.problem():
                    stored = type_text(tensor.dtype, tensor.shape)
                    problems.append((key, f"is {info.type_text} in the graph but {stored} on disk"))
        lacks_counterpart = saved and node not in saved.counterparts
        # An object that the root does not lead to is never restored.
        if lacks_counterpart and tree.chain(node)[0] == ROOT:
            problems.append(("", "is not in the checkpoint"))
        for key, text in problems:
            yield key, Evidence(f"{node_name(document, node)} {text}", ObjectRef(node))


def variables(context: Context) -> Iterator[Finding]:
    """Report variables that the index lacks, or holds in another shape or dtype."""
    if not context.sound_graph():
        return
    context.require_index()
    document = context.document
    if not (tensors := document.tensors):
        return
    pairs = list(_variable_mismatches(context, tensors))
    mismatches = [evidence for _, evidence in pairs]
    explained = {key for key, _ in pairs}
    for wanted in document.restored_keys:
        if wanted.key in explained:
            continue
        if wanted.key not in tensors:
            ref = OpRef(TOP_LEVEL, wanted.variable) if wanted.variable else None
            mismatches.append(
                Evidence(f"the restore op needs {wanted.key}, which the index lacks", ref)
            )
            continue
        stored = tensors[wanted.key]
        if wanted.dtype not in ("", stored.dtype) and not stored.problem():
            text = f"{wanted.key} is restored as {wanted.dtype} but stored as {stored.dtype}"
            mismatches.append(Evidence(text, TensorRef(wanted.key)))
    if mismatches:
        message = f"The graph and the variables disagree: {summarize_evidence(mismatches)}."
        yield Finding(Code.VARIABLES_MISMATCH, message, mismatches)


@once_per_owner
def hashing_child(document: Document) -> child_calls.Stream | None:
    """Start hashing a large graph in a child process, or return None if none is started.

    The hash takes as long as all the other checks together.
    """
    stored, path = document.fingerprint, document.graph_file
    if not stored or not stored.saved_model_checksum or path.suffix != ".pb":
        return None
    if (stamp := document.files.get(path)) and stamp.size > _LARGE_GRAPH_BYTES:
        with suppress(OSError, child_calls.ChildFailed):
            return child_calls.Stream("compare_checksum", (stored.saved_model_checksum, path))
    return None


@once_per_owner
def _graph_matches(document: Document) -> bool:
    """Say whether the graph has the hash in fingerprint.pb. Raise NotRun if that is unknown."""
    stored, path = document.fingerprint, document.graph_file
    if not stored or not stored.saved_model_checksum:
        return True
    if path.suffix != ".pb":
        raise NotRun("the graph's hash is known only for a binary saved_model.pb")
    # This generator hashes the file in this process, and runs only if no child gives an answer.
    fallback = compare_checksum((stored.saved_model_checksum, path))
    child = hashing_child(document)
    answers = chain(child or (), fallback)
    matches = next(answers)
    if child:
        child.close()
    if files.stamp_of(path) != document.files.get(path):
        raise files.changed_error(path)
    if matches:
        return True
    if matches is None:
        raise NotRun("the graph has fields that this program does not know")
    producer = stored.version.producer
    if producer > NEWEST_KNOWN_PRODUCER:
        raise NotRun(f"recipe {producer} of fingerprint.pb is newer than those known")
    return False


def fingerprint(context: Context) -> Iterator[Finding]:
    """Report a graph or an index that does not match its hash in fingerprint.pb."""
    document = context.document
    if not (stored := document.fingerprint):
        if document.damage(Part.FINGERPRINT):
            raise NotRun("fingerprint.pb is unreadable")
        return
    context.sound_graph()
    context.require_index()
    if context.report.has(*_ALREADY_EXPLAINED):
        raise NotRun("another finding already shows that the files changed")
    if not stored.checkpoint_hash and not stored.saved_model_checksum:
        raise NotRun("fingerprint.pb holds no hashes")
    changed = []
    index = document.tensors.index if isinstance(document.tensors, Bundle) else None
    if index:
        index_hash = fingerprint64(files.read_whole(index))
        if stored.checkpoint_hash and stored.checkpoint_hash != index_hash:
            changed.append(index)
    try:
        if not _graph_matches(document):
            changed.append(document.graph_file)
    except NotRun as reason:
        context.report.not_run["fingerprint of the graph"] = str(reason)
    if changed:
        # The index holds the checksum of each tensor, so it stands for the weights.
        if changed == [index]:
            message = "The weights are not those that were exported with this graph."
        elif len(changed) == 1:
            message = "saved_model.pb was edited or replaced after these weights were exported."
        else:
            message = (
                "fingerprint.pb matches neither the graph nor the weights: it is another export's."
            )
        message += " That does not stop a load, so nothing else will warn of it."
        witness = document.location.path / Part.FINGERPRINT
        yield Finding(Code.FINGERPRINT_MISMATCH, message, context.about_files([*changed, witness]))


def write_times(context: Context) -> Iterator[Finding]:
    """Report a graph and weights that were written more than an hour apart."""
    document = context.document
    if not document.tensors:
        return
    model_files = [document.graph_file, *document.tensors.files]
    times = {
        path: document.files[path].modified_ns / 1e9
        for path in model_files
        if path in document.files
    }
    ordered = sorted(times, key=times.__getitem__)
    if not ordered:
        return
    oldest, newest = ordered[0], ordered[-1]
    gap = times[newest] - times[oldest]
    if gap <= _HOUR_SECONDS:
        return
    if gap > 2 * _DAY_SECONDS:
        span = f"{gap / _DAY_SECONDS:.0f} days"
    else:
        span = f"{gap / _HOUR_SECONDS:.1f} hours"
    message = f"{newest.name} was written {span} after {oldest.name}."
    yield Finding(Code.MIXED_WRITE_TIMES, message, context.about_files([newest, oldest]))
