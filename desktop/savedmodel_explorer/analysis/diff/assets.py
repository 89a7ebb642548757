"""Asset files are compared here, by content."""

import difflib
import hashlib
import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import FileRef
from savedmodel_explorer.text import size_text

_MOST_TEXT_BYTES = 2**23
_MOST_LINES_TO_ALIGN = 20_000
_MOST_LINES_SHOWN = 500


def _digests(document: Document, problems: list[ExplorerError]) -> dict[str, bytes]:
    digests, folder = {}, document.location.path
    for path, stamp in document.files.items() if document.is_saved_model else ():
        name = path.relative_to(folder).as_posix()
        if name.startswith(("assets/", "assets.extra/")):
            digest = hashlib.sha256()
            try:
                with files.opened(path, stamp) as file:
                    while block := file.stream.read(2**20):
                        jobs.step()
                        digest.update(block)
            except ExplorerError as error:
                problems.append(error.copy())
            digests[name] = digest.digest()
    return digests


def _lines(path: Path) -> list[str] | None:
    try:
        data = files.read_whole(path, _MOST_TEXT_BYTES)
    except ExplorerError:
        return None
    text = files.decode_text(data)
    return None if text is None else re.split(r"\r\n|\r|\n", text)


def _line_changes(old: list[str], new: list[str]) -> Iterator[tuple[str, str, str]]:
    same = next((i for i, (a, b) in enumerate(zip_longest(old, new)) if a != b), len(old))
    old, new = old[same:], new[same:]
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    spans = [(0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= _MOST_LINES_TO_ALIGN:
        spans = [
            op[1:]
            for op in difflib.SequenceMatcher(None, old, new).get_opcodes()
            if op[0] != "equal"
        ]
    for a_start, a_end, b_start, b_end in spans:
        for i, (a, b) in enumerate(zip_longest(old[a_start:a_end], new[b_start:b_end])):
            if a != b:
                yield f"line {same + 1 + i + (a_start if b is None else b_start)}", a or "", b or ""


def asset_changes(old: Document, new: Document, problems: list[ExplorerError]) -> Iterator[Change]:
    ours, theirs = _digests(old, problems), _digests(new, problems)
    fresh = sorted(theirs.keys() - ours.keys())

    def size(document: Document, name: str) -> str:
        return size_text(document.files[document.location.path / name].size)

    for name, digest in sorted(ours.items()):
        path = old.location.path / name
        other = name if name in theirs else next((n for n in fresh if theirs[n] == digest), None)
        if other is None:
            yield Change(
                Area.ASSET, ChangeKind.REMOVED, name, size(old, name), old_ref=FileRef(path)
            )
            continue
        other_path = new.location.path / other
        change = Change(
            Area.ASSET,
            ChangeKind.RENAMED,
            name,
            name,
            other,
            old_ref=FileRef(path),
            new_ref=FileRef(other_path),
        )
        if other != name:
            fresh.remove(other)
            yield change
        elif digest != theirs[name]:
            change.change, change.old, change.new = (
                ChangeKind.CHANGED,
                size(old, name),
                size(new, name),
            )
            if (before := _lines(path)) and (after := _lines(other_path)):
                lines = list(islice(_line_changes(before, after), _MOST_LINES_SHOWN))
                change.details = lines or [("line ends or encoding only", "", "")]
            yield change
    for name in fresh:
        yield Change(
            Area.ASSET,
            ChangeKind.ADDED,
            name,
            new=size(new, name),
            new_ref=FileRef(new.location.path / name),
        )
