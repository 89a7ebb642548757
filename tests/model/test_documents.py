import gc
import os
import weakref
from contextlib import suppress

import pytest

from savedmodel_explorer.analysis.checks.runner import run_checks
from savedmodel_explorer.analysis.sizes import breakdown
from savedmodel_explorer.analysis.sizes.breakdown import SizeClass, sizes
from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import ModelRef
from savedmodel_explorer.presentation.rows.inspection import inspect
from savedmodel_explorer.presentation.rows.outline import walk
from support import FAULTY, MADE
from support.building import copy_of


def cells(document, ref, unset=False):
    return [entry.cells for _, entry in walk(inspect(document, ref, unset).entries)]


def test_function_bodies_are_parsed_only_when_asked_for():
    document = open_document(MADE / "keras2-tf215")
    assert overview.totals(document).parameters and document.signatures
    assert "recent function" not in vars(document.computation)


@pytest.mark.parametrize(
    "name", ["keras2-tf215", "keras2-tf23", "keras3-export", "keras3-files/classifier.keras"]
)
def test_optimizer_state_and_copies_do_not_inflate_the_parameters(name):
    conv, norm, dense = 3 * 3 * 4 + 4, 4 * 4, 144 * 3 + 3
    assert overview.totals(open_document(MADE / name)).parameters == conv + norm + dense


def test_what_is_readable_still_opens():
    document = open_document(FAULTY / "model-file-missing")
    assert document.tree.find("hidden/kernel") and cells(document, ModelRef())


@pytest.mark.parametrize("name", ["every-field", "keras2-tf215", "unicode-names", "keras3-export"])
def test_values_find_their_objects_without_the_end_of_the_data_file(name, tmp_path):
    whole, copy = open_document(MADE / name), copy_of(name, tmp_path)
    graph = whole.tensors[GRAPH_KEY]
    os.truncate(copy / graph.shard.path.relative_to(MADE / name), graph.offset + 1)
    cut, nodes = open_document(copy), range(len(whole.objects))
    assert cut.checkpoint_objects is None
    assert [sorted(cut.objects.keys(n)) for n in nodes] == [
        sorted(whole.objects.keys(n)) for n in nodes
    ]
    assert SizeClass.LEFTOVERS not in breakdown.sizes(cut).classes


@pytest.mark.parametrize(
    "path",
    [
        MADE / "keras2-tf215",
        MADE / "tf1-checkpoint" / "model.ckpt-5.meta",
        MADE / "keras3-files" / "classifier.keras",
        FAULTY / "variables-missing",
        FAULTY / "shard-truncated",
        FAULTY / "model-file-corrupt",
    ],
    ids=lambda path: path.name,
)
def test_a_document_is_freed_without_a_collection(path):
    gc.collect()
    gc.disable()
    try:
        document = open_document(path)
        run_checks(document)
        sizes(document)
        overview.totals(document)
        with suppress(ExplorerError):
            document.require(*Part)
        views = [
            weakref.ref(view) for view in (document, document.objects, document.computation) if view
        ]
        del document
        assert [view() for view in views] == [None] * len(views)
    finally:
        gc.enable()


def test_a_parts_damage_is_told_without_reading_it_first():
    assert (
        open_document(FAULTY / "variables-missing").damage(Part.TENSORS).code == "variables-missing"
    )
    assert open_document(FAULTY / "shard-truncated").damage(Part.OBJECTS).code == "shard-truncated"
    assert open_document(MADE / "keras2-tf215").problems(*Part) == []
