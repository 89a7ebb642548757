"""This check finds dropout and batch normalization that were exported in training mode."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from savedmodel_explorer.analysis.checks.finding import Context, Finding
from savedmodel_explorer.analysis.checks.op_uses import served_uses
from savedmodel_explorer.model.ops.body import ARGUMENT, Body
from savedmodel_explorer.model.ops.view import BRANCH_OPS, Op, OpsView, Wire, nearby
from savedmodel_explorer.model.signatures import INIT_KEY

_SUSPECTS = re.compile(
    r"(Stateless)?RandomUniform(V2)?|FusedBatchNorm(V[23])?|CudnnRNN(V[23])?"
    r"|Assign(Sub)?(VariableOp)?"
)
_OTHER_NORMS = re.compile(r"(layer|instance|group)_?norm", re.IGNORECASE)
_ASSIGNMENTS = ("Assign", "AssignSub", "AssignVariableOp", "AssignSubVariableOp")
_NEARBY = 200
_SOON_AFTER = 16


def _sources(view: OpsView, op: Op) -> Iterator[Op]:
    """Yield what an op waits for, nearest first, through calls and up to a Merge."""
    queue, seen = [op], {op}
    for current in queue:
        yield current
        if current.kind == "Merge" and op.kind not in _ASSIGNMENTS:
            continue
        earlier = [source for source, _ in current.inputs]
        earlier += [Op(current.frame, at) for at in current.frame.body.controls(current.position)]
        if current.kind == ARGUMENT and (passed := view.passed(current)):
            earlier.append(passed.op)
        queue += [source for source in dict.fromkeys(earlier) if source not in seen]
        seen.update(earlier)


def _is_fed_flag(view: OpsView, wire: Wire) -> bool:
    flag = view.source(wire).op
    flag = view.source(flag.input(0)).op if flag.kind in ("Cast", "LogicalNot") else flag
    return flag.kind.startswith("Placeholder") and flag.attribute("shape") in (None, ())


def _is_selected_by_a_flag(view: OpsView, op: Op) -> bool:
    queue, readers = [op.position], op.frame.body.readers
    for position in islice(queue, _SOON_AFTER):
        reader = Op(op.frame, position)
        if reader.kind in ("Select", "SelectV2") and _is_fed_flag(view, reader.input(0)):
            return True
        queue += readers.get(position, ())[:_SOON_AFTER]
    return False


def _is_switchable(view: OpsView, op: Op) -> bool:
    """It is under a condition, such as a learning phase, which the graph does not settle."""
    if any(call.kind in BRANCH_OPS for call in op.calls):
        return True
    if any(_is_selected_by_a_flag(view, place) for place in (op, *op.calls)):
        return True
    return any(
        source.kind in ("Switch", "RefSwitch") and source.input(1).op.kind != "LoopCond"
        for source in islice(_sources(view, op), _NEARBY)
    )


class _Masks:
    """It tells dropout from other randomness, and looks at each function once."""

    def __init__(self, body: Body) -> None:
        self._returned = set(body.upstream(position for position, _ in body.results))
        self._comparisons: dict[str, list[int]] = {}
        for position in body.op_positions:
            if body.kinds[position] in ("GreaterEqual", "Add", "AddV2"):
                scope = _dropout_scope(body.names[position])
                self._comparisons.setdefault(scope, []).append(position)

    def is_dropout(self, view: OpsView, op: Op) -> bool:
        """Sampling is random too, so go by the name; and a rate that is fed in may well be zero."""
        # Keras 3's recurrent layers draw their masks even when they do not apply them.
        is_applied = op.is_top_level or op.position in self._returned
        if not (scope := _dropout_scope(op.name)) or not is_applied:
            return False
        for position in self._comparisons.get(scope, ()):
            rates = [w for w in Op(op.frame, position).inputs if "random_uniform" not in w.op.name]
            sources = (view.source(Wire(source)).op for source in islice(nearby(rates), 6))
            if any(source.kind.startswith("Placeholder") for source in sources):
                return False
        return True


def _dropout_scope(name: str) -> str:
    scope, marker, _ = name.lower().rpartition("dropout")
    return scope + marker


def _learns_statistics(op: Op) -> bool:
    if op.kind.startswith("Assign"):
        sources = islice(nearby([op.input(1)]), 24)
        return any("/moments/" in f"/{source.name}" for source in sources)
    # Layer normalization borrows this op in training mode, with filled-in scales.
    borrowed = _OTHER_NORMS.search(op.name) or op.input(1).op.kind == "Fill"
    return bool(op.attribute("is_training")) and not borrowed


def training_mode(context: Context) -> Iterator[Finding]:
    document = context.document
    if not context.sound_graph() or "train" in document.tags:
        return
    if not (view := document.ops):
        return
    masks_of = cache(_Masks)

    def what_trains(op: Op) -> str:
        if op.kind.startswith("Cudnn"):
            return "dropout" if op.attribute("is_training") and op.attribute("dropout") else ""
        if "Random" in op.kind:
            return "dropout" if masks_of(op.frame.body).is_dropout(view, op) else ""
        return "batch normalization" if _learns_statistics(op) else ""

    training = [
        (what, use)
        for use in served_uses(document, _SUSPECTS.fullmatch)
        if use.entry != INIT_KEY and (what := what_trains(use.op))
        if not _is_switchable(view, use.op)
    ]
    if training:
        kinds = " and ".join(sorted({what for what, _ in training}))
        effect = "vary from call to call" if "dropout" in kinds else "depend on the whole batch"
        message = f"{training[0][1].entry} runs {kinds} in training mode, so its answers {effect}."
        evidence = [use.evidence for _, use in training]
        yield Finding("training-mode", message, evidence, command="model(inputs, training=False)")
