"""Show a comparison: the verdict, one merged tree, and both sides of a change."""

from functools import partial
from pathlib import Path

from savedmodel_explorer.analysis.diff.change import Change
from savedmodel_explorer.analysis.diff.compare import Comparison
from savedmodel_explorer.analysis.tensors.difference import Difference, can_subtract
from savedmodel_explorer.analysis.tensors.selection import may_have_values, tensors_of
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.gui.host import Host
from savedmodel_explorer.gui.loading import Again, Request, comparison_request
from savedmodel_explorer.gui.pages.change_picture import ChangePicture
from savedmodel_explorer.gui.pages.page import Page
from savedmodel_explorer.gui.pages.verdict import VerdictHeader
from savedmodel_explorer.gui.panels.fields import fields_view
from savedmodel_explorer.gui.panels.registry import may_compute
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import Commands, Tabs, boxed, button, column, row, split
from savedmodel_explorer.gui.widgets.browser import Browser
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.gui.widgets.values_view import HEATMAP, ValuesView
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.blocks.comparison import by_block, change_blocks
from savedmodel_explorer.presentation.report import save_comparison
from savedmodel_explorer.presentation.rows import changes, side_by_side
from savedmodel_explorer.presentation.rows.inspection import inspect
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone

Sides = list[tuple[Document, Ref | None]]
"""The old model and the new, each with its side of a change if it has one."""
_CHANGE_TAB, _DIFFERENCE_TAB, _FIELDS_TAB = range(3)


def _first_tensor(document: Document, ref: Ref | None) -> Tensor | None:
    if not ref or not may_have_values(document, ref):
        return None
    tensors = tensors_of(document, ref)
    return tensors[0] if tensors else None


def _fields_and_difference(sides: Sides) -> tuple[list[list[Entry]], list[Tensor]]:
    """Return each side's fields, and the difference of their values if that can be taken."""
    old_fields, new_fields = [
        inspect(document, ref).entries if ref else [] for document, ref in sides
    ]
    old_marked, new_marked, _differs = side_by_side.mark_differences(old_fields, new_fields)
    old, new = [_first_tensor(document, ref) for document, ref in sides]
    subtracted: list[Tensor] = []
    if old is not None and new is not None and can_subtract(old, new):
        subtracted.append(Difference(old, new))
    return [old_marked, new_marked], subtracted


