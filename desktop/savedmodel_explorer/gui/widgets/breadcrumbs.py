"""Show the path from the model to the selection, with a button for each step."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from savedmodel_explorer.base.text import shorten_middle
from savedmodel_explorer.gui.widgets.basics import STRETCH, Label, menu_text, row, tool_button
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.markup import tooltip
from savedmodel_explorer.presentation.tone import Tone

_MOST_STEPS = 6
_LONGEST_NAME = 43


class Breadcrumbs(QWidget):
    """A row of buttons, each of which emits the ref of one step towards the selection."""

    chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[tuple[str, Ref]] = []
        self._buttons = [
            tool_button("", partial(self._emit_step, position)) for position in range(_MOST_STEPS)
        ]
        self._separators = [Label("›", Tone.MUTED) for _ in self._buttons]
        pieces: list[QWidget] = []
        for separator, step in zip(self._separators, self._buttons, strict=True):
            pieces += [separator, step]
        self.setLayout(row(*pieces, STRETCH, spacing=0))
        # The buttons' width is ignored, so that a long path cannot widen the window.
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setAccessibleName("Path to the selection")

    def _emit_step(self, position: int) -> None:
        _name, ref = self.steps[position]
        self.chosen.emit(ref)

    def show_steps(self, steps: Sequence[tuple[str, Ref]]) -> None:
        """Show (name, ref) steps, with an ellipsis for the middle of a long path."""
        self.steps = list(steps)
        if len(steps) > _MOST_STEPS:
            kept = _MOST_STEPS - 2  # The first step and the ellipsis take a button each.
            _name, last_hidden_ref = steps[-kept - 1]
            self.steps = [steps[0], ("…", last_hidden_ref), *steps[-kept:]]
        for position, (separator, step) in enumerate(
            zip(self._separators, self._buttons, strict=True)
        ):
            separator.setVisible(0 < position < len(self.steps))
            step.setVisible(position < len(self.steps))
            if position < len(self.steps):
                name, _ref = self.steps[position]
                step.setText(menu_text(shorten_middle(name, _LONGEST_NAME)))
                step.setAccessibleName(step.text())
                step.setToolTip(tooltip(name))
