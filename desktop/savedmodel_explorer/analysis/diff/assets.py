"""Asset files are compared here, by content."""

import hashlib
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.members import Member
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import FileRef
from savedmodel_explorer.text import size_text

_MOST_TEXT_BYTES = 2**23
_MOST_LINES_SHOWN = 500


def _digests(document: Document, problems: list[ExplorerError]) -> dict[str, bytes]:
    digests = {}
    for name, member in document.members.items():
        if name.startswith(("assets/", "assets.extra/")):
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
    return None if text is None else re.split(r"\r\n|\r|\n", text)


def _line_changes(old: list[str], new: list[str]) -> Iterator[tuple[str, str, str]]:
    """The lines of a vocabulary are distinct, so one pass aligns them."""
    in_old, in_new = set(old), set(new)
    ours = theirs = 0
    while ours < len(old) or theirs < len(new):
        was = old[ours] if ours < len(old) else None
        now = new[theirs] if theirs < len(new) else None
        if was is not None and (now is None or (was not in in_new and now in in_old)):
            ours += 1
            yield f"line {ours}", was, ""
        elif was is None or (now not in in_old and was in in_new):
            theirs += 1
            yield f"line {theirs}", "", now or ""
        else:
            ours, theirs = ours + 1, theirs + 1
            if was != now:
                yield f"line {theirs}", was, now or ""


def asset_changes(old: Document, new: Document, problems: list[ExplorerError]) -> Iterator[Change]:
    ours, theirs = _digests(old, problems), _digests(new, problems)
    fresh: dict[bytes, deque[str]] = defaultdict(deque)
    for name in sorted(theirs.keys() - ours.keys()):
        fresh[theirs[name]].append(name)

    def change(kind: ChangeKind, name: str, other: str) -> Change:
        made = Change(Area.ASSET, kind, name or other)
        if name:
            made.old, made.old_ref = size_text(old.members[name].size), _ref(old, name)
        if other:
            made.new, made.new_ref = size_text(new.members[other].size), _ref(new, other)
        return made

    for name, digest in sorted(ours.items()):
        if name not in theirs and fresh[digest]:
            other = fresh[digest].popleft()
            yield replace(change(ChangeKind.RENAMED, name, other), old=name, new=other)
        elif name not in theirs:
            yield change(ChangeKind.REMOVED, name, "")
        elif digest != theirs[name]:
            changed = change(ChangeKind.CHANGED, name, name)
            if (before := _lines(old.members[name])) and (after := _lines(new.members[name])):
                lines = list(islice(_line_changes(before, after), _MOST_LINES_SHOWN))
                changed.details = lines or [("line ends or encoding only", "", "")]
            yield changed
    for name in sorted(name for names in fresh.values() for name in names):
        yield change(ChangeKind.ADDED, "", name)


def _ref(document: Document, name: str) -> FileRef:
    return FileRef(document.location.path / name)
