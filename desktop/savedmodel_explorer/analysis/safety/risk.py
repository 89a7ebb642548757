"""Hold what a scan finds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from savedmodel_explorer.base.text import listed
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.model.refs import FileRef, Ref

UNSCANNED_FILES = (
    "Loading a model does not open such files, "
    "but a pickle, script or library can run any code if you load it."
)


class RiskKind(StrEnum):
    """What a model can do to the machine. Risks are listed in this order."""

    RUNS_CODE = "runs-code"
    IMPORTS_MODULE = "imports-module"
    WRITES_FILE = "writes-file"
    NETWORK = "network"
    READS_FILE = "reads-file"
    OPAQUE = "opaque"


class When(StrEnum):
    """The moment at which a risk takes effect."""

    LOAD = "load"
    CALL = "call"
    RELEASE = "release"
    """When TensorFlow destroys one of the model's resources, such as a table."""


class ScanVerdict(StrEnum):
    """The conclusion from all the risks of a scan."""

    NOTHING_FOUND = "nothing_found"
    CANNOT_TELL = "cannot_tell"
    RISKY = "risky"


@dataclass(frozen=True)
class Risk:
    """One thing that a model can do to the machine, or one part that cannot be judged."""

    kind: RiskKind
    when: When
    where: str
    """The layer, or the op with the calls that lead to it."""
    message: str
    target: str | None = None
    """What the risk is aimed at, such as a path, an address, a module or a function."""
    ref: Ref | None = None
    refused_by: tuple[str, ...] = ()
    """The loaders that refuse it with their default arguments."""
    strings: tuple[str, ...] = ()
    """The readable names and texts in stored code."""


@dataclass
class Scan:
    """The risks of one model, with what was and was not read."""

    location: Location
    risks: list[Risk] = field(default_factory=list)
    covered: list[str] = field(default_factory=list)
    """The names of the parts that were read."""
    notes: list[str] = field(default_factory=list)
    unscanned: list[str] = field(default_factory=list)
    """The files beside the model that can hold code. Loading the model opens none."""

    @property
    def all_notes(self) -> list[str]:
        """The notes, followed by one on any files that were not scanned."""
        if not self.unscanned:
            return self.notes
        return [*self.notes, f"Not scanned: {listed(self.unscanned, 6)}. {UNSCANNED_FILES}"]


def verdict_on(risks: Iterable[Risk]) -> ScanVerdict:
    """Sum risks up. If all of them are opaque, the verdict is that it cannot be told."""
    kinds = {risk.kind for risk in risks}
    if kinds - {RiskKind.OPAQUE}:
        return ScanVerdict.RISKY
    return ScanVerdict.CANNOT_TELL if kinds else ScanVerdict.NOTHING_FOUND


def unread(error: ExplorerError) -> Risk:
    """Turn an error in reading into an opaque risk."""
    where, ref = (error.file.name, FileRef(error.file)) if error.file else ("the model", None)
    return Risk(RiskKind.OPAQUE, When.LOAD, where, f"Not all was read: {error.brief}", ref=ref)
