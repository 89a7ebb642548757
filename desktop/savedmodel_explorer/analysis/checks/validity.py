"""Check that TensorFlow would take each op, and Keras the configuration."""

from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import (
    Context,
    Evidence,
    Finding,
    summarize_evidence,
)
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.proto.proto_file import encoding_fault
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.keras.validation import config_faults
from savedmodel_explorer.model.ops.validation import op_faults
from savedmodel_explorer.model.refs import TOP_LEVEL, LayerRef, OpRef


def text_encoding(context: Context) -> Iterator[Finding]:
    """Report a graph in text form whose encoding TensorFlow cannot parse."""
    path = context.document.graph_file
    if context.sound_graph() and (fault := encoding_fault(files.head_or_nothing(path))):
        message = f"{path.name} {fault}, so TensorFlow cannot parse it."
        yield Finding(Code.TEXT_ENCODING, message, context.about_files([path]))


def valid_ops(context: Context) -> Iterator[Finding]:
    """Report faulty ops in the top-level graph, and in the functions that the model runs."""
    document = context.document
    if not context.sound_graph() or not (view := document.ops) or not document.served:
        return
    evidence = []
    for function in dict.fromkeys([TOP_LEVEL, *document.served.frames]):
        body = view.body(function)
        for position, fault in op_faults(body, body.op_positions):
            name = body.names[position]
            evidence.append(Evidence(f"The op {name} {fault}", OpRef(function, name)))
    # An absent name or a cycle can make ops look faulty, and is reported as the cause.
    if evidence and not context.report.has(Code.DANGLING_NAME, Code.CYCLIC_GRAPH):
        message = f"{summarize_evidence(evidence)}, so TensorFlow refuses it."
        yield Finding(Code.INVALID_OP, message, evidence)


def valid_config(context: Context) -> Iterator[Finding]:
    """Report the faults for which Keras would refuse a configuration."""
    if not (file := context.document.keras_file):
        return
    is_from_keras_1 = file.version.startswith("1.")
    evidence = [
        Evidence(f"{'/'.join(path) or 'The model'} {fault}", LayerRef(path) if path else None)
        for path, fault in config_faults(LayerConfig(file.config, is_from_keras_1))
    ]
    if evidence:
        message = f"{summarize_evidence(evidence)}, so Keras refuses it."
        yield Finding(Code.INVALID_CONFIG, message, evidence)
