"""Check that the object graph keeps the rules of its format."""

from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding, from_error
from savedmodel_explorer.base import jobs
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ObjectGraph
from savedmodel_explorer.model.objects.saved import SavedObjects
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import FunctionRef, ObjectRef
from savedmodel_explorer.model.signatures import trace_names


def _dangling_references(graph: ObjectGraph) -> Iterator[tuple[int, str, int]]:
    """Yield the holder, role and node id of each child or end of a slot that is out of range."""
    count = len(graph)
    for node, edges in enumerate(jobs.each(graph.edges)):
        for name, child in edges:
            if not 0 <= child < count:
                yield node, f"child {name}", child
    for slot in graph.slots:
        if not graph.has(slot.node):
            yield slot.optimizer, f"slot {slot.name}", slot.node
        if not graph.has(slot.variable):
            yield slot.optimizer, f"the variable of slot {slot.name}", slot.variable


def _dangling_in_saved(context: Context, graph: SavedObjects) -> Iterator[Evidence]:
    """Yield the dangling references of the kinds that only a SavedModel has."""
    document = context.document
    uncommon = document.ops.uncommon_objects if document.ops else {}
    for node, message in uncommon.items():
        used = [(f"dependency {edge.local_name}", edge.node_id) for edge in message.dependencies]
        for name, saveable in message.saveable_objects.items():
            for function in (saveable.save_function, saveable.restore_function):
                used.append((f"saver of {name}", function))
        for role, target in used:
            if not graph.has(target):
                yield _make_node_evidence(document, node, f"{role} is node {target}")
        index = message.asset.asset_file_def_index if message.HasField("asset") else None
        if index is not None and not 0 <= index < len(document.assets):
            yield _make_node_evidence(document, node, f"its file is asset {index}")
    traces = document.meta.object_graph_def.concrete_functions if document.meta else {}
    for name in sorted(traces):
        for target in traces[name].bound_inputs:
            if not graph.has(target):
                yield Evidence(f"{name}: it captures node {target}", FunctionRef(name))


def _make_node_evidence(document: Document, node: int, text: str) -> Evidence:
    return Evidence(f"{document.tree.path(node)}: {text}", ObjectRef(node))


def node_ids(context: Context) -> Iterator[Finding]:
    """Report references to nodes or assets that do not exist."""
    context.sound_graph()
    document = context.document
    graph, checkpoint = document.objects, document.checkpoint_objects
    dangling = [
        _make_node_evidence(document, node, f"{role} is node {target}")
        for node, role, target in _dangling_references(graph)
    ]
    if saved := document.saved_objects:
        dangling += _dangling_in_saved(context, saved)
        # A SavedModel has a second object graph, in its checkpoint.
        if checkpoint:
            dangling += [
                Evidence(f"node {node} of the checkpoint's graph: {role} is node {target}")
                for node, role, target in _dangling_references(checkpoint)
            ]
    if dangling:
        yield Finding(Code.DANGLING_NODE_ID, f"{dangling[0].text}, which does not exist.", dangling)


def _broken_rules(document: Document, graph: SavedObjects, node: int) -> Iterator[str]:
    message = graph.message(node)
    kind = message.WhichOneof("kind")
    if message.children and kind in ("constant", "captured_tensor"):
        yield f"a {kind.replace('_', ' ')} cannot have children"
    if message.slot_variables and kind != "user_object":
        yield "only a user object can have slot variables"
    if message.registered_saver and message.saveable_objects:
        yield "it has both a registered saver and saveable objects"
    if kind in ("function", "bare_concrete_function") and document.computation:
        for name in trace_names(message):
            if name not in document.computation.positions:
                yield f"its function {name} is not in the library"


def rules(context: Context) -> Iterator[Finding]:
    """Report objects that hold what their kind cannot, or that name an absent function."""
    context.sound_graph()
    document = context.document
    problem = document.damage(Part.OBJECTS)
    # Any other damage is to the tensor that stores the graph, such as a failed checksum.
    if problem and problem.code == "invalid-object-graph":
        yield from_error(problem, Code.INVALID_OBJECT_GRAPH)
    if (graph := document.saved_objects) and document.ops:
        broken = [
            _make_node_evidence(document, node, rule)
            for node in jobs.each(document.ops.uncommon_objects)
            for rule in _broken_rules(document, graph, node)
        ]
        if broken:
            yield Finding(Code.INVALID_OBJECT_GRAPH, f"{broken[0].text}.", broken)
