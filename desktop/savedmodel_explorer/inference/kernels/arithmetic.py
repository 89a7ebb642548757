"""Kernels that work element by element, or reduce along axes."""

import math
from functools import partial, reduce
from typing import Any, Literal

import numpy as np

from savedmodel_explorer.inference.declaring import Function, Value, require
from savedmodel_explorer.inference.kernels import special
from savedmodel_explorer.inference.kernels.table import KERNELS, ints, kernel

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_LONGEST_FLOAT32_SUM = 2048
"""Longer sums are taken in float64. A higher limit would be faster, and less exact."""


def sigmoid(x: Value) -> Value:
    """Return 1 / (1 + exp(-x)) for each element."""
    return 1 / (1 + np.exp(-x))


def softplus(x: Value) -> Value:
    """Return log(1 + exp(x)) for each element, without overflow."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def elu(x: Value, alpha: float = 1.0) -> Value:
    """Keep positive elements, and turn the others into alpha * (exp(x) - 1)."""
    return np.where(x > 0, x, alpha * np.expm1(x))


def selu(x: Value) -> Value:
    """Apply an ELU with the fixed alpha and scale that make it self-normalizing."""
    return _SELU_SCALE * elu(x, _SELU_ALPHA)


def softmax(x: Value, axis: Any = -1) -> Value:
    """Turn scores into shares that add up to 1 along an axis, or several."""
    # Without `initial`, NumPy refuses the maximum of an empty axis.
    powers = x - x.max(axis, keepdims=True, initial=-np.inf)
    np.exp(powers, out=powers)
    powers /= powers.sum(axis, keepdims=True)
    return powers


def log_softmax(x: Value, axis: Any = -1) -> Value:
    """Return the logarithm of the softmax, without taking that of a tiny share."""
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _nonzero_divisor(y: Value) -> Value:
    """Return `y`, but refuse an integer zero, for which NumPy would only warn."""
    require(y.dtype.kind not in "iu" or y.all(), "integer division by zero")
    return y


def _floor_divide(x: Value, y: Value) -> Value:
    if x.dtype.kind in "iu":
        return x // _nonzero_divisor(y)
    # TensorFlow floors the rounded quotient, so 1 by 0.1 gives 10, where `//` gives 9.
    return np.floor(x / y)


def _truncated_division(x: Value, y: Value) -> Value:
    if x.dtype.kind not in "iu":
        return np.trunc(x / y)
    remainder = np.fmod(x, _nonzero_divisor(y))
    return (x - remainder) // y


def _power(x: Value, y: Value) -> Value:
    # NumPy's general power is many times slower than a product, and GELU cubes every value.
    return x * x * x if y.ndim == 0 and y == 3 else np.power(x, y)


def _squared_difference(x: Value, y: Value) -> Value:
    difference = x - y
    # For complex numbers, TensorFlow gives the squared magnitude.
    return difference * difference.conj()


def _complex(real: Value, imaginary: Value) -> Value:
    # Multiplying an infinite part by 1j would put NaN into the other part.
    # The engine narrows the result to the op's type.
    result = np.empty(np.broadcast_shapes(real.shape, imaginary.shape), np.complex128)
    result.real, result.imag = real, imaginary
    return result


def _call_by_position(function: Function, *inputs: Value) -> Value:
    """Call a function through a signature that hides its keywords, which are no attributes."""
    return function(*inputs)


_WITHOUT_ATTRIBUTES: dict[str, Function] = {
    "Abs ComplexAbs": np.abs, "Neg": np.negative, "Sign": np.sign, "Square": np.square,
    "Sqrt": np.sqrt, "Exp": np.exp, "Expm1": np.expm1, "Log": np.log, "Log1p": np.log1p,
    "Sin": np.sin, "Cos": np.cos, "Tan": np.tan, "Asin": np.arcsin, "Acos": np.arccos,
    "Atan": np.arctan, "Sinh": np.sinh, "Cosh": np.cosh, "Tanh": np.tanh, "Asinh": np.arcsinh,
    "Acosh": np.arccosh, "Atanh": np.arctanh, "Floor": np.floor, "Ceil": np.ceil,
    "Round Rint": np.rint, "IsNan": np.isnan, "IsInf": np.isinf, "IsFinite": np.isfinite,
    "Real": np.real, "Imag": np.imag, "Angle": np.angle, "Conj": np.conj,
    "Erf": special.erf, "Erfc": special.erfc, "Lgamma": special.lgamma,
    "Sigmoid": sigmoid, "Softplus": softplus, "Elu": elu, "Selu": selu,
    "Softmax": softmax, "LogSoftmax": log_softmax,
    "Add AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "RealDiv": np.divide,
    "Pow": _power, "Maximum": np.maximum, "Minimum": np.minimum, "Atan2": np.arctan2,
    "Less": np.less, "LessEqual": np.less_equal, "Greater": np.greater,
    "GreaterEqual": np.greater_equal, "LogicalAnd": np.logical_and, "LogicalOr": np.logical_or,
    "LogicalNot": np.logical_not, "BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor, "Invert": np.invert, "SelectV2": np.where,
    "ClipByValue": np.clip, "TruncateDiv": _truncated_division,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Reciprocal Inv": lambda x: 1 / x,
    "Relu": lambda x: np.maximum(x, 0),
    "Relu6": lambda x: np.clip(x, 0, 6),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Div": lambda x, y: _truncated_division(x, y) if x.dtype.kind in "iu" else x / y,
    "FloorDiv": _floor_divide,
    "FloorMod": lambda x, y: np.mod(x, _nonzero_divisor(y)),
    "Mod TruncateMod": lambda x, y: np.fmod(x, _nonzero_divisor(y)),
    "DivNoNan": lambda x, y: np.where(y == 0, 0, x / y),
    "MulNoNan": lambda x, y: np.where(y == 0, 0, x * y),
    "Xdivy": lambda x, y: np.where(x == 0, 0, x / y),
    "Xlogy": lambda x, y: np.where(x == 0, 0, x * np.log(y)),
    "Xlog1py": lambda x, y: np.where(x == 0, 0, x * np.log1p(y)),
    "SquaredDifference": _squared_difference, "Complex": _complex,
    # TensorFlow clamps a shift to the width of the type, and NumPy does not.
    "LeftShift": lambda x, y: x << np.clip(y, 0, 8 * x.itemsize - 1),
    "RightShift": lambda x, y: x >> np.clip(y, 0, 8 * x.itemsize - 1),
    "AddN AccumulateNV2": lambda *terms: reduce(np.add, terms),
    "L2Loss": lambda x: np.square(x).sum() / 2,
    "MatrixInverse": np.linalg.inv, "MatrixDeterminant": np.linalg.det,
    "Cholesky": np.linalg.cholesky, "Cross": np.cross,
}  # fmt: skip
for _kinds, _function in _WITHOUT_ATTRIBUTES.items():
    kernel(_kinds)(partial(_call_by_position, _function))


def _compare(function: Function, x: Value, y: Value, *, incompatible_shape_error: bool) -> Value:
    try:
        return function(x, y)
    except ValueError:
        if incompatible_shape_error:
            raise
        # Tensors whose shapes do not broadcast count as unequal.
        return function is np.not_equal


KERNELS["Equal"] = partial(_compare, np.equal)
KERNELS["NotEqual"] = partial(_compare, np.not_equal)


@kernel("LeakyRelu")
def leaky_relu(x: Value, *, alpha: float) -> Value:
    # The maximum is faster than np.where, and gives the same for the usual slopes.
    return np.maximum(x, x * alpha) if 0 < alpha <= 1 else np.where(x > 0, x, x * alpha)


@kernel("Select")
def select(condition: Value, x: Value, y: Value) -> Value:
    """Pick from `x` or `y` by a condition. A vector of conditions picks whole rows."""
    require(x.shape == y.shape, "its two choices differ in shape")
    missing_axes = (1,) * (x.ndim - condition.ndim)
    return np.where(condition.reshape(condition.shape + missing_axes), x, y)


@kernel("Cast")
def cast(x: Value, *, DstT: str) -> Value:
    """Prepare a cast. The engine does the conversion, as it does for the result of every op."""
    is_text = x.dtype == object
    wants_text = DstT == "string"
    require(is_text == wants_text, "no kernel casts to or from a string")
    # NumPy would warn if the conversion itself dropped the imaginary part.
    return x.real if x.dtype.kind == "c" and "complex" not in DstT else x


@kernel("BiasAdd BiasAddV1")
def bias_add(x: Value, bias: Value, *, data_format: Literal["NHWC", "NCHW"] = "NHWC") -> Value:
    axis = 1 if data_format == "NCHW" else x.ndim - 1
    require(bias.shape == (x.shape[axis],), f"its bias has {bias.size} values for {x.shape[axis]}")
    later_axes = (1,) * (x.ndim - 1 - axis)
    return x + bias.reshape(-1, *later_axes)


@kernel("CheckNumerics CheckNumericsV2")
def check_numerics(x: Value, *, message: str) -> Value:
    require(np.isfinite(x).all(), f"it was given NaN or Inf ({message})")
    return x


def _reduction(function: Function, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    require(all(-x.ndim <= axis < x.ndim for axis in ints(axes)), "an axis is out of range")
    distinct_axes = {axis % x.ndim for axis in ints(axes)}
    return function(x, tuple(distinct_axes), keepdims=keep_dims)


def _lowest(x: Value) -> Any:
    """Return the lowest value that an array's type holds."""
    return np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf


