"""Differences in the computation: op counts, and settings and constants under a signature."""

from collections import Counter
from collections.abc import Iterator

from savedmodel_explorer.analysis import relations
from savedmodel_explorer.analysis.diff.change import ADDED, CHANGED, REMOVED, Change
from savedmodel_explorer.analysis.fields import message_summary
from savedmodel_explorer.model import structure
from savedmodel_explorer.model.computation import Reach
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import SignatureRef
from savedmodel_explorer.schema import dtypes
from savedmodel_explorer.text import counted

_INCIDENTAL = {
    "shared_name",
    "container",
    "config_proto",
    "config",
    "executor_type",
    "seed",
    "seed2",
}
_INCIDENTAL |= {"token", "debug_name", "frame_name", "metadata", "module", "template", "message"}
_MOST_DETAILS = 50
Fact = tuple[str, int]
"""How it reads, and a hash of what that text leaves out."""


def _counts(document: Document) -> Counter[str]:
    total: Counter[str] = Counter()
    for counts in document.computation.op_counts.values() if document.computation else ():
        total.update(counts)
    return total


def _facts(reach: Reach) -> tuple[Counter[Fact], Counter[Fact]]:
    """The floating-point constants, and the op settings other than types, shapes and names."""
    constants: Counter[Fact] = Counter()
    settings: Counter[Fact] = Counter()
    for _, op in reach.ops():
        for name, value in op.attr.items():
            if name.startswith("_") or name in _INCIDENTAL:
                continue
            kind = value.WhichOneof("value")
            if kind == "tensor" and dtypes.is_inexact(dtypes.dtype_name(value.tensor.dtype)):
                constants[
                    structure.literal(value.tensor), hash(value.tensor.SerializeToString())
                ] += 1
            elif kind in ("s", "b", "f", "i") or value.list.i:
                settings[f"{op.op}.{name} = {message_summary(value)}", 0] += 1
    return constants, settings


def _fact_change(area: str, key: str, what: str, old: Counter[Fact], new: Counter[Fact]) -> Change:
    gone, fresh = old - new, new - old
    details = [("", text, "") for text, _ in sorted(gone)[:_MOST_DETAILS]]
    details += [("", "", text) for text, _ in sorted(fresh)[:_MOST_DETAILS]]
    summary = f"{counted(max(gone.total(), fresh.total()), what)} not the same"
    ref = SignatureRef(key)
    name = f"{what}s under {key}"
    return Change(area, CHANGED, name, new=summary, details=details, old_ref=ref, new_ref=ref)


def op_changes(old: Document, new: Document) -> Iterator[Change]:
    if not old.meta or not new.meta or old.meta.graph_def == new.meta.graph_def:
        return
    before, after = _counts(old), _counts(new)
    for op in sorted(before | after):
        if before[op] != after[op]:
            kind = CHANGED if before[op] and after[op] else ADDED if after[op] else REMOVED
            was, now = (f"{count:,}" if count else "" for count in (before[op], after[op]))
            yield Change("op", kind, op, was, now)
    ours, theirs = relations.entry_points(old), relations.entry_points(new)
    for key in (one.key for one in old.public_signatures if one.key in theirs):
        (our_constants, our_settings), (their_constants, their_settings) = map(
            _facts, (ours[key], theirs[key])
        )
        if our_constants != their_constants:
            yield _fact_change("tensor", key, "graph constant", our_constants, their_constants)
        # Other ops bring other settings, which would only repeat the counts.
        if before == after and our_settings != their_settings:
            yield _fact_change("op", key, "op setting", our_settings, their_settings)
