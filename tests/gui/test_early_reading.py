"""A model's reading begins before Qt is loaded, and a tab takes it over."""

import threading

import pytest

from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.gui.loading import Request, start_reading


def test_the_early_answer_is_given_once_and_a_reload_reads_again():
    readers = []

    def read():
        readers.append(threading.current_thread())
        return len(readers)

    request = start_reading(Request("model", read))
    assert [request.read(), request.read()] == [1, 2]
    assert [reader is threading.current_thread() for reader in readers] == [False, True]


def test_an_early_failure_reaches_the_tab():
    def read():
        raise wrong_call("It is lost", "Find it.")

    with pytest.raises(ExplorerError, match="It is lost"):
        start_reading(Request("model", read)).read()


def test_cancelling_the_tab_shows_progress_and_stops_the_early_reading():
    stopped = threading.Event()

    def read():
        jobs.begin("Unpacking", 10)
        try:
            while True:
                jobs.advance_to(4)
        finally:
            stopped.set()

    def cancel_once_heard(job):
        job.cancelled = job.fraction == 0.4

    with (job := jobs.Job(cancel_once_heard)).running(), pytest.raises(jobs.Cancelled):
        start_reading(Request("model", read)).read()
    assert stopped.is_set()
    assert job.label == "Unpacking"
