"""Give a layer's configuration one form, whichever Keras wrote it."""

import re
from operator import itemgetter
from typing import Any, NamedTuple

from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.shapes import UNKNOWN, TensorType
from savedmodel_explorer.schema.keras_table import is_stock_class, lasting_arguments

LayerSettings = dict[str, Any]

_OP_CLASSES = (
    "TFOpLambda",
    "SlicingOpLambda",
    "TensorFlowOpLayer",
    "InstanceMethod",
    "InstanceProperty",
)
_APPLICATION_LAYER = re.compile(
    r"(tf_)?keras(\.src)?\.applications\.\w+\.(LayerScale|StochasticDepth|CustomScaleLayer)"
)
"""Matches the classes that keras.applications defines for its own models."""
_KERAS_MODULE = re.compile(r"(tf_)?keras(\.|$)")
"""Matches the start of any module of Keras or tf_keras."""
_KERAS_OPS_MODULE = re.compile(r"keras\.(src\.)?ops")
"""Matches the start of a module that holds Keras 3's bare operations."""
_POLICY_PREFIX = re.compile(r".*(mixed|from)_")
"""Matches what precedes the type in a policy such as mixed_float16 or int8_from_float32."""
_KERAS_1_CLASS = re.compile(r"(Atrous)?(Separable)?Convolution([123]D)")
"""Matches Keras 1's names for convolutions, such as SeparableConvolution2D."""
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
_KEYWORD_POSITIONS = {
    "inputs": 0,
    "sequences": 0,
    "x": 0,
    "x1": 0,
    "query": 0,
    "value": 1,
    "key": 2,
}
"""Keras's own layers take these tensors before any others, in this order."""
TRANSPARENT_WRAPPERS = (
    "SpectralNormalization",
    "QuantizeWrapper",
    "QuantizeWrapperV2",
    "QuantizeAnnotate",
    "PruneLowMagnitude",
    "ClusterWeights",
)
"""The wrappers that give what the layer inside gives. All but the first are tfmot's."""
_DEEPEST_VALUE = 24
"""A value is unwrapped only to this depth, since a damaged file may nest without end."""
_LEAST_STORED_SHARE = 0.25
"""A built-in layer stores at least this share of its class's arguments in its settings."""
_REFERENCE_LENGTH = 3
"""Keras 2 names a tensor by a layer, a call and an output. The call's keywords may follow."""
LISTED_CONSTANTS = "listed constants"
"""The key in `Call.arguments` for the constants that stand among tensors, as in stack([x, 1])."""


class Source(NamedTuple):
    """One output of one call of a layer."""

    layer: str
    call: int
    output: int
    stored: TensorType = UNKNOWN
    key: str = ""
    """The tensor's key, if it stands in a dict."""
    is_mask: bool = False


class Call(NamedTuple):
    """The tensors and other arguments that one call of a layer is given."""

    sources: list[Source]
    """The tensors in the order of the layer's parameters, however they were passed."""
    arguments: LayerSettings
    """Whatever else was passed. A position is keyed by its number."""


def as_dict(value: Any) -> dict[str, Any]:
    """Return a JSON value if it is a dict, and else an empty one."""
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """Return a JSON value if it is a list, and else an empty one."""
    return value if isinstance(value, list) else []


def untupled(value: Any, depth: int = 0) -> Any:
    """Turn wrapped tuples and shapes into plain lists.

    JSON has no tuples or shapes, so Keras wraps them.
    """
    if depth > _DEEPEST_VALUE:
        return value
    if isinstance(value, dict) and value.get("class_name") in ("__tuple__", "TensorShape"):
        value = value.get("items")
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return [untupled(item, depth + 1) for item in value]
    return value


def as_shape(value: Any) -> Shape:
    """Read a stored shape, or return None if the value is no sound one."""
    sizes = untupled(value)
    return tuple(sizes) if isinstance(sizes, list) and shapes.is_sound(tuple(sizes)) else None


