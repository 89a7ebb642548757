"""The members of a folder or serving repository, each with its health and what it changed."""

from dataclasses import dataclass

from savedmodel_explorer.analysis.checks.finding import Report
from savedmodel_explorer.analysis.diff.compare import compare
from savedmodel_explorer.analysis.folders.checking import check_model
from savedmodel_explorer.jobs import Job
from savedmodel_explorer.locating import repository
from savedmodel_explorer.locating.location import Location


@dataclass
class Member:
    location: Location
    name: str
    model: str = ""
    """Empty outside a repository."""
    state: str = ""
    previous: Location | None = None
    size: int | None = None
    written: float = 0
    writer: str = ""
    report: Report | None = None
    changes: str = ""
    breaking: bool = False


def members(where: Location) -> list[Member]:
    found = []
    for model in repository.served_models(where):
        previous = None
        for version in model.versions:
            state = "ignored" if version.ignored else "served" * (version is model.served)
            before, previous = (None, previous) if version.ignored else (previous, version.location)
            found.append(
                Member(version.location, version.location.path.name, model.name, state, before)
            )
    listed = {member.location for member in found}
    others = (one for one in where.others if one not in listed)
    return found + [Member(one, str(one.path.relative_to(where.path))) for one in others]


def examine(listed: list[Member], job: Job) -> None:
    """Fills the members in, one by one. No tensor data is read."""
    for member in listed:
        member.size, member.written = repository.size_and_time(member.location)
        job.step()
    last = None
    for member in (one for one in listed if one.state != "ignored"):
        checked = check_model(member.location, None, True, None, job)
        document = checked.document
        if document and last and last.location == member.previous:
            result = compare(last, document, read_values=False, job=job)
            member.breaking = result.breaking
            parts = [result.tally, "not all could be compared" * bool(result.problems)]
            tally = "; ".join(filter(None, parts)) or "nothing"
            member.changes = "breaks clients: " * result.breaking + tally
        elif member.previous:
            member.changes = "nothing could be compared"
        member.writer = document.tensorflow_version if document else ""
        member.report, last = checked.report, document
