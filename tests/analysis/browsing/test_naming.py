import pytest

from savedmodel_explorer.analysis.browsing import naming, resolving
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.refs import LayerRef, ModelRef
from support import MADE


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


@pytest.mark.parametrize("digits", ["0" * 19 + "999999", "0" * 5000])
def test_an_overlong_id_names_no_object(digits):
    assert open_document(MADE / "keras2-tf215").tree.find(f"#{digits}") is None


def test_a_layer_that_another_version_lacks_leads_to_its_model():
    document = open_document(MADE / "keras3-files" / "classifier.keras")
    kept = LayerRef((network_of(document).model.layers[1].name,))
    assert resolving.same_ref_in(document, kept, document) == kept
    assert resolving.same_ref_in(document, LayerRef(("removed",)), document) == ModelRef()
