"""List op types by count, for the whole model or for one signature."""

from PySide6.QtCore import QModelIndex

from savedmodel_explorer.analysis.browsing import naming
from savedmodel_explorer.analysis.summary.op_counts import ops_by_type
from savedmodel_explorer.base.text import counted, printable
from savedmodel_explorer.gui.panels.listing import Listing
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import STRETCH, Label, column, picker, row
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.model.refs import TOP_LEVEL, OpRef
from savedmodel_explorer.presentation.rows.outline import Entry, mapped
from savedmodel_explorer.presentation.tone import Tone


def _op_entry(op: OpRef) -> Entry:
    """Build an op's row, with the name of its function.

    The name keeps its trailing number, since several traces can have one title.
    """
    function = op.function.removeprefix("__inference_") or naming.function_title(TOP_LEVEL)
    return Entry((op.name, function), ref=op, help=op.function)


class OpsPanel(Listing):
    """A list of op types with their counts, each of which opens to its ops."""

    def __init__(self, session: Session) -> None:
        columns = ("Op", "In", "Count")
        super().__init__(session, OutlineView("Ops", columns, numeric=[2], muted=[1]))
        self._signature_keys = [
            *(signature.key for signature in self.document.public_signatures),
            None,
        ]
        """The signature for each item of the picker, where None is the whole model."""
        self.scope = picker("Whose ops to count", self._count_ops, 18)
        self._total = Label(tone=Tone.MUTED)
        titles = ["Whole model" if key is None else printable(key) for key in self._signature_keys]
        self.scope.addItems(titles)
        bar = row(self.scope, self._total, STRETCH, margin=6)
        self.set_content(column(bar, self.view, spacing=0))
        # An op type selects nothing, so one click opens it.
        self.view.setExpandsOnDoubleClick(False)
        self.view.clicked.connect(self._toggle)
        self._count_ops(0)

    def _toggle(self, index: QModelIndex) -> None:
        first = index.siblingAtColumn(0)
        self.view.setExpanded(first, not self.view.isExpanded(first))

    def _count_ops(self, position: int) -> None:
        document = self.document
        key = self._signature_keys[position]
        self.ask(lambda: ops_by_type(document, key), self._present)

    def _present(self, found: dict[str, list[OpRef]]) -> None:
        total = sum(map(len, found.values()))
        self._total.say(f"{counted(total, 'op')} of {counted(len(found), 'type')}")
        self.view.show_entries(
            [
                Entry((name, "", f"{len(ops):,}"), mapped(ops, _op_entry), icon="op")
                for name, ops in found.items()
            ]
        )
