"""This module finds the tf.Example features that a signature parses, and fills a record."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.ops.view import Op, OpsView, Wire, nearby
from savedmodel_explorer.model.signatures import Signature
from savedmodel_explorer.schema import dtypes, messages
from savedmodel_explorer.text import Shape

PARSE_OPS = ("ParseExample", "ParseExampleV2", "ParseSingleExample")
_MOST_VALUES = 2**22


@dataclass
class Feature:
    dtype: str
    shape: Shape
    required: bool = False
    default: list[Any] | None = None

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
    features: dict[str, Feature]

    def record(self) -> bytes:
        example = messages.Example()
        for name, feature in self.features.items():
            slot = example.features.feature[name]
            lists: dict[str, Any] = {"string": slot.bytes_list, "int64": slot.int64_list}
            lists.get(feature.dtype, slot.float_list).value.extend(feature.sample)
        return example.SerializeToString(deterministic=True)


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

    def features(self) -> Iterator[tuple[bytes, Feature]]:
        inputs, dense_types = self._op.inputs, self._list("Tdense")
        loose_types = [*self._list("sparse_types"), *self._list("ragged_value_types")]
        if self._op.kind == "ParseExample":
            split = 2 + len(loose_types)
            loose = self._keys(inputs[2:split])
            dense = self._keys(inputs[split : split + len(dense_types)])
        elif self._op.kind == "ParseExampleV2":
            loose, dense = self._keys(inputs[2:3] + inputs[4:5]), self._keys(inputs[3:4])
        else:
            loose, dense = self._list("sparse_keys"), self._list("dense_keys")
        for key, dtype in zip(loose, loose_types, strict=False):
            yield key, Feature(dtype, (None,))
        defaults = inputs[len(inputs) - len(dense_types) :]
        described = zip(dense, dense_types, self._list("dense_shapes"), defaults, strict=False)
        for key, dtype, shape, wire in described:
            default = self._values(wire)
            yield key, Feature(dtype, shape, default == [], default or None)


def example_input(document: Document, signature: Signature) -> ExampleInput | None:
    if not (view := document.ops):
        return None
    strings = {
        view.wire(port.name): key
        for key, port in signature.inputs.items()
        if dtypes.base_dtype(port.dtype) == "string" and port.name
    }
    reach = document.reach_of(signature.key) if strings else None
    parsed = None
    for op in reach.ops(PARSE_OPS.__contains__) if reach else ():
        before = [
            op.input(0),
            *(w for near in islice(nearby([op.input(0)]), 16) for w in near.inputs),
        ]
        sources = (view.source(wire, strings) for wire in before)
        only_key = next(iter(strings.values())) if len(strings) == 1 else None
        key = next((strings[source] for source in sources if source in strings), only_key)
        if key is not None and (parsed is None or parsed.key == key):
            parsed = parsed or ExampleInput(key, {})
            features = _Parser(view, op).features()
            parsed.features |= {name.decode(errors="replace"): found for name, found in features}
    if parsed:
        parsed.features = dict(sorted(parsed.features.items()))
    return parsed


def parses_sequences(document: Document, signature: Signature) -> bool:
    reach = document.reach_of(signature.key)
    return reach is not None and any(reach.ops(lambda kind: "SequenceExample" in kind))
