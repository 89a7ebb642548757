"""A command's status stays true when its output or its process is cut off."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from savedmodel_explorer.cli.dispatch import run_command
from support import FAULTY, MADE, call

PROGRAM = [sys.executable, "-m", "savedmodel_explorer"]


@pytest.mark.parametrize(
    ("model", "status"), [(FAULTY / "shard-missing", 1), (MADE / "debug-info", 0)]
)
@pytest.mark.parametrize("command", ["check", "tensors"])
def test_a_closed_pipe_is_quiet_and_keeps_the_status(command, model, status):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*PROGRAM, command, model, "--json"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_reported():
    with open("/dev/full", "wb") as full:
        words = [*PROGRAM, "show", MADE / "debug-info", "--json"]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"could not be written" in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
def test_a_terminated_command_removes_what_it_unpacked(tmp_path):
    archive = shutil.make_archive(tmp_path / "model", "gztar", MADE / "keras2-tf215")
    (scratch := tmp_path / "scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    words = [*PROGRAM, "objects", archive, "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=environment) as child:
        # The answer is larger than the pipe, so the command now waits with its archive unpacked.
        child.stdout.read(1)
        assert list(scratch.iterdir())
        child.terminate()
        child.stdout.read()
    assert child.returncode == 143 and not list(scratch.iterdir())


def test_redirected_output_is_utf_8_in_any_locale():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    words = ["tensors", MADE / "unicode-names"]
    done = subprocess.run([*PROGRAM, *words], capture_output=True, env=environment)
    assert not done.stdout.isascii()
    assert done.stdout.decode().splitlines() == call(*words).out.splitlines()


def test_with_standard_error_closed_a_warning_stays_out_of_the_json(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stderr", None)
    assert run_command("objects", [str(FAULTY / "model-file-corrupt"), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["problems"]


def test_reading_a_closed_standard_input_is_a_wrong_call(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    answer = call("explain", MADE / "debug-info", "-", "--json")
    assert answer.json["error"]["code"] == "wrong-call"
