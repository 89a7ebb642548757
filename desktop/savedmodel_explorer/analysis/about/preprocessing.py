"""Say what a model itself first does to each input, so that nobody does it twice."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.roles import readers_of
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.main_graph import graph_document, main_flow
from savedmodel_explorer.model.network.layer import Layer, Network, Origin
from savedmodel_explorer.model.network.tracing import is_traceable
from savedmodel_explorer.model.ops.view import COPYING_OPS

_ARITHMETIC = {
    "mul": "mul", "multiply": "mul", "realdiv": "div", "truediv": "div", "truedivide": "div",
    "divide": "div", "add": "add", "addv2": "add", "sub": "sub", "subtract": "sub",
}  # fmt: skip
"""The four operations, by the lower-case names of the ops and Keras functions that do them."""
_SECOND_OPERAND_KEYS = ("y", "1", "x2")
"""A call stores its second operand under TensorFlow's keyword, its position or Keras's keyword."""
_KEEPING_OPS = {*COPYING_OPS, "Cast", "Reshape", "ExpandDims", "Squeeze", "Transpose"}
_KEEPING_LAYERS = ("Reshape", "Flatten", "Permute", "Dropout", "Identity", "GaussianNoise")
"""The walk passes through these ops and layers without mentioning them."""
_ACTIONS = {
    "Normalization": "normalizes it with a stored mean and variance",
    "TextVectorization": "splits the text into tokens",
    "StringLookup": "looks each text up in a vocabulary",
    "IntegerLookup": "looks each number up in a vocabulary",
    "Discretization": "sorts each number into a bin",
    "Hashing": "hashes each value",
    "StringSplitV2": "splits the text into tokens",
    "StringLower": "lowers the case of the text",
    "DecodeJpeg": "decodes it as a JPEG",
    "DecodePng": "decodes it as a PNG",
    "DecodeImage": "decodes it as an image",
    "ParseExampleV2": "parses it as a tf.Example",
    "ParseExample": "parses it as a tf.Example",
}
_BRIGHTEST_PIXEL = 255
_USUAL_PIXEL_RANGES = ((0, 1), (-1, 1), (-0.5, 0.5))
"""The ranges to which models usually map pixels of 0 to 255."""


def _is_finite_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


@dataclass
class _Steps:
    """Collect the first steps, and join those that scale and shift into one."""

    actions: list[str] = field(default_factory=list)
    scale: float = 1.0
    offset: float = 0.0
    pixel_range: tuple[float, float] = (0, _BRIGHTEST_PIXEL)
    """What pixels of 0 to 255 have become, up to the first step whose effect is not known."""
    follows_pixels: bool = True
    """Whether no such step has come yet, so that `pixel_range` is still kept up to date."""

    def apply(self, operation: str, value: Any) -> bool:
        """Add an arithmetic step. Return False, and add nothing, if the operand is no constant."""
        values = value if isinstance(value, list | tuple) else [value]
        if not values or not all(map(_is_finite_number, values)):
            return False
        if len(set(values)) > 1:
            verb = "scales" if operation in ("mul", "div") else "shifts"
            self.add(f"{verb} each channel by a constant")
        elif operation in ("add", "sub"):
            self.offset += values[0] if operation == "add" else -values[0]
        elif operation == "div" and values[0] == 0:
            self.add("divides by 0")
        else:
            factor = values[0] if operation == "mul" else 1 / values[0]
            self.scale, self.offset = self.scale * factor, self.offset * factor
        return True

    def add(self, action: str, keeps_range: bool = False) -> None:
        """Add any other step. One that keeps the range of the values, such as a resize, says so."""
        self._close_arithmetic()
        self.actions.append(action)
        if not keeps_range:
            self.follows_pixels = False

    def _close_arithmetic(self) -> None:
        """Word the scale and the offset that have been collected, and start again from none."""
        scale, offset = self.scale, self.offset
        if not math.isclose(scale, 1):
            is_division = 0 < abs(scale) < 1
            self.actions.append(
                f"divides by {1 / scale:.4g}" if is_division else f"multiplies by {scale:.4g}"
            )
        if offset:
            self.actions.append(f"{'adds' if offset > 0 else 'subtracts'} {abs(offset):.4g}")
        if self.follows_pixels:
            black, white = self.pixel_range
            self.pixel_range = black * scale + offset, white * scale + offset
        self.scale, self.offset = 1.0, 0.0

    def sentence(self) -> str | None:
        self._close_arithmetic()
        if not self.actions:
            return None
        black, white = self.pixel_range
        takes_pixels = (round(black, 2), round(white, 2)) in _USUAL_PIXEL_RANGES
        advice = ", so send 0 to 255" if takes_pixels else ""
        return f"{', then '.join(self.actions)}{advice}"


def _first_layers(holder: Layer, source: str) -> Iterator[Layer | None]:
    """Yield the chain of layers that alone take a tensor in turn, through nested models.

    Where the chain forks or joins another, yield None and stop.
    """
    # The bound ends the walk even if the wiring has a cycle.
    for _ in holder.layers:
        readers = [layer for layer in holder.layers if source in layer.inputs]
        if not readers:
            return
        if len(readers) > 1 or len(readers[0].inputs) > 1:
            yield None
            return
        reader = readers[0]
        source = reader.name
        if is_traceable(reader) and len(reader.inlets) == 1:
            yield from _first_layers(reader, next(iter(reader.inlets)))
        else:
            yield reader


def _add_layer_step(steps: _Steps, config: LayerConfig) -> bool:
    """Add what a layer does, and say whether more preprocessing can follow it."""
    kind, settings = config.kind, config.settings
    if config.is_op:
        name = str(settings.get("function") or config.class_name).rpartition(".")[2].lower()
        arguments = config.calls[0].arguments if config.calls else {}
        value = next((arguments[key] for key in _SECOND_OPERAND_KEYS if key in arguments), None)
        if name == "cast":
            return True
        return name in _ARITHMETIC and steps.apply(_ARITHMETIC[name], value)
    if kind == "Rescaling":
        if not steps.apply("mul", settings.get("scale")):
            return False
        return steps.apply("add", settings.get("offset", 0))
    if kind in ("Resizing", "CenterCrop"):
        verb = "resizes" if kind == "Resizing" else "crops"
        steps.add(f"{verb} to {settings.get('height')}×{settings.get('width')}", keeps_range=True)
        return True
    if kind in _ACTIONS:
        steps.add(_ACTIONS[kind])
        # The other layers turn the input into tokens or ids, which ends its preparation.
        return kind == "Normalization"
    is_augmentation = kind.startswith("Random") and kind != "RandomFourierFeatures"
    return kind in _KEEPING_LAYERS or is_augmentation


def _describe_by_layers(model: Layer, key: str) -> str | None:
    steps = _Steps()
    # The layers may know an input by another name than its key.
    source = next((name for name, keys in model.inlets.items() if key in keys), key)
    for layer in _first_layers(model, source):
        if layer is None or layer.config is None or not _add_layer_step(steps, layer.config):
            break
    return steps.sentence()


def _describe_by_ops(flow: Flow, readers: dict[Step, list[Step]], tensor: Tensor) -> str | None:
    steps = _Steps()
    # The bound ends the walk even if the graph has a cycle.
    for _ in flow.forward:
        # A Shape op reads no values, so it is no fork in the chain.
        taking = [
            reader
            for reader in readers.get(tensor.step, ())
            if tensor in reader.inputs and reader.kind != "Shape"
        ]
        if len(taking) != 1:
            break
        step = taking[0]
        operation = _ARITHMETIC.get(step.kind.lower())
        if operation and len(step.inputs) == 2:
            is_first = step.inputs[0] == tensor
            operand = step.inputs[1] if is_first else step.inputs[0]
            values = flow.types.inferred(operand).values
            is_commutative = operation in ("mul", "add")
            if not is_first and not is_commutative:
                break
            if not steps.apply(operation, values):
                break
        elif step.kind.startswith("Resize") and len(step.inputs) == 2:
            size = flow.types.inferred(step.inputs[1]).values
            # A side that is not known is None.
            if size and len(size) > 1 and all(size):
                steps.add(f"resizes to {size[0]}×{size[1]}", keeps_range=True)
            else:
                steps.add("resizes it", keeps_range=True)
        elif step.kind in _ACTIONS:
            steps.add(_ACTIONS[step.kind])
            # These ops have several outputs, so there is no one tensor to follow.
            if step.kind.startswith(("Parse", "StringSplit")):
                break
        # TextVectorization strips punctuation with a regex, between lowering and splitting.
        elif step.kind not in (*_KEEPING_OPS, "StaticRegexReplace"):
            break
        tensor = Tensor(step)
    return steps.sentence()


def preprocessing_of(document: Document, network: Network) -> dict[str, str | None]:
    """Give a sentence for each input that the model prepares by itself."""
    if network.origin == Origin.CONFIG and network.model.inlets:
        return {key: _describe_by_layers(network.model, key) for key in network.inputs}
    # A problem may be that the flow cannot be followed, and asking for it would raise again.
    flow = None if network.problems else main_flow(graph_document(document))
    if flow is None:
        return {}
    readers = readers_of(flow.forward)
    return {key: _describe_by_ops(flow, readers, tensor) for key, tensor in flow.inputs.items()}
