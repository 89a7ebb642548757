"""Show what restoring a checkpoint into a program would do."""

from savedmodel_explorer.analysis.restore.outcome import Outcome, ValuePair
from savedmodel_explorer.gui.host import Host
from savedmodel_explorer.gui.loading import Again, Request, restore_request
from savedmodel_explorer.gui.pages.page import Page
from savedmodel_explorer.gui.pages.verdict import VerdictHeader
from savedmodel_explorer.gui.widgets.basics import Commands, button, column, split
from savedmodel_explorer.gui.widgets.browser import Browser
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.model.refs import ObjectRef
from savedmodel_explorer.presentation.blocks.restore import explanation_blocks, outcome_tone
from savedmodel_explorer.presentation.rows.outline import Entry, mapped
from savedmodel_explorer.presentation.tone import Tone

_ICONS = (Tone.ERROR, Tone.ERROR, Tone.ERROR, Tone.WARNING, Tone.INFO, Tone.INFO, Tone.GOOD)
"""The icon for each of `Outcome.groups`, which run from the clashes to the restored values."""
_LARGEST_OPEN_GROUP = 100


def _entry(item: ValuePair) -> Entry:
    return Entry(item.cells, payload=item, icon="variable", help="Double-click to see it.")


class RestorePage(Page):
    """The verdict on a restore, its values grouped by outcome, and the likely causes."""

    def __init__(self, host: Host, outcome: Outcome) -> None:
        super().__init__(host)
        self.outcome = outcome
        saved, live = outcome.saved, outcome.live
        swap = button(
            "Swap Sides", lambda: host.open_request(restore_request(live, saved), in_place=True)
        )
        sides = {"Checkpoint": saved, "Program": live}
        self.header = VerdictHeader(outcome.verdict, outcome_tone(outcome), sides, swap)
        self.view = OutlineView("Values", ("Value", "Type"))
        self.view.opened.connect(self._open)
        self.view.show_entries(
            [
                Entry(
                    (f"{title} ({len(items):,})",),
                    mapped(items, _entry),
                    tone=Tone.HEADING,
                    expanded=len(items) <= _LARGEST_OPEN_GROUP,
                    icon=icon,
                )
                for (title, items), icon in zip(outcome.groups.items(), _ICONS, strict=True)
                if items
            ]
        )
        self.details = Browser("Assertions and likely causes")
        self.details.show_blocks(explanation_blocks(outcome))
        body = split(self.view, self.details, 0.55)
        self.setLayout(column(self.header, body, grow=body, spacing=0))
        self.setFocusProxy(self.view)

    def begin(self) -> None:
        # Only the checkpoint's values are read for damage, since the program's are overwritten.
        self.header.verify(["Checkpoint"], self.tasks)

    def _open(self, entry: Entry) -> None:
        item: ValuePair | None = entry.payload
        if item and item.saved_node is not None:
            self.host.show_document(self.outcome.saved, ObjectRef(item.saved_node))
        elif item and item.live_node is not None:
            self.host.show_document(self.outcome.live, ObjectRef(item.live_node))

    @property
    def status(self) -> str:
        return f"Matched by {self.outcome.method}"

    def again(self) -> Request:
        return restore_request(Again(self.outcome.saved), Again(self.outcome.live))

    def commands(self) -> Commands:
        return self.view.commands()
