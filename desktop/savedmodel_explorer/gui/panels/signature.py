"""Say how to call the selected function or signature."""

from functools import partial

from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.gui.widgets.browser import Browser
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.blocks.signature import signature_blocks


class SignaturePanel(Panel):
    """A page on the inputs, outputs and traces of the selection."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.browser = Browser("Signature")
        self.browser.followed.connect(session.followed)
        self.set_content(column(self.browser))

    def show_ref(self, ref: Ref) -> None:
        self.ask(partial(signature_blocks, self.document, ref), self.browser.show_blocks)
