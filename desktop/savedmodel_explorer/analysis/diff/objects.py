"""Find the objects that were added, removed, renamed or changed."""

from collections import deque
from collections.abc import Container, Iterator
from typing import Any

from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind
from savedmodel_explorer.analysis.diff.renumbering import without_numbering
from savedmodel_explorer.base import jobs
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.objects.functions import Trace, read_function
from savedmodel_explorer.model.objects.graph import ObjectKind
from savedmodel_explorer.model.refs import ObjectRef

# These keys hold names, numbering and wiring, which the objects or their layers already tell,
# and when and by which release the file was written.
_CONFIG_NOISE = {
    "name",
    "shared_object_id",
    "layers",
    "model_config",
    "keras_version",
    "date_saved",
    "inbound_nodes",
    "input_layers",
    "output_layers",
}
_VARIABLE_FIELDS = ("synchronization", "aggregation", "device")


def flattened(config: Any, skipped: Container[str] = _CONFIG_NOISE) -> Iterator[tuple[str, str]]:
    """Yield the dotted path and the repr of each setting, by default less names and wiring."""
    pending = deque([("", config)])
    while pending:
        path, value = pending.popleft()
        if isinstance(value, dict):
            pending += [
                (f"{path}.{key}", item) for key, item in value.items() if key not in skipped
            ]
        elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
            pending += [(f"{path}[{index}]", item) for index, item in enumerate(value)]
        elif path:
            # The first key was joined to an empty path, which left a dot in front.
            yield path.removeprefix("."), repr(value)


def _trace_text(trace: Trace) -> str:
    arguments = ", ".join(argument.text for argument in trace.arguments)
    returns = "".join(token.text for token in trace.returns)
    return f"({arguments}) returns {returns}"


def _fields(document: Document, node: int, like_for_like: bool) -> dict[str, str]:
    """Return the text of each field by which an object is compared.

    Unless the two graphs record the same things, as `like_for_like` says, only the type counts.
    """
    graph = document.objects
    info = graph.info(node)
    fields = {"type": info.type_text}
    if not like_for_like:
        return fields
    fields |= {"kind": info.kind, "class": info.class_name, "trainable": str(info.trainable)}
    if config := graph.config(node):
        fields |= flattened(config)
        fields["call arguments"] = repr([call.arguments for call in LayerConfig(config).calls])
    # Skipping a leaf saves a call of `edges_of`, which may be slow.
    if graph.edges[node]:
        # A link is an edge to an object whose own place in the tree is under another parent.
        links = [
            name
            for name, child in document.tree.edges_of(node)
            if graph.has(child) and document.tree.parent[child] != node
        ]
        fields["links"] = ", ".join(sorted(links))
    saved = document.saved_objects
    if not saved or not document.meta:
        return fields
    message = saved.message(node)
    fields["saver"] = message.registered_saver
    if message.HasField("serialized_user_proto"):
        fields["saved state"] = repr(message.serialized_user_proto.value)
    if info.kind == ObjectKind.VARIABLE:
        fields |= {name: str(getattr(message.variable, name)) for name in _VARIABLE_FIELDS}
    elif info.kind in (ObjectKind.FUNCTION, ObjectKind.TRACE):
        function = read_function(document.meta.object_graph_def, message)
        calls = [_trace_text(trace) for trace in function.traces]
        fields["parameters"] = function.parameters or ""
        # Neither the stored order nor the numbering of names may decide the order of the text.
        fields["traces"] = "; ".join(sorted(calls, key=without_numbering))
        fields["jit_compile"] = str(function.jit_compile)
    return fields


def _find_nodes_to_list(document: Document) -> list[int]:
    """List the nodes whose changes are reported.

    Bookkeeping, which the tree holds as orphans, is left out. So are the scopes and ops of a tree
    that was made from names, since `Graphs` compares ops.
    """
    tree, graph = document.tree, document.objects
    # An optimizer's slots hang under their variables, though no child edge leads to them.
    attached = tree.order[: tree.reached_by_edges] + list(tree.slot_at)
    if graph.stored or graph.has_layers:
        return attached
    return [node for node in jobs.each(attached) if graph.info(node).kind == ObjectKind.VARIABLE]


def object_changes(old: Document, new: Document, pairs: dict[int, int]) -> Iterator[Change]:
    """Yield the differences of two object graphs. `pairs` maps old nodes to new ones."""
    like_for_like = type(old.objects) is type(new.objects)
    ours, theirs = _find_nodes_to_list(old), _find_nodes_to_list(new)
    listed_here, listed_there = set(ours), set(theirs)
    taken = set(pairs.values())
    for node in jobs.each(old.tree.order):
        other = pairs.get(node)
        if other is None:
            if node in listed_here:
                text = _describe_object(old, node)
                yield Change(
                    Area.OBJECT,
                    ChangeKind.REMOVED,
                    old.tree.path(node),
                    text,
                    old_ref=ObjectRef(node),
                )
        elif node in listed_here or other in listed_there:
            yield from _pair_changes(old, new, node, other, like_for_like)
    for node in theirs:
        if node in taken:
            continue
        text = _describe_object(new, node)
        yield Change(
            Area.OBJECT, ChangeKind.ADDED, new.tree.path(node), new=text, new_ref=ObjectRef(node)
        )


def _describe_object(document: Document, node: int) -> str:
    info = document.objects.info(node)
    return f"{info.class_name or info.kind} {info.type_text}".strip()


def _pair_changes(
    old: Document, new: Document, node: int, other: int, like_for_like: bool
) -> Iterator[Change]:
    def change(kind: ChangeKind, before: str, after: str) -> Change:
        path = old.tree.path(node)
        return Change(
            Area.OBJECT,
            kind,
            path,
            before,
            after,
            old_ref=ObjectRef(node),
            new_ref=ObjectRef(other),
        )

    old_name, new_name = old.objects.info(node).name, new.objects.info(other).name
    if like_for_like and old_name and new_name and old_name != new_name:
        yield change(ChangeKind.RENAMED, old_name, new_name)
    before, after = _fields(old, node, like_for_like), _fields(new, other, like_for_like)
    if before == after:
        return
    details = []
    for name in before | after:
        was, now = before.get(name, ""), after.get(name, "")
        if was == now:
            continue
        # A layer's settings are data, such as a vocabulary. Elsewhere a number may be a name's.
        if name.startswith("config.") or without_numbering(was) != without_numbering(now):
            details.append((name, was, now))
    if details:
        first_field, was, now = details[0]
        # Only a change of type gets an old and a new text, and `_fields` puts the type first.
        # The rest shows in the details.
        if first_field != "type":
            was = now = ""
        changed = change(ChangeKind.CHANGED, was, now)
        changed.details = details
        yield changed
