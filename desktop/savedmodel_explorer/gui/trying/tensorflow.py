"""The controls for a run in the user's TensorFlow, the only time that a model's code executes."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from savedmodel_explorer.analysis.calls import run
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import Label, button, column, row
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.presentation.tone import Tone

_WARNING = "This executes the model's code with your permissions. Run only models that you trust."


def _risk_lines(documents: Sequence[Document]) -> list[str]:
    lines: list[str] = []
    for document in documents:
        lines += [f"{document.location.title}: {message}" for _, message in run.risks(document)]
    return lines


class TensorFlowOptions(QWidget):
    """The choice of a Python to run the model in, above a warning and the model's risks."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.risks = Label(wrap=True)
        self.python = QLineEdit(session.host.settings.python)
        self.python.setPlaceholderText("The first Python on PATH that has TensorFlow")
        self.python.setAccessibleName("Python")
        self.twice = QCheckBox("Run twice")
        self.twice.setToolTip("Shows whether the model is deterministic")
        line = row(self.python, button("Browse…", self._browse), self.twice)
        self.setLayout(column(line, Label(_WARNING, wrap=True), self.risks))

    def _browse(self) -> None:
        start = self._session.document.location.folder.parent
        file_dialogs.ask_to_open(self, "A Python that has TensorFlow", start, self.python.setText)

    def look_at(self, documents: Sequence[Document], then: Callable[[], object]) -> None:
        """Scan the models, show their risks, and call `then`. Nothing may run before that."""

        def done(lines: list[str]) -> None:
            nothing = "No file, Python or custom op was found in it."
            self.risks.say("\n".join(lines) or nothing, Tone.WARNING if lines else Tone.MUTED)
            then()

        self.risks.say("Looking for file, Python and custom ops…", Tone.MUTED)
        self._session.tasks.start(
            self,
            lambda: _risk_lines(documents),
            done,
            lambda error: self.risks.say(error.brief, Tone.ERROR),
        )
