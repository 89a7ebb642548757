"""A layer's configuration gets one form here, whichever Keras wrote it."""

import re
from typing import Any, NamedTuple

from savedmodel_explorer.lazy import once
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.shapes import UNKNOWN, TensorType
from savedmodel_explorer.text import Shape

LayerSettings = dict[str, Any]

_OP_CLASSES = (
    "TFOpLambda",
    "SlicingOpLambda",
    "TensorFlowOpLayer",
    "InstanceMethod",
    "InstanceProperty",
)
_KERAS_1_CLASS = re.compile(r"(Atrous)?(Separable)?Convolution([123]D)")
_KERAS_1_NAMES = {
    "nb_filter": "filters",
    "border_mode": "padding",
    "subsample": "strides",
    "subsample_length": "strides",
    "stride": "strides",
    "filter_length": "kernel_size",
    "pool_length": "pool_size",
    "atrous_rate": "dilation_rate",
    "bias": "use_bias",
    "length": "size",
    "p": "rate",
}
_DEEPEST_VALUE = 24


class Source(NamedTuple):
    """A source is one output of one call of a layer."""

    layer: str
    call: int
    output: int
    stored: TensorType = UNKNOWN


class Call(NamedTuple):
    sources: list[Source]
    arguments: LayerSettings
    """These are whatever else was passed; a position is keyed by its number."""


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def untupled(value: Any, depth: int = 0) -> Any:
    """JSON has no tuples or shapes, so Keras wraps them."""
    if depth > _DEEPEST_VALUE:
        return value
    if isinstance(value, dict) and value.get("class_name") in ("__tuple__", "TensorShape"):
        inner = value.get("config")
        value = value.get("items", inner.get("value") if isinstance(inner, dict) else inner)
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return [untupled(item, depth + 1) for item in value]
    return value


def as_shape(value: Any) -> Shape:
    sizes = untupled(value)
    return tuple(sizes) if isinstance(sizes, list) and shapes.is_sound(tuple(sizes)) else None


def _as_source(value: Any) -> Source | None:
    """Keras 2 names a tensor by a list of a layer, a call and an output."""
    if isinstance(value, dict) and value.get("class_name") == "__keras_tensor__":
        tensor = as_dict(value.get("config"))
        source = _as_source(untupled(tensor.get("keras_history")))
        stored = TensorType(str(tensor.get("dtype") or ""), as_shape(tensor.get("shape")))
        return source._replace(stored=stored) if source else None
    if isinstance(value, list) and len(value) in (3, 4) and isinstance(value[0], str):
        is_tensor = type(value[1]) is int and type(value[2]) is int and value[1] >= 0
        return Source(*value[:3]) if is_tensor else None
    return None


def sources_in(value: Any) -> list[tuple[str, Source]]:
    """Find the tensors at any depth, each with the last key on the way to it."""
    sources, stack = [], [("", value)]
    while stack:
        key, item = stack.pop()
        if source := _as_source(item):
            sources.append((key, source))
            if isinstance(item, list):
                stack += [("", rest) for rest in item[3:]]
        elif isinstance(item, dict):
            stack += reversed(item.items())
        elif isinstance(item, list):
            stack += [(key, part) for part in reversed(item)]
    return sources


def _call(node: Any) -> Call:
    sources = [source for _, source in sources_in(node)]
    if isinstance(node, dict) and "args" in node:
        given = {str(place): value for place, value in enumerate(as_list(node["args"]))}
        given |= as_dict(node.get("kwargs"))
    else:
        # An op layer has one level fewer, and may start with a constant in a tensor's place.
        first = as_list(node)
        while first and isinstance(first[0], list):
            first = first[0]
        given = dict(as_dict(first[3])) if first[3:] else {}
        if first[:1] == ["_CONSTANT_VALUE"] and first[2:]:
            given["0"] = first[2]
    plain = {k: untupled(v) for k, v in given.items() if v is not None and not sources_in(v)}
    return Call(sources, plain)


def _from_keras_1(class_name: str, stored: LayerSettings) -> LayerSettings:
    settings = {_KERAS_1_NAMES.get(key, key): value for key, value in stored.items()}
    for axes in (("nb_row", "nb_col"), ("kernel_dim1", "kernel_dim2", "kernel_dim3")):
        if axes[0] in settings:
            settings["kernel_size"] = [settings.pop(axis, None) for axis in axes]
    if "output_dim" in settings and class_name != "Embedding":
        settings["units"] = settings.pop("output_dim")
    if "dim_ordering" in settings:
        is_first = settings.pop("dim_ordering") == "th"
        settings["data_format"] = "channels_first" if is_first else "channels_last"
    return settings


