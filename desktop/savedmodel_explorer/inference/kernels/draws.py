"""Kernels that draw random numbers, from NumPy's generator and not TensorFlow's.

The `seeds` inputs of the stateless ops are therefore taken and not used.
"""

import numpy as np

from savedmodel_explorer.inference.declaring import Value
from savedmodel_explorer.inference.kernels.table import State, ints, kernel

_TRUNCATED_AT_DEVIATIONS = 2


@kernel("RandomUniform StatelessRandomUniform StatelessRandomUniformV2")
def _uniform(shape: Value, *seeds: Value, state: State) -> Value:
    # A draw in float64 could round up to 1 when it is cast, and the range excludes 1.
    return state.random().random(ints(shape), np.float32)


@kernel("RandomStandardNormal StatelessRandomNormal StatelessRandomNormalV2")
def _normal(shape: Value, *seeds: Value, state: State) -> Value:
    return state.random().standard_normal(ints(shape))


@kernel("TruncatedNormal StatelessTruncatedNormal StatelessTruncatedNormalV2")
def _truncated_normal(shape: Value, *seeds: Value, state: State) -> Value:
    values = state.random().standard_normal(ints(shape))
    while True:
        outside = np.abs(values) > _TRUNCATED_AT_DEVIATIONS
        if not outside.any():
            return values
        values[outside] = state.random().standard_normal(int(outside.sum()))


@kernel("RandomUniformInt")
def _uniform_integers(shape: Value, low: Value, high: Value, *, state: State) -> Value:
    return state.random().integers(low, high, ints(shape))


@kernel("StatelessRandomGetKeyCounter")
def _key_and_counter(seed: Value) -> Value:
    """Return a key and a counter of zeros.

    Only the random kernels above take them, and those draw from NumPy's own generator.
    """
    return np.zeros(1, np.uint64), np.zeros(2, np.uint64)
