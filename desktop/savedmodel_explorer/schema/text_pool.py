"""Adapt the schema to what protobuf's parser of text format needs."""

from collections import deque
from functools import cache
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.message import Message

from savedmodel_explorer.schema import messages
from savedmodel_explorer.schema.classes import make_classes
from savedmodel_explorer.schema.reflection import short_name


class TextPool:
    """The schema as text format needs it: functions as messages, and the well-known Any."""

    def __init__(self) -> None:
        from google.protobuf import any_pb2, descriptor_pb2

        self._pool = descriptor_pool.DescriptorPool()
        self._classes: list[type] = []
        """Never read. It keeps the classes alive, as `make_classes` requires."""
        self._add(any_pb2.DESCRIPTOR.serialized_pb)
        for file in descriptor_pb2.FileDescriptorSet.FromString(messages.DESCRIPTORS).file:
            # A file must import the well-known Any before its fields can be changed to that type.
            file.dependency.append(any_pb2.DESCRIPTOR.name)
            pending = deque(file.message_type)
            while pending:
                message = pending.popleft()
                pending.extend(message.nested_type)
                for field in message.field:
                    if field.type_name == f".{messages.PACKAGE}.Any":
                        field.type_name = ".google.protobuf.Any"
                    elif (message.name, field.name) == ("FunctionDefLibrary", "function"):
                        field.type = field.TYPE_MESSAGE
                        field.type_name = f".{messages.PACKAGE}.FunctionDef"
            self._add(file.SerializeToString())

    def _add(self, serialized_file: bytes) -> None:
        file = self._pool.AddSerializedFile(serialized_file)
        self._classes += make_classes(file.message_types_by_name).values()

    def FindMessageTypeByName(self, name: str) -> Any:
        """Return the descriptor of a message, or an empty one if it is unknown.

        Text format calls this for a spelled-out Any, with TensorFlow's name of the type.
        `twin_of` calls it with our own name, so either package is taken off.
        """
        ours = short_name(name).removeprefix("tensorflow.")
        try:
            return self._pool.FindMessageTypeByName(f"{messages.PACKAGE}.{ours}")
        except KeyError:
            # NoneValue has no fields, so the foreign content is skipped as unknown.
            return self._pool.FindMessageTypeByName(f"{messages.PACKAGE}.NoneValue")

    def twin_of(self, message: Message) -> Message:
        """Make an empty message of the same type from this pool."""
        descriptor = self.FindMessageTypeByName(message.DESCRIPTOR.full_name)
        return message_factory.GetMessageClass(descriptor)()


@cache
def text_pool() -> TextPool:
    """Return the one pool for parsing text format, which is built on first use."""
    return TextPool()
