"""Show a tensor's elements as a table, and read only the tiles on screen."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QObject, Qt, QTimer, Signal

from savedmodel_explorer.analysis.tensors.cells import element_text
from savedmodel_explorer.analysis.tensors.values import Grid
from savedmodel_explorer.base.text import printable, shorten
from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.adapters import roles
from savedmodel_explorer.gui.adapters.roles import TOP, Index
from savedmodel_explorer.gui.tasks import Tasks, ask_workers_to_pause
from savedmodel_explorer.presentation.markup import tooltip
from savedmodel_explorer.presentation.tone import Tone

PAGE_ROWS, PAGE_COLUMNS = 1_000_000, 100_000
"""Qt's headers count pixels in 32 bits, so a larger grid is shown a page at a time."""
_TILE_ROWS, _TILE_COLUMNS = 100, 50
_TILES_KEPT = 48
_TILES_READ_AT_ONCE = 8
_LONGEST_ROW_LABEL = 24
_LONGEST_CELL = 300
Tiles = dict[tuple[int, int], Array]
"""Blocks of cells, by their (down, across) position counted in tiles."""


def _chunk(length: int, number: int, size: int) -> range:
    """Cut `range(length)` into chunks of `size`, and return the one with this number."""
    rest = range(length)[number * size :]
    return rest[:size]


def read_tiles(grid: Grid, positions: list[tuple[int, int]]) -> Tiles:
    """Read the blocks of cells at these (down, across) positions, counted in tiles."""
    if not grid.rows or not grid.columns:
        return {}
    return {
        (down, across): grid.read(
            _chunk(grid.rows, down, _TILE_ROWS), _chunk(grid.columns, across, _TILE_COLUMNS)
        )
        for down, across in positions
    }


class GridModel(QAbstractTableModel):
    """One page of a tensor's elements, whose tiles are read on a thread as they come in sight."""

    failed = Signal(object)
    filled = Signal()

    def __init__(self, tasks: Tasks, owner: QObject) -> None:
        super().__init__(owner)
        self.grid: Grid | None = None
        self.rows = self.columns = range(0)
        self.row_label: Callable[[int], str] | None = None
        """An embedding's rows are labelled with their tokens."""
        self._tasks = tasks
        self._tiles: Tiles = {}
        self._wanted: dict[tuple[int, int], None] = {}
        """The positions of the missing tiles, in the order in which the view asked for them."""
        self._read_timer = QTimer(self, singleShot=True, interval=0)
        self._read_timer.timeout.connect(self._read_wanted)

    def set_grid(self, grid: Grid | None, tiles: Tiles | None = None, page: int = 0) -> None:
        """Show one page of a grid, starting with any tiles that are already read."""
        self._tasks.drop(self)
        self.beginResetModel()
        self.grid = grid
        self._tiles = tiles or {}
        self._wanted = {}
        down, across = divmod(page, self._pages_across())
        self.rows = _chunk(grid.rows if grid else 0, down, PAGE_ROWS)
        self.columns = _chunk(grid.columns if grid else 0, across, PAGE_COLUMNS)
        self.endResetModel()

    def _pages_across(self) -> int:
        if not self.grid:
            return 1
        return max(1, (self.grid.columns + PAGE_COLUMNS - 1) // PAGE_COLUMNS)

    def page_of(self, row: int, column: int) -> int:
        """Return the number, from 0, of the page that holds a cell of the whole grid."""
        return row // PAGE_ROWS * self._pages_across() + column // PAGE_COLUMNS

    def _read_wanted(self) -> None:
        if (grid := self.grid) and self._wanted and not self._tasks.is_running(self):
            # Those asked for earlier have been scrolled past.
            positions = list(self._wanted)[-_TILES_READ_AT_ONCE:]
            self._wanted = {}
            work = partial(read_tiles, grid, positions)
            self._tasks.start(self, work, self._store_tiles, self.failed.emit, quiet=True)

    def _store_tiles(self, tiles: Tiles) -> None:
        oldest_first = list((self._tiles | tiles).items())
        self._tiles = dict(oldest_first[-_TILES_KEPT:])
        # The view repaints on `filled`, and so asks again for the tiles that it still lacks.
        self._wanted = {}
        self.filled.emit()

    def _cell_text(self, row: int, column: int) -> str:
        """Return a cell's text, or schedule the reading of its tile and return ""."""
        down, row_in_tile = divmod(row, _TILE_ROWS)
        across, column_in_tile = divmod(column, _TILE_COLUMNS)
        if (tile := self._tiles.get((down, across))) is None:
            self._wanted[down, across] = None
            self._read_timer.start()
            return ""
        return element_text(tile[row_in_tile, column_in_tile])

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role == roles.ALIGNMENT:
            return roles.RIGHT
        grid = self.grid
        is_column = orientation == roles.HORIZONTAL
        positions = self.columns if is_column else self.rows
        if role != roles.DISPLAY or not grid or not 0 <= section < len(positions):
            return None
        if is_column:
            axis = grid.column_axis
            return "value" if axis is None else str(grid.region[axis][positions[section]])
        # A tensor of shape (3, 0) has rows, but no element to take their index from.
        index = grid.index_at(positions[section], 0) if grid.columns else ()
        text = ",".join(str(i) for axis, i in enumerate(index) if axis != grid.column_axis)
        # The labels belong to the first axis, so they apply only if it exists and runs down.
        if self.row_label and index and grid.column_axis != 0:
            return f" {shorten(self.row_label(index[0]), _LONGEST_ROW_LABEL)}   {text} "
        return f" {text} "

    def data(self, index: Index, role: int = 0) -> Any:
        ask_workers_to_pause()
        if not self.grid or not index.isValid():
            return None
        is_text = self.grid.tensor.dtype in ("string", "variant")
        if role == roles.ALIGNMENT:
            return roles.LEFT if is_text else roles.RIGHT
        if role not in (roles.DISPLAY, roles.COLOUR, roles.TOOLTIP):
            return None
        cell = self.rows[index.row()], self.columns[index.column()]
        text = self._cell_text(*cell)
        if role == roles.COLOUR:
            is_flawed = not is_text and ("nan" in text or "inf" in text)
            return theme.colour(Tone.ERROR) if is_flawed else None
        if role == roles.TOOLTIP:
            return tooltip(f"{list(self.grid.index_at(*cell))}\n{text}")
        return printable(shorten(text, _LONGEST_CELL))
