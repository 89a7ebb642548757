"""The panels of one document share a selection, its history, and background answers."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from PySide6.QtCore import QObject, Signal

from savedmodel_explorer.analysis.browsing import resolving
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.child_calls import Caps, Stream
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import writing
from savedmodel_explorer.gui.host import Host
from savedmodel_explorer.gui.tasks import Tasks, as_user_error
from savedmodel_explorer.locating import guard
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import ModelRef, Ref
from savedmodel_explorer.presentation.rows.layer_tree import is_too_large_for_layer_tree
from savedmodel_explorer.presentation.study import Target, Topic, study
from savedmodel_explorer.presentation.tone import Tone

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.checks.finding import Report
    from savedmodel_explorer.analysis.loaders.loader import LoaderName, Loading
    from savedmodel_explorer.analysis.predicting.prediction import Prediction, Question
    from savedmodel_explorer.analysis.safety.risk import Scan
    from savedmodel_explorer.analysis.summary.overview import Totals
    from savedmodel_explorer.editing.edits import Edit
    from savedmodel_explorer.model.vocabularies.vocabulary import Vocabulary
    from savedmodel_explorer.presentation.blocks.overview import NetworkPart
    from savedmodel_explorer.presentation.rows.marks import Marks
    from savedmodel_explorer.presentation.rows.outline import Entry

T = TypeVar("T")
_LONGEST_HISTORY = 200
_CHECKS = (Topic.HEALTH, Topic.VALUES)
_Batch = dict[Topic, Any]
"""Answers that reach the page together, by topic."""


@dataclass(frozen=True)
class Selection:
    """What is selected, who chose it, and which panel is to show it."""

    ref: Ref
    origin: object = None
    """The panel that made the selection, and so need not follow it."""
    panel: str = ""
    """The title of the panel to bring forward."""


class Predicted(NamedTuple):
    """A prediction by the program's own engine, with what was asked."""

    question: "Question"
    caps: Caps
    answer: "Prediction"


def _warm_up(document: Document) -> None:
    """Build ahead what the first click or keystroke would otherwise wait for."""
    from savedmodel_explorer.analysis.browsing import search
    from savedmodel_explorer.model.network.cached import network_of

    search.prepare(document)
    document.objects.parents(ROOT)  # The first call indexes the parents of every node.
    if document.ops:
        _ = document.ops.exposed
    _ = network_of(document).model.tally


def _vocabulary_sizes(document: Document) -> "dict[Vocabulary, int | None]":
    from savedmodel_explorer.analysis.tokens.lookup import look_up

    return look_up(document).sizes


