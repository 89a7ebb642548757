"""The panels of one document share a selection, its history, and background answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from PySide6.QtCore import QObject, Signal

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.browsing import naming
from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import writing
from savedmodel_explorer.gui.host import Host
from savedmodel_explorer.gui.tasks import Tasks
from savedmodel_explorer.locating import guard
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.layer import Network, every_layer
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import ModelRef, Ref
from savedmodel_explorer.presentation.tone import Tone

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.about.description import Description
    from savedmodel_explorer.analysis.checks.finding import Report
    from savedmodel_explorer.analysis.loaders.loader import LoaderName, Loading
    from savedmodel_explorer.analysis.safety.risk import Scan
    from savedmodel_explorer.model.vocabularies.vocabulary import Vocabulary
    from savedmodel_explorer.presentation.rows.marks import Marks

T = TypeVar("T")
_LONGEST_HISTORY = 200


@dataclass(frozen=True)
class Selection:
    ref: Ref
    origin: object = None
    """This panel chose it, and so need not follow."""
    panel: str = ""
    """The panel with this title is brought forward."""


class Verdicts(NamedTuple):
    report: "Report"
    marks: "Marks"
    loaders: "dict[LoaderName, Loading]"


def _check(document: Document, quick: bool, runtime: str | None) -> Verdicts:
    from savedmodel_explorer.analysis.checks.runner import run_checks
    from savedmodel_explorer.analysis.loaders.loaders import loaders_of
    from savedmodel_explorer.presentation.rows.marks import marks

    report = run_checks(document, quick=quick, runtime=runtime)
    verdicts = Verdicts(report, marks(document, report), loaders_of(document, report))
    if document.tensors and not quick:
        document.tensors.free_memory()
    return verdicts


def _look_closer(document: Document) -> "tuple[Scan, dict[Vocabulary, int | None], dict[int, str]]":
    from savedmodel_explorer.analysis.browsing.remarks import object_remarks
    from savedmodel_explorer.analysis.browsing.tokens import look_up
    from savedmodel_explorer.analysis.safety.scan import scan_document

    return scan_document(document), look_up(document).sizes, object_remarks(document)


def _described(document: Document) -> "Description":
    """The window's thread then finds every layer's counts ready."""
    from savedmodel_explorer.analysis.about.description import describe

    described = describe(document)
    for _, layer in jobs.each(every_layer([described.network.model])):
        _ = layer.tally
    return described


def _index(document: Document) -> None:
    from savedmodel_explorer.analysis.browsing import search

    search.prepare(document)
    _ = document.objects.parents(ROOT), document.ops and document.ops.exposed


class Session(QObject):
    selected = Signal(object)
    learned = Signal()
    """Background work has brought a new answer."""
    said = Signal(str, str)
    """It carries a passing message and its tone."""
    followed = Signal(object)
    """A link on one of our own pages was clicked."""

    def __init__(self, document: Document, host: Host, tasks: Tasks, owner: QObject) -> None:
        super().__init__(owner)
        self.document, self.host, self.tasks = document, host, tasks
        self.totals: overview.Totals | None = None
        self.network: Network | None = None
        self.described: Description | None = None
        self.bytes_below: list[int] = []
        self.report: Report | None = None
        self.marks: Marks = {}
        self.loaders: dict[LoaderName, Loading] = {}
        self.scan: Scan | None = None
        self.vocabularies: dict[Vocabulary, int | None] = {}
        """Each has its size, unless its tokens are damaged."""
        self.remarks: dict[int, str] = {}
        self.runtime: str | None = None
        self.check_state = "checking…"
        self.front_panel = ""
        """The title of the explaining panel in front, to which Back and Forward return."""
        self._history = [Selection(ModelRef())]
        self._place = 0

    @property
    def ref(self) -> Ref:
        return self._history[self._place].ref

    def select(self, ref: Ref, origin: object = None, panel: str = "") -> None:
        if not naming.exists(self.document, ref):
            self.said.emit("The model points at this, but does not hold it.", Tone.WARNING)
            return
        if ref != self.ref:
            self._leave()
            self._history = [*self._history[: self._place + 1], Selection(ref)][-_LONGEST_HISTORY:]
            self._place = len(self._history) - 1
        self.selected.emit(Selection(ref, origin, panel))

    def can_step(self, steps: int) -> bool:
        return 0 <= self._place + steps < len(self._history)

    def step(self, steps: int) -> None:
        if self.can_step(steps):
            self._leave()
            self._place += steps
            self.selected.emit(self._history[self._place])

    def _leave(self) -> None:
        self._history[self._place] = Selection(self.ref, panel=self.front_panel)

    def complain(self, error: ExplorerError) -> None:
        self.said.emit(error.with_fix, Tone.ERROR)

    def save(self, path: Path, overwrite: bool, content: Callable[[], bytes]) -> None:
        document = self.document

        def write() -> None:
            jobs.begin(f"Writing {path.name}")
            guard.require_outside(document.location, path)
            with writing.replacing(path, overwrite) as stream:
                stream.write(content())

        self.tasks.start(
            path, write, lambda _: self.said.emit(f"Saved {path}", Tone.GOOD), self.complain
        )

    def _study(
        self, slot: str, work: Callable[[], T], done: Callable[[T], object], quiet: bool = False
    ) -> None:
        self.tasks.start(slot, work, done, self._stopped, quiet)

    def _stopped(self, error: ExplorerError) -> None:
        self.check_state = (
            "check cancelled; Tools > Check Again restarts it"
            if error.code == "cancelled"
            else error.brief
        )
        if self.report:
            self.report = replace(self.report, pending=False, interrupted=True)
        self.learned.emit()

    def begin(self) -> None:
        """One thing after another, most wanted first: they all share one interpreter."""
        document = self.document
        self._study("totals", lambda: overview.totals(document), self._counted, quiet=True)

    def _counted(self, totals: overview.Totals) -> None:
        document = self.document
        self.totals, self.bytes_below = totals, weights.inventory(document).bytes_below
        self.learned.emit()
        self._study("layers", lambda: _described(document), self._traced, quiet=True)

    def _traced(self, described: "Description") -> None:
        document, self.described, self.network = self.document, described, described.network
        self.learned.emit()
        self._study("index", lambda: _index(document), lambda _: self.check(), quiet=True)

    def _looked_closer(
        self, answer: "tuple[Scan, dict[Vocabulary, int | None], dict[int, str]]"
    ) -> None:
        self.scan, self.vocabularies, self.remarks = answer
        self.check(quick=False)
        self.learned.emit()

    def check(self, quick: bool = True) -> None:
        """A quick pass comes first, and then the full one."""
        document, runtime = self.document, self.runtime

        def done(answer: Verdicts) -> None:
            self.report, self.marks, self.loaders = answer
            self.check_state, self.report.pending = "", quick
            if quick and self.scan:
                self.check(quick=False)
            elif quick:
                self._study("check", lambda: _look_closer(document), self._looked_closer)
            self.learned.emit()

        self.check_state = "checking…" if quick else "reading every value…"
        self._study("check", lambda: _check(document, quick, runtime), done)
