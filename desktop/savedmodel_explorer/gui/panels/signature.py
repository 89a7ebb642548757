"""How to call the selected function or signature."""

from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.gui.widgets.browser import Browser
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.blocks.signature import signature_page
from savedmodel_explorer.presentation.markup import Links


class SignaturePanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.browser = Browser("Signature")
        self.browser.followed.connect(session.followed)
        self.set_content(column(self.browser))

    def show_ref(self, ref: Ref) -> None:
        document, links = self.document, Links()
        self.ask(
            lambda _: signature_page(document, ref, links),
            lambda page: self.browser.show_page(page, links),
        )
