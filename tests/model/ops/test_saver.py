"""Every kind of restore op says which key it reads, and as which type."""

import pytest

from savedmodel_explorer.editing.rebuilding.nodes import listed_constant, node
from savedmodel_explorer.model.opening import open_document
from support.building import copy_of, editing


@pytest.mark.parametrize("kind", ["Restore", "RestoreSlice"])
def test_an_older_restore_op_asks_for_a_dtype_too(kind, tmp_path):
    with editing(model := copy_of("tf1-assets", tmp_path)) as meta:
        key = listed_constant("key", [b"w"], "string")
        restore = node("old", kind, [meta.saver_def.filename_tensor_name, "key"], dt="float64")
        meta.graph_def.node.extend([key, restore])
        meta.saver_def.restore_op_name = "old"
    (restored,) = open_document(model).restored_keys
    assert (restored.key, restored.dtype) == ("w", "float64")
