import pytest

from savedmodel_explorer.analysis.browsing import resolving, search
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.refs import FunctionRef, ObjectRef, OpRef
from savedmodel_explorer.presentation.rows.inspection import inspect
from savedmodel_explorer.presentation.rows.outline import walk
from savedmodel_explorer.presentation.rows.previews import preview_of
from savedmodel_explorer.schema import messages
from support import MADE, VALUE


def cells(document, ref, unset=False):
    return [entry.cells for _, entry in walk(inspect(document, ref, unset).entries)]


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
    rows = cells(document, resolving.find_ref(document, "tied_kernel"))
    assert {"hidden/kernel", "serve", f"tied_kernel{VALUE}"} <= {row[1] for row in rows}


def test_an_op_has_its_source_line():
    document = open_document(MADE / "debug-info")
    op = next(h.ref for h in search.find_ops(document, "Relu") if isinstance(h.ref, OpRef))
    rows = cells(document, op)
    assert any(row[1].startswith("/home/user") for row in rows)
    assert "called from serving_default" in {row[0] for row in rows}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("lines", [3, 30_001])
def test_a_text_file_previews_in_its_own_encoding_even_when_cut(encoding, lines, tmp_path):
    (tmp_path / "words.txt").write_bytes(("größe café\r\n" * lines).encode(encoding))
    assert preview_of(open_document(MADE / "tf1-assets"), tmp_path / "words.txt").startswith(
        "größe café\n" * 3
    )
