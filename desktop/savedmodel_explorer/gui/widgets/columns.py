"""Share a view's width among its columns. Every tree and table follows this one policy.

Each column gets what the rows in sight need. No text is cut while another column has room.
"""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtWidgets import QAbstractItemView, QApplication, QHeaderView

PADDING = 12
LONGEST_MEASURED = 400
"""The number of a cell's characters that count towards its width."""
_NARROWEST_NAME = 170
"""The width below which a view that scrolls does not squeeze its first column."""
_WIDEST_SCROLLED = 420
"""The most width that a view that scrolls gives to any other column."""


def shared_out(wanted: Sequence[int], room: int, first_share: float) -> list[int]:
    """Give the first column its share of the room. Of the rest, narrow ones get all they want.

    A column that wants 0 stays hidden. Room that is left over goes to the widest column.
    """
    widths = [0] * len(wanted)
    widths[0] = min(wanted[0], int(room * first_share))
    room -= widths[0]
    lacking = {column: width - widths[column] for column, width in enumerate(wanted) if width}
    columns_left = len(lacking)
    for column in sorted(lacking, key=lambda column: lacking[column]):
        given = min(lacking[column], room // columns_left)
        widths[column] += given
        room -= given
        columns_left -= 1
    widest_column = wanted.index(max(wanted))
    widths[widest_column] += room
    return widths


class Columns(QObject):
    """A helper that keeps a view's columns fitted, until the user drags one."""

    def __init__(
        self, view: QAbstractItemView, header: QHeaderView, measure: Callable[[], list[int]]
    ) -> None:
        """Attach to a view. `measure` gives the width that each column's cells in sight need."""
        super().__init__(view)
        self._view, self._header, self._measure = view, header, measure
        self._wanted: list[int] = []
        self._is_fitting = self._was_dragged = False
        self.first_share = 0.3
        """The share of the room that the first column can take before the rest is shared out."""
        self.spare_column = 0
        """The column that gives up its width where the room is short, or 0 for none."""
        self.scrolls = False
        """Whether the view scrolls where the room is short, and only its first column shrinks."""
        self._fit_timer = QTimer(self, singleShot=True, interval=30)
        self._fit_timer.timeout.connect(self.fit)
        header.setStretchLastSection(False)
        header.setMinimumSectionSize(0)
        header.sectionResized.connect(self._note_drag)
        view.verticalScrollBar().valueChanged.connect(self.fit_soon)

    def follow_model(self) -> None:
        """Fit the columns again whenever the view's current model changes its rows."""
        model = self._view.model()
        for signal in (
            model.modelReset,
            model.dataChanged,
            model.layoutChanged,
            model.rowsInserted,
        ):
            signal.connect(self.fit_soon)

    def _note_drag(self) -> None:
        # Qt sends the same signal for every resize, so only the mouse tells the user's drag apart.
        is_pressed = QApplication.mouseButtons() == Qt.MouseButton.LeftButton
        if is_pressed and self._header.underMouse() and not self._is_fitting:
            self._was_dragged = True

    def fit_soon(self) -> None:
        """Fit after a short delay, so that a burst of changes is measured once."""
        if not self._fit_timer.isActive():
            self._fit_timer.start()

    def fit(self) -> None:
        """Measure the cells in sight, and resize the columns to them."""
        if not self._view.model() or self._was_dragged:
            return
        self._wanted = [
            self._wanted_width(column, cell_width)
            for column, cell_width in enumerate(self._measure())
        ]
        self.share_room()

    def _wanted_width(self, column: int, cell_width: int) -> int:
        header = self._header
        if header.isSectionHidden(column):
            return 0
        heading_width = 0 if header.isHidden() else header.sectionSizeHint(column)
        return max(cell_width, heading_width)

    def share_room(self) -> None:
        """Resize the columns to the view's width, by the last measurement."""
        wanted = list(self._wanted)
        room = self._view.viewport().width()
        if not wanted or self._was_dragged:
            return
        if self.spare_column and sum(wanted) > room:
            wanted[self.spare_column] = 0
        if self.scrolls and sum(wanted) > room:
            rest = [min(width, _WIDEST_SCROLLED) for width in wanted[1:]]
            # The first column gets what the others leave, but at least a third of the room.
            room_for_first = max(_NARROWEST_NAME, room // 3, room - sum(rest))
            widths = [min(wanted[0], room_for_first), *rest]
            # If capping the others left room unused, they get it back and nothing scrolls.
            if sum(widths) < room:
                widths = shared_out(wanted, room, first_share=1)
        else:
            widths = shared_out(wanted, room, self.first_share)
        self._is_fitting = True
        for position, width in enumerate(widths):
            self._header.resizeSection(position, width)
        self._is_fitting = False
