"""Word a signature or a function, as its caller needs to see it."""

from collections.abc import Mapping

from savedmodel_explorer.analysis.browsing import naming, relations
from savedmodel_explorer.analysis.browsing.remarks import trace_labels
from savedmodel_explorer.analysis.calls.traces import python_calls
from savedmodel_explorer.base.text import counted, shorten
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import node_name, shown_name
from savedmodel_explorer.model.objects import structure
from savedmodel_explorer.model.objects.functions import (
    Argument,
    Function,
    Trace,
    brief_text,
    read_function,
    read_trace,
)
from savedmodel_explorer.model.objects.graph import ObjectKind
from savedmodel_explorer.model.objects.structure import TokenRole
from savedmodel_explorer.model.ops.view import Op, OpOutput, results_of
from savedmodel_explorer.model.refs import FunctionRef, InPanel, ObjectRef, Ref, SignatureRef
from savedmodel_explorer.model.signatures import Signature
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    CodeLines,
    CopyText,
    Heading,
    Paragraph,
    Span,
    Table,
    Text,
    Title,
    action,
    bold,
    mono,
    muted,
    separated,
)
from savedmodel_explorer.presentation.tone import Tone

_MOST_CAPTURES = 40
_MOST_TRACES = 100
_MOST_VALUES = 200
_TRACES_ACROSS = 3
_LONGEST_LINE = 90


def signature_actions(signature: Signature) -> list[str | Span]:
    """Make the links that open a signature in the Try, Request and Graph panels."""
    ref = SignatureRef(signature.key)
    return [
        action("try it", InPanel(ref, "Try")),
        action(" · ", None),
        action("get a request", InPanel(ref, "Request")),
        action(" · ", None),
        action("see the graph", InPanel(ref, "Graph")),
    ]


def has_signature(document: Document, ref: Ref) -> bool:
    """Return whether a ref is a signature, a function or a trace."""
    if isinstance(ref, ObjectRef):
        return document.objects.info(ref.node).kind in (ObjectKind.FUNCTION, ObjectKind.TRACE)
    return isinstance(ref, SignatureRef) or (isinstance(ref, FunctionRef) and bool(ref.name))


def port_table(
    signature: Signature,
    tensor_names: bool,
    most: int | None = None,
    notes: Mapping[tuple[str, str], str] | None = None,
) -> Table:
    """List the inputs and outputs, each with its tensors or else with its note, by side and key."""
    rows: list[list[Text]] = []
    for side, ports in (("input", signature.inputs), ("output", signature.outputs)):
        for key, port in list(ports.items())[:most]:
            kind: Text = [mono(port.type_text), muted(" optional" if port.optional else "")]
            rows.append([muted(side), bold(key), kind])
            note = (notes or {}).get((side, key), "")
            rows[-1].append(muted(", ".join(port.tensor_names)) if tensor_names else note)
        if most and len(ports) > most:
            rows.append([muted(side), muted(f"and {len(ports) - most:,} more"), "", ""])
    if tensor_names:
        return Table(["", "Key", "Type", "Tensor in the graph"], rows)
    return Table([], rows, widths=["10%", "24%", "26%", "40%"])


def _signature_section(document: Document, signature: Signature) -> list[Block]:
    about = f"Method: {signature.method_name or 'none given'}"
    if signature.is_internal:
        about = "Not an endpoint: it names an op that the loader runs."
    blocks: list[Block] = [Title(signature.key), Paragraph(muted(about))]
    blocks.append(port_table(signature, tensor_names=True))
    if not signature.is_internal:
        blocks.append(Paragraph(signature_actions(signature)))
    if function := relations.signature_function(document, signature.key):
        blocks.append(Paragraph(["Computed by ", Span(function, link=FunctionRef(function))]))
    return blocks


def _spans(tokens: list[structure.Token], marked: bool = False) -> list[Span]:
    return [
        Span(token.text, Tone.VALUE if token.role == TokenRole.VALUE else Tone.PLAIN, marked=marked)
        for token in tokens
    ]


