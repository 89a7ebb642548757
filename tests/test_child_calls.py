"""A child is given up on for the processor time that it burns, and never for being slow."""

import itertools
import subprocess
import sys

import pytest

from savedmodel_explorer.base import child_calls, child_side, processes


@pytest.mark.parametrize(
    ("work", "pulse", "ends"),
    [
        ("import time; time.sleep(2)", b".", True),
        ("while True: pass", b".", False),
        ("import time\nwhile time.process_time() < 1.8: pass", b".-", True),
    ],
)
def test_only_computing_in_silence_counts(work, pulse, ends, tmp_path, monkeypatch):
    monkeypatch.setattr(child_side, "LONGEST_STEP_SECONDS", 0.3)
    (tmp_path / "pulse").write_bytes(pulse)
    child = subprocess.Popen([sys.executable, "-S", "-c", work])
    listener = child_calls._Listener(str(tmp_path), child)
    assert processes.wait_for(child, 600, listener.is_silent) == ends


def test_a_jump_in_the_reported_processor_time_is_no_hang(tmp_path, monkeypatch):
    readings = itertools.count(step=100)
    monkeypatch.setattr(processes, "processor_seconds", lambda _: next(readings))
    monkeypatch.setattr(child_calls, "_GRACE_SECONDS", 0)
    (tmp_path / "pulse").write_bytes(b".")
    listener = child_calls._Listener(str(tmp_path), None)
    assert [listener.is_silent() for _ in range(3)] == [False] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize(("number", "is_crash"), [(11, True), (9, False)])
def test_a_child_that_is_killed_has_not_crashed(number, is_crash):
    child = subprocess.Popen([sys.executable, "-c", f"import os; os.kill(os.getpid(), {number})"])
    child.wait()
    assert processes.has_crashed(child) == is_crash
