"""Give a tensor's statistics, with the counts of NaN and Inf as links."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtWidgets import QLabel

from savedmodel_explorer.base.text import counted, figure_text
from savedmodel_explorer.gui import theme
from savedmodel_explorer.presentation.markup import GAP, HARD_SPACE, join, tag
from savedmodel_explorer.presentation.rows.tensor_table import FIGURES
from savedmodel_explorer.presentation.tone import Tone

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.tensors.statistics import Statistics


class Figures(QLabel):
    """A line of statistics, whose links jump to the first NaN or Inf."""

    jumped = Signal(object)
    """The row-major position of the element to go to, which can pass 32 bits."""

    def __init__(self) -> None:
        # This is set first, so that `changeEvent` always finds it.
        self._shown: tuple[Statistics | None, str] = (None, "")
        super().__init__()
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setWordWrap(True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextBrowserInteraction)
        self.setAccessibleName("Statistics")
        self.linkActivated.connect(lambda position: self.jumped.emit(int(position)))

    def show_figures(self, known: "Statistics | None", otherwise: str = "") -> None:
        """Show the statistics, or the text `otherwise` if there are none."""
        self._shown = known, otherwise
        muted = f"color: {theme.colours()[Tone.MUTED]}"
        error = f"color: {theme.colours()[Tone.ERROR]}"
        if not known:
            self.setText(tag("span", otherwise, style=muted))
            self.setToolTip("")
            return
        parts = []
        for name, label in FIGURES.items():
            if (value := getattr(known, name)) is None:
                continue
            text = figure_text(value)
            # Only the counts of NaN and Inf come with the position of their first element.
            first = getattr(known, f"first_{name}", None)
            shown = (
                text if first is None else tag("a", tag("b", text), href=str(first), style=error)
            )
            parts.append(join([tag("span", label, style=muted), HARD_SPACE, shown]))
        flawed = known.nan or known.inf
        # Numbers have no mean if none of them is finite.
        numeric = known.mean is not None or flawed
        self.setText(join(parts if numeric else [counted(known.count, "element")], GAP))
        self.setToolTip(
            "Click a count to go to the first. The rest leave them out." if flawed else ""
        )

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self.show_figures(*self._shown)
