"""Show where the bytes go, as a treemap above a table."""

from savedmodel_explorer.analysis.sizes.breakdown import SizeItem, Sizes, sizes
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import column, split
from savedmodel_explorer.gui.widgets.treemap import Treemap
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.presentation.blocks.sizes import size_cells
from savedmodel_explorer.presentation.rows.outline import Entry, mapped
from savedmodel_explorer.presentation.tone import Tone


class SizesPanel(Panel):
    """A treemap and a table of the bytes on disk, by class and by part."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        columns = ("Part", "Bytes", "Size", "Share")
        self.treemap = Treemap()
        self.view = OutlineView("Sizes", columns, numeric=[1, 2, 3], muted=[1])
        self.treemap.picked.connect(self._pick)
        self.treemap.opened.connect(lambda part: session.select(part.ref))
        self.view.chosen.connect(self._pick_entry)
        self.view.opened.connect(self._open_entry)
        self.set_content(column(split(self.treemap, self.view, 0.6, vertical=True)))
        document = self.document
        self.notice.say("Adding up the sizes…", Tone.MUTED)
        self.ask(lambda: sizes(document), self._present)

    def _pick_entry(self, entry: Entry) -> None:
        # Only a part's row has a ref and a payload. Those of a class and of the total have neither.
        if entry.ref:
            self._pick(entry.payload)

    def _open_entry(self, entry: Entry) -> None:
        if entry.ref:
            self.session.select(entry.ref)

    def _pick(self, part: SizeItem) -> None:
        self.treemap.selected = part
        self.treemap.update()
        self.session.select(part.ref, self)

    def _present(self, found: Sizes) -> None:
        def cells(name: str, count: int) -> tuple[str, ...]:
            _, size, share = size_cells(name, count, found)
            return name, f"{count:,}", size, share

        def part_entry(part: SizeItem) -> Entry:
            return Entry(cells(part.name, part.nbytes), ref=part.ref, payload=part)

        classes = [
            Entry(cells(name, found.bytes_of(name)), mapped(parts, part_entry))
            for name, parts in found.classes.items()
        ]
        self.view.show_entries([*classes, Entry(cells("total", found.total), tone=Tone.HEADING)])
        self.treemap.show_sizes(found)
