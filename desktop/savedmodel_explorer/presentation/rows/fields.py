"""Outline any message's fields. Descriptors drive this, so none can be missed."""

from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from savedmodel_explorer.analysis.browsing.message_text import (
    LONGEST_VALUE,
    message_summary,
    scalar_text,
)
from savedmodel_explorer.base.text import counted, shorten
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.saved import parsed_json
from savedmodel_explorer.model.ops.computation import producer
from savedmodel_explorer.model.refs import (
    TOP_LEVEL,
    FileRef,
    FunctionRef,
    ObjectRef,
    OpRef,
    Ref,
    TensorRef,
)
from savedmodel_explorer.presentation.rows.outline import Entry, Lazy, mapped
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.schema import messages, reflection

COLUMNS = ("Field", "Value", "Type", "Meaning")
_NODE_ID_FIELDS = {
    "node_id",
    "original_variable_node_id",
    "slot_variable_node_id",
    "bound_inputs",
    "save_function",
    "restore_function",
}
_FUNCTION_NAME_FIELDS = {
    "SavedFunction.concrete_functions",
    "SavedBareConcreteFunction.concrete_function_name",
    "CapturedTensor.concrete_function",
    "NameAttrList.name",
    "NodeDef.op",
}
"""The fields that may name a function. `NodeDef.op` does so where a node calls one directly."""
_OP_NAME_FIELDS = {
    "SavedConstant.operation",
    "NodeDef.input",
    "TensorInfo.name",
    "FunctionDef.ret",
    "SaverDef.restore_op_name",
    "SaverDef.save_tensor_name",
    "SaverDef.filename_tensor_name",
    "CollectionDef.NodeList.value",
    "TensorInfo.CooSparse.values_tensor_name",
    "TensorInfo.CooSparse.indices_tensor_name",
    "TensorInfo.CooSparse.dense_shape_tensor_name",
}
_JSON_FIELDS = {"SavedUserObject.metadata", "KerasSavedObject.metadata"}
_MOST_JSON_ITEMS_IN_A_CELL = 50
_MOST_ITEMS_EXPANDED = 24
_EXPANDED_REPEATED_FIELDS = {"attr", "input", "inputs", "outputs", "attributes"}
_EXPANDED_MESSAGES = {
    "SavedVariable",
    "SavedUserObject",
    "SavedFunction",
    "SavedAsset",
    "SavedBareConcreteFunction",
    "SavedConstant",
    "SavedResource",
    "CapturedTensor",
}


def json_entry(name: str, value: Any, expanded: bool = False) -> Entry:
    """Turn a JSON value into an entry, whose children are made on demand."""
    if not isinstance(value, dict | list):
        return Entry((name, shorten(repr(value), LONGEST_VALUE), "JSON", ""))
    items = list(value.items() if isinstance(value, dict) else enumerate(value))
    if isinstance(value, dict) and isinstance(value.get("class_name"), str):
        text = value["class_name"]
    elif isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        text = repr(value[:_MOST_JSON_ITEMS_IN_A_CELL])
    else:
        text = counted(len(items), "item")
    children = mapped(items, _json_item_entry)
    return Entry((name, shorten(text), "JSON", ""), children, expanded=expanded)


def _json_item_entry(item: tuple[str | int, Any]) -> Entry:
    key, value = item
    return json_entry(str(key), value)


def _set_value_text(entry: Entry, text: str) -> None:
    name, _, *other_cells = entry.cells
    entry.cells = (name, text, *other_cells)


def _unknown_entries(unknown: Any) -> list[Entry]:
    """List the fields of an `UnknownFieldSet`, which are those that the schema lacks."""
    entries = []
    for field in unknown:
        data = field.data
        # Any other data is a group, protobuf's old form of nesting, which is again such a set.
        nested = [] if isinstance(data, int | bytes) else _unknown_entries(data)
        text = "group" if nested else shorten(repr(data), LONGEST_VALUE)
        meaning = "Not in the TensorFlow 2.22 schema: from another release, or damage."
        cells = (
            f"unknown ({field.field_number})",
            text,
            f"wire type {field.wire_type}",
            meaning,
        )
        entries.append(Entry(cells, nested, tone=Tone.WARNING))
    return entries


