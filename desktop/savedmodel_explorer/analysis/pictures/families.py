"""Sort layer classes and common ops into families, which give their boxes a colour."""

import re
from functools import cache

from savedmodel_explorer.analysis.pictures.diagram import BoxRole
from savedmodel_explorer.model.keras.op_layers import operation_of
from savedmodel_explorer.model.network.layer import Layer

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
"""Patterns to search for in the name of a layer's class. The first that is found wins."""
_OP_FAMILIES = {
    BoxRole.SEQUENCE: r"(Block)?LSTM\w*|GRUBlock\w*|CudnnRNN\w*",
    BoxRole.CONVOLUTION: r"(Depthwise)?Conv([23][Dd]\w*)?",
    BoxRole.DENSE: r"(Batch)?MatMul(V.)?|Einsum",
    BoxRole.EMBEDDING: r"(Resource)?Gather(V2|Nd)?|LookupTableFind(V2)?|StringToHash\w*|OneHot",
    BoxRole.NORMALIZATION: r"FusedBatchNorm(V.)?|LRN",
    BoxRole.ACTIVATION: r"(Leaky)?Relu6?|Elu|Selu|(Log)?Softmax|Soft(plus|sign)|Sigmoid|Tanh|Erfc?",
    BoxRole.MERGE: r"Add(V2|N)?|Sub|Mul|Maximum|Minimum|Concat(V2)?|Pack|Select(V2)?",
    BoxRole.SHAPE: (
        r"(Max|Avg)Pool(3D|V2)?|Reshape|Transpose|Squeeze|ExpandDims|(Mirror)?Pad(V2)?|Shape"
        r"|(Strided)?Slice|SplitV?|Unpack|Tile|BroadcastTo|Resize\w+|Mean|Sum|Max|Min|Prod"
    ),
    BoxRole.ARITHMETIC: (
        r"BiasAdd|(Real|Floor)?Div(NoNan)?|Neg|Abs|Pow|Exp|Log(1p)?|Rsqrt|Sqrt|Sin|Cos|Cast|Floor"
        r"|Square(dDifference)?|Round|(Not)?Equal|(Less|Greater)(Equal)?|Logical\w+|Arg(Max|Min)"
    ),
}
"""Patterns that must match a whole name, since RandomStandardNormal normalizes nothing."""


@cache
def family_of_op(kind: str) -> BoxRole:
    """Return the colour family of an op type, or NEUTRAL if it is in none."""
    fitting = (role for role, kinds in _OP_FAMILIES.items() if re.fullmatch(kinds, kind))
    return next(fitting, BoxRole.NEUTRAL)


@cache
def _family_of_class(class_name: str) -> BoxRole | None:
    return next((role for role, names in _FAMILIES.items() if re.search(names, class_name)), None)


def wrapped_layer(layer: Layer) -> Layer | None:
    """Return the layer inside a stock wrapper such as TimeDistributed, or None for any other."""
    # A custom class has no kind, and may do anything with the layer that it holds.
    is_wrapper = layer.config and layer.config.kind and layer.config.wrapped
    return layer.layers[0] if is_wrapper and layer.layers else None


def family_of(layer: Layer) -> BoxRole:
    """Return a layer's colour family, from its class, its op or the layer that it wraps."""
    if inner := wrapped_layer(layer):
        return family_of(inner)
    if layer.is_op and not layer.config:
        return family_of_op(layer.class_name)
    if layer.is_op and layer.config:
        # Keras names an op layer's function in snake case, and its op classes in camel case.
        words = operation_of(layer.config).split("_")
        name = "".join(word[:1].upper() + word[1:] for word in words)
        if family := _family_of_class(name):
            return family
        is_indexing = "item" in name.lower()  # Keras calls it GetItem or __getitem__.
        return BoxRole.SHAPE if is_indexing else BoxRole.ARITHMETIC
    if family := _family_of_class(layer.class_name):
        return family
    return BoxRole.BLOCK if layer.layers else BoxRole.NEUTRAL
