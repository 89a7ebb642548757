import os

import pytest

from savedmodel_explorer.analysis.sizes import breakdown
from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.refs import ModelRef
from savedmodel_explorer.presentation.rows.inspection import inspect
from savedmodel_explorer.presentation.rows.outline import walk
from support import FAULTY, MADE
from support.building import copy_of


def cells(document, ref, unset=False):
    return [entry.cells for _, entry in walk(inspect(document, ref, unset).entries)]


def test_function_bodies_are_parsed_only_when_asked_for():
    document = open_document(MADE / "keras2-tf215")
    assert overview.totals(document).layers and document.signatures
    assert document.computation.function.cache_info().misses == 0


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
    assert breakdown.LEFTOVERS not in breakdown.sizes(cut).classes
