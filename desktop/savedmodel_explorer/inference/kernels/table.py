"""Register kernels. A kernel takes an op's inputs by position, and its attributes by keyword.

The engine casts each result to the type that the op declares, and computes half-width floats
in float32. A kernel that has the keyword `state` is given the state of the run, and one that
has `resource` is given the name of its op's variable or table.
A keyword that a kernel never reads is there to accept that attribute, which could otherwise be
refused. Where its type is a Literal, only the listed values are accepted.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from savedmodel_explorer.inference.declaring import Function, Value

F = TypeVar("F", bound=Function)
KERNELS: dict[str, Function] = {}


def kernel(kinds: str) -> Callable[[F], F]:
    """Register a function for some kinds of op, which have spaces between them."""

    def register(function: F) -> F:
        KERNELS.update(dict.fromkeys(kinds.split(), function))
        return function

    return register


@dataclass
class State:
    """What lasts from one op to the next, for one call of a model."""

    assets: dict[bytes, Path] = field(default_factory=dict)
    """Each asset's path, by the key that the graph is fed instead. No other path can be read."""
    resources: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    """Remarks for the user. The dict serves as an ordered set."""
    is_random: bool = False
    _generator: np.random.Generator | None = field(default=None, init=False)

    def random(self) -> np.random.Generator:
        """Return the call's seeded generator, and note that the answer is random."""
        self.is_random = True
        self.notes["It draws random numbers, so TensorFlow's answer may differ."] = None
        if self._generator is None:
            self._generator = np.random.default_rng(0)
        return self._generator


def ints(values: Value) -> list[int]:
    """Flatten an array, or a lone number, into a list of Python integers."""
    return [int(value) for value in np.ravel(values)]


def each_text(function: Callable[[Any], Any], texts: Value) -> Value:
    """Apply a function to each element, and keep the shape."""
    results = np.empty(np.shape(texts), object)
    results.reshape(-1)[:] = [function(text) for text in np.ravel(texts).tolist()]
    return results


def zeros(shape: Any, like: Value) -> Value:
    """Make zeros of an array's type. The zero of a string is the empty one."""
    return np.full(shape, b"" if like.dtype == object else 0, like.dtype)
