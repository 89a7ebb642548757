"""Say what points at, captures or calls a thing."""

from itertools import islice
from typing import NamedTuple

from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.ops.view import CALL_OPS
from savedmodel_explorer.model.refs import ObjectRef, OpRef, Ref, SignatureRef


class CallChain(NamedTuple):
    """The way from one entry point to an op."""

    entry: str
    """A signature's key, or INIT_KEY for the op that runs at load."""
    calls: list[OpRef]
    """The calls that lead to the op's function, outermost first."""


def owners_of(document: Document, trace: str) -> list[int]:
    """List the nodes of the object graph that expose a trace."""
    return document.ops.exposed.get(trace, []) if document.ops else []


@once_per_owner
def traces_capturing(document: Document) -> dict[int, list[str]]:
    """Map each captured node to the sorted names of the traces that capture it."""
    found: dict[int, list[str]] = {}
    if document.meta:
        traces = document.meta.object_graph_def.concrete_functions
        for name in sorted(traces):
            for node in set(traces[name].bound_inputs):
                found.setdefault(node, []).append(name)
    return found


def signature_node(document: Document, key: str) -> int | None:
    """Return the node under the root's `signatures` that has this key, if there is one."""
    graph = document.objects
    holder = graph.child(ROOT, "signatures") if graph.stored else None
    return None if holder is None else graph.child(holder, key)


def signature_of_node(document: Document, node: int) -> str | None:
    """Return the key of the signature that a node stands for, if any."""
    return next((key for key in document.signatures if signature_node(document, key) == node), None)


def signature_key(document: Document, ref: Ref) -> str | None:
    """Return the key of the public signature that a selection stands for, if any."""
    key = None
    if isinstance(ref, SignatureRef):
        key = ref.key
    elif isinstance(ref, ObjectRef):
        key = signature_of_node(document, ref.node)
    return key if any(signature.key == key for signature in document.public_signatures) else None


def signature_function(document: Document, key: str) -> str | None:
    """Name the function that computes all of a signature's outputs. TensorFlow 1 has none."""
    view = document.ops
    if not view:
        return None
    makers = {view.output_named(name).op for name in document.signatures[key].fetched}
    if len(makers) != 1:
        return None
    op = makers.pop()
    if op.kind not in CALL_OPS:
        return None
    return next(iter(op.callees), None)


def call_chains(document: Document, ref: OpRef, most: int = 20) -> list[CallChain]:
    """List the calls that lead to an op from each entry point that runs it, up to `most`."""
    op = document.ops.op(ref) if document.ops else None
    if op is None or not document.served:
        return []
    chains = []
    for key in islice(document.served.runs(op), most):
        if reach := document.reach_of(key):
            chains.append(CallChain(key, [call.ref for call in reach.with_calls(op).calls]))
    return chains


def source_lines(document: Document, op: OpRef) -> list[str]:
    """List the Python call stack that made an op, innermost first, if debug info has it."""
    info = document.debug_info
    key = f"{op.name}@{op.function}"
    if info is None:
        return []
    # Older files store each trace by name, and newer ones share traces and frames by id.
    trace = info.traces.get(key)
    if trace is None and key in info.name_to_trace_id:
        trace = info.traces_by_id.get(info.name_to_trace_id[key])
    if trace is None:
        return []
    frames = info.frames_by_id
    shared = [frames[frame_id] for frame_id in trace.frame_id if frame_id in frames]
    lines = []
    # Frames that are written in place come innermost first, and shared ones outermost first.
    for frame in (*trace.file_line_cols, *reversed(shared)):
        if 0 <= frame.file_index < len(info.files):
            line = f"{info.files[frame.file_index]}:{frame.line}"
            lines.append(f"{line} in {frame.func}" if frame.func else line)
    return lines