class ComparisonPage(Page):
    """The verdict on two models, above their tree of changes and the selected change."""

    def __init__(self, host: Host, result: Comparison) -> None:
        super().__init__(host)
        self.result = result
        old, new = result.old, result.new
        if result.breaking:
            tone = Tone.ERROR
        elif result.problems:
            tone = Tone.WARNING
        # Without signatures, the verdict says only that the two differ, not that clients work.
        elif result.changes and not old.public_signatures:
            tone = Tone.INFO
        else:
            tone = Tone.GOOD
        swap = button(
            "Swap Sides", lambda: host.open_request(comparison_request(new, old), in_place=True)
        )
        self.try_both = button("On an Input…", lambda: host.try_both(old, new))
        self.header = VerdictHeader(
            result.verdict,
            tone,
            {"Old": old, "New": new},
            boxed(row(self.try_both, button("Export Report…", self.export), swap)),
        )
        self.view = OutlineView("Changes", changes.COLUMNS)
        self.view.chosen.connect(self._explain)
        self.details = Browser("The selected change")
        self.details.followed.connect(lambda side: host.show_document(*side))
        self.fields = [fields_view(f"{side} fields", links=False) for side in ("Old", "New")]
        self.difference = ValuesView(self.tasks, [old, new])
        self.difference.modes.setCurrentIndex(HEATMAP)
        self.tabs = Tabs()
        self.tabs.tabBar().setAccessibleName("Views of the change")
        self.tabs.addTab(self.details, "Change")
        self.tabs.addTab(self.difference, "New minus old")
        old_fields, new_fields = self.fields
        self.tabs.addTab(split(old_fields, new_fields, 0.5, vertical=True), "Fields, old above new")
        self.picture = ChangePicture(result, self.tasks)
        self.tabs.addTab(self.picture, "Picture")
        self.blocks = Browser("What moved, by block")
        if block_summary := by_block(result):
            self.blocks.show_blocks(block_summary)
            self.tabs.addTab(self.blocks, "By block")
        self.tabs.currentChanged.connect(self._show_difference)
        self._subtracted: list[Tensor] = []
        """The selected change's new value minus its old, as a list of one tensor or none."""
        body = split(self.view, self.tabs, 0.55)
        self.setLayout(column(self.header, body, grow=body, spacing=0))
        self.header.show_problems(result.problems)
        is_compared_with_itself = old is new
        self.try_both.setVisible(
            not is_compared_with_itself and bool(may_compute(old) and may_compute(new))
        )
        self.setFocusProxy(self.view)
        areas = changes.merged_tree(result)
        self.view.show_entries(areas)
        self.tabs.setVisible(bool(result.changes))
        if result.changes:
            # Select the first row of the first area that is expanded.
            first_open = next((position for position, area in enumerate(areas) if area.expanded), 0)
            self.view.setCurrentIndex(self.view.outline.index_along([first_open, 0]))
        # The summary opens in front, unless there is a breaking change to read first. This comes
        # last, because selecting a change leaves the summary.
        if block_summary and not result.breaking:
            self.tabs.setCurrentWidget(self.blocks)

    def _explain(self, entry: Entry) -> None:
        change: Change | None = entry.payload
        if not change:
            return
        sides: Sides = [(self.result.old, change.old_ref), (self.result.new, change.new_ref)]
        targets = [(document, ref) if ref else None for document, ref in sides]
        self.details.show_blocks(change_blocks(change, targets))
        if self.tabs.currentWidget() is self.blocks:
            self.tabs.setCurrentWidget(self.details)
        self.tasks.start(
            self,
            lambda: _fields_and_difference(sides),
            lambda answer: self._present(*answer),
            lambda error: self.said.emit(error.brief, Tone.ERROR),
        )

    def _present(self, fields: list[list[Entry]], subtracted: list[Tensor]) -> None:
        for view, entries in zip(self.fields, fields, strict=True):
            view.show_entries(entries)
        self._subtracted = subtracted
        for position, possible in ((_DIFFERENCE_TAB, bool(subtracted)), (_FIELDS_TAB, any(fields))):
            if not possible and self.tabs.currentIndex() == position:
                self.tabs.setCurrentIndex(_CHANGE_TAB)
            self.tabs.setTabEnabled(position, possible)
        self._show_difference()

    def _show_difference(self) -> None:
        if self.tabs.currentWidget() is self.difference:
            self.difference.show_tensors(self._subtracted)

    def export(self) -> None:
        """Ask where to save the comparison as HTML."""
        file_dialogs.ask_to_save(
            self, "Export the comparison", "comparison", [".html"], self.export_to
        )

    def export_to(self, path: Path, overwrite: bool) -> None:
        """Write the comparison as an HTML page, on a thread."""
        self.tasks.start(
            # The path is the slot, so this replaces only an earlier export to the same file.
            path,
            partial(save_comparison, self.result, path, overwrite),
            lambda _: self.said.emit(f"Saved {path}", Tone.GOOD),
            lambda error: self.said.emit(error.with_fix, Tone.ERROR),
        )

    @property
    def status(self) -> str:
        return self.result.tally

    def by_paths(self) -> Request:
        return comparison_request(
            self.result.old.location.shown_path, self.result.new.location.shown_path
        )

    def again(self) -> Request:
        return comparison_request(Again(self.result.old), Again(self.result.new))

    def commands(self) -> Commands:
        return self.view.commands() | {"report": self.export}
