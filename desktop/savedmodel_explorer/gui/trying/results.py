"""Show all of a prediction: its answer, its values, each layer, and a comparison."""

from functools import partial
from pathlib import Path

from savedmodel_explorer.analysis.pictures.overlays import Overlay
from savedmodel_explorer.analysis.predicting.answers_file import answers_csv
from savedmodel_explorer.analysis.predicting.prediction import Activation, Prediction
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.trying.activation import ActivationView
from savedmodel_explorer.gui.trying.answer import AnswerView
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import Tabs, boxed, button, row, split
from savedmodel_explorer.gui.widgets.browser import Browser
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.gui.widgets.values_view import ValuesView
from savedmodel_explorer.model.refs import LayerRef
from savedmodel_explorer.presentation.blocks.prediction import (
    ACTIVATION_HEADINGS,
    activation_cells,
    comparison_blocks,
)
from savedmodel_explorer.presentation.rows.outline import Entry, mapped

_LAYERS_TAB = 2
_COMPARISON_TAB = 3
_NUMERIC_COLUMNS = range(2, 7)
"""The columns of `ACTIVATION_HEADINGS` from Min to Zeros."""


def _entry(layer: Activation) -> Entry:
    cells, tone = activation_cells(layer)
    return Entry(cells, ref=LayerRef(layer.path), tone=tone)


class ResultsView(Tabs):
    """The tabs that show one prediction."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.prediction = Prediction({})
        self.answer = AnswerView(session)
        self.values = ValuesView(session.tasks, [session.document])
        self.layers = OutlineView(
            "What each layer gave", ACTIVATION_HEADINGS, numeric=_NUMERIC_COLUMNS
        )
        self.layers.setRootIsDecorated(False)
        self.layers.chosen.connect(self._show_layer)
        # A click on the selected row does not choose it anew, but must retry after a failure.
        self.layers.clicked.connect(lambda: self.layers.chosen.emit(self.layers.current_entry()))
        self.activation = ActivationView(session)
        self.comparison = Browser("The comparison")
        self.comparison.followed.connect(session.followed)
        self.tabBar().setAccessibleName("Parts of the prediction")
        self.addTab(self.answer, "Answer")
        self.addTab(self.values, "Values")
        self.addTab(split(self.layers, self.activation, 0.35, vertical=True), "Each Layer")
        self.addTab(self.comparison, "Comparison")
        self.colour = button(
            "Colour the Picture", lambda: session.followed.emit(Overlay.ACTIVATIONS)
        )
        self.setCornerWidget(boxed(row(self.colour, button("Export CSV…", self.export))))

    def show_prediction(self, prediction: Prediction) -> None:
        """Fill the tabs, and hide those for layers or a comparison if there is none."""
        self.prediction = prediction
        self.answer.show_prediction(prediction)
        self.values.show_tensors(list(prediction.outputs.values()), "It has no outputs.")
        activations = [layer for layer in prediction.activations or () if layer.outputs]
        self.layers.show_entries(mapped(activations, _entry))
        self.activation.reset()
        self.colour.setVisible(bool(activations))
        self.setTabVisible(_LAYERS_TAB, bool(activations))
        self.setTabVisible(_COMPARISON_TAB, bool(prediction.comparison))
        if prediction.comparison:
            self.comparison.show_blocks(list(comparison_blocks(prediction.comparison)))
            self.setCurrentWidget(self.comparison)

    def _show_layer(self, entry: Entry) -> None:
        if isinstance(entry.ref, LayerRef):
            self.activation.show_layer(entry.ref.path)

    def export(self) -> None:
        """Ask where to save the answers as CSV."""
        name = f"{self._session.document.location.title} answers"
        file_dialogs.ask_to_save(self, "Export the answers", name, [".csv"], self.export_to)

    def export_to(self, path: Path, overwrite: bool) -> None:
        """Write the answers as CSV, on a thread."""
        self._session.save(path, overwrite, partial(answers_csv, self.prediction))
