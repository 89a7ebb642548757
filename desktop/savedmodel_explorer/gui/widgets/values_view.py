"""Show one tensor at a time: its figures, its elements, and plots of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QCheckBox, QLineEdit, QSpinBox, QStackedWidget, QWidget

from savedmodel_explorer.analysis.tensors import export, statistics, values
from savedmodel_explorer.analysis.tensors.statistics import Statistics
from savedmodel_explorer.analysis.tensors.tiles import Mosaic, as_picture, has_tiles, mosaic_of
from savedmodel_explorer.analysis.tensors.values import Grid
from savedmodel_explorer.analysis.training import history
from savedmodel_explorer.analysis.training.run import checkpoints_of
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import USUAL_ENDING, printable, size_text, type_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.gui.adapters.grid_model import Tiles, read_tiles
from savedmodel_explorer.gui.tasks import Tasks
from savedmodel_explorer.gui.widgets import basics, file_dialogs
from savedmodel_explorer.gui.widgets.axis_sliders import AxisSliders
from savedmodel_explorer.gui.widgets.basics import STRETCH, Commands, Label, TabBar, column, row
from savedmodel_explorer.gui.widgets.figures import Figures
from savedmodel_explorer.gui.widgets.grid_view import GridView
from savedmodel_explorer.gui.widgets.plot_loading import plot_importer
from savedmodel_explorer.locating import guard
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.presentation.colour_maps import AUTOMATIC, COLOUR_MAPS
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.schema import dtypes

if TYPE_CHECKING:
    from savedmodel_explorer.gui.widgets.plots import Plot

GRID, HEATMAP, HISTOGRAM, TILES, HISTORY = range(5)
"""The positions of the tabs in `ValuesView.modes`."""
_VERIFIED_BEFORE_SHOWN = 2**22
"""A tensor of up to this many bytes and elements is read whole before any of it is shown."""
_MOST_PAGES = 2**30
"""A spin box holds a 32-bit integer, and a tensor can have more pages than that."""


def _read_first_tile(grid: Grid) -> tuple[Tiles, Statistics | None]:
    """Read the grid's first block of cells, and the statistics too if the tensor is small."""
    grid.tensor.require_readable()
    # Computing the statistics reads every value, which verifies the checksum.
    small = max(grid.tensor.nbytes, grid.tensor.size) <= _VERIFIED_BEFORE_SHOWN
    figures = statistics.statistics(grid.tensor) if small else None
    return read_tiles(grid, [(0, 0)]), figures


def _attribute_name(key: str) -> str:
    """Return what follows the object's path in a checkpoint's key, or the whole of another key."""
    _, _, name = key.rpartition(".ATTRIBUTES/")
    return name


