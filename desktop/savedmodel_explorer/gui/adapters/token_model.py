"""List some or all of a vocabulary's tokens."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QObject, Qt

from savedmodel_explorer.gui.adapters import roles
from savedmodel_explorer.gui.adapters.roles import TOP, Index
from savedmodel_explorer.model.vocabularies.vocabulary import Tokens
from savedmodel_explorer.presentation.blocks.vocabulary import token_text

_GAP = "    "
"""The spaces after the right-aligned ids, which set them apart from the tokens."""
_HEADINGS = (f"Id{_GAP}", "Token")
_ID_COLUMN = 0


class TokenModel(QAbstractTableModel):
    """A table of ids and tokens."""

    def __init__(self, owner: QObject) -> None:
        super().__init__(owner)
        self.tokens = Tokens([], [])
        self.positions: Sequence[int] = ()

    def show_tokens(self, tokens: Tokens, positions: Sequence[int]) -> None:
        """List the tokens at these positions of the vocabulary."""
        self.beginResetModel()
        self.tokens, self.positions = tokens, positions
        self.endResetModel()

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.positions)

    def columnCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(_HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation != roles.HORIZONTAL:
            return None
        if role == roles.ALIGNMENT:
            return roles.RIGHT if section == _ID_COLUMN else roles.LEFT
        return _HEADINGS[section] if role == roles.DISPLAY else None

    def data(self, index: Index, role: int = 0) -> Any:
        if not index.isValid() or role not in (roles.DISPLAY, roles.ALIGNMENT):
            return None
        is_id = index.column() == _ID_COLUMN
        if role == roles.ALIGNMENT:
            return roles.RIGHT if is_id else roles.LEFT
        position = self.positions[index.row()]
        if is_id:
            return f"{self.tokens.ids[position]}{_GAP}"
        return token_text(self.tokens.texts[position])
