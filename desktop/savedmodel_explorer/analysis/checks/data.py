"""Verify every checksum, and look for NaN and Inf, in one read."""

from collections import Counter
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
"""At most this much of a file or tensor is read to tell the kind of damage."""
_MOST_SAMPLED_TENSORS = 16
_ZERO_RUN_BYTES = 512
"""So many zero bytes in a row, inside a damaged tensor, are taken for zero fill."""
_ZERO_TAIL_BYTES = 16
"""So many zero bytes at the end of a file are taken for zero fill."""


class _Anomalies(NamedTuple):
    """A tensor's counts of NaN and Inf, and whether its values are absurdly large."""

    nan: int = 0
    inf: int = 0
    is_absurd: bool = False


def _look_at(tensor: Tensor) -> _Anomalies:
    """Read a whole tensor, which verifies its checksum, and return its anomalies."""
    import numpy as np

    from savedmodel_explorer.analysis.tensors.statistics import as_real, finite_range

    nan = inf = 0
    inexact = dtypes.is_inexact(tensor.dtype)
    absurd = False
    if isinstance(tensor, ProtoTensor) and 0 < tensor.stored_values.size < tensor.size:
        # A TensorProto with too few values repeats its last one to fill its shape.
        stored = tensor.stored_values
        head = _look_at(ArrayTensor("", stored))
        fill = _look_at(ArrayTensor("", stored[-1:]))
        repeats = tensor.size - stored.size
        # Such a tensor is a frozen graph's constant, whose magnitude is never reported.
        return _Anomalies(head.nan + repeats * fill.nan, head.inf + repeats * fill.inf)
    for block in tensor.blocks():
        # Other dtypes have no NaN or Inf, so their blocks are read only for the checksum.
        if not inexact:
            continue
        if bounds := finite_range(block):
            absurd = absurd or is_absurd(*bounds)
        else:
            values = as_real(block)
            nan += int(np.isnan(values).sum())
            inf += int(np.isinf(values).sum())
    return _Anomalies(nan, inf, absurd)


def _find_sound_pieces(pieces: Iterable[Tensor]) -> set[Tensor]:
    """Return the small tensors that have no flaw, reading many neighbours at a time.

    A run of neighbours with any flaw is left out, for the caller to read one by one.
    """
    from savedmodel_explorer.analysis.tensors.statistics import finite_range

    sound: set[Tensor] = set()
    for run in small_runs(pieces):
        try:
            by_dtype = read_run(run)
        except ExplorerError:
            continue
        # A checksum in the run has failed.
        if not by_dtype:
            continue
        inexact = [array for dtype, array in by_dtype.items() if dtypes.is_inexact(dtype)]
        ranges = [finite_range(array) for array in inexact]
        # `is_absurd` excuses a mask's low bound, which here could hide a neighbour's huge value.
        if all(bounds and max(map(abs, bounds)) < ABSURD for bounds in ranges):
            sound.update(run)
    return sound


def _name_last_good_checkpoint(document: Document) -> str:
    """Name the last good checkpoint, where the latest of a run was asked for."""
    where = document.location
    is_picked_from_folder = where.by_state or bool(where.others)
    if len(checkpoints_of(document)) < 2 or not is_picked_from_folder:
        return ""
    timeline = timeline_of(where)
    # Without an anomaly, `last_good` is merely the latest usable checkpoint, which says nothing.
    good = timeline.name_at(timeline.last_good)
    return f" The last good checkpoint is {good}." if good and timeline.first_anomaly else ""


def _describe_damage(path: Path, failed: list[ShardTensor], all_in_file: list[ShardTensor]) -> str:
    """Say what probably happened to a data file, in words that follow its name."""
    expected = max(piece.offset + piece.nbytes for piece in all_in_file)
    with files.opened(path) as file:
        size = file.stamp.size
        # A transfer in text mode adds bytes, such as a CR before each LF.
        if size > expected:
            head = file.read(0, min(size, _SAMPLE_BYTES))
            # The extra bytes are already evidence, so one sign is enough.
            if mangled := damage.text_transfer(head, least_signs=1):
                return mangled
        tail_start = size - _ZERO_TAIL_BYTES
        has_zero_tail = tail_start >= 0 and not any(file.read(tail_start, _ZERO_TAIL_BYTES))
        last = max(all_in_file, key=lambda piece: piece.offset + piece.nbytes)

        def has_zero_run(piece: ShardTensor) -> bool:
            zeros = bytes(min(_ZERO_RUN_BYTES, piece.nbytes))
            return zeros in file.read(piece.offset, min(piece.nbytes, _SAMPLE_BYTES))

        all_have_zero_runs = all(map(has_zero_run, failed[:_MOST_SAMPLED_TENSORS]))
    if all_have_zero_runs or (has_zero_tail and last in failed):
        return "is partly filled with zeros, as after an interrupted download or a crash"
    # Another save changes many tensors, though not the frozen ones, and a flipped byte only one.
    # A third is a judgement between the two.
    a_third_failed = 3 * len(failed) >= len(all_in_file)
    # A short file with a single failure is taken to be cut, which another finding reports.
    if size > expected or (len(failed) > 1 and (size < expected or a_third_failed)):
        return "belongs to another save than its index, such as another training step"
    return "has isolated damage, such as a flipped byte"