class ValuesView(QWidget):
    """A tensor's statistics above its grid, heatmap, histogram, tiles or history.

    `documents` holds the model that the tensors come from, or the two whose difference they are.
    An export must stay out of their folders.
    """

    def __init__(self, tasks: Tasks, documents: Sequence[Document]) -> None:
        super().__init__()
        self._tasks, self._documents = tasks, documents
        self._tensors: Sequence[Tensor] = ()
        self._wanted: Tensor | None = None
        self._grid: Grid | None = None
        self._statistics: Statistics | None = None
        self.prefers_tiles = False
        """Whether a tensor opens as a picture, and not as numbers."""
        self.table = GridView(tasks)
        self.plot: Plot | None = None
        self.title = Label(tone=Tone.MUTED)
        self.notice = Label(wrap=True)
        self.which = basics.picker("Tensor", self._show_tensor, 24)
        self.axis = basics.picker("The axis that runs across", lambda _: self._reslice(), 12)
        self.slices = QLineEdit(
            placeholderText="Slice, such as 0, :, 10:20", clearButtonEnabled=True
        )
        self.slices.setAccessibleName("Slice")
        self.slices.returnPressed.connect(self._reslice)
        self.slices.textEdited.connect(self._reslice_if_cleared)
        self.page = QSpinBox(prefix="Page ", minimum=1)
        self.page.setKeyboardTracking(False)
        self.page.setAccessibleName("Page")
        self.page.valueChanged.connect(lambda n: self.table.show_grid(self._grid, page=n - 1))
        self.figures = Figures()
        self.figures.jumped.connect(self.go_to)
        self.modes = TabBar(drawBase=False, expanding=False, usesScrollButtons=False)
        for name in ("Grid", "Heatmap", "Histogram", "Tiles", "History"):
            self.modes.addTab(name)
        self.modes.setAccessibleName("View of the values")
        self.modes.currentChanged.connect(self._show_mode)
        self.table.cells.failed.connect(self._fail)
        self.table.refused.connect(self._complain)
        self._stack = QStackedWidget()
        self._blank = QWidget()
        for widget in (self._blank, self.table):
            self._stack.addWidget(widget)
        self._export = basics.button("Export…", self.export)
        self.sliders = AxisSliders()
        self.sliders.moved.connect(self._slice_axis)
        self.colours = basics.picker("Colour map", lambda _: self._show_mode(), 13)
        self.colours.addItems([AUTOMATIC, *COLOUR_MAPS])
        self.logarithmic = QCheckBox("Log scale")
        self.logarithmic.clicked.connect(self._show_mode)
        self._slicing = basics.boxed(column(row(self.slices, self.axis, self.page), self.sliders))
        modes = row(self.modes, STRETCH, self.colours, self.logarithmic)
        self._controls = basics.boxed(column(modes, self._slicing))
        basics.offer_menu(self._stack, self._menu)
        top = row(self.which, self.title, STRETCH, self._export)
        header = column(top, self.figures, self.notice, self._controls, margin=8)
        header.setContentsMargins(8, 8, 8, 0)
        self.setLayout(column(header, self._stack, grow=self._stack, spacing=0))

    def show_tensors(
        self, tensors: Sequence[Tensor], otherwise: str = "", first_row: int | None = None
    ) -> None:
        """Offer these tensors and show the first, or say `otherwise` if there are none.

        With `first_row`, the tensor opens at that row.
        """
        self._tensors = tensors
        self.which.clear()
        self.which.addItems([printable(_attribute_name(tensor.key)) for tensor in tensors])
        self.which.setVisible(len(tensors) > 1)
        if tensors:
            self._show_tensor(0, first_row)
        else:
            self._clear(otherwise, Tone.MUTED)
            self.title.say("")

    def _clear(self, notice: str, tone: Tone) -> None:
        for slot in ("read", "figures", "plot"):
            self._tasks.drop((self, slot))
        self._grid = self._statistics = None
        self.table.show_grid(None)
        self.notice.say(notice, tone)
        self._stack.setCurrentWidget(self._blank)
        for part in (self.figures, self._controls, self._export):
            part.hide()

    def _fail(self, error: ExplorerError) -> None:
        self._clear(error.with_fix, Tone.ERROR)

    def _complain(self, error: ExplorerError) -> None:
        self.notice.say(error.with_fix, Tone.WARNING)

    def _show_tensor(self, position: int, first_row: int | None = None) -> None:
        self._wanted = tensor = self._tensors[position]
        grid = values.default_grid(tensor)
        before = self._grid
        if before and before.tensor.shape == tensor.shape:
            # A tensor of the same shape keeps the slice and the axis that the user chose.
            grid = replace(before, tensor=tensor)
        else:
            self.slices.clear()
        for slot in ("figures", "plot"):
            self._tasks.drop((self, slot))
        facts = [type_text(tensor.dtype, tensor.shape)]
        # A tensor without a file, such as a model's output, has no stored size to show.
        if tensor.file:
            facts.append(size_text(tensor.nbytes))
        elif len(self._tensors) == 1:
            # The picker, which would name it, is hidden.
            facts.insert(0, tensor.key)
        if tensor.key == GRAPH_KEY:
            facts.append("the checkpoint's object graph, as a protobuf")
        self.title.say("   ".join(facts))
        self._start(
            "read",
            lambda: _read_first_tile(grid),
            lambda answer: self._show(grid, first_row, *answer),
        )

    def _start(self, slot: str, work: Callable[[], Any], done: Callable[[Any], None]) -> None:
        self._tasks.start((self, slot), work, done, self._on_task_failed)

    def _start_plot(self, work: Callable[[], Any], done: Callable[[Any], None]) -> None:
        """Run a plot's `work` on a thread, after importing pyqtgraph if this is the first plot."""

        def imported(_: None) -> None:
            self._ensure_plot()
            self._start("plot", work, done)

        if self.plot:
            self._start("plot", work, done)
        else:
            self._start("plot", plot_importer(), imported)

    def _on_task_failed(self, error: ExplorerError) -> None:
        """Show an error in place of the values. After a cancel, a grid that is shown stays."""
        # Until a tensor's first read has ended, the grid is still that of the tensor before.
        is_current = self._grid and self._grid.tensor is self._wanted
        if error.code != "cancelled" or not is_current:
            self._fail(error)
        elif not self._statistics:
            self.figures.show_figures(None, "Cancelled: the checksum is not verified.")

    def _show(
        self, grid: Grid, first_row: int | None, tiles: Tiles, known: Statistics | None
    ) -> None:
        tensor, self._statistics = grid.tensor, known
        for part in (self.figures, self._controls, self._export):
            part.show()
        self.axis.clear()
        self.axis.addItems(["one column", *(f"axis {n} across" for n in range(len(tensor.shape)))])
        self.axis.setCurrentIndex(0 if grid.column_axis is None else grid.column_axis + 1)
        for control in (self.axis, self.slices):
            control.setEnabled(bool(tensor.shape))
        # Two documents mean the difference of two models, which has no history.
        run = checkpoints_of(self._documents[0]) if len(self._documents) == 1 else []
        # Only types such as strings and variants have no item size.
        can_plot = bool(dtypes.item_size(tensor.dtype) and tensor.size)
        self._grid = None  # Without a grid, the changes of tab below start no plot.
        self.modes.setTabVisible(HISTORY, len(run) > 1)
        if not can_plot or (self.modes.currentIndex() == TILES and not has_tiles(tensor)):
            self.modes.setCurrentIndex(GRID)
        self.modes.setTabVisible(TILES, can_plot and has_tiles(tensor))
        if self.prefers_tiles and can_plot and self.modes.currentIndex() == GRID:
            self.modes.setCurrentIndex(TILES if has_tiles(tensor) else HEATMAP)
        for mode in (HEATMAP, HISTOGRAM, HISTORY):
            self.modes.setTabEnabled(mode, can_plot)
        self.figures.show_figures(known)
        self._set_grid(grid, tiles)
        self._compute_statistics()
        if first_row is not None and tensor.size and first_row < tensor.shape[0]:
            row_size = tensor.size // tensor.shape[0]
            self.go_to(first_row * row_size)

    def _compute_statistics(self) -> None:
        if not self._grid or self._statistics or self._tasks.is_running((self, "figures")):
            return
        tensor = self._grid.tensor

        def work() -> Statistics:
            jobs.begin("Computing statistics", tensor.nbytes)
            return statistics.statistics(tensor)

        self.figures.show_figures(None, "Verifying the checksum…")
        self._start("figures", work, self._show_statistics)

    def _show_statistics(self, known: Statistics) -> None:
        self._statistics = known
        self.figures.show_figures(known)
        if self.modes.currentIndex() == HISTOGRAM:
            self._show_mode()

    def _set_grid(self, grid: Grid, tiles: Tiles | None = None) -> None:
        self._grid = grid
        self._export.setText("Export…" if grid.shown is grid.tensor else "Export Slice…")
        self.page.setValue(1)
        self.sliders.show_grid(grid)
        self.table.show_grid(grid, tiles)
        last_row = max(0, grid.rows - 1)
        last_column = max(0, grid.columns - 1)
        pages = self.table.cells.page_of(last_row, last_column) + 1
        self.page.setMaximum(min(pages, _MOST_PAGES))
        self.page.setSuffix(f" of {pages:,}")
        self.page.setVisible(pages > 1)
        self._show_mode()

    def _reslice_if_cleared(self, text: str) -> None:
        if not text:
            self._reslice()

    def _reslice(self) -> None:
        if not self._grid:
            return
        tensor = self._grid.tensor
        axis = self.axis.currentIndex() - 1  # The picker's first item stands for no axis.
        try:
            region = values.parse_slices(self.slices.text(), tensor.shape)
        except ExplorerError as error:
            self._complain(error)
            return
        self._set_grid(Grid(tensor, region, None if axis < 0 else axis))

    def _slice_axis(self, axis: int, part: str) -> None:
        if self._grid:
            parts = values.slice_parts(self._grid.region, self._grid.tensor.shape)
            parts[axis] = part
            self.slices.setText(", ".join(parts))
            self._reslice()

    def _menu(self) -> Commands:
        shown = self._stack.currentWidget()
        if not self._grid or shown is self._blank:
            return {}
        copying: Commands = {"Copy": self.table.copy, "Select All": self.table.selectAll}
        if self.plot and shown is self.plot:
            copying = {"Copy the Picture": self.plot.copy}
        return copying | {"Export Values…": self.export}

    def go_to(self, position: int) -> None:
        """Show the element at a row-major position."""
        self.slices.clear()
        self.modes.setCurrentIndex(GRID)
        self._reslice()
        if grid := self._grid:
            # In a grid of one column, an element's row is its row-major position.
            index = replace(grid, column_axis=None).index_at(position, 0)
            down, across = grid.cell_of(index)
            cells = self.table.cells
            self.page.setValue(cells.page_of(down, across) + 1)
            cell = cells.index(down - cells.rows.start, across - cells.columns.start)
            self.table.setCurrentIndex(cell)
            self.table.scrollTo(cell, GridView.ScrollHint.PositionAtCenter)
            self.table.setFocus()

    def _show_mode(self) -> None:
        grid = self._grid
        mode = self.modes.currentIndex()
        known = self._statistics
        self._tasks.drop((self, "plot"))
        if not grid:
            return
        # The user cannot choose a disabled tab, but `setCurrentIndex` can.
        if not self.modes.isTabEnabled(mode):
            mode = GRID
        empty = not grid.rows or not grid.columns
        self.notice.say("There are no elements." if empty else "", Tone.MUTED)
        self._stack.setCurrentWidget(self.table if mode == GRID else self._blank)
        self._slicing.setVisible(mode in (GRID, HEATMAP))
        self.colours.setVisible(mode in (HEATMAP, TILES))
        self.logarithmic.setVisible(mode in (HEATMAP, TILES, HISTOGRAM))
        tensor = grid.tensor
        documents = self._documents
        is_logarithmic = self.logarithmic.isChecked()
        if mode == HEATMAP and not empty:
            self._start_plot(grid.sample, lambda answer: self._show_heatmap(grid, *answer))
        elif mode == HISTOGRAM and known:
            self._start_plot(
                partial(statistics.histogram, tensor, known),
                partial(self._show_histogram, is_logarithmic=is_logarithmic),
            )
        elif mode == HISTOGRAM:
            self._compute_statistics()  # The first try may have been cancelled.
        elif mode == TILES:
            self._start_plot(lambda: mosaic_of(tensor), self._show_tiles)
        elif mode == HISTORY:
            scalar = tensor.size == 1
            self._start_plot(
                lambda: history.history(documents[0], tensor.key),
                lambda readings: self._bring_plot_forward().show_history(readings, scalar),
            )

    def _show_histogram(self, histogram: tuple[Any, Any], is_logarithmic: bool) -> None:
        counts, edges = histogram
        self._bring_plot_forward().show_histogram(counts, edges, is_logarithmic)

    def _plot_heatmap(
        self, picture: Any, blank: Any, size: tuple[int, int], titles: tuple[str, str]
    ) -> None:
        colours = self.colours.currentText()
        is_logarithmic = self.logarithmic.isChecked()
        self._bring_plot_forward().show_heatmap(
            picture, blank, size, titles, colours, is_logarithmic
        )

    def _show_tiles(self, mosaic: Mosaic) -> None:
        rows, columns, height, width = mosaic.values.shape
        picture, blank = as_picture(mosaic)
        self._plot_heatmap(picture, blank, (columns, rows), (mosaic.across, mosaic.down))
        self._bring_plot_forward().keep_aspect(width / height)
        self.notice.say(mosaic.note, Tone.MUTED)

    def _show_heatmap(self, grid: Grid, sample: Any, row_step: int, column_step: int) -> None:
        size = (grid.columns, grid.rows)
        self._plot_heatmap(
            statistics.as_real(sample), blank=False, size=size, titles=grid.axis_titles
        )
        notes = []
        if row_step > 1:
            notes.append(f"One row in {row_step:,} is drawn.")
        if column_step > 1:
            notes.append(f"One column in {column_step:,} is drawn.")
        if self._statistics and (self._statistics.nan or self._statistics.inf):
            notes.append("NaN and Inf are magenta.")
        self.notice.say(" ".join(notes), Tone.MUTED)

    def _ensure_plot(self) -> "Plot":
        if not self.plot:
            # This module imports pyqtgraph, which is slow to load.
            from savedmodel_explorer.gui.widgets.plots import Plot

            self.plot = Plot()
            self._stack.addWidget(self.plot)
        return self.plot

    def _bring_plot_forward(self) -> "Plot":
        plot = self._ensure_plot()
        self._stack.setCurrentWidget(plot)
        return plot

    def export(self) -> None:
        """Ask where to save the tensor or slice that is shown."""
        if self._grid:
            name = self._grid.tensor.key.removesuffix(USUAL_ENDING)
            file_dialogs.ask_to_save(self, "Export values", name, export.SUFFIXES, self.export_to)

    def export_to(self, path: Path, overwrite: bool) -> None:
        """Write the tensor or slice that is shown, on a thread."""
        tensors = [self._grid.shown] if self._grid else []
        documents = self._documents

        def write() -> None:
            for document in documents:
                guard.require_outside(document.location, path)
            export.export(tensors, path, overwrite)

        # The path is the slot, so that an export to another file does not replace this one.
        self._tasks.start(
            path, write, lambda _: self.notice.say(f"Exported to {path}", Tone.GOOD), self._complain
        )
