"""Rules that explain the errors of calling a model that has loaded."""

import re
from collections.abc import Iterator
from typing import NamedTuple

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
"""Matches the text of a tensor or a TensorSpec, and captures its shape and its dtype."""
_NODE = re.compile(r"\{\{node (\S+?)\}\}|Detected at node '?([^\s']+)|\[\[node (\S+)")
"""Matches the three ways in which an error names a node. One group captures the name."""
_ONE_SIZE = re.compile(r"None|\d{1,18}")
"""Matches the size of one axis, known or not. Up to 18 digits fit in an int64."""
_LISTED_ARGUMENT = re.compile(r"\* (.*)")
"""Matches an item of the list in which TensorFlow prints the arguments of a call."""
_SIGNATURE_NAME = re.compile(r'name: "?([^"\s]+)')
"""Captures the signature that a request asked for, from a server's answer."""
_MOST_SIGNATURES = 20
"""Only so many signatures are examined or named, which bounds the time and a message's length."""
_MOST_FEATURES_NAMED = 8


class _Candidate(NamedTuple):
    """A trace that a failed call may have been meant for."""

    unlisted_arguments: int
    """How many of the trace's arguments the message does not list among those expected."""
    differences: list[str]
    node: int

    def distance(self) -> tuple[int, int, int]:
        """Rank by how well the message lists the trace, then by misfits. The node breaks ties."""
        return self.unlisted_arguments, len(self.differences), self.node


def _signature_evidence(document: Document) -> list[Evidence]:
    return [
        Evidence(f"{signature.key} takes {key}: {port.type_text}", SignatureRef(signature.key))
        for signature in document.public_signatures
        for key, port in signature.inputs.items()
    ]


def _find_indexing_inputs(document: Document, lookup: Lookup) -> list[str]:
    """List the keys of the inputs that index a lookup's weight, each once."""
    keys = []
    for signature in document.public_signatures[:_MOST_SIGNATURES]:
        for key, role in input_roles(document, signature).items():
            if role.indexes and role.indexes.weight is lookup.weight:
                keys.append(key)
    return list(dict.fromkeys(keys))


def _find_keras_embedding(document: Document, rows: int) -> tuple[Weight, list[str]] | None:
    """Find the first Embedding with so many rows, and return its weight and the inputs it reads."""
    network = network_of(document)
    for _, layer in every_layer(network.model.layers):
        if layer.class_name == "Embedding" and layer.own_weights:
            weight = layer.own_weights[0]
            if weight.shape and weight.shape[0] == rows:
                return weight, [name for name in layer.inputs if name in network.inputs]
    return None


def _find_lookup(document: Document, rows: int, text: str) -> Lookup | None:
    """Find a lookup in a weight with so many rows, if possible one whose op the text names."""
    lookups = [lookup for lookup in row_lookups(document) if lookup.rows == rows]
    named = {name for groups in _NODE.findall(text) for name in groups if name}
    for lookup in lookups:
        # At run time a node's name may have the scopes of its callers in front.
        if any(name.endswith(lookup.op.name) for name in named):
            return lookup
    return lookups[0] if lookups else None


def _explain_long_input(document: Document, lookup: Lookup, rows: int) -> Cause | None:
    """Blame an input's length, if the lookup's weight has a row for each position in it."""
    for signature in document.public_signatures[:_MOST_SIGNATURES]:
        for key, role in input_roles(document, signature).items():
            if role.positions and role.positions.weight is lookup.weight:
                table = role.positions.weight
                message = f"The input `{key}` is too long: {table.name} has {rows:,} positions."
                fix = f"Cut it to at most {rows:,} tokens. Its ids are not at fault."
                return Cause(message, fix, [Evidence(table.name, ObjectRef(table.node))])
    return None


def _explain_out_of_range(facts: Facts, match: re.Match[str]) -> Cause:
    value, rows = match.group(1), int(match.group(2))
    document = facts.document
    if not document:
        return contradicted("the model does not open")
    lookup = _find_lookup(document, rows, match.string)
    if lookup is not None:
        if cause := _explain_long_input(document, lookup, rows):
            return cause
        weight, keys = lookup.weight, _find_indexing_inputs(document, lookup)
    elif embedding := _find_keras_embedding(document, rows):
        weight, keys = embedding
    else:
        return contradicted(f"no weight with {rows:,} rows is indexed by an id")
    is_traced_to_input = bool(keys)
    who = f"The input `{listed(keys)}`" if is_traced_to_input else "A computed id"
    message = f"{who} indexes {weight.name}, which has {rows:,} rows, and it held {value}."
    fix = f"Send ids from 0 to {rows - 1:,}. Use the vocabulary that the model was trained with."
    evidence = [Evidence(weight.name, ObjectRef(weight.node))]
    return Cause(message, fix, evidence, is_confirmed=is_traced_to_input)


def _parse_argument(text: str) -> TensorType | str:
    """Return the type of an argument that is one tensor, and the text of any other."""
    tensors = _TENSOR.findall(text)
    if len(tensors) != 1:
        return text.strip()
    shape_written, dtype = tensors[0]
    sizes = _ONE_SIZE.findall(shape_written)
    shape = tuple(None if size == "None" else int(size) for size in sizes)
    return TensorType(dtype, None if shape_written == "<unknown>" else shape)


def _argument_text(value: TensorType | str) -> str:
    return value.text if isinstance(value, TensorType) else value


