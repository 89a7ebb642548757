"""Show the table of layers, with their shapes, parameters and cost."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QApplication, QLineEdit, QStyledItemDelegate, QStyleOptionViewItem

from savedmodel_explorer.analysis.summary.summary import Summary, parse_input_shapes, summarize
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.adapters.roles import Index
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import Commands, Label, button, column, row
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.presentation.blocks.summary import network_notes, totals_line
from savedmodel_explorer.presentation.rows import layer_table
from savedmodel_explorer.presentation.rows.layer_table import LayerTable
from savedmodel_explorer.presentation.tone import Tone


class LayersPanel(Panel):
    """A sortable table of the layers, with a box that fixes unknown input sizes."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table: LayerTable | None = None
        muted = [layer_table.FED_BY, layer_table.SETTINGS]
        self.view = OutlineView("Layers", layer_table.HEADINGS, layer_table.NUMERIC, muted)
        self.view.setAlternatingRowColors(True)
        self.view.columns.scrolls = True
        self.view.setItemDelegateForColumn(layer_table.SHARE, ShareBar(self._share_at, self))
        header = self.view.header()
        # The pane is narrow, and cost says more than the two columns before it.
        header.moveSection(layer_table.COST, layer_table.SHARE)
        header.setSectionsClickable(True)
        header.setSortIndicatorShown(True)
        header.setSortIndicatorClearable(True)
        # Column -1 means unsorted, so the layers start in the model's own order.
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(self._show_rows)
        self.view.chosen.connect(lambda entry: session.select(entry.ref, self))
        self.view.opened.connect(lambda entry: session.select(entry.ref, panel="Graph"))
        self.shapes = QLineEdit(
            placeholderText="Input shape, such as 1,224,224,3", clearButtonEnabled=True
        )
        self.shapes.setAccessibleName("Input shapes")
        self.shapes.setToolTip("Fixes unknown sizes. With several inputs: KEY=1,8; OTHER=1,4")
        self.shapes.editingFinished.connect(self._summarize)
        self.total = Label(wrap=True)
        self.note = Label(tone=Tone.MUTED, wrap=True)
        copying = (
            button("Copy as Markdown", self.copy_markdown),
            button("Copy as CSV", self.copy_csv),
        )
        footer = column(self.total, self.note, margin=8, spacing=2)
        self.set_content(
            column(
                row(self.shapes, *copying, margin=6), self.view, footer, grow=self.view, spacing=0
            )
        )
        self._summarized_shapes: str | None = None
        """The text last summarized, since `editingFinished` can come with the same text again."""
        self.notice.say("Finding the layers…", Tone.MUTED)
        self._summarize()

    def _summarize(self) -> None:
        document = self.document
        text = self.shapes.text()
        if text != self._summarized_shapes:
            self._summarized_shapes = text

            def work() -> tuple[Summary, LayerTable, set[int]]:
                summary = summarize(document, parse_input_shapes([text]))
                table = LayerTable(summary.network)
                return summary, table, table.empty_columns()

            self.ask(work, lambda answer: self._present(*answer))

    def fail(self, error: ExplorerError) -> None:
        """Show the error above the table, or in place of the panel if there is no table yet.

        A mistyped shape must leave the box in sight, so that it can be corrected.
        """
        self._summarized_shapes = None
        if self.table:
            self.notice.say(error.with_fix, Tone.ERROR)
        else:
            super().fail(error)

    def _present(self, summary: Summary, table: LayerTable, empty_columns: set[int]) -> None:
        self.table, network = table, summary.network
        self.total.say(totals_line(network, summary.totals))
        notes = [*network_notes(network), *(problem.brief for problem in summary.problems)]
        self.note.say("\n".join(filter(None, notes)))
        self._show_rows()
        for position in range(len(layer_table.HEADINGS)):
            self.view.setColumnHidden(position, position in empty_columns)
        self.view.columns.fit()

    def _show_rows(self) -> None:
        if self.table:
            header = self.view.header()
            descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
            self.view.show_entries(self.table.outline(header.sortIndicatorSection(), descending))

    def _share_at(self, index: Index) -> float:
        entry = self.view.outline.item(index)
        return float(entry.payload.share) if entry else 0.0

    def _copy(self, write: Callable[[LayerTable], str]) -> None:
        def done(text: str) -> None:
            QApplication.clipboard().setText(text)
            self.session.said.emit("Copied the table of layers", Tone.GOOD)

        if table := self.table:
            self.session.tasks.start(
                (self, "copy"), lambda: write(table), done, self.session.complain
            )

    def copy_markdown(self) -> None:
        self._copy(LayerTable.as_markdown)

    def copy_csv(self) -> None:
        self._copy(LayerTable.as_csv)

    def commands(self) -> Commands:
        return self.view.commands() | {
            "copy_markdown": self.copy_markdown,
            "copy_csv": self.copy_csv,
        }


class ShareBar(QStyledItemDelegate):
    """A delegate that tints as much of a cell's width as `share_at` gives for it."""

    def __init__(self, share_at: Callable[[Index], float], owner: QObject) -> None:
        super().__init__(owner)
        self._share_at = share_at

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if share := self._share_at(index):
            room = QRectF(option.rect).adjusted(6, 3, -2, -3)
            room.setWidth(max(1.0, room.width() * share))
            tint = theme.colour("link")
            tint.setAlpha(70)
            painter.fillRect(room, tint)
