"""Time a launch by the pixels of a virtual screen, beside an empty window. Linux only.

    python tests/benchmarks/screen.py MODELS [--program PROGRAM] [--only TEXT] [--rounds N]

MODELS is the output of tests/fixtures/generators/make_large.py. It starts an Xvfb of its own.
"""

import argparse
import compileall
import contextlib
import mmap
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import google_crc32c
import psutil

import savedmodel_explorer

MODELS = (
    "resnet50",
    "efficientnet-b7",
    "densenet121/export",
    "densenet121/model.keras",
    "heavy-2g/export",
    "deep-5k",
    "wide-100k",
)
EMPTY_WINDOW = """
from PySide6.QtWidgets import QApplication, QMainWindow
app = QApplication([])
window = QMainWindow()
window.resize(1280, 800)
window.show()
app.exec()
"""
POLL_SECONDS, QUIET_SECONDS = 0.004, 1.0
BYTES_PER_LINE = 1280 * 4


@contextlib.contextmanager
def virtual_screen(folder):
    """Start Xvfb, and yield its pixels as they are mapped from a file."""
    words = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24", "-noreset", "-fbdir", folder]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
        with open(Path(folder, "Xvfb_screen0"), "rb") as file:
            pixels = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        try:
            yield memoryview(pixels)
        finally:
            server.terminate()


def family_of(program):
    with contextlib.suppress(psutil.Error):
        return [program, *program.children(recursive=True)]
    return []


def usage(program):
    """Return the megabytes that a program and its workers hold, and whether any is computing."""
    megabytes, is_busy = 0, False
    for process in family_of(program):
        with contextlib.suppress(psutil.Error):
            megabytes += process.memory_info().rss / 1e6
            is_busy |= process is not program or process.status() == psutil.STATUS_RUNNING
    return megabytes, is_busy


def checksum_of(pixels):
    """Look at every sixth line, which no text fits between, so as to take less from the launch."""
    checksum = 0
    for end in range(len(pixels), BYTES_PER_LINE, -6 * BYTES_PER_LINE):
        checksum = google_crc32c.extend(checksum, pixels[end - BYTES_PER_LINE : end])
    return checksum


def watch(pixels, start_program):
    """Return the seconds to the first and to the last change of the screen, and peak megabytes."""
    shown, changes, peak = checksum_of(pixels), [], 0
    start = last_busy = next_look = time.perf_counter()
    program = start_program()
    while not changes or time.perf_counter() < last_busy + QUIET_SECONDS:
        time.sleep(POLL_SECONDS)
        if (now := time.perf_counter()) > start + 120:
            sys.exit("The screen never came to rest.")
        if (checksum := checksum_of(pixels)) != shown:
            shown, last_busy = checksum, now
            changes.append(now - start)
        if now > next_look:
            megabytes, is_busy = usage(program)
            peak, next_look = max(peak, megabytes), now + 0.1
            last_busy = now if is_busy else last_busy
    return changes[0], changes[-1], peak


@contextlib.contextmanager
def launched(pixels, words):
    """Yield the running program and the figures of its launch, and then end it."""
    started = []

    def start():
        started.append(psutil.Popen(words))
        return started[0]

    try:
        figures = watch(pixels, start)
        yield started[0], figures
    finally:
        for process in family_of(started[0]):
            process.kill()
        started[0].wait()
        time.sleep(0.2)


def launch(pixels, words):
    with launched(pixels, words) as (_, figures):
        return figures


def hand_over(pixels, program, model):
    """Time a second launch, whose model the first one's window shows."""
    with launched(pixels, [program]) as (window, _):

        def start():
            subprocess.Popen([program, model])
            return window

        return watch(pixels, start)


def report(title, measure, pixels, rounds):
    measure()  # This fills the disk cache.
    empty = [sys.executable, "-c", EMPTY_WINDOW]
    runs = [(*measure(), launch(pixels, empty)[0]) for _ in range(rounds)]
    first, last, peak, floor = map(statistics.median, zip(*runs, strict=True))
    print(
        f"{title:<28}first paint {first:.2f} s {first / floor:4.1f}x   at rest {last:.2f} s "
        f"{last / floor:4.1f}x   {peak:3.0f} MB   empty window {floor:.2f} s",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--program", default=Path(sys.executable).with_name("savedmodel-explorer"))
    parser.add_argument("--only", default="", help="only the lines whose title has this in it")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    compileall.compile_dir(Path(savedmodel_explorer.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder, virtual_screen(folder) as pixels:
        os.environ["SAVEDMODEL_EXPLORER_HOME"] = folder
        program, models = options.program, options.models
        cases = {name: partial(launch, pixels, [program, models / name]) for name in MODELS}
        cases["handed over, resnet50"] = partial(hand_over, pixels, program, models / "resnet50")
        for title, measure in cases.items():
            if options.only in title:
                report(title, measure, pixels, options.rounds)


if __name__ == "__main__":
    main()
