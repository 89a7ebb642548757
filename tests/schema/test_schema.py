"""Our .proto files against TensorFlow's own table of fields."""

import gc
import weakref

import pytest
from google.protobuf.descriptor import FieldDescriptor

from savedmodel_explorer.schema import messages, op_table, reflection, text_pool
from support import FIXTURES, table

ROWS = table(FIXTURES / "tensorflow-2.22.tsv")
SCALARS = {
    getattr(FieldDescriptor, n): n[5:].lower() for n in dir(FieldDescriptor) if n[:5] == "TYPE_"
}
PREFIXES = {
    "tensorflow.proto_splitter.": "Splitter",
    "third_party.py.tf_keras.protobuf.": "Keras",
    "tensorflow.": "",
    "google.protobuf.": "",
}


def ours(name):
    prefix = next(prefix for prefix in PREFIXES if name.startswith(prefix))
    return f"{messages.PACKAGE}.{PREFIXES[prefix]}{name.removeprefix(prefix)}"


def test_every_field_has_tensorflows_number_name_and_type():
    rows = [row for row in ROWS if row["kind"] == "field"]
    assert len(rows) > 300
    for row in rows:
        parent = messages.POOL.FindMessageTypeByName(ours(row["parent"]))
        field = parent.fields_by_number[int(row["number"])]
        named = field.message_type or field.enum_type
        wanted = ours(row["type"]) if "." in row["type"] else row["type"]
        if field.full_name.endswith("FunctionDefLibrary.function"):
            wanted = "bytes"  # the same on the wire, and parsed only on demand
        assert (field.name, field.is_repeated) == (row["name"], row["label"] == "repeated")
        assert (named.full_name if named else SCALARS[field.type]) == wanted
        assert not row["oneof"] or field.containing_oneof.name == row["oneof"]
        assert "map" in row["options"] or not reflection.is_map(field)
        assert parent.GetOptions().map_entry or reflection.field_help(field), field.full_name


def test_every_enum_value_has_tensorflows_number():
    rows = [row for row in ROWS if row["kind"] == "value"]
    assert len(rows) > 100
    for row in rows:
        enum = messages.POOL.FindEnumTypeByName(ours(row["parent"]))
        assert enum.values_by_name[row["name"]].number == int(row["number"])


def test_the_newest_op_table_has_every_stock_op():
    newest = op_table.releases()[-1]
    stock = (FIXTURES / "ops-2.22.txt").read_text().split()
    assert [op for op in stock if not newest.has_op(op) and not op.startswith("_Copy")] == []


@pytest.mark.parametrize(
    ("version", "below", "above"),
    [("2.15.0", "2.15", "2.15"), ("2.14", "2.13", "2.15"), ("1.4", "1.15", "1.15")],
)
def test_a_version_between_tables_gets_its_neighbours(version, below, above):
    lower, upper = op_table.releases_around(version)
    assert lower.name.startswith(below) and upper.name.startswith(above)


@pytest.mark.parametrize("twin", [lambda message: message, text_pool.text_pool().twin_of])
def test_no_message_class_is_ever_garbage(twin):
    node = twin(messages.SavedModel()).meta_graphs.add().graph_def.node.add()
    classes = [weakref.ref(type(one)) for one in (node, node.attr["a"].shape.dim.add())]
    del node
    gc.collect()
    assert all(made() for made in classes)
