"""Write the text of `saved_model_cli show`, which people diff and grep."""

from argparse import Namespace
from collections.abc import Iterator

from savedmodel_explorer.base.text import printable
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.schema import dtypes, messages


def _signature_lines(stored: "messages.SignatureDef", indent: str = "") -> Iterator[str]:
    for side, ports in (("input", stored.inputs), ("output", stored.outputs)):
        yield f"{indent}The given SavedModel SignatureDef contains the following {side}(s):"
        for key in sorted(ports):
            info = ports[key]
            shape = info.tensor_shape
            sizes = ", ".join(str(dim.size) for dim in shape.dim)
            yield f"{indent}  {side}s['{printable(key)}'] tensor_info:"
            yield f"{indent}      dtype: {dtypes.enum_name(info.dtype)}"
            yield f"{indent}      shape: {'unknown_rank' if shape.unknown_rank else f'({sizes})'}"
            yield f"{indent}      name: {printable(info.name)}"
    yield f"{indent}Method name is: {printable(stored.method_name)}"


def _ops_line(meta: "messages.MetaGraphDef", types: list[str]) -> str:
    """List the op types as Python prints a set, but in a fixed order."""
    names = "{" + ", ".join(map(repr, types)) + "}" if types else "set()"
    tags = list(meta.meta_info_def.tags)
    return f"The MetaGraph with tag set {tags} contains the following ops: {names}"


def _function_lines(graph: "messages.SavedObjectGraph") -> Iterator[str]:
    from savedmodel_explorer.model.objects.functions import read_function

    yield "\nConcrete Functions:"
    for edge in sorted(graph.nodes[0].children, key=lambda edge: edge.local_name):
        node = graph.nodes[edge.node_id] if 0 <= edge.node_id < len(graph.nodes) else None
        if node and node.WhichOneof("kind") in ("function", "bare_concrete_function"):
            yield f"  Function Name: '{printable(edge.local_name)}'"
            # saved_model_cli numbers the options in the order of the traces' names.
            traces = sorted(read_function(graph, node).traces, key=lambda trace: trace.name)
            for option, trace in enumerate(traces, 1):
                yield f"    Option #{option}\n      Callable with:"
                for number, argument in enumerate(trace.arguments, 1):
                    label = f"{argument.name}: " if argument.name else ""
                    yield f"        Argument #{number}"
                    yield f"          {printable(label + argument.text)}"
            yield ""


def _all_lines(document: Document, ops: dict[int, list[str]]) -> Iterator[str]:
    graphs = document.model.meta_graphs
    for index in sorted(ops, key=lambda index: list(graphs[index].meta_info_def.tags)):
        meta = graphs[index]
        tags = printable(", ".join(meta.meta_info_def.tags))
        yield f"\nMetaGraphDef with tag-set: '{tags}' contains the following SignatureDefs:"
        for key in sorted(meta.signature_def):
            yield f"\nsignature_def['{printable(key)}']:"
            yield from _signature_lines(meta.signature_def[key], "  ")
        yield _ops_line(meta, ops[index])
    if document.meta and document.meta.object_graph_def.nodes:
        yield from _function_lines(document.meta.object_graph_def)


def show(document: Document, options: Namespace, ops: dict[int, list[str]]) -> Iterator[str]:
    """Yield the lines that `saved_model_cli show` prints for the same flags.

    `ops` maps the index of a meta graph to the op types that it uses.
    """
    meta = document.model.meta_graphs[document.meta_index]
    if options.all:
        yield from _all_lines(document, ops)
        return
    if options.list_ops:
        yield _ops_line(meta, ops[document.meta_index])
    if options.signature_def is not None:
        yield from _signature_lines(meta.signature_def[options.signature_def])
    elif options.tag_set is not None:
        yield "The given SavedModel MetaGraphDef contains SignatureDefs with the following keys:"
        yield from (f'SignatureDef key: "{printable(key)}"' for key in sorted(meta.signature_def))
    else:
        yield "The given SavedModel contains the following tag-sets:"
        for tags in sorted(list(graph.meta_info_def.tags) for graph in document.model.meta_graphs):
            yield repr(", ".join(sorted(tags)))
