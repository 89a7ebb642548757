"""Read-only text: pages of our own HTML, and code."""

from PySide6.QtCore import QEvent, Qt, QUrl, Signal
from PySide6.QtWidgets import QPlainTextEdit, QTextBrowser

from savedmodel_explorer.gui import theme
from savedmodel_explorer.presentation.markup import Html, Links, style_sheet
from savedmodel_explorer.text import printable_lines


class Browser(QTextBrowser):
    followed = Signal(object)

    def __init__(self, name: str, margin: int = 14) -> None:
        self._page, self._links, self._dark = Html(), Links(), theme.is_dark()
        super().__init__()
        self.setAccessibleName(name)
        self.setOpenLinks(False)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.document().setDocumentMargin(margin)
        self.anchorClicked.connect(self._follow)

    def show_page(self, page: Html, links: Links | None = None, keep_place: bool = False) -> None:
        if keep_place and page == self._page and self._dark == theme.is_dark():
            return
        self._page, self._links, self._dark = page, links or Links(), theme.is_dark()
        place = self.verticalScrollBar().value() if keep_place else 0
        family = f'"{theme.code_font().family()}"'
        self.document().setDefaultStyleSheet(style_sheet(theme.colours(), family))
        self.setHtml(page)
        self.verticalScrollBar().setValue(place)

    def _follow(self, address: QUrl) -> None:
        self.followed.emit(self._links.targets[int(address.path())])

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self._dark != theme.is_dark():
            self.show_page(self._page, self._links, keep_place=True)


class CodeView(QPlainTextEdit):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setReadOnly(True)
        self.setFont(theme.code_font())
        self.setFrameShape(QPlainTextEdit.Shape.NoFrame)
        self.setTabChangesFocus(True)
        self.document().setDocumentMargin(10)

    def show_text(self, text: str) -> None:
        self.setPlainText(printable_lines(text.expandtabs()))
