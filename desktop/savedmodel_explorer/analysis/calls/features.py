"""This module finds the tf.Example features that a signature parses, and fills a record."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from savedmodel_explorer.analysis.browsing import relations
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.model import dataflow
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.ops.computation import producer
from savedmodel_explorer.model.refs import OpRef
from savedmodel_explorer.model.signatures import Signature
from savedmodel_explorer.schema import dtypes, messages
from savedmodel_explorer.text import Shape

_PARSE_OPS = ("ParseExample", "ParseExampleV2", "ParseSingleExample")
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
    def __init__(self, document: Document, op: "messages.NodeDef", calls: list[OpRef]) -> None:
        self._document, self._op, self._calls = document, op, calls
        self._inputs = dataflow.data_inputs(op)

    def source(self, tensor: str) -> dataflow.Origin:
        return dataflow.origin(self._document, self._calls[-1].function, tensor, self._calls[:-1])

    def _values(self, tensor: str) -> list[Any] | None:
        proto = dataflow.constant_at(self._document, self.source(tensor))
        try:
            stored = ProtoTensor(tensor, proto) if proto else None
            return (
                stored.array().ravel().tolist() if stored and stored.size <= _MOST_VALUES else None
            )
        except ExplorerError:
            return None

    def _list(self, name: str) -> "messages.AttrValue.ListValue":
        return (self._op.attr.get(name) or messages.AttrValue()).list

    def _keys(self, tensors: Sequence[str]) -> list[bytes]:
        return [
            key
            for tensor in tensors
            for key in self._values(tensor) or ()
            if isinstance(key, bytes)
        ]

    def features(self) -> Iterator[tuple[bytes, Feature]]:
        inputs, dense_types = self._inputs, self._list("Tdense").type
        loose_types = [*self._list("sparse_types").type, *self._list("ragged_value_types").type]
        if self._op.op == "ParseExample":
            split = 2 + len(loose_types)
            loose, dense = (
                self._keys(inputs[2:split]),
                self._keys(inputs[split : split + len(dense_types)]),
            )
        elif self._op.op == "ParseExampleV2":
            loose, dense = self._keys(inputs[2:3] + inputs[4:5]), self._keys(inputs[3:4])
        else:
            loose, dense = list(self._list("sparse_keys").s), list(self._list("dense_keys").s)
        for key, dtype in zip(loose, loose_types, strict=False):
            yield key, Feature(dtypes.dtype_name(dtype), (None,))
        defaults = inputs[len(inputs) - len(dense_types) :]
        described = zip(
            dense, dense_types, self._list("dense_shapes").shape, defaults, strict=False
        )
        for key, dtype, shape, tensor in described:
            default = self._values(tensor)
            feature = Feature(dtypes.dtype_name(dtype), dtypes.shape_of(shape), default == [])
            feature.default = default or None
            yield key, feature


def example_input(document: Document, signature: Signature) -> ExampleInput | None:
    strings = {
        k: p
        for k, p in signature.inputs.items()
        if dtypes.base_dtype(p.dtype) == "string" and p.name
    }
    reach = relations.entry_points(document).get(signature.key)
    parsed = None
    for function, op in reach.ops() if reach and strings else ():
        if reach and op.op in _PARSE_OPS and op.input:
            parser = _Parser(document, op, reach.chain(OpRef(function, op.name)))
            before = dataflow.upstream(document, function, op.input[:1])
            tensors = [op.input[0], *(name for near in islice(before, 16) for name in near.input)]
            sources = [parser.source(tensor).name for tensor in tensors]
            fed = (k for name in sources for k, p in strings.items() if producer(p.name) == name)
            key = next(fed, next(iter(strings)) if len(strings) == 1 else None)
            if key is not None and (parsed is None or parsed.key == key):
                parsed = parsed or ExampleInput(key, {})
                parsed.features |= {k.decode(errors="replace"): f for k, f in parser.features()}
    if parsed:
        parsed.features = dict(sorted(parsed.features.items()))
    return parsed


def parses_sequences(document: Document, signature: Signature) -> bool:
    reach = relations.entry_points(document).get(signature.key)
    return any("SequenceExample" in op.op for _, op in (reach.ops() if reach else ()))
