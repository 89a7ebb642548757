"""A class for each message in protos/, made on first use. messages.pyi lists them.

They live in a pool of their own, so they never clash with those of a real TensorFlow.
"""

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor

from savedmodel_explorer.bundled import RESOURCES
from savedmodel_explorer.schema import wire

PACKAGE = "savedmodel_explorer"
DESCRIPTORS = (RESOURCES / "schema" / "descriptors.binpb").read_bytes()
POOL = descriptor_pool.DescriptorPool()
for _file in wire.fields(DESCRIPTORS):
    POOL.AddSerializedFile(DESCRIPTORS[_file.payload : _file.end])


def _make_class(descriptor: Descriptor) -> type:
    made = message_factory.GetMessageClass(descriptor)
    for nested in descriptor.nested_types:
        setattr(made, nested.name, _make_class(nested))
    return made


def __getattr__(name: str) -> type:
    try:
        made = globals()[name] = _make_class(POOL.FindMessageTypeByName(f"{PACKAGE}.{name}"))
    except KeyError:
        raise AttributeError(name) from None
    return made
