"""Show an answer as what it is: bars for classes, a picture, curves, or else a table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QStackedWidget, QWidget

from savedmodel_explorer.analysis.predicting.classes import Score, ranked
from savedmodel_explorer.analysis.predicting.prediction import Prediction
from savedmodel_explorer.analysis.predicting.views import Form, Shown, shown_as
from savedmodel_explorer.base.text import printable, shorten, type_text
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import STRETCH, Label, column, picker, row
from savedmodel_explorer.gui.widgets.picture_view import PictureView
from savedmodel_explorer.gui.widgets.plot_loading import plot_importer
from savedmodel_explorer.gui.widgets.score_bars import ScoreBars
from savedmodel_explorer.gui.widgets.values_view import ValuesView
from savedmodel_explorer.presentation.blocks.prediction import example_name
from savedmodel_explorer.presentation.markup import escape
from savedmodel_explorer.presentation.tone import Tone

if TYPE_CHECKING:
    from savedmodel_explorer.gui.widgets.plots import Plot

_MOST_CLASSES = 10
_MOST_EXAMPLES = 2000


class AnswerView(QWidget):
    """One output for one example, beside the image that was sent."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._prediction = Prediction({})
        self._ranks: Sequence[Sequence[Score]] = ()
        self.output = picker("Output", lambda _: self._show_chosen(), width=16)
        self.example = picker("Example", lambda _: self._show_chosen(), width=24)
        self.caption = Label(tone=Tone.MUTED, wrap=True)
        self.sent = PictureView("The image as it was sent")
        self.picture = PictureView("The answer")
        self.bars = ScoreBars()
        self.table = ValuesView(session.tasks, [session.document])
        self.plot: Plot | None = None
        self.stack = QStackedWidget()
        for widget in (self.bars, self.picture, self.table):
            self.stack.addWidget(widget)
        self._body = row(self.sent, self.stack, spacing=14)
        layout = column(row(self.output, self.example, STRETCH), self._body, self.caption, margin=8)
        layout.setStretchFactor(self._body, 1)
        self.setLayout(layout)

    def show_prediction(self, prediction: Prediction) -> None:
        """Fill the pickers, and show the output with classes, or else the first."""
        self._prediction = prediction
        classes = prediction.classes
        self._ranks = (
            ranked(classes, prediction.outputs[classes.output], _MOST_CLASSES) if classes else ()
        )
        self.output.clear()
        self.output.addItems([printable(key) for key in prediction.outputs])
        self.output.setCurrentIndex(
            list(prediction.outputs).index(classes.output) if classes else 0
        )
        shapes = [tensor.shape for tensor in prediction.outputs.values()]
        # An output with one axis may be the scores of one example, so it gives no batch size.
        batch_size = max((shape[0] for shape in shapes if len(shape) > 1), default=1)
        self.example.clear()
        for number in range(min(batch_size, _MOST_EXAMPLES)):
            best = f": {self._ranks[number][0].label}" if number < len(self._ranks) else ""
            self.example.addItem(printable(shorten(example_name(prediction, number), 60) + best))
        self.output.setVisible(self.output.count() > 1)
        self._show_chosen()

    def _show_chosen(self) -> None:
        prediction = self._prediction
        example = max(0, self.example.currentIndex())  # An empty picker gives -1.
        if not prediction.outputs:
            return
        key = list(prediction.outputs)[self.output.currentIndex()]
        self._session.tasks.start(
            self,
            lambda: shown_as(prediction, key, example),
            lambda shown: self._show(key, example, shown),
            self._session.complain,
        )

    def _show(self, key: str, example: int, shown: Shown) -> None:
        prediction = self._prediction
        tensor = prediction.outputs[key]
        is_table = shown.form == Form.TABLE
        caption = shown.caption
        # A table holds the whole batch, so no one example or image belongs to it.
        self.example.setVisible(self.example.count() > 1 and not is_table)
        shows_sent_image = not is_table and example < len(prediction.pictures)
        self.sent.show_picture(prediction.pictures[example] if shows_sent_image else None)
        self._body.setStretchFactor(self.sent, 1)
        self._body.setStretchFactor(self.stack, 1 if shown.form == Form.PICTURE else 3)
        if shown.form == Form.CLASSES and (classes := prediction.classes):
            # The picker counts the rows of the longest output, which may be another one.
            self.bars.show_scores(self._ranks[min(example, len(self._ranks) - 1)])
            self.stack.setCurrentWidget(self.bars)
            caption = (
                "The bars are the softmax of its logits." if classes.meaning == "logits" else ""
            )
            if not classes.are_named:
                caption += " The file does not store class names."
        elif shown.form == Form.PICTURE:
            self.picture.show_picture(shown.values)
            self.stack.setCurrentWidget(self.picture)
        elif shown.form == Form.CURVES:
            self._session.tasks.start(
                self,
                plot_importer(),
                lambda _: self._draw_curves(key, shown),
                self._session.complain,
            )
        else:
            self.table.show_tensors([tensor])
            self.stack.setCurrentWidget(self.table)
        if is_table:
            self.caption.say("")
        else:
            self.caption.say(f"{key} is {type_text(tensor.dtype, tensor.shape)}. {caption.strip()}")

    def _draw_curves(self, key: str, shown: Shown) -> None:
        from savedmodel_explorer.gui.widgets.plots import Plot

        if not self.plot:
            self.plot = Plot()
            self.stack.addWidget(self.plot)
        if shown.values is not None:
            self.plot.show_curves(shown.values, escape(key))  # pyqtgraph reads a title as HTML.
        self.stack.setCurrentWidget(self.plot)
