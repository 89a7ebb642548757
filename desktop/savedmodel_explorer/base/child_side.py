"""Answer a parent's question. This is the child's side of `child_calls.py`.

The two sides talk through files in one folder, since a windowed program has no standard streams.
"""

import importlib
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import ExplorerError

T = TypeVar("T")
_MODULES = {
    "rank_all": "analysis.pictures.ranking",
    "list_hdf5": "formats.keras.hdf5_child",
    "tokenize_text": "model.vocabularies.tokenizing",
    "decode_hdf5": "formats.keras.hdf5_child",
    "study_model": "presentation.study",
    "split_in_graph": "analysis.tokens.splitting",
    "compare_checksum": "formats.proto.fingerprint",
    "compare_copy": "analysis.predicting.confirming",
    "compute_prediction": "analysis.predicting.computing",
}
"""The module of each function that a child will run."""
NO_ANSWER = 75
"""The exit status of a child that could not answer, though it did not crash."""
LONGEST_STEP_SECONDS = 5
"""The processor time that a child may use between two beats."""
BEAT, REST = b".", b"-"
"""The bytes of the pulse file. After a rest, silence means nothing until the next beat."""
_REPORT_SECONDS = 0.1
_LONGEST_ALARM_SECONDS = 10**8
"""A longer time could overflow the C integer that signal.alarm takes."""
_ALARM_MARGIN_SECONDS = 5
"""The alarm rings this long after the time limit, so that a living parent acts first."""
own_folder: Path | None = None
"""The folder that this process shares with its parent, if it is a child."""
_is_long_call = False


class ShortCall(NamedTuple):
    """A short call that a child has made for itself, whose answer its parent may want too."""

    name: str
    question: Any
    answer: Any


def _write_pulse(mark: bytes) -> None:
    if not own_folder:
        return
    with (own_folder / "pulse").open("ab") as pulse:
        pulse.write(mark)
    if sys.platform != "win32" and not _is_long_call:
        # This timer of processor time ends a hung child whose parent is gone, as the alarm does in
        # a long call. It outlasts the limit, so that a living parent acts first. Zero turns it off.
        seconds = 3 * LONGEST_STEP_SECONDS if mark == BEAT else 0
        signal.setitimer(signal.ITIMER_PROF, seconds)


class Pulse:
    """A sign of life from work that can hang. A child that computes on in silence is ended."""

    def __init__(self) -> None:
        self._next_beat = 0.0

    def step(self) -> None:
        """Tell the parent that the work has moved on, at most once a second."""
        # A beat writes to a file, which costs more than most steps do.
        if time.monotonic() > self._next_beat:
            self._next_beat = time.monotonic() + 1
            _write_pulse(BEAT)


def call_in_place(folder: Path, work: Callable[[Any], T], question: Any) -> T:
    """Make a short call in this process. The first such call is also saved for the parent."""
    try:
        answer = work(question)
    finally:
        _write_pulse(REST)
    if not (folder / "first-call").exists():
        _write_answer(folder / "first-call", ShortCall(work.__name__, question, answer))
    return answer


def _reporting_job(file: Path) -> jobs.Job:
    next_report = 0.0

    def report(job: jobs.Job) -> None:
        nonlocal next_report
        if time.monotonic() > next_report:
            next_report = time.monotonic() + _REPORT_SECONDS
            file.write_text(f"{job.done} {job.total} {job.label}", "utf-8", "replace")

    return jobs.Job(report)


def _prepare_process(name: str, folder: Path, seconds: float | None) -> None:
    # The parent removes this folder, and so all that a child leaves when it is ended.
    os.environ["TMPDIR"] = str(folder)
    if not _MODULES[name].startswith("analysis.predicting"):
        # NumPy would start a thread for each core, which takes longer than some calls do.
        # Only predicting multiplies enough to need those threads.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if sys.platform == "win32":
        return
    if seconds is not None:
        # The alarm ends a child whose parent is gone.
        signal.alarm(int(min(seconds, _LONGEST_ALARM_SECONDS)) + _ALARM_MARGIN_SECONDS)
    if name == "compare_checksum":
        # Its answer is needed last, so it gives way to the window and to the other checks.
        os.nice(5)


def serve(words: list[str]) -> int:
    """Answer one question. The words are a function's name, a folder, and a long call's seconds."""
    global own_folder, _is_long_call
    try:
        name, folder, *optional_words = words
        own_folder = Path(folder)
        _is_long_call = bool(optional_words)
        # A stream is given seconds too, so here it counts as a long call.
        seconds = float(optional_words[0]) if _is_long_call else None
        _prepare_process(name, own_folder, seconds)
        job = _reporting_job(own_folder / "progress") if _is_long_call else jobs.Job()
        work = getattr(importlib.import_module(f"savedmodel_explorer.{_MODULES[name]}"), name)
        question = pickle.loads((own_folder / "question").read_bytes())
        # The missing file tells the parent that the work has begun.
        (own_folder / "question").unlink()
        try:
            with job.running():
                answer = work(question)
                if isinstance(answer, Iterator):
                    for number, part in enumerate(answer):
                        _write_answer(own_folder / f"part-{number}", part)
                    answer = None
        except Exception as error:
            if not _is_long_call:
                raise  # The parent then makes the call itself, and meets the error there.
            answer = portable(error)
        _write_answer(own_folder / "answer", answer)
    except Exception:
        return NO_ANSWER
    return 0


def _write_answer(path: Path, answer: Any) -> None:
    """Pickle an answer to a file, which gets its name last, since the parent may be watching."""
    unfinished = path.with_suffix(".tmp")
    with unfinished.open("wb") as stream:
        pickle.dump(answer, stream, pickle.HIGHEST_PROTOCOL)
    unfinished.rename(path)


def portable(error: Exception) -> Exception:
    """Return an error that can be sent to the parent. A traceback goes as text."""
    if isinstance(error, ExplorerError | MemoryError):
        # Pickling drops a traceback, but a study on a thread keeps the error itself, whose
        # traceback would keep the frames alive.
        return error.with_traceback(None)
    import traceback

    # Not every exception survives pickling, so any other is sent as its description.
    described = RuntimeError(repr(error))
    described.add_note("".join(traceback.format_exception(error)))
    return described
