"""Label what one op does, in a form that does not depend on names or spellings."""

import zlib
from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

from savedmodel_explorer.analysis.tensors.cells import element_text
from savedmodel_explorer.base.text import shorten, size_text, type_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.model.ops.body import Body
from savedmodel_explorer.model.ops.view import Op
from savedmodel_explorer.schema import messages, op_table

_INCIDENTAL = frozenset(
    {"shared_name", "container", "frame_name", "tensor_array_name", "stack_name", "debug_name"}
    | {"config", "config_proto", "executor_type", "allowed_devices", "use_node_name_sharing"}
    | {"output_shapes", "Tin", "Tout", "token", "metadata", "message", "summarize"}
)
"""The attributes that are taken to leave an op's result alone.

They are names, messages, options for placing and running the op, and derived types and shapes.
"""
_SEEDS = ("seed", "seed2")
_SHOWN_VALUES = 6
_MOST_CONSTANT_CHARACTERS = 80
_MOST_SETTING_CHARACTERS = 60


class Label(NamedTuple):
    """An op's kind and the settings that affect its result."""

    kind: str
    settings: tuple[tuple[str, bytes], ...] = ()
    identity: Hashable = None
    """Which input, variable or constant this is, or which of several twins."""


def op_label(body: Body, position: int, with_seeds: bool) -> Label:
    """Label an op, leaving out default values, functions and incidental attributes.

    Those include TensorFlow's own notes, such as `_output_shapes`. A function is left out because
    its name is generated, so the evaluator compares its body instead. Random seeds count only
    `with_seeds`, so that graphs which differ in nothing else can be found to compute alike.
    """
    kind = body.kinds[position]
    settings = []
    for name, value in body.node(position).attr.items():
        if name.startswith("_") or name in _INCIDENTAL or (name in _SEEDS and not with_seeds):
            continue
        if value.HasField("func") or value.list.func or value == op_table.default_of(kind, name):
            continue
        settings.append((name, value.SerializeToString(deterministic=True)))
    return Label(kind, tuple(sorted(settings)))


def constant_label(proto: "messages.TensorProto") -> Label:
    """Label a constant by its content."""
    return Label("Const", (), ProtoTensor("", proto).identity)


def constant_text(proto: "messages.TensorProto") -> str:
    """Show a small constant's values, or else its dtype and shape."""
    tensor = ProtoTensor("", proto)
    with suppress(ExplorerError):
        if 0 < tensor.size <= _SHOWN_VALUES:
            values = ", ".join(element_text(value) for value in tensor.array().flat)
            return shorten(f"[{values}]" if tensor.shape else values, _MOST_CONSTANT_CHARACTERS)
    return type_text(tensor.dtype, tensor.shape)


def _setting_text(value: object) -> str:
    """Write an attribute's value. Binary data, such as compiled code, shows a size and checksum."""
    if isinstance(value, bytes) and not (value.isascii() and value.decode().isprintable()):
        return f"{size_text(len(value))} of binary data (checksum {zlib.crc32(value):08x})"
    return shorten(str(value), _MOST_SETTING_CHARACTERS)


def unlike_settings(old: Op, new: Op, labels: tuple[Label, Label]) -> tuple[str, str]:
    """Write the attributes in which two ops differ, as they were and as they are."""
    old_label, new_label = labels
    differing = set(old_label.settings) ^ set(new_label.settings)
    names = sorted({name for name, _ in differing})
    before, after = (
        ", ".join(f"{name}={_setting_text(op.attribute(name))}" for name in names)
        for op in (old, new)
    )
    return before, after
