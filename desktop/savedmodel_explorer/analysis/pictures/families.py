"""Each class of layer, and each common op, belongs to a family, which gives its box a colour."""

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
_OP_FAMILIES = {
    BoxRole.SEQUENCE: r"(Block)?LSTM\w*|GRUBlock\w*|CudnnRNN\w*",
    BoxRole.CONVOLUTION: r"(Depthwise)?Conv([23][Dd]\w*)?",
    BoxRole.DENSE: r"(Batch)?MatMul(V.)?|Einsum",
    BoxRole.EMBEDDING: r"ResourceGather|LookupTableFind(V2)?|StringToHashBucket\w*",
    BoxRole.NORMALIZATION: r"FusedBatchNorm(V.)?|LRN",
    BoxRole.ACTIVATION: r"(Leaky)?Relu6?|Elu|Selu|(Log)?Softmax|Softplus|Softsign|Sigmoid|Tanh",
    BoxRole.MERGE: r"Add(V2|N)?|Sub|Mul|Maximum|Minimum|Concat(V2)?",
    BoxRole.SHAPE: r"(Max|Avg)Pool(3D|V2)?|Reshape|Transpose|Squeeze|ExpandDims|Pad(V2)?",
}
"""These match a whole name, since RandomStandardNormal normalizes nothing."""


@cache
def family_of_op(kind: str) -> BoxRole:
    fitting = (role for role, kinds in _OP_FAMILIES.items() if re.fullmatch(kinds, kind))
    return next(fitting, BoxRole.NEUTRAL)


@cache
def _family_of_class(class_name: str) -> BoxRole | None:
    return next((role for role, names in _FAMILIES.items() if re.search(names, class_name)), None)


def family_of(layer: Layer) -> BoxRole:
    return _family_of_class(layer.class_name) or (
        BoxRole.BLOCK if layer.layers else BoxRole.NEUTRAL
    )
