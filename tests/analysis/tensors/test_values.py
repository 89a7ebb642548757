import csv
import math
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from savedmodel_explorer import ExplorerError
from savedmodel_explorer.analysis.tensors import cells, export, statistics, tiles, values
from savedmodel_explorer.base.jobs import Cancelled, Job
from savedmodel_explorer.formats.tensor import ArrayTensor, object_array
from savedmodel_explorer.model.opening import open_document
from support import FAULTY, MADE
from support.building import editing_entry, write_checkpoint

SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=1, max_side=6)
ARRAYS = arrays.arrays(st.sampled_from(["float16", "float32", "int32", "uint8"]), SHAPES)


class InSmallBlocks(ArrayTensor):
    def blocks(self):
        flat = self._values.ravel()
        return (flat[start : start + 7] for start in range(0, flat.size, 7))


@given(ARRAYS)
def test_statistics_agree_with_numpy_in_float64(array):
    got = statistics.statistics(tensor := InSmallBlocks("t", array))
    with np.errstate(invalid="ignore"):
        wide = array.astype(np.float64).ravel()
    finite = wide[np.isfinite(wide)]
    assert (got.nan, got.inf, got.zeros) == (
        np.isnan(wide).sum(),
        np.isinf(wide).sum(),
        (wide == 0).sum(),
    )
    assert got.first_nan == next(iter(np.flatnonzero(np.isnan(wide))), None)
    if finite.size:
        tolerance = 1e-12 * np.abs(finite).max()
        assert (got.min, got.max) == (finite.min(), finite.max())
        assert math.isclose(got.mean, finite.mean(), abs_tol=tolerance)
        assert math.isclose(got.std, finite.std(), abs_tol=tolerance)
    assert statistics.histogram(tensor, got)[0].sum() == finite.size


@given(SHAPES, st.data())
def test_a_grid_holds_each_element_at_its_index(shape, data):
    array = np.arange(math.prod(shape)).reshape(shape)
    axis = data.draw(st.sampled_from([None, *range(len(shape))]))
    grid = values.Grid(ArrayTensor("t", array), values.parse_slices("", shape), axis)
    for (row, column), value in np.ndenumerate(grid.read(range(grid.rows), range(grid.columns))):
        assert array[index := grid.index_at(row, column)] == value
        assert grid.cell_of(index) == (row, column)


def test_slices_are_numpys():
    assert values.parse_slices("[-1, ..., ::-2]", (3, 4, 5)) == (
        range(2, 3),
        range(4),
        range(4, -1, -2),
    )


@pytest.mark.parametrize("text", ["9", "0, 0, 0", "a", "::0", "1.5"])
def test_a_bad_slice_is_explained(text):
    with pytest.raises(ExplorerError):
        values.parse_slices(text, (3, 4))


@given(st.floats(width=32, allow_nan=False))
def test_elements_show_at_full_precision(number):
    assert np.float32(cells.element_text(np.float32(number))) == np.float32(number)


def test_every_dtype_exports_and_loads_without_pickle(tmp_path):
    written = export.export_from(
        open_document(MADE / "all-dtypes"), None, tmp_path / "a.npz", False
    )
    assert len({tensor.dtype for tensor in written}) > 30
    with np.load(tmp_path / "a.npz") as loaded:
        for tensor in (one for one in written if one.dtype != "string"):
            got = loaded[tensor.key]
            np.testing.assert_array_equal(got, tensor.array().astype(got.dtype))


def test_a_formula_stays_text_in_csv(tmp_path):
    texts = object_array([b"=1+1", b"@x", b'a,"b"\n', b"-2"])
    export.export([ArrayTensor("t", texts)], tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as stream:
        assert list(csv.reader(stream)) == [["'=1+1"], ["'@x"], ['a,"b"\n'], ["'-2"]]
    assert cells.cell_text(np.float32(-2)) == "-2.0"


def test_an_export_never_overwrites_unasked(tmp_path):
    (tmp_path / "t.npy").write_text("mine")
    with pytest.raises(ExplorerError, match="exists"):
        export.export([ArrayTensor("t", np.ones(2))], tmp_path / "t.npy")
    assert (tmp_path / "t.npy").read_text() == "mine"


def test_a_failed_or_cancelled_export_leaves_no_file(tmp_path):
    (out := tmp_path / "out").mkdir()
    damaged = open_document(FAULTY / "checksum-mismatch")
    with pytest.raises(ExplorerError):
        export.export_from(damaged, "hidden/kernel", out / "t.npy", False)
    big = open_document(write_checkpoint(tmp_path / "c", {"w": np.ones(2**19)}))
    job = Job(lambda job: setattr(job, "cancelled", job.done > 0))
    with job.running(), pytest.raises(Cancelled):
        export.export_from(big, "w", out / "t.npy", False)
    assert os.listdir(out) == []


@pytest.mark.parametrize("text", ["-10::-1", "3:1", "::-1", "3::-2", "1:4", "2", "9:"])
def test_a_written_slice_reads_back(text):
    region = values.parse_slices(text, (5,))
    (written,) = values.slice_parts(region, (5,))
    assert values.parse_slices(written, (5,)) == region


@pytest.mark.parametrize("name", ["t.npy", "t.csv"])
@pytest.mark.parametrize("array", [np.ones((10, 10)), np.full((10, 10), b"ab", object)])
def test_the_progress_of_exporting_a_slice_ends_at_its_total(array, name, tmp_path):
    cut = values.Cut(ArrayTensor("t", array), (range(2), range(2)))
    with (job := Job()).running():
        export.export([cut], tmp_path / name)
    assert job.done == job.total > 0


def test_a_resource_does_not_stop_the_export_of_all_tensors(tmp_path):
    (tmp_path / "model").mkdir()
    prefix = write_checkpoint(tmp_path / "model/c", {"handle": np.ones(1), "w": np.ones(1)})
    with editing_entry(tmp_path / "model/c.index", "handle") as entry:
        entry.dtype = 20  # DT_RESOURCE
    written = export.export_from(open_document(prefix), None, tmp_path / "a.npz", False)
    assert [tensor.key for tensor in written] == ["w"]


def test_the_tiles_of_a_kernel_are_titled_by_axis(tmp_path):
    # These axes are (in, out) in Conv2D, but (out, in) in Conv2DTranspose.
    kernel = ArrayTensor("kernel", np.zeros((3, 3, 5, 2)))
    kernel.file = tmp_path / "weights.h5"
    mosaic = tiles.mosaic_of(kernel)
    assert (mosaic.down, mosaic.across, mosaic.values.shape[:2]) == ("axis 2", "axis 3", (5, 2))
