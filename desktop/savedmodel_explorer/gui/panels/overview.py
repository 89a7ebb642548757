"""The page that a model opens on."""

from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.gui.widgets.browser import Browser
from savedmodel_explorer.presentation.blocks.overview import ALL_LAYERS, overview_page
from savedmodel_explorer.presentation.markup import Links


class OverviewPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.browser = Browser("Overview")
        self._all_layers = False
        self.browser.followed.connect(self._follow)
        self.set_content(column(self.browser))
        session.learned.connect(self._refresh)
        self._refresh()

    def _follow(self, target: object) -> None:
        if target is ALL_LAYERS:
            self._all_layers = True
            self._refresh()
        else:
            self.session.followed.emit(target)

    def _refresh(self) -> None:
        links = Links()
        page = overview_page(
            self.document, self.session.totals, self.session.report, links, self._all_layers
        )
        self.browser.show_page(page, links, keep_place=True)
