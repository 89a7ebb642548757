"""Say, for each of the four loaders, whether its plain call takes a model."""

from collections.abc import Iterable
from dataclasses import replace

from savedmodel_explorer.analysis.checks.codes import Code, Stops
from savedmodel_explorer.analysis.checks.devices import lacks_cpu_kernel
from savedmodel_explorer.analysis.checks.finding import Finding, Report
from savedmodel_explorer.analysis.checks.op_uses import uses
from savedmodel_explorer.analysis.checks.risky_ops import IN_THE_SERVER, custom_op_groups
from savedmodel_explorer.analysis.loaders.keras_loading import export_loading, keras_file_loading
from savedmodel_explorer.analysis.loaders.loader import LoaderName, Loading
from savedmodel_explorer.analysis.loaders.pretrained_loading import pretrained_loaders
from savedmodel_explorer.analysis.loaders.python_loading import (
    foreign_types,
    package_of,
    why_only_a_session,
)
from savedmodel_explorer.analysis.safety.op_effects import EFFECTS, SAVER_OPS, is_absent
from savedmodel_explorer.base.text import listed, shorten
from savedmodel_explorer.formats import files, sniff
from savedmodel_explorer.formats.sniff import FileKind
from savedmodel_explorer.locating.location import KIND_NAMES, ModelKind
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.ops.devices import is_foreign
from savedmodel_explorer.model.ops.paths import PathSource
from savedmodel_explorer.model.ops.tables import FROM_TEXT_FILE
from savedmodel_explorer.model.ops.view import CALL_OPS, Op
from savedmodel_explorer.model.signatures import INIT_KEY
from savedmodel_explorer.schema import op_table
from savedmodel_explorer.schema.keras_table import newest_keras

_SESSION = "import tensorflow.compat.v1 as tf\nsession = tf.Session(graph=tf.Graph())\n"


def _failure(findings: Iterable[Finding], loader: Stops = Stops.EVERY_LOADER) -> Loading | None:
    """Return the refusal that the findings mean, for Python's loaders or for a server."""
    for finding in findings:
        if finding.code.stops in (loader, Stops.EVERY_LOADER):
            return Loading(False, finding.message.removesuffix("."), is_finding=True)
        # A reader gave up on one of the files, so whether the model loads is unknown.
        if finding.code == Code.NOT_CHECKED and finding.files:
            return Loading(None, finding.message.removesuffix("."), is_finding=True)
    return None


def _is_called_outright(op: Op) -> bool:
    """Say whether an op is at the top level, or only plain calls lead to it from there."""
    calls = op.calls
    outermost = calls[0] if calls else op
    return outermost.is_top_level and all(call.kind in CALL_OPS for call in calls)


def _with_libraries(document: Document, loading: Loading, in_session: bool = False) -> Loading:
    """Return a loader's answer, amended for the libraries that the model's custom ops need."""
    groups = custom_op_groups(document)
    if not groups or not loading.code:
        return loading
    needs = tuple(
        package or listed(sorted({use.op.kind for use in group}))
        for (package, _), group in groups.items()
    )
    imports = [line for _, line in groups]
    ops = (use.op for group in groups.values() for use in group)
    # A session may load without an op that is in a branch, or in a function that nothing calls.
    is_needed_at_load = not in_session or any(map(_is_called_outright, ops))
    # An empty line means that no import is known for some op, so no working code can be given.
    code = "\n".join([*imports, loading.code]) if all(imports) else ""
    why = "; ".join(filter(None, (loading.why, f"it needs the ops of {listed(needs)}")))
    if in_session and set(needs) <= set(IN_THE_SERVER):
        why += ", which the stock server has and a plain session lacks"
    # Whether a session loads without an op that is not called outright is not worked out.
    # The answer is then open, unless it was already a refusal.
    is_refused = is_needed_at_load or loading.loads is False
    return Loading(False if is_refused else None, why, loading.needs + needs, code)


