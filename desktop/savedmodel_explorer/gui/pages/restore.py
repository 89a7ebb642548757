"""What restoring a checkpoint into a program would do."""

from savedmodel_explorer.analysis.restore.outcome import Item, Outcome
from savedmodel_explorer.gui.loading import Again, Request, restore_request
from savedmodel_explorer.gui.pages.page import Commands, Host, Page
from savedmodel_explorer.gui.pages.verdict import VerdictHeader
from savedmodel_explorer.gui.widgets.basics import button, column, split
from savedmodel_explorer.gui.widgets.browser import Browser
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.model.refs import ObjectRef
from savedmodel_explorer.presentation.blocks.restore import restore_page
from savedmodel_explorer.presentation.rows.outline import HEADING, Entry, mapped

_ICONS = ("error", "error", "warning", "info", "info", "good")
"""For the groups of an outcome, in their order."""


def _entry(item: Item) -> Entry:
    return Entry(item.cells, payload=item, icon="variable", help="Double-click to see it.")


class RestorePage(Page):
    def __init__(self, host: Host, outcome: Outcome) -> None:
        super().__init__(host)
        self.outcome = outcome
        saved, live = outcome.saved, outcome.live
        swap = button("Swap Sides", lambda: host.open_request(restore_request(live, saved), True))
        sides = {"Checkpoint": saved, "Program": live}
        self.header = VerdictHeader(outcome.verdict, outcome.tone, sides, swap)
        self.view = OutlineView("Values", {"Value": 64, "Type": 36})
        self.view.opened.connect(self._open)
        self.view.show_entries(
            [
                Entry(
                    (f"{title} ({len(items):,})",),
                    mapped(items, _entry),
                    tone=HEADING,
                    expanded=len(items) <= 100,
                    icon=icon,
                )
                for (title, items), icon in zip(outcome.groups.items(), _ICONS, strict=True)
                if items
            ]
        )
        self.details = Browser("Assertions and likely causes")
        self.details.show_page(restore_page(outcome))
        body = split(self.view, self.details, 0.55)
        self.setLayout(column(self.header, body, grow=body, spacing=0))
        self.setFocusProxy(self.view)

    def begin(self) -> None:
        self.header.verify(["Checkpoint"], self.tasks)

    def _open(self, entry: Entry) -> None:
        item: Item | None = entry.payload
        if item and item.saved_node is not None:
            self.host.show_document(self.outcome.saved, ObjectRef(item.saved_node))
        elif item and item.live_node is not None:
            self.host.show_document(self.outcome.live, ObjectRef(item.live_node))

    @property
    def status(self) -> str:
        return (
            "Matched by name"
            if self.outcome.by_name
            else "Matched by the edges of the object graphs"
        )

    def again(self) -> Request:
        return restore_request(Again(self.outcome.saved), Again(self.outcome.live))

    def commands(self) -> Commands:
        return self.view.commands()
