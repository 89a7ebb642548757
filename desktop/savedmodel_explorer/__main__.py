"""Start the program: a command if the first word names one, and else the window."""

import atexit
import contextlib
import gc
import io
import os
import signal
import sys

from savedmodel_explorer.base.jobs import ENDING_SIGNALS

_SIGNAL_STATUS_BASE = 128
"""By the shells' convention, a program that a signal ends exits with this plus its number."""
_ALLOCATIONS_PER_COLLECTION = 200_000
"""Garbage is collected rarely, since the program makes many small objects and few cycles."""


def main() -> int:
    """Run the child call, command or window that the arguments name, and return the exit status."""
    words = sys.argv[1:]
    if words and words[0] == "--child-call":
        from savedmodel_explorer.base.child_side import serve

        return serve(words[1:])
    from savedmodel_explorer.cli import dispatch

    if words and words[0] in dispatch.COMMANDS:
        return dispatch.run_command(words[0], words[1:])
    options = dispatch.window_options(words)
    from savedmodel_explorer.gui.launch import launch

    return launch(
        options.paths, options.select, options.screenshot, options.self_test, options.new_window
    )


def start() -> None:
    """Run the program, and exit without freeing each object in turn.

    Freeing them can take as long as the work did.
    """
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    # An orderly exit removes unpacked archives and half-written files.
    for ending in ENDING_SIGNALS:
        signal.signal(ending, lambda number, _: sys.exit(_SIGNAL_STATUS_BASE + number))
    if sys.stdout is None:  # A windowed program on Windows has no streams.
        sys.stdout = sys.stderr = io.StringIO()
    status = main()
    # os._exit neither runs the exit handlers nor flushes the streams.
    atexit._run_exitfuncs()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        # The reader of a pipe may have gone already.
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    start()
