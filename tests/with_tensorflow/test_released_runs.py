"""The part of the released interface that only a real TensorFlow can exercise."""

import json
import os

import pytest

from support import interface

RELEASED = json.loads(interface.RECORD.read_text())["calls with tensorflow"]


@pytest.mark.skipif("TENSORFLOW_PYTHON" not in os.environ, reason="set TENSORFLOW_PYTHON")
@pytest.mark.parametrize("line", RELEASED)
def test_a_run_keeps_its_status_its_files_and_its_json(line):
    assert set(RELEASED[line]) - interface.call_facts(line) == set()
