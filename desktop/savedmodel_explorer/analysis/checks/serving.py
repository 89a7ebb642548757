"""Check that the model offers what a server looks for."""

from collections.abc import Collection, Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.base.shells import shell_line
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.model.refs import SignatureRef
from savedmodel_explorer.model.signatures import DEFAULT_KEY

_METHOD_OUTPUTS = {"classify": ("classes", "scores"), "regress": ("outputs",)}
"""The only names that a server allows for the outputs of each method."""


def entry_points(context: Context) -> Iterator[Finding]:
    """Report a missing serve tag, missing signatures, or a missing serving_default."""
    document = context.document
    if not context.sound_graph():
        return
    tag_sets = [sorted(meta.meta_info_def.tags) for meta in document.model.meta_graphs]
    if ["serve"] not in tag_sets:
        tag_text = listed(",".join(tags) or "(no tags)" for tags in tag_sets)
        flag = shell_line(
            "tensorflow_model_server", f"--saved_model_tags={','.join(document.tags)}"
        )
        message = f"No meta graph has just the tag serve; the tag sets are: {tag_text}."
        yield Finding(Code.NO_SERVE_TAG, message, command=flag if document.tags else "")
    keys = [signature.key for signature in document.public_signatures]
    export = "tf.saved_model.save(model, path, signatures={'serving_default': function})"
    if not keys:
        message = "The model has no signatures, so only Python can call it."
        yield Finding(Code.NO_SIGNATURES, message, command=export)
    # A graph for training or evaluation takes no requests, so it needs no default.
    elif DEFAULT_KEY not in keys and "serve" in document.tags:
        message = f"There is no serving_default; requests must name one of: {listed(keys)}."
        evidence = [Evidence(key, SignatureRef(key)) for key in keys]
        yield Finding(Code.NO_SERVING_DEFAULT, message, evidence, command=export)


def method_fault(method: str, inputs: Collection[str], outputs: Collection[str]) -> str:
    """Say why a server would refuse to classify or regress with a signature, if it would."""
    kind = method.removeprefix("tensorflow/serving/")
    if kind not in _METHOD_OUTPUTS:
        return ""
    if list(inputs) != ["inputs"]:
        return f"is a {kind} signature, so its one input must be named inputs"
    if not outputs or not set(outputs) <= set(_METHOD_OUTPUTS[kind]):
        return f"is a {kind} signature, so it may give only {' and '.join(_METHOD_OUTPUTS[kind])}"
    return ""


def methods(context: Context) -> Iterator[Finding]:
    """Report classify and regress signatures whose names do not fit their method."""
    context.sound_graph()
    evidence = [
        Evidence(f"{signature.key} {fault}", SignatureRef(signature.key))
        for signature in context.document.public_signatures
        if (fault := method_fault(signature.method_name, signature.inputs, signature.outputs))
    ]
    if evidence:
        message = f"{evidence[0].text}. A server refuses its requests, apart from :predict."
        yield Finding(Code.METHOD_MISMATCH, message, evidence)


def batch_size(context: Context) -> Iterator[Finding]:
    """Report signatures in which every input that is no scalar has a fixed batch size."""
    context.sound_graph()
    fixed = []
    for signature in context.document.public_signatures:
        ports = {key: port for key, port in signature.inputs.items() if port.shape != ()}
        if ports and all(port.shape and port.shape[0] is not None for port in ports.values()):
            key, port = next(iter(ports.items()))
            text = f"{signature.key} takes {key} as {port.type_text}"
            fixed.append(Evidence(text, SignatureRef(signature.key)))
    if fixed:
        command = "tf.function(function, input_signature=[tf.TensorSpec([None, ...], dtype)])"
        message = f"The batch size is fixed: {fixed[0].text}."
        yield Finding(Code.STATIC_BATCH, message, fixed, command=command)