def _differences(given: list[TensorType | str], trace: Trace) -> Iterator[str]:
    """Yield a clause for each given argument that a trace does not take."""
    for number, (value, argument) in enumerate(zip(given, trace.arguments, strict=False), 1):
        wanted = _parse_argument(argument.text)
        if isinstance(value, TensorType) and isinstance(wanted, TensorType):
            fits = value.dtype == wanted.dtype and dtypes.accepts(wanted.shape, value.shape)
        else:
            fits = value == wanted
        if not fits:
            was, needs = _argument_text(value), _argument_text(wanted)
            yield f"the argument {argument.name or number} was {shorten(was)}, and must be {needs}"


def _explain_no_trace(facts: Facts, match: re.Match[str]) -> Cause:
    document = facts.document
    if not document or not document.ops or not document.meta:
        return contradicted(f"{facts.what}, and has no traced functions")
    got, _, expected = match.string[match.end() :].partition("Expected these")
    given = [_parse_argument(line) for line in _LISTED_ARGUMENT.findall(got)]
    offered = [_parse_argument(line) for line in _LISTED_ARGUMENT.findall(expected)]
    graph = document.meta.object_graph_def
    candidates = []
    # The first holder of a trace is its function.
    for node in sorted({holders[0] for holders in document.ops.exposed.values()}):
        for trace in read_function(graph, graph.nodes[node]).traces:
            if given and len(trace.arguments) == len(given):
                # The message lists the traces of the function that was called.
                unlisted = sum(
                    _parse_argument(argument.text) not in offered for argument in trace.arguments
                )
                candidates.append(_Candidate(unlisted, list(_differences(given, trace)), node))
    if not candidates:
        message = "The call fits no trace of the function. Its dtypes and shapes are fixed."
        return likely(message, "Call it as it was traced.", _signature_evidence(document))
    _, differences, node = min(candidates, key=_Candidate.distance)
    evidence = [Evidence(document.tree.path(node), ObjectRef(node))]
    if not differences:
        return contradicted("a trace takes those very arguments", evidence)
    message = f"Against the nearest trace, {'; '.join(differences)}."
    return Cause(message, "Cast or reshape that argument, or pass the traced value.", evidence)


def _explain_unfed_input(facts: Facts, match: re.Match[str]) -> Cause:
    if cause := facts.finding(Code.INPUT_NOT_FED):
        return cause
    view = facts.document.ops if facts.document else None
    name = match.group(1)
    # tf.import_graph_def puts the scope "import" before each name, unless it is given another.
    op = view.op(OpRef(TOP_LEVEL, name.removeprefix("import/"))) if view else None
    if not op:
        return contradicted(f"the graph has no placeholder {name}")
    return Cause(
        f"The call gave no value for {op.name}.", "Feed it too.", [Evidence(op.name, op.ref)]
    )


def _explain_request_misfit(facts: Facts, match: re.Match[str]) -> Cause:
    document = facts.document
    if not document or not document.public_signatures:
        return contradicted(f"{facts.what} without signatures")
    signatures = document.public_signatures
    calls = [sample_call(document, signature.key) for signature in signatures[:_MOST_SIGNATURES]]
    samples = [sample for call in calls for sample in call.inputs]
    evidence = _signature_evidence(document)
    fix = "Have the whole body of the request checked against the signature."
    if "signature def" in match.group():
        keys = [signature.key for signature in signatures]
        # A server answers in JSON, which escapes the quotes around the name.
        named = _SIGNATURE_NAME.search(match.string.replace("\\", ""))
        if named and named.group(1) in keys:
            return contradicted(f"the model has the signature {named.group(1)}")
        message = f"The signatures are: {listed(keys, _MOST_SIGNATURES)}."
        return Cause(message, "Set signature_name to one.", evidence)
    if "scalar" in match.group():
        flags = [sample.key for sample in samples if sample.role.is_condition]
        if not flags:
            return contradicted("no input decides a condition", evidence)
        message = f"{flags[0]} decides a condition, so it must be one value and not a batch."
        return Cause(
            message, 'Send the columnar form, "inputs", in place of "instances".', evidence
        )
    if records := next((sample.examples for sample in samples if sample.examples), None):
        features = listed(records.features, _MOST_FEATURES_NAMED)
        message = f"{records.key} takes serialized tf.Examples, with {features}."
        return likely(message, f'Send each record as {{"b64": ...}}. {fix}', evidence)
    takes = listed(f"{key} as {port.type_text}" for key, port in signatures[0].inputs.items())
    return likely(
        f"The request does not fit {signatures[0].key}, which takes {takes}.", fix, evidence
    )


def _explain_channels_first(facts: Facts, _: re.Match[str]) -> Cause:
    for finding in facts.report.findings:
        # Other checks share this code. The one for channels first says NCHW, even of NCDHW ops.
        if finding.code == Code.NO_CPU_KERNEL and "NCHW" in finding.message:
            return cause_of(finding)
    return contradicted("no op works on channels first")


CALL_RULES = (
    Rule("channels-first", r"only support(s|ed for)( the)? ND?HWC", _explain_channels_first),
    Rule(
        "id-out-of-range",
        r"indices\S* = (-?\d+) is not in \[0, (\d{1,18})\)",
        _explain_out_of_range,
    ),
    Rule("no-matching-trace", r"Could not find matching (?:concrete )?function", _explain_no_trace),
    Rule("not-fed", r"feed a value for placeholder tensor '([^']+)'", _explain_unfed_input),
    Rule(
        "request-does-not-fit",
        r"not found in signature def|does not have named input|is not of expected type"
        r"|must be a scalar|input tensor alias not found|Could not parse example input",
        _explain_request_misfit,
    ),
)