def _with_types(types: list[str], loading: Loading) -> Loading:
    """Return a loader's answer, amended for the packages that register some types."""
    if not types or not loading.code:
        return loading
    packages = sorted(set(map(package_of, types)))
    imports = [f"import {package}" for package in packages]
    # An empty name means that the package of some type is unknown.
    code = "\n".join([*imports, loading.code]) if all(packages) else ""
    why = "; ".join(filter(None, (loading.why, f"it needs the type {listed(types, 2)}")))
    needs = tuple(packages if all(packages) else types)
    return Loading(False, why, loading.needs + needs, code)


def _judge_python_load(document: Document, path: str) -> Loading:
    if why := why_only_a_session(document):
        return Loading(False, why)
    lines = ["import tensorflow as tf"]
    reasons = []
    arguments = [repr(path)]
    needs: tuple[str, ...] = ()
    if len(document.model.meta_graphs) > 1:
        reasons.append("there are several meta graphs, so it needs tags")
        arguments.append(f"tags={document.tags!r}")
    if document.objects.slots:
        reasons.append("an optimizer has slot variables, so it loads only if tf_keras is installed")
        lines.append("import tf_keras")
        needs = ("tf_keras",)
    lines.append(f"model = tf.saved_model.load({', '.join(arguments)})")
    return Loading(not reasons, "; ".join(reasons), needs, "\n".join(lines))


def _judge_session_load(document: Document, path: str) -> Loading:
    reasons = []
    options = ""
    tag_sets = [list(meta.meta_info_def.tags) for meta in document.model.meta_graphs]
    if ["serve"] not in tag_sets:
        reasons.append("no meta graph has just the tag serve")
    top = document.meta.graph_def.node if document.meta else ()
    devices = sorted({op.device for op in top})
    if pinned := [device for device in devices if is_foreign(device, in_function=False)]:
        reasons.append(f"ops are pinned to {listed(pinned, 2)}")
        options = ", clear_devices=True"
    if missing := sorted(filter(lacks_cpu_kernel, {op.op for op in top})):
        return Loading(False, f"there is no CPU kernel for {listed(missing, 2)}")
    load = f"tf.saved_model.load(session, {document.tags!r}, {path!r}{options})"
    code = _SESSION + f"with session.graph.as_default():\n    meta_graph = {load}"
    return Loading(not reasons, "; ".join(reasons), code=code)


def _may_read_a_file_at_load(document: Document) -> bool:
    """Say whether loading may run an op that opens a file."""

    def may_open_files(kind: str) -> bool:
        # What a custom op does is unknown.
        return (kind in EFFECTS and kind not in SAVER_OPS) or op_table.is_custom(kind)

    # Without the ops, nothing can be ruled out.
    if not (served := document.served):
        return True
    # Python also runs the initializers of a TensorFlow 1 graph that has no init op.
    # Any top-level op that no signature runs may be one of those.
    return any(
        INIT_KEY in served.runs(use.op) or (use.entry is None and use.op.is_top_level)
        for use in uses(document, may_open_files)
    )


def _unreadable_at_load(document: Document) -> Loading | None:
    """Find what no loader can read, though the model is sound."""
    if sniff.kind_of_head(files.head_or_nothing(document.graph_file)) == FileKind.CHUNKED:
        return Loading(False, "the graph is chunked, which pip's TensorFlow does not read")
    served, paths = document.served, document.paths
    if not served or not paths:
        return None
    fills = [fill for table in document.tables for fill in table.fills]
    for fill in fills:
        if fill.kind not in FROM_TEXT_FILE or INIT_KEY not in served.runs(fill):
            continue
        filename = fill.input(1)
        for source, path in paths.of(filename):
            if source == PathSource.CONSTANT and is_absent(path):
                return Loading(False, f"a table is filled from {shorten(path)}, which is absent")
    return None


def _judge_python_loaders(document: Document, path: str) -> dict[LoaderName, Loading]:
    types = foreign_types(document)

    def with_libraries(loading: Loading) -> Loading:
        return _with_types(types, _with_libraries(document, loading))

    return {
        LoaderName.KERAS_3: with_libraries(export_loading(document, newest_keras(3))),
        LoaderName.KERAS_2: with_libraries(export_loading(document, newest_keras(2))),
        LoaderName.TENSORFLOW: with_libraries(_judge_python_load(document, path)),
    }


