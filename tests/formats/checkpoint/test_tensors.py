import os
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from savedmodel_explorer import ExplorerError
from savedmodel_explorer.base.jobs import Job
from savedmodel_explorer.formats.checkpoint import slices
from savedmodel_explorer.formats.checkpoint.bundle import Bundle
from savedmodel_explorer.formats.tensor import whole_region
from savedmodel_explorer.model.opening import open_document
from support import FAULTY, MADE, VALUE, ask
from support.building import editing_entry, flip_byte, write_checkpoint

CUT_UP = ("sliced-tf1", "sliced-max-shard", "big-endian", "tf1-v1-format", "all-dtypes")
TENSORS = [
    tensor
    for name in (*CUT_UP, "keras3-files/classifier.keras")
    for tensor in open_document(MADE / name).tensors.values()
    if tensor.shape
]


@given(st.sampled_from(TENSORS), st.data())
def test_any_region_reads_as_numpy_would_slice(tensor, data):
    cuts = tuple(data.draw(st.slices(size)) for size in tensor.shape)
    region = tuple(axis[cut] for axis, cut in zip(whole_region(tensor.shape), cuts, strict=True))
    assert repr(tensor.read(region).tolist()) == repr(tensor.array()[cuts].tolist())


def test_a_missing_shard_marks_only_its_own_tensors():
    tensors = ask("tensors", FAULTY / "shard-missing", "--hash")["tensors"]
    assert {tensor.get("error", {}).get("code") for tensor in tensors} == {None, "shard-missing"}
    assert all(("sha256" in tensor) != ("error" in tensor) for tensor in tensors)


def test_a_failed_checksum_gives_no_values():
    tensors = open_document(FAULTY / "checksum-mismatch").tensors
    assert tensors[f"hidden/bias{VALUE}"].array().shape == (16,)
    with pytest.raises(ExplorerError, match="checksum"):
        tensors[f"hidden/kernel{VALUE}"].array()


def test_a_damaged_index_block_spares_the_others(tmp_path):
    prefix = write_checkpoint(tmp_path / "c", {f"k{i:03}": np.ones(1) for i in range(200)})
    flip_byte(tmp_path / "c.index", (tmp_path / "c.index").stat().st_size // 2)
    store = open_document(prefix).tensors
    assert len(store) == 150 and store.problem.code == "index-corrupt"


def test_a_file_that_shrinks_mid_read_gives_a_message(tmp_path):
    prefix = write_checkpoint(tmp_path / "c", {"big": np.ones(2**20)})
    shrink = Job(lambda job: os.truncate(f"{prefix}.data-00000-of-00001", 2**21))
    tensor = open_document(prefix).tensors["big"]
    with shrink.running(), pytest.raises(ExplorerError, match="changed"):
        tensor.array()


def test_a_rewritten_file_never_gives_its_new_values(tmp_path):
    prefix = write_checkpoint(tmp_path / "c", {"w": np.ones(4)})
    tensor = open_document(prefix).tensors["w"]
    write_checkpoint(prefix, {"w": np.zeros(4)})
    os.utime(f"{prefix}.data-00000-of-00001", (1, 1))
    with pytest.raises(ExplorerError, match="changed"):
        tensor.read((range(4),))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_no_file_stays_open_or_mapped(tmp_path):
    document = open_document(write_checkpoint(tmp_path / "c", {"w": np.ones(4)}))
    assert document.tensors["w"].array().sum() == 4
    held = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert str(tmp_path) not in " ".join(held) + Path("/proc/self/maps").read_text()


def test_a_huge_declared_size_is_refused_unallocated(tmp_path):
    prefix = write_checkpoint(tmp_path / "c", {"w": np.ones(4)})
    with editing_entry(tmp_path / "c.index", "w") as entry:
        entry.shape.dim[0].size = 2**50
    assert ask("tensors", prefix, "--stats")["tensors"][0]["error"]["code"] == "over-limit"


def test_a_stored_tensor_of_a_reference_type_is_refused(tmp_path):
    prefix = write_checkpoint(tmp_path / "c", {"w": np.ones(2, np.float32)})
    with editing_entry(tmp_path / "c.index", "w") as entry:
        entry.dtype = 101
    with pytest.raises(ExplorerError, match="impossible type float32_ref"):
        open_document(prefix).tensors["w"].array()


@pytest.mark.parametrize(
    ("regions", "overlap"),
    [
        ([(range(2),), (range(2),)], True),
        ([(range(2),), (range(2, 4),)], False),
        ([(range(2), range(2)), (range(2), range(2, 4)), (range(2, 4), range(4))], False),
        ([(range(3), range(2)), (range(2), range(2, 4)), (range(2, 4), range(1, 4))], True),
        ([(), ()], True),
    ],
)
def test_slices_that_share_an_element_are_found(regions, overlap):
    assert slices._any_overlap(regions) == overlap


@pytest.mark.parametrize("key", ["", "\0slice"], ids=["the header", "a slice"])
def test_a_bundle_holds_only_the_keys_that_it_lists(key, tmp_path):
    values = np.ones(2, "float32")
    bundle = Bundle(write_checkpoint(tmp_path / "c", {"v": values, "\0slice": values}))
    assert list(bundle) == ["v"] and "v" in bundle
    assert key not in bundle and bundle.get(key) is None
