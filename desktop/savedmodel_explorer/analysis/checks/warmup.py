"""Check that a server gets through the warm-up requests. If it does not, the load fails."""

from collections.abc import Iterator

from google.protobuf.message import DecodeError

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Finding
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.formats.records import records
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.signatures import DEFAULT_KEY, Signature
from savedmodel_explorer.schema import dtypes, messages

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"
MOST_RECORDS = 1000
"""A server refuses a warm-up file that has more records."""


def _predict_fault(signature: Signature, request: "messages.PredictRequest") -> str:
    if unknown := sorted(set(request.inputs) - signature.inputs.keys()):
        return f"sends {listed(unknown)}, which {signature.key} does not take"
    if unknown := sorted(set(request.output_filter) - signature.outputs.keys()):
        return f"asks for {listed(unknown)}, which {signature.key} does not give"
    for key, port in signature.inputs.items():
        if key not in request.inputs:
            if not port.optional:
                return f"leaves out the input {key}"
            continue
        sent = dtypes.dtype_name(request.inputs[key].dtype)
        if sent != dtypes.base_dtype(port.dtype):
            return f"sends {key} as {sent}, and {signature.key} takes {port.dtype}"
    return ""


def _record_fault(document: Document, log: "messages.PredictionLog") -> str:
    kind = log.WhichOneof("log_type")
    if kind in ("session_run_log", "predict_streamed_log"):
        return f"is a {kind}, which a server refuses"
    # A server skips an empty log, and a multi-inference request is not checked here.
    if kind not in ("predict_log", "classify_log", "regress_log"):
        return ""
    request = getattr(log, kind).request
    key = request.model_spec.signature_name or DEFAULT_KEY
    if key not in document.signatures:
        return f"calls {key}, which is no signature of the model"
    return _predict_fault(document.signatures[key], request) if kind == "predict_log" else ""


def _first_fault(document: Document, data: bytes) -> str:
    done = 0
    try:
        for record in records(data):
            if done == MOST_RECORDS:
                return f"it has more than {MOST_RECORDS:,} records"
            if fault := _record_fault(document, messages.PredictionLog.FromString(record)):
                return f"record {done + 1} {fault}"
            done += 1
    except DecodeError:
        return f"record {done + 1} is no PredictionLog"
    except ValueError as damage:
        # `records` words its error so that it completes this sentence.
        return f"record {done + 1} {damage}"
    return ""


def warmup(context: Context) -> Iterator[Finding]:
    """Report the first warm-up record that a server would fail on."""
    document = context.document
    if not (member := document.members.get(WARMUP_FILE)):
        return
    # This raises NotRun if the graph, which holds the signatures, is damaged.
    context.sound_graph()
    if fault := _first_fault(document, member.read()):
        message = f"A server fails to load the model, because of {WARMUP_FILE}: {fault}."
        yield Finding(Code.WARMUP_INVALID, message, context.about_files([member.path]))
