"""Find dropout and batch normalization that were exported in training mode."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Finding
from savedmodel_explorer.analysis.checks.op_uses import OpUse
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.roles import SHAPE_OPS, readers_of, takes_input
from savedmodel_explorer.model.flow.step import Step, Tensor, past_copies
from savedmodel_explorer.model.ops.body import ARGUMENT
from savedmodel_explorer.model.ops.view import BRANCH_OPS, Op
from savedmodel_explorer.model.signatures import INIT_KEY
from savedmodel_explorer.model.walks import breadth_first

_DRAWS = re.compile(r"(Stateless)?RandomUniform(V2)?")
_HAS_TRAINING_FLAG = re.compile(r"FusedBatchNorm(V[23])?|CudnnRNN(V[23])?")
_ASSIGNMENTS = ("Assign", "AssignSub", "AssignVariableOp", "AssignSubVariableOp")
_SCALING = ("Mul", "Add", "AddV2", "Identity", "Cast")
_THRESHOLDS = ("GreaterEqual", "Floor")
_SELECTIONS = ("Select", "SelectV2")
_NEARBY = 200
_SOON_AFTER = 16
_SHORTLY_BEFORE = 32


def _is_suspect_kind(kind: str) -> bool:
    return bool(
        _DRAWS.fullmatch(kind) or _HAS_TRAINING_FLAG.fullmatch(kind) or kind in _ASSIGNMENTS
    )


def _is_suspect(op: Op) -> bool:
    if _HAS_TRAINING_FLAG.fullmatch(op.kind):
        return bool(op.attribute("is_training"))
    return _is_suspect_kind(op.kind)


def _is_variance(step: Step) -> bool:
    """Say whether a step squares the distance of a tensor from its own mean."""
    operands = [past_copies(tensor) for tensor in step.inputs]
    means = (source for source, _ in operands if source.kind == "Mean" and source.inputs)
    is_centred = any(past_copies(mean.inputs[0]) in operands for mean in means)
    return step.kind == "SquaredDifference" and is_centred


def _is_borrowed(norm: Step) -> bool:
    """Layer normalization runs this op in training mode, on reshaped data and made-up scales."""
    kinds = [past_copies(tensor).step.kind for tensor in norm.inputs[:2]]
    is_reshaped = kinds == ["Reshape", "Const"] and norm.attribute("data_format") == b"NCHW"
    return is_reshaped or kinds[1:] == ["Fill"]


class _Judge:
    """Say what a step does as in training, from the steps around it."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._readers = readers_of(flow.every_step)
        results = (step for name in flow.callers for step, _ in flow.inliner.function(name).results)
        self._applied = {*flow.forward, *flow.inliner.upstream(results)}

    def what_trains(self, step: Step) -> str:
        if step.kind.startswith("Cudnn"):
            return "dropout" if step.attribute("dropout") else ""
        if _DRAWS.fullmatch(step.kind):
            return "dropout" if self._is_dropout(step) else ""
        if step.kind in _ASSIGNMENTS:
            learns = any(map(_is_variance, self._before(step.inputs[1:2])))
        else:
            learns = not _is_borrowed(step)
        return "batch normalization" if learns else ""

    def _sources(self, step: Step) -> list[Step]:
        tensors = self._flow.passed(step) if step.kind == ARGUMENT else step.inputs
        return [source for source, _ in tensors]

    def _before(self, tensors: Iterable[Tensor]) -> Iterator[Step]:
        """Yield the nearest steps from whose values some tensors are computed."""
        earlier = breadth_first(
            (step for step, _ in tensors),
            lambda step: () if step.kind in SHAPE_OPS else self._sources(step),
        )
        return islice(earlier, _SHORTLY_BEFORE)

    def _after(self, start: Step, through: Iterable[str]) -> list[Step]:
        def readers(step: Step) -> list[Step]:
            return self._readers.get(step, []) if step is start or step.kind in through else []

        return list(islice(breadth_first([start], readers), _SOON_AFTER))

    def _is_dropout(self, draw: Step) -> bool:
        """Dropout turns random numbers into a mask at a fixed rate, and applies that mask."""
        # Keras 3's recurrent layers draw their masks even when they do not apply them.
        if draw not in self._applied:
            return False
        way = self._after(draw, _SCALING)
        masks = [step for step in way if step.kind in _THRESHOLDS]
        uses = [use.kind for mask in masks for use in self._after(mask, ("Cast", "Identity"))]
        if not any(kind == "Mul" or kind in _SELECTIONS for kind in uses):
            return False
        # A rate that is fed in may well be zero, and one that is computed means sampling.
        rates = (tensor for step in way[1:] for tensor in step.inputs if tensor.step not in way)
        return not any(takes_input(step.kind) for step in self._before(rates))

    def _is_fed_flag(self, tensor: Tensor) -> bool:
        flags = (step for step, _ in self._flow.trace_back(tensor, {"Cast": 0, "LogicalNot": 0}))
        return any(takes_input(s.kind) and s.attribute("shape") in (None, ()) for s in flags)

    def is_switchable(self, step: Step) -> bool:
        """Say whether it is under a condition, such as a learning phase, that the caller sets."""
        callers = list(breadth_first([step], self._callers))
        if any(caller.kind in BRANCH_OPS for caller in callers):
            return True
        later = islice(breadth_first(callers, lambda s: self._readers.get(s, ())), _SOON_AFTER)
        if any(
            s.kind in _SELECTIONS and s.inputs and self._is_fed_flag(s.inputs[0]) for s in later
        ):
            return True

        def waited_for(current: Step) -> list[Step]:
            is_past_branch = current.kind == "Merge" and step.kind not in _ASSIGNMENTS
            return [] if is_past_branch else [*self._sources(current), *current.controls]

        return any(
            source.kind in ("Switch", "RefSwitch") and source.op.input(1).op.kind != "LoopCond"
            for source in islice(breadth_first([step], waited_for), _NEARBY)
        )

    def _callers(self, step: Step) -> list[Step]:
        outermost = step.op.calls[0] if step.op.frame.caller else step.op
        return self._flow.callers.get(outermost.frame.body.function, [])


def training_mode(context: Context) -> Iterator[Finding]:
    """Report dropout or batch normalization that a signature always runs as in training."""
    document = context.document
    if not context.sound_graph() or "train" in document.tags:
        return
    served, flows = document.served, document.flows
    # Most models have no such op, and then their flow need not be built.
    if not served or not flows or not any(map(_is_suspect, served.ops(_is_suspect_kind))):
        return
    judge = _Judge(flows.served)
    training = {}
    for step in flows.served.every_step:
        entry = served.first_run(step.op) if _is_suspect_kind(step.kind) else None
        if entry not in (None, INIT_KEY) and _is_suspect(step.op):
            what = judge.what_trains(step)
            if what and not judge.is_switchable(step):
                training[OpUse(served.with_calls(step.op), entry)] = what
    if training:
        kinds = " and ".join(sorted(set(training.values())))
        effect = "vary from call to call" if "dropout" in kinds else "depend on the whole batch"
        entry = next(iter(training)).entry
        message = f"{entry} runs {kinds} in training mode, so its answers {effect}."
        evidence = [use.evidence for use in training]
        yield Finding(
            Code.TRAINING_MODE, message, evidence, command="model(inputs, training=False)"
        )