class LayerConfig:
    def __init__(self, entry: Any, is_keras_1: bool = False) -> None:
        self.entry: dict[str, Any] = as_dict(entry)
        self.is_keras_1 = is_keras_1
        stored = self.entry.get("config")
        self.class_name = str(self.entry.get("class_name", ""))
        # A custom layer may have its name only in the entry around its settings.
        self.name = str(self.entry.get("name") or as_dict(stored).get("name") or "")
        module = str(self.entry.get("module") or "")
        self.is_op = self.class_name in _OP_CLASSES or bool(re.match(r"keras\.(src\.)?ops", module))
        self.is_custom = bool(module) and not re.match(r"(tf_)?keras(\.|$)", module)
        self.is_custom |= ">" in self.class_name
        # The oldest Sequential models store the list itself as their configuration.
        listed = stored if isinstance(stored, list) else as_dict(stored).get("layers")
        self._listed = [item for item in as_list(listed) if "class_name" in as_dict(item)]

    @property
    def kind(self) -> str:
        """This is the built-in class whose rules apply, or nothing."""
        if self.is_custom or self.is_op:
            return ""
        if old := _KERAS_1_CLASS.fullmatch(self.class_name):
            return f"{old[2] or ''}Conv{old[3]}"
        return "Dense" if self.class_name == "TimeDistributedDense" else self.class_name

    @once
    def settings(self) -> LayerSettings:
        stored = as_dict(self.entry.get("config"))
        settings = {key: untupled(value) for key, value in stored.items() if key != "layers"}
        return _from_keras_1(self.class_name, settings) if self.is_keras_1 else settings

    @once
    def layers(self) -> "list[LayerConfig]":
        layers = [LayerConfig(entry, self.is_keras_1) for entry in self._listed]
        for position, layer in enumerate(layers):
            layer.name = layer.name or str(position)
        return layers

    @property
    def is_functional(self) -> bool:
        return bool(self._listed) and "output_layers" in self.settings

    @property
    def is_sequential(self) -> bool:
        return bool(self._listed) and not self.is_functional and self.class_name == "Sequential"

    @once
    def wrapped(self) -> "dict[str, LayerConfig]":
        """These are the layers that a wrapper holds, by the attribute that it keeps each in."""
        inner = LayerConfig(self.settings.get("layer"), self.is_keras_1)
        if self.kind == "RNN":
            return {"cell": LayerConfig(self.settings.get("cell"), self.is_keras_1)}
        if self.kind in ("TimeDistributed", "SpectralNormalization"):
            return {"layer": inner}
        if self.kind != "Bidirectional":
            return {}
        backward = LayerConfig(self.settings.get("backward_layer") or inner.entry, self.is_keras_1)
        for direction, layer in (("forward", inner), ("backward", backward)):
            if not layer.name.startswith(f"{direction}_"):
                layer.name = f"{direction}_{layer.name.removeprefix('forward_')}"
        return {"forward_layer": inner, "backward_layer": backward}

    @once
    def calls(self) -> list[Call]:
        return [_call(node) for node in as_list(self.entry.get("inbound_nodes"))]

    def ends(self, side: str) -> list[tuple[str, Source]]:
        """`side` is input_layers or output_layers."""
        return sources_in(self.settings.get(side))

    @property
    def declared_shape(self) -> Shape:
        """An input layer has one, and so may the first layer of a Sequential model."""
        return as_shape(self.settings.get("batch_shape") or self.settings.get("batch_input_shape"))

    @property
    def built_shape(self) -> Shape:
        """This is the shape of the first input that the layer ever had, if it had only one."""
        built = as_dict(self.entry.get("build_config"))
        stored = built.get("input_shape") or self.settings.get("build_input_shape")
        return as_shape(stored or self.entry.get("build_input_shape"))

    @property
    def dtype(self) -> str:
        """This is the type that the layer computes in."""
        policy = self.settings.get("dtype") or self.settings.get("input_dtype") or "float32"
        name = as_dict(as_dict(policy).get("config")).get("name") or policy
        return re.sub(r".*(mixed|from)_", "", name) if isinstance(name, str) else ""

    @property
    def is_trainable(self) -> bool:
        return self.settings.get("trainable", self.entry.get("trainable")) is not False
