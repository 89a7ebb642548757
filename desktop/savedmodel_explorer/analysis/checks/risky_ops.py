"""Find ops that need Python, files or another library."""

import re
from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.analysis.checks.op_uses import OpUse, uses
from savedmodel_explorer.analysis.safety.config_risks import config_risks
from savedmodel_explorer.analysis.safety.graph_risks import file_risks
from savedmodel_explorer.analysis.safety.op_effects import PYTHON_OPS
from savedmodel_explorer.analysis.safety.risk import Risk, RiskKind
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.schema import op_table

IN_THE_SERVER = ("TensorFlow Text", "TensorFlow Decision Forests")
"""The packages whose ops the stock TensorFlow Serving is built with."""
# Each row has a pattern for the names of a package's ops, its title, and the line that loads it.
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


def _finding(
    code: Code, what: str, found: list[OpUse], fix: str = "", command: str = ""
) -> Finding:
    """Make a finding about some ops. Those that an entry point runs are listed first."""
    found = sorted(found, key=lambda use: use.entry is None)
    types = listed(sorted({use.op.kind for use in found}), 3)
    message = f"{what} ({types}) in {found[0].where}."
    return Finding(code, message, [use.evidence for use in found], fix, command)


def _make_evidence(risks: list[Risk]) -> list[Evidence]:
    return [Evidence(risk.where, risk.ref) for risk in risks]


def python_ops(context: Context) -> Iterator[Finding]:
    """Report Python code that Keras runs at load, and callbacks whose code is not saved."""
    document = context.document
    kinds = (RiskKind.RUNS_CODE, RiskKind.IMPORTS_MODULE)
    if risks := [risk for risk in config_risks(document) if risk.kind in kinds]:
        layers = listed(dict.fromkeys(risk.where for risk in risks))
        message = (
            f"Python code that is stored or named in {layers} runs when Keras loads the model."
        )
        fix = "Load it only if you trust its author. A scan shows what can be read of the code."
        yield Finding(Code.PYTHON_OP, message, _make_evidence(risks), fix)
    context.sound_graph()
    every = list(uses(document, PYTHON_OPS.__contains__))
    served = [use for use in every if use.entry is not None]
    unserved = [use for use in every if use.entry is None]
    # A top-level op that no signature needs never runs, unless there are no signatures to go by.
    may_run = [use for use in unserved if not use.op.is_top_level or not document.signatures]
    # Callbacks that an entry point runs get one finding, and those that may run get another.
    for group in (served, may_run):
        if group:
            yield _finding(Code.PYTHON_OP, "A callback needs Python code that is not saved", group)


def file_ops(context: Context) -> Iterator[Finding]:
    """Report the use of the network, or of files other than the model's own."""
    context.sound_graph()
    document = context.document
    worst_first = (RiskKind.WRITES_FILE, RiskKind.NETWORK, RiskKind.READS_FILE)
    every = [*file_risks(document), *config_risks(document)]
    risks = [risk for risk in every if risk.kind in worst_first]
    risks.sort(key=lambda risk: worst_first.index(risk.kind))
    if risks:
        message = f"The model reaches beyond its own files, in {risks[0].where}: "
        message += risks[0].message
        yield Finding(Code.FILE_IO_OP, message, _make_evidence(risks))


def _package_and_import_line(kind: str) -> tuple[str, str]:
    for pattern, package, import_line in _PACKAGES:
        if re.fullmatch(pattern, kind):
            return package, import_line
    return "", ""


def custom_op_groups(document: Document) -> dict[tuple[str, str], list[OpUse]]:
    """Group custom ops by package and import line, which are empty where unknown."""
    groups: dict[tuple[str, str], list[OpUse]] = {}
    for use in uses(document, op_table.is_custom):
        groups.setdefault(_package_and_import_line(use.op.kind), []).append(use)
    return groups


def custom_ops(context: Context) -> Iterator[Finding]:
    """Report the ops that stock TensorFlow lacks, in one finding for each package."""
    if not context.sound_graph():
        return
    newest = op_table.releases()[-1]
    for (package, command), group in custom_op_groups(context.document).items():
        if not package:
            what = f"Ops that stock TensorFlow {newest.name} lacks"
            yield _finding(Code.CUSTOM_OP, what, group, command="tf.load_op_library('the_ops.so')")
            continue
        if package in IN_THE_SERVER:
            server = "The stock server has these ops"
        else:
            server = "A server must be built with it"
        fix = f"In Python, load the model with {package}. {server}."
        yield _finding(Code.CUSTOM_OP, f"Ops of {package}", group, fix, command)
