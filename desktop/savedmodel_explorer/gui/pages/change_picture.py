"""Draw the new model of a comparison, with its layers coloured by how much they changed."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from savedmodel_explorer.analysis.diff.compare import Comparison
from savedmodel_explorer.analysis.pictures import views
from savedmodel_explorer.analysis.pictures.diagram import Box
from savedmodel_explorer.analysis.pictures.layout import Picture, lay_out
from savedmodel_explorer.analysis.pictures.overlays import Flags, Heats, change_heats, shape_flags
from savedmodel_explorer.analysis.pictures.views import Architecture, View
from savedmodel_explorer.gui.tasks import Tasks
from savedmodel_explorer.gui.widgets.basics import Label, column
from savedmodel_explorer.gui.widgets.canvas import Canvas
from savedmodel_explorer.gui.widgets.legend import Legend
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.presentation.tone import Tone


class ChangePicture(QWidget):
    """The new model's architecture, coloured by change and drawn when it is first shown."""

    def __init__(self, comparison: Comparison, tasks: Tasks) -> None:
        super().__init__()
        self._comparison, self._tasks = comparison, tasks
        self._view: View | None = None
        self.canvas = Canvas()
        self._legend = Legend()
        self._notice = Label(tone=Tone.MUTED, wrap=True)
        self._legend.show_heat("deeper for a larger change")
        self.canvas.toggled.connect(self._toggle)
        self.setLayout(column(self._notice, self.canvas, self._legend, grow=self.canvas, spacing=0))

    def showEvent(self, event: QShowEvent) -> None:
        if not self._view:
            self._draw(View(Architecture()), keep_view=False)

    def _toggle(self, box: Box) -> None:
        if self._view:
            self._draw(self._view.toggle(box.id), keep_view=True)

    def _draw(self, view: View, keep_view: bool) -> None:
        self._view, comparison = view, self._comparison

        def work() -> tuple[Picture, Heats, Flags]:
            # `draw` also returns the view with the boxes around its focus opened. Here the focus
            # is a box that the user toggled, so those are open already.
            _, diagram = views.draw(comparison.new, view, raw=False, plumbing=False)
            picture = lay_out(diagram)
            old, new = network_of(comparison.old), network_of(comparison.new)
            boxes = [placed.box for placed in picture.boxes]
            return (
                picture,
                change_heats(new, boxes, comparison.changes),
                shape_flags(old, new, boxes),
            )

        def done(answer: tuple[Picture, Heats, Flags]) -> None:
            picture, heats, flags = answer
            self.canvas.show_picture(picture, view.focus, keep_view)
            self.canvas.show_heats(heats, flags)

        self._tasks.start(self, work, done, lambda error: self._notice.say(error.with_fix))
