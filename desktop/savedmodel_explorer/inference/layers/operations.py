"""Compute a bare operation in a Keras model: Keras 3's ops, and Keras 2's TFOpLambda."""

import operator
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np

from savedmodel_explorer.inference.declaring import Function, Unsupported, Value, parameters_of
from savedmodel_explorer.inference.kernels import (
    KERNELS,
    arithmetic,
    images,
    indexing,
    products,
    shaping,
)
from savedmodel_explorer.inference.layers.activations import ACTIVATIONS, gelu
from savedmodel_explorer.inference.layers.normalization import unit_length
from savedmodel_explorer.model.keras.config import LayerConfig, as_dict
from savedmodel_explorer.schema import dtypes

_NAMESPACE = re.compile(
    r"(compat\.v[12]\.)?(math\.|nn\.|linalg\.|image\.|__operators__\.|keras\.activations\.)?"
)
"""The modules before a function's name, such as "compat.v1.nn." in "compat.v1.nn.relu"."""
ALIASES = {
    **dict.fromkeys(("x1", "a", "input", "tensor", "input_tensor", "xs", "values", "value"), "x"),
    **dict.fromkeys(("logits", "features", "t", "params", "images"), "x"),
    **dict.fromkeys(("x2", "b", "bias"), "y"),
    "perm": "axes",
    "newshape": "shape",
    "clip_value_min": "x_min",
    "clip_value_max": "x_max",
    "slice_spec": "key",
    "negative_slope": "alpha",
    "multiples": "repeats",
    "pad_width": "paddings",
    "indices_or_sections": "sections",
    "interpolation": "method",
    "subscripts": "equation",
}
"""The name that the functions here give to each argument of TensorFlow's or Keras 3's."""
_DEFAULT_DTYPES: dict[str, Any] = {"f": np.float32, "i": np.int32}
"""The types that TensorFlow gives to Python's numbers, by NumPy's letter for their kind."""


def _tensor(value: Any, like: Any = None) -> Value:
    """Make an array of a constant. A number takes the type of the tensor beside it."""
    if isinstance(value, np.ndarray):
        return value
    array = np.asarray(value)
    kind = array.dtype.kind
    if isinstance(like, np.ndarray) and like.dtype.kind in ("f", kind):
        return array.astype(like.dtype)
    return array.astype(_DEFAULT_DTYPES.get(kind, array.dtype))


def _axes(axis: Any) -> Any:
    return None if axis is None else tuple(np.ravel(axis).tolist())


def _unary(function: Function, x: Value) -> Value:
    return function(_tensor(x))


def _binary(function: Function, x: Value, y: Value) -> Value:
    return function(_tensor(x, y), _tensor(y, x))


