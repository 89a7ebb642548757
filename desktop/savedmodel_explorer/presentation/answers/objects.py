"""Write the JSON of `objects`."""

from collections.abc import Iterator

from google.protobuf.message import Message

from savedmodel_explorer.model.document import Document
from savedmodel_explorer.presentation.answers.basics import Json


def message_json(message: Message | None) -> Json:
    """Turn a protobuf message into a dict under the schema's own field names, or None into {}."""
    from google.protobuf import json_format

    if message is None:
        return {}
    fields = json_format.MessageToDict(message, preserving_proto_field_name=True)
    if "has_checkpoint_values" in fields:
        # TensorFlow declares this a google.protobuf.BoolValue, which JSON writes as the bare
        # value. Our schema has its own BoolValue, which `MessageToDict` writes as a record.
        fields["has_checkpoint_values"] = fields["has_checkpoint_values"].get("value", False)
    if "serialized_user_proto" in fields:
        # `MessageToDict` leaves out an empty field, but this record is always given with both.
        defaults = {"type_url": "", "value": ""}
        fields["serialized_user_proto"] = defaults | fields["serialized_user_proto"]
    return fields


def objects_json(document: Document) -> Iterator[Json]:
    """Yield each node's id, kind and fields, with its path if an edge reaches it."""
    graph, tree = document.objects, document.raw_tree
    reached = set(tree.order[: tree.reached_by_edges])
    for node in range(len(graph)):
        path = None
        if node in reached:
            below_root = tree.chain(node)[1:]
            path = [tree.edge_name[step] for step in below_root]
        kind = graph.info(node).kind
        yield {
            "id": node,
            "path": path,
            "kind": kind.value,
            "fields": message_json(graph.message(node)),
        }


def concrete_functions_json(document: Document) -> Json:
    """Give the stored record of each trace, sorted by name."""
    if not document.meta:
        return {}
    traces = document.meta.object_graph_def.concrete_functions
    return {name: message_json(traces[name]) for name in sorted(traces)}
