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
    """Keep a view's columns fitted, until the user drags one."""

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
        """Where the room is short, this column gives up its own."""
        self.scrolls = False
        """Where the room is short, only the first column shrinks, and the view scrolls."""
        self._soon = QTimer(self, singleShot=True, interval=30)
        self._soon.timeout.connect(self.fit)
        header.setStretchLastSection(False)
        header.setMinimumSectionSize(0)
        header.sectionResized.connect(self._resized)
        view.verticalScrollBar().valueChanged.connect(self.fit_soon)

    def follow_model(self) -> None:
        model = self._view.model()
        for signal in (
            model.modelReset,
            model.dataChanged,
            model.layoutChanged,
            model.rowsInserted,
        ):
            signal.connect(self.fit_soon)

    def _resized(self) -> None:
        is_pressed = QApplication.mouseButtons() == Qt.MouseButton.LeftButton
        self._was_dragged |= is_pressed and self._header.underMouse() and not self._is_fitting

    def fit_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start()

    def fit(self) -> None:
        if not self._view.model() or self._was_dragged:
            return
        header, cells = self._header, self._measure()
        least = (0 if header.isHidden() else header.sectionSizeHint(n) for n in range(len(cells)))
        self._wanted = [
            0 if header.isSectionHidden(place) else max(widths)
            for place, widths in enumerate(zip(cells, least, strict=True))
        ]
        self.share_room()

    def share_room(self) -> None:
        wanted, room = list(self._wanted), self._view.viewport().width()
        if not wanted or self._was_dragged:
            return
        if self.spare_column and sum(wanted) > room:
            wanted[self.spare_column] = 0
        if self.scrolls and sum(wanted) > room:
            rest = [min(width, _WIDEST_SCROLLED) for width in wanted[1:]]
            widths = [min(wanted[0], max(_NARROWEST_NAME, room // 3, room - sum(rest))), *rest]
            widths = widths if sum(widths) >= room else shared_out(wanted, room, 1)
        else:
            widths = shared_out(wanted, room, self.first_share)
        self._is_fitting = True
        for place, width in enumerate(widths):
            self._header.resizeSection(place, width)
        self._is_fitting = False