def _highest(x: Value) -> Any:
    """Return the highest value that an array's type holds."""
    return np.iinfo(x.dtype).max if x.dtype.kind in "iu" else np.inf


def _sum(x: Value, axes: tuple[int, ...], keepdims: bool) -> Value:
    """Add up along some axes, in float64 where float32 would lose too much.

    NumPy adds pairwise only along the last axis, so a long sum along another needs more bits.
    """
    added_in_turn = math.prod(x.shape[axis] for axis in axes if axis < x.ndim - 1)
    is_long = x.dtype == np.float32 and added_in_turn > _LONGEST_FLOAT32_SUM
    return x.sum(axes, np.float64 if is_long else None, keepdims=keepdims)


def mean(x: Value, axes: tuple[int, ...], keepdims: bool = False) -> Value:
    """Average along some axes. The mean of integers is truncated, as in TensorFlow."""
    axes = tuple(axis % x.ndim for axis in axes)
    total = _sum(x, axes, keepdims)
    count = math.prod(x.shape[axis] for axis in axes)
    if x.dtype.kind in "iu":
        # The mean of no integers is 0 in TensorFlow, and not a division by zero.
        return _truncated_division(np.asarray(total), np.array(max(count, 1), total.dtype))
    return (total / count).astype(x.dtype)


