"""Rules that explain the errors of calling a model that has loaded."""

import re
from collections.abc import Iterator

from savedmodel_explorer.analysis.calls.roles import input_roles
from savedmodel_explorer.analysis.calls.sample import sample_call
from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Evidence
from savedmodel_explorer.analysis.explaining.facts import (
    Cause,
    Facts,
    Rule,
    cause_of,
    contradicted,
    likely,
)
from savedmodel_explorer.base.text import listed, shorten
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.embeddings import Lookup, row_lookups
from savedmodel_explorer.model.network.layer import Weight, every_layer
from savedmodel_explorer.model.objects.functions import Trace, read_function
from savedmodel_explorer.model.refs import TOP_LEVEL, ObjectRef, OpRef, SignatureRef
from savedmodel_explorer.model.shapes import TensorType
from savedmodel_explorer.schema import dtypes

_TENSOR = re.compile(r"shape=(\([^)]*\)|<unknown>),? dtype=(?:tf\.)?(\w+)")
_NODE = re.compile(r"\{\{node (\S+?)\}\}|Detected at node '?([^\s']+)|\[\[node (\S+)")


def _signature_evidence(document: Document) -> list[Evidence]:
    return [
        Evidence(f"{signature.key} takes {key}: {port.type_text}", SignatureRef(signature.key))
        for signature in document.public_signatures
        for key, port in signature.inputs.items()
    ]


def _find_indexing_inputs(document: Document, lookup: Lookup) -> list[str]:
    roles = (input_roles(document, s).items() for s in document.public_signatures[:20])
    uses_it = (
        key
        for pairs in roles
        for key, role in pairs
        if role.indexes and role.indexes.weight is lookup.weight
    )
    return list(dict.fromkeys(uses_it))


def _keras_embeddings(document: Document, rows: int) -> list[tuple[Weight, list[str]]]:
    layers = (layer for _, layer in every_layer(network_of(document).model.layers))
    return [
        (weight, [name for name in layer.inputs if name in network_of(document).inputs])
        for layer in layers
        for weight in layer.own_weights[:1]
        if layer.class_name == "Embedding" and weight.shape and weight.shape[0] == rows
    ]


def _out_of_range(facts: Facts, match: re.Match[str]) -> Cause:
    value, rows = match[1], int(match[2])
    document = facts.document
    if not document:
        return contradicted("the model does not open")
    named = {name for names in _NODE.findall(match.string) for name in names if name}
    lookups = [lookup for lookup in row_lookups(document) if lookup.rows == rows]
    lookups.sort(key=lambda lookup: not any(name.endswith(lookup.op.name) for name in named))
    indexed = [(lookup.weight, _find_indexing_inputs(document, lookup)) for lookup in lookups[:1]]
    for signature in document.public_signatures[:20]:
        for key, role in input_roles(document, signature).items():
            if lookups and role.positions and role.positions.weight is lookups[0].weight:
                table = role.positions.weight
                message = f"The input `{key}` is too long: {table.name} has {rows:,} positions."
                fix = f"Cut it to at most {rows:,} tokens. Its ids are not at fault."
                return Cause(message, fix, [Evidence(table.name, ObjectRef(table.node))])
    indexed = indexed or _keras_embeddings(document, rows)
    if not indexed:
        return contradicted(f"no weight with {rows:,} rows is indexed by an id")
    weight, keys = indexed[0]
    who = f"The input `{listed(keys)}`" if keys else "A computed id"
    message = f"{who} indexes {weight.name}, which has {rows:,} rows, and it held {value}."
    fix = f"Send ids from 0 to {rows - 1:,}. Use the vocabulary that the model was trained with."
    is_proven = bool(keys)
    return Cause(message, fix, [Evidence(weight.name, ObjectRef(weight.node))], "", is_proven)


def _parse_argument(text: str) -> TensorType | str:
    tensors = _TENSOR.findall(text)
    if len(tensors) != 1:
        return text.strip()
    shape_written, dtype = tensors[0]
    sizes = re.findall(r"None|\d{1,18}", shape_written)
    shape = tuple(None if size == "None" else int(size) for size in sizes)
    return TensorType(dtype, None if shape_written == "<unknown>" else shape)


def _differences(given: list[TensorType | str], trace: Trace) -> Iterator[str]:
    for number, (value, argument) in enumerate(zip(given, trace.arguments, strict=False), 1):
        wanted = _parse_argument(argument.text)
        if isinstance(value, TensorType) and isinstance(wanted, TensorType):
            fits = value.dtype == wanted.dtype and dtypes.accepts(wanted.shape, value.shape or ())
        else:
            fits = value == wanted
        if not fits:
            was, needs = (v.text if isinstance(v, TensorType) else v for v in (value, wanted))
            yield f"the argument {argument.name or number} was {shorten(was)}, and must be {needs}"


