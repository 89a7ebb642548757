import pytest

from savedmodel_explorer.analysis.browsing import search
from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.refs import ObjectRef
from savedmodel_explorer.presentation.rows.object_tree import ObjectTree
from support import MADE, TRUTH
from support.building import deep_checkpoint


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("name", TRUTH)
def test_every_node_has_one_row_and_a_path_that_leads_back(name, raw):
    document = open_document(MADE / name)
    tree, own = ObjectTree(document, raw), []
    places = tree.top()
    for place in places:
        places += tree.children(place)
        own += [place.node] * (not place.is_link and not tree.is_group(place))
    assert sorted(own) == list(range(len(document.objects)))
    assert [tree.tree.find(tree.tree.path(node)) for node in own] == own


def test_nothing_recurses_on_depth(tmp_path):
    document = open_document(deep_checkpoint(tmp_path / "c", 5000))
    assert document.tree.find("/".join(["next"] * 5000)) == 5000
    assert overview.totals(document).parameters == 1
    assert [hit.ref for hit in search.find_objects(document, "float32")] == [ObjectRef(5000)]


def test_slots_appear_under_their_variable_and_their_optimizer():
    document = open_document(MADE / "guide-checkpoints")
    tree = ObjectTree(document)

    def names_below(path):
        place = tree.top()[0]._replace(node=document.tree.find(path))
        return [child.name for child in tree.children(place)]

    assert names_below("net/l1/kernel") == ["m", "v"]
    assert "m of net/l1/kernel" in names_below("optimizer")
