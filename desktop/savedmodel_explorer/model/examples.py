"""Find the tf.Example features that a signature parses, and fill a record."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from savedmodel_explorer.base.text import Shape, type_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.signatures import Signature
from savedmodel_explorer.model.walks import breadth_first
from savedmodel_explorer.schema import dtypes, messages

SEQUENCE_OPS = ("ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample")
PARSE_OPS = ("ParseExample", "ParseExampleV2", "ParseSingleExample", *SEQUENCE_OPS)
_MOST_VALUES = 2**22
"""A sample is cut off at this many values, and a larger constant is not read."""
_MOST_TENSORS_SEARCHED = 64
"""The search from a parser back to its input gives up after this many tensors."""


@dataclass
class Feature:
    """The type, shape and default with which a parser reads one feature."""

    dtype: str
    shape: Shape
    required: bool = False
    default: list[Any] | None = None

    @property
    def text(self) -> str:
        """The type and whether it is required, in words."""
        return f"{type_text(self.dtype, self.shape)}, {'required' if self.required else 'optional'}"

    @property
    def sample(self) -> list[Any]:
        """Values that the parser accepts."""
        sizes = [1 if size is None else size for size in self.shape or ()]
        count = min(_MOST_VALUES, math.prod(sizes))
        if self.default and len(self.default) == count:
            return self.default
        if self.dtype == "string":
            return [b""] * count
        return [0 if self.dtype == "int64" else 0.0] * count


@dataclass
class ExampleInput:
    """An input that takes serialized Examples, with the features that are parsed from it."""

    key: str
    """The signature's input that takes the records."""
    features: dict[str, Feature] = field(default_factory=dict)
    sequences: dict[str, Feature] = field(default_factory=dict)
    """The feature lists of a SequenceExample, whose context is `features`."""
    is_sequence: bool = False

    def record(self) -> bytes:
        """Serialize one record that has sample values for every feature."""
        # One message serves for both kinds, since the context of a SequenceExample has the field
        # number of an Example's features.
        example = messages.SequenceExample()
        for name, feature in self.features.items():
            _fill(example.context.feature[name], feature)
        for name, feature in self.sequences.items():
            _fill(example.feature_lists.feature_list[name].feature.add(), feature)
        return example.SerializeToString(deterministic=True)


def _fill(message: "messages.Feature", feature: Feature) -> None:
    if feature.dtype == "string":
        message.bytes_list.value.extend(feature.sample)
    elif feature.dtype == "int64":
        message.int64_list.value.extend(feature.sample)
    else:
        message.float_list.value.extend(feature.sample)


