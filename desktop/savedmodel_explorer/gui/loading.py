"""Make the requests that say what a tab is to show.

A request is read on a thread. Its imports wait until then, so that the window appears sooner.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from savedmodel_explorer.base import child_calls, jobs
from savedmodel_explorer.locating.location import Location

if TYPE_CHECKING:
    from savedmodel_explorer.model.document import Document
    from savedmodel_explorer.model.refs import Ref

    Source: TypeAlias = "str | Path | Location | Document | Again"


WORKER_FROM_BYTES = 300_000
"""The size of a model file above which a worker process studies it, rather than a thread."""
_PROGRESS_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Request:
    """What a tab is to show: a title, and the slow function that reads it."""

    title: str
    read: Callable[[], object]
    """A function that gives an `Opened`, a collection's `Location`, a `Comparison` or `Outcome`."""
    path: Path | None = None
    verb: str = "open"
    """The word with which a failure says, before the title, what could not be done."""


@dataclass
class Opened:
    """A document that has been read, with the selection and the panels to start on."""

    document: "Document"
    ref: "Ref | None" = None
    panels: tuple[str, ...] = ()
    warning: str = ""
    worker: child_calls.Stream | None = None
    """The process that is already studying the model, or None if a thread is to do that."""
    rival: "Document | None" = None
    """A model to compare with, for which the page opens on its Try panel."""


@dataclass
class Bookmark:
    """Where the user was, to be found again in another version of the document."""

    document: "Document"
    ref: "Ref"
    panels: tuple[str, ...] = ()


@dataclass
class Again:
    """A source that stands for the same model and meta graph, read from the disk again."""

    document: "Document"

    @property
    def location(self) -> Location:
        return self.document.location


class Pause:
    """A pair of events that holds up the reading of the first model.

    The reading rests once its worker has started, so that the shell is painted sooner.
    """

    def __init__(self) -> None:
        self.reached = threading.Event()
        self.over = threading.Event()


def _title(source: "Source") -> str:
    if isinstance(source, str | Path):
        # The absolute path gives "." a name. Only a root has none even then.
        return os.path.basename(os.path.abspath(source)) or str(source)
    return source.title if isinstance(source, Location) else source.location.title


def _open_source(source: "Source") -> "Document":
    from savedmodel_explorer.model import opening
    from savedmodel_explorer.model.document import Document

    if isinstance(source, Again):
        return opening.reopen(source.document)
    if isinstance(source, str | Path):
        return opening.open_document(source)
    return source if isinstance(source, Document) else opening.read_document(source)


def _prepare_first_paint(document: "Document", raw: bool) -> None:
    """Prepare what the first paint needs, so that the window's thread only looks things up."""
    from savedmodel_explorer.analysis.training.run import checkpoints_of
    from savedmodel_explorer.model.main_graph import graph_document

    # Each of these is computed when it is first read, and then cached.
    _ = document.files, document.signatures, document.tree, document.objects.slots_of
    if raw:
        _ = document.raw_tree
    checkpoints_of(document)
    graph_document(document)


def _start_worker(source: "Source") -> child_calls.Stream | None:
    """Start studying a model on another core, unless it is small enough to be done sooner here."""
    # The worker reads the model itself, so it needs a location. An open document may be older than
    # its files, and where `Again` leads is known only once it has been reopened.
    if not isinstance(source, Location):
        return None
    # A thread also serves if no child starts, or for a checkpoint's prefix, which has no size.
    with suppress(OSError, child_calls.ChildFailed):
        if os.path.getsize(source.file or source.path) > WORKER_FROM_BYTES:
            return child_calls.Stream("study_model", source)
    return None


def model_request(
    source: "Source",
    raw: bool,
    select: "str | Ref | None" = None,
    bookmark: Bookmark | None = None,
    pause: Pause | None = None,
    rival: "Document | None" = None,
) -> Request:
    """Make the request that opens a model, or lists a folder of models.

    The selection comes from `bookmark` if that is given, and otherwise from `select`.
    With `raw`, the tree of every stored edge is prepared too, for the Raw Graph setting.
    """

    def read() -> object:
        from savedmodel_explorer.locating.locate import locate

        located = locate(source) if isinstance(source, str | Path) else source
        if isinstance(located, Location) and located.is_collection:
            return located
        worker = _start_worker(located)
        if pause:
            pause.reached.set()
            pause.over.wait()
        with child_calls.sharing_calls_with(worker):
            document = _open_source(located)
        opened = Opened(document, worker=worker, rival=rival)
        _prepare_first_paint(document, raw)
        # At the top of this function, the import would delay the start of the worker.
        from savedmodel_explorer.analysis.browsing import resolving

        if bookmark:
            opened.ref = resolving.same_ref_in(bookmark.document, bookmark.ref, document)
            opened.panels = bookmark.panels
        elif isinstance(select, str):
            opened.ref = resolving.find_ref(document, select)
            opened.warning = "" if opened.ref else f"Nothing here is called {select!r}."
        else:
            opened.ref = select
        return opened

    path = Path(source) if isinstance(source, str | Path) else None
    return Request(_title(source), read, path)


def start_reading(request: Request) -> Request:
    """Start reading a request on a thread now, and return a request that picks up the result.

    Its first `read` waits for that thread, and any later one reads again.
    """
    early_job = jobs.Job()
    outcome: list[object] = []  # The thread puts its answer or its exception here.
    first_read_lock = threading.Lock()

    def read_early() -> None:
        try:
            with early_job.running():
                outcome.append(request.read())
        except BaseException as error:
            outcome.append(error)

    def read() -> object:
        # The lock is never released, so only the first caller gets it.
        is_first_read = first_read_lock.acquire(blocking=False)
        if not is_first_read:
            return request.read()
        try:
            while thread.is_alive():
                jobs.begin(early_job.label, early_job.total)
                jobs.advance_to(early_job.done)
                thread.join(_PROGRESS_POLL_SECONDS)
        except jobs.Cancelled:
            early_job.cancelled = True
            thread.join()  # It has temporary files to remove.
            outcome.clear()
            raise
        answer = outcome.pop()
        if isinstance(answer, BaseException):
            raise answer
        return answer

    thread = threading.Thread(target=read_early, daemon=True)
    thread.start()
    return replace(request, read=read)


def comparison_request(old: "Source", new: "Source") -> Request:
    """Make the request that reads two models and finds their differences."""

    def read() -> object:
        from savedmodel_explorer.analysis.diff.compare import compare

        return compare(_open_source(old), _open_source(new))

    return Request(f"{_title(old)} → {_title(new)}", read, verb="compare")


def restore_request(checkpoint: "Source", program: "Source") -> Request:
    """Make the request that explains restoring a checkpoint into a program."""

    def read() -> object:
        from savedmodel_explorer.analysis.restore.explain import explain

        return explain(_open_source(checkpoint), _open_source(program))

    return Request(f"{_title(checkpoint)} into {_title(program)}", read, verb="explain restoring")