def _judge_export(document: Document, report: Report) -> dict[LoaderName, Loading]:
    findings = report.findings
    # Loading hands on the path of an asset, and misses the file only if it opens it.
    if report.has(Code.ASSET_MISSING) and not _may_read_a_file_at_load(document):
        findings = [finding for finding in findings if finding.code != Code.ASSET_MISSING]
    path = str(document.location.shown_path)
    unreadable = _unreadable_at_load(document)
    python_failure = _failure(findings, Stops.PYTHON) or unreadable
    session_failure = _failure(findings, Stops.SERVER) or unreadable
    if python_failure:
        answers = dict.fromkeys(LoaderName, python_failure)
    else:
        answers = _judge_python_loaders(document, path)
    if session_failure:
        answers[LoaderName.SESSION] = session_failure
    else:
        session = _judge_session_load(document, path)
        answers[LoaderName.SESSION] = _with_libraries(document, session, in_session=True)
    return answers


def _is_binary_protobuf(document: Document) -> bool:
    return sniff.protobuf_kind(files.head_or_nothing(document.graph_file)) != FileKind.UNKNOWN


def import_code(document: Document) -> str:
    """Write the lines that bring a bare graph into a session."""
    path = str(document.location.shown_path)
    if document.kind == ModelKind.META_GRAPH:
        steps = [f"saver = tf.train.import_meta_graph({path!r}, clear_devices=True)"]
        if document.tensors:
            steps.append(f"saver.restore(session, {path.removesuffix('.meta')!r})")
    elif _is_binary_protobuf(document):
        steps = [f"graph = tf.GraphDef.FromString(open({path!r}, 'rb').read())"]
    else:
        steps = ["from google.protobuf import text_format"]
        steps.append(f"graph = text_format.Parse(open({path!r}, 'rb').read(), tf.GraphDef())")
    if document.kind == ModelKind.GRAPH_DEF:
        steps.append("tf.import_graph_def(graph, name='')")
    return _SESSION + "\n    ".join(["with session.graph.as_default():", *steps])


def loaders_of(document: Document, report: Report) -> dict[LoaderName, Loading]:
    """Say for each loader whether it takes a document, and with what code.

    `report` is from a check of the document, which finds what stops every loader.
    """
    if document.is_saved_model:
        return _judge_export(document, report)
    what = KIND_NAMES[document.kind]
    answers = dict.fromkeys(
        LoaderName, Loading(False, f"a {what} is not a SavedModel", applies=False)
    )
    # A bare graph under a SavedModel's name can still be imported into a session.
    findings = [finding for finding in report.findings if finding.code != Code.NOT_A_SAVED_MODEL]
    failure = _failure(findings)
    if document.publisher:
        return answers | pretrained_loaders(document, failure)
    for name, generation in ((LoaderName.KERAS_3, 3), (LoaderName.KERAS_2, 2)):
        if file := document.keras_file:
            answers[name] = failure or keras_file_loading(document, file, newest_keras(generation))
            if answers[name].loads and report.has(Code.VOCABULARY_MISREAD):
                answers[name] = Loading(None, "its vocabulary is in its author's code page")
        else:
            answers[name] = Loading(False, f"a {what} is not a Keras model", applies=False)
    if document.meta and not failure:
        why = f"a {what} is not a SavedModel, so no server takes it; a session can import it"
        answers[LoaderName.SESSION] = Loading(
            False, why, code=import_code(document), other_way="a session, by importing the graph"
        )
    elif document.kind == ModelKind.CHECKPOINT and not failure:
        reader = f"tf.train.load_checkpoint({str(document.location.shown_path)!r})"
        code = f"import tensorflow as tf\nreader = {reader}  # It gives values, and no model."
        answers[LoaderName.TENSORFLOW] = replace(
            answers[LoaderName.TENSORFLOW],
            code=code,
            other_way="tf.train.load_checkpoint, as values",
        )
    return answers
