"""Read the ways to call a model: its SignatureDefs, and the traces of its saved functions."""

from dataclasses import dataclass
from enum import StrEnum

from savedmodel_explorer.base.text import Shape, natural_key, type_text
from savedmodel_explorer.schema import dtypes, messages

INIT_KEY = "__saved_model_init_op"
INTERNAL_KEYS = (INIT_KEY, "__saved_model_train_op")
DEFAULT_KEY = "serving_default"


class Encoding(StrEnum):
    """The ways in which an input or output is made of tensors."""

    DENSE = "dense"
    SPARSE = "sparse"
    COMPOSITE = "composite"


@dataclass(frozen=True)
class Port:
    """One input or output."""

    name: str
    """Its tensor in the graph; empty for a value that is several tensors."""
    dtype: str
    shape: Shape
    encoding: Encoding = Encoding.DENSE
    parts: tuple["Port", ...] = ()
    """The tensors that a sparse or composite value is made of."""
    optional: bool = False

    @property
    def tensor_names(self) -> list[str]:
        """The names of all the graph's tensors that it is made of."""
        if self.name:
            return [self.name]
        return [name for part in self.parts for name in part.tensor_names]

    @property
    def type_text(self) -> str:
        if self.encoding == Encoding.COMPOSITE:
            return f"composite of {', '.join(part.type_text for part in self.parts)}"
        prefix = "sparse " if self.encoding == Encoding.SPARSE else ""
        return prefix + type_text(self.dtype, self.shape)


@dataclass(frozen=True)
class Signature:
    """A named way to call a meta graph, with its inputs and outputs by key."""

    key: str
    method_name: str
    inputs: dict[str, Port]
    outputs: dict[str, Port]

    @property
    def is_internal(self) -> bool:
        """Whether it is TensorFlow's own init op or train op."""
        return self.key in INTERNAL_KEYS

    @property
    def fed(self) -> list[str]:
        """The names of the tensors behind all the inputs."""
        return [name for port in self.inputs.values() for name in port.tensor_names]

    @property
    def fetched(self) -> list[str]:
        """The names of the tensors behind all the outputs."""
        return [name for port in self.outputs.values() for name in port.tensor_names]


def _read_port(info: "messages.TensorInfo", optional: bool = False) -> Port:
    dtype, shape = dtypes.dtype_name(info.dtype), dtypes.shape_of(info.tensor_shape)
    if info.HasField("coo_sparse"):
        sparse = info.coo_sparse
        rank = None if shape is None else len(shape)
        parts = (
            Port(sparse.indices_tensor_name, "int64", (None, rank)),
            Port(sparse.values_tensor_name, dtype, (None,)),
            Port(sparse.dense_shape_tensor_name, "int64", (rank,)),
        )
        return Port("", dtype, shape, Encoding.SPARSE, parts)
    if info.HasField("composite_tensor"):
        components = tuple(map(_read_port, info.composite_tensor.components))
        return Port("", dtype, shape, Encoding.COMPOSITE, components)
    return Port(info.name, dtype, shape, optional=optional)


def _listing_order(key: str) -> tuple[int, str]:
    """Return a sort key that puts the default signature first and the internal ones last."""
    if key == DEFAULT_KEY:
        return 0, key
    if key in INTERNAL_KEYS:
        return 2, key
    return 1, key


def read_signatures(meta: "messages.MetaGraphDef") -> dict[str, Signature]:
    """Read a meta graph's signatures by key, with the default first and internal ones last."""
    signatures = {}
    for key in sorted(meta.signature_def, key=_listing_order):
        stored = meta.signature_def[key]
        inputs = {
            name: _read_port(stored.inputs[name], optional=name in stored.defaults)
            for name in sorted(stored.inputs, key=natural_key)
        }
        outputs = {
            name: _read_port(stored.outputs[name])
            for name in sorted(stored.outputs, key=natural_key)
        }
        signatures[key] = Signature(key, stored.method_name, inputs, outputs)
    return signatures


def trace_names(node: "messages.SavedObject") -> list[str]:
    """List the library functions behind a saved function or a bare concrete function."""
    if node.HasField("bare_concrete_function"):
        return [node.bare_concrete_function.concrete_function_name]
    return list(node.function.concrete_functions)
