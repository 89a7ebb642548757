"""A model opens on this panel."""

from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.gui.widgets.browser import Browser
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.presentation.blocks.kinds import Paragraph, muted
from savedmodel_explorer.presentation.blocks.loading import loading_blocks, loading_line
from savedmodel_explorer.presentation.blocks.overview import Extent, damage_blocks, overview_blocks
from savedmodel_explorer.presentation.blocks.safety import scan_blocks
from savedmodel_explorer.presentation.blocks.vocabulary import vocabularies_table

_MOST_RISKS = 20


class OverviewPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.browser = Browser("Overview")
        self.browser.followed.connect(session.followed)
        self.set_content(column(self.browser))
        session.learned.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        document, report = self.document, self.session.report
        if report:
            from savedmodel_explorer.presentation.blocks.findings import health_in_brief

            health = health_in_brief(report)
        else:
            health = damage_blocks(document.problems(Part.GRAPH))
            health = health or [Paragraph(muted("Health: checking…"))]
        session = self.session
        safety = (
            scan_blocks(session.scan, _MOST_RISKS)
            if session.scan
            else [Paragraph(muted("Safety: not scanned yet"))]
        )
        verdicts = [*health, *safety, *loading_line(session.loaders)]
        later = [*vocabularies_table(session.vocabularies), *loading_blocks(session.loaders)]
        blocks = overview_blocks(
            document, session.totals, session.described, verdicts, Extent.WINDOW, later
        )
        self.browser.show_blocks(blocks, keep_place=True)
