"""Keras's activation functions, by name."""

from typing import Any

import numpy as np

from savedmodel_explorer.inference.declaring import Function, Value
from savedmodel_explorer.inference.kernels import arithmetic, special
from savedmodel_explorer.inference.kernels.arithmetic import sigmoid, softplus
from savedmodel_explorer.model.keras.config import as_dict

_SQRT_2_OVER_PI = 0.7978845608028654
_SQRT_HALF = 0.7071067811865476
_GELU_CUBIC_FACTOR = 0.044715
_STOCK_MODULES = ("keras.", "tensorflow.python.ops.")


def gelu(x: Value, approximate: bool = False) -> Value:
    """Weigh each element by the normal distribution's CDF, or by its tanh approximation."""
    if approximate:
        return 0.5 * x * (1 + np.tanh(_SQRT_2_OVER_PI * (x + _GELU_CUBIC_FACTOR * x * x * x)))
    return 0.5 * x * special.erfc(x * -_SQRT_HALF)


def _hard_sigmoid(x: Value) -> Value:
    return np.clip(x + 3, 0, 6) / 6


def _keras_2_hard_sigmoid(x: Value) -> Value:
    return np.clip(0.2 * x + 0.5, 0, 1)


def _sparsemax(x: Value) -> Value:
    """Subtract the threshold above which a row adds up to 1, and cut off what lies below it."""
    descending = np.sort(x, -1)[..., ::-1]
    thresholds = (descending.cumsum(-1) - 1) / np.arange(1, x.shape[-1] + 1, dtype=x.dtype)
    return np.maximum(x - thresholds.max(-1, keepdims=True), 0)


def _glu(x: Value) -> Value:
    half = x.shape[-1] // 2
    return x[..., :half] * sigmoid(x[..., half:])


ACTIVATIONS: dict[str, Function] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: arithmetic.leaky_relu(x, alpha=0.2),
    "elu": arithmetic.elu,
    # With its default alpha of 1, CELU is the same function as ELU.
    "celu": arithmetic.elu,
    "selu": arithmetic.selu,
    "gelu": gelu,
    "silu": lambda x: x * sigmoid(x),
    "swish": lambda x: x * sigmoid(x),
    "mish": lambda x: x * np.tanh(softplus(x)),
    "sigmoid": sigmoid,
    "log_sigmoid": lambda x: -softplus(-x),
    "hard_sigmoid": _hard_sigmoid,
    "hard_silu": lambda x: x * _hard_sigmoid(x),
    "hard_swish": lambda x: x * _hard_sigmoid(x),
    "hard_tanh": lambda x: np.clip(x, -1, 1),
    "hard_shrink": lambda x: np.where(np.abs(x) > 0.5, x, 0),
    "soft_shrink": lambda x: x - np.clip(x, -0.5, 0.5),
    "tanh": np.tanh,
    "tanh_shrink": lambda x: x - np.tanh(x),
    "exponential": np.exp,
    "softmax": arithmetic.softmax,
    # tf.nn.softmax and tf.nn.log_softmax are stored under their internal names, with _v2.
    "softmax_v2": arithmetic.softmax,
    "log_softmax": arithmetic.log_softmax,
    "log_softmax_v2": arithmetic.log_softmax,
    "softplus": softplus,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "squareplus": lambda x: (x + np.sqrt(x * x + 4)) / 2,
    "sparse_plus": lambda x: np.where(x < 1, np.square(np.maximum(x + 1, 0)) / 4, x),
    "sparse_sigmoid": lambda x: np.clip((x + 1) / 2, 0, 1),
    "sparsemax": _sparsemax,
    "glu": _glu,
}


def activation_named(stored: Any, is_keras_3: bool) -> Function | None:
    """Return a stock activation, or None for an author's own, even under a stock name."""
    name = stored or "linear"
    # An activation is stored as its bare name, or as a dict that also gives its module.
    entry = as_dict(stored)
    is_stock = str(entry.get("module")).startswith(_STOCK_MODULES)
    if entry.get("class_name") == "function" and is_stock:
        name = stored["config"]
    if name == "hard_sigmoid" and not is_keras_3:
        return _keras_2_hard_sigmoid
    return ACTIVATIONS.get(name) if isinstance(name, str) else None
