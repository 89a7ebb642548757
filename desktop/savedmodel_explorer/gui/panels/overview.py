"""Show the overview, which is the first panel that a model opens on."""

from PySide6.QtCore import QTimer

from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import STRETCH, Label, boxed, button, column, row
from savedmodel_explorer.gui.widgets.browser import Browser
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.presentation.blocks.kinds import Paragraph, Span, muted
from savedmodel_explorer.presentation.blocks.loading import (
    loading_blocks,
    loading_line,
    what_to_mend,
)
from savedmodel_explorer.presentation.blocks.overview import Extent, damage_blocks, overview_blocks
from savedmodel_explorer.presentation.blocks.safety import scan_blocks
from savedmodel_explorer.presentation.blocks.vocabulary import vocabularies_table
from savedmodel_explorer.presentation.study import Topic
from savedmodel_explorer.presentation.tone import Tone

_MOST_RISKS = 20


class OverviewPanel(Panel):
    """The model's first page, which fills in as background answers arrive."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.browser = Browser("Overview")
        self.browser.followed.connect(session.followed)
        self.mend = button("Mend a Copy…", lambda: session.followed.emit(session.mend))
        self._what_to_mend = Label()
        self._mend_bar = boxed(row(self.mend, self._what_to_mend, STRETCH, margin=8))
        self.set_content(column(self._mend_bar, self.browser, spacing=0))
        # The page is laid out in its own turn of the event loop, so that no turn is long.
        refresh_soon = QTimer(self, singleShot=True, interval=0)
        refresh_soon.timeout.connect(self._refresh)
        session.learned.connect(refresh_soon.start)
        self._refresh()

    def _failure_line(self, topic: Topic) -> Paragraph:
        failure = self.session.failures[topic]
        return Paragraph(Span(f"{topic.title()}: unknown. {failure}", Tone.WARNING))

    def _placeholder(self, topic: Topic, state: str) -> Paragraph:
        """Return the line for a topic that has no answer: why it failed, or else `state`."""
        if topic in self.session.failures:
            return self._failure_line(topic)
        return Paragraph(muted(f"{topic.title()}: {state}"))

    def _refresh(self) -> None:
        document, session = self.document, self.session
        if report := session.report:
            # The first paint has no report, and need not wait for this import.
            from savedmodel_explorer.presentation.blocks.findings import health_in_brief

            health = health_in_brief(report)
        else:
            health = damage_blocks(document.problems(Part.GRAPH))
            health = health or [self._placeholder(Topic.HEALTH, "checking…")]
        safety = (
            scan_blocks(session.scan, _MOST_RISKS)
            if session.scan
            else [self._placeholder(Topic.SAFETY, "not scanned yet")]
        )
        verdicts = [*health, *safety, *loading_line(session.loaders)]
        verdicts += [
            self._failure_line(topic)
            for topic in (Topic.TOTALS, Topic.LAYERS)
            if topic in session.failures
        ]
        later = [*vocabularies_table(session.vocabularies), *loading_blocks(session.loaders)]
        blocks = overview_blocks(
            document, session.totals, session.described, verdicts, Extent.WINDOW, later
        )
        self._what_to_mend.say(what_to_mend(session.loaders), Tone.WARNING)
        self._mend_bar.setVisible(bool(session.mend))
        self.browser.show_blocks(blocks, keep_scroll=True)