def _indent_tokens(
    tokens: list[structure.Token], depth: int, marked: bool = False
) -> list[list[Span]]:
    """A nest that is too long for one line gets a line for each of its items."""
    lines: list[list[Span]] = [[]]
    is_long = sum(len(token.text) for token in tokens) > _LONGEST_LINE
    for token, span in zip(tokens, _spans(tokens, marked), strict=True):
        text = token.text.strip() if is_long and token.role == TokenRole.PLAIN else ""
        if text in ("]", "}", ")", ",)"):
            depth -= 1
            lines.append([Span("    " * depth)])
        lines[-1].append(span)
        if text == "," or text.endswith(("[", "{", "(")):
            if text != ",":
                depth += 1
            lines.append([Span("    " * depth)])
    return lines


def _argument_lines(argument: Argument) -> list[Text]:
    remarks = ["frozen"] if argument.frozen else []
    if argument.differs:
        remarks.append("differs")
    lines = _indent_tokens(argument.value, 1, argument.differs)
    lines[0].insert(0, Span(f"    {argument.name}=" if argument.name else "    "))
    lines[-1] += [Span(","), muted(f"  # {', '.join(remarks)}" if remarks else "")]
    return [[*line] for line in lines]


def _capture_text(document: Document, node: int) -> str:
    info = document.objects.info(node)
    is_constant = info.kind == ObjectKind.CONSTANT and info.type_text
    return f"constant {info.type_text}" if is_constant else node_name(document, node)


def _captures(document: Document, nodes: list[int]) -> Paragraph:
    shown = [
        Span(_capture_text(document, node), link=ObjectRef(node))
        if document.objects.has(node)
        else Span(document.tree.path(node), Tone.ERROR)
        for node in nodes[:_MOST_CAPTURES]
    ]
    if (hidden := len(nodes) - _MOST_CAPTURES) > 0:
        shown.append(muted(f"and {hidden:,} more, listed in the inspector"))
    return Paragraph([muted("Captures "), *separated(shown, ", ")])


def _trace_section(document: Document, name: str, trace: Trace, title: str) -> list[Block]:
    blocks: list[Block] = [
        Heading(title),
        Paragraph(Span(trace.name, link=FunctionRef(trace.name))),
    ]
    if not trace.known:
        return [*blocks, Paragraph(muted("The file does not say how this trace is called."))]
    first, *rest = _indent_tokens(trace.returns, 0)
    lines: list[Text] = [f"{name}("] if trace.arguments else []
    lines += [line for argument in trace.arguments for line in _argument_lines(argument)]
    lines.append([") -> " if trace.arguments else f"{name}() -> ", *first])
    for line in rest:
        lines.append([*line])
    blocks.append(CodeLines(lines))
    if trace.captures:
        blocks.append(_captures(document, trace.captures))
    return blocks


def _definition(name: str, function: Function) -> CodeLines:
    options = [f"input_signature={function.input_signature}"] if function.input_signature else []
    if function.jit_compile:
        options.append("jit_compile=True")
    decorator = "@tf.function" + (f"({', '.join(options)})" if options else "")
    return CodeLines([muted(decorator), ["def ", bold(name), f"({function.parameters})"]])


def _side_by_side(names: list[str], traces: list[Trace]) -> list[Block]:
    """Give each trace a column, and mark the arguments in which the traces differ."""
    if len(traces) < 2:
        return []
    blocks: list[Block] = [Heading("Traces side by side")]
    by_trace = [
        {a.name or f"argument {n + 1}": a for n, a in enumerate(t.arguments)} for t in traces
    ]
    results = [brief_text(trace.returns) for trace in traces]
    for start in range(0, min(len(traces), _MOST_TRACES), _TRACES_ACROSS):
        shown = slice(start, start + _TRACES_ACROSS)
        rows = list[list[Text]]()
        for key in dict.fromkeys(key for arguments in by_trace for key in arguments):
            given = (arguments.get(key) for arguments in by_trace[shown])
            cells = (
                Span(shorten(a.brief, 120), code=True, marked=a.differs)
                if a
                else muted("not given")
                for a in given
            )
            rows.append([bold(key), *cells])
        differs = len(set(results)) > 1
        rows.append(
            [
                muted("returns"),
                *(Span(shorten(text, 120), code=True, marked=differs) for text in results[shown]),
            ]
        )
        blocks.append(Table(["", *names[shown]], rows))
    return blocks


