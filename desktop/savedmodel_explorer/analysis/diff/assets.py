"""Compare asset files by content."""

import hashlib
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind
from savedmodel_explorer.analysis.diff.objects import flattened
from savedmodel_explorer.base.text import listed, size_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.keras.pretrained import CONFIG, METADATA, read_json
from savedmodel_explorer.formats.members import Member
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import FileRef

_MOST_TEXT_BYTES = 2**23
"""A larger file is said to differ, without the lines or fields in which it does."""
_MOST_LINES_SHOWN = 500
_MOST_FILES_NAMED = 12
_LINE_END = re.compile(r"\r\n|\r|\n")


def _compared_side_files(document: Document, other: Document) -> set[str]:
    """Return the names of the side files that are compared by content."""
    if document.publisher != other.publisher:
        # `side_files_left_out` tells the user which files this passes over.
        return set()
    if document.has_keras_config:
        # A preset's config.json is compared as its layers, and its metadata.json is only a date.
        return document.side_files.keys() - {CONFIG, METADATA}
    return set(document.side_files)


def side_files_left_out(old: Document, new: Document) -> list[str]:
    """Name the files in the folders of pretrained models that a comparison passes over."""
    names = {*old.strangers, *new.strangers}
    if old.publisher != new.publisher:
        # The side files in a subfolder are assets, which are always compared.
        names |= {name for name in (*old.side_files, *new.side_files) if "/" not in name}
    return [f"Not compared: {listed(sorted(names), _MOST_FILES_NAMED)}."] if names else []


def _digests(
    document: Document, other: Document, problems: list[ExplorerError]
) -> dict[str, bytes]:
    digests = {}
    side_files = _compared_side_files(document, other)
    for name, member in document.members.items():
        if name in side_files or name.startswith(("assets/", "assets.extra/")):
            digest = hashlib.sha256()
            try:
                for block in member.blocks():
                    digest.update(block)
            except ExplorerError as error:
                problems.append(error.copy())
            digests[name] = digest.digest()
    return digests


def _lines(member: Member) -> list[str] | None:
    try:
        data = member.read(_MOST_TEXT_BYTES)
    except ExplorerError:
        return None
    text = files.decode_text(data)
    return None if text is None else _LINE_END.split(text)


def _line_changes(old: list[str], new: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield each line that was removed, added or replaced, with its old and new text.

    The lines of a vocabulary are distinct, so one pass aligns them.
    """
    in_old, in_new = set(old), set(new)
    old_index = new_index = 0
    while old_index < len(old) or new_index < len(new):
        was = old[old_index] if old_index < len(old) else None
        now = new[new_index] if new_index < len(new) else None
        # If neither line is in the other file, the new one replaces the old in the last branch.
        is_removed = now is None or (was not in in_new and now in in_old)
        # Only the first branch is reached with `now` as None, so `or ""` below is for mypy.
        if was is not None and is_removed:
            old_index += 1
            yield f"line {old_index}", was, ""
        elif was is None or (now not in in_old and was in in_new):
            new_index += 1
            yield f"line {new_index}", "", now or ""
        else:
            old_index += 1
            new_index += 1
            if was != now:
                yield f"line {new_index}", was, now or ""


def _field_changes(old: Member, new: Member) -> list[tuple[str, str, str]]:
    """Compare two JSON files by field. Return [] for any other kind of file."""
    if old.shown.suffix != ".json" or max(old.size, new.size) > _MOST_TEXT_BYTES:
        return []
    try:
        before, after = (dict(flattened(read_json(side), skipped=())) for side in (old, new))
    except ExplorerError:
        return []
    rows = ((name, before.get(name, ""), after.get(name, "")) for name in before | after)
    changed = ((name, was, now) for name, was, now in rows if was != now)
    return list(islice(changed, _MOST_LINES_SHOWN))


def _content_changes(old: Member, new: Member) -> list[tuple[str, str, str]]:
    """List how two files differ: by field if they are JSON, else by line if they are text."""
    if fields := _field_changes(old, new):
        return fields
    before = _lines(old)
    after = _lines(new) if before else None
    if not before or not after:
        return []
    lines = list(islice(_line_changes(before, after), _MOST_LINES_SHOWN))
    return lines or [("line ends or encoding only", "", "")]


def asset_changes(old: Document, new: Document, problems: list[ExplorerError]) -> Iterator[Change]:
    """Yield the assets and side files that differ. Errors in reading go to `problems`."""
    ours, theirs = _digests(old, new, problems), _digests(new, old, problems)
    # The names that only the new model has are kept by digest, which finds the renamed files.
    fresh: dict[bytes, deque[str]] = defaultdict(deque)
    for name in sorted(theirs.keys() - ours.keys()):
        fresh[theirs[name]].append(name)

    def change(kind: ChangeKind, old_name: str, new_name: str) -> Change:
        made = Change(Area.ASSET, kind, old_name or new_name)
        if old_name:
            made.old, made.old_ref = size_text(old.members[old_name].size), _ref(old, old_name)
        if new_name:
            made.new, made.new_ref = size_text(new.members[new_name].size), _ref(new, new_name)
        return made

    for name, digest in sorted(ours.items()):
        if name not in theirs and fresh[digest]:
            other = fresh[digest].popleft()
            yield replace(change(ChangeKind.RENAMED, name, other), old=name, new=other)
        elif name not in theirs:
            yield change(ChangeKind.REMOVED, name, "")
        elif digest != theirs[name]:
            changed = change(ChangeKind.CHANGED, name, name)
            changed.details = _content_changes(old.members[name], new.members[name])
            yield changed
    for name in sorted(name for names in fresh.values() for name in names):
        yield change(ChangeKind.ADDED, "", name)


def _ref(document: Document, name: str) -> FileRef:
    return FileRef(document.location.path / name)
