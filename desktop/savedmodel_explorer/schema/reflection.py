"""Tell a field's type and help text from the descriptors."""

import json
from functools import cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.schema import messages

_SCALARS = {
    getattr(FieldDescriptor, name): name.removeprefix("TYPE_").lower()
    for name in dir(FieldDescriptor)
    if name.startswith("TYPE_")
}


def short_name(full_name: str) -> str:
    """Take our package's prefix off the full name of a message or field."""
    return full_name.removeprefix(messages.PACKAGE + ".")


@cache
def _help_table() -> dict[str, str]:
    table: dict[str, str] = json.loads((RESOURCES / "schema" / "help.json").read_bytes())
    return table


def field_help(field: FieldDescriptor) -> str:
    """Return a field's one-line comment from protos/, or ""."""
    return _help_table().get(short_name(field.full_name), "")


def is_map(field: Any) -> bool:
    """Say whether a field is a map, which protobuf stores as repeated entry messages."""
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def element_field(field: FieldDescriptor) -> FieldDescriptor:
    """Return the field that describes one element: a map's value, else the field itself."""
    if field.message_type and is_map(field):
        return field.message_type.fields_by_name["value"]
    return field


def element_type(field: FieldDescriptor) -> str:
    """Name a field's message, enum or scalar type, whether or not it repeats."""
    named = field.message_type or field.enum_type
    return named.name if named else _SCALARS[field.type]


def field_type(field: FieldDescriptor) -> str:
    """Write a field's type as a .proto file does, with `repeated` or `map<...>`."""
    if field.message_type and is_map(field):
        return f"map<{', '.join(element_type(part) for part in field.message_type.fields)}>"
    return ("repeated " if field.is_repeated else "") + element_type(field)
