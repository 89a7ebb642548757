"""Name the weights of built-in layers, which a Keras 3 file only numbers."""

import re
from collections.abc import Sequence
from functools import cache

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model.keras.config import LayerSettings, as_dict
from savedmodel_explorer.schema.keras_table import stock_classes

RECURRENT = re.compile(r"(CuDNN)?(LSTM|GRU|SimpleRNN|ConvLSTM[123]D)(Cell)?")
CONVOLUTION = re.compile(r"(Depthwise|Separable)?Conv([123])D(Transpose)?")
NEVER_TRAINED = re.compile(
    r"moving_(mean|variance|stddev)|renorm_\w+|running_(mean|std)|\w+_amax_history"
    r"|(kernel|embeddings|inputs|outputs_grad)_scale"
    r"|(kernel|embeddings)_zero|zero_point|g_idx|awq_scales|vector_u|sn_u"
)
"""Matches the names of running statistics and of the state of quantization or spectral norms.

With `search`, it also finds them inside a stored name, such as moving_mean:0 in an .h5 file.
"""
_WORD_BOUNDARY = re.compile(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")
"""Matches where a word starts inside a class name, as between Batch and Normalization."""
ATTENTION = ("MultiHeadAttention", "GroupQueryAttention", "GroupedQueryAttention")
ATTENTION_PARTS = {
    "query_dense": "query",
    "key_dense": "key",
    "value_dense": "value",
    "output_dense": "attention_output",
}
"""The name of each inner layer of an attention layer, by its group, in the order of the weights."""
_FLOAT8_STATE = [
    f"{part}_{what}"
    for part in ("inputs", "kernel", "outputs_grad")
    for what in ("scale", "amax_history")
]
_INT4_IN_BLOCKS = re.compile(r"int4/[0-9]+")
"""Matches int4 with a block size, as in int4/128. Plain int4 and int4/-1 have no blocks."""
_DENSE_WEIGHTS = {
    "int8": ["kernel", "bias", "kernel_scale"],
    "int4": ["kernel", "bias", "kernel_scale"],
    "ternary": ["kernel", "bias", "kernel_scale"],
    "float8": ["kernel", "bias", *_FLOAT8_STATE],
    "gptq": ["bias", "quantized_kernel", "kernel_scale", "kernel_zero", "g_idx"],
    "awq": ["bias", "quantized_kernel", "kernel_scale", "kernel_zero", "awq_scales", "g_idx"],
}
"""A dense layer's weights in each mode of quantization, apart from those of int4's blocks."""
_FIXED = {
    "PReLU": ["alpha"],
    "RMSNormalization": ["scale"],
    "Normalization": ["mean", "variance", "count"],
    "SpectralNormalization": ["vector_u"],
    "RandomFourierFeatures": ["unscaled_kernel", "bias", "kernel_scale"],
}
_NORMALIZATIONS = (
    "BatchNormalization",
    "SyncBatchNormalization",
    "LayerNormalization",
    "GroupNormalization",
)


def group_name(class_name: str) -> str:
    """Name a layer's group after its class, as Keras 3 does: Conv2D is conv2d, ReLU is re_lu."""
    plain = re.sub(r"\W", "", class_name)
    return _WORD_BOUNDARY.sub("_", plain).lower()


@cache
def _classes_by_group() -> dict[str, str]:
    # The table of stock classes lacks Functional, which is the class of a nested functional model.
    return {group_name(name): name for name in ("Functional", *stock_classes())}


def class_of_group(name: str) -> str:
    """Return the built-in class that a group such as dense_1 is named after, or ""."""
    return _classes_by_group().get(re.sub(r"_[0-9]+$", "", name), "")


def _quantization(settings: LayerSettings) -> tuple[str, bool]:
    """Return a layer's mode of quantization, or "", and whether it is int4 in blocks."""
    policy = as_dict(as_dict(settings.get("dtype")).get("config"))
    policy_name = str(policy.get("mode") or policy.get("name") or settings.get("dtype"))
    # A quantized policy starts with its mode, as in int8_from_float32 or int4/128_from_float32.
    mode = re.split("[/_]", policy_name)[0]
    return mode if mode in _DENSE_WEIGHTS else "", bool(_INT4_IN_BLOCKS.match(policy_name))


def has_packed_weights(settings: LayerSettings) -> bool:
    """Say whether a layer stores several numbers in a byte, which changes its weights' shapes."""
    mode, _ = _quantization(settings)
    return mode in ("int4", "ternary", "gptq", "awq")


def is_stored_as_integers(name: str, settings: LayerSettings) -> bool:
    """Say whether a weight is a kernel or a table that was quantized to integers."""
    mode, _ = _quantization(settings)
    is_matrix = name in ("kernel", "quantized_kernel", "embeddings", "reverse_embeddings")
    return is_matrix and mode not in ("", "float8")


def _dense_weights(settings: LayerSettings, has_bias: bool) -> list[str]:
    mode, has_blocks = _quantization(settings)
    names = [
        name for name in _DENSE_WEIGHTS.get(mode, ["kernel", "bias"]) if has_bias or name != "bias"
    ]
    return [*names, "kernel_zero", "g_idx"] if has_blocks else names


def _embedding_weights(settings: LayerSettings) -> list[str]:
    mode, has_blocks = _quantization(settings)
    table = ["embeddings"]
    if mode in ("int8", "int4"):
        table.append("embeddings_scale")
    if has_blocks:
        table.append("embeddings_zero")
    groups = ["g_idx"] if has_blocks else []
    # Only a ReversibleEmbedding has this setting.
    is_tied = settings.get("tie_weights", True)
    reverse_table = [] if is_tied else [f"reverse_{name}" for name in table]
    return [*table, *groups, *reverse_table]


def weight_order(kind: str, settings: LayerSettings) -> list[str] | None:
    """List a built-in class's own weights in stored order; None for any other class."""
    # EinsumDense has no use_bias. It has a bias only if its bias_axes are set.
    has_bias = settings.get("use_bias", True) and settings.get("bias_axes", True)
    bias = ["bias"] if has_bias else []
    if kind in ("Dense", "EinsumDense"):
        return _dense_weights(settings, bool(has_bias))
    if kind == "TernaryDense" or kind.startswith("LocallyConnected"):
        return ["kernel", *bias]
    if kind in ("Embedding", "ReversibleEmbedding"):
        return _embedding_weights(settings)
    if kind == "STFTSpectrogram":
        # The modes "real" and "imag" have only their own kernel, and all others have both.
        unused = {"real": "imag", "imag": "real"}.get(str(settings.get("mode")))
        return [f"{part}_kernel" for part in ("real", "imag") if part != unused]
    if convolution := CONVOLUTION.fullmatch(kind):
        variant = convolution[1]
        if variant == "Separable":
            return ["depthwise_kernel", "pointwise_kernel", *bias]
        # Only Keras 2 stores `groups` for this class, and only it says depthwise_kernel.
        is_keras_2_depthwise = variant == "Depthwise" and "groups" in settings
        return ["depthwise_kernel" if is_keras_2_depthwise else "kernel", *bias]
    if RECURRENT.fullmatch(kind):
        return ["kernel", "recurrent_kernel", *bias]
    if kind in _NORMALIZATIONS:
        if settings.get("rms_scaling"):
            return ["gamma"]
        wanted = (("gamma", "scale"), ("beta", "center"))
        names = [name for name, setting in wanted if settings.get(setting, True)]
        if kind.endswith("BatchNormalization"):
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
    """Name the `count` weights of a built-in class, or return None if the names do not fit.

    Without settings, a bias may or may not be there.
    """
    candidates: list[LayerSettings] = [{}, {"use_bias": False}] if settings is None else [settings]
    for assumed in candidates:
        names = weight_order(kind, assumed)
        if names is not None and len(names) == count:
            return names
    return None


def names_by_shape(shapes: Sequence[Shape]) -> list[str] | None:
    """Name the numbered weights of a layer whose class is not stored, where their shapes tell."""
    sizes = [shape or () for shape in shapes]
    ranks = [len(shape) for shape in sizes]
    if not sizes or 0 in ranks:
        return None
    are_equal_vectors = set(ranks) == {1} and len(set(sizes)) == 1
    if are_equal_vectors and len(sizes) in (2, 4):
        return ["gamma", "beta", "moving_mean", "moving_variance"][: len(sizes)]
    ends_alike = len({shape[-1] for shape in sizes}) == 1
    if ends_alike and len(sizes) == 2 and ranks[0] > ranks[1]:
        return ["kernel", "bias"]
    if ends_alike and len(sizes) == 3 and ranks[:2] == [2, 2]:
        units, width = sizes[1]
        # A SimpleRNN has one gate, a GRU three and an LSTM four.
        if units and width in (units, 3 * units, 4 * units):
            return ["kernel", "recurrent_kernel", "bias"]
    # A lone weight of lower rank may as well be a table of embeddings.
    is_lone_convolution_kernel = len(sizes) == 1 and ranks[0] > 3
    return ["kernel"] if is_lone_convolution_kernel else None


def is_never_trained(kind: str, name: str) -> bool:
    """Say whether a weight of a layer of this class is state that no gradient changes."""
    # A wrapper's own weights are masks or ranges. The trained ones belong to the layer inside.
    keeps_only_state = kind in ("Normalization", "QuantizeLayer", "PruneLowMagnitude")
    if keeps_only_state or kind.startswith("QuantizeWrapper"):
        return True
    if kind == "RandomFourierFeatures":
        # This kernel_scale is learned, unlike that of a quantized layer.
        return name != "kernel_scale"
    return bool(NEVER_TRAINED.search(name))
