"""Give each member of a folder a quick check, and compare each version with the last."""

from dataclasses import dataclass

from savedmodel_explorer.analysis.checks.finding import Report
from savedmodel_explorer.analysis.diff.compare import Comparison, compare
from savedmodel_explorer.analysis.folders.checking import check_model
from savedmodel_explorer.analysis.folders.members import Member, VersionState, measure


@dataclass
class Surveyed:
    """A member of a folder, with its quick check and its changes since the version before."""

    member: Member
    report: Report | None = None
    changes: str = ""
    breaking: bool = False


def _changes_text(comparison: Comparison) -> str:
    parts = [comparison.tally] if comparison.changes else []
    if comparison.problems:
        parts.append("not all could be compared")
    text = "; ".join(parts) or "nothing"
    return f"breaks clients: {text}" if comparison.breaking else text


def examine(rows: list[Surveyed]) -> None:
    """Fill the rows in, one by one. No tensor data is read."""
    # The window shows the rows as they fill, so every size comes before the slower checks.
    for row in rows:
        measure(row.member)
    last = None
    for row in rows:
        member = row.member
        if member.state == VersionState.IGNORED:
            continue
        checked = check_model(member.location, tags=None, quick=True, runtime=None)
        document = checked.document
        if document and last and last.location == member.previous:
            comparison = compare(last, document, quick=True)
            row.breaking, row.changes = comparison.breaking, _changes_text(comparison)
        elif member.previous:
            row.changes = "nothing could be compared"
        member.writer = document.tensorflow_version if document else ""
        row.report = checked.report
        last = document
