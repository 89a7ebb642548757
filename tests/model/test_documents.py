import os

import pytest

from savedmodel_explorer.analysis import naming, overview, search, sizes
from savedmodel_explorer.analysis.inspection import inspect
from savedmodel_explorer.analysis.object_tree import ObjectTree
from savedmodel_explorer.analysis.outline import walk
from savedmodel_explorer.model.checkpoint_objects import GRAPH_KEY
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.refs import FunctionRef, ModelRef, ObjectRef, OpRef
from savedmodel_explorer.schema import messages
from support import FAULTY, MADE, TRUTH, VALUE, ask
from support.building import copy_of, deep_checkpoint


def cells(document, ref, unset=False):
    return [entry.cells for _, entry in walk(inspect(document, ref, unset).entries)]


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


def test_function_bodies_are_parsed_only_when_asked_for():
    document = open_document(MADE / "keras2-tf215")
    assert overview.totals(document).layers and document.signatures
    assert document.computation.function.cache_info().misses == 0


def test_slots_appear_under_their_variable_and_their_optimizer():
    document = open_document(MADE / "guide-checkpoints")
    tree = ObjectTree(document)

    def names_below(path):
        place = tree.top()[0]._replace(node=document.tree.find(path))
        return [child.name for child in tree.children(place)]

    assert names_below("net/l1/kernel") == ["m", "v"]
    assert "m of net/l1/kernel" in names_below("optimizer")


@pytest.mark.parametrize(
    "name", ["keras2-tf215", "keras2-tf23", "keras3-export", "keras3-files/classifier.keras"]
)
def test_optimizer_state_and_copies_do_not_inflate_the_parameters(name):
    conv, norm, dense = 3 * 3 * 4 + 4, 4 * 4, 144 * 3 + 3
    assert overview.totals(open_document(MADE / name)).parameters == conv + norm + dense


@pytest.mark.parametrize("name", ["every-field", "every-field-tf23", "edited-fields"])
def test_the_inspector_misses_no_field(name):
    def set_fields(message):
        for field, value in message.ListFields():
            yield f"{field.name} ({field.number})"
            items = value.values() if hasattr(value, "values") and field.is_repeated else value
            for item in (items if field.is_repeated else [value]) if field.message_type else ():
                yield from set_fields(item) if hasattr(item, "ListFields") else ()

    document = open_document(MADE / name)
    graph = document.meta.object_graph_def
    subjects = [(ObjectRef(number), node) for number, node in enumerate(graph.nodes)]
    subjects += [(FunctionRef(key), value) for key, value in graph.concrete_functions.items()]
    for ref, message in subjects:
        assert set(set_fields(message)) <= {row[0] for row in cells(document, ref)}
    every = {f"{f.name} ({f.number})" for f in messages.SavedObject.DESCRIPTOR.fields}
    assert every <= {row[0] for row in cells(document, ObjectRef(0), unset=True)}


def test_unknown_fields_and_enum_values_are_shown():
    document = open_document(MADE / "edited-fields")
    rows = {row[:2] for n in range(len(document.objects)) for row in cells(document, ObjectRef(n))}
    assert {"unknown (99)", "unknown (50)"} <= {name for name, _ in rows}
    assert {"7 (unknown value)", "9 (unknown value)"} <= {value for _, value in rows}


def test_the_reverse_view_names_other_paths_and_captures():
    document = open_document(MADE / "cycles-and-sharing")
    rows = cells(document, naming.find_ref(document, "tied_kernel"))
    assert {"hidden/kernel", "serve", f"tied_kernel{VALUE}"} <= {row[1] for row in rows}


def test_an_op_has_its_source_line():
    document = open_document(MADE / "debug-info")
    op = next(h.ref for h in search.find_ops(document, "Relu") if isinstance(h.ref, OpRef))
    rows = cells(document, op)
    assert any(row[1].startswith("/home/user") for row in rows)
    assert "called from serving_default" in {row[0] for row in rows}


def test_what_is_readable_still_opens():
    document = open_document(FAULTY / "model-file-missing")
    assert document.tree.find("hidden/kernel") and cells(document, ModelRef())


@pytest.mark.parametrize(
    ("name", "path", "expression"),
    [
        (
            "keras2-tf215",
            "layer_with_weights-0/bias",
            "getattr(model, 'layer_with_weights-0').bias",
        ),
        ("keras2-tf215", "signatures/serving_default", "model.signatures['serving_default']"),
        (
            "guide-checkpoints",
            "net/l1/bias/.OPTIMIZER_SLOT/optimizer/m",
            "checkpoint.optimizer.get_slot(checkpoint.net.l1.bias, 'm')",
        ),
    ],
)
def test_python_expressions(name, path, expression):
    document = open_document(MADE / name)
    assert naming.python_expression(document, document.tree.find(path)) == expression


@pytest.mark.parametrize("name", [name for name in TRUTH if (MADE / name / "variables").exists()])
def test_sizes_add_up_to_the_folder(name):
    found = sizes.sizes(open_document(MADE / name))
    on_disk = sum(path.stat().st_size for path in (MADE / name).rglob("*") if path.is_file())
    assert sum(map(found.bytes_of, found.classes)) == on_disk


@pytest.mark.parametrize(
    ("name", "size_class"), [("stale-shard", sizes.LEFTOVERS), ("training-state", sizes.OPTIMIZER)]
)
def test_sizes_name_the_waste(name, size_class):
    assert size_class in sizes.sizes(open_document(FAULTY / name)).classes
    assert size_class not in sizes.sizes(open_document(MADE / "multi-shard")).classes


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
    assert sizes.LEFTOVERS not in sizes.sizes(cut).classes


@pytest.mark.parametrize("lost", ["variables.index", "variables.data-00000-of-00001"])
def test_sizes_calls_nothing_a_leftover_because_its_other_half_is_lost(lost, tmp_path):
    (copy_of("debug-info", tmp_path) / "variables" / lost).unlink()
    answer = ask("sizes", tmp_path / "debug-info")
    assert answer["problems"] and "leftovers" not in [one["class"] for one in answer["classes"]]
