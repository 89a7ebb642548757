"""Share a view's width among its columns. Every tree and table follows this one policy.

Each column gets what the rows in sight need. No text is cut while another column has room.
"""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtWidgets import QAbstractItemView, QApplication, QHeaderView

PADDING = 12
_NARROWEST_NAME, _WIDEST_SCROLLED = 170, 420


def shared_out(wanted: Sequence[int], room: int, first_share: float) -> list[int]:
    """Give the first column its share of the room. Of the rest, narrow ones get all they want."""
    widths = [min(wanted[0], int(room * first_share)), *[0] * (len(wanted) - 1)]
    lacks = {place: width - widths[place] for place, width in enumerate(wanted) if width}
    room -= widths[0]
    for served, place in enumerate(sorted(lacks, key=lacks.__getitem__)):
        given = min(lacks[place], room // (len(lacks) - served))
        widths[place] += given
        room -= given
    widths[max(range(len(wanted)), key=wanted.__getitem__)] += room
    return widths


class Columns(QObject):
    """A helper that keeps a view's columns fitted, until the user drags one."""

    def __init__(
        self, view: QAbstractItemView, header: QHeaderView, measure: Callable[[], list[int]]
    ) -> None:
        """`measure` gives the width that each column's cells in sight need."""
        super().__init__(view)
        self._view, self._header, self._measure = view, header, measure
        self._wanted: list[int] = []
        self._is_fitting = self._was_dragged = False
        self.first_share = 0.3
        self.spare_column = 0
        """The column that gives up its width where the room is short, or 0 for none."""
        self.scrolls = False
        """Whether the view scrolls where the room is short, and only its first column shrinks."""
        self._soon = QTimer(self, singleShot=True, interval=30)
        self._soon.timeout.connect(self.fit)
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
        is_pressed = QApplication.mouseButtons() == Qt.MouseButton.LeftButton
        self._was_dragged |= is_pressed and self._header.underMouse() and not self._is_fitting

    def fit_soon(self) -> None:
        """Fit after a short delay, so that a burst of changes is measured once."""
        if not self._soon.isActive():
            self._soon.start()

    def fit(self) -> None:
        """Measure the cells in sight, and resize the columns to them."""
        if not self._view.model() or self._was_dragged:
            return
        header = self._header
        cells = self._measure()
        least = (0 if header.isHidden() else header.sectionSizeHint(n) for n in range(len(cells)))
        self._wanted = [
            0 if header.isSectionHidden(position) else max(widths)
            for position, widths in enumerate(zip(cells, least, strict=True))
        ]
        self.share_room()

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
            widths = [min(wanted[0], max(_NARROWEST_NAME, room // 3, room - sum(rest))), *rest]
            if sum(widths) < room:
                widths = shared_out(wanted, room, 1)
        else:
            widths = shared_out(wanted, room, self.first_share)
        self._is_fitting = True
        for position, width in enumerate(widths):
            self._header.resizeSection(position, width)
        self._is_fitting = False
