"""Hold a network as plain data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.refs import OpRef
from savedmodel_explorer.model.shapes import UNKNOWN, Size, TensorType


class Origin(StrEnum):
    """Where the knowledge of a network's layers comes from."""

    CONFIG = "keras_config"
    OBJECTS = "object_graph"
    SCOPES = "name_scopes"
    WEIGHTS = "weight_names"


@dataclass(eq=False, slots=True)
class Weight:
    """One parameter of a model: its readable name, its key, its object and its type."""

    name: str
    key: str | None
    """The key of the stored value, or None if the file stores no value for it."""
    node: int
    """The id of its object, or that of its layer or model if it has none."""
    dtype: str
    shape: Shape
    elements: int
    trainable: bool | None = None
    """Whether training changes it, or None if the file does not tell."""


class Feed(NamedTuple):
    """A tensor that comes from a layer beside this one, or from an input of the model."""

    source: str
    """The name of that layer or input."""
    output: int = 0
    """The index among the outputs of the source's call."""
    call: int = 0
    """The index among the calls of the source, since a shared layer has several."""
    type: TensorType = UNKNOWN


class Tally(NamedTuple):
    """The counts of what a layer holds, with all the layers inside it."""

    weights: int
    parameters: int
    trainable: int | None
    """The number of trainable parameters, or None if that is unknown."""
    is_counted: bool
    layers: int
    has_guess: bool
    """Whether the class of any layer inside is guessed. The layer's own class does not count."""


@dataclass(eq=False, slots=True)
class Layer:
    """One node of the network's tree, with its weights, wiring, cost and inner layers."""

    name: str
    class_name: str = ""
    is_guessed: bool = False
    """The class was told from ops or weights, since the file does not name it."""
    is_op: bool = False
    """True for a bare operation, such as `x + y`."""
    settings: dict[str, Any] = field(default_factory=dict)
    own_weights: list[Weight] = field(default_factory=list)
    needed_weights: dict[str, Shape] | None = None
    """The weights that the configuration calls for, where that is known."""
    is_uncounted: bool = False
    """The file has no weights, and the configuration does not tell all of this layer's."""
    layers: "list[Layer]" = field(default_factory=list)
    calls: list[list[Feed]] = field(default_factory=list)
    """For each call of the layer, the tensors that it is given."""
    outputs: list[TensorType] | None = None
    """The types that the last call gives."""
    results: dict[str, Feed] = field(default_factory=dict)
    """For each output of a model, the layer inside that it comes from."""
    inlets: dict[str, list[str]] = field(default_factory=dict)
    """For each name by which the layers inside read from outside, the sources that it stands for.

    Those are layers beside this one, or inputs of the model.
    """
    multiply_adds: Size = None
    """The cost of one example over every call, including the layers inside."""
    default_multiply_adds: Size = None
    """The same cost for the network's default inputs, if it has any."""
    config: LayerConfig | None = None
    node: int | None = None
    """The id of its object in the document's object graph, if it has one."""
    steps: list[Step] = field(default_factory=list)
    """The steps of the first call, where the layer was found in a flow."""
    tensors: list[Tensor] = field(default_factory=list)
    """The tensors of that flow that are the outputs of the last call."""
    _tally: Tally | None = field(default=None, init=False, repr=False)

    @property
    def ops(self) -> list[OpRef]:
        """The stored ops behind `steps`, each once."""
        return list(dict.fromkeys(step.op.ref for step in self.steps))

    @property
    def is_input(self) -> bool:
        return self.class_name == "InputLayer"

    @property
    def inputs(self) -> list[str]:
        """The names of the layers and inputs that feed any call, each once."""
        return list(dict.fromkeys(feed.source for call in self.calls for feed in call))

    @property
    def weights(self) -> list[Weight]:
        """List the weights, with those of the layers inside, each once."""
        if not self.layers:
            return self.own_weights
        found: list[Weight] = []
        for _, layer in every_layer([self]):
            found += layer.own_weights
        return list(dict.fromkeys(found))

    @property
    def tally(self) -> Tally:
        """The counts of the weights and layers inside.

        The answer is kept, so ask only once the network is built.
        """
        if self._tally is None:
            weights = self.weights
            inside = [layer for _, layer in every_layer(self.layers)]
            is_counted = not any(layer.is_uncounted for layer in (self, *inside))
            self._tally = Tally(
                weights=len(weights),
                parameters=sum(weight.elements for weight in weights),
                trainable=trainable_count(weights) if is_counted else None,
                is_counted=is_counted,
                layers=len(inside),
                has_guess=any(layer.is_guessed for layer in inside),
            )
        return self._tally

    @property
    def parameters(self) -> int:
        """The number of elements in all its weights, with those of the layers inside."""
        return self.tally.parameters

    @property
    def is_counted(self) -> bool:
        """Whether all the weights are known, here and in every layer inside."""
        return self.tally.is_counted

    @property
    def trainable_parameters(self) -> int | None:
        return self.tally.trainable


def trainable_count(weights: Sequence[Weight]) -> int | None:
    """Count the elements of the trainable weights, or return None if any weight may be either."""
    if any(weight.trainable is None for weight in weights):
        return None
    return sum(weight.elements for weight in weights if weight.trainable)


def every_layer(layers: Sequence[Layer]) -> Iterator[tuple[tuple[str, ...], Layer]]:
    """Yield every layer with its path, in reading order."""
    stack: list[tuple[tuple[str, ...], Layer]] = [
        ((layer.name,), layer) for layer in reversed(layers)
    ]
    while stack:
        path, layer = stack.pop()
        yield path, layer
        stack += [((*path, inner.name), inner) for inner in reversed(layer.layers)]


@dataclass
class Network:
    """A model's tree of layers, with its inputs, its outputs and how it was trained."""

    model: Layer
    """The root layer, which holds all the others."""
    origin: Origin
    inputs: dict[str, TensorType] = field(default_factory=dict)
    outputs: dict[str, TensorType] = field(default_factory=dict)
    default_inputs: dict[str, TensorType] | None = None
    """The inputs for which the cost is also given, where it depends on sizes that are free."""
    signature: str = ""
    training: dict[str, str] = field(default_factory=dict)
    """The loss and the optimizer, where they are stored."""
    closed_ops: list[str] = field(default_factory=list)
    """The kinds of custom or compiled op, whose work and cost the file does not show."""
    problems: list[ExplorerError] = field(default_factory=list)

    def find(self, path: Sequence[str]) -> Layer | None:
        """Return the layer at a path of names, or None. The empty path is the model."""
        layer = self.model
        for name in path:
            inner = next((other for other in layer.layers if other.name == name), None)
            if inner is None:
                return None
            layer = inner
        return layer
