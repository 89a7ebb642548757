"""Put a field or a whole message into a few words."""

import struct
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from savedmodel_explorer.base.text import bytes_text, shape_text, shorten, type_text
from savedmodel_explorer.model.objects import structure
from savedmodel_explorer.schema import dtypes

LONGEST_VALUE = 2000
_MOST_BYTES = 256
_MOST_ITEMS = 16
_FLOAT32_DIGITS = 9
"""So many digits tell any two float32 values apart."""
_FLOAT32_LIMIT = 3.4e38
"""A number rounded up beyond this may no longer fit in a float32."""


def _shortest_float32(value: float) -> float:
    """Return the number with the fewest decimal digits that gives the same float32."""
    exact = struct.pack("f", value)
    for digits in range(1, _FLOAT32_DIGITS + 1):
        rounded = float(f"{value:.{digits}g}")
        if abs(rounded) < _FLOAT32_LIMIT and struct.pack("f", rounded) == exact:
            return rounded
    return float(value)


def scalar_text(field: FieldDescriptor, value: Any) -> str:
    """Write one value of a field that is no message, shortened if it is long."""
    if field.enum_type:
        named = field.enum_type.values_by_number.get(value)
        return named.name if named else f"{value} (unknown value)"
    if isinstance(value, bytes):
        more = f"… ({len(value):,} bytes)" if len(value) > _MOST_BYTES else ""
        return (bytes_text(value[:_MOST_BYTES]) or '""') + more
    if field.type == FieldDescriptor.TYPE_FLOAT:
        return repr(_shortest_float32(value))
    if isinstance(value, bool):
        return str(value).lower()
    return shorten(str(value), LONGEST_VALUE) or '""'


def message_summary(message: Any) -> str:
    """Put a message in a few words, so that most never need opening."""
    match message.DESCRIPTOR.name:
        case "TensorShapeProto":
            return "unknown rank" if message.unknown_rank else shape_text(dtypes.shape_of(message))
        case "StructuredValue":
            return shorten(structure.python_text(message), LONGEST_VALUE)
        case "TypeSpecProto":
            return structure.type_spec_text(message)
        case "TensorProto" | "TensorInfo":
            shape = dtypes.shape_of(message.tensor_shape)
            return type_text(dtypes.dtype_name(message.dtype), shape)
        case "SavedVariable" | "TensorSpecProto":
            return type_text(dtypes.dtype_name(message.dtype), dtypes.shape_of(message.shape))
        case "NodeDef":
            return f"{message.name} = {message.op}"
        case "PairValue":
            return f"{message.key}={message_summary(message.value)}"
        case "SerializedTensor":
            return str(message.checkpoint_key)
        case "AttrValue" | "ListValue" | "BoolValue" | "Dim":
            return ", ".join(_field_summary(field, value) for field, value in message.ListFields())
    named = message.DESCRIPTOR.fields_by_name.get("name")
    return str(message.name) if named else ""


def _field_summary(field: FieldDescriptor, value: Any) -> str:
    def text_of(item: Any) -> str:
        return message_summary(item) if field.message_type else scalar_text(field, item)

    if not field.is_repeated:
        return text_of(value)
    more = ", …" if len(value) > _MOST_ITEMS else ""
    return shorten(f"[{', '.join(map(text_of, value[:_MOST_ITEMS]))}{more}]")
