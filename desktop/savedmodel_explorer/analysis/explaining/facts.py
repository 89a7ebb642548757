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
from savedmodel_explorer.formats.keras.keras_file import KerasFile
from savedmodel_explorer.lazy import once
from savedmodel_explorer.locating.locate import as_path
from savedmodel_explorer.locating.location import KIND_NAMES, Location
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.opening import Tags, default_member


@dataclass
class Cause:
    message: str
    fix: str
    evidence: Sequence[Evidence] = ()
    command: str = ""
    is_confirmed: bool = True
    """It is true only where the files prove the cause."""
    code: str = ""


def contradicted(but: str, evidence: Sequence[Evidence] = ()) -> Cause:
    fix = "Make sure that the program opens this very path, and this version of it."
    return Cause(f"These files do not bear the error out: {but}.", fix, evidence, "", False)


def likely(message: str, fix: str, evidence: Sequence[Evidence] = ()) -> Cause:
    """Make a cause that lies in the user's program or request, which the files cannot prove."""
    return Cause(message, fix, evidence, is_confirmed=False)


def cause_of(finding: Finding) -> Cause:
    return Cause(finding.message, finding.fix, finding.evidence, finding.command)


@dataclass
class Facts:
    given: Path
    """This is the path as the user named it, which may lie around the model."""
    location: Location
    document: Document | None
    report: Report
    folder_findings: list[Finding] = field(default_factory=list)

    @staticmethod
    def of_document(document: Document) -> "Facts":
        where = document.location
        return Facts(where.shown_path, where, document, run_checks(document, quick=True))

    @staticmethod
    def at_path(path: str | os.PathLike[str], tags: Tags) -> "Facts":
        first = checked = next(check_path(path, tags, True, None))
        if first.location.others and first.location.is_collection:
            checked = check_model(default_member(first.location), tags, True, None)
        about_folder = [] if checked is first else first.report.findings
        return Facts(
            as_path(path), checked.location, checked.document, checked.report, about_folder
        )

    def finding(self, *codes: Code) -> Cause | None:
        every = (*self.report.findings, *self.folder_findings)
        return next((cause_of(finding) for finding in every if finding.code in codes), None)

    @once
    def loaders(self) -> dict[LoaderName, Loading]:
        return loaders_of(self.document, self.report) if self.document else {}

    @property
    def keras_file(self) -> "KerasFile | None":
        return self.document.keras_file if self.document else None

    @property
    def what(self) -> str:
        return f"{self.location.title} is a {KIND_NAMES[self.location.kind]}"

    def loaded_with(
        self, message: str, *names: LoaderName, evidence: Sequence[Evidence] = ()
    ) -> Cause:
        """The fix is the code of the first of these loaders that has any."""
        for name in (*names, *self.loaders):
            if (loading := self.loaders.get(name)) and loading.code:
                fix = f"Load it with {LOADER_TITLES[name]}, as below."
                return Cause(message, fix, evidence, loading.code)
        fix = "No loader takes the file as it is. Load its weights into the author's code."
        return Cause(message, fix, evidence)


Explain = Callable[[Facts, re.Match[str]], Cause | None]


class Rule(NamedTuple):
    code: str
    pattern: str
    explain: Explain
    """It answers None where the rule turns out not to apply."""
