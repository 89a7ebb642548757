"""Start other programs, and ourselves, from a frozen build or a plain one."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from savedmodel_explorer.base import jobs

FROZEN = bool(getattr(sys, "frozen", False))
NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)
POLL_SECONDS = 0.005
"""The pause between two looks at a running child."""
_FIRST_WINDOWS_FAULT = 0xC0000000
"""On Windows, exit statuses from here up are faults, such as an access violation."""


def own_command() -> list[str]:
    """Return the words that start this program again."""
    if FROZEN:
        return [sys.executable]
    # -P keeps the working folder, which may be a stranger's model, off the import path.
    return [sys.executable, "-P", "-m", "savedmodel_explorer"]


def outside_environment() -> dict[str, str]:
    """Return the environment as it was before PyInstaller pointed it at our own libraries."""
    environment = dict(os.environ)
    if not FROZEN:
        return environment
    bundle = Path(getattr(sys, "_MEIPASS", sys.prefix))
    # This is PyInstaller's backup. Taking out the bundle's paths below gives the same value.
    environment.pop("LD_LIBRARY_PATH_ORIG", None)
    for name, value in list(environment.items()):
        parts = value.split(os.pathsep)
        kept = [part for part in parts if not Path(part).is_relative_to(bundle)]
        is_pyinstaller_state = name.startswith("_PYI")
        if is_pyinstaller_state or not kept:
            del environment[name]
        else:
            environment[name] = os.pathsep.join(kept)
    return environment


def wait_for(
    child: "subprocess.Popen[Any]", seconds: float, is_stuck: Callable[[], bool] = lambda: False
) -> bool:
    """Wait for a child to end. Kill it and return False if it runs out of time or gets stuck."""
    deadline = time.monotonic() + seconds
    try:
        while child.poll() is None and time.monotonic() < deadline and not is_stuck():
            jobs.step()
            time.sleep(POLL_SECONDS)
        return child.poll() is not None
    finally:
        # This also runs when the job is cancelled. It does nothing to a child that has ended.
        child.kill()
        child.wait()


def _measure_tree(child: "subprocess.Popen[Any]", measure: Callable[[Any], float]) -> float:
    """Add up a figure of a child and of its own children, since it may be only a launcher."""
    import psutil

    try:
        process = psutil.Process(child.pid)
        # Listing children reads every process's entry, and only Windows has such launchers.
        others = process.children(recursive=True) if sys.platform == "win32" else []
        return sum(map(measure, (process, *others)))
    except psutil.Error:
        return 0.0


def processor_seconds(child: "subprocess.Popen[Any]") -> float:
    """Return the user and system time that a child has used, or 0 if it cannot be read."""

    def user_and_system_time(process: Any) -> float:
        times = process.cpu_times()
        return float(times.user + times.system)

    return _measure_tree(child, user_and_system_time)


def resident_bytes(child: "subprocess.Popen[Any]") -> float:
    """Return the physical memory that a child holds, or 0 if it cannot be read."""
    return _measure_tree(child, lambda process: process.memory_info().rss)


def has_crashed(child: "subprocess.Popen[Any]") -> bool:
    """Say whether a child ended by a fault of its own, and was not killed from outside."""
    # SIGBUS is left out: Windows lacks it, and a failing disk raises it even on sound input.
    faults = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)
    # A child that a signal ended has that signal's number, negated, as its return code.
    return -child.returncode in faults or child.returncode >= _FIRST_WINDOWS_FAULT
