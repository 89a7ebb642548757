"""Each class of layer belongs to a family, which gives its box a colour."""

import re
from functools import cache

from savedmodel_explorer.analysis.pictures.diagram import BoxRole
from savedmodel_explorer.model.layers.layer import Layer

_FAMILIES = {
    BoxRole.SEQUENCE: r"Attention|LSTM|GRU|RNN|Bidirectional|Transformer",
    BoxRole.CONVOLUTION: r"Conv",
    BoxRole.DENSE: r"Dense|MatMul|Einsum",
    BoxRole.EMBEDDING: r"Embedding|Lookup|Vectorization|Hashing|Encoding",
    BoxRole.NORMALIZATION: r"Norm|Rescaling",
    BoxRole.ACTIVATION: r"Activation|Re[Ll][Uu]|ELU|Softmax|Sigmoid|Tanh|Dropout|Noise",
    BoxRole.MERGE: r"^(Add(V2|N)?|Sub(tract)?|Mul(tiply)?|Average|Maximum|Minimum|Dot)$|Concat",
    BoxRole.SHAPE: r"Pool|Flatten|Reshape|Permute|Pad|Crop|Sampling|Resiz|Transpose|Squeeze|Repeat",
}


@cache
def _family_of_class(class_name: str) -> BoxRole | None:
    return next((role for role, names in _FAMILIES.items() if re.search(names, class_name)), None)


def family_of(layer: Layer) -> BoxRole:
    return _family_of_class(layer.class_name) or (
        BoxRole.BLOCK if layer.layers else BoxRole.NEUTRAL
    )
