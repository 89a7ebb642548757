"""Call the model on an input, with our engine or the user's TensorFlow."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QShowEvent
from PySide6.QtWidgets import QSpinBox

from savedmodel_explorer.analysis.browsing import relations
from savedmodel_explorer.analysis.calls.inputs import is_input_path
from savedmodel_explorer.analysis.calls.sample import sample_call
from savedmodel_explorer.analysis.calls.trial import Options, try_out
from savedmodel_explorer.analysis.predicting.classes import find_classes
from savedmodel_explorer.analysis.predicting.form import InputForm, input_form
from savedmodel_explorer.analysis.predicting.prediction import (
    DEFAULT_GIGABYTES,
    DEFAULT_SECONDS,
    Prediction,
    Question,
    Source,
    predict,
)
from savedmodel_explorer.base.child_calls import Caps
from savedmodel_explorer.base.text import counted, printable
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.panels.registry import may_compute
from savedmodel_explorer.gui.session import Predicted, Session
from savedmodel_explorer.gui.trying.inputs import InputsView
from savedmodel_explorer.gui.trying.results import ResultsView
from savedmodel_explorer.gui.trying.tensorflow import TensorFlowOptions
from savedmodel_explorer.gui.widgets.basics import STRETCH, Commands, button, column, picker, row
from savedmodel_explorer.gui.widgets.browser import Remarks
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    CodeLines,
    Paragraph,
    Span,
    action,
    muted,
)
from savedmodel_explorer.presentation.blocks.prediction import warning_blocks
from savedmodel_explorer.presentation.tone import Tone

_TENSORFLOW_ENGINE = 1
"""The position of the user's TensorFlow in the engine picker."""
_SWITCH_TO_TENSORFLOW = object()
"""The target of the link that offers TensorFlow when our own engine cannot predict."""
_MOST_INPUT_NOTES = 4
_GIGABYTE = 10**9


def _run_in_tensorflow(
    document: Document, key: str | None, options: Options
) -> tuple[Prediction, str]:
    """Run the model in the user's TensorFlow, and return its prediction and a closing remark."""
    trial = try_out(sample_call(document, key), options)
    feeds = trial.feeds
    classes = find_classes(document, trial.outputs, None)
    ran = " ".join([f"Ran in TensorFlow {trial.result.tensorflow_version}.", *trial.conclusions()])
    return Prediction(trial.outputs, feeds.notes, feeds.examples, feeds.pictures, classes), ran


def _form_or_refusal(document: Document, key: str | None) -> InputForm:
    """Return the form for a model's inputs, or raise the reason why it has nothing to run."""
    if not may_compute(document):
        # The engine is slow to import, and otherwise runs only in a child process.
        from savedmodel_explorer.analysis.predicting.runner import require_computation

        require_computation(document)
    return input_form(document, key)


