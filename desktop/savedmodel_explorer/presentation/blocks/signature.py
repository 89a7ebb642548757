"""A signature or a function, as its caller needs to see it."""

from typing import NamedTuple

from savedmodel_explorer.analysis.browsing import naming, relations
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects import graph as objects
from savedmodel_explorer.model.objects import structure
from savedmodel_explorer.model.objects.functions import (
    Argument,
    Function,
    Trace,
    read_function,
    read_trace,
)
from savedmodel_explorer.model.objects.saved import SavedObjects
from savedmodel_explorer.model.refs import FunctionRef, ObjectRef, Ref, SignatureRef
from savedmodel_explorer.model.signatures import Signature
from savedmodel_explorer.presentation.markup import (
    Html,
    Links,
    code,
    code_block,
    join,
    span,
    table,
    tag,
)
from savedmodel_explorer.schema.dtypes import dtype_name
from savedmodel_explorer.text import counted

_MOST_CAPTURES = 40
_MOST_TRACES = 100


class InPanel(NamedTuple):
    """A link that also says which panel should explain its target."""

    ref: Ref
    panel: str


def signature_actions(signature: Signature, links: Links) -> Html:
    ref, names = SignatureRef(signature.key), {"Request": "get a request", "Graph": "see the graph"}
    return join((links.to(InPanel(ref, panel), text) for panel, text in names.items()), " · ")


def has_signature(document: Document, ref: Ref) -> bool:
    if isinstance(ref, ObjectRef):
        return document.objects.info(ref.node).kind in (objects.FUNCTION, objects.TRACE)
    return isinstance(ref, SignatureRef) or (isinstance(ref, FunctionRef) and bool(ref.name))


def port_table(signature: Signature, tensor_names: bool, most: int | None = None) -> Html:
    rows: list[list[str]] = []
    for side, ports in (("input", signature.inputs), ("output", signature.outputs)):
        for key, port in list(ports.items())[:most]:
            kind = join([code(port.type_text), span("muted", " optional" * port.optional)])
            names = [span("muted", ", ".join(port.tensor_names))] * tensor_names
            rows.append([span("muted", side), tag("b", key), kind, *names])
        if most and len(ports) > most:
            rows.append([span("muted", side), span("muted", f"and {len(ports) - most:,} more"), ""])
    if tensor_names:
        return table(["", "Key", "Type", "Tensor in the graph"], rows)
    return table([], rows, widths=["12%", "44%", "44%"])


def _signature_section(document: Document, signature: Signature, links: Links) -> list[str]:
    parts: list[str] = [tag("h1", signature.key)]
    if signature.is_internal:
        parts.append(tag("p", "Not an endpoint: it names an op that the loader runs.", css="muted"))
    else:
        parts.append(tag("p", f"Method: {signature.method_name or 'none given'}", css="muted"))
    parts.append(port_table(signature, tensor_names=True))
    if not signature.is_internal:
        parts.append(tag("p", signature_actions(signature, links)))
    if function := relations.signature_function(document, signature.key):
        parts.append(tag("p", "Computed by ", links.to(FunctionRef(function), function)))
    return parts


def _tokens(tokens: list[structure.Token]) -> Html:
    return join(span("value", t.text) if t.role == structure.VALUE else t.text for t in tokens)


def _argument_line(argument: Argument) -> Html:
    value = _tokens(argument.value)
    remarks = ["frozen"] * argument.frozen + ["differs"] * argument.differs
    return join(
        [
            f"    {argument.name}=" if argument.name else "    ",
            span("mark", value) if argument.differs else value,
            ",",
            span("muted", f"  # {', '.join(remarks)}" if remarks else ""),
        ]
    )


def _trace_section(
    document: Document, name: str, trace: Trace, title: str, links: Links
) -> list[str]:
    parts: list[str] = [tag("h2", title), tag("p", links.to(FunctionRef(trace.name), trace.name))]
    if not trace.known:
        return [*parts, tag("p", "The file does not say how this trace is called.", css="muted")]
    returns = join([") -> ", _tokens(trace.returns)])
    lines = [f"{name}(", *map(_argument_line, trace.arguments), returns]
    parts.append(code_block(*lines) if trace.arguments else code_block(join(lines)))
    if trace.captures:
        shown = [
            links.to(ObjectRef(node), naming.described_path(document, node))
            if document.objects.has(node)
            else span("error", document.tree.path(node))
            for node in trace.captures[:_MOST_CAPTURES]
        ]
        if (hidden := len(trace.captures) - _MOST_CAPTURES) > 0:
            shown.append(span("muted", f"and {hidden:,} more, listed under Fields"))
        parts.append(tag("p", span("muted", "Captures "), join(shown, ", ")))
    return parts


def _function_section(document: Document, name: str, function: Function, links: Links) -> list[str]:
    parts: list[str] = []
    if function.parameters is not None:
        options = [f"input_signature={function.input_signature}"] * bool(function.input_signature)
        options += ["jit_compile=True"] * function.jit_compile
        decorator = "@tf.function" + (f"({', '.join(options)})" if options else "")
        line = join(["def ", tag("b", name), f"({function.parameters})"])
        parts.append(code_block(span("muted", decorator), line))
    if function.keywords is not None:
        keywords = join(map(code, function.keywords), ", ") or "none"
        positional = f" ({function.positional_count} may be passed by position)"
        parts.append(tag("p", span("muted", "Keywords "), keywords, span("muted", positional)))
    if not function.traces:
        parts.append(
            tag("p", "No trace was saved, so this cannot be called after loading.", css="warning")
        )
    if any(argument.frozen for trace in function.traces for argument in trace.arguments):
        note = "A frozen value is built into its trace: a call must pass exactly that value."
        parts.append(tag("p", note, css="muted"))
    for number, trace in enumerate(function.traces[:_MOST_TRACES], 1):
        title = f"Trace {number} of {len(function.traces)}" if function.traces[1:] else "Trace"
        parts += _trace_section(document, name, trace, title, links)
    return parts


def _library_function(document: Document, name: str, links: Links) -> list[str]:
    title = naming.function_title(name)
    parts: list[str] = [tag("h1", title)]
    if document.meta and name in document.meta.object_graph_def.concrete_functions:
        trace = read_trace(document.meta.object_graph_def, name, [])
        parts += _trace_section(document, title, trace, "Trace", links)
    if document.computation:
        body = document.computation.function(name)
        sides = (("input", body.signature.input_arg), ("output", body.signature.output_arg))
        rows = [
            [span("muted", side), a.name, code(dtype_name(a.type))]
            for side, own in sides
            for a in own[:200]
        ]
        parts += [tag("h2", f"As a graph of {counted(len(body.node_def), 'op')}"), table([], rows)]
    return parts


def signature_page(document: Document, ref: Ref, links: Links) -> Html:
    if isinstance(ref, FunctionRef):
        return join(_library_function(document, ref.name, links))
    key = ref.key if isinstance(ref, SignatureRef) else None
    node = ref.node if isinstance(ref, ObjectRef) else relations.signature_node(document, key or "")
    key = key if key is not None or node is None else relations.signature_of_node(document, node)
    graph = document.objects
    parts = [] if key is None else _signature_section(document, document.signatures[key], links)
    if node is not None and isinstance(graph, SavedObjects) and document.meta:
        parts.append(tag("h2", "From Python") if parts else tag("h1", document.tree.path(node)))
        function = read_function(document.meta.object_graph_def, graph.message(node))
        parts += _function_section(
            document, document.tree.edge_name[node] or "function", function, links
        )
    return join(parts)
