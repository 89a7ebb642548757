"""Mark the fields in which the inspections of two versions of a thing differ."""

from collections import defaultdict
from collections.abc import Sequence

from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone

_MOST_FIELDS = 60
"""The most children of an entry that are still compared one by one."""
_MOST_LEVELS_COMPARED = 5
"""A deeper comparison would mark more fields, but would have to build their lazy entries."""


def _value_of(entry: Entry) -> str | None:
    return entry.cells[1] if len(entry.cells) > 1 else None


def _has_few_children(entry: Entry) -> bool:
    return 0 < len(entry.children) <= _MOST_FIELDS


def mark_differences(
    old: Sequence[Entry], new: Sequence[Entry], depth: int = _MOST_LEVELS_COMPARED
) -> tuple[list[Entry], list[Entry], bool]:
    """Colour the fields that differ between two outlines, and expand the entries above them.

    Return both outlines as lists, and whether they differ. Entries are paired by name, and
    those that share a name are paired in order. An entry that only one side has counts as a
    difference, but is not coloured.
    """
    old_entries, new_entries = list(old), list(new)
    unpaired: dict[str, list[Entry]] = defaultdict(list)
    for entry in new_entries:
        unpaired[entry.cells[0]].append(entry)
    differs = False
    for entry in old_entries:
        namesakes = unpaired[entry.cells[0]]
        if not namesakes:
            differs = True
            continue
        other = namesakes.pop(0)
        differs_below = False
        if depth and _has_few_children(entry) and _has_few_children(other):
            entry.children, other.children, differs_below = mark_differences(
                entry.children, other.children, depth - 1
            )
        entry.expanded = other.expanded = differs_below
        is_changed = _value_of(entry) != _value_of(other)
        if is_changed:
            entry.tone = other.tone = Tone.CHANGED
        if differs_below or is_changed:
            differs = True
    has_added_entries = any(unpaired.values())
    return old_entries, new_entries, differs or has_added_entries