class _Parser:
    """A reader of the features that one of the PARSE_OPS declares."""

    def __init__(self, flow: Flow, step: Step) -> None:
        self._flow = flow
        self._step = step

    def _constant_values(self, tensor: Tensor) -> list[Any] | None:
        constant = self._flow.constant(tensor)
        proto = constant.attribute("value") if constant else None
        if not isinstance(proto, messages.TensorProto):
            return None
        try:
            stored = ProtoTensor("", proto)
            return stored.array().ravel().tolist() if stored.size <= _MOST_VALUES else None
        except ExplorerError:
            return None

    def _list_attribute(self, name: str) -> list[Any]:
        listed = self._step.attribute(name)
        return listed if isinstance(listed, list) else []

    def _constant_keys(self, tensors: Sequence[Tensor]) -> list[bytes]:
        keys: list[bytes] = []
        for tensor in tensors:
            values = self._constant_values(tensor) or ()
            keys += [value for value in values if isinstance(value, bytes)]
        return keys

    def _values_at(self, position: int) -> list[Any] | None:
        """Return the values of an input, or None if it is absent or no constant."""
        inputs = self._step.inputs
        return self._constant_values(inputs[position]) if position < len(inputs) else None

    def _keys_at(self, *positions: int) -> list[bytes]:
        """List the keys in the inputs at these positions. A damaged op may lack some of them."""
        inputs = self._step.inputs
        present = [inputs[position] for position in positions if position < len(inputs)]
        return self._constant_keys(present)

    def _describe_features(
        self,
        sparse_keys: list[bytes],
        dense_keys: list[bytes],
        prefix: str = "",
        inputs: Sequence[Tensor] = (),
    ) -> dict[str, Feature]:
        """Give each key its type, shape and default.

        `sparse_keys` end with the ragged ones, and `inputs` end with the dense features' defaults.
        Feature lists have no defaults, and so are given no `inputs`.
        `prefix` starts the names of the attributes that describe these features.
        """
        sparse_types = [
            *self._list_attribute(f"{prefix}sparse_types"),
            *self._list_attribute(f"{prefix}ragged_value_types"),
        ]
        # The attribute is Tdense or Tcontext_dense, but feature_list_dense_types for the lists.
        dense_types = self._list_attribute(f"T{prefix}dense")
        if not dense_types:
            dense_types = self._list_attribute(f"{prefix}dense_types")
        dense_shapes = self._list_attribute(f"{prefix}dense_shapes")
        defaults = inputs[len(inputs) - len(dense_types) :]
        features = {
            key: Feature(dtype, (None,))
            for key, dtype in zip(sparse_keys, sparse_types, strict=False)
        }
        dense = zip(dense_keys, dense_types, dense_shapes, strict=False)
        for index, (key, dtype, shape) in enumerate(dense):
            default = self._constant_values(defaults[index]) if index < len(defaults) else None
            # An empty default makes a feature required, and None is a default that is unknown.
            features[key] = Feature(dtype, shape, required=default == [], default=default or None)
        return {key.decode(errors="replace"): feature for key, feature in features.items()}

    def features(self) -> dict[str, Feature]:
        """Describe an Example's features, or the context of a SequenceExample."""
        inputs = list(self._step.inputs)
        kind = self._step.kind
        prefix = "context_" if kind in SEQUENCE_OPS else ""
        if kind == "ParseExample":
            # After the records and their names comes one input for each key.
            dense_start = 2 + len(self._list_attribute("sparse_types"))
            dense_end = dense_start + len(self._list_attribute("Tdense"))
            sparse = self._constant_keys(inputs[2:dense_start])
            dense = self._constant_keys(inputs[dense_start:dense_end])
        elif kind in ("ParseExampleV2", "ParseSequenceExampleV2"):
            # Inputs 2, 3 and 4 hold the sparse, the dense and the ragged keys.
            sparse, dense = self._keys_at(2, 4), self._keys_at(3)
        elif kind == "ParseSingleSequenceExample":
            sparse, dense, _, _ = self._keys_by_group()
            # This op has a name for debugging after its defaults.
            inputs = inputs[:-1]
        else:
            sparse = self._list_attribute(f"{prefix}sparse_keys")
            dense = self._list_attribute(f"{prefix}dense_keys")
        return self._describe_features(sparse, dense, prefix, inputs)

    def _keys_by_group(self) -> list[list[bytes]]:
        """List the four groups of keys of a ParseSingleSequenceExample, each key in one input."""
        # The keys come after the record and the names of the lists that may be missing.
        tensors = iter(self._step.inputs[2:])
        names = ("Ncontext_sparse", "Ncontext_dense", "Nfeature_list_sparse", "Nfeature_list_dense")
        groups = []
        for name in names:
            stated = self._step.attribute(name)
            # In a damaged op, the count may be negative or no number.
            count = max(0, stated) if type(stated) is int else 0
            groups.append(self._constant_keys(list(islice(tensors, count))))
        return groups

    def _required_lists(self, dense_keys: list[bytes]) -> list[bytes]:
        """List the dense feature lists that a record is known to need."""
        if self._step.kind == "ParseSequenceExampleV2":
            # Input 8 says for each of them whether it may be missing.
            flags = zip(dense_keys, self._values_at(8) or (), strict=False)
            return [key for key, may_be_missing in flags if not may_be_missing]
        # The older ops name the lists that may be missing.
        if self._step.kind == "ParseSingleSequenceExample":
            optional = self._values_at(1)
        else:
            optional = self._list_attribute("feature_list_dense_missing_assumed_empty")
        return [] if optional is None else [key for key in dense_keys if key not in optional]

    def sequences(self) -> dict[str, Feature]:
        """Describe the feature lists of a SequenceExample."""
        prefix = "feature_list_"
        if self._step.kind == "ParseSequenceExampleV2":
            # Inputs 5, 6 and 7 hold the sparse, the dense and the ragged keys.
            sparse, dense = self._keys_at(5, 7), self._keys_at(6)
        elif self._step.kind == "ParseSingleSequenceExample":
            _, _, sparse, dense = self._keys_by_group()
        else:
            sparse = self._list_attribute(f"{prefix}sparse_keys")
            dense = self._list_attribute(f"{prefix}dense_keys")
        lists = self._describe_features(sparse, dense, prefix)
        required = {key.decode(errors="replace") for key in self._required_lists(dense)}
        for name, feature in lists.items():
            feature.required = name in required
        return lists


def _find_parsed_input(flow: Flow, parser: Step, text_keys: list[str]) -> str | None:
    """Return the key of the nearest text input that reaches a parser, or else of the only one."""

    def sources_of(tensor: Tensor) -> list[Tensor]:
        """Follow copies, which cross branches and loops, or else all the inputs of the op."""
        _itself, *copies = flow.trace_back(tensor)
        if copies:
            return copies
        return [] if flow.is_input(tensor.step) else list(tensor.step.inputs)

    if parser.inputs:
        records = parser.inputs[0]
        for tensor in islice(breadth_first([records], sources_of), _MOST_TENSORS_SEARCHED):
            key = flow.input_keys.get(tensor)
            if key in text_keys:
                return key
    return text_keys[0] if len(text_keys) == 1 else None


def example_inputs(document: Document, signature: Signature) -> list[ExampleInput]:
    """List the inputs that take serialized records."""
    # A sparse or composite input has no name, since it is several tensors.
    text_keys = [
        key
        for key, port in signature.inputs.items()
        if dtypes.base_dtype(port.dtype) == "string" and port.name
    ]
    if not text_keys or not document.flows or signature.is_internal:
        return []
    flow = document.flows.of_signature(signature.key)
    parsed: dict[str, ExampleInput] = {}
    for step in flow.every_step:
        if step.kind not in PARSE_OPS:
            continue
        key = _find_parsed_input(flow, step, text_keys)
        if key is not None:
            records = parsed.setdefault(key, ExampleInput(key))
            parser = _Parser(flow, step)
            records.features = dict(sorted((records.features | parser.features()).items()))
            if step.kind in SEQUENCE_OPS:
                records.is_sequence = True
                records.sequences = dict(sorted((records.sequences | parser.sequences()).items()))
    return [parsed[key] for key in signature.inputs if key in parsed]
