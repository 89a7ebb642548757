"""Find the obstacles in a Keras file, by the ops that each of its layers is exported as."""

import re
from collections.abc import Iterator

from savedmodel_explorer.analysis.converting import op_rules
from savedmodel_explorer.analysis.converting.verdict import (
    Conversion,
    Converter,
    Objection,
    Obstacle,
)
from savedmodel_explorer.analysis.keras_releases.objections import MODEL_CLASSES
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig, as_dict
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Layer, every_layer
from savedmodel_explorer.model.refs import LayerRef

_RECURRENT = re.compile(r"LSTM|GRU|SimpleRNN|RNN|ConvLSTM\dD")
"""The classes that are exported as a loop over time."""
_OPS_OF_LAYERS = {
    "MaxPooling3D": ["MaxPool3D"],
    "AveragePooling3D": ["AvgPool3D"],
    "Conv3DTranspose": ["Conv3DBackpropInputV2"],
    "TextVectorization": ["StaticRegexReplace", "StringSplitV2"],
    "Hashing": ["StringToHashBucketFast"],
    "Discretization": ["Bucketize"],
}
"""The ops that a class is exported as, where a converter may lack them."""
_OPS_OF_SETTINGS: dict[tuple[str, object], list[str]] = {
    ("interpolation", "bicubic"): ["ResizeBicubic"],
    ("interpolation", "area"): ["ResizeArea"],
    **{
        ("interpolation", method): ["ScaleAndTranslate"]
        for method in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")
    },
    ("antialias", True): ["ScaleAndTranslate"],
    **{("output_mode", mode): ["DenseBincount"] for mode in ("multi_hot", "count", "tf_idf")},
}
"""The ops that a value of a setting brings in, whichever class has it."""
_CONVOLUTION_OPS = {
    **dict.fromkeys(("Conv1D", "Conv2D", "ConvLSTM1D", "ConvLSTM2D"), "Conv2D"),
    **dict.fromkeys(("Conv3D", "ConvLSTM3D"), "Conv3D"),
    **dict.fromkeys(("Conv1DTranspose", "Conv2DTranspose"), "Conv2DBackpropInput"),
    **dict.fromkeys(("DepthwiseConv1D", "DepthwiseConv2D"), "DepthwiseConv2dNative"),
    **dict.fromkeys(("SeparableConv1D", "SeparableConv2D"), "DepthwiseConv2dNative"),
}
"""The op with which a class convolves. TFLite has none of them in float16 or float64."""
_PLAIN_LAYERS = re.compile(
    r"InputLayer|Functional|Sequential|Model|Dense|EinsumDense|Embedding|Activation|\w*ReLU|ELU|Softmax"
    r"|(Depthwise|Separable)?Conv\dD|Conv[12]DTranspose|(Global)?(Max|Average)Pooling\dD|\w*Dropout(\dD)?"
    r"|(Batch|Layer|Group|Unit|RMS)?Normalization|Add|Subtract|Multiply|Average|Maximum|Minimum|Dot"
    r"|Concatenate|Flatten|Reshape|Permute|RepeatVector|(ZeroPadding|Cropping|UpSampling)\dD|Masking"
    r"|Rescaling|Bidirectional|TimeDistributed|\w*Attention|\w+Cell|GaussianNoise|Identity|StringLookup"
    r"|ActivityRegularization|Resizing|CenterCrop"
)
"""The classes whose ops both converters have, unless a setting brings in another."""
_PLAIN_OPERATIONS = re.compile(
    r"add|subtract|multiply|(true_?)?div(ide)?|getitem|reshape|transpose|concat(enate)?|(reduce_)?(mean|sum|max)"
    r"|expand_?dims|squeeze|cast|not_?equal|matmul|relu|sigmoid|tanh|softmax|split|stack|bias_add"
)
"""The functions of op layers that both converters have, in lower case."""


def _objections(
    converter: Converter, layer: Layer, config: LayerConfig, has_free_batch: bool
) -> Iterator[tuple[str, Objection | None]]:
    """Yield each doubtful op that a layer is exported as, with any objection to it."""
    kind, settings = config.kind, config.settings
    doubtful = list(_OPS_OF_LAYERS.get(kind, ()))
    for (setting, value), ops in _OPS_OF_SETTINGS.items():
        if settings.get(setting) == value:
            doubtful += ops
    for op in doubtful:
        yield op, op_rules.by_table(converter, op)
    if kind == "IntegerLookup":
        yield "LookupTableFindV2", op_rules.table_objection(converter, ("int64", "int64"))
    groups = settings.get("groups")
    is_gelu = settings.get("activation") == "gelu" or (
        config.is_op and config.class_name == "Gelu" and not settings.get("approximate")
    )
    if converter == Converter.ONNX:
        if is_gelu:
            yield "Erfc", op_rules.EXACT_GELU
        # Keras wraps a grouped convolution in a call that XLA must compile.
        if kind.startswith("Conv") and isinstance(groups, int) and groups > 1:
            yield "PartitionedCall", op_rules.COMPILED_CALL
        return
    # The remaining rules are TFLite's.
    if _RECURRENT.fullmatch(kind) and has_free_batch and not settings.get("unroll"):
        yield "TensorListReserve", op_rules.FREE_BATCH
    if config.dtype not in op_rules.OTHER_FLOATS or layer.is_input or config.kind in MODEL_CLASSES:
        return
    if kind in _CONVOLUTION_OPS and config.dtype in ("float16", "float64"):
        yield _CONVOLUTION_OPS[kind], op_rules.wrong_type(config.dtype)
    elif kind == "Dense" and config.dtype == "float64":
        yield "MatMul", op_rules.wrong_type(config.dtype)
    elif kind == "Dense" and config.dtype == "float16" and settings.get("use_bias", True):
        yield "BiasAdd", op_rules.wrong_type(config.dtype)
    else:
        yield f"{kind} in {config.dtype}", op_rules.UNTRIED


def _is_known(config: LayerConfig) -> bool:
    """Say whether the tables here tell which ops a layer is exported as."""
    if config.is_op:
        function = str(config.settings.get("function") or config.class_name)
        _, _, name = function.rpartition(".")
        return bool(_PLAIN_OPERATIONS.fullmatch(name.lower())) or config.class_name == "Gelu"
    # Keras stores its own activation functions by name, so a dict is something else.
    has_own_activation = bool(as_dict(config.settings.get("activation")))
    if config.is_custom or has_own_activation:
        return False
    if config.kind in _OPS_OF_LAYERS or config.kind == "IntegerLookup":
        return True
    return bool(_RECURRENT.fullmatch(config.kind) or _PLAIN_LAYERS.fullmatch(config.kind))


def keras_conversion(document: Document, converter: Converter) -> Conversion:
    """Judge each layer of a Keras configuration for one converter."""
    network = network_of(document)
    answer = Conversion()
    has_free_batch = any(
        not known.shape or known.shape[0] is None for known in network.inputs.values()
    )
    for path, layer in [((), network.model), *every_layer(network.model.layers)]:
        config = layer.config
        if config is None:
            continue
        if not _is_known(config):
            answer.unknown.append(f"the layer class {config.class_name}")
        for op, objection in _objections(converter, layer, config, has_free_batch):
            if objection is op_rules.UNTRIED:
                answer.unknown.append(op)
            elif objection:
                why, fix = objection
                answer.obstacles.append(Obstacle(op, "/".join(path), why, fix, LayerRef(path)))
    return answer
