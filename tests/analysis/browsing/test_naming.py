import pytest

from savedmodel_explorer.analysis.browsing import naming
from savedmodel_explorer.model.opening import open_document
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
