"""Printing: results to stdout, progress to stderr, and never a control character from a file."""

import json
import os
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

from savedmodel_explorer.jobs import Job
from savedmodel_explorer.text import printable, printable_lines

_COLOURS = {
    "error": "31",
    "warning": "33",
    "info": "36",
    "good": "32",
    "heading": "1",
    "muted": "2",
}
_WIDEST_COLUMN = 80
_QUIET_SECONDS = 0.3


class _Bar:
    def __init__(self) -> None:
        self.next_draw = time.monotonic() + _QUIET_SECONDS
        self.drawn = False

    def draw(self, job: Job) -> None:
        if time.monotonic() >= self.next_draw:
            self.next_draw, self.drawn = time.monotonic() + 0.1, True
            done = job.fraction
            bar = "" if done is None else f" [{'#' * round(24 * done):<24}] {done:.0%}"
            print(f"\r{printable(job.label)[:44]}{bar}\x1b[K", end="", file=sys.stderr, flush=True)


_bar = _Bar()


def progress() -> Job:
    return Job(_bar.draw if sys.stderr and sys.stderr.isatty() else None)


def clear_progress() -> None:
    if _bar.drawn:
        _bar.drawn = False
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def say(text: str = "", tone: str = "") -> None:
    """One line."""
    clear_progress()
    coloured = tone in _COLOURS and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(f"\x1b[{_COLOURS[tone]}m{printable(text)}\x1b[0m" if coloured else printable(text))


def say_lines(text: str) -> None:
    for line in text.split("\n"):
        say(line)


def warn(text: str) -> None:
    clear_progress()
    print(printable_lines(text), file=sys.stderr)


def print_json(value: Any) -> None:
    clear_progress()
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None, allow_nan=False))


def print_table(
    rows: Iterable[Sequence[str]], numeric: Sequence[int] = (), indent: str = ""
) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [
            cell.rjust(width) if i in numeric else cell.ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        say(indent + "  ".join(padded).rstrip())
