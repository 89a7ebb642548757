"""Find the answers that TensorFlow and Keras gave, and compare ours with them."""

import os
import tarfile
from pathlib import Path

import numpy as np

from support import FIXTURES

ANSWERS = Path(os.environ.get("RECORDED_ANSWERS", FIXTURES / "answers"))
"""The variable names a folder of other recordings, as from another seed."""


def cases_in(archive):
    with tarfile.open(archive) as stored:
        return [name for name in stored.getnames() if "/" not in name]


def assert_same(got, wanted, tolerance=1e-4):
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    if wanted.dtype.kind in "Oiub":
        assert got.tolist() == wanted.tolist()
        return
    tolerance = 4e-3 if wanted.itemsize == 2 else tolerance
    got, wanted = (
        got.astype(complex if got.dtype.kind == "c" else float),
        wanted.astype(complex if wanted.dtype.kind == "c" else float),
    )
    typical = np.abs(wanted[np.abs(wanted) < 1e4]).max(initial=0)
    np.testing.assert_allclose(got, wanted, tolerance, tolerance * typical + 1e-6)