def as_source(value: Any) -> Source | None:
    """Read a reference to a tensor, or return None if the value is something else.

    Keras 2 names a tensor by a list of a layer, a call and an output.
    """
    if isinstance(value, dict) and value.get("class_name") == "__keras_tensor__":
        tensor = as_dict(value.get("config"))
        source = as_source(untupled(tensor.get("keras_history")))
        stored = TensorType(str(tensor.get("dtype") or ""), as_shape(tensor.get("shape")))
        return source._replace(stored=stored) if source else None
    if isinstance(value, list) and len(value) in (_REFERENCE_LENGTH, _REFERENCE_LENGTH + 1):
        layer, call, output = value[:_REFERENCE_LENGTH]
        # A constant is stored in the same form, with -1 for its call. `type` keeps booleans out.
        if isinstance(layer, str) and type(call) is int and type(output) is int and call >= 0:
            return Source(layer, call, output)
    return None


def sources_in(value: Any) -> list[Source]:
    """Find the tensors at any depth, in the order in which Keras numbers them."""
    sources = []
    stack = [("", value)]
    while stack:
        key, item = stack.pop()
        if source := as_source(item):
            sources.append(source._replace(key=key))
        elif isinstance(item, dict):
            stack += sorted(item.items(), key=itemgetter(0), reverse=True)
        elif isinstance(item, list):
            stack += [(key, part) for part in reversed(item)]
    return sources


def _with_bare_constants(value: Any, depth: int = 0) -> Any:
    """Replace each constant that Keras 2 stores in the form of a reference by its value."""
    if depth > _DEEPEST_VALUE or as_source(value):
        return value
    match value:
        case ["_CONSTANT_VALUE", _, constant, *_]:
            return constant
        case list():
            return [_with_bare_constants(item, depth + 1) for item in value]
        case dict():
            return {key: _with_bare_constants(item, depth + 1) for key, item in value.items()}
    return value


def _keras_2_arguments(node: Any) -> dict[str, Any]:
    """Read the arguments of a Keras 2 call by name, with its first argument under "0".

    The keywords are stored at the end of the reference to each tensor that the call is given.
    """
    # The references may be nested in lists and dicts, so go down to the first one.
    first = node
    for _ in range(_DEEPEST_VALUE):
        items = list(first.values()) if isinstance(first, dict) else as_list(first)
        if not items or not isinstance(items[0], list | dict):
            break
        first = items[0]
    first = as_list(first)
    keywords = as_dict(first[_REFERENCE_LENGTH]) if len(first) > _REFERENCE_LENGTH else {}
    argument = _with_bare_constants(node)
    items = [] if as_source(argument) else as_list(argument)
    constants = [item for item in items if not sources_in(item)]
    mixes_constants_and_tensors = 0 < len(constants) < len(items)
    if mixes_constants_and_tensors:
        return {"0": argument, LISTED_CONSTANTS: constants} | keywords
    return {"0": argument} | keywords


def _position_of_argument(name: str) -> int:
    """Return a sort key: positional arguments, then Keras's tensor keywords, then the rest."""
    if name.isdecimal():
        # The sort is stable, so the positional arguments keep their order among themselves.
        return -1
    return _KEYWORD_POSITIONS.get(name, len(_KEYWORD_POSITIONS))


def _read_call(node: Any) -> Call:
    # Keras 3 stores a call as a dict of args and kwargs.
    if isinstance(node, dict) and isinstance(node.get("kwargs"), dict) and "args" in node:
        given = {str(position): value for position, value in enumerate(as_list(node["args"]))}
        given |= node["kwargs"]
    else:
        given = _keras_2_arguments(node)
    sources = []
    plain = {}
    for name in sorted(given, key=_position_of_argument):
        if tensors := sources_in(given[name]):
            sources += [source._replace(is_mask=name.endswith("mask")) for source in tensors]
        elif given[name] is not None:
            plain[name] = untupled(given[name])
    return Call(sources, plain)


