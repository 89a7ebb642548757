"""Word a signature or a function, as its caller needs to see it."""

from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING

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
    PORT_WIDTHS,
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

if TYPE_CHECKING:
    from savedmodel_explorer.model.flow.flow import Flows

_MOST_CAPTURES = 40
_MOST_TRACES = 100
_MOST_VALUES = 200
"""The most inputs, and the most outputs, that are listed for a function's graph."""
_TRACES_ACROSS = 3
"""The traces in one table. More would be easier to compare, but leave each a narrower column."""
_LONGEST_LINE = 90
_LONGEST_CELL = 120
_LONGEST_TITLE = 120


def signature_actions(signature: Signature) -> list[str | Span]:
    """Make the links that open a signature in the Try, Request and Graph panels."""
    ref = SignatureRef(signature.key)
    # The dots are actions without a target, so that they are left out along with the links.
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
    if isinstance(ref, FunctionRef):
        return bool(ref.name)  # The empty name stands for the top-level graph.
    return isinstance(ref, SignatureRef)


def port_table(
    signature: Signature,
    tensor_names: bool,
    most: int | None = None,
    notes: Mapping[tuple[str, str], str] | None = None,
) -> Table:
    """Tabulate up to `most` inputs and as many outputs, each with its tensors or else its note.

    `notes` is keyed by ("input" or "output", the port's key).
    """
    notes = notes or {}
    rows: list[list[Text]] = []
    for side, ports in (("input", signature.inputs), ("output", signature.outputs)):
        for key, port in list(ports.items())[:most]:
            kind: Text = [mono(port.type_text), muted(" optional" if port.optional else "")]
            note = notes.get((side, key), "")
            last_cell: Text = muted(", ".join(port.tensor_names)) if tensor_names else note
            rows.append([muted(side), bold(key), kind, last_cell])
        if most and len(ports) > most:
            rows.append([muted(side), muted(f"and {len(ports) - most:,} more"), "", ""])
    if tensor_names:
        return Table(["", "Key", "Type", "Tensor in the graph"], rows)
    return Table([], rows, widths=PORT_WIDTHS)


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


def _token_spans(tokens: list[structure.Token], marked: bool = False) -> list[Span]:
    return [
        Span(token.text, Tone.VALUE if token.role == TokenRole.VALUE else Tone.PLAIN, marked=marked)
        for token in tokens
    ]


def _indent_tokens(
    tokens: list[structure.Token], depth: int, marked: bool = False
) -> list[list[Span]]:
    """Lay a nested value out as one line, or if it is too long, as a line for each item."""
    lines: list[list[Span]] = [[]]
    is_long = sum(len(token.text) for token in tokens) > _LONGEST_LINE
    for token, span in zip(tokens, _token_spans(tokens, marked), strict=True):
        punctuation = token.text.strip() if is_long and token.role == TokenRole.PLAIN else ""
        closes_bracket = punctuation in ("]", "}", ")", ",)")  # The last ends a tuple of one item.
        if closes_bracket:
            depth -= 1
            lines.append([Span("    " * depth)])
        lines[-1].append(span)
        opens_bracket = punctuation.endswith(("[", "{", "("))
        if opens_bracket:
            depth += 1
        if opens_bracket or punctuation == ",":
            lines.append([Span("    " * depth)])
    return lines


def _argument_lines(argument: Argument) -> list[Text]:
    remarks = ["frozen"] if argument.frozen else []
    if argument.differs:
        remarks.append("differs")
    lines = _indent_tokens(argument.value, depth=1, marked=argument.differs)
    lines[0].insert(0, Span(f"    {argument.name}=" if argument.name else "    "))
    lines[-1] += [Span(","), muted(f"  # {', '.join(remarks)}" if remarks else "")]
    # The copies are for mypy, to which a list[Span] is no list[str | Span].
    return [[*line] for line in lines]


def _capture_text(document: Document, node: int) -> str:
    info = document.objects.info(node)
    if info.kind == ObjectKind.CONSTANT and info.type_text:
        return f"constant {info.type_text}"
    return node_name(document, node)


def _capture_span(document: Document, node: int) -> Span:
    """Link to a captured object, or say that the file lacks it."""
    if not document.objects.has(node):
        return Span(document.tree.path(node), Tone.ERROR)  # This reads "missing object #N".
    return Span(_capture_text(document, node), link=ObjectRef(node))