def _reduced(function: Function, x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    result = np.asarray(function(x, _axes(axis), keepdims=keepdims))
    # NumPy widens the sum or the product of small integers, and TensorFlow does not.
    return result.astype(x.dtype) if x.dtype.kind == result.dtype.kind else result


def _mean_in_own_type(x: Value, axes: Any, keepdims: bool) -> Value:
    """Take a mean as TensorFlow does, for which that of integers is an integer."""
    return np.mean(x, axes, keepdims=keepdims).astype(x.dtype)


def _item(x: Value, key: Any) -> Value:
    """Compute x[key], where the key's slices and ellipses are stored as dicts."""

    def as_index(part: Any) -> Any:
        if as_dict(part).get("class_name") == "__ellipsis__":
            return ...
        if isinstance(part, dict):
            # Keras 3 puts a slice's ends under "config", and Keras 2 stores them bare.
            ends = as_dict(part.get("config")) or part
            return slice(ends["start"], ends["stop"], ends["step"])
        if np.ndim(part):
            raise Unsupported("an array as an index")
        return None if part is None else operator.index(part)

    if isinstance(key, list):
        return x[tuple(as_index(part) for part in key)]
    return x[as_index(key)]


def _matmul(x: Value, y: Value, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    x, y = _tensor(x, y), _tensor(y, x)
    return products.matmul(
        x.swapaxes(-1, -2) if transpose_a else x, y.swapaxes(-1, -2) if transpose_b else y
    )


def _pad(
    x: Value,
    paddings: Any,
    mode: Literal[
        "CONSTANT", "REFLECT", "SYMMETRIC", "constant", "reflect", "symmetric"
    ] = "constant",
    constant_values: Any = 0,
) -> Value:
    widths = np.broadcast_to(paddings, (x.ndim, 2))
    if mode.lower() == "constant":
        return shaping.pad(x, widths, constant_values)
    return KERNELS["MirrorPad"](x, widths, mode=mode.upper())


def _split(x: Value, num_or_size_splits: Any = None, axis: int = 0, sections: Any = None) -> Value:
    """Split along an axis. TensorFlow gives the parts' sizes, and Keras 3 the indices to cut at."""
    if np.ndim(num_or_size_splits):
        return list(shaping.split_by_sizes(x, np.asarray(num_or_size_splits), axis))
    return np.split(x, num_or_size_splits or sections, axis)


def _resize(
    x: Value,
    size: Any,
    method: images.Method = "bilinear",
    antialias: bool = False,
    data_format: Literal["channels_last"] = "channels_last",
    fill_mode: Any = None,
    fill_value: Any = None,
) -> Value:
    """Resize images. Keras 3 always stores the fill, but uses it only to pad, which is refused."""
    return images.resize(x, size, method, antialias)


def _logsumexp(x: Value, axis: Any, keepdims: bool) -> Value:
    largest = x.max(axis, keepdims=True)
    # Subtracting an infinity from itself would give NaN.
    shift = np.where(np.isfinite(largest), largest, 0)
    result = shift + np.log(np.exp(x - shift).sum(axis, keepdims=True))
    return result if keepdims else result.squeeze(axis)


_UNARY = """Abs Neg Sign Square Sqrt Rsqrt Reciprocal Exp Expm1 Log Log1p Sin Cos Tan Sinh Cosh
    Tanh Asin Acos Atan Floor Ceil Round Erf Erfc IsNan IsInf IsFinite LogicalNot ZerosLike OnesLike
    Identity StopGradient"""
_BINARY = """Add Pow Maximum Minimum Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr
    FloorDiv FloorMod SquaredDifference Atan2"""
_OTHER_NAMES = {
    "absolute": "abs", "negative": "neg", "arcsin": "asin", "arccos": "acos", "arctan": "atan",
    "arctan2": "atan2", "power": "pow", "floordivide": "floordiv", "mod": "floormod",
    "biasadd": "add", "truediv": "divide", "truedivide": "divide", "eq": "equal", "ne": "notequal",
    "concatenate": "concat", "clipbyvalue": "clip", "amax": "max", "amin": "min",
    "variance": "var", "reverse": "flip", "converttotensor": "identity", "copy": "identity",
}  # fmt: skip
"""The key in `_OPERATIONS` for each other name of an operation."""
_REDUCTIONS: dict[str, Function] = {
    "sum": np.sum, "mean": np.mean, "max": np.max, "min": np.min, "prod": np.prod, "std": np.std,
    "var": np.var, "all": np.all, "any": np.any, "logsumexp": _logsumexp,
}  # fmt: skip
_OPERATIONS: dict[str, Function] = {
    **{name.replace("_", ""): partial(_unary, function) for name, function in ACTIVATIONS.items()},
    **{kind.lower(): partial(_unary, KERNELS[kind]) for kind in _UNARY.split()},
    **{kind.lower(): partial(_binary, KERNELS[kind]) for kind in _BINARY.split()},
    **{name: partial(_reduced, function) for name, function in _REDUCTIONS.items()},
    "subtract": partial(_binary, np.subtract),
    "multiply": partial(_binary, np.multiply),
    "divide": partial(_binary, np.divide),
    "dividenonan": partial(_binary, KERNELS["DivNoNan"]),
    "equal": partial(_binary, np.equal),
    "notequal": partial(_binary, np.not_equal),
    "getitem": _item,
    "matmul": _matmul,
    "pad": _pad,
    "split": _split,
    "resize": _resize,
    # An activation with options is listed again, since its entry above takes only x.
    "gelu": gelu,
    "elu": arithmetic.elu,
    "leakyrelu": lambda x, alpha=0.2: arithmetic.leaky_relu(x, alpha=alpha),
    "softmax": lambda x, axis=-1: arithmetic.softmax(x, _axes(axis)),
    "logsoftmax": lambda x, axis=-1: arithmetic.log_softmax(x, _axes(axis)),
    "l2normalize": lambda x, axis=None, epsilon=1e-12: unit_length(x, axis, epsilon),
    "cast": lambda x, dtype: x.astype(dtypes.numpy_dtype(dtype)),
    "clip": lambda x, x_min, x_max: np.clip(x, _tensor(x_min, x), _tensor(x_max, x)),
    "where": lambda condition, x, y: np.where(condition, _tensor(x, y), _tensor(y, x)),
    "addn": lambda inputs: KERNELS["AddN"](*inputs),
    "concat": lambda x, axis=0: np.concatenate([_tensor(part, x[0]) for part in x], axis),
    "stack": lambda x, axis=0: np.stack([_tensor(part) for part in x], axis),
    "unstack": lambda x, num=None, axis=0: list(np.moveaxis(x, axis, 0)),
    "reshape": shaping.reshape,
    "broadcastto": lambda x, shape: np.broadcast_to(x, [int(size) for size in shape]),
    "transpose": lambda x, axes=None: x.transpose(axes),
    "swapaxes": lambda x, axis1, axis2: x.swapaxes(axis1, axis2),
    "moveaxis": lambda x, source, destination: np.moveaxis(x, source, destination),
    "expanddims": lambda x, axis: np.expand_dims(x, _axes(axis)),
    "squeeze": lambda x, axis=None: x.squeeze(_axes(axis)),
    "flip": lambda x, axis=None: np.flip(x, _axes(axis)),
    "roll": lambda x, shift, axis=None: np.roll(x, shift, axis),
    "tile": lambda x, repeats: np.tile(x, [int(count) for count in repeats]),
    "repeat": lambda x, repeats, axis=None: np.repeat(x, repeats, axis),
    "cumsum": lambda x, axis: np.cumsum(x, axis, x.dtype),
    "shape": lambda x, out_type="int32": np.array(x.shape, dtypes.numpy_dtype(out_type)),
    "range": lambda start, limit, delta=1: np.arange(
        start, limit, delta, dtype=_tensor(start).dtype
    ),
    "argmax": lambda x, axis, output_type="int64": np.argmax(x, axis).astype(output_type),
    "argmin": lambda x, axis, output_type="int64": np.argmin(x, axis).astype(output_type),
    "take": lambda x, indices, axis=None: np.take(x, _tensor(indices), axis),
    "gather": lambda x, indices, axis=None, batch_dims=0: indexing.gather(
        _tensor(x), _tensor(indices), batch_dims if axis is None else axis, batch_dims=batch_dims
    ),
    "einsum": lambda *operands, equation: products.einsum(*operands, equation=equation),
    "depthtospace": lambda x, block_size: shaping.depth_to_space(
        x, block_size=block_size, data_format="NHWC"
    ),
    "spacetodepth": lambda x, block_size: shaping.space_to_depth(
        x, block_size=block_size, data_format="NHWC"
    ),
}
"""Each operation's function, by its name in lower case and without underscores."""
_DIFFERENT_IN_KERAS_2 = ("hardsigmoid",)
"""The operations that compute something else in Keras 2 than their functions here do."""
_NEUTRAL = {
    "data_format": ("NHWC", "channels_last"),
    "beta": (1.0,),
    "alpha": (0.0,),  # This is the slope of a relu below zero.
    "threshold": (0.0,),
}
"""An operation that lacks such an argument accepts these values for it, and None or False."""


def operation_name(config: LayerConfig) -> str:
    """Return what an op layer calls: its stored function, or else its class."""
    return str(config.settings.get("function") or config.class_name)


def operation_of(config: LayerConfig) -> Function | None:
    """Return the function that computes an op layer, or None if there is none."""
    name = operation_name(config)
    bare_name = _NAMESPACE.sub("", name, count=1).removeprefix("reduce_")
    key = bare_name.replace("_", "").lower()
    key = _OTHER_NAMES.get(key, key)
    # Keras 2 wraps an op in a layer that names its function. Keras 3 has a class for each op.
    is_keras_2 = "function" in config.settings
    if is_keras_2 and key in _DIFFERENT_IN_KERAS_2:
        return None
    # Keras 3 gives indices as int32, where TensorFlow's default is int64.
    if key in ("argmax", "argmin") and not is_keras_2:
        return partial(_OPERATIONS[key], output_type="int32")
    if key == "mean" and is_keras_2:
        return partial(_reduced, _mean_in_own_type)
    return _OPERATIONS.get(key)


def _is_neutral(name: str, value: Any) -> bool:
    """Say whether an argument has a value with which it changes nothing."""
    if value is False:
        return True
    return isinstance(value, str | float) and value in _NEUTRAL.get(name, ())


def operation_options(
    config: LayerConfig, function: Function, given: dict[str, Any]
) -> Iterator[tuple[str, Any]]:
    """Yield the layer's settings and the call's keywords, under the function's names for them.

    Those that describe the layer, or that change nothing, are left out.
    """
    known = parameters_of(function)
    for stored_name, value in (config.settings | given).items():
        name = stored_name if stored_name in known else ALIASES.get(stored_name, stored_name)
        # In Keras 2 the stored dtype is the layer's own, and a cast's comes with the call.
        is_layer_dtype = name == "dtype" and "function" in config.settings and name not in given
        is_about_layer = name in ("name", "trainable", "function") or is_layer_dtype
        is_needless = name not in known and _is_neutral(name, value)
        if value is not None and not is_about_layer and not is_needless:
            yield name, value
