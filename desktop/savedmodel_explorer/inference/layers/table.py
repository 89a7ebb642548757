"""Register layer functions. Each takes a Run, the call's tensors, and its settings by keyword.

A keyword that a function never reads is there to accept that setting, which could otherwise be
refused. Where its type is a Literal, only the listed values are accepted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from savedmodel_explorer.inference.declaring import Function, Unsupported, Value
from savedmodel_explorer.model.network.layer import Layer, Weight
from savedmodel_explorer.model.vocabularies.vocabulary import Tokens

F = TypeVar("F", bound=Function)
DataFormat = Literal["channels_last", "channels_first", None]
EPSILON = 1e-7
"""Keras's default epsilon, which keeps a divisor away from zero."""
_EXACT_GROUPS_FROM = (3, 15)
"""From this release of Keras on, GroupNormalization rounds neither its input nor its weights."""


class LayerKernel(NamedTuple):
    """The function that computes a layer class, and whether its input's mask passes through."""

    function: Function
    keeps_mask: bool


LAYERS: dict[str, LayerKernel] = {}


def layer(classes: str, *, keeps_mask: bool = False) -> Callable[[F], F]:
    """Register a function for some classes. Each `#` in a name stands for 1, 2 and 3."""

    def register(function: F) -> F:
        names = (name.replace("#", rank) for name in classes.split() for rank in "123")
        LAYERS.update(dict.fromkeys(names, LayerKernel(function, keeps_mask)))
        return function

    return register


def rounds_input(kind: str, release: tuple[int, int]) -> bool:
    """Say whether a release of Keras rounds the input of a class of layer to the layer's type."""
    if kind == "GroupNormalization":
        return release < _EXACT_GROUPS_FROM
    if kind == "LayerNormalization":
        return release < (3, 0)
    # Keras turns autocast off for embeddings, whose ids may arrive as floats.
    return kind not in ("Embedding", "ReversibleEmbedding")


def _rounds_weights(kind: str, release: tuple[int, int]) -> bool:
    """Say whether mixed precision rounds the weights of a class of layer to the layer's type."""
    if kind == "GroupNormalization":
        return release < _EXACT_GROUPS_FROM
    return kind not in ("BatchNormalization", "SyncBatchNormalization", "LayerNormalization")


class Engine(Protocol):
    """What a layer's function may ask of the engine that runs it."""

    release: tuple[int, int]
    """The release of Keras that wrote the file."""

    def read(self, weight: Weight) -> Value: ...
    def tokens(self, layer: Layer) -> Tokens: ...
    def note(self, text: str) -> None: ...
    def mask_of(self, x: Value) -> Value: ...
    def set_mask(self, x: Value, mask: Value) -> None: ...
    def call(self, layer: Layer, arguments: list[Any], options: dict[str, Any]) -> Value: ...


@dataclass
class Run:
    """One call of a layer, which gives its function the weights and the masks of its inputs."""

    engine: Engine
    layer: Layer
    masks: list[Value]
    """A mask, or None, for each tensor of the first argument."""
    dtype: Any
    """The float type that the layer is configured to compute in, or else float32."""
    is_mask_given: bool
    """Whether the call passes a mask by name, and not only with its tensor."""
    output_mask: Value = None
    """The mask of the first output, which a function without `keeps_mask` may set."""

    @property
    def kind(self) -> str:
        """Name the layer's class, as its configuration gives it."""
        return self.layer.config.kind if self.layer.config else ""

    @property
    def is_keras_3(self) -> bool:
        return self.engine.release >= (3, 0)

    @property
    def mask(self) -> Value:
        """Return the mask of the first input, or None."""
        return self.masks[0] if self.masks else None

    def weights(self, ending: str = "") -> list[Value]:
        """List the weights whose paths end with these whole parts, or by default all of them."""
        return [
            self.as_weight(self.engine.read(weight))
            for weight in self.layer.weights
            if not ending or f"/{weight.name}".endswith(f"/{ending}")
        ]

    def as_weight(self, x: Value) -> Value:
        """Round values as mixed precision does a weight. Half-width floats come back as float32."""
        is_mixed = self.dtype.itemsize == 2 and x.dtype == np.float32
        if is_mixed and _rounds_weights(self.kind, self.engine.release):
            x = x.astype(self.dtype)
        return x.astype(np.float32) if x.dtype.name.endswith("float16") else x

    def weight(self, *names: str) -> Value:
        """Return the first weight that has one of these names.

        Releases of Keras name some weights differently: a kernel is "W" in Keras 1.
        """
        for name in names:
            if values := self.weights(name):
                return values[0]
        raise Unsupported(f"no weight that is known to be its {names[0]}")

    def floats(self, x: Value) -> Value:
        """Return floats as they are, and convert any other type to float32."""
        return x if x.dtype.kind == "f" else x.astype(np.float32)


def per_axis(value: Any, rank: int) -> list[Any]:
    """Return a setting as a list, with a lone value repeated `rank` times."""
    return list(value) if isinstance(value, list | tuple) else [value] * rank
