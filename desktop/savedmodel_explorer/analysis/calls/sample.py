"""Make up the smallest input that a signature's types allow."""

import base64
import math
from dataclasses import dataclass, field
from itertools import count, takewhile

from savedmodel_explorer.analysis.calls.roles import InputRole, input_roles, is_named_as_mask
from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.base.text import Shape, listed
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.examples import ExampleInput, example_inputs
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.signatures import Encoding, Port, Signature
from savedmodel_explorer.schema import dtypes

_MASK_TYPES = ("bool", "int32", "int64", "float32")
_SIDES = (1, 8, 32, 64, 224)


@dataclass
class SampleInput:
    """A made-up value for one dense input, described without being built."""

    key: str
    dtype: str
    shape: tuple[int, ...]
    declared: Shape
    """The shape that the model takes, of which `shape` is an instance."""
    text: bytes = b""
    """The bytes that fill a string input."""
    values: list[int] | None = None
    """The elements, where zeros would not do. The input then has one axis."""
    is_part: bool = False
    """Whether the input holds the indices of a sparse value, and so cannot be random."""
    role: InputRole = field(default_factory=InputRole)
    examples: ExampleInput | None = None

    @property
    def fill(self) -> int:
        """Return the number that a numeric sample is filled with."""
        return int(self.role.is_mask and self.dtype in _MASK_TYPES)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass
class Call:
    """A signature of a document, with a sample for each input that can be sent."""

    document: Document
    signature: Signature
    inputs: list[SampleInput]
    """The dense ones; sparse and composite inputs have no single tensor to send."""

    @property
    def examples(self) -> ExampleInput | None:
        """Return the features of the first input that takes records."""
        return next((sample.examples for sample in self.inputs if sample.examples), None)

    @property
    def tags(self) -> str:
        return ",".join(self.document.tags)


def choose_signature(document: Document, key: str | None) -> Signature:
    """Return the public signature with this key, or the first for None. Raise if it is absent."""
    document.require(Part.GRAPH)
    offered = {signature.key: signature for signature in document.public_signatures}
    if not offered:
        fix = "Export it with one."
        if not document.is_servable:
            fix = "Only a SavedModel is run or served. Export the model as one."
        raise wrong_call(f"{document.location.title} has no signatures", fix)
    if key is not None and key not in offered:
        raise wrong_call(f"There is no signature {key!r}", f"Use one of: {listed(offered, 20)}.")
    return offered[next(iter(offered)) if key is None else key]


def _shape(port: Port) -> tuple[int, ...]:
    known = (None,) if port.shape is None else port.shape
    return tuple(1 if size is None else size for size in known)


def _takes_ragged(document: Document, signature: Signature) -> bool:
    reach = document.reach_of(signature.key)
    traces = document.meta.object_graph_def.concrete_functions if document.meta else {}
    if not reach:
        return False
    called = (traces[name] for name in reach.frames if name in traces)
    return any("RAGGED_TENSOR_SPEC" in str(trace.canonicalized_input_signature) for trace in called)


def _fill_parts(document: Document, signature: Signature, inputs: list[SampleInput]) -> None:
    """A sparse or ragged argument is several inputs, named x, x_1, x_2. Give it one element."""
    by_key = {sample.key: sample for sample in inputs}
    for first in inputs:
        numbered = (by_key.get(f"{first.key}_{number}") for number in count(1))
        parts = [part for part in takewhile(bool, numbered) if part and len(part.shape) == 1]
        has_indices = len(parts) == 2 and first.dtype == parts[1].dtype == "int64"
        if (
            has_indices
            and parts[1].shape == first.shape[1:]
            and parts[1].size <= limits.TENSOR_RANK
        ):
            first.is_part = True
            parts[1].values = [1] * parts[1].size
            continue
        splits = [part for part in parts if part.dtype in ("int32", "int64")]
        if splits and _takes_ragged(document, signature):
            for part in (part for part in splits if part.shape[0] < 1000):
                rows = max(1, part.shape[0] - 1)
                part.shape = (rows + 1,)
                part.values = [0] + [1] * rows


def _sample(key: str, port: Port, role: InputRole, examples: ExampleInput | None) -> SampleInput:
    shape = () if role.is_condition and port.shape is None else _shape(port)
    sample = SampleInput(
        key, dtypes.base_dtype(port.dtype), shape, port.shape, role=role, examples=examples
    )
    if examples:
        sample.text = examples.record()
    elif role.is_image:
        image = (RESOURCES / "sample.jpg").read_bytes()
        sample.text = base64.urlsafe_b64encode(image) if role.is_base64 else image
    return sample


def _enlarge(document: Document, signature: Signature, inputs: list[SampleInput]) -> None:
    """Pooling and convolution need some room, so free axes get the least size that fits."""
    free = {
        sample.key: shape
        for sample in inputs
        if len(shape := signature.inputs[sample.key].shape or ()) > 2 and None in shape[1:]
    }
    if not free or not document.flows:
        return
    flow = document.flows.of_signature(signature.key)
    for side in _SIDES:
        sizes = {
            key: (shape[0] or 1, *(n or side for n in shape[1:])) for key, shape in free.items()
        }
        types = flow.types_for(sizes)
        for end in flow.outputs.values():
            types.inferred(end)
        if not types.has_misfit:
            for sample in inputs:
                sample.shape = sizes.get(sample.key, sample.shape)
            return


def sample_call(document: Document, key: str | None) -> Call:
    """Make up the smallest inputs for a signature, or for the first one if `key` is None."""
    signature = choose_signature(document, key)
    examples = {records.key: records for records in example_inputs(document, signature)}
    roles = input_roles(document, signature)
    inputs = [
        _sample(name, port, roles[name], examples.get(name))
        for name, port in signature.inputs.items()
        if port.encoding == Encoding.DENSE
    ]
    _fill_parts(document, signature, inputs)
    _enlarge(document, signature, inputs)
    return Call(document, signature, inputs)


def any_call(document: Document, key: str | None) -> Call:
    """Return the call of a signature. A Keras file or a bare graph has its network's."""
    if document.public_signatures or key is not None:
        return sample_call(document, key)
    network = network_of(document)
    taken, given = (
        {name: Port(name, known.dtype or "float32", known.shape) for name, known in ends.items()}
        for ends in (network.inputs, network.outputs)
    )
    inputs = [
        _sample(name, port, InputRole(is_mask=is_named_as_mask(name)), None)
        for name, port in taken.items()
    ]
    if network.default_inputs:
        for sample in inputs:
            if sizes := network.default_inputs[sample.key].shape:
                sample.shape = tuple(size or 1 for size in sizes)
    return Call(document, Signature("", "", taken, given), inputs)
