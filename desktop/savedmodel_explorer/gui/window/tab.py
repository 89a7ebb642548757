"""A tab reads what it was asked for, and then holds the page that shows it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QTimer, Signal
from PySide6.QtWidgets import QApplication, QWidget

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.garbage import collector
from savedmodel_explorer.gui.host import Host
from savedmodel_explorer.gui.loading import Opened, Request
from savedmodel_explorer.gui.pages.messages import FailurePage, WaitingPage
from savedmodel_explorer.gui.pages.page import Page
from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.presentation.tone import Tone


def _page_class(answer: object) -> Callable[[Host, Any], Page]:
    """Import and return the class of page that shows an answer."""
    if isinstance(answer, Opened):
        from savedmodel_explorer.gui.pages.document import DocumentPage

        return DocumentPage
    if isinstance(answer, Location):
        from savedmodel_explorer.gui.pages.collection import CollectionPage

        return CollectionPage
    from savedmodel_explorer.analysis.diff.compare import Comparison

    if isinstance(answer, Comparison):
        from savedmodel_explorer.gui.pages.comparison import ComparisonPage

        return ComparisonPage
    from savedmodel_explorer.gui.pages.restore import RestorePage

    return RestorePage


class Tab(QWidget):
    """The holder of one request's page: first a waiting page, and then the answer or the error."""

    changed = Signal()
    said = Signal(str, str)
    opened = Signal()
    """What was asked for has been read, and is not painted yet."""
    settled = Signal()
    """The page is painted and usable, or says why there is none."""

    def __init__(self, host: Host, request: Request) -> None:
        super().__init__()
        self._host = host
        self._layout = column()
        self.setLayout(self._layout)
        self.page = Page(host)
        self._unshown: Page | None = None
        """The page that is still being built behind the waiting page."""
        self.where: Location | None = None
        """The location of the model or folder that is shown, or None for any other page."""
        self._steps: Iterator[None] | None = None
        """The remaining steps of showing an answer. Events are handled between them."""
        self._next_step = QTimer(self, singleShot=True, interval=0)
        self._next_step.timeout.connect(self._take_step)
        self.load(request)

    @property
    def title(self) -> str:
        """The title of the model once it is read, and until then that of the request."""
        return self.where.title if self.where else self.request.title

    @property
    def is_waiting(self) -> bool:
        """Whether the tab is still reading, or its page has yet to settle."""
        return isinstance(self.page, WaitingPage) or self._steps is not None

    def load(self, request: Request) -> None:
        """Show the waiting page, and read a request on a thread."""
        self.request = request
        self.where = None
        is_first_load = type(self.page) is Page  # A new tab starts with a bare placeholder.
        if not is_first_load:
            collector().collect_soon()  # This frees the document of the page that is replaced.
        self.release()
        self._show(WaitingPage(self._host, request.title))
        self.page.tasks.start(self, request.read, self._show_answer, self._show_failure)

    def reload(self) -> None:
        """Read again, with the page's own request if it has one."""
        self.load(self.page.again() or self.request)

    def _show_answer(self, answer: object) -> None:
        self._steps = self._answer_steps(answer)
        self._take_step()

    def _show_failure(self, error: ExplorerError) -> None:
        self.release()
        self._show(FailurePage(self._host, f"{self.request.verb} {self.request.title}", error))
        self._steps = self._settling_steps()
        self._take_step()

    def _take_step(self) -> None:
        """Run the next step of showing an answer, and schedule the one after it."""
        if not (steps := self._steps):
            return
        try:
            next(steps)
            self._next_step.start()
        except StopIteration:
            if self._steps is steps:  # The last step may have started on another answer.
                self._steps = None
        except Exception as error:
            self._show_failure(
                ExplorerError("internal-error", None, f"Unexpected {error!r}", "See the log.")
            )
            raise  # The program's exception hook writes it to the log.

    def _answer_steps(self, answer: object) -> Iterator[None]:
        """Build and show a page in steps, since all of it at once would stall the window."""
        page_class = _page_class(answer)
        yield
        self._unshown = page = page_class(self._host, answer)
        yield
        page.fill()
        yield
        self._unshown = None
        where = answer.document.location if isinstance(answer, Opened) else answer
        self.where = where if isinstance(where, Location) else None
        self._show(page)
        # A reload's `read` refers to the old document, and would keep it from being freed.
        if again := page.again():
            self.request = replace(self.request, read=again.read)
        if isinstance(answer, Opened) and answer.warning:
            self.said.emit(answer.warning, Tone.WARNING)
        self.opened.emit()
        yield from self._settling_steps()

    def _settling_steps(self) -> Iterator[None]:
        """Paint the page, and only then let it begin its background work."""
        yield
        # Delivering the pending update request makes Qt paint now.
        QApplication.sendPostedEvents(self.window(), QEvent.Type.UpdateRequest)
        self.settled.emit()
        self.page.begin()

    def _show(self, page: Page) -> None:
        self.page.tasks.close()
        self._layout.removeWidget(self.page)
        self.page.hide()
        self.page.deleteLater()
        self.page = page
        self._layout.addWidget(page)
        page.changed.connect(self.changed)
        page.said.connect(self.said)
        page.show()
        if self.isVisible():
            page.setFocus()
        self.changed.emit()

    def release(self) -> None:
        """Stop the page's background work, and drop its answers."""
        self._steps = None
        self.page.tasks.close()
        if self._unshown:
            self._unshown.tasks.close()
            self._unshown.deleteLater()
            self._unshown = None


def _distinguishing_folder(path: Path, rivals: Sequence[Path]) -> str:
    """Name the nearest folder above a path that no rival has at that depth, or else its parent."""
    for depth, folder in enumerate(path.parents):
        rival_names = [rival.parents[depth].name for rival in rivals if depth < len(rival.parents)]
        if folder.name not in rival_names:
            return folder.name
    return path.parent.name


def distinct_titles(tabs: Sequence[tuple[str, Path | None]]) -> list[str]:
    """Add to equal titles the nearest folder in which their paths differ, or else a number."""
    titles = []
    for title, path in tabs:
        rivals = [other for name, other in tabs if name == title and other and other != path]
        folder_name = _distinguishing_folder(path, rivals) if path and rivals else ""
        titles.append(f"{title} – {folder_name}" if folder_name else title)
    seen: Counter[str] = Counter()
    for position, title in enumerate(titles):
        seen[title] += 1
        if seen[title] > 1:
            titles[position] = f"{title} ({seen[title]})"
    return titles