class FieldLister:
    """A maker of entries for protobuf messages, which links ids and names to what they mean."""

    def __init__(self, document: Document, show_unset: bool, function: str = TOP_LEVEL) -> None:
        self._document, self._show_unset, self._function = document, show_unset, function

    def entries(self, message: Message) -> list[Entry]:
        """List a message's fields in order of number, and then those that the schema lacks."""
        present = {field.number for field, _ in message.ListFields()}
        described: Iterable[Any] = message.DESCRIPTOR.fields
        known = []
        for field in sorted(described, key=lambda field: field.number):
            if field.number in present:
                known.append(self._field_entry(message, field))
            elif self._show_unset:
                known.append(self._unset_entry(message, field))
        return known + _unknown_entries(UnknownFieldSet(message))

    def _unset_entry(self, message: Message, field: Any) -> Entry:
        text = "not set"
        if not (field.is_repeated or field.has_presence):
            text += f" (reads as {scalar_text(field, getattr(message, field.name))})"
        return Entry(self._cells(field, text), tone=Tone.MUTED)

    def _cells(self, field: FieldDescriptor, text: str) -> tuple[str, ...]:
        name = f"{field.name} ({field.number})"
        return name, text, reflection.field_type(field), reflection.field_help(field)

    def _field_entry(self, message: Message, field: Any) -> Entry:
        value = getattr(message, field.name)
        if not field.is_repeated:
            entry = self._element_entry("", field, value)
            _, value_text, *_ = entry.cells
            entry.cells = self._cells(field, value_text)
            return entry
        keys: Sequence[Any] = sorted(value) if reflection.is_map(field) else range(len(value))
        children = mapped(keys, lambda key: self._element_entry(str(key), field, value[key]))
        cells = self._cells(field, counted(len(keys), "item"))
        is_main = field.name in _EXPANDED_REPEATED_FIELDS
        # The object graph has a field of the same name, which holds messages and not names.
        lists_trace_names = field.name == "concrete_functions" and not field.message_type
        expanded = (is_main or lists_trace_names) and len(keys) <= _MOST_ITEMS_EXPANDED
        return Entry(cells, children, expanded=expanded)

    def _element_entry(self, label: str, field: Any, value: Any) -> Entry:
        """Make the entry for one value: that of a single field, or an item of a repeated one."""
        element = reflection.element_field(field)
        qualified_name = reflection.short_name(field.full_name)
        kind = reflection.element_type(element)
        if qualified_name == "FunctionDefLibrary.function":  # Our schema declares these as bytes.
            try:
                value = messages.FunctionDef.FromString(value)
            except DecodeError:
                return Entry((label, "damaged", "FunctionDef", ""), tone=Tone.ERROR)
            name = value.signature.name
            return Entry((label, name, "FunctionDef", ""), ref=FunctionRef(name))
        if element.message_type:
            return self._message_entry(label, kind, value)
        if qualified_name in _JSON_FIELDS and (parsed := parsed_json(value)) is not None:
            return json_entry(label, parsed)
        entry = Entry((label, scalar_text(element, value), kind, ""))
        if field.name in _NODE_ID_FIELDS:
            self._link_object(entry, value)
        elif qualified_name == "SavedAsset.asset_file_def_index":
            self._link_asset(entry, value)
        elif field.name == "checkpoint_key":
            entry.ref = self._tensor_ref(value)
        else:
            entry.ref = self._ref_named_by(qualified_name, value)
        return entry

    def _message_entry(self, label: str, kind: str, value: Any) -> Entry:
        # The fields are only counted here. Their entries are made when the first is asked for.
        known_fields = value.DESCRIPTOR.fields if self._show_unset else value.ListFields()
        count = len(known_fields) + len(UnknownFieldSet(value))
        field_entries: list[Entry] = []

        def child(position: int) -> Entry:
            if not field_entries:
                field_entries[:] = self.entries(value)
            return field_entries[position]

        entry = Entry(
            (label, message_summary(value), kind, ""), expanded=kind in _EXPANDED_MESSAGES
        )
        entry.children = Lazy(count, child)
        if kind in ("ObjectReference", "SlotVariableReference"):
            is_edge = kind == "ObjectReference"
            self._link_object(entry, value.node_id if is_edge else value.slot_variable_node_id)
            name = value.local_name if is_edge else value.slot_name
            entry.cells = (f"{label}: {name}", *entry.cells[1:])
        elif kind == "AttrValue" and value.HasField("func"):
            entry.ref = self._ref_named_by("NameAttrList.name", value.func.name)
        elif kind == "SerializedTensor":
            entry.ref = self._tensor_ref(value.checkpoint_key)
        return entry

    def _link_object(self, entry: Entry, node: int) -> None:
        document = self._document
        if document.objects.has(node):
            entry.ref = ObjectRef(node)
            text = f"{shorten(document.tree.path(node))}  #{node}"
        else:
            entry.tone = Tone.ERROR
            text = f"#{node} (no such object)"
        _set_value_text(entry, text)

    def _link_asset(self, entry: Entry, index: int) -> None:
        assets = self._document.assets
        if 0 <= index < len(assets):
            path = assets[index].path
            text = f"{assets[index].filename}  #{index}"
            entry.ref = FileRef(path) if path else None
        else:
            entry.tone = Tone.ERROR
            text = f"#{index} (no such asset)"
        _set_value_text(entry, text)

    def _tensor_ref(self, checkpoint_key: str) -> TensorRef | None:
        objects, tensors = self._document.checkpoint_objects, self._document.tensors
        if not objects or not tensors:
            return None
        # A table or an iterator is stored under several keys, and the link goes to the first.
        key = objects.stored_under(checkpoint_key)[0]
        return TensorRef(key) if key in tensors else None

    def _ref_named_by(self, qualified_name: str, value: Any) -> Ref | None:
        """Return the file, function or op that a field's value names, if it exists."""
        document, computation = self._document, self._document.computation
        if qualified_name == "AssetFileDef.filename":
            path = next((asset.path for asset in document.assets if asset.filename == value), None)
            return FileRef(path) if path else None
        if (
            computation
            and qualified_name in _FUNCTION_NAME_FIELDS
            and value in computation.positions
        ):
            return FunctionRef(value)
        if document.ops and qualified_name in _OP_NAME_FIELDS:
            op = OpRef(self._function, producer(value))
            return op if document.ops.op(op) else None
        return None
