"""A QAbstractItemModel over any outline of entries."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QObject

from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.adapters import roles
from savedmodel_explorer.gui.adapters.lazy_tree import LazyTreeModel
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone


class OutlineModel(LazyTreeModel[Entry]):
    """A tree model that takes its text, icons and colours from `Entry` items."""

    def __init__(self, headings: Sequence[str], numeric: Sequence[int], owner: QObject) -> None:
        super().__init__(headings, numeric, owner)
        self.link_column: int | None = None
        self.muted_columns: Sequence[int] = ()

    def children_of(self, item: Entry) -> Sequence[Entry]:
        return item.children

    def cells_of(self, item: Entry) -> Sequence[str]:
        return item.cells

    def help_of(self, item: Entry, column: int) -> str:
        text = item.cells[column] if column < len(item.cells) else ""
        return "\n".join(filter(None, [text, item.help]))

    def style_of(self, item: Entry, column: int, role: int) -> Any:
        if role == roles.COLOUR:
            if item.ref and column == self.link_column:
                return theme.colour("link")
            if column in self.muted_columns:
                return theme.colour(Tone.MUTED)
            return None if item.tone in (Tone.PLAIN, Tone.HEADING) else theme.colour(item.tone)
        if role == roles.ICON and item.icon and column == 0:
            return theme.icon(item.icon)
        if role == roles.FONT and item.tone == Tone.HEADING and column == 0:
            return theme.font(bold=True)
        return None
