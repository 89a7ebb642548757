"""The legend names the colours of a picture."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from savedmodel_explorer.analysis.pictures.layout import Picture
from savedmodel_explorer.presentation.markup import GAP, HARD_SPACE, join, tag
from savedmodel_explorer.presentation.picture_style import HEAT_COLOUR, ROLE_COLOURS, legend_of


class Legend(QLabel):
    """A line of colour swatches, each with its meaning."""

    def __init__(self) -> None:
        super().__init__()
        self.setWordWrap(True)
        self.setMargin(6)
        self.setTextFormat(Qt.TextFormat.RichText)
        # With the default of 0, a layout would never make the legend narrower than an item.
        self.setMinimumWidth(1)

    def _show(self, swatches: Iterable[tuple[str, str]]) -> None:
        items = []
        for colour, name in swatches:
            square = tag("span", "■", style=f"color: {colour}")
            unbreakable_name = join(name.split(), HARD_SPACE)
            items.append(join([square, HARD_SPACE, unbreakable_name]))
        self.setText(join(items, GAP))

    def show_families(self, picture: Picture) -> None:
        """Name the colours of the kinds of box that a picture has."""
        self._show((ROLE_COLOURS[role], name) for role, name in legend_of(picture).items())

    def show_heat(self, meaning: str) -> None:
        """Show one swatch, which says what the heat colour means."""
        self._show([(HEAT_COLOUR, meaning)])
