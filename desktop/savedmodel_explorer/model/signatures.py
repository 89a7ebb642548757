"""Turn SignatureDefs into plain data."""

from dataclasses import dataclass
from enum import StrEnum

from savedmodel_explorer.schema import dtypes, messages
from savedmodel_explorer.text import Shape, natural_key, type_text

INIT_KEY = "__saved_model_init_op"
INTERNAL_KEYS = (INIT_KEY, "__saved_model_train_op")
DEFAULT_KEY = "serving_default"


class Encoding(StrEnum):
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
    optional: bool = False

    @property
    def tensor_names(self) -> list[str]:
        return [self.name] if self.name else [n for p in self.parts for n in p.tensor_names]

    @property
    def type_text(self) -> str:
        if self.encoding == Encoding.COMPOSITE:
            return f"composite of {', '.join(part.type_text for part in self.parts)}"
        return ("sparse " if self.encoding == Encoding.SPARSE else "") + type_text(
            self.dtype, self.shape
        )


@dataclass(frozen=True)
class Signature:
    key: str
    method_name: str
    inputs: dict[str, Port]
    outputs: dict[str, Port]

    @property
    def is_internal(self) -> bool:
        return self.key in INTERNAL_KEYS

    @property
    def fed(self) -> list[str]:
        return [name for port in self.inputs.values() for name in port.tensor_names]

    @property
    def fetched(self) -> list[str]:
        return [name for port in self.outputs.values() for name in port.tensor_names]


def _port(info: "messages.TensorInfo", optional: bool = False) -> Port:
    dtype, shape = dtypes.dtype_name(info.dtype), dtypes.shape_of(info.tensor_shape)
    if info.HasField("coo_sparse"):
        sparse = info.coo_sparse
        parts = (
            Port(
                sparse.indices_tensor_name, "int64", (None, None if shape is None else len(shape))
            ),
            Port(sparse.values_tensor_name, dtype, (None,)),
            Port(sparse.dense_shape_tensor_name, "int64", (None if shape is None else len(shape),)),
        )
        return Port("", dtype, shape, Encoding.SPARSE, parts)
    if info.HasField("composite_tensor"):
        return Port(
            "",
            dtype,
            shape,
            Encoding.COMPOSITE,
            tuple(map(_port, info.composite_tensor.components)),
        )
    return Port(info.name, dtype, shape, optional=optional)


def read_signatures(meta: "messages.MetaGraphDef") -> dict[str, Signature]:
    """The default comes first, and internal ones last."""
    signatures = {}
    for key in sorted(meta.signature_def, key=lambda k: (k != DEFAULT_KEY, k in INTERNAL_KEYS, k)):
        stored = meta.signature_def[key]
        inputs = {
            name: _port(stored.inputs[name], name in stored.defaults)
            for name in sorted(stored.inputs, key=natural_key)
        }
        outputs = {n: _port(stored.outputs[n]) for n in sorted(stored.outputs, key=natural_key)}
        signatures[key] = Signature(key, stored.method_name, inputs, outputs)
    return signatures