class TryPanel(Panel):
    """The fields for a model's inputs and a choice of engine, above the last prediction."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._others: list[Document] = []
        self._has_form = False
        self._keys = [signature.key for signature in self.document.public_signatures]
        self.signature = picker("Signature", lambda _: self._prepare_form())
        self.signature.addItems([printable(key) for key in self._keys])
        self.engine = picker("Engine", lambda _: self._prepare_form(), width=15)
        self.engine.addItems(["In this program", "In your TensorFlow"])
        self.other = picker(
            "Another open model, to try on the same input", lambda _: self._prepare_form(), width=20
        )
        self.seconds = QSpinBox(minimum=1, maximum=86_400, value=DEFAULT_SECONDS, suffix=" s")
        self.memory = QSpinBox(minimum=1, maximum=4096, value=DEFAULT_GIGABYTES, suffix=" GB")
        for box, name in ((self.seconds, "Time limit"), (self.memory, "Memory limit")):
            box.setAccessibleName(name)
            box.setToolTip(name)
        self.inputs = InputsView(self.document.location.folder)
        self.tensorflow = TensorFlowOptions(session)
        self.inputs.entered.connect(self._compute_on_enter)
        self.start = button("Predict", self.compute)
        self.results = ResultsView(session)
        self.outcome = Remarks("What happened")
        self.outcome.followed.connect(self._follow)
        self.inputs.choices.addWidget(self.start)
        choices = row(self.engine, self.signature, self.other, STRETCH, self.seconds, self.memory)
        header = column(choices, self.inputs, self.tensorflow, self.outcome, margin=8)
        layout = column(header, self.results, STRETCH, spacing=0)
        # The gap at the bottom must get room only while the results are hidden.
        layout.setStretchFactor(self.results, 10_000)
        self.set_content(layout)
        self.signature.setVisible(len(self._keys) > 1)
        self.engine.setVisible(bool(self.document.is_servable and self._keys))
        self.results.hide()
        self.setAcceptDrops(True)
        self._prepare_form()

    @property
    def _key(self) -> str | None:
        return self._keys[self.signature.currentIndex()] if self._keys else None

    @property
    def _uses_tensorflow(self) -> bool:
        return self.engine.currentIndex() == _TENSORFLOW_ENGINE

    @property
    def _other(self) -> Document | None:
        """The model to compare with. The picker's first item stands for none."""
        position = self.other.currentIndex()
        return self._others[position - 1] if position > 0 else None

    def showEvent(self, event: QShowEvent) -> None:
        # Models may have been opened or closed since the panel was last in sight.
        self.compare_with(self._other)

    def compare_with(self, chosen: Document | None) -> None:
        """Offer the other open models, and choose one, which need not have a tab."""
        titles = self.session.host.document_titles()
        if chosen:
            titles.setdefault(chosen, chosen.location.title)
        self._others = [document for document in titles if document is not self.document]
        self.other.clear()
        offers = [printable(f"Compare with {titles[document]}") for document in self._others]
        self.other.addItems(["No comparison", *offers])
        self.other.setCurrentIndex(self._others.index(chosen) + 1 if chosen in self._others else 0)
        self.other.setVisible(bool(self._others))

    def start_comparison(self, rival: Document) -> None:
        """Choose a model to compare with. A run in TensorFlow then waits for its scan too."""
        self.compare_with(rival)
        self._prepare_form()

    def show_ref(self, ref: Ref) -> None:
        key = relations.signature_key(self.document, ref)
        if key is not None and key != self._key:
            self.signature.setCurrentIndex(self._keys.index(key))
            self._prepare_form()

    def focus(self) -> None:
        (self.inputs.main_field or self.start).setFocus()

    def _prepare_form(self) -> None:
        self.tensorflow.setVisible(self._uses_tensorflow)
        self.memory.setVisible(not self._uses_tensorflow)
        self.start.setText("Run" if self._uses_tensorflow else "Predict")
        self.start.setEnabled(False)
        # A scan for the earlier choice would enable the button when it ended.
        self.session.tasks.drop(self.tensorflow)
        self.ask(partial(_form_or_refusal, self.document, self._key), self._show_form)

    def _show_form(self, form: InputForm) -> None:
        is_first = not self._has_form
        self._has_form = True
        self.inputs.show_form(form)
        if self._uses_tensorflow:
            documents = [document for document in (self.document, self._other) if document]
            self.tensorflow.look_at(documents, lambda: self.start.setEnabled(True))
        else:
            self.start.setEnabled(True)
        if is_first:
            self.focus()
            if form.sample:
                self.inputs.drop(str(form.sample), under=None)

    def _compute_on_enter(self) -> None:
        """Predict with our own engine. Only a press of Run itself executes the model's code."""
        if not self._uses_tensorflow:
            self.compute()

    def compute(self) -> None:
        """Run the chosen engine on the given inputs in the background, and show the answer."""
        # The menu and Enter come here too, and must wait for the form and any scan of risks.
        if not self.start.isEnabled():
            return
        document = self.document
        given = self.inputs.given()
        other = self._other
        tasks = self.session.tasks
        self.outcome.show_blocks([Paragraph(muted("Computing…"))])
        if self._uses_tensorflow:
            python = self.tensorflow.python.text().strip()
            twice = self.tensorflow.twice.isChecked()
            self.session.host.change_settings(python=python)
            work = partial(
                _run_in_tensorflow,
                document,
                self._key,
                Options(python, given, twice, other, self.seconds.value()),
            )
            tasks.start(self.results, work, lambda ran: self._present(*ran), self._show_failure)
            return
        question = Question(
            Source.of(document),
            given,
            self._key,
            wants_layers=True,  # The Graph panel colours its boxes by the layers' figures.
            other=Source.of(other) if other else None,
        )
        caps = Caps(self.seconds.value(), self.memory.value() * _GIGABYTE)

        def done(prediction: Prediction) -> None:
            self.session.predicted = Predicted(question, caps, prediction)
            self._present(prediction, f"Computed in {prediction.seconds:.2g} s.")
            self.session.learned.emit()

        tasks.start(self.results, partial(predict, question, caps), done, self._show_failure)

    def _present(self, prediction: Prediction, ending: str) -> None:
        notes = prediction.notes
        hidden = prediction.input_notes - _MOST_INPUT_NOTES
        if hidden > 0:
            more = f"The inputs have {counted(hidden, 'more note')}."
            notes = [*notes[:_MOST_INPUT_NOTES], more, *notes[prediction.input_notes :]]
        self.outcome.show_blocks(
            [*warning_blocks(prediction), Paragraph(muted(" ".join([*notes, ending])))]
        )
        self.results.show_prediction(prediction)
        self.results.show()

    def _show_failure(self, error: ExplorerError) -> None:
        self.results.hide()
        can_switch_engine = not self.engine.isHidden()
        blocks: list[Block]
        if error.code == "cancelled":
            blocks = [Paragraph(muted("Cancelled."))]
        elif error.code == "cannot-predict" and can_switch_engine:
            offer = action("Run it in your TensorFlow…", _SWITCH_TO_TENSORFLOW)
            blocks = [Paragraph([Span(error.brief, Tone.ERROR), " ", offer])]
        else:
            # The lines of a fix after the first are set as code, which keeps their layout.
            first, *more = error.fix.split("\n")
            blocks = [Paragraph([Span(error.brief, Tone.ERROR), f" {first}"])]
            if more:
                blocks.append(CodeLines(more))
        self.outcome.show_blocks(blocks)

    def _follow(self, target: object) -> None:
        if target is _SWITCH_TO_TENSORFLOW:
            self.engine.setCurrentIndex(_TENSORFLOW_ENGINE)
            self._prepare_form()
        else:
            self.session.followed.emit(target)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        """Accept a file that can be an input. A model is left to the window, which opens it."""
        urls = [url for url in event.mimeData().urls() if url.isLocalFile()]
        if urls and is_input_path(urls[0].toLocalFile()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        path = event.mimeData().urls()[0].toLocalFile()
        self.inputs.drop(path, under=self.childAt(event.position().toPoint()))
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def commands(self) -> Commands:
        return {"run": self.compute}
