"""Print results to stdout and progress to stderr, never with a control character from a file."""

import contextlib
import errno
import os
import sys
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from savedmodel_explorer.base.jobs import Job
from savedmodel_explorer.base.text import printable, printable_lines
from savedmodel_explorer.errors import ExplorerError

if TYPE_CHECKING:
    from savedmodel_explorer.presentation.blocks.kinds import Block

_QUIET_SECONDS = 0.3
"""A command that ends sooner than this shows no progress bar."""
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 24
_LABEL_WIDTH = 44


class OutputLost(ExplorerError):
    """A failure to write to standard output, which must be reported on standard error."""


class _ProgressBar:
    def __init__(self) -> None:
        self.next_draw = time.monotonic() + _QUIET_SECONDS
        self.drawn = False

    def draw(self, job: Job) -> None:
        if time.monotonic() >= self.next_draw:
            self.next_draw = time.monotonic() + _REDRAW_SECONDS
            self.drawn = True
            label = printable(job.label)[:_LABEL_WIDTH]
            done = job.fraction
            bar = ""
            if done is not None:
                filled = "#" * round(_BAR_WIDTH * done)
                bar = f" [{filled:<{_BAR_WIDTH}}] {done:.0%}"
            # The escape sequence erases what is left of the previous, longer line.
            print(f"\r{label}{bar}\x1b[K", end="", file=sys.stderr, flush=True)


_bar = _ProgressBar()


def progress() -> Job:
    """Make a job that draws a progress bar, if standard error is a terminal."""
    # Python sets `sys.stderr` to None if the program is started with that stream closed.
    return Job(_bar.draw if sys.stderr and sys.stderr.isatty() else None)


def clear_progress() -> None:
    """Erase the progress bar, if one is drawn."""
    if _bar.drawn:
        _bar.drawn = False
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def write(text: str, flush: bool = False) -> None:
    """Write text to standard output as it is.

    When the reader has gone, the command goes on in silence, so that its status is true.
    """
    try:
        print(text, end="", flush=flush)
    except OSError as error:
        # Later writes, and the flush at exit, then go nowhere instead of failing again.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        # Windows reports a closed pipe as an invalid argument.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            cause = f"The output could not be written: {error.strerror}"
            raise OutputLost("unwritable", None, cause, "Make room, and run it again.") from None


def print_blocks(blocks: "Iterable[Block]") -> None:
    """Print blocks as lines, in colour on a terminal unless NO_COLOR is set."""
    from savedmodel_explorer.presentation.as_text import as_lines

    clear_progress()
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for line in as_lines(blocks, coloured):
        write(f"{line}\n")


def say_lines(text: str) -> None:
    """Print text and a newline to standard output, with control characters made harmless."""
    clear_progress()
    write(f"{printable_lines(text)}\n")


def warn(text: str) -> None:
    """Print a message to standard error, and ignore a failure to write it."""
    # If that stream is closed, `print` would write to standard output instead.
    if sys.stderr is None:
        return
    clear_progress()
    with contextlib.suppress(OSError):
        print(printable_lines(text), file=sys.stderr)


def print_json(value: Any) -> None:
    """Print a value as strict JSON, which is indented only on a terminal."""
    import json

    clear_progress()
    write(json.dumps(value, indent=2 if sys.stdout.isatty() else None, allow_nan=False) + "\n")
