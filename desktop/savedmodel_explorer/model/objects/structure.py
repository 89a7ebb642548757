"""Write StructuredValues out as Python would print them."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from savedmodel_explorer.base.text import type_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.schema import dtypes, messages


class TokenRole(StrEnum):
    """What a piece of a printed value stands for.

    A spec stands for tensors, and a value is a Python constant.
    """

    PLAIN = "plain"
    SPEC = "spec"
    VALUE = "value"


_SPEC_CLASSES = {
    1: "SparseTensorSpec",
    2: "IndexedSlicesSpec",
    3: "RaggedTensorSpec",
    4: "TensorArraySpec",
    5: "DatasetSpec",
    6: "IteratorSpec",
    7: "OptionalSpec",
    8: "PerReplicaSpec",
    9: "VariableSpec",
    10: "RowPartitionSpec",
}
"""The class for each value of TypeSpecProto.TypeSpecClass."""
_EXTENSION_TYPE = 13
"""The TypeSpecClass of a tf.experimental.ExtensionType, whose state is (name, value) pairs."""
_MOST_ELEMENTS_SHOWN = 24


class Token(NamedTuple):
    """A piece of a printed value, with what it stands for."""

    text: str
    role: TokenRole = TokenRole.PLAIN


def items_of(value: "messages.StructuredValue") -> list["messages.StructuredValue"]:
    """List the items of a list or a tuple. Any other value has none."""
    return [*value.list_value.values, *value.tuple_value.values]


def python_text(value: "messages.StructuredValue") -> str:
    """Write a value out as one string, as Python would print it."""
    return "".join(token.text for token in tokens(value))


def tokens(value: "messages.StructuredValue") -> list[Token]:
    """Write a value out in pieces that tell specs, constants and punctuation apart."""
    kind = value.WhichOneof("kind")
    if kind == "list_value":
        return _join_items("[", [("", item) for item in items_of(value)], "]")
    if kind == "tuple_value":
        items = items_of(value)
        return _join_items("(", [("", item) for item in items], ",)" if len(items) == 1 else ")")
    if kind == "dict_value":
        fields = value.dict_value.fields
        return _join_items("{", [(f"{key!r}: ", fields[key]) for key in sorted(fields)], "}")
    if kind == "named_tuple_value":
        named = value.named_tuple_value
        labelled = [(f"{pair.key}=", pair.value) for pair in named.values]
        return _join_items(f"{named.name}(", labelled, ")")
    if kind == "tensor_spec_value":
        return [Token(f"TensorSpec({_spec_fields(value.tensor_spec_value)})", TokenRole.SPEC)]
    if kind == "bounded_tensor_spec_value":
        spec = value.bounded_tensor_spec_value
        bounds = f"minimum={_array_text(spec.minimum)}, maximum={_array_text(spec.maximum)}"
        return [Token(f"BoundedTensorSpec({_spec_fields(spec)}, {bounds})", TokenRole.SPEC)]
    if kind == "type_spec_value":
        return [Token(type_spec_text(value.type_spec_value), TokenRole.SPEC)]
    return [Token(_constant_text(value, kind), TokenRole.VALUE)]


def _join_items(
    opening: str, items: Iterable[tuple[str, "messages.StructuredValue"]], closing: str
) -> list[Token]:
    out = [Token(opening)]
    for position, (label, item) in enumerate(items):
        if position:
            out.append(Token(", "))
        out += [Token(label), *tokens(item)]
    return [*out, Token(closing)]


def _constant_text(value: "messages.StructuredValue", kind: str | None) -> str:
    if kind is None:
        return "<unknown kind of value>"
    if kind == "none_value":
        return "None"
    if kind == "tensor_shape_value":
        shape = dtypes.shape_of(value.tensor_shape_value)
        return f"TensorShape({None if shape is None else list(shape)})"
    if kind == "tensor_dtype_value":
        return f"tf.{dtypes.dtype_name(value.tensor_dtype_value)}"
    if kind == "tensor_value":
        dtype = dtypes.dtype_name(value.tensor_value.dtype)
        return f"tf.constant({literal(value.tensor_value)}, dtype=tf.{dtype})"
    if kind == "numpy_value":
        return _array_text(value.numpy_value)
    return repr(getattr(value, kind))


def _shape_text(shape: "messages.TensorShapeProto") -> str:
    return "<unknown>" if shape.unknown_rank else str(dtypes.shape_of(shape))


def _spec_fields(spec: "messages.TensorSpecProto | messages.BoundedTensorSpecProto") -> str:
    dtype = dtypes.dtype_name(spec.dtype)
    name = spec.name or None
    return f"shape={_shape_text(spec.shape)}, dtype=tf.{dtype}, name={name!r}"


def literal(proto: "messages.TensorProto") -> str:
    """Write a small tensor as nested lists, and a large or unreadable one as its type.

    An empty one with several axes is written as its type too, since lists may hide its shape.
    """
    tensor = ProtoTensor("constant", proto)
    try:
        tensor.require_readable()
        if 0 < tensor.size <= _MOST_ELEMENTS_SHOWN:
            values = tensor.array()
            if values.dtype.kind == "f":
                # By way of text, so that float32's 0.1 does not grow digits as a float.
                values = values.astype(str).astype(float)
            return repr(values.tolist())
    except ExplorerError:
        pass
    return "[]" if tensor.shape == (0,) else f"<{type_text(tensor.dtype, tensor.shape)}>"


def _array_text(proto: "messages.TensorProto") -> str:
    return f"array({literal(proto)}, dtype={dtypes.dtype_name(proto.dtype)})"


def type_spec_text(spec: "messages.TypeSpecProto") -> str:
    """Write a composite spec, such as a RaggedTensorSpec, as a call of its class."""
    number = spec.type_spec_class
    name = _SPEC_CLASSES.get(number) or spec.type_spec_class_name or f"TypeSpec{number}"
    state = items_of(spec.type_state)
    # The state is usually a tuple of fields. One with no such items is shown whole.
    if not state and spec.HasField("type_state"):
        state = [spec.type_state]
    parts = [python_text(item) for item in state]
    if name == "VariableSpec" and state:
        # An older release, such as TensorFlow 2.3, stores only three fields.
        if len(state) > 3:
            labels = ["shape", "dtype", "trainable", "alias_id"]
        else:
            labels = ["shape", "dtype", "name"]
        parts[0] = _shape_text(state[0].tensor_shape_value)
        parts = [f"{label}={part}" for label, part in zip(labels, parts, strict=False)]
    elif name == "RowPartitionSpec" and len(state) == 4:
        # TensorFlow stores each of the three sizes as a TensorShape with one axis.
        sizes, dtype = [_first_size(item) for item in state[:-1]], parts[-1]
        pairs = zip(("nrows", "nvals", "uniform_row_length"), sizes, strict=True)
        parts = [*(f"{label}={size}" for label, size in pairs), f"dtype={dtype}"]
    elif number == _EXTENSION_TYPE and all(len(items_of(item)) == 2 for item in state):
        parts = [f"{key.string_value}={python_text(value)}" for key, value in map(items_of, state)]
    return f"{name}({', '.join(parts)})"


def _first_size(value: "messages.StructuredValue") -> int | None:
    shape = dtypes.shape_of(value.tensor_shape_value)
    return shape[0] if shape else None
