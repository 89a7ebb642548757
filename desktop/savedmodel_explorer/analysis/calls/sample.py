"""This module makes up the smallest input that a signature's types allow."""

import math
from dataclasses import dataclass

from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.examples import ExampleInput, example_inputs
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.signatures import Encoding, Port, Signature
from savedmodel_explorer.schema import dtypes
from savedmodel_explorer.text import listed


@dataclass
class SampleInput:
    key: str
    dtype: str
    shape: tuple[int, ...]
    text: bytes = b""
    """What fills a string input."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass
class Call:
    document: Document
    signature: Signature
    inputs: list[SampleInput]
    """The dense ones; sparse and composite inputs have no single tensor to send."""
    examples: ExampleInput | None

    @property
    def tags(self) -> str:
        return ",".join(self.document.tags)


def choose_signature(document: Document, key: str | None) -> Signature:
    document.require(Part.GRAPH)
    offered = {signature.key: signature for signature in document.public_signatures}
    if not offered:
        raise wrong_call(f"{document.location.title} has no signatures", "Export it with one.")
    if key is not None and key not in offered:
        raise wrong_call(f"There is no signature {key!r}", f"Use one of: {listed(offered, 20)}.")
    return offered[next(iter(offered)) if key is None else key]


def _shape(port: Port) -> tuple[int, ...]:
    known = (None,) if port.shape is None else port.shape
    return tuple(1 if size is None else size for size in known)


def sample_call(document: Document, key: str | None) -> Call:
    signature = choose_signature(document, key)
    examples = next(iter(example_inputs(document, signature)), None)
    inputs = [
        SampleInput(name, dtypes.base_dtype(port.dtype), _shape(port))
        for name, port in signature.inputs.items()
        if port.encoding == Encoding.DENSE
    ]
    for sample in inputs:
        if examples and sample.key == examples.key:
            sample.text = examples.record()
    return Call(document, signature, inputs, examples)