def _is_layer_entry(value: Any) -> bool:
    """Say whether a setting holds a layer.

    Initializers and policies are stored in the same form, but cannot be trained or nest.
    """
    settings = as_dict(as_dict(value).get("config"))
    return "class_name" in as_dict(value) and ("trainable" in settings or "layers" in settings)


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


def only_borrows_its_name(entry: dict[str, Any]) -> bool:
    """Say whether an author's layer has the name of a built-in one, in a file without modules.

    Keras writes nearly every argument of its own layers, so one that has hardly any is another.
    """
    settings = as_dict(entry.get("config"))
    # Only a layer is judged, and every layer inherits the storing of these two settings.
    if "module" in entry or "trainable" not in settings or "dtype" not in settings:
        return False
    arguments = lasting_arguments(str(entry.get("class_name")))
    # One argument is too little to judge by.
    if len(arguments) <= 1:
        return False
    stored_share = len(arguments & settings.keys()) / len(arguments)
    return stored_share < _LEAST_STORED_SHARE


class LayerConfig:
    """The stored entry of one layer or model, read alike for Keras 1, 2 and 3."""

    def __init__(self, entry: Any, is_keras_1: bool = False) -> None:
        self.entry: dict[str, Any] = as_dict(entry)
        self.is_keras_1 = is_keras_1
        stored = self.entry.get("config")
        self.class_name = str(self.entry.get("class_name", ""))
        # A custom layer may have its name only in the entry around its settings.
        self.name = str(self.entry.get("name") or as_dict(stored).get("name") or "")
        module = str(self.entry.get("module") or "")
        self.is_op = self.class_name in _OP_CLASSES or bool(_KERAS_OPS_MODULE.match(module))
        has_foreign_module = bool(module) and not _KERAS_MODULE.match(module)
        # A class that its author registered is stored as "package>Class".
        is_registered = ">" in self.class_name
        borrows_name = not is_keras_1 and only_borrows_its_name(self.entry)
        self.is_custom = has_foreign_module or is_registered or borrows_name
        # The oldest Sequential models store the list itself as their configuration.
        listed = stored if isinstance(stored, list) else as_dict(stored).get("layers")
        self._listed = [item for item in as_list(listed) if "class_name" in as_dict(item)]

    @property
    def kind(self) -> str:
        """Return the built-in class whose rules apply, or nothing."""
        # These classes have rules even where they are stored as custom, so they are tested first.
        if self.class_name in (*TRANSPARENT_WRAPPERS, "QuantizeLayer"):
            return self.class_name
        if _APPLICATION_LAYER.fullmatch(f"{self.entry.get('module')}.{self.class_name}"):
            return self.class_name
        if self.is_custom or self.is_op:
            return ""
        if old := _KERAS_1_CLASS.fullmatch(self.class_name):
            _atrous, separable, rank = old.groups()
            return f"{separable or ''}Conv{rank}"
        return "Dense" if self.class_name == "TimeDistributedDense" else self.class_name

    @property
    def is_stock(self) -> bool:
        """Whether some release of Keras has the class whose rules apply."""
        return is_stock_class(self.kind)

    @once
    def settings(self) -> LayerSettings:
        """The constructor's arguments without the layers, with Keras 1's names updated."""
        stored = as_dict(self.entry.get("config"))
        settings = {key: untupled(value) for key, value in stored.items() if key != "layers"}
        return _from_keras_1(self.class_name, settings) if self.is_keras_1 else settings

    @once
    def layers(self) -> "list[LayerConfig]":
        """The layers that a model lists. One without a name goes by its position."""
        layers = [LayerConfig(entry, self.is_keras_1) for entry in self._listed]
        for position, layer in enumerate(layers):
            layer.name = layer.name or str(position)
        return layers

    @property
    def is_functional(self) -> bool:
        return bool(self._listed) and "output_layers" in self.settings

    @property
    def is_sequential(self) -> bool:
        """Whether it is a chain of listed layers: a Sequential model or a Pipeline."""
        is_chain = self.kind in ("Sequential", "Pipeline")
        return bool(self._listed) and not self.is_functional and is_chain

    @once
    def wrapped(self) -> "dict[str, LayerConfig]":
        """Return the layers that a wrapper holds, by the attribute that it keeps each in."""
        inner = LayerConfig(self.settings.get("layer"), self.is_keras_1)
        if self.kind == "TimeDistributed" or self.kind in TRANSPARENT_WRAPPERS:
            return {"layer": inner}
        if self.kind != "Bidirectional":
            # The cell of an RNN is a part of it, and no layer of its own. An op such as
            # vectorized_map may be given a layer, but Keras does not count that as the model's.
            if self.kind == "RNN" or self.is_op:
                return {}
            return {
                key: LayerConfig(entry, self.is_keras_1)
                for key, entry in self.settings.items()
                if _is_layer_entry(entry)
            }
        backward = LayerConfig(self.settings.get("backward_layer") or inner.entry, self.is_keras_1)
        # Keras puts the direction before each name. Keras 3 stores the names so, and 2 does not.
        for direction, layer in (("forward", inner), ("backward", backward)):
            if not layer.name.startswith(f"{direction}_"):
                # A backward layer that is not stored has the forward one's entry, and so its name.
                layer.name = f"{direction}_{layer.name.removeprefix('forward_')}"
        return {"forward_layer": inner, "backward_layer": backward}

    @once
    def inner(self) -> "list[LayerConfig]":
        """List the layers directly inside. Keras does not count a Sequential's input among them."""
        listed = [
            layer for layer in self.layers if self.is_functional or layer.kind != "InputLayer"
        ]
        return [*listed, *self.wrapped.values()]

    @property
    def cells(self) -> "list[LayerConfig]":
        """List what a recurrent layer runs at each step: its cells, or else the layer itself."""
        is_holder = self.kind == "RNN"
        cell = LayerConfig(self.settings.get("cell"), self.is_keras_1) if is_holder else self
        stacked = as_list(cell.settings.get("cells")) if cell.kind == "StackedRNNCells" else []
        return [LayerConfig(entry, self.is_keras_1) for entry in stacked] or [cell]

    @once
    def calls(self) -> list[Call]:
        """The calls that the model around this layer makes of it."""
        return [_read_call(node) for node in as_list(self.entry.get("inbound_nodes"))]

    def ends(self, side: str) -> list[Source]:
        """List a model's inputs or outputs. `side` is input_layers or output_layers."""
        return sources_in(self.settings.get(side))

    @property
    def declared_shape(self) -> Shape:
        """The input shape that the settings state, with the batch.

        An input layer has one, and so may the first layer of a Sequential model.
        """
        return as_shape(self.settings.get("batch_shape") or self.settings.get("batch_input_shape"))

    @property
    def built_shape(self) -> Shape:
        """Return the shape of the first input that the layer ever had, if it had only one."""
        # Without a build_config, a Sequential model of Keras 2 has the shape in its settings,
        # and a SavedModel's metadata has it beside them.
        built = as_dict(self.entry.get("build_config"))
        stored = built.get("input_shape") or self.settings.get("build_input_shape")
        return as_shape(stored or self.entry.get("build_input_shape"))

    @property
    def dtype(self) -> str:
        """Return the type that the layer computes in."""
        # Keras 1 stores the type as input_dtype.
        policy = self.settings.get("dtype") or self.settings.get("input_dtype") or "float32"
        name = as_dict(as_dict(policy).get("config")).get("name") or policy
        return _POLICY_PREFIX.sub("", name) if isinstance(name, str) else ""

    @property
    def is_trainable(self) -> bool:
        # A SavedModel's metadata has the flag beside the settings, which a custom layer may lack.
        return self.settings.get("trainable", self.entry.get("trainable")) is not False
