"""Make the message classes for a file of descriptors."""

from collections.abc import Mapping

from google.protobuf import message_factory
from google.protobuf.descriptor import Descriptor

_KEPT_FIELDS: list[object] = []
"""Every field's descriptor, kept alive because protobuf caches these only weakly too."""


def make_classes(descriptors: Mapping[str, Descriptor]) -> dict[str, type]:
    """Make a class for each message, with those nested in it. The caller must keep them all.

    protobuf holds a class only weakly. If one thread picks up a class while another is collecting
    it as garbage, the interpreter crashes.
    """
    made: dict[str, type] = {
        name: message_factory.GetMessageClass(descriptor)
        for name, descriptor in descriptors.items()
    }
    for name, outer in made.items():
        _KEPT_FIELDS.extend(descriptors[name].fields)
        for inner_name, inner in make_classes(descriptors[name].nested_types_by_name).items():
            setattr(outer, inner_name, inner)
    return made
