"""Find the tf.Example features that a signature parses, and fill a record."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, repeat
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
_NEARBY = 64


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
        count = min(
            _MOST_VALUES, math.prod(1 if size is None else size for size in self.shape or ())
        )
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
        # The context of a SequenceExample has the field number of an Example's features.
        example = messages.SequenceExample()
        for name, feature in self.features.items():
            _fill(example.context.feature[name], feature)
        for name, feature in self.sequences.items():
            _fill(example.feature_lists.feature_list[name].feature.add(), feature)
        return example.SerializeToString(deterministic=True)


def _fill(slot: "messages.Feature", feature: Feature) -> None:
    lists: dict[str, Any] = {"string": slot.bytes_list, "int64": slot.int64_list}
    lists.get(feature.dtype, slot.float_list).value.extend(feature.sample)


class _Parser:
    def __init__(self, flow: Flow, step: Step) -> None:
        self._flow = flow
        self._step = step

    def _values(self, tensor: Tensor) -> list[Any] | None:
        constant = self._flow.constant(tensor)
        proto = constant.attribute("value") if constant else None
        try:
            stored = ProtoTensor("", proto) if isinstance(proto, messages.TensorProto) else None
            return (
                stored.array().ravel().tolist() if stored and stored.size <= _MOST_VALUES else None
            )
        except ExplorerError:
            return None

    def _list(self, name: str) -> list[Any]:
        listed = self._step.attribute(name)
        return listed if isinstance(listed, list) else []

    def _keys(self, tensors: Sequence[Tensor]) -> list[bytes]:
        values = (value for tensor in tensors for value in self._values(tensor) or ())
        return [key for key in values if isinstance(key, bytes)]

    def _describe_features(
        self,
        loose: list[bytes],
        dense: list[bytes],
        prefix: str = "",
        defaults: Sequence[Tensor] = (),
    ) -> dict[str, Feature]:
        """`prefix` starts the names of the attributes that describe these features."""
        loose_types = [
            *self._list(f"{prefix}sparse_types"),
            *self._list(f"{prefix}ragged_value_types"),
        ]
        dense_types = self._list(f"T{prefix}dense") or self._list(f"{prefix}dense_types")
        features = {key: Feature(t, (None,)) for key, t in zip(loose, loose_types, strict=False)}
        described = zip(dense, dense_types, self._list(f"{prefix}dense_shapes"), strict=False)
        last = defaults[len(defaults) - len(dense_types) :]
        for (key, dtype, shape), tensor in zip(described, chain(last, repeat(None)), strict=False):
            default = self._values(tensor) if tensor else []
            features[key] = Feature(dtype, shape, default == [], default or None)
        return {key.decode(errors="replace"): feature for key, feature in features.items()}

    def features(self) -> dict[str, Feature]:
        inputs = list(self._step.inputs)
        kind = self._step.kind
        keys = self._keys
        if kind == "ParseExample":
            split = 2 + len(self._list("sparse_types"))
            dense = inputs[split : split + len(self._list("Tdense"))]
            return self._describe_features(keys(inputs[2:split]), keys(dense), "", inputs)
        if kind in ("ParseExampleV2", "ParseSequenceExampleV2"):
            prefix = "context_" if kind in SEQUENCE_OPS else ""
            loose = keys(inputs[2:3] + inputs[4:5])
            return self._describe_features(loose, keys(inputs[3:4]), prefix, inputs)
        if kind == "ParseSingleSequenceExample":
            loose, dense_keys, *_ = self._listed_keys()
            return self._describe_features(loose, dense_keys, "context_", inputs[:-1])
        prefix = "context_" if kind in SEQUENCE_OPS else ""
        loose, dense_keys = self._list(f"{prefix}sparse_keys"), self._list(f"{prefix}dense_keys")
        return self._describe_features(loose, dense_keys, prefix, inputs)

    def _listed_keys(self) -> list[list[bytes]]:
        """The oldest op has one input for each key, in four runs."""
        tensors = iter(self._step.inputs[2:])
        runs = ("Ncontext_sparse", "Ncontext_dense", "Nfeature_list_sparse", "Nfeature_list_dense")
        counts = (self._step.attribute(name) for name in runs)
        return [
            self._keys(list(islice(tensors, max(0, n) if type(n) is int else 0))) for n in counts
        ]

    def sequences(self) -> dict[str, Feature]:
        inputs = list(self._step.inputs)
        prefix = "feature_list_"
        if self._step.kind == "ParseSequenceExampleV2":
            loose, dense = self._keys(inputs[5:6] + inputs[7:8]), self._keys(inputs[6:7])
        elif self._step.kind == "ParseSingleSequenceExample":
            *_, loose, dense = self._listed_keys()
        else:
            loose, dense = self._list(f"{prefix}sparse_keys"), self._list(f"{prefix}dense_keys")
        return self._describe_features(loose, dense, prefix)


def _parsed_key(flow: Flow, parser: Step, strings: list[str]) -> str | None:
    """Return the nearest of the text inputs that reach a parser."""

    def earlier(tensor: Tensor) -> list[Tensor]:
        copies = flow.trace_back(tensor)[1:]
        if copies:
            return copies
        return [] if flow.is_input(tensor.step) else list(tensor.step.inputs)

    near = islice(breadth_first(parser.inputs[:1], earlier), _NEARBY)
    keys = (key for tensor in near if (key := flow.input_keys.get(tensor)) in strings)
    return next(keys, strings[0] if len(strings) == 1 else None)


def example_inputs(document: Document, signature: Signature) -> list[ExampleInput]:
    """List the inputs that take serialized records."""
    strings = [
        key
        for key, port in signature.inputs.items()
        if dtypes.base_dtype(port.dtype) == "string" and port.name
    ]
    if not strings or not document.flows or signature.is_internal:
        return []
    flow = document.flows.of_signature(signature.key)
    parsed: dict[str, ExampleInput] = {}
    for step in flow.every_step:
        if step.kind in PARSE_OPS and (key := _parsed_key(flow, step, strings)) is not None:
            records = parsed.setdefault(key, ExampleInput(key))
            parser = _Parser(flow, step)
            records.features = dict(sorted((records.features | parser.features()).items()))
            if step.kind in SEQUENCE_OPS:
                records.is_sequence = True
                records.sequences = dict(sorted((records.sequences | parser.sequences()).items()))
    return [parsed[key] for key in signature.inputs if key in parsed]
