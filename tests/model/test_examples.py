"""A feature list is required unless its parser lets it be missing."""

import numpy as np
import pytest

from savedmodel_explorer.editing.rebuilding.nodes import dtype_number, listed_constant
from savedmodel_explorer.model.examples import example_inputs
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.schema import messages
from support.graphs import constant, node

INPUTS = {
    "ParseSequenceExampleV2": ["x", *["none"] * 5, "keys", "none", "flags"],
    "ParseSingleSequenceExample": ["x", "may", "may", "must", "none"],
    "ParseSequenceExample": ["x", "none"],
}


@pytest.mark.parametrize("kind", INPUTS)
def test_a_list_that_may_be_missing_is_optional(kind, tmp_path):
    types = ["int64", "int64"]
    parser = node("y", kind, INPUTS[kind], Nfeature_list_dense=2, feature_list_dense_types=types)
    for _ in types:
        parser.attr["feature_list_dense_shapes"].list.shape.add()
    if kind == "ParseSequenceExample":
        parser.attr["feature_list_dense_keys"].list.s.extend([b"may", b"must"])
        parser.attr["feature_list_dense_missing_assumed_empty"].list.s.append(b"may")
    texts = {"none": [], "may": [b"may"], "must": [b"must"], "keys": [b"may", b"must"]}
    nodes = [listed_constant(name, items, "string") for name, items in texts.items()]
    nodes += [node("x", "Placeholder", dtype="string"), constant("flags", np.array([True, False]))]
    model = messages.SavedModel()
    meta = model.meta_graphs.add(graph_def=messages.GraphDef(node=[*nodes, parser]))
    signature = meta.signature_def["parse"]
    signature.inputs["x"].name, signature.inputs["x"].dtype = "x:0", dtype_number("string")
    signature.outputs["y"].name = "y:0"
    (tmp_path / "saved_model.pb").write_bytes(model.SerializeToString())
    document = open_document(tmp_path)
    (records,) = example_inputs(document, document.signatures["parse"])
    required = {name: feature.required for name, feature in records.sequences.items()}
    assert required == {"may": False, "must": True}
