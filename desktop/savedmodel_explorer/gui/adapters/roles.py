"""Look Qt's constants up once, since each lookup takes longer than answering for a whole cell."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, Qt

Index = QModelIndex | QPersistentModelIndex
TOP = QModelIndex()
"""The invalid index, which Qt uses as the parent of the top-level rows."""

DISPLAY = Qt.ItemDataRole.DisplayRole.value
ICON = Qt.ItemDataRole.DecorationRole.value
TOOLTIP = Qt.ItemDataRole.ToolTipRole.value
FONT = Qt.ItemDataRole.FontRole.value
COLOUR = Qt.ItemDataRole.ForegroundRole.value
ALIGNMENT = Qt.ItemDataRole.TextAlignmentRole.value
ANSWERED = frozenset({DISPLAY, ICON, TOOLTIP, FONT, COLOUR, ALIGNMENT})
"""The roles for which a tree model may have data."""

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
HORIZONTAL = Qt.Orientation.Horizontal