def _captures_paragraph(document: Document, nodes: list[int]) -> Paragraph:
    shown = [_capture_span(document, node) for node in nodes[:_MOST_CAPTURES]]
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
    first_result_line, *other_result_lines = _indent_tokens(trace.returns, depth=0)
    lines: list[Text] = []
    if trace.arguments:
        lines.append(f"{name}(")
        for argument in trace.arguments:
            lines += _argument_lines(argument)
        lines.append([") -> ", *first_result_line])
    else:
        lines.append([f"{name}() -> ", *first_result_line])
    lines += [[*line] for line in other_result_lines]  # The copies are for mypy.
    blocks.append(CodeLines(lines))
    if trace.captures:
        blocks.append(_captures_paragraph(document, trace.captures))
    return blocks


def _definition_code(name: str, function: Function) -> CodeLines:
    options = [f"input_signature={function.input_signature}"] if function.input_signature else []
    if function.jit_compile:
        options.append("jit_compile=True")
    decorator = "@tf.function" + (f"({', '.join(options)})" if options else "")
    return CodeLines([muted(decorator), ["def ", bold(name), f"({function.parameters})"]])


def _arguments_by_name(trace: Trace) -> dict[str, Argument]:
    return {
        argument.name or f"argument {number}": argument
        for number, argument in enumerate(trace.arguments, 1)
    }


def _value_cell(text: str, differs: bool) -> Span:
    return Span(shorten(text, _LONGEST_CELL), code=True, marked=differs)


def _argument_cell(argument: Argument | None) -> Span:
    return _value_cell(argument.brief, argument.differs) if argument else muted("not given")


def _trace_comparison_blocks(names: list[str], traces: list[Trace]) -> list[Block]:
    """Give each trace a column, and mark the arguments in which the traces differ."""
    if len(traces) < 2:
        return []
    blocks: list[Block] = [Heading("Traces side by side")]
    by_trace = [_arguments_by_name(trace) for trace in traces]
    keys = dict.fromkeys(key for arguments in by_trace for key in arguments)
    results = [brief_text(trace.returns) for trace in traces]
    results_differ = len(set(results)) > 1
    for start in range(0, min(len(traces), _MOST_TRACES), _TRACES_ACROSS):
        shown = slice(start, start + _TRACES_ACROSS)
        rows: list[list[Text]] = []
        for key in keys:
            argument_cells = [_argument_cell(arguments.get(key)) for arguments in by_trace[shown]]
            rows.append([bold(key), *argument_cells])
        result_cells = [_value_cell(text, results_differ) for text in results[shown]]
        rows.append([muted("returns"), *result_cells])
        blocks.append(Table(["", *names[shown]], rows))
    return blocks


def _function_section(document: Document, node: int, function: Function) -> list[Block]:
    name = document.tree.edge_name[node] or "function"
    blocks: list[Block] = []
    if function.parameters is not None:
        blocks.append(_definition_code(name, function))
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
    blocks += _trace_comparison_blocks([trace_name for trace_name, _ in labels], function.traces)
    calls = python_calls(naming.python_expression(document, node), function)
    described = zip(labels, function.traces, calls, strict=True)
    for label, trace, call in islice(described, _MOST_TRACES):
        title = "Trace"
        if len(function.traces) > 1:
            trace_name, differences = label
            title = f"{trace_name}: {differences}" if differences else trace_name
            title = shorten(title, _LONGEST_TITLE)
        blocks += _trace_section(document, name, trace, title)
        if call:
            lead: Text = [muted("This call picks it. "), action("Copy", CopyText(call))]
            blocks += [Paragraph(lead), CodeLines([call])]
    if (hidden := len(function.traces) - _MOST_TRACES) > 0:
        blocks.append(Paragraph(muted(f"The tree lists {counted(hidden, 'more trace')}.")))
    return blocks


def _graph_argument_row(document: Document, flows: "Flows", argument: Op) -> list[Text]:
    """Describe one argument of a function's graph: a captured object, or else an input."""
    node = flows.view.capture_of(argument)
    if node is not None and document.objects.has(node):
        link = _capture_span(document, node)
        return [muted("captured"), link, mono(document.objects.info(node).type_text or "resource")]
    return [muted("input"), argument.name, mono(flows.types.of_output(OpOutput(argument)).text)]


def _library_function_section(document: Document, name: str) -> list[Block]:
    """Word a function of the graph's library: as a trace if it is one, and as a graph."""
    title = naming.function_title(name)
    blocks: list[Block] = [Title(title)]
    if document.meta and name in document.meta.object_graph_def.concrete_functions:
        # The parameters' names are stored with the tf.function, and not with its trace.
        trace = read_trace(document.meta.object_graph_def, name, names=[])
        blocks += _trace_section(document, title, trace, "Trace")
    if (flows := document.flows) and name in flows.view.computation.positions:
        frame = flows.view.frame(name)
        rows = [
            _graph_argument_row(document, flows, Op(frame, position))
            for position in range(min(frame.body.argument_count, _MOST_VALUES))
        ]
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
        return _library_function_section(document, ref.name)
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
