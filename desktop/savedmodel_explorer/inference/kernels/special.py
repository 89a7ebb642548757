"""Compute the functions that NumPy lacks."""

import math
from collections.abc import Callable

import numpy as np

from savedmodel_explorer.inference.declaring import Value

_PIECE = 2**15
"""The number of values that, with their temporaries, stay in the processor's cache."""
_ERFC_FIT = (
    0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807,
    -0.18628806, 0.09678418, 0.37409196, 1.00002368,
)  # fmt: skip
"""The coefficients of a Chebyshev fit of erfc, highest power first, without the constant term.

The fit is off by less than 1.2e-7 of the true value, even far in the tail.
"""
_ERFC_FIT_CONSTANT = -1.26551223
_ERF_SERIES = tuple(
    (-1) ** n * 2 / math.sqrt(math.pi) / (math.factorial(n) * (2 * n + 1)) for n in (4, 3, 2, 1, 0)
)
"""The Taylor series of erf(x) / x as a polynomial in x², highest power first."""
_SERIES_BELOW = 0.125


def exactly(function: Callable[[float], float], x: Value) -> Value:
    """Apply a function of Python floats to each element, which is exact but slow."""
    return np.vectorize(function, otypes=[x.dtype])(x)


def _in_pieces(function: Callable[[Value], Value], x: Value) -> Value:
    flat = np.ravel(x)
    result = np.empty(x.size, x.dtype)
    for start in range(0, x.size, _PIECE):
        result[start : start + _PIECE] = function(flat[start : start + _PIECE])
    return result.reshape(x.shape)


def _tail(x: Value) -> Value:
    """Return erfc(|x|) as t * exp(fit(t) - x²), with the fit evaluated by Horner's rule."""
    t = 2 / (2 + np.abs(x))
    total = t * _ERFC_FIT[0]
    for coefficient in _ERFC_FIT[1:]:
        total += coefficient
        total *= t
    total += _ERFC_FIT_CONSTANT
    total -= x * x
    np.exp(total, out=total)
    total *= t
    return total


def _erfc(x: Value) -> Value:
    tail = _tail(x)
    # This is 2 - tail below zero, without the branch, which costs more than the arithmetic.
    return tail + (x < 0) * (2 - 2 * tail)


def _erf(x: Value) -> Value:
    result = np.copysign(1 - _tail(x), x)
    # Near zero the subtraction loses its digits, and the series needs few terms.
    near = np.flatnonzero(np.abs(x) < _SERIES_BELOW)
    small = x[near]
    result[near] = small * np.polyval(np.array(_ERF_SERIES, x.dtype), small * small)
    return result


def erf(x: Value) -> Value:
    """Compute the error function, by a fast fit for float32 and exactly for other types."""
    return _in_pieces(_erf, x) if x.dtype == np.float32 else exactly(math.erf, x)


def erfc(x: Value) -> Value:
    """Compute 1 - erf(x), by a fast fit for float32 and exactly for other types."""
    return _in_pieces(_erfc, x) if x.dtype == np.float32 else exactly(math.erfc, x)


def lgamma(x: Value) -> Value:
    """Compute log|Gamma(x)|, which is infinite at zero and at the negative integers."""

    def of_number(number: float) -> float:
        is_pole = number <= 0 and number % 1 == 0
        return math.inf if is_pole else math.lgamma(number)

    return exactly(of_number, x)