def _no_trace(facts: Facts, match: re.Match[str]) -> Cause:
    document = facts.document
    if not document or not document.ops or not document.meta:
        return contradicted(f"{facts.what}, and has no traced functions")
    got, _, expected = match.string[match.end() :].partition("Expected these")
    given = [_parse_argument(line) for line in re.findall(r"\* (.*)", got)]
    offered = [_parse_argument(line) for line in re.findall(r"\* (.*)", expected)]
    graph = document.meta.object_graph_def
    ranked = []
    for node in sorted({holders[0] for holders in document.ops.exposed.values()}):
        for trace in read_function(graph, graph.nodes[node]).traces:
            if given and len(trace.arguments) == len(given):
                # The message lists the traces of the function that was called.
                unlike = sum(
                    _parse_argument(argument.text) not in offered for argument in trace.arguments
                )
                ranked.append((unlike, list(_differences(given, trace)), node))
    if not ranked:
        message = "The call fits no trace of the function. Its dtypes and shapes are fixed."
        return likely(message, "Call it as it was traced.", _signature_evidence(document))
    _, differences, node = min(ranked, key=lambda rank: (rank[0], len(rank[1]), rank[2]))
    evidence = [Evidence(document.raw_tree.path(node), ObjectRef(node))]
    if not differences:
        return contradicted("a trace takes those very arguments", evidence)
    message = f"Against the nearest trace, {'; '.join(differences)}."
    return Cause(message, "Cast or reshape that argument, or pass the traced value.", evidence)


def _unfed(facts: Facts, match: re.Match[str]) -> Cause:
    if cause := facts.finding(Code.INPUT_NOT_FED):
        return cause
    view = facts.document.ops if facts.document else None
    if not view or not (op := view.op(OpRef(TOP_LEVEL, match[1].removeprefix("import/")))):
        return contradicted(f"the graph has no placeholder {match[1]}")
    return Cause(
        f"The call gave no value for {op.name}.", "Feed it too.", [Evidence(op.name, op.ref)]
    )


def _misfit(facts: Facts, match: re.Match[str]) -> Cause:
    if not (document := facts.document) or not (signatures := document.public_signatures):
        return contradicted(f"{facts.what} without signatures")
    calls = [sample_call(document, signature.key) for signature in signatures[:20]]
    samples = [sample for call in calls for sample in call.inputs]
    evidence = _signature_evidence(document)
    fix = "Have the whole body of the request checked against the signature."
    if "signature def" in match[0]:
        keys = [signature.key for signature in signatures]
        named = re.search(r'name: "?([^"\s]+)', match.string.replace("\\", ""))
        if named and named[1] in keys:
            return contradicted(f"the model has the signature {named[1]}")
        return Cause(
            f"The signatures are: {listed(keys, 20)}.", "Set signature_name to one.", evidence
        )
    if "scalar" in match[0]:
        flags = [sample.key for sample in samples if sample.role.is_condition]
        if not flags:
            return contradicted("no input decides a condition", evidence)
        message = f"{flags[0]} decides a condition, so it must be one value and not a batch."
        return Cause(
            message, 'Send the columnar form, "inputs", in place of "instances".', evidence
        )
    if records := next((sample.examples for sample in samples if sample.examples), None):
        message = f"{records.key} takes serialized tf.Examples, with {listed(records.features, 8)}."
        return likely(message, f'Send each record as {{"b64": ...}}. {fix}', evidence)
    takes = listed(f"{key} as {port.type_text}" for key, port in signatures[0].inputs.items())
    return likely(
        f"The request does not fit {signatures[0].key}, which takes {takes}.", fix, evidence
    )


def _channels_first(facts: Facts, _: re.Match[str]) -> Cause:
    about = (f for f in facts.report.findings if f.code == Code.NO_CPU_KERNEL)
    finding = next((finding for finding in about if "NCHW" in finding.message), None)
    return cause_of(finding) if finding else contradicted("no op works on channels first")


CALL_RULES = (
    Rule("channels-first", r"only support(s|ed for)( the)? ND?HWC", _channels_first),
    Rule("id-out-of-range", r"indices\S* = (-?\d+) is not in \[0, (\d{1,18})\)", _out_of_range),
    Rule("no-matching-trace", r"Could not find matching (?:concrete )?function", _no_trace),
    Rule("not-fed", r"feed a value for placeholder tensor '([^']+)'", _unfed),
    Rule(
        "request-does-not-fit",
        r"not found in signature def|does not have named input|is not of expected type"
        r"|must be a scalar|input tensor alias not found|Could not parse example input",
        _misfit,
    ),
)