_REDUCTIONS: dict[str, Function] = {
    "Sum": _sum,
    "Mean": mean,
    "Prod": np.prod,
    "All": np.all,
    "Any": np.any,
    "Max": lambda x, axes, keepdims: x.max(axes, keepdims=keepdims, initial=_lowest(x)),
    "Min": lambda x, axes, keepdims: x.min(axes, keepdims=keepdims, initial=_highest(x)),
    "EuclideanNorm": lambda x, axes, keepdims: np.sqrt(_sum(np.abs(x) ** 2, axes, keepdims)),
}
KERNELS.update({kind: partial(_reduction, function) for kind, function in _REDUCTIONS.items()})


@kernel("ArgMax")
def arg_max(x: Value, axis: Value) -> Value:
    """Find the index of the largest value.

    TensorFlow passes over a NaN, where NumPy would choose it.
    """
    if x.dtype.kind == "f":
        x = np.where(np.isnan(x), -np.inf, x)
    return np.argmax(x, axis.item())


@kernel("ArgMin")
def arg_min(x: Value, axis: Value) -> Value:
    if x.dtype.kind == "f":
        x = np.where(np.isnan(x), np.inf, x)
    return np.argmin(x, axis.item())


def _accumulate(
    function: np.ufunc, x: Value, axis: Value, *, exclusive: bool, reverse: bool
) -> Value:
    direction = -1 if reverse else 1
    rows = np.moveaxis(x, axis.item(), 0)[::direction]
    totals = function.accumulate(rows, 0)
    if exclusive:
        totals = np.concatenate([np.full_like(totals[:1], function.identity), totals[:-1]])
    return np.moveaxis(totals[::direction], 0, axis.item())


KERNELS["Cumsum"] = partial(_accumulate, np.add)
KERNELS["Cumprod"] = partial(_accumulate, np.multiply)


def fake_quantized(
    x: Value, low: Value, high: Value, *, num_bits: int, narrow_range: bool
) -> Value:
    """Round to a grid, which is first nudged so that zero lies on it."""
    first = 1 if narrow_range else 0
    last = 2**num_bits - 1
    low, high = np.asarray(low, np.float32), np.asarray(high, np.float32)
    step = (high - low) / (last - first)
    # TensorFlow too divides afresh, because 1 / step would lose precision.
    per_step = (last - first) / (high - low)
    zero = np.clip(np.floor(first - low / step + 0.5), first, last)
    start, end = (first - zero) * step, (last - zero) * step
    rounded = np.floor((np.clip(x, start, end) - start) * per_step + 0.5) * step + start
    # For a range from 0 to 0, TensorFlow gives zeros where the arithmetic above gives NaN.
    return np.where((low == 0) & (high == 0), 0, rounded)


kernel("FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel")(fake_quantized)


@kernel("FakeQuantWithMinMaxArgs")
def _fake_quantized_by_attributes(
    x: Value, *, min: float, max: float, num_bits: int, narrow_range: bool
) -> Value:
    return fake_quantized(x, min, max, num_bits=num_bits, narrow_range=narrow_range)


@kernel("SoftmaxCrossEntropyWithLogits")
def _cross_entropy(logits: Value, labels: Value) -> Value:
    loss = -(labels * log_softmax(logits)).sum(-1)
    gradient = softmax(logits) - labels
    return loss, gradient


@kernel("SparseSoftmaxCrossEntropyWithLogits")
def _sparse_cross_entropy(logits: Value, labels: Value) -> Value:
    require(((labels >= 0) & (labels < logits.shape[1])).all(), "a label is out of range")
    one_hot_labels = labels[:, None] == np.arange(logits.shape[1])
    return _cross_entropy(logits, one_hot_labels)
