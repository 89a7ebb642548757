"""Show the manual that comes with the program."""

import re
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, QUrl
from PySide6.QtGui import QImage, QTextCursor, QTextDocument
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QTextBrowser, QWidget

from savedmodel_explorer.base.bundled import MANUAL
from savedmodel_explorer.gui.widgets.basics import column, row, split, tool_button

_FIRST_PAGE = "guide.md"
_PICTURE_WIDTH = 560
_TOP_HEADING = r"(?m)^# (.*)"
"""A line of Markdown that is a top-level heading, with its text as the group."""
_PUNCTUATION = r"[^\w -]"
"""Anything but a letter, a digit, an underscore, a space or a hyphen."""


def _title_of(page: Path) -> str:
    headings: list[str] = re.findall(_TOP_HEADING, page.read_text("utf-8"))
    return headings[0]


def _fragment_of(heading: str) -> str:
    """Return the name by which a Markdown link points to a heading."""
    return re.sub(_PUNCTUATION, "", heading.lower()).replace(" ", "-")


class _Pages(QTextBrowser):
    """A text browser that scales the manual's pictures to one width."""

    def loadResource(self, kind: int, name: QUrl | str) -> object:
        if kind != QTextDocument.ResourceType.ImageResource.value:
            return super().loadResource(kind, name)
        picture = QImage(str(MANUAL / QUrl(name).path()))
        ratio = self.devicePixelRatio()
        picture = picture.scaledToWidth(
            round(_PICTURE_WIDTH * ratio), Qt.TransformationMode.SmoothTransformation
        )
        picture.setDevicePixelRatio(ratio)
        return picture

    def scroll_to_heading(self, fragment: str) -> None:
        """Bring a heading to the top. Qt gives the headings of Markdown no anchors."""
        block = self.document().begin()
        while block.isValid():
            if block.blockFormat().headingLevel() and _fragment_of(block.text()) == fragment:
                # Qt scrolls no further than it must, so the cursor has to come from below.
                self.moveCursor(QTextCursor.MoveOperation.End)
                self.setTextCursor(QTextCursor(block))
                return
            block = block.next()


class Manual(QDialog):
    """A dialog that shows the bundled Markdown pages beside a list of their titles."""

    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Manual")
        # False sorts before True, which puts the first page ahead of the others.
        self._files = sorted(MANUAL.glob("*.md"), key=lambda file: (file.name != _FIRST_PAGE, file))
        self.contents = QListWidget()
        self.page = _Pages(openLinks=False)
        self.contents.setAccessibleName("Contents")
        self.contents.setWordWrap(True)
        self.contents.addItems([_title_of(file) for file in self._files])
        self.contents.currentRowChanged.connect(
            lambda n: self.page.setSource(QUrl.fromLocalFile(self._files[n]))
        )
        self.page.setAccessibleName("Page of the manual")
        self.page.document().setDocumentMargin(14)
        self.page.anchorClicked.connect(self._follow)
        self.page.sourceChanged.connect(self._mark_in_contents)
        self.search = QLineEdit(placeholderText="Find in this page")
        self.search.setAccessibleName("Find in this page")
        self.search.returnPressed.connect(self._find)
        body = split(self.contents, self.page, 0.22)
        self.setLayout(
            column(
                row(tool_button("Back", self.page.backward, "back"), self.search),
                body,
                grow=body,
                margin=8,
            )
        )
        self.resize(800, 500)
        self.contents.setCurrentRow(0)

    def _follow(self, link: QUrl) -> None:
        """Go to a link's page and heading. Only the manual's pages open, never the network."""
        address = self.page.source().resolved(link)
        if Path(address.toLocalFile()) in self._files:
            self.page.setSource(address)
            self.page.scroll_to_heading(address.fragment())

    def _mark_in_contents(self, address: QUrl) -> None:
        # The list's own signal would open the page again, and add it to the history.
        with QSignalBlocker(self.contents):
            self.contents.setCurrentRow(self._files.index(Path(address.toLocalFile())))

    def _find(self) -> None:
        # Qt searches only from the cursor on, so a miss is tried again from the top.
        if not self.page.find(self.search.text()):
            self.page.moveCursor(QTextCursor.MoveOperation.Start)
            self.page.find(self.search.text())
