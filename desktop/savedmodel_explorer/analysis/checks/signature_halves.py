"""Check that the two stored halves of each signature agree.

A server reads `signature_def`, and Python reads the object graph.
"""

from collections.abc import Collection, Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding, NotRun
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.ops.view import OpsView
from savedmodel_explorer.model.refs import SignatureRef
from savedmodel_explorer.model.signatures import Signature


def _describe_difference(what: str, served: Collection[str], python: Collection[str]) -> str:
    """Say which names only one half has, or return "". `what` is the noun for such a name."""
    only_served = sorted(set(served) - set(python))
    only_python = sorted(set(python) - set(served))
    clauses = []
    for who, names in (("a server", only_served), ("Python", only_python)):
        if names:
            clauses.append(f"only {who} has the {what} {listed(names)}")
    return " and ".join(clauses)


def _disagreements(view: OpsView, signature: Signature, node: int) -> Iterator[str]:
    """Describe each way in which a signature differs from its node in the object graph."""
    graph = view.meta.object_graph_def
    bare = graph.nodes[node].bare_concrete_function
    trace = graph.concrete_functions.get(bare.concrete_function_name)
    ports = (*signature.inputs.values(), *signature.outputs.values())
    # A sparse or composite port is several tensors, so the halves do not pair one for one.
    if trace is None or any(port.parts for port in ports):
        return
    keywords = bare.argument_keywords
    outputs = sorted(trace.output_signature.dict_value.fields)
    if difference := _describe_difference("input", signature.inputs, keywords):
        yield difference
    # A function that returns no dict has no names for its outputs.
    if outputs and (difference := _describe_difference("output", signature.outputs, outputs)):
        yield difference
    # A function returns its outputs in the order of their sorted names.
    for key, port in signature.outputs.items():
        call, position = view.maker(view.output_named(port.name))
        # A position means nothing unless the output comes from a call of this very function.
        if call.callees != [bare.concrete_function_name]:
            continue
        if key in outputs and position < len(outputs) and outputs[position] != key:
            yield f"a server's output {key} is Python's {outputs[position]}"
        # All the outputs come from one call, so its inputs are compared only at the first.
        if position == 0:
            fed = {view.output_named(one.name): name for name, one in signature.inputs.items()}
            # The call has more inputs than keywords, because its captures follow its arguments.
            for keyword, op_output in zip(keywords, call.inputs, strict=False):
                served_key = fed.get(op_output)
                if keyword in signature.inputs and served_key not in (None, keyword):
                    yield f"a server's input {served_key} is Python's {keyword}"


def signature_halves(context: Context) -> Iterator[Finding]:
    """Report where `signature_def` and the object graph disagree on a signature."""
    document = context.document
    graph, view = document.saved_objects, document.ops
    if not context.sound_graph() or not view or not graph:
        return
    holder = graph.child(ROOT, "signatures")
    if holder is None:
        return
    if context.report.has(Code.DANGLING_NODE_ID, Code.INVALID_OBJECT_GRAPH, Code.DANGLING_NAME):
        raise NotRun("the graph names something that is absent")
    nodes = dict(graph.edges[holder])
    signatures = {signature.key: signature for signature in document.public_signatures}
    unmatched = _describe_difference("signature", signatures, nodes)
    evidence = [Evidence(unmatched)] if unmatched else []
    for key, signature in signatures.items():
        if key in nodes:
            for text in _disagreements(view, signature, nodes[key]):
                evidence.append(Evidence(f"in {key}, {text}", SignatureRef(key)))
    if evidence:
        message = f"signature_def and the object graph disagree: {evidence[0].text}."
        yield Finding(Code.SIGNATURE_MISMATCH, message, evidence)
