"""List what the search has found: objects at once, and ops once they are read."""

from savedmodel_explorer.analysis.browsing import search
from savedmodel_explorer.analysis.browsing.search import Hit
from savedmodel_explorer.base.text import counted, shorten
from savedmodel_explorer.gui.panels.listing import Listing
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import Label, column
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.model.refs import FunctionRef, LayerRef, OpRef, SignatureRef, TokenRef
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone

_ICONS = {
    SignatureRef: "signature",
    FunctionRef: "function",
    OpRef: "op",
    LayerRef: "layer",
    TokenRef: "list",
}
_MOST_OPS = 150
_LONGEST_NAME = 400


def _entry(hit: Hit) -> Entry:
    icon = _ICONS.get(type(hit.ref), "variable" if hit.kind == "variable" else "object")
    name = hit.name if len(hit.name) <= _LONGEST_NAME else "…" + hit.name[-_LONGEST_NAME:]
    return Entry((name, hit.kind, shorten(hit.detail)), ref=hit.ref, icon=icon)


class SearchPanel(Listing):
    """The list of hits, which stands in for the navigator while there is a query."""

    def __init__(self, session: Session) -> None:
        columns = ("Found", "Kind", "Detail")
        super().__init__(session, OutlineView("Search results", columns, muted=[1]))
        self.hits: list[Hit] = []
        """The hits that are listed, one for each row."""
        self._choose_first = False
        """Whether Enter was pressed during a search, which then selects its first hit."""
        self._count = Label(tone=Tone.MUTED)
        self._count.setMargin(6)
        self.view.setRootIsDecorated(False)
        self.set_content(column(self._count, self.view, spacing=0))

    def find_text(self, query: str) -> None:
        """Search the objects on a thread, and then the rest if there is room for more hits."""
        document = self.document
        self._choose_first = False

        def show_then_search_ops(hits: list[Hit]) -> None:
            self._present(hits, finished=False)
            if len(hits) < search.MOST_HITS:
                self.ask(
                    lambda: search.find_the_rest(document, query, hits, _MOST_OPS),
                    lambda every: self._present(every, finished=True),
                )

        self.ask(lambda: search.find_objects(document, query), show_then_search_ops)

    def _replace_rows(self, hits: list[Hit]) -> None:
        """List new hits. The current row stays current if the same hit is still in its place."""
        position = self.view.currentIndex().row()
        current = self.view.current_entry()
        self.hits = hits
        self.view.outline.set_top([_entry(hit) for hit in hits])
        self.view.columns.fit_soon()
        if current and position < len(hits) and hits[position].ref == current.ref:
            self.view.setCurrentIndex(self.view.outline.index(position, 0))

    def _present(self, hits: list[Hit], finished: bool) -> None:
        if hits != self.hits:
            self._replace_rows(hits)
        op_hits = [hit for hit in hits if type(hit.ref) is OpRef]
        text = counted(len(hits), "match", "matches")
        if len(hits) >= search.MOST_HITS or len(op_hits) >= _MOST_OPS:
            text += "; there are more, so add a word"
        self._count.say(text if hits or finished else "Searching the ops…")
        if self._choose_first and hits:
            self._choose_first = False
            if not self.view.currentIndex().isValid():
                self.view.setCurrentIndex(self.view.outline.index(0, 0))

    def step(self, steps: int) -> None:
        """Move the current row by some steps, stopping at either end."""
        if self.hits:
            position = min(len(self.hits) - 1, max(0, self.view.currentIndex().row() + steps))
            self.view.setCurrentIndex(self.view.outline.index(position, 0))

    def choose(self) -> None:
        """Select the first hit unless one is chosen, or do so when a running search answers."""
        # While a search runs, the rows may still be those of the query before.
        self._choose_first = self.session.tasks.is_running(self)
        if not self._choose_first and not self.view.currentIndex().isValid():
            self.step(1)  # No current row counts as row -1, so this lands on the first.
