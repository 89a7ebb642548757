"""These checks find ops that need Python, files or another library."""

import re
from collections.abc import Iterator
from typing import Any

from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.analysis.checks.op_uses import OpUse, uses
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ObjectKind
from savedmodel_explorer.model.refs import ObjectRef
from savedmodel_explorer.model.signatures import INIT_KEY
from savedmodel_explorer.schema import op_table
from savedmodel_explorer.text import listed

_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}
_READS = re.compile(
    r"ReadFile|MatchingFiles(Dataset)?|Restore(V2|Slice)?|LoadAndRemapMatrix|LoadDataset"
    r"|(TextLine|TFRecord|FixedLengthRecord|CSV|Sql|LMDB)Dataset(V2)?|ImmutableConst"
    r"|(WholeFile|TextLine|TFRecord|FixedLengthRecord)Reader(V2)?|InitializeTableFromTextFile(V2)?"
)
_WRITES = re.compile(
    r"WriteFile|Save(V2|Slices)?|MergeV2Checkpoints|(Save|Snapshot)Dataset(V2)?|PrintV2"
    r"|DatasetToTFRecord|CreateSummary(File|Db)Writer"
)
_SUBLAYERS = ("layers", "layer", "backward_layer")
"""These have nodes of their own."""
_IN_THE_SERVER = ("TensorFlow Text", "TensorFlow Decision Forests")
_PACKAGES = (
    (r"SimpleML.*", "TensorFlow Decision Forests", "import tensorflow_decision_forests"),
    (
        r"Addons>.*",
        "TensorFlow Addons",
        "import tensorflow_addons; tensorflow_addons.register_all()",
    ),
    (r"IO>.*", "TensorFlow I/O", "import tensorflow_io"),
    (r"TFRA>.*", "TensorFlow Recommenders Addons", "import tensorflow_recommenders_addons"),
    (r"Scann>.*", "ScaNN", "import scann"),
    (r"Horovod.*", "Horovod", "import horovod.tensorflow"),
    (r".*TRT(Engine|Resource).*", "a TensorFlow build with TensorRT", ""),
    (
        r"TFText>.*|.*(Sentencepiece|Wordpiece|Tokeniz|UTF8|RegexSplit|FastBert|SentenceFrag).*",
        "TensorFlow Text",
        "import tensorflow_text",
    ),
)


def _finding(code: str, what: str, found: list[OpUse], fix: str = "", command: str = "") -> Finding:
    found = sorted(found, key=lambda use: use.entry is None)
    types = listed(sorted({use.op.kind for use in found}), 3)
    message = f"{what} ({types}) in {found[0].where}."
    return Finding(code, message, [use.evidence for use in found], fix, command)


def _holds_code(config: Any) -> bool:
    pending = [config]
    for item in pending:
        if isinstance(item, dict):
            if item.get("class_name") in ("Lambda", "__lambda__"):
                return True
            pending += [value for key, value in item.items() if key not in _SUBLAYERS]
        elif isinstance(item, list):
            pending += item
    return False


def python_ops(context: Context) -> Iterator[Finding]:
    document, graph = context.document, context.document.objects
    if graph.has_layers:
        nodes = [node for node in range(len(graph)) if _holds_code(graph.config(node))]
        if lambdas := [Evidence(document.tree.path(node), ObjectRef(node)) for node in nodes]:
            message = (
                f"Lambda code in {listed(e.text for e in lambdas)} runs when Keras loads the file."
            )
            fix = "Load it only if you trust its author. This program does not decode the code."
            yield Finding("python-op", message, lambdas, fix)
    context.sound_graph()
    every = list(uses(document, _PYTHON_OPS.__contains__))
    served = [use for use in every if use.entry is not None]
    # A top-level op that no signature needs never runs, unless there are no signatures to go by.
    apart = [
        u for u in every if u.entry is None and (not u.op.is_top_level or not document.signatures)
    ]
    for group in filter(None, (served, apart)):
        yield _finding("python-op", "A callback needs Python code that is not saved", group)


def _reads_an_asset(document: Document, use: OpUse) -> bool:
    fills_table = use.op.kind.startswith("InitializeTable")
    if fills_table and use.entry == INIT_KEY:
        return True
    if not (view := document.ops):
        return False
    path, graph = use.op.input(1 if fills_table else 0), document.objects
    if (node := view.captured(path)) is not None:
        return graph.has(node) and graph.info(node).kind == ObjectKind.ASSET
    return view.source(path) in {view.wire(asset.tensor_name) for asset in document.assets}


def _touches_files(document: Document, use: OpUse) -> bool:
    if use.op.kind == "PrintV2":
        stream = use.op.attribute("output_stream")
        return isinstance(stream, bytes) and stream.startswith(b"file://")
    if use.entry is None:
        # The model's own saver is among these, so only plain writes count.
        return use.op.kind == "WriteFile"
    return not (_READS.fullmatch(use.op.kind) and _reads_an_asset(document, use))


def file_ops(context: Context) -> Iterator[Finding]:
    context.sound_graph()
    every = uses(context.document, lambda op: bool(_READS.fullmatch(op) or _WRITES.fullmatch(op)))
    if touching := [use for use in every if _touches_files(context.document, use)]:
        writes = any(_WRITES.fullmatch(use.op.kind) for use in touching)
        yield _finding("file-io-op", f"The model {'writes' if writes else 'reads'} files", touching)


def custom_ops(context: Context) -> Iterator[Finding]:
    if not context.sound_graph():
        return
    newest = op_table.releases()[-1]
    groups: dict[tuple[str, str], list[OpUse]] = {}
    for use in uses(context.document, lambda op: not newest.has_op(op)):
        known = (row[1:] for row in _PACKAGES if re.fullmatch(row[0], use.op.kind))
        groups.setdefault(next(known, ("", "")), []).append(use)
    for (package, command), group in groups.items():
        what = f"Ops of {package}" if package else f"Ops that stock TensorFlow {newest.name} lacks"
        server = "The stock server has these ops" if package in _IN_THE_SERVER else ""
        server = server or "A server must be built with it"
        fix = f"In Python, load the model with {package}. {server}." if package else ""
        command = command if package else "tf.load_op_library('the_ops.so')"
        yield _finding("custom-op", what, group, fix, command)