class Session(QObject):
    """The state that one document's panels share: the selection and the background answers."""

    selected = Signal(object)
    learned = Signal()
    """Background work has brought a new answer."""
    said = Signal(str, str)
    """A passing message for the status line, and its tone."""
    followed = Signal(object)
    """A link or a button in a panel was clicked. The argument is its target."""

    def __init__(self, document: Document, host: Host, tasks: Tasks, owner: QObject) -> None:
        super().__init__(owner)
        self.document, self.host, self.tasks = document, host, tasks
        self.totals: Totals | None = None
        self.described: NetworkPart | None = None
        """What the Overview says about the network."""
        is_huge = is_too_large_for_layer_tree(document)
        self.layer_tree: list[Entry] | None = [] if is_huge else None
        """The rows of the layers: None while they are awaited, and [] if there are none to show."""
        self.failures: dict[Topic, str] = {}
        """The reason for each topic that got no answer."""
        self.mend: Edit | None = None
        """An edit that would mend a loader's refusal or a serious finding, if one is known."""
        self.bytes_below: list[int] = []
        """By node, the stored bytes of the object and of everything below it."""
        self.report: Report | None = None
        self.marks: Marks = {}
        self.loaders: dict[LoaderName, Loading] = {}
        self.scan: Scan | None = None
        self.vocabularies: dict[Vocabulary, int | None] = {}
        """The size of each vocabulary, or None if its tokens are damaged."""
        self.remarks: dict[int, str] = {}
        """By node, a note that the object tree shows beside it."""
        self.target = Target()
        self.predicted: Predicted | None = None
        self.check_state = "checking…"
        """How far the health check has got, or why it failed. It is "" once the check is done."""
        self.front_panel = ""
        """The title of the explaining panel in front, to which Back and Forward return."""
        self._history = [Selection(ModelRef())]
        self._history_index = 0

    @property
    def ref(self) -> Ref:
        """The thing that is selected now."""
        return self._history[self._history_index].ref

    def select(self, ref: Ref, origin: object = None, panel: str = "") -> None:
        """Make `ref` the selection and add it to the history, or warn if the model lacks it."""
        if not resolving.exists(self.document, ref):
            self.said.emit("The model points at this, but does not hold it.", Tone.WARNING)
            return
        if ref != self.ref:
            self._remember_front_panel()
            # A new selection drops what lay ahead in the history, as in a browser.
            history = [*self._history[: self._history_index + 1], Selection(ref)]
            self._history = history[-_LONGEST_HISTORY:]
            self._history_index = len(self._history) - 1
        self.selected.emit(Selection(ref, origin, panel))

    def can_step(self, steps: int) -> bool:
        """Return whether the history reaches this many steps forward, or back if negative."""
        return 0 <= self._history_index + steps < len(self._history)

    def step(self, steps: int) -> None:
        """Move through the history, back if `steps` is negative."""
        if self.can_step(steps):
            self._remember_front_panel()
            self._history_index += steps
            self.selected.emit(self._history[self._history_index])

    def _remember_front_panel(self) -> None:
        self._history[self._history_index] = Selection(self.ref, panel=self.front_panel)

    def complain(self, error: ExplorerError) -> None:
        """Show an error and its fix in the status line."""
        self.said.emit(error.with_fix, Tone.ERROR)

    def save(self, path: Path, overwrite: bool, content: Callable[[], bytes]) -> None:
        """Make `content` and write it on a thread, refusing a path inside the model."""
        document = self.document

        def write() -> None:
            jobs.begin(f"Writing {path.name}")
            guard.require_outside(document.location, path)
            with writing.replacing(path, overwrite) as stream:
                stream.write(content())

        self.tasks.start(
            path, write, lambda _: self.said.emit(f"Saved {path}", Tone.GOOD), self.complain
        )

    def begin(self, worker: Stream | None) -> None:
        """Take the answers of a worker that has a head start, and work out any others here."""
        self._receive_answers("study", self._answer_batches(worker), list(Topic))

    def _answer_batches(self, worker: Stream | None) -> Iterator[_Batch]:
        """Yield the worker's answers, and then work out here whatever it left unanswered.

        Answers that are ready together form one batch, so that the page is laid out once.
        """
        unanswered = set(Topic)
        if worker:
            with closing(worker):
                batch: _Batch = {}
                for topic, answer in worker:
                    unanswered.discard(topic)
                    batch[topic] = answer
                    # No answer waits after the last one, so no batch is left over.
                    if not worker.has_answer_waiting:
                        yield batch
                        batch = {}
        yield from self._study_here(unanswered, Target())

    def _study_here(self, topics: Collection[Topic], target: Target) -> Iterator[_Batch]:
        return ({topic: answer} for topic, answer in study(self.document, topics, target))

    def check(self) -> None:
        """Check the health again, and whatever else got no answer."""
        topics = [topic for topic in Topic if topic in _CHECKS or topic in self.failures]
        self.check_state = "checking…"
        self.failures = {}
        self._receive_answers("check", self._study_here(topics, self.target), topics)
        self.learned.emit()

    def _receive_answers(self, slot: str, answers: Iterator[_Batch], awaited: list[Topic]) -> None:
        """Fetch the next batch on a thread, and go on until there are no more.

        `slot` names the task. If it fails, every topic that is still `awaited` gets its error.
        """

        def on_batch(batch: _Batch | None) -> None:
            if batch is None:
                self._start_warm_up()
                return
            # The first study knows nothing of a target that was chosen since.
            is_outdated = slot == "study" and self.target != Target()
            for topic, answer in batch.items():
                if not (is_outdated and topic in _CHECKS):
                    self._store_answer(topic, answer)
            self.learned.emit()
            self._receive_answers(slot, answers, [topic for topic in awaited if topic not in batch])

        def on_error(error: ExplorerError) -> None:
            for topic in awaited:
                self._store_answer(topic, error)
            self.learned.emit()

        # The Overview itself shows the first study's progress. Only the reading of every value,
        # and a check that the user asked for, get a progress bar.
        is_quiet = Topic.HEALTH in awaited and slot == "study"
        self.tasks.start(slot, partial(next, answers, None), on_batch, on_error, is_quiet)

    def _start_warm_up(self) -> None:
        work = partial(_warm_up, self.document)
        self.tasks.start("warm up", work, done=lambda _: None, failed=lambda _: None, quiet=True)

    def _store_answer(self, topic: Topic, answer: Any) -> None:
        if isinstance(answer, Exception):
            self._record_failure(topic, as_user_error(answer))
        elif topic == Topic.TOTALS:
            self.totals, self.bytes_below = answer
        elif topic == Topic.LAYERS:
            self.described, self.layer_tree = answer
        elif topic == Topic.SAFETY:
            self.scan = answer
        elif topic == Topic.REMARKS:
            self.remarks, has_vocabularies = answer
            if has_vocabularies:
                self.tasks.start(
                    "vocabularies",
                    partial(_vocabulary_sizes, self.document),
                    self._on_vocabularies_ready,
                    self.complain,
                )
        elif answer:  # This is a check. VALUES has no answer if HEALTH already read every value.
            self.report, self.marks, self.loaders, self.mend = answer
            self.check_state = "reading every value…" if answer.report.pending else ""

    def _on_vocabularies_ready(self, vocabularies: "dict[Vocabulary, int | None]") -> None:
        self.vocabularies = vocabularies
        self.learned.emit()

    def _record_failure(self, topic: Topic, error: ExplorerError) -> None:
        was_cancelled = error.code == "cancelled"
        self.failures[topic] = (
            "Cancelled; Tools > Check Again restarts it." if was_cancelled else error.brief
        )
        if topic == Topic.LAYERS:
            self.layer_tree = []
        has_full_report = self.report and not self.report.pending
        if topic == Topic.HEALTH or (topic == Topic.VALUES and not has_full_report):
            self.check_state = self.failures[topic]
            if self.report:  # The report of a quick or earlier check stays, marked as incomplete.
                self.report = replace(self.report, pending=False, interrupted=True)
