"""Whatever edit changes a result in TensorFlow, `diff` reports."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support import FIXTURES, ask
from support.building import copy_of
from support.mutations import SOURCES, mutate, rename_and_reorder


@pytest.mark.skipif("TENSORFLOW_PYTHON" not in os.environ, reason="set TENSORFLOW_PYTHON")
@pytest.mark.parametrize("source", SOURCES)
def test_no_changed_result_goes_unreported(source, tmp_path):
    copies = [copy_of(source, tmp_path / str(seed), FIXTURES) for seed in range(61)]
    rename_and_reorder(copies[0], 0)
    edits = {copy: mutate(copy, seed) for seed, copy in enumerate(copies[1:])}
    script = Path(__file__).with_name("session_results.py")
    words = [os.environ["TENSORFLOW_PYTHON"], script, FIXTURES / source, *copies]
    original, renamed, *results = json.loads(subprocess.check_output(words))
    assert original and renamed == original
    changed = [
        copy for copy, got in zip(edits, results, strict=True) if got not in (None, original)
    ]
    assert len(changed) >= 5
    silent = [edits[c] for c in changed if not ask("diff", FIXTURES / source, c)["changes"]]
    assert silent == []
