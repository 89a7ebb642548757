"""Make up the smallest input that a signature's types allow."""

import base64
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from savedmodel_explorer.analysis.calls.roles import InputRole, input_roles, is_named_as_mask
from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.base.text import Shape, listed
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.examples import ExampleInput, example_inputs
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.shapes import TensorType
from savedmodel_explorer.model.signatures import Encoding, Port, Signature
from savedmodel_explorer.schema import dtypes

_MASK_TYPES = ("bool", "int32", "int64", "float32")
"""The dtypes in which a mask is filled with ones. warmup_file.py can write ones only in these."""
_SIDES = (1, 8, 32, 64, 224)
"""The sizes that are tried, in this order, for a free axis such as an image's height."""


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
    """The first elements, where zeros would not do. The last one repeats along the only axis."""
    is_part: bool = False
    """Whether the input holds the indices of a sparse value, and so cannot be random."""
    role: InputRole = field(default_factory=InputRole)
    examples: ExampleInput | None = None
    """The features that the graph parses, if the input takes serialized tf.Examples."""

    @property
    def fill(self) -> int:
        """Return the number that a numeric sample is filled with."""
        return 1 if self.role.is_mask and self.dtype in _MASK_TYPES else 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def all_values(self) -> list[int]:
        """Spell out `values`, if there are any. The file sets the size, so check that first."""
        if not self.values:
            return []
        return self.values + self.values[-1:] * (self.size - len(self.values))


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
    if key is None:
        key = next(iter(offered))
    return offered[key]


def _smallest_shape(port: Port) -> tuple[int, ...]:
    """Make each unknown size 1. An input of unknown rank becomes a vector of one element."""
    if port.shape is None:
        return (1,)
    return tuple(1 if size is None else size for size in port.shape)


def _takes_ragged(document: Document, signature: Signature) -> bool:
    """Say whether a signature calls a function that was traced with a ragged argument."""
    reach = document.reach_of(signature.key)
    traces = document.meta.object_graph_def.concrete_functions if document.meta else {}
    if not reach:
        return False
    called = (traces[name] for name in reach.frames if name in traces)
    # Searching the message's text finds the spec at any depth of lists and dictionaries.
    return any("RAGGED_TENSOR_SPEC" in str(trace.canonicalized_input_signature) for trace in called)


def _numbered_vectors(key: str, by_key: dict[str, SampleInput]) -> list[SampleInput]:
    """List the inputs of rank 1 among KEY_1, KEY_2 and so on, up to the first that is absent."""
    numbered = []
    number = 1
    while sample := by_key.get(f"{key}_{number}"):
        numbered.append(sample)
        number += 1
    return [sample for sample in numbered if len(sample.shape) == 1]


def _could_be_sparse(indices: SampleInput, dense_shape: SampleInput) -> bool:
    """Say whether two inputs fit as the indices and the dense shape of one sparse value."""
    return (
        indices.dtype == dense_shape.dtype == "int64"
        and dense_shape.shape == indices.shape[1:]
        # A dense shape has one element for each axis.
        and dense_shape.size <= limits.TENSOR_RANK
    )


def _fill_sparse_and_ragged(
    document: Document, signature: Signature, inputs: list[SampleInput]
) -> None:
    """Give each sparse or ragged argument one element.

    Such an argument is several inputs, named x, x_1 and x_2. A sparse one has its indices, its
    values and its dense shape. A ragged one has its values, and then its row splits.
    """
    by_key = {sample.key: sample for sample in inputs}
    for first in inputs:
        parts = _numbered_vectors(first.key, by_key)
        if len(parts) == 2:
            _values, dense_shape = parts
            if _could_be_sparse(first, dense_shape):
                first.is_part = True
                dense_shape.values = [1] * dense_shape.size
                continue
        row_splits = [part for part in parts if part.dtype in ("int32", "int64")]
        if not row_splits or not _takes_ragged(document, signature):
            continue
        for part in row_splits:
            rows = max(1, part.shape[0] - 1)
            part.shape = (rows + 1,)
            # The first row holds the one element, and any others are empty.
            part.values = [0, 1]


def _sample(key: str, port: Port, role: InputRole, examples: ExampleInput | None) -> SampleInput:
    is_flag_of_unknown_rank = role.is_condition and port.shape is None
    shape = () if is_flag_of_unknown_rank else _smallest_shape(port)
    sample = SampleInput(
        key, dtypes.base_dtype(port.dtype), shape, port.shape, role=role, examples=examples
    )
    if examples:
        sample.text = examples.record()
    elif role.is_image:
        image = (RESOURCES / "sample.jpg").read_bytes()
        sample.text = base64.urlsafe_b64encode(image) if role.is_base64 else image
    return sample


def _fill_free_axes(shape: tuple[int | None, ...], side: int) -> tuple[int, ...]:
    """Give a free batch axis the size 1, and every other free axis the size `side`."""
    batch_size, *inner = shape
    return (batch_size or 1, *(size or side for size in inner))


def _enlarge_free_axes(document: Document, signature: Signature, inputs: list[SampleInput]) -> None:
    """Give the free axes of images and sequences the least size at which all shapes fit.

    Pooling and convolution need some room.
    """
    free: dict[str, tuple[int | None, ...]] = {}
    for sample in inputs:
        declared = signature.inputs[sample.key].shape or ()
        if len(declared) > 2 and None in declared[1:]:
            free[sample.key] = declared
    if not free or not document.flows:
        return
    flow = document.flows.of_signature(signature.key)
    for side in _SIDES:
        sizes = {key: _fill_free_axes(shape, side) for key, shape in free.items()}
        types = flow.types_for(sizes)
        # Types are inferred on demand, so a misfit shows only once the outputs are asked for.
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
    _fill_sparse_and_ragged(document, signature, inputs)
    _enlarge_free_axes(document, signature, inputs)
    return Call(document, signature, inputs)


def _as_ports(types: Mapping[str, TensorType]) -> dict[str, Port]:
    return {
        name: Port(name, known.dtype or "float32", known.shape) for name, known in types.items()
    }


def any_call(document: Document, key: str | None) -> Call:
    """Return the call of a signature. A Keras file or a bare graph has its network's."""
    if document.public_signatures or key is not None:
        return sample_call(document, key)
    network = network_of(document)
    input_ports, output_ports = _as_ports(network.inputs), _as_ports(network.outputs)
    inputs = [
        _sample(name, port, InputRole(is_mask=is_named_as_mask(name)), None)
        for name, port in input_ports.items()
    ]
    # Where sizes are free, the network may have found some at which its layers fit.
    if network.default_inputs:
        for sample in inputs:
            if sizes := network.default_inputs[sample.key].shape:
                sample.shape = tuple(size or 1 for size in sizes)
    return Call(document, Signature("", "", input_ports, output_ports), inputs)
