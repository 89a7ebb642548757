"""Hold what a rule is given, and what it answers."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Evidence, Finding, Report
from savedmodel_explorer.analysis.checks.runner import run_checks
from savedmodel_explorer.analysis.folders.checking import check_model, check_path
from savedmodel_explorer.analysis.loaders.loader import LOADER_TITLES, LoaderName, Loading
from savedmodel_explorer.analysis.loaders.loaders import loaders_of
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.formats.keras.keras_file import KerasFile
from savedmodel_explorer.locating.locate import as_path
from savedmodel_explorer.locating.location import KIND_NAMES, Location
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.opening import Tags, default_member


@dataclass
class Cause:
    """One explanation of an error, with its fix."""

    message: str
    fix: str
    evidence: Sequence[Evidence] = ()
    command: str = ""
    is_confirmed: bool = True
    """Whether the files prove the cause."""
    code: str = ""
    """The code of the rule that found the cause."""


def contradicted(but: str, evidence: Sequence[Evidence] = ()) -> Cause:
    """Make the answer for an error that the files do not bear out. `but` says why."""
    fix = "Make sure that the program opens this very path, and this version of it."
    return Cause(
        f"These files do not bear the error out: {but}.", fix, evidence, is_confirmed=False
    )


def likely(message: str, fix: str, evidence: Sequence[Evidence] = ()) -> Cause:
    """Make a cause that lies in the user's program or request, which the files cannot prove."""
    return Cause(message, fix, evidence, is_confirmed=False)


def cause_of(finding: Finding) -> Cause:
    """Turn a finding of the health check into a confirmed cause."""
    return Cause(finding.message, finding.fix, finding.evidence, finding.command)


@dataclass
class Facts:
    """What the rules know of a model: its location, its document if it opens, and a quick check."""

    given: Path
    """The path as the user named it, which may lie around the model."""
    location: Location
    document: Document | None
    report: Report
    folder_findings: list[Finding] = field(default_factory=list)

    @staticmethod
    def of_document(document: Document) -> "Facts":
        """Gather the facts of an open document, with a quick check."""
        where = document.location
        return Facts(where.shown_path, where, document, run_checks(document, quick=True))

    @staticmethod
    def at_path(path: str | os.PathLike[str], tags: Tags) -> "Facts":
        """Gather the facts of the model at a path, or of a collection's default model."""
        checked = next(check_path(path, tags, quick=True, runtime=None))
        about_folder: list[Finding] = []
        # An unreadable path comes back as a collection with no members (`others`) to pick from.
        if checked.location.others and checked.location.is_collection:
            about_folder = checked.report.findings
            checked = check_model(default_member(checked.location), tags, quick=True, runtime=None)
        return Facts(
            as_path(path), checked.location, checked.document, checked.report, about_folder
        )

    def finding(self, *codes: Code) -> Cause | None:
        """Return the first finding that has one of these codes, as a cause."""
        every = (*self.report.findings, *self.folder_findings)
        return next((cause_of(finding) for finding in every if finding.code in codes), None)

    @once
    def loaders(self) -> dict[LoaderName, Loading]:
        """The answer of every loader, or nothing if the model does not open."""
        return loaders_of(self.document, self.report) if self.document else {}

    @property
    def keras_file(self) -> KerasFile | None:
        return self.document.keras_file if self.document else None

    @property
    def what(self) -> str:
        """A clause that names the model and its kind of file, to begin a message with."""
        return f"{self.location.title} is a {KIND_NAMES[self.location.kind]}"

    def loaded_with(
        self, message: str, *names: LoaderName, evidence: Sequence[Evidence] = ()
    ) -> Cause:
        """Make a cause whose fix is the code of the first loader that has any, `names` first."""
        for name in (*names, *self.loaders):
            loading = self.loaders.get(name)
            if loading and loading.code:
                fix = f"Load it with {LOADER_TITLES[name]}, as below."
                return Cause(message, fix, evidence, command=loading.code)
        fix = "No loader takes the file as it is. Load its weights into the author's code."
        return Cause(message, fix, evidence)


Explain = Callable[[Facts, re.Match[str]], Cause | None]


class Rule(NamedTuple):
    """A pattern of error text, and the function that explains a match."""

    code: str
    pattern: str
    explain: Explain
    """The function that gives the cause, or None where the rule turns out not to apply."""
