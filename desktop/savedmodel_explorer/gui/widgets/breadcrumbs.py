"""The breadcrumbs lead from the model to the selection, with a button for each step."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from savedmodel_explorer.base.text import shorten_middle
from savedmodel_explorer.gui.widgets.basics import STRETCH, Label, menu_text, row, tool_button
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.markup import tooltip
from savedmodel_explorer.presentation.tone import Tone

_MOST_STEPS = 6


class Breadcrumbs(QWidget):
    """A row of buttons, each of which emits the ref of one step towards the selection."""

    chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[tuple[str, Ref]] = []
        self._buttons = [
            tool_button("", lambda place=place: self.chosen.emit(self.steps[place][1]))  # type: ignore[misc]
            for place in range(_MOST_STEPS)
        ]
        self._marks = [Label("›", Tone.MUTED) for _ in self._buttons]
        pieces = [piece for pair in zip(self._marks, self._buttons, strict=True) for piece in pair]
        self.setLayout(row(*pieces, STRETCH, spacing=0))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setAccessibleName("Path to the selection")

    def show_steps(self, steps: Sequence[tuple[str, Ref]]) -> None:
        """Show (name, ref) steps, with an ellipsis for the middle of a long path."""
        self.steps = list(steps)
        if len(steps) > _MOST_STEPS:
            kept = _MOST_STEPS - 2
            self.steps = [steps[0], ("…", steps[-kept - 1][1]), *steps[-kept:]]
        for position, (mark, step) in enumerate(zip(self._marks, self._buttons, strict=True)):
            mark.setVisible(0 < position < len(self.steps))
            step.setVisible(position < len(self.steps))
            if position < len(self.steps):
                name = self.steps[position][0]
                step.setText(menu_text(shorten_middle(name, 43)))
                step.setAccessibleName(step.text())
                step.setToolTip(tooltip(name))
