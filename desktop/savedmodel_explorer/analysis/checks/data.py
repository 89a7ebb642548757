"""Verify every checksum, and look for NaN and Inf, in one read."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import (
    Context,
    Evidence,
    Finding,
    NotRun,
    about_tensor,
    from_error,
)
from savedmodel_explorer.analysis.training.run import checkpoints_of
from savedmodel_explorer.analysis.training.snapshots import ABSURD, is_absurd, is_statistic
from savedmodel_explorer.analysis.training.timeline import timeline_of
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, files
from savedmodel_explorer.formats.checkpoint.shard import ShardTensor, read_run, small_runs
from savedmodel_explorer.formats.checkpoint.slices import pieces_of
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.formats.tensor import ArrayTensor, Tensor, TensorStore
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import key_name
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.refs import FileRef, ObjectRef, TensorRef
from savedmodel_explorer.schema import dtypes

_SAMPLE_BYTES = 2**22
_ZERO_RUN = 512


class _Seen(NamedTuple):
    nan: int = 0
    inf: int = 0
    is_absurd: bool = False


def _look_at(tensor: Tensor) -> _Seen:
    import numpy as np

    from savedmodel_explorer.analysis.tensors.statistics import as_real, finite_range

    nan = inf = 0
    inexact = dtypes.is_inexact(tensor.dtype)
    absurd = False
    if isinstance(tensor, ProtoTensor) and 0 < tensor.stored_values.size < tensor.size:
        stored = tensor.stored_values
        head, fill = (_look_at(ArrayTensor("", v)) for v in (stored, stored[-1:]))
        repeats = tensor.size - stored.size
        return _Seen(head.nan + repeats * fill.nan, head.inf + repeats * fill.inf)
    for block in tensor.blocks():
        if inexact and (ends := finite_range(block)):
            absurd = absurd or is_absurd(*ends)
        elif inexact:
            values = as_real(block)
            nan += int(np.isnan(values).sum())
            inf += int(np.isinf(values).sum())
    return _Seen(nan, inf, absurd)


def _find_sound_pieces(pieces: Iterable[Tensor]) -> set[Tensor]:
    """Small tensors are looked at many at a time. A run with any flaw is left for a closer look."""
    from savedmodel_explorer.analysis.tensors.statistics import finite_range

    sound: set[Tensor] = set()
    for run in small_runs(pieces):
        try:
            by_dtype = read_run(run)
        except ExplorerError:
            continue
        ends = [finite_range(v) for name, v in (by_dtype or {}).items() if dtypes.is_inexact(name)]
        if by_dtype and all(pair and max(map(abs, pair)) < ABSURD for pair in ends):
            sound.update(run)
    return sound


def _name_last_good_checkpoint(document: Document) -> str:
    """Name the last good checkpoint, where the latest of a run was asked for."""
    where = document.location
    if len(checkpoints_of(document)) < 2 or not (where.by_state or where.others):
        return ""
    timeline = timeline_of(where)
    good = timeline.name_at(timeline.last_good)
    return f" The last good checkpoint is {good}." if good and timeline.first_anomaly else ""


def _kind_of_damage(path: Path, failed: list[ShardTensor], all_in_file: list[ShardTensor]) -> str:
    expected = max(piece.offset + piece.nbytes for piece in all_in_file)
    with files.opened(path) as file:
        size = file.stamp.size
        if size > expected:
            head = file.read(0, min(size, _SAMPLE_BYTES))
            if mangled := damage.text_transfer(head, 1):
                return mangled
        zero_tail = size >= 16 and not any(file.read(size - 16, 16))
        last = max(all_in_file, key=lambda piece: piece.offset + piece.nbytes)
        zero_runs = all(
            bytes(min(_ZERO_RUN, piece.nbytes))
            in file.read(piece.offset, min(piece.nbytes, _SAMPLE_BYTES))
            for piece in failed[:16]
        )
    if zero_runs or (zero_tail and last in failed):
        return "is partly filled with zeros, as after an interrupted download or a crash"
    if size != expected or (len(failed) > 1 and 3 * len(failed) >= len(all_in_file)):
        return "belongs to another save than its index, such as another training step"
    return "has isolated damage, such as a flipped byte"


def _checksum_finding(
    document: Document, failed: list[ShardTensor], stored: list[ShardTensor]
) -> Finding:
    path = failed[0].shard.path
    here = [[piece for piece in group if piece.shard.path == path] for group in (failed, stored)]
    keys = list(dict.fromkeys(piece.key for piece in failed))
    outcome = (
        f"{key_name(document, keys[0])} fails its"
        if len(keys) == 1
        else f"{len(keys):,} tensors fail their"
    )
    evidence = [about_tensor(document, key) for key in keys]
    paths = dict.fromkeys(piece.shard.path for piece in failed)
    evidence += [Evidence(file.name, FileRef(file)) for file in paths]
    message = f"{path.name} {_kind_of_damage(path, *here)}: {outcome} checksum."
    return Finding(Code.CHECKSUM_MISMATCH, message, evidence)


def _pieces(tensors: TensorStore) -> Iterator[Tensor]:
    return (piece for key in jobs.each(tensors) for piece in pieces_of(tensors[key]))


def _zip_checksums(context: Context) -> Iterator[Finding]:
    for name, member in context.document.members.items():
        try:
            member.verify()
        except ExplorerError as error:
            if error.code != "checksum-mismatch":
                raise
            yield from_error(error, Code.CHECKSUM_MISMATCH, [Evidence(name, FileRef(member.shown))])


def values(context: Context) -> Iterator[Finding]:
    """Read every tensor, and report failed checksums, NaN, Inf and absurdly large weights."""
    if damaged := next(_zip_checksums(context), None):
        yield damaged
        return
    if not (tensors := context.document.tensors):
        context.require_index()
        return
    pieces = list(_pieces(tensors))
    jobs.begin(
        "Verifying the weights", sum(stamp.size for stamp in context.document.files.values())
    )
    skipped = 0
    huge: set[str] = set()
    failed: list[ShardTensor] = []
    non_finite: dict[str, Evidence] = {}
    unreadable: list[ExplorerError] = []
    sound = _find_sound_pieces(pieces)
    for piece in (piece for piece in pieces if piece not in sound):
        if piece.problem():
            skipped += 1
            continue
        try:
            nan, inf, absurd = _look_at(piece)
        except ExplorerError as error:
            if error.code == "file-changed":
                raise NotRun(error.with_fix) from None
            if isinstance(piece, ShardTensor) and error.code == "checksum-mismatch":
                failed.append(piece)
            else:
                unreadable.append(error)
            continue
        if absurd:
            huge.add(piece.key)
        if nan or inf:
            name = key_name(context.document, piece.key)
            text = f"{name}: {nan:,} NaN and {inf:,} Inf in {counted(piece.size, 'value')}"
            non_finite[name] = Evidence(text, TensorRef(piece.key))
    if skipped:
        context.report.not_run["values of some tensors"] = f"{skipped:,} cannot be read"
    if unreadable and not context.report.has(Code.INDEX_CORRUPT):
        yield from_error(unreadable[0], Code.SHARD_MISSING)
    if failed:
        stored = [p for p in pieces if isinstance(p, ShardTensor) and p.has_shard]
        finding = _checksum_finding(context.document, failed, stored)
        if len(failed) > 1:
            # A short file whose readable part fails as well was not cut: it is another file.
            short = FileRef(failed[0].shard.path)
            findings = context.report.findings
            findings[:] = [f for f in findings if (f.code, f.ref) != (Code.SHARD_TRUNCATED, short)]
        if damage.COPY_AS_BINARY not in [other.fix for other in context.report.findings]:
            yield finding
    if non_finite:
        message = f"NaN or Inf in {counted(len(non_finite), 'tensor')}: {listed(non_finite, 2)}."
        message += _name_last_good_checkpoint(context.document)
        yield Finding(Code.NON_FINITE_WEIGHTS, message, list(non_finite.values()))
    # A frozen graph's constants are not all weights.
    elif huge and not failed and not context.document.keeps_weights_as_constants:
        weights = (weight for weight in parameters(context.document) if weight.key in huge)
        if trained := [w for w in weights if not is_statistic(w) and w.trainable is not False]:
            message = f"{listed((w.name for w in trained), 2)} holds values beyond {ABSURD:.0e}, "
            message += (
                f"as after training has diverged.{_name_last_good_checkpoint(context.document)}"
            )
            yield Finding(
                Code.HUGE_WEIGHTS, message, [Evidence(w.name, ObjectRef(w.node)) for w in trained]
            )
