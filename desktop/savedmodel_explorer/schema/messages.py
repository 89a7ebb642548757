"""Make a class for each message in protos/. messages.pyi lists them.

They live in a pool of their own, so they never clash with those of a real TensorFlow.
"""

from google.protobuf import descriptor_pool

from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.schema import wire
from savedmodel_explorer.schema.classes import make_classes

PACKAGE = "savedmodel_explorer"
"""The protobuf package of the files in protos/, with which each full type name starts."""
DESCRIPTORS = (RESOURCES / "schema" / "descriptors.binpb").read_bytes()
POOL = descriptor_pool.DescriptorPool()
# DESCRIPTORS is a serialized FileDescriptorSet, so each of its fields is one .proto file.
for _field in wire.fields(DESCRIPTORS):
    _file = POOL.AddSerializedFile(DESCRIPTORS[_field.payload : _field.end])
    globals().update(make_classes(_file.message_types_by_name))
