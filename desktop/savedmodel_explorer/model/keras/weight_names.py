"""A Keras 3 file numbers each layer's weights. These tables give them their names back."""

import re
from functools import cache

from savedmodel_explorer.model.keras.config import LayerSettings, as_dict

RECURRENT = re.compile(r"(CuDNN)?(LSTM|GRU|SimpleRNN|ConvLSTM[123]D)(Cell)?")
CONVOLUTION = re.compile(r"(Depthwise|Separable)?Conv([123])D(Transpose)?")
NEVER_TRAINED = re.compile(
    r"moving_(mean|variance|stddev)|renorm_\w+|running_(mean|std)|\w+_scale|\w+_amax_history"
    r"|kernel_zero|zero_point|g_idx|vector_u"
)
ATTENTION = ("MultiHeadAttention", "GroupQueryAttention", "GroupedQueryAttention")
ATTENTION_PARTS = {
    "query_dense": "query",
    "key_dense": "key",
    "value_dense": "value",
    "output_dense": "attention_output",
}
_FLOAT8_STATE = [
    f"{part}_{what}"
    for part in ("inputs", "kernel", "outputs_grad")
    for what in ("scale", "amax_history")
]
_QUANTIZED = {
    "int8": ["kernel_scale"],
    "int4": ["kernel_scale", "kernel_zero", "g_idx"],
    "float8": _FLOAT8_STATE,
}
_FIXED = {
    "Embedding": ["embeddings"],
    "PReLU": ["alpha"],
    "RMSNormalization": ["scale"],
    "Normalization": ["mean", "variance", "count"],
    "SpectralNormalization": ["vector_u"],
}
_NORMALIZATIONS = ("BatchNormalization", "LayerNormalization", "GroupNormalization")
_OTHER_CLASSES = (
    "Dense EinsumDense LSTM GRU SimpleRNN LSTMCell GRUCell SimpleRNNCell RNN Bidirectional "
    "TimeDistributed Sequential Functional InputLayer Activation Dropout Flatten Reshape Add "
    "Concatenate ReLU Softmax Rescaling Multiply Attention AdditiveAttention"
)
_SPATIAL_CLASSES = (
    "Conv{}D Conv{}DTranspose DepthwiseConv{}D SeparableConv{}D ConvLSTM{}D MaxPooling{}D "
    "AveragePooling{}D GlobalAveragePooling{}D GlobalMaxPooling{}D ZeroPadding{}D UpSampling{}D"
)


def group_name(class_name: str) -> str:
    """Keras 3 names a layer's group after its class: Conv2D is conv2d, ReLU is re_lu."""
    words = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", re.sub(r"\W", "", class_name))
    return words.lower()


@cache
def _classes_by_group() -> dict[str, str]:
    spatial = (name.format(rank) for name in _SPATIAL_CLASSES.split() for rank in (1, 2, 3))
    classes = (*_OTHER_CLASSES.split(), *spatial, *_FIXED, *_NORMALIZATIONS, *ATTENTION)
    return {group_name(name): name for name in classes}


def class_of_group(name: str) -> str:
    return _classes_by_group().get(re.sub(r"_[0-9]+$", "", name), "")


def weight_order(kind: str, settings: LayerSettings) -> list[str] | None:
    """List a built-in class's own weights in stored order; None for any other class."""
    has_bias = settings.get("use_bias", True) and settings.get("bias_axes", True)
    bias = ["bias"] if has_bias else []
    policy = as_dict(as_dict(settings.get("dtype")).get("config"))
    mode = str(policy.get("mode") or policy.get("name") or settings.get("dtype")).partition("_")[0]
    if kind in ("Dense", "EinsumDense"):
        return ["kernel", *bias, *_QUANTIZED.get(mode.partition("/")[0], [])]
    if kind == "Embedding" and mode in _QUANTIZED:
        return ["embeddings", "embeddings_scale"]
    if convolution := CONVOLUTION.fullmatch(kind):
        if convolution[1] == "Separable":
            return ["depthwise_kernel", "pointwise_kernel", *bias]
        # Only Keras 2 has this setting, and only it gives the kernel another name.
        is_keras_2 = convolution[1] and "groups" in settings
        return ["depthwise_kernel" if is_keras_2 else "kernel", *bias]
    if RECURRENT.fullmatch(kind):
        return ["kernel", "recurrent_kernel", *bias]
    if kind in _NORMALIZATIONS:
        if settings.get("rms_scaling"):
            return ["gamma"]
        wanted = (("gamma", "scale"), ("beta", "center"))
        names = [name for name, setting in wanted if settings.get(setting, True)]
        if kind == "BatchNormalization":
            names += ["moving_mean", "moving_variance"]
        if settings.get("renorm"):
            names += ["moving_stddev", "renorm_mean", "renorm_stddev"]
        return names
    if kind in ("Attention", "AdditiveAttention"):
        names = ["scale"] if settings.get("use_scale") else []
        return [*names, "concat_score_weight"] if settings.get("score_mode") == "concat" else names
    # Statistics that were given outright are settings, and not weights.
    is_given = kind == "Normalization" and settings.get("mean") is not None
    return [] if is_given else _FIXED.get(kind)


def names_for(kind: str, settings: LayerSettings | None, count: int) -> list[str] | None:
    """Without settings, a bias may or may not be there. Names that do not fit are not given."""
    for assumed in ({}, {"use_bias": False}) if settings is None else (settings,):
        names = weight_order(kind, assumed)
        if names is not None and len(names) == count:
            return names
    return None
