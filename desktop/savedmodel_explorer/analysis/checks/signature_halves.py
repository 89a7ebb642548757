"""Does a server's half of each signature agree with the half that Python loads?"""

from collections.abc import Collection, Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding, NotRun
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.ops.view import OpsView
from savedmodel_explorer.model.refs import SignatureRef
from savedmodel_explorer.model.signatures import Signature


def _difference(what: str, served: Collection[str], python: Collection[str]) -> str:
    if set(served) == set(python):
        return ""
    only_served, only_python = sorted({*served} - {*python}), sorted({*python} - {*served})
    sides = [("a server", only_served), ("Python", only_python)]
    return " and ".join(f"only {who} has the {what} {listed(own)}" for who, own in sides if own)


def _disagreements(view: OpsView, signature: Signature, node: int) -> Iterator[str]:
    graph = view.meta.object_graph_def
    bare = graph.nodes[node].bare_concrete_function
    trace = graph.concrete_functions.get(bare.concrete_function_name)
    ports = (*signature.inputs.values(), *signature.outputs.values())
    if trace is None or any(port.parts for port in ports):
        return
    keywords = bare.argument_keywords
    outputs = sorted(trace.output_signature.dict_value.fields)
    yield _difference("input", signature.inputs, keywords)
    yield _difference("output", signature.outputs, outputs) if outputs else ""
    # A function returns its outputs in the order of their sorted names.
    for key, port in signature.outputs.items():
        call, position = view.maker(view.output_named(port.name))
        if call.callees != [bare.concrete_function_name]:
            continue
        if key in outputs and position < len(outputs) and outputs[position] != key:
            yield f"a server's output {key} is Python's {outputs[position]}"
        if position == 0:
            fed = {view.output_named(port.name): key for key, port in signature.inputs.items()}
            for keyword, op_output in zip(keywords, call.inputs, strict=False):
                if keyword in signature.inputs and fed.get(op_output, keyword) != keyword:
                    yield f"a server's input {fed[op_output]} is Python's {keyword}"


def signature_halves(context: Context) -> Iterator[Finding]:
    """Report where `signature_def` and the object graph disagree on a signature."""
    document = context.document
    graph, view = document.saved_objects, document.ops
    if not context.sound_graph() or not view:
        return
    if not graph or (holder := graph.child(ROOT, "signatures")) is None:
        return
    if context.report.has(Code.DANGLING_NODE_ID, Code.INVALID_OBJECT_GRAPH, Code.DANGLING_NAME):
        raise NotRun("the graph names something that is absent")
    nodes = dict(graph.edges[holder])
    signatures = {signature.key: signature for signature in document.public_signatures}
    unmatched = _difference("signature", signatures, nodes)
    evidence = [Evidence(unmatched)] if unmatched else []
    evidence += [
        Evidence(f"in {key}, {text}", SignatureRef(key))
        for key, signature in signatures.items()
        if key in nodes
        for text in filter(None, _disagreements(view, signature, nodes[key]))
    ]
    if evidence:
        message = f"signature_def and the object graph disagree: {evidence[0].text}."
        yield Finding(Code.SIGNATURE_MISMATCH, message, evidence)