def _function_section(document: Document, node: int, function: Function) -> list[Block]:
    name = document.tree.edge_name[node] or "function"
    blocks: list[Block] = []
    if function.parameters is not None:
        blocks.append(_definition(name, function))
    if function.keywords is not None:
        keywords = separated(map(mono, function.keywords), ", ") or ["none"]
        positional = f" ({function.positional_count} may be passed by position)"
        blocks.append(Paragraph([muted("Keywords "), *keywords, muted(positional)]))
    if not function.traces:
        note = "No trace was saved, so this cannot be called after loading."
        blocks.append(Paragraph(Span(note, Tone.WARNING)))
    if any(argument.frozen for trace in function.traces for argument in trace.arguments):
        note = "A frozen value is built into its trace: a call must pass exactly that value."
        blocks.append(Paragraph(muted(note)))
    labels = trace_labels(document, node, function)
    blocks += _side_by_side([label for label, _ in labels], function.traces)
    calls = python_calls(naming.python_expression(document, node), function)
    for label, trace, call in zip(labels, function.traces[:_MOST_TRACES], calls, strict=False):
        title = shorten(": ".join(filter(None, label)), 120) if function.traces[1:] else "Trace"
        blocks += _trace_section(document, name, trace, title)
        if call:
            lead: Text = [muted("This call picks it. "), action("Copy", CopyText(call))]
            blocks += [Paragraph(lead), CodeLines([call])]
    if (hidden := len(function.traces) - _MOST_TRACES) > 0:
        blocks.append(Paragraph(muted(f"The tree lists {counted(hidden, 'more trace')}.")))
    return blocks


def _library_function(document: Document, name: str) -> list[Block]:
    title = naming.function_title(name)
    blocks: list[Block] = [Title(title)]
    if document.meta and name in document.meta.object_graph_def.concrete_functions:
        trace = read_trace(document.meta.object_graph_def, name, [])
        blocks += _trace_section(document, title, trace, "Trace")
    if (flows := document.flows) and name in flows.view.computation.positions:
        frame = flows.view.frame(name)
        rows = list[list[Text]]()
        for op in (
            Op(frame, position) for position in range(min(frame.body.argument_count, _MOST_VALUES))
        ):
            node = flows.view.capture_of(op)
            if node is not None and document.objects.has(node):
                named = Span(_capture_text(document, node), link=ObjectRef(node))
                known = document.objects.info(node).type_text
                rows.append([muted("captured"), named, mono(known or "resource")])
            else:
                rows.append(
                    [muted("input"), op.name, mono(flows.types.of_output(OpOutput(op)).text)]
                )
        for position, op_output in enumerate(results_of(frame)[:_MOST_VALUES]):
            rows.append(
                [muted("output"), str(position), mono(flows.types.of_output(op_output).text)]
            )
        ops = len(flows.view.computation.function(name).node_def)
        blocks += [Heading(f"As a graph of {counted(ops, 'op')}"), Table([], rows)]
        if max(frame.body.argument_count, len(results_of(frame))) > _MOST_VALUES:
            note = f"Only the first {_MOST_VALUES} inputs and outputs are listed here."
            blocks.append(Paragraph(muted(note)))
    return blocks


def signature_blocks(document: Document, ref: Ref) -> list[Block]:
    """Say how to call a signature or a function: its arguments, results and traces."""
    if isinstance(ref, FunctionRef):
        return _library_function(document, ref.name)
    key, node = None, None
    if isinstance(ref, SignatureRef):
        key, node = ref.key, relations.signature_node(document, ref.key)
    elif isinstance(ref, ObjectRef):
        key, node = relations.signature_of_node(document, ref.node), ref.node
    graph = document.saved_objects
    blocks = [] if key is None else _signature_section(document, document.signatures[key])
    if node is not None and graph and document.meta:
        blocks.append(Heading("From Python") if blocks else Title(shown_name(document, node)))
        function = read_function(document.meta.object_graph_def, graph.message(node))
        blocks += _function_section(document, node, function)
    return blocks
