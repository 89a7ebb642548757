"""Hold what a check is given and what it reports."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from savedmodel_explorer.analysis.checks.codes import CODES, SEVERITIES, Code, Severity, Stops
from savedmodel_explorer.analysis.converting.verdict import Conversion, Converter
from savedmodel_explorer.base.shells import removal_line
from savedmodel_explorer.base.text import USUAL_ENDING, counted
from savedmodel_explorer.errors import GAVE_UP, ExplorerError
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import key_name
from savedmodel_explorer.model.ops.computation import Computation
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import FileRef, Ref, TensorRef

MOST_EVIDENCE = 200
_MOST_FILES_IN_A_COMMAND = 8
_SEVERITY_NOUNS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFO: "note"}


@dataclass(frozen=True)
class Evidence:
    """One line in support of a finding, with the thing that it points at."""

    text: str
    ref: Ref | None = None


@dataclass
class Finding:
    """One result of the health check. Without a fix of its own, it takes its code's."""

    code: Code
    message: str
    evidence: Sequence[Evidence] = ()
    fix: str = ""
    command: str = ""
    """A line of Python or shell for the user to run. We never run it."""

    files: list[Path] = field(init=False)
    """All the files in the evidence, before a long list is cut."""

    def __post_init__(self) -> None:
        self.files = [item.ref.path for item in self.evidence if isinstance(item.ref, FileRef)]
        self.fix = self.fix or self.code.fix
        # The table of codes has backticks because it is also written into the manual.
        self.fix = self.fix.replace("`", "")
        self.message = self.message.replace(USUAL_ENDING, "")
        if len(self.evidence) > MOST_EVIDENCE:
            more = Evidence(f"and {len(self.evidence) - MOST_EVIDENCE:,} more")
            self.evidence = [*self.evidence[:MOST_EVIDENCE], more]

    @property
    def severity(self) -> Severity:
        return self.code.severity

    @property
    def ref(self) -> Ref | None:
        """The first thing that the evidence points at, if any."""
        return next((item.ref for item in self.evidence if item.ref), None)


@dataclass
class Report:
    """All that a health check found, and what it could not check."""

    findings: list[Finding] = field(default_factory=list)
    not_run: dict[str, str] = field(default_factory=dict)
    """The reason for each check that could not run, by the check's name."""
    notes: list[str] = field(default_factory=list)
    conversions: dict[Converter, Conversion] = field(default_factory=dict)
    """The verdicts of only those converters that were asked about."""
    pending: bool = False
    """Whether a full check is on its way to replace this quick one."""
    interrupted: bool = False
    """Whether that full check was cancelled, or failed."""

    @property
    def lets_python_load(self) -> bool:
        stopping = (Stops.EVERY_LOADER, Stops.PYTHON)
        return not any(finding.code.stops in stopping for finding in self.findings)

    def has(self, *codes: Code) -> bool:
        """Say whether any finding has one of these codes."""
        return any(finding.code in codes for finding in self.findings)


def tally(findings: Iterable[Finding]) -> str:
    """Count findings by severity, as in "1 error, 2 notes"."""
    severities = [finding.severity for finding in findings]
    counts = [
        counted(severities.count(severity), _SEVERITY_NOUNS[severity])
        for severity in SEVERITIES
        if severity in severities
    ]
    return ", ".join(counts) or "no problems found"


def summarize_evidence(evidence: Sequence[Evidence]) -> str:
    """Give the text of the first piece of evidence, and say how many more there are."""
    more = f" (and {len(evidence) - 1:,} more)" if len(evidence) > 1 else ""
    return f"{evidence[0].text}{more}"


class NotRun(Exception):
    """The error of a check that applies to the model but cannot be carried out."""


@dataclass
class Context:
    """What each check is given: the document, any target release, and the report so far."""

    document: Document
    runtime: str | None
    report: Report
    """What the earlier checks found, so that one cause gives one finding."""

    def sound_graph(self) -> Computation | None:
        """Return the graph, or None where the format has none. Raise NotRun if it is damaged.

        A check that ignores the result calls this only to be stopped by a damaged graph.
        """
        if self.document.damage(Part.GRAPH) or self.report.has(Code.MODEL_FILE_CORRUPT):
            raise NotRun("the graph file is unreadable")
        return self.document.computation

    def require_index(self) -> None:
        """Raise NotRun if the tensor index is missing or unreadable."""
        if self.document.damage(Part.TENSORS):
            raise NotRun("the tensor index is missing or unreadable")

    def about_files(self, paths: Iterable[Path]) -> list[Evidence]:
        """Make evidence that names each file by its path in the model's folder."""
        folder = self.document.location.folder
        return [Evidence(path.relative_to(folder).as_posix(), FileRef(path)) for path in paths]

    def removal(self, paths: Sequence[Path]) -> str:
        """Write a shell line that removes the files, or "" for an archive or a long list."""
        if self.document.location.unpacked or len(paths) > _MOST_FILES_IN_A_COMMAND:
            return ""
        return removal_line([str(path) for path in paths])


def from_error(error: ExplorerError, otherwise: Code, evidence: Sequence[Evidence] = ()) -> Finding:
    """Turn a reader's error into a finding, with its file as the first evidence.

    `otherwise` is the code for an error that is not itself a finding code.
    """
    if error.code == GAVE_UP:
        otherwise = Code.NOT_CHECKED
    about_file = [Evidence(error.file.name, FileRef(error.file))] if error.file else []
    code = CODES.get(error.code, otherwise)
    return Finding(code, error.brief, [*about_file, *evidence], error.fix)


def about_tensor(document: Document, key: str) -> Evidence:
    """Make evidence that points at a tensor, under its readable name."""
    return Evidence(key_name(document, key), TensorRef(key))