def _checksum_finding(
    document: Document, failed: list[ShardTensor], stored: list[ShardTensor]
) -> Finding:
    path = failed[0].shard.path
    failed_in_file = [piece for piece in failed if piece.shard.path == path]
    all_in_file = [piece for piece in stored if piece.shard.path == path]
    keys = list(dict.fromkeys(piece.key for piece in failed))
    outcome = (
        f"{key_name(document, keys[0])} fails its"
        if len(keys) == 1
        else f"{len(keys):,} tensors fail their"
    )
    evidence = [about_tensor(document, key) for key in keys]
    paths = dict.fromkeys(piece.shard.path for piece in failed)
    evidence += [Evidence(file.name, FileRef(file)) for file in paths]
    cause = _describe_damage(path, failed_in_file, all_in_file)
    message = f"{path.name} {cause}: {outcome} checksum."
    return Finding(Code.CHECKSUM_MISMATCH, message, evidence)


def _pieces(tensors: TensorStore) -> Iterator[Tensor]:
    """Yield each tensor, or each of its slices if it is stored in several."""
    for key in jobs.each(tensors):
        yield from pieces_of(tensors[key])


def _verify_zip_members(context: Context) -> Iterator[Finding]:
    for name, member in context.document.members.items():
        try:
            member.verify()
        except ExplorerError as error:
            if error.code != "checksum-mismatch":
                raise
            yield from_error(error, Code.CHECKSUM_MISMATCH, [Evidence(name, FileRef(member.shown))])


def _report_failed_checksums(
    context: Context, failed: list[ShardTensor], pieces: list[Tensor]
) -> Iterator[Finding]:
    """Yield one finding for all failed checksums, unless an earlier one gives their cause."""
    stored = [piece for piece in pieces if isinstance(piece, ShardTensor) and piece.has_shard]
    finding = _checksum_finding(context.document, failed, stored)
    earlier = context.report.findings
    path = failed[0].shard.path
    if sum(piece.shard.path == path for piece in failed) > 1:
        # A short file whose readable part fails as well was not cut: it is another file.
        # A single failure does not prove that, since one flipped byte would cause it too.
        disproved = (Code.SHARD_TRUNCATED, FileRef(path))
        earlier[:] = [other for other in earlier if (other.code, other.ref) != disproved]
    # A finding with this fix has already blamed a transfer in text mode.
    if not any(other.fix == damage.COPY_AS_BINARY for other in earlier):
        yield finding


def _report_huge_weights(document: Document, huge_keys: set[str]) -> Iterator[Finding]:
    trained = [
        weight
        for weight in parameters(document)
        if weight.key in huge_keys and not is_statistic(weight) and weight.trainable is not False
    ]
    if trained:
        names = listed((weight.name for weight in trained), 2)
        message = f"{names} holds values beyond {ABSURD:.0e}, "
        message += f"as after training has diverged.{_name_last_good_checkpoint(document)}"
        evidence = [Evidence(weight.name, ObjectRef(weight.node)) for weight in trained]
        yield Finding(Code.HUGE_WEIGHTS, message, evidence)


def values(context: Context) -> Iterator[Finding]:
    """Read every tensor, and report failed checksums, NaN, Inf and absurdly large weights."""
    if damaged := next(_verify_zip_members(context), None):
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
    nan_counts: Counter[str] = Counter()
    inf_counts: Counter[str] = Counter()
    unreadable: list[ExplorerError] = []
    sound = _find_sound_pieces(pieces)
    for piece in pieces:
        if piece in sound:
            continue
        # `readable.shards` and `readable.lfs_pointers` report why such a piece cannot be read.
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
            # The slices of a partitioned variable share its key.
            nan_counts[piece.key] += nan
            inf_counts[piece.key] += inf
    non_finite: dict[str, Evidence] = {}
    for key, nan in nan_counts.items():
        name, size = key_name(context.document, key), counted(tensors[key].size, "value")
        text = f"{name}: {nan:,} NaN and {inf_counts[key]:,} Inf in {size}"
        non_finite[name] = Evidence(text, TensorRef(key))
    if skipped:
        context.report.not_run["values of some tensors"] = f"{skipped:,} cannot be read"
    # A corrupt index has been reported, and would be the cause of these errors.
    if unreadable and not context.report.has(Code.INDEX_CORRUPT):
        # A data file that cannot be read, as for lack of permission, is as good as missing.
        yield from_error(unreadable[0], otherwise=Code.SHARD_MISSING)
    if failed:
        yield from _report_failed_checksums(context, failed, pieces)
    if non_finite:
        message = f"NaN or Inf in {counted(len(non_finite), 'tensor')}: {listed(non_finite, 2)}."
        message += _name_last_good_checkpoint(context.document)
        yield Finding(Code.NON_FINITE_WEIGHTS, message, list(non_finite.values()))
    # A frozen graph's constants are not all weights, so a huge one proves nothing.
    elif huge and not failed and not context.document.keeps_weights_as_constants:
        yield from _report_huge_weights(context.document, huge)
