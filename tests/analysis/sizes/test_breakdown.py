import pytest

from savedmodel_explorer.analysis.sizes import breakdown
from savedmodel_explorer.analysis.sizes.breakdown import SizeClass
from savedmodel_explorer.analysis.sizes.keras_configs import config_settings
from savedmodel_explorer.model.opening import open_document
from support import FAULTY, MADE, TRUTH, ask
from support.building import copy_of


@pytest.mark.parametrize("name", [name for name in TRUTH if (MADE / name / "variables").exists()])
def test_sizes_add_up_to_the_folder(name):
    found = breakdown.sizes(open_document(MADE / name))
    on_disk = sum(path.stat().st_size for path in (MADE / name).rglob("*") if path.is_file())
    assert sum(map(found.bytes_of, found.classes)) == on_disk


@pytest.mark.parametrize(
    ("name", "size_class"),
    [("stale-shard", SizeClass.LEFTOVERS), ("training-state", SizeClass.OPTIMIZER)],
)
def test_sizes_name_the_waste(name, size_class):
    assert size_class in breakdown.sizes(open_document(FAULTY / name)).classes
    assert size_class not in breakdown.sizes(open_document(MADE / "multi-shard")).classes


@pytest.mark.parametrize("lost", ["variables.index", "variables.data-00000-of-00001"])
def test_sizes_calls_nothing_a_leftover_because_its_other_half_is_lost(lost, tmp_path):
    (copy_of("debug-info", tmp_path) / "variables" / lost).unlink()
    answer = ask("sizes", tmp_path / "debug-info")
    assert answer["problems"] and "leftovers" not in [one["class"] for one in answer["classes"]]


@pytest.mark.parametrize("is_stacked", [False, True])
def test_a_large_setting_of_a_cell_is_named(is_stacked):
    cell = {"class_name": "Mine", "config": {"name": "step", "table": "x" * 2000}}
    if is_stacked:
        cell = {"class_name": "StackedRNNCells", "config": {"cells": [cell]}}
    layer = {"class_name": "RNN", "config": {"name": "rnn", "cell": cell}}
    assert list(config_settings(layer)) == [("table of step", 2002)]
