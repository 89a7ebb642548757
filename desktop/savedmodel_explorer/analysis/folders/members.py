"""List the models of a folder, or the versions of a serving repository."""

from dataclasses import dataclass
from enum import StrEnum

from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.locating import repository
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.model.opening import read_document
from savedmodel_explorer.model.parts import Part


class VersionState(StrEnum):
    """What a server does with a version folder."""

    IDLE = ""
    """A server passes over it for another version, or the member is no version at all."""
    SERVED = "served"
    IGNORED = "ignored"


@dataclass
class Member:
    """One model of a folder, or one version in a serving repository."""

    location: Location
    name: str
    model: str = ""
    """The name of the served model, or "" outside a repository."""
    number: int | None = None
    state: VersionState = VersionState.IDLE
    previous: Location | None = None
    """The version before this one, of those that a server does not ignore."""
    size: int | None = None
    written: float = 0
    """When its newest file was written, in Unix seconds. It is 0 until `measure` has run."""
    writer: str = ""
    """The version of TensorFlow that wrote the model."""


def members_of(where: Location) -> list[Member]:
    """List a repository's versions and then any other models, without reading a file."""
    members = []
    for model in repository.served_models(where):
        previous = None
        served = model.served
        for version in model.versions:
            member = Member(
                version.location, version.location.path.name, model.name, version.number
            )
            if version.ignored:
                member.state = VersionState.IGNORED
            else:
                member.state = VersionState.SERVED if version is served else VersionState.IDLE
                member.previous = previous
                previous = version.location
            members.append(member)
    listed = {member.location for member in members}
    others = (other for other in where.others if other not in listed)
    return members + [Member(other, str(other.path.relative_to(where.path))) for other in others]


def measure(member: Member) -> None:
    """Fill in a member's size and the time at which it was written."""
    member.size, member.written = repository.size_and_time(member.location)
    jobs.step()


def identify(member: Member) -> list[ExplorerError]:
    """Fill in the size, time and writer, and return whatever stood in the way."""
    measure(member)
    if member.state == VersionState.IGNORED:
        return []
    try:
        document = read_document(member.location)
    except ExplorerError as error:
        return [error.copy()]
    member.writer = document.tensorflow_version
    return document.problems(Part.GRAPH)
