"""Put a field or a whole message into a few words."""

import struct
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from savedmodel_explorer.base.text import bytes_text, shape_text, shorten, type_text
from savedmodel_explorer.model.objects import structure
from savedmodel_explorer.schema import dtypes

LONGEST_VALUE = 2000


def scalar_text(field: FieldDescriptor, value: Any) -> str:
    """Write one value of a field that is no message, shortened if it is long."""
    if field.enum_type:
        named = field.enum_type.values_by_number.get(value)
        return named.name if named else f"{value} (unknown value)"
    if isinstance(value, bytes):
        more = f"… ({len(value):,} bytes)" if len(value) > 256 else ""
        return (bytes_text(value[:256]) or '""') + more
    if field.type == FieldDescriptor.TYPE_FLOAT:
        # The shortest decimal that gives the same float32.
        texts = (f"{value:.{digits}g}" for digits in range(1, 10))
        exact = struct.pack("f", value)
        fitting = (
            t for t in texts if abs(float(t)) < 3.4e38 and struct.pack("f", float(t)) == exact
        )
        return repr(float(next(fitting, value)))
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
            return ", ".join(_brief(field, value) for field, value in message.ListFields())
    named = message.DESCRIPTOR.fields_by_name.get("name")
    return str(message.name) if named else ""


def _brief(field: FieldDescriptor, value: Any) -> str:
    def text_of(item: Any) -> str:
        return message_summary(item) if field.message_type else scalar_text(field, item)

    if not field.is_repeated:
        return text_of(value)
    more = ", …" if len(value) > 16 else ""
    return shorten(f"[{', '.join(map(text_of, value[:16]))}{more}]")
