"""Hold what a scan finds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.model.refs import FileRef, Ref
from savedmodel_explorer.text import listed

UNSCANNED_FILES = (
    "Loading a model does not open such files, "
    "but a pickle, script or library can run any code if you load it."
)


class RiskKind(StrEnum):
    RUNS_CODE = "runs-code"
    IMPORTS_MODULE = "imports-module"
    WRITES_FILE = "writes-file"
    NETWORK = "network"
    READS_FILE = "reads-file"
    OPAQUE = "opaque"


class When(StrEnum):
    LOAD = "load"
    CALL = "call"
    RELEASE = "release"


class ScanVerdict(StrEnum):
    NOTHING_FOUND = "nothing_found"
    CANNOT_TELL = "cannot_tell"
    RISKY = "risky"


@dataclass(frozen=True)
class Risk:
    kind: RiskKind
    when: When
    where: str
    """It names the layer, or the op with the calls that lead to it."""
    message: str
    target: str | None = None
    ref: Ref | None = None
    refused_by: tuple[str, ...] = ()
    """These loaders refuse it with their default arguments."""
    strings: tuple[str, ...] = ()
    """These are the readable names and texts in stored code."""


@dataclass
class Scan:
    location: Location
    risks: list[Risk] = field(default_factory=list)
    covered: list[str] = field(default_factory=list)
    """It names what was read."""
    notes: list[str] = field(default_factory=list)
    unscanned: list[str] = field(default_factory=list)
    """These files lie beside the model and can hold code. Loading the model opens none."""

    @property
    def all_notes(self) -> list[str]:
        if not self.unscanned:
            return self.notes
        return [*self.notes, f"Not scanned: {listed(self.unscanned, 6)}. {UNSCANNED_FILES}"]


def verdict_on(risks: Iterable[Risk]) -> ScanVerdict:
    kinds = {risk.kind for risk in risks}
    if kinds - {RiskKind.OPAQUE}:
        return ScanVerdict.RISKY
    return ScanVerdict.CANNOT_TELL if kinds else ScanVerdict.NOTHING_FOUND


def unread(error: ExplorerError) -> Risk:
    where, ref = (error.file.name, FileRef(error.file)) if error.file else ("the model", None)
    return Risk(RiskKind.OPAQUE, When.LOAD, where, f"Not all was read: {error.brief}", ref=ref)
