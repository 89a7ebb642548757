"""This module finds the tf.Example features that a signature parses, and fills a record."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, repeat
from typing import Any

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.lazy import once_per_owner
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.ops.view import Op, OpsView, Wire, nearby
from savedmodel_explorer.model.signatures import Signature
from savedmodel_explorer.schema import dtypes, messages
from savedmodel_explorer.text import Shape, type_text

SEQUENCE_OPS = ("ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample")
PARSE_OPS = ("ParseExample", "ParseExampleV2", "ParseSingleExample", *SEQUENCE_OPS)
_MOST_VALUES = 2**22


@dataclass
class Feature:
    dtype: str
    shape: Shape
    required: bool = False
    default: list[Any] | None = None

    @property
    def text(self) -> str:
        return f"{type_text(self.dtype, self.shape)}, {'required' if self.required else 'optional'}"

    @property
    def sample(self) -> list[Any]:
        """Values that the parser accepts."""
        count = min(
            _MOST_VALUES, math.prod(1 if size is None else size for size in self.shape or ())
        )
        if self.default and len(self.default) == count:
            return self.default
        return [b"" if self.dtype == "string" else 0 if self.dtype == "int64" else 0.0] * count


@dataclass
class ExampleInput:
    key: str
    """The signature's input that takes the records."""
    features: dict[str, Feature] = field(default_factory=dict)
    sequences: dict[str, Feature] = field(default_factory=dict)
    """These are the feature lists of a SequenceExample, whose context is `features`."""
    is_sequence: bool = False

    def record(self) -> bytes:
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
    def __init__(self, view: OpsView, op: Op) -> None:
        self._view, self._op = view, op

    def _values(self, wire: Wire) -> list[Any] | None:
        proto = self._view.constant(wire)
        try:
            stored = ProtoTensor(wire.name, proto) if proto else None
            return (
                stored.array().ravel().tolist() if stored and stored.size <= _MOST_VALUES else None
            )
        except ExplorerError:
            return None

    def _list(self, name: str) -> list[Any]:
        listed = self._op.attribute(name)
        return listed if isinstance(listed, list) else []

    def _keys(self, wires: Sequence[Wire]) -> list[bytes]:
        values = (value for wire in wires for value in self._values(wire) or ())
        return [key for key in values if isinstance(key, bytes)]

    def _described(
        self,
        loose: list[bytes],
        dense: list[bytes],
        prefix: str = "",
        defaults: Sequence[Wire] = (),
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
        for (key, dtype, shape), wire in zip(described, chain(last, repeat(None)), strict=False):
            default = self._values(wire) if wire else []
            features[key] = Feature(dtype, shape, default == [], default or None)
        return {key.decode(errors="replace"): feature for key, feature in features.items()}

    def features(self) -> dict[str, Feature]:
        inputs, kind, keys = self._op.inputs, self._op.kind, self._keys
        if kind == "ParseExample":
            split = 2 + len(self._list("sparse_types"))
            dense = inputs[split : split + len(self._list("Tdense"))]
            return self._described(keys(inputs[2:split]), keys(dense), "", inputs)
        if kind in ("ParseExampleV2", "ParseSequenceExampleV2"):
            prefix = "context_" if kind in SEQUENCE_OPS else ""
            loose = keys(inputs[2:3] + inputs[4:5])
            return self._described(loose, keys(inputs[3:4]), prefix, inputs)
        if kind == "ParseSingleSequenceExample":
            loose, dense_keys, *_ = self._listed_keys()
            return self._described(loose, dense_keys, "context_", inputs[:-1])
        prefix = "context_" if kind in SEQUENCE_OPS else ""
        loose, dense_keys = self._list(f"{prefix}sparse_keys"), self._list(f"{prefix}dense_keys")
        return self._described(loose, dense_keys, prefix, inputs)

    def _listed_keys(self) -> list[list[bytes]]:
        """The oldest op has one input for each key, in four runs."""
        wires = iter(self._op.inputs[2:])
        runs = ("Ncontext_sparse", "Ncontext_dense", "Nfeature_list_sparse", "Nfeature_list_dense")
        counts = (self._op.attribute(name) for name in runs)
        return [self._keys(list(islice(wires, max(0, n) if type(n) is int else 0))) for n in counts]

    def sequences(self) -> dict[str, Feature]:
        inputs, prefix = self._op.inputs, "feature_list_"
        if self._op.kind == "ParseSequenceExampleV2":
            loose, dense = self._keys(inputs[5:6] + inputs[7:8]), self._keys(inputs[6:7])
        elif self._op.kind == "ParseSingleSequenceExample":
            *_, loose, dense = self._listed_keys()
        else:
            loose, dense = self._list(f"{prefix}sparse_keys"), self._list(f"{prefix}dense_keys")
        return self._described(loose, dense, prefix)


@once_per_owner
def _parsers(document: Document) -> dict[str, list[Op]]:
    """The parsing ops are listed by signature."""
    parsers: dict[str, list[Op]] = defaultdict(list)
    if served := document.served:
        for op in served.ops(PARSE_OPS.__contains__):
            for key in served.runs(op):
                parsers[key].append(op)
    return parsers


def example_inputs(document: Document, signature: Signature) -> list[ExampleInput]:
    """List the inputs that take serialized records."""
    strings = {
        port.name: key
        for key, port in signature.inputs.items()
        if dtypes.base_dtype(port.dtype) == "string" and port.name
    }
    view = document.ops
    if not view or not strings or signature.key not in _parsers(document):
        return []
    keys = {view.wire(name): key for name, key in strings.items()}
    # The calls that lead to a shared function differ from one signature to the next.
    reach = document.reach_of(signature.key)
    parsed: dict[str, ExampleInput] = {}
    for op in reach.ops(PARSE_OPS.__contains__) if reach else ():
        near = islice(nearby([op.input(0)]), 16)
        before = [op.input(0), *(wire for source in near for wire in source.inputs)]
        sources = (view.source(wire, keys) for wire in before)
        only_key = next(iter(keys.values())) if len(keys) == 1 else None
        key = next((keys[source] for source in sources if source in keys), only_key)
        if key is not None:
            records, parser = parsed.setdefault(key, ExampleInput(key)), _Parser(view, op)
            records.features = dict(sorted((records.features | parser.features()).items()))
            if op.kind in SEQUENCE_OPS:
                records.is_sequence = True
                records.sequences = dict(sorted((records.sequences | parser.sequences()).items()))
    return [parsed[key] for key in signature.inputs if key in parsed]
