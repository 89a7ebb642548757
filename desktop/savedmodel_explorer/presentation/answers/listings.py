"""A document as JSON-ready data: what `--json` prints and the Python API returns."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import Message

from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.jobs import UNWATCHED, Job
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.model.document import TENSORS, Document
from savedmodel_explorer.model.ops.computation import Computation
from savedmodel_explorer.model.signatures import DENSE, Port, Signature, read_signatures
from savedmodel_explorer.schema import messages

Json = dict[str, Any]


def error_json(error: ExplorerError) -> Json:
    return {"code": error.code, "message": str(error)}


def location_json(where: Location) -> Json:
    return {"kind": where.kind, "path": str(where.shown_path)}


def _port_json(port: Port) -> Json:
    shape = None if port.shape is None else list(port.shape)
    described: Json = {"name": port.name, "dtype": port.dtype, "shape": shape}
    if port.encoding != DENSE:
        described |= {"encoding": port.encoding, "parts": [_port_json(p) for p in port.parts]}
    return described


def signature_json(signature: Signature) -> Json:
    return {
        "method_name": signature.method_name,
        "inputs": {key: _port_json(port) for key, port in signature.inputs.items()},
        "outputs": {key: _port_json(port) for key, port in signature.outputs.items()},
    }


def computation_of(document: Document, index: int) -> Computation:
    if index == document.meta_index and document.computation:
        return document.computation
    return Computation(document.model.meta_graphs[index].graph_def, document.graph_file)


def meta_graph_json(meta: "messages.MetaGraphDef") -> Json:
    return {
        "tags": list(meta.meta_info_def.tags),
        "tensorflow_version": meta.meta_info_def.tensorflow_version,
        "signatures": {key: signature_json(one) for key, one in read_signatures(meta).items()},
    }


def message_json(message: Message | None) -> Json:
    from google.protobuf import json_format

    if message is None:
        return {}
    fields = json_format.MessageToDict(message, preserving_proto_field_name=True)
    if "has_checkpoint_values" in fields:
        # TensorFlow's wrapper is a well-known type, which JSON writes as the bare value.
        fields["has_checkpoint_values"] = fields["has_checkpoint_values"].get("value", False)
    if "serialized_user_proto" in fields:
        fields["serialized_user_proto"] = {"type_url": "", "value": ""} | fields[
            "serialized_user_proto"
        ]
    return fields


def objects_json(document: Document) -> Iterator[Json]:
    graph, tree = document.objects, document.raw_tree
    reached = set(tree.order[: tree.reached_by_edges])
    for node in range(len(graph)):
        path = [tree.edge_name[step] for step in tree.chain(node)[1:]] if node in reached else None
        kind = graph.info(node).kind
        yield {"id": node, "path": path, "kind": kind, "fields": message_json(graph.message(node))}


def concrete_functions_json(document: Document) -> Json:
    if not document.meta:
        return {}
    traces = document.meta.object_graph_def.concrete_functions
    return {name: message_json(traces[name]) for name in sorted(traces)}


def all_tensors(document: Document) -> list[Tensor]:
    if not document.tensors and TENSORS in document.problems:
        raise document.problems[TENSORS]
    return list(document.tensors.values()) if document.tensors else []


def find_tensor(document: Document, key: str) -> Tensor:
    """By its key, or by the path of an object that stores one value."""
    tensors = document.tensors
    if tensors and key in tensors:
        return tensors[key]
    node = document.tree.find(key) if tensors else None
    keys = (
        [k for k in document.objects.keys(node) if k in (tensors or ())] if node is not None else []
    )
    if tensors and len(keys) == 1:
        return tensors[keys[0]]
    if TENSORS in document.problems:
        raise document.problems[TENSORS]
    import difflib

    known = list(tensors or ())
    near = keys or [k for k in known if key in k] or difflib.get_close_matches(key, known[:2000], 1)
    fix = f"Did you mean {near[0]!r}?" if near else "List the tensors to see their keys."
    raise wrong_call(f"No tensor has the key {key!r}", fix)


def tensor_json(tensor: Tensor, stats: bool, sha256: bool, job: Job = UNWATCHED) -> Json:
    shape = list(tensor.shape)
    row: Json = {"key": tensor.key, "dtype": tensor.dtype, "shape": shape, "bytes": tensor.nbytes}
    try:
        tensor.require_readable()
        if stats or sha256:
            from savedmodel_explorer.analysis.tensors import statistics

            if stats:
                row["stats"] = statistics.statistics(tensor, job).as_json()
            if sha256 and (digest := statistics.sha256(tensor, job)):
                row["sha256"] = digest
    except ExplorerError as error:
        row["error"] = error_json(error)
    return row
