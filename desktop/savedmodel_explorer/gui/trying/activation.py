"""Show what one layer gave in the last prediction. Its values are computed again on demand."""

from dataclasses import replace

from savedmodel_explorer.analysis.predicting.prediction import LayerPath, predict
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.values_view import ValuesView


class ActivationView(ValuesView):
    """A view of the values that one layer gave in the session's last prediction."""

    def __init__(self, session: Session) -> None:
        super().__init__(session.tasks, [session.document])
        self._session = session
        self.prefers_tiles = True
        self._shown: tuple[object, LayerPath] | None = None
        """The prediction and the layer whose values are shown, or are being computed."""
        self.reset()

    def reset(self) -> None:
        """Drop the layer that is shown or being computed, and ask for a click on one."""
        self._shown = None
        self._session.tasks.drop(self)
        self.show_tensors([], "Click a layer to see what it gave.")

    def show_layer(self, path: LayerPath) -> None:
        """Repeat the last prediction to get a layer's outputs, unless they are shown."""
        predicted = self._session.predicted
        if not predicted:
            return
        if self._shown:
            shown_prediction, shown_path = self._shown
            if shown_prediction is predicted and shown_path == path:
                return
        self._shown = predicted, path
        question, caps = predicted.question, predicted.caps
        name = "/".join(path)
        again = replace(
            question, wants_layers=False, kept_layer=name, other=None, checks_health=False
        )
        self.show_tensors([], f"Computing {name}…")
        self._session.tasks.start(
            self,
            lambda: predict(again, caps),
            lambda prediction: self.show_tensors(list(prediction.kept.values())),
            self._show_failure,
        )

    def _show_failure(self, error: ExplorerError) -> None:
        self._shown = None
        self.show_tensors([], error.brief)
