"""Keras's activation functions, by name."""

from typing import Any

import numpy as np

from savedmodel_explorer.inference.declaring import Function, Value
from savedmodel_explorer.inference.kernels import arithmetic, special
from savedmodel_explorer.inference.kernels.arithmetic import sigmoid, softplus
from savedmodel_explorer.model.keras.config import as_dict


def gelu(x: Value, approximate: bool = False) -> Value:
    """Weigh each element by the normal distribution's CDF, or by its tanh approximation."""
    if approximate:
        return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))
    return 0.5 * x * special.erfc(x * -0.7071067811865476)


def _hard_sigmoid(x: Value) -> Value:
    return np.clip(x + 3, 0, 6) / 6


def _sparsemax(x: Value) -> Value:
    ordered = np.sort(x, -1)[..., ::-1]
    levels = (ordered.cumsum(-1) - 1) / np.arange(1, x.shape[-1] + 1, dtype=x.dtype)
    return np.maximum(x - levels.max(-1, keepdims=True), 0)


ACTIVATIONS: dict[str, Function] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: arithmetic.leaky_relu(x, alpha=0.2),
    "elu": arithmetic.elu,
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
    "softmax_v2": arithmetic.softmax,
    "log_softmax": arithmetic.log_softmax,
    "log_softmax_v2": arithmetic.log_softmax,
    "softplus": softplus,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "squareplus": lambda x: (x + np.sqrt(x * x + 4)) / 2,
    "sparse_plus": lambda x: np.where(x < 1, np.square(np.maximum(x + 1, 0)) / 4, x),
    "sparse_sigmoid": lambda x: np.clip((x + 1) / 2, 0, 1),
    "sparsemax": _sparsemax,
    "glu": lambda x: x[..., : x.shape[-1] // 2] * sigmoid(x[..., x.shape[-1] // 2 :]),
}


def activation_named(stored: Any, is_keras_3: bool) -> Function | None:
    """Return a stock activation, or None for an author's own, even under a stock name."""
    name = stored or "linear"
    module = str(as_dict(stored).get("module"))
    if as_dict(stored).get("class_name") == "function" and module.startswith(
        ("keras.", "tensorflow.python.ops.")
    ):
        name = stored["config"]
    if name == "hard_sigmoid" and not is_keras_3:
        return lambda x: np.clip(0.2 * x + 0.5, 0, 1)
    return ACTIVATIONS.get(name) if isinstance(name, str) else None
