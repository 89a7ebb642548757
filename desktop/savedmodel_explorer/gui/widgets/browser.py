"""Show read-only text: blocks, and code."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QEvent, Qt, QUrl, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QPlainTextEdit, QTextBrowser

from savedmodel_explorer.base.text import printable_lines
from savedmodel_explorer.gui import theme
from savedmodel_explorer.presentation.as_html import Links, as_html
from savedmodel_explorer.presentation.blocks.kinds import Block
from savedmodel_explorer.presentation.markup import Html, style_sheet


class Browser(QTextBrowser):
    """A page of blocks, which emits the target of a clicked link."""

    followed = Signal(object)

    def __init__(self, name: str, margin: int = 14) -> None:
        # These are set first, so that `changeEvent` always finds them.
        self._page = Html()
        self._links = Links()
        self._dark = theme.is_dark()
        super().__init__()
        self.setAccessibleName(name)
        self.setOpenLinks(False)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.document().setDocumentMargin(margin)
        self.anchorClicked.connect(self._follow)

    def show_blocks(self, blocks: Sequence[Block], keep_scroll: bool = False) -> None:
        """Replace the page. With `keep_scroll`, it stays scrolled to where it was."""
        self._links = Links()
        page = as_html(blocks, self._links)
        is_already_shown = keep_scroll and page == self._page
        if not is_already_shown:
            self._show(page, keep_scroll)

    def _show(self, page: Html, keep_scroll: bool) -> None:
        self._page = page
        self._dark = theme.is_dark()
        position = self.verticalScrollBar().value() if keep_scroll else 0
        family = f'"{theme.code_font().family()}"'
        self.document().setDefaultStyleSheet(style_sheet(theme.colours(), family))
        self.setHtml(page)
        self.verticalScrollBar().setValue(position)

    def _follow(self, address: QUrl) -> None:
        """Emit a link's target. Its address is only a position in the page's list of targets."""
        self.followed.emit(self._links.targets[int(address.path())])

    def showEvent(self, event: QShowEvent) -> None:
        # Qt scrolls to the cursor now, which hides the first line if the page has no height yet.
        position = self.verticalScrollBar().value()
        super().showEvent(event)
        self.verticalScrollBar().setValue(position)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self._dark != theme.is_dark():
            self._show(self._page, keep_scroll=True)


class Remarks(Browser):
    """A browser for a few blocks among controls, in only the height that they need."""

    _TALLEST = 160

    def __init__(self, name: str) -> None:
        super().__init__(name, margin=0)
        self.viewport().setAutoFillBackground(False)
        self.hide()

    def show_blocks(self, blocks: Sequence[Block], keep_scroll: bool = False) -> None:
        super().show_blocks(blocks, keep_scroll)
        self.setVisible(bool(blocks))
        self._fit()

    def _fit(self) -> None:
        self.document().setTextWidth(self.viewport().width())
        self.setFixedHeight(min(self._TALLEST, math.ceil(self.document().size().height())))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()


class CodeView(QPlainTextEdit):
    """A box of plain text in a fixed-width font, read-only by default."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setReadOnly(True)
        self.setFont(theme.code_font())
        self.setFrameShape(QPlainTextEdit.Shape.NoFrame)
        self.setTabChangesFocus(True)
        self.document().setDocumentMargin(10)

    def show_text(self, text: str) -> None:
        """Set the text, with tabs expanded and control characters made printable."""
        self.setPlainText(printable_lines(text.expandtabs()))
