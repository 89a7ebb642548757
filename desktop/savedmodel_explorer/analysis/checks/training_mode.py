"""This check finds dropout and batch normalization that were exported in training mode."""

import re
from collections.abc import Iterator
from itertools import islice

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.checks.finding import Context, Finding
from savedmodel_explorer.analysis.checks.op_uses import OpUse, uses
from savedmodel_explorer.model.dataflow import upstream
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.ops.computation import Computation, producer
from savedmodel_explorer.model.signatures import INIT_KEY

_SUSPECTS = re.compile(
    r"(Stateless)?RandomUniform(V2)?|FusedBatchNorm(V[23])?|CudnnRNN(V[23])?"
    r"|Assign(Sub)?(VariableOp)?"
)
_BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
_OTHER_NORMS = re.compile(r"(layer|instance|group)_?norm", re.IGNORECASE)
_NEARBY = 200


def _is_switchable(document: Document, computation: Computation, use: OpUse) -> bool:
    """Under a condition, such as a learning phase, which the graph alone does not settle."""
    if any((call := computation.op(ref)) and call.op in _BRANCHES for ref in use.calls):
        return True
    ops = computation.ops_by_name(use.ref.function)
    for op in islice(upstream(document, use.ref.function, use.op.input, ["Merge"]), _NEARBY):
        if op.op in ("Switch", "RefSwitch") and len(op.input) > 1:
            condition = ops.get(producer(op.input[1]))
            if condition is None or condition.op != "LoopCond":
                return True
    return False


def _reaches_a_result(document: Document, computation: Computation, use: OpUse) -> bool:
    """Keras 3's recurrent layers draw their masks even when they do not apply them."""
    if not use.ref.function:
        return True
    results = list(computation.function(use.ref.function).ret.values())
    sources = upstream(document, use.ref.function, results, control=False)
    return any(op.name == use.op.name for op in sources)


def _is_dropout(document: Document, computation: Computation, use: OpUse) -> bool:
    """Sampling is random too, so go by the name; and a rate that is fed in may well be zero."""
    scope, marker, _ = use.op.name.lower().rpartition("dropout")
    if not marker or not _reaches_a_result(document, computation, use):
        return False
    for op in computation.ops(use.ref.function):
        compares = op.op in ("GreaterEqual", "Add", "AddV2") and op.name.lower().startswith(
            scope + marker
        )
        rates = [name for name in op.input if "random_uniform" not in name] if compares else []
        sources = islice(upstream(document, use.ref.function, rates), 6)
        if any(source.op.startswith("Placeholder") for source in sources):
            return False
    return True


def _learns_statistics(document: Document, computation: Computation, use: OpUse) -> bool:
    op = use.op
    if op.op.startswith("Assign"):
        sources = islice(upstream(document, use.ref.function, op.input[1:2]), 24)
        return any("/moments/" in f"/{source.name}" for source in sources)
    # The attribute is stripped when it has its default, which is true.
    if "is_training" in op.attr and not op.attr["is_training"].b:
        return False
    # Layer normalization borrows this op in training mode, with filled-in scales.
    scale = (
        computation.ops_by_name(use.ref.function).get(producer(op.input[1]))
        if op.input[1:]
        else None
    )
    return not _OTHER_NORMS.search(op.name) and not (scale and scale.op == "Fill")


def _what_trains(document: Document, computation: Computation, use: OpUse) -> str:
    op = use.op
    if op.op.startswith("Cudnn"):
        training = "is_training" not in op.attr or op.attr["is_training"].b
        return "dropout" if training and "dropout" in op.attr and op.attr["dropout"].f else ""
    if "Random" in op.op:
        return "dropout" if _is_dropout(document, computation, use) else ""
    return "batch normalization" if _learns_statistics(document, computation, use) else ""


def training_mode(context: Context) -> Iterator[Finding]:
    document, computation = context.document, context.sound_graph()
    if not computation or "train" in document.tags:
        return
    training = [
        (what, use)
        for use in jobs.each(
            uses(document, lambda op: bool(_SUSPECTS.fullmatch(op)), served_only=True)
        )
        if use.entry != INIT_KEY and (what := _what_trains(document, computation, use))
        if not _is_switchable(document, computation, use)
    ]
    if training:
        kinds = " and ".join(sorted({what for what, _ in training}))
        effect = "vary from call to call" if "dropout" in kinds else "depend on the whole batch"
        message = f"{training[0][1].entry} runs {kinds} in training mode, so its answers {effect}."
        evidence = [use.evidence for _, use in training]
        yield Finding("training-mode", message, evidence, command="model(inputs, training=False)")
