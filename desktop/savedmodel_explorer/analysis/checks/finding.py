"""Hold what a check is given and what it reports."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from savedmodel_explorer.analysis.checks.codes import CODES, SEVERITIES, Code, Severity, Stops
from savedmodel_explorer.analysis.converting.verdict import Conversion, Converter
from savedmodel_explorer.errors import GAVE_UP, ExplorerError
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import key_name
from savedmodel_explorer.model.ops.computation import Computation
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import FileRef, Ref, TensorRef
from savedmodel_explorer.shells import removal_line
from savedmodel_explorer.text import USUAL_ENDING, counted

MOST_EVIDENCE = 200


@dataclass(frozen=True)
class Evidence:
    text: str
    ref: Ref | None = None


@dataclass
class Finding:
    code: Code
    message: str
    evidence: Sequence[Evidence] = ()
    fix: str = ""
    command: str = ""
    """It is a line of Python or shell for the user to run. We never run it."""

    files: list[Path] = field(init=False)
    """These are all the files in the evidence, before a long list is cut."""

    def __post_init__(self) -> None:
        self.files = [item.ref.path for item in self.evidence if isinstance(item.ref, FileRef)]
        self.fix = self.fix or self.code.fix
        self.fix = self.fix.replace("`", "")  # the table of codes is written for the manual
        self.message = self.message.replace(USUAL_ENDING, "")
        if len(self.evidence) > MOST_EVIDENCE:
            more = Evidence(f"and {len(self.evidence) - MOST_EVIDENCE:,} more")
            self.evidence = [*self.evidence[:MOST_EVIDENCE], more]

    @property
    def severity(self) -> Severity:
        return self.code.severity

    @property
    def ref(self) -> Ref | None:
        return next((item.ref for item in self.evidence if item.ref), None)


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    not_run: dict[str, str] = field(default_factory=dict)
    """Each check that could not run is here with the reason."""
    notes: list[str] = field(default_factory=list)
    conversions: dict[Converter, Conversion] = field(default_factory=dict)
    """These are there only for the converters that were asked about."""
    pending: bool = False
    """It is set while a full check is on its way to replace this quick one."""
    interrupted: bool = False
    """It is set if that full check was cancelled, or failed."""

    @property
    def lets_python_load(self) -> bool:
        stopping = (Stops.EVERY_LOADER, Stops.PYTHON)
        return not any(finding.code.stops in stopping for finding in self.findings)

    def has(self, *codes: Code) -> bool:
        return any(finding.code in codes for finding in self.findings)


def tally(findings: Iterable[Finding]) -> str:
    severities = [finding.severity for finding in findings]
    counts = zip(map(severities.count, SEVERITIES), ("error", "warning", "note"), strict=True)
    return ", ".join(counted(count, noun) for count, noun in counts if count) or "no problems found"


class NotRun(Exception):
    """A check raises this if it applies to the model but cannot be carried out."""


@dataclass
class Context:
    document: Document
    runtime: str | None
    report: Report
    """It holds what the earlier checks found, so that one cause gives one finding."""

    def sound_graph(self) -> Computation | None:
        """Return the graph to check, or None where the format has no graph."""
        if self.document.damage(Part.GRAPH) or self.report.has(Code.MODEL_FILE_CORRUPT):
            raise NotRun("the graph file is unreadable")
        return self.document.computation

    def require_index(self) -> None:
        if self.document.damage(Part.TENSORS):
            raise NotRun("the tensor index is missing or unreadable")

    def about_files(self, paths: Iterable[Path]) -> list[Evidence]:
        folder = self.document.location.folder
        return [Evidence(path.relative_to(folder).as_posix(), FileRef(path)) for path in paths]

    def removal(self, paths: Sequence[Path]) -> str:
        if self.document.location.unpacked or len(paths) > 8:
            return ""
        return removal_line([str(path) for path in paths])


def from_error(error: ExplorerError, otherwise: Code, evidence: Sequence[Evidence] = ()) -> Finding:
    """`otherwise` is the code for an error that is not itself a finding code."""
    if error.code == GAVE_UP:
        otherwise = Code.NOT_CHECKED
    about_file = [Evidence(error.file.name, FileRef(error.file))] if error.file else []
    code = CODES.get(error.code, otherwise)
    return Finding(code, error.brief, [*about_file, *evidence], error.fix)


def about_tensor(document: Document, key: str) -> Evidence:
    return Evidence(key_name(document, key), TensorRef(key))
