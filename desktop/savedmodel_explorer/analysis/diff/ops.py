"""This module finds differences in the computation."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from savedmodel_explorer.analysis.browsing import relations
from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind
from savedmodel_explorer.analysis.diff.op_facts import Fact, facts_of, output_facts
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import SignatureRef
from savedmodel_explorer.model.signatures import INIT_KEY
from savedmodel_explorer.text import counted

_MOST_DETAILS = 50


def _counts(document: Document) -> Counter[str]:
    total: Counter[str] = Counter()
    for counts in document.computation.op_counts.values() if document.computation else ():
        total.update(counts)
    return total


def _fact_change(key: str, area: Area, what: str, old: Counter[Fact], new: Counter[Fact]) -> Change:
    gone, fresh = old - new, new - old
    sides = ([text for text, _ in sorted(side)[:_MOST_DETAILS]] for side in (gone, fresh))
    details = [(what, was, now) for was, now in zip_longest(*sides, fillvalue="")]
    summary = f"{counted(max(gone.total(), fresh.total()), what)} not the same"
    ref = None if key == INIT_KEY else SignatureRef(key)
    name = f"{what}s under {'the init op' if key == INIT_KEY else key}"
    return Change(
        area, ChangeKind.CHANGED, name, new=summary, details=details, old_ref=ref, new_ref=ref
    )


def _output_changes(old: Document, new: Document, key: str) -> Iterator[Change]:
    if key in old.signatures and key in new.signatures and key != INIT_KEY:
        common = set(old.signatures[key].outputs) & set(new.signatures[key].outputs)
        was, now = output_facts(old, key, common), output_facts(new, key, common)
        if was != now:
            yield _fact_change(key, Area.OP, "output source", was, now)


def op_changes(old: Document, new: Document) -> Iterator[Change]:
    if not old.meta or not new.meta:
        return
    if old.meta.graph_def == new.meta.graph_def:
        for signature in old.public_signatures:
            yield from _output_changes(old, new, signature.key)
        return
    before, after = _counts(old), _counts(new)
    for op in sorted(before | after):
        if before[op] != after[op]:
            kind = (
                ChangeKind.CHANGED
                if before[op] and after[op]
                else ChangeKind.ADDED
                if after[op]
                else ChangeKind.REMOVED
            )
            was, now = (f"{count:,}" if count else "" for count in (before[op], after[op]))
            yield Change(Area.OP, kind, op, was, now)
    ours, theirs = relations.entry_points(old), relations.entry_points(new)
    for key in (key for key in ours if key in theirs):
        a, b = facts_of(old, ours[key]), facts_of(new, theirs[key])
        aspects = [(Area.TENSOR, "graph constant", a.floats, b.floats)]
        aspects += [(Area.OP, "text constant", a.texts, b.texts)]
        # Other ops bring other settings and indexes, which would only repeat the counts.
        if before == after or a.counts == b.counts:
            aspects += [(Area.OP, "op setting", a.settings, b.settings)]
            aspects += [(Area.OP, "integer constant", a.integers, b.integers)]
            if all(was == now for _, _, was, now in aspects):
                aspects += [(Area.OP, "op input", a.wiring, b.wiring)]
                if a.wiring == b.wiring:
                    yield from _output_changes(old, new, key)
        yield from (_fact_change(key, *one) for one in aspects if one[2] != one[3])
