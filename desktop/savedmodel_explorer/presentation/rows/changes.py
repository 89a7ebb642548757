"""Lay the changes of a comparison out as one tree."""

from savedmodel_explorer.analysis.diff.change import AREAS, Area, Change, ChangeKind
from savedmodel_explorer.analysis.diff.compare import Comparison
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import ObjectRef, Ref, SignatureRef, TensorRef
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone

COLUMNS = ("Name", "Change", "Old → new")
_AREA_TITLES = {
    Area.SIGNATURE: "Signatures",
    Area.OBJECT: "Objects",
    Area.TENSOR: "Tensors",
    Area.OP: "Ops",
    Area.ASSET: "Assets",
    Area.METADATA: "Metadata",
}
_DEEPEST = 24
"""The most levels of nesting. The rest of a longer path stays in one name."""
_MOST_CHANGES_EXPANDED = 200
_MOST_OBJECT_CHANGES_EXPANDED = 12
"""Fewer than for other areas, since the objects would push the tensors out of sight."""
_ICON_OF_KIND = {
    ChangeKind.ADDED: Tone.ADDED,
    ChangeKind.REMOVED: Tone.REMOVED,
    ChangeKind.CHANGED: Tone.CHANGED,
    ChangeKind.RENAMED: Tone.CHANGED,
}


def _change_entry(name: str, change: Change) -> Entry:
    fields = listed((field for field, _, _ in change.details), 3)
    sides = " → ".join(filter(None, (change.old, change.new)))
    if fields and not sides:
        sides = f"differs in {fields}"
    cells = (name, "breaking" if change.breaking else change.change, sides)
    icon = Tone.ERROR if change.breaking else _ICON_OF_KIND[change.change]
    # Only the text of an added, removed or breaking row is coloured like its icon.
    tone = Tone.PLAIN if icon == Tone.CHANGED else icon
    return Entry(
        cells, [], tone=tone, icon=icon, help=change.summary, payload=change, expanded=True
    )


def _merge_with_only_child(entry: Entry) -> None:
    """Join an unchanged object with its only child into one row "a/b", for as long as it can."""
    while not entry.payload and len(entry.children) == 1:
        child = entry.children[0]
        child_name, *child_cells = child.cells
        entry.cells = (f"{entry.cells[0]}/{child_name}", *child_cells)
        entry.children, entry.payload = child.children, child.payload
        entry.tone, entry.icon, entry.help = child.tone, child.icon, child.help


def _nest_by_path(changes: list[Change]) -> list[Entry]:
    """Nest the changes of objects by path. Unchanged objects appear only as their ancestors."""
    children_at: dict[tuple[str, ...], list[Entry]] = {(): []}
    # Shorter paths come first, so that a changed parent has its row before its children need one.
    for change in sorted(changes, key=lambda change: change.name.count("/")):
        path = tuple(change.name.split("/", _DEEPEST))
        for depth in range(1, len(path)):
            ancestor = path[:depth]
            if ancestor not in children_at:
                children_at[ancestor] = []
                entry = Entry((ancestor[-1],), children_at[ancestor], expanded=True, icon="object")
                children_at[ancestor[:-1]].append(entry)
        entry = _change_entry(path[-1], change)
        # Where several changes have one path, the row of the first holds the children.
        if path not in children_at:
            children_at[path] = []
            entry.children = children_at[path]
        children_at[path[:-1]].append(entry)
    for siblings in children_at.values():
        for entry in siblings:
            _merge_with_only_child(entry)
    return children_at[()]


def _without_repeats(comparison: Comparison) -> list[Change]:
    """Leave out an object's change where that of its tensor, signature or parent says the same."""
    changes = comparison.changes
    tensors = {(change.old_ref, change.new_ref) for change in changes if change.area == Area.TENSOR}
    signatures = {
        f"signatures/{change.new_ref.key}"
        for change in changes
        if change.area == Area.SIGNATURE and isinstance(change.new_ref, SignatureRef)
    }
    details = {change.name: change.details for change in changes if change.area == Area.OBJECT}

    def as_tensor_ref(document: Document, ref: Ref | None) -> Ref | None:
        keys = document.objects.keys(ref.node) if isinstance(ref, ObjectRef) else ()
        return TensorRef(keys[0]) if keys else ref

    def is_told_elsewhere(change: Change) -> bool:
        fields = {name for name, _, _ in change.details}
        if fields == {"traces"}:
            # A function whose only change is in its traces may repeat its signature or its parent.
            parent, _, _ = change.name.rpartition("/")
            return change.name in signatures or details.get(parent) == change.details
        old_tensor = as_tensor_ref(comparison.old, change.old_ref)
        new_tensor = as_tensor_ref(comparison.new, change.new_ref)
        # An added or removed object has no details, and its tensor's change tells of it too.
        return fields.issubset({"type"}) and (old_tensor, new_tensor) in tensors

    return [
        change for change in changes if change.area != Area.OBJECT or not is_told_elsewhere(change)
    ]


def merged_tree(comparison: Comparison) -> list[Entry]:
    """Group the changes by area, with objects nested by path and repeats left out."""
    areas = []
    listed_once = _without_repeats(comparison)
    for area in AREAS:
        changes = [change for change in listed_once if change.area == area]
        if not changes:
            continue
        if area == Area.OBJECT:
            entries = _nest_by_path(changes)
            most = _MOST_OBJECT_CHANGES_EXPANDED
        else:
            entries = [_change_entry(change.title, change) for change in changes]
            most = _MOST_CHANGES_EXPANDED
        cells = (_AREA_TITLES[area], counted(len(changes), "change"))
        areas.append(Entry(cells, entries, tone=Tone.HEADING, expanded=len(changes) <= most))
    if areas and not any(area.expanded for area in areas):
        areas[0].expanded = True
    return areas
