"""This dialog is the one place where a model's code executes, so nothing starts unasked."""

import os
from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QFormLayout,
    QLineEdit,
    QScrollArea,
    QSpinBox,
    QWidget,
)

from savedmodel_explorer.analysis.calls import inputs, run
from savedmodel_explorer.analysis.calls.sample import Call, sample_call
from savedmodel_explorer.analysis.calls.trial import Options, Trial, try_out
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets import basics, file_dialogs
from savedmodel_explorer.gui.widgets.basics import STRETCH, Label, column, row
from savedmodel_explorer.gui.widgets.browser import CodeView
from savedmodel_explorer.gui.widgets.progress import Progress
from savedmodel_explorer.gui.widgets.values_view import ValuesView
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.text import printable, shorten, type_text

_INPUT_EXAMPLES = "[[1, 2]], np.ones((1, 2)), file.npy"
_WARNING = "This executes the model's code with your permissions. Run only models that you trust."


def _risk_lines(documents: Sequence[Document]) -> list[str]:
    return [
        f"{document.location.title}: {message}"
        for document in documents
        for _, message in run.risks(document)
    ]


class RunDialog(QDialog):
    def __init__(self, session: Session, key: str | None, owner: QWidget) -> None:
        super().__init__(owner)
        self._session, self._tasks = session, session.tasks.branch()
        self.finished.connect(lambda _, tasks=self._tasks: tasks.close())
        self._call: Call | None = None
        document = session.document
        self._others = [d for d in session.host.documents() if d is not document and d.is_servable]
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(f"Run {printable(document.location.title)}")
        self.risks, self.outcome = Label(wrap=True), Label(wrap=True)
        self.python = QLineEdit(session.host.settings.python)
        self.python.setPlaceholderText("the first on PATH that has TensorFlow")
        self.fields: dict[str, QLineEdit] = {}
        self._inputs = QFormLayout()
        self._listed = QScrollArea(widgetResizable=True)
        self._listed.setFrameShape(QScrollArea.Shape.NoFrame)
        self._listed.setWidget(basics.boxed(self._inputs))
        self._inputs.setContentsMargins(0, 0, 0, 0)
        self._inputs.setVerticalSpacing(6)
        self.random, self.twice = QCheckBox("Random instead of zeros"), QCheckBox("Run twice")
        self.twice.setToolTip("Shows whether the model is deterministic")
        self.other = basics.picker("Another open model, to run on the same input", self._prepare)
        self.other.addItems(["nothing", *(printable(d.location.title) for d in self._others)])
        self.seconds = QSpinBox(minimum=1, maximum=86_400, value=run.DEFAULT_SECONDS, suffix=" s")
        form, python = QFormLayout(), row(self.python, basics.button("Browse…", self._browse))
        self.python.setAccessibleName("Python")
        self._keys = [signature.key for signature in document.public_signatures]
        self.signature = basics.picker("Signature", self._prepare)
        self.signature.addItems([printable(name) for name in self._keys])
        self.signature.setCurrentIndex(self._keys.index(key) if key in self._keys else 0)
        form.addRow("Signature", self.signature)
        form.addRow("Python", python)
        form.addRow("Inputs", self._listed)
        form.addRow("", row(self.random, self.twice, STRETCH))
        form.addRow("Compare with", self.other)
        form.addRow("Time limit", self.seconds)
        self.start = basics.button("Run", self._run)
        self.outputs = ValuesView(self._tasks, [document, *self._others])
        self.failure = CodeView("What went wrong")
        buttons = row(
            Progress(self._tasks.shown), STRETCH, basics.button("Close", self.close), self.start
        )
        self.python.returnPressed.connect(self.start.click)
        header = column(Label(_WARNING, wrap=True), self.risks, form, buttons, self.outcome)
        self.setLayout(column(header, self.outputs, self.failure, STRETCH, margin=12))
        for result in (self.outputs, self.failure):
            result.hide()
            self.layout().setStretchFactor(result, 1000)  # type: ignore[union-attr]
        self.resize(760, 620)
        self._prepare()

    def _browse(self) -> None:
        start = self._session.document.location.folder.parent
        file_dialogs.ask_to_open(
            self, "A Python that has TensorFlow", start, False, self.python.setText
        )

    def _chosen_other(self) -> Document | None:
        return self._others[place - 1] if (place := self.other.currentIndex()) > 0 else None

    def _prepare(self, _: int = 0) -> None:
        """Run stays disabled until the user has seen what the models hold."""
        document, key = self._session.document, self._keys[self.signature.currentIndex()]
        documents = [candidate for candidate in (document, self._chosen_other()) if candidate]
        self._call = None
        self.start.setEnabled(False)
        self.risks.say("Looking for file, Python and custom ops…", Tone.MUTED)
        work = lambda: (sample_call(document, key), _risk_lines(documents))  # noqa: E731
        self._tasks.start(self, work, lambda got: self._prepared(*got), self._failed)

    def _prepared(self, call: Call, risks: list[str]) -> None:
        self._call = call
        nothing = "No file, Python or custom op was found in it."
        self.risks.say("\n".join(risks) or nothing, Tone.WARNING if risks else Tone.MUTED)
        typed = {key: field.text() for key, field in self.fields.items()}
        self.fields = {}
        while self._inputs.rowCount():
            self._inputs.removeRow(0)
        for sample in call.inputs:
            hint = f"{type_text(sample.dtype, sample.shape)} by default; or {_INPUT_EXAMPLES}"
            field = self.fields[sample.key] = QLineEdit(
                typed.get(sample.key, ""), placeholderText=hint
            )
            field.returnPressed.connect(self.start.click)
            field.setAccessibleName(printable(sample.key))
            self._inputs.addRow(Label(shorten(sample.key, 30)), field)
        step = self.python.sizeHint().height() + 6
        self._listed.setFixedHeight(max(1, min(5, len(call.inputs))) * step - 6)
        self.start.setEnabled(True)

    def _run(self) -> None:
        if not (call := self._call):
            return
        texts = {key: text for key, field in self.fields.items() if (text := field.text().strip())}
        seed = 0 if self.random.isChecked() else None
        python, twice = self.python.text().strip(), self.twice.isChecked()
        options = Options(python, {}, seed, twice, self._chosen_other(), self.seconds.value())

        def work() -> Trial:
            for key, text in texts.items():
                is_file = ".npy" in text or ".npz" in text
                read = (
                    inputs.load_array
                    if is_file and text[0] not in "['\""
                    else inputs.parse_expression
                )
                options.given[key] = read(os.path.expanduser(text))
            return try_out(call, options)

        self._session.host.change_settings(python=python)
        self._set_running(True)
        self._tasks.start(self, work, self._finished, self._failed)

    def _set_running(self, running: bool, result: QWidget | None = None) -> None:
        self.start.setEnabled(not running and bool(self._call))
        for choice in (self.other, self.signature):
            choice.setEnabled(not running)
        self.outcome.say("")
        for widget in (self.outputs, self.failure):
            widget.setVisible(widget is result)

    def _finished(self, trial: Trial) -> None:
        self._set_running(False, self.outputs)
        ran = f"Ran in TensorFlow {trial.result.tensorflow_version}."
        differs = trial.between_runs or trial.against_other
        self.outcome.say(
            " ".join([ran, *trial.conclusions()]), Tone.WARNING if differs else Tone.GOOD
        )
        self.outputs.show_tensors(list(trial.outputs.values()), "The signature has no outputs.")
        self.outputs.which.show()

    def _failed(self, error: ExplorerError) -> None:
        if not self._call:
            self.risks.say("")
        cancelled = error.code == "cancelled"
        self._set_running(False, None if cancelled else self.failure)
        self.outcome.say(error.brief, Tone.MUTED if cancelled else Tone.ERROR)
        self.failure.show_text(error.fix)
