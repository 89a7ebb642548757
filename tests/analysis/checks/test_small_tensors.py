"""Small tensors are verified many at a time, and a flaw is still put down to the right one."""

import numpy as np
import pytest

from savedmodel_explorer.formats.checkpoint.shard import small_runs
from savedmodel_explorer.model.opening import open_document
from support import ask
from support.building import flip_byte, write_checkpoint


def many(folder, **odd):
    arrays = {f"w{n:04}": np.full(3, n + 1, np.float32) for n in range(2500)}
    arrays |= {"count": np.array([2**62]), "empty": np.zeros(0, np.float32)}
    write_checkpoint(folder / "c", arrays | odd)
    return folder / "c"


def found(path):
    return {finding["code"]: finding["message"] for finding in ask("check", path)["findings"]}


def test_a_large_integer_and_an_empty_tensor_are_sound(tmp_path):
    assert found(many(tmp_path)) == {}


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_one_nan_among_many_is_named(tmp_path, dtype):
    messages = found(many(tmp_path, w1500=np.array([1, np.nan], dtype)))
    assert messages == {"non-finite-weights": "NaN or Inf in 1 tensor: w1500."}


@pytest.mark.parametrize("key", ["w0000", "w1023", "w1024", "w2499"])
def test_one_flipped_byte_among_many_is_named(tmp_path, key):
    tensor = open_document(prefix := many(tmp_path)).tensors[key]
    flip_byte(tensor.shard.path, tensor.offset)
    assert found(prefix)["checksum-mismatch"].endswith(f"{key} fails its checksum.")


def test_a_large_tensor_between_small_ones_is_not_read_with_them(tmp_path):
    arrays = {name: np.ones(50_000 if name == "c" else 4, np.float32) for name in "abcde"}
    tensors = open_document(write_checkpoint(tmp_path / "c", arrays)).tensors.values()
    assert [[t.key for t in run] for run in small_runs(tensors)] == [["a", "b"], ["d", "e"]]
