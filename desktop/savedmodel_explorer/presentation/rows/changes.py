"""Lay the changes of a comparison out as one tree."""

from collections.abc import Sequence

from savedmodel_explorer.analysis.diff.change import AREAS, Change, ChangeKind
from savedmodel_explorer.analysis.diff.compare import Comparison
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import ObjectRef, Ref, SignatureRef, TensorRef
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone

COLUMNS = ("Name", "Change", "Old → new")
_TITLES = ("Signatures", "Objects", "Tensors", "Ops", "Assets", "Metadata")
_DEEPEST = 24
_MOST_FIELDS = 60


def _entry(name: str, change: Change) -> Entry:
    look = Tone.CHANGED if change.change == ChangeKind.RENAMED else Tone(change.change)
    fields = listed((name for name, _, _ in change.details), 3)
    sides = " → ".join(filter(None, (change.old, change.new)))
    sides = f"differs in {fields}" if fields and not sides else sides
    cells = (name, "breaking" if change.breaking else change.change, sides)
    icon = Tone.ERROR if change.breaking else look
    tone = Tone.PLAIN if icon == Tone.CHANGED else icon
    return Entry(
        cells, [], tone=tone, icon=icon, help=change.summary, payload=change, expanded=True
    )


def _by_path(changes: list[Change]) -> list[Entry]:
    """Unchanged objects stand in the tree only as the way to changed ones."""
    below: dict[tuple[str, ...], list[Entry]] = {(): []}
    for change in sorted(changes, key=lambda change: change.name.count("/")):
        steps = tuple(change.name.split("/", _DEEPEST))
        for depth in range(1, len(steps) + 1):
            if depth == len(steps) or steps[:depth] not in below:
                entry = Entry((steps[depth - 1],), expanded=True, icon="object")
                entry = _entry(steps[-1], change) if depth == len(steps) else entry
                entry.children = (
                    below.setdefault(steps[:depth], []) if steps[:depth] not in below else ()
                )
                below[steps[: depth - 1]].append(entry)
    for entry in (entry for siblings in below.values() for entry in siblings):
        while not entry.payload and len(entry.children) == 1:
            only = entry.children[0]
            entry.cells = (f"{entry.cells[0]}/{only.cells[0]}", *only.cells[1:])
            entry.children, entry.payload = only.children, only.payload
            entry.tone, entry.icon, entry.help = only.tone, only.icon, only.help
    return below[()]


def _without_repeats(comparison: Comparison) -> list[Change]:
    """Leave out an object's change where that of its tensor, signature or parent says the same."""
    changes = comparison.changes
    tensors = {(change.old_ref, change.new_ref) for change in changes if change.area == "tensor"}
    signatures = {
        f"signatures/{change.new_ref.key}"
        for change in changes
        if change.area == "signature" and isinstance(change.new_ref, SignatureRef)
    }
    details = {change.name: change.details for change in changes if change.area == "object"}

    def stored(document: Document, ref: Ref | None) -> Ref | None:
        keys = document.objects.keys(ref.node) if isinstance(ref, ObjectRef) else ()
        return TensorRef(keys[0]) if keys else ref

    def is_told_elsewhere(change: Change) -> bool:
        fields = {name for name, _, _ in change.details}
        if fields == {"traces"}:
            parent = change.name.rpartition("/")[0]
            return change.name in signatures or details.get(parent) == change.details
        sides = stored(comparison.old, change.old_ref), stored(comparison.new, change.new_ref)
        return fields <= {"type"} and sides in tensors

    return [one for one in changes if one.area != "object" or not is_told_elsewhere(one)]


def mark_differences(
    old: Sequence[Entry], new: Sequence[Entry], depth: int = 5
) -> tuple[list[Entry], list[Entry], bool]:
    """Copy two outlines so that the fields which differ are toned, and open with all above them."""
    ours, theirs = list(old), list(new)
    partners = {entry.cells[0]: entry for entry in reversed(theirs)}
    differs = False
    for entry in ours:
        if (other := partners.pop(entry.cells[0], None)) is None:
            continue
        is_inside = False
        if (
            depth
            and 0 < len(entry.children) <= _MOST_FIELDS
            and 0 < len(other.children) <= _MOST_FIELDS
        ):
            entry.children, other.children, is_inside = mark_differences(
                entry.children, other.children, depth - 1
            )
        entry.expanded = other.expanded = is_inside
        is_changed = entry.cells[1:2] != other.cells[1:2]
        if is_changed:
            entry.tone = other.tone = Tone.CHANGED
        differs |= is_inside or is_changed
    return ours, theirs, differs or len(old) != len(new)


def merged_tree(comparison: Comparison) -> list[Entry]:
    """Group the changes by area, with objects nested by path and repeats left out."""
    areas = []
    listed_once = _without_repeats(comparison)
    for area, title in zip(AREAS, _TITLES, strict=True):
        if not (changes := [change for change in listed_once if change.area == area]):
            continue
        short = (change.title for change in changes)
        entries = _by_path(changes) if area == "object" else list(map(_entry, short, changes))
        cells = (title, counted(len(changes), "change"))
        most = 12 if area == "object" else 200  # Objects would push the tensors out of sight.
        areas.append(Entry(cells, entries, tone=Tone.HEADING, expanded=len(changes) <= most))
    if areas and not any(area.expanded for area in areas):
        areas[0].expanded = True
    return areas
