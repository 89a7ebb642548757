"""Answer a pasted text from the open model: an error, or a request."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QWidget

from savedmodel_explorer.analysis.calls.validation import request_faults
from savedmodel_explorer.analysis.explaining.explain import explain_error
from savedmodel_explorer.analysis.explaining.facts import Facts
from savedmodel_explorer.base.text import printable
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import STRETCH, button, column, row, split
from savedmodel_explorer.gui.widgets.browser import Browser, CodeView
from savedmodel_explorer.presentation.blocks.explain import cause_blocks, fault_blocks
from savedmodel_explorer.presentation.blocks.kinds import Block, Paragraph, Span
from savedmodel_explorer.presentation.tone import Tone

_MOST_BYTES = 2**24
_TYPING_PAUSE_MS = 250


class PasteDialog(QDialog):
    """A text box above the blocks that `answer` makes of it, whenever typing pauses."""

    def __init__(
        self,
        session: Session,
        owner: QWidget,
        title: str,
        hint: str,
        answer: Callable[[str], list[Block]],
    ) -> None:
        super().__init__(owner)
        self._answer = answer
        self._tasks = session.tasks.branch()
        # The handler holds the tasks alone, so that it does not keep the dialog alive.
        self.finished.connect(lambda _, tasks=self._tasks: tasks.close())
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(f"{title}: {printable(session.document.location.title)}")
        self.text = CodeView(hint)
        self.text.setReadOnly(False)
        self.text.setPlaceholderText(hint)
        self.result_view = Browser("The answer")
        self.result_view.followed.connect(session.followed)
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._pause.timeout.connect(self.judge)
        self.text.textChanged.connect(self._pause.start)
        body = split(self.text, self.result_view, 0.4, vertical=True)
        self.mend = button("Mend a Copy…", lambda: session.followed.emit(session.mend))
        self.mend.hide()
        buttons = row(
            button("Open a File…", self._ask_for_file),
            STRETCH,
            self.mend,
            button("Close", self.close),
        )
        self.setLayout(column(body, buttons, grow=body, margin=12))
        self.resize(760, 480)

    def _ask_for_file(self) -> None:
        file_dialogs.ask_to_open(self, self.windowTitle(), Path.home(), self.open_file)

    def open_file(self, name: str) -> None:
        """Read a file into the text box, on a thread."""

        def read() -> str:
            return files.read_whole(Path(name), _MOST_BYTES).decode("utf-8-sig", "replace")

        self._tasks.start(self, read, self.text.setPlainText, self._fail)

    def judge(self) -> None:
        """Work out the answer to the current text on a thread, and show it."""
        text = self.text.toPlainText()
        answer = self._answer
        self._tasks.start(
            self,
            lambda: answer(text) if text.strip() else [],
            self.result_view.show_blocks,
            self._fail,
        )

    def _fail(self, error: ExplorerError) -> None:
        self.result_view.show_blocks([Paragraph(Span(error.with_fix, Tone.ERROR))])


def error_dialog(session: Session, owner: QWidget) -> PasteDialog:
    """Build the dialog that explains a pasted traceback or server log."""
    # The facts are gathered once, on the thread that works out the first answer.
    facts = cache(partial(Facts.of_document, session.document))
    hint = "Paste the whole traceback or server log"
    dialog = PasteDialog(
        session,
        owner,
        "Explain an Error",
        hint,
        lambda text: cause_blocks(explain_error(facts(), text)),
    )
    dialog.mend.setVisible(bool(session.mend))
    return dialog


def request_dialog(session: Session, owner: QWidget) -> PasteDialog:
    """Build the dialog that checks a pasted REST request against the model."""
    document = session.document
    hint = "Paste the JSON body of a REST request"
    return PasteDialog(
        session,
        owner,
        "Check My Request",
        hint,
        lambda text: fault_blocks(request_faults(document, text)),
    )
