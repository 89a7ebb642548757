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

_RANDOM_OPS = re.compile(r"(Stateless)?RandomUniform(V2)?")
_HAS_TRAINING_FLAG = re.compile(r"FusedBatchNorm(V[23])?|CudnnRNN(V[23])?")
_ASSIGNMENTS = ("Assign", "AssignSub", "AssignVariableOp", "AssignSubVariableOp")
_SCALING = ("Mul", "Add", "AddV2", "Identity", "Cast")
_THRESHOLDS = ("GreaterEqual", "Floor")
"""Dropout's mask is `draw >= rate`, or in older releases `floor(keep_prob + draw)`."""
_SELECTIONS = ("Select", "SelectV2")
# Each search around a step visits only so many steps, which keeps a large graph cheap.
_MOST_STEPS_TO_A_SWITCH = 200
_MOST_STEPS_AFTER = 16
_MOST_STEPS_BEFORE = 32


def _is_suspect_kind(kind: str) -> bool:
    return bool(
        _RANDOM_OPS.fullmatch(kind) or _HAS_TRAINING_FLAG.fullmatch(kind) or kind in _ASSIGNMENTS
    )


def _is_suspect(op: Op) -> bool:
    if _HAS_TRAINING_FLAG.fullmatch(op.kind):
        return bool(op.attribute("is_training"))
    return _is_suspect_kind(op.kind)


def _is_variance(step: Step) -> bool:
    """Say whether a step squares the distance of a tensor from its own mean."""
    if step.kind != "SquaredDifference":
        return False
    operands = [past_copies(tensor) for tensor in step.inputs]
    means = (source for source, _ in operands if source.kind == "Mean" and source.inputs)
    return any(past_copies(mean.inputs[0]) in operands for mean in means)


def _is_layer_normalization(norm: Step) -> bool:
    """Say whether a FusedBatchNorm step really does a layer normalization.

    Keras runs the op in training mode for that, on reshaped data and made-up scales.
    """
    if len(norm.inputs) < 2:
        return False
    data_kind = past_copies(norm.inputs[0]).step.kind
    scale_kind = past_copies(norm.inputs[1]).step.kind
    # Freezing makes any scale a constant. Then only the layout that Keras always picks for this
    # use tells it from a batch normalization.
    if data_kind == "Reshape" and scale_kind == "Const":
        return bool(norm.attribute("data_format") == b"NCHW")
    return scale_kind == "Fill"


class _TrainingJudge:
    """Say what a step does as in training, from the steps around it."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._readers = readers_of(flow.every_step)
        results = (step for name in flow.callers for step, _ in flow.inliner.function(name).results)
        # These are the steps on which an output of the model, or of a function, depends.
        self._applied = {*flow.forward, *flow.inliner.upstream(results)}

    def what_trains(self, step: Step) -> str:
        """Name what a step does as in training: "dropout", "batch normalization", or ""."""
        if step.kind.startswith("Cudnn"):
            return "dropout" if step.attribute("dropout") else ""
        if _RANDOM_OPS.fullmatch(step.kind):
            return "dropout" if self._is_dropout(step) else ""
        if step.kind in _ASSIGNMENTS:
            learns = self._assigns_a_variance(step)
        else:
            learns = not _is_layer_normalization(step)
        return "batch normalization" if learns else ""

    def _assigns_a_variance(self, assignment: Step) -> bool:
        if len(assignment.inputs) < 2:
            return False
        new_value = assignment.inputs[1]
        return any(map(_is_variance, self._steps_before([new_value])))

    def _sources(self, step: Step) -> list[Step]:
        """List the steps that feed a step. Those of an argument are in its function's callers."""
        tensors = self._flow.passed(step) if step.kind == ARGUMENT else step.inputs
        return [source for source, _ in tensors]

    def _steps_before(self, tensors: Iterable[Tensor]) -> Iterator[Step]:
        """Yield the nearest steps from whose values some tensors are computed."""
        earlier = breadth_first(
            (step for step, _ in tensors),
            lambda step: () if step.kind in SHAPE_OPS else self._sources(step),
        )
        return islice(earlier, _MOST_STEPS_BEFORE)

    def _steps_after(self, start: Step, through: Iterable[str]) -> list[Step]:
        """List `start` and the nearest steps that read it, going on only through some kinds."""

        def readers(step: Step) -> list[Step]:
            return self._readers.get(step, []) if step is start or step.kind in through else []

        return list(islice(breadth_first([start], readers), _MOST_STEPS_AFTER))

    def _is_dropout(self, draw: Step) -> bool:
        """Say whether random numbers become a mask at a fixed rate, and that mask is applied."""
        # Keras 3's recurrent layers draw their masks even when they do not apply them.
        if draw not in self._applied:
            return False
        later = self._steps_after(draw, _SCALING)
        masks = [step for step in later if step.kind in _THRESHOLDS]
        mask_readers: list[Step] = []
        for mask in masks:
            mask_readers += self._steps_after(mask, ("Cast", "Identity"))
        if not any(step.kind == "Mul" or step.kind in _SELECTIONS for step in mask_readers):
            return False
        # The rate is among the other operands of the steps that scale and compare the draw.
        rates: list[Tensor] = []
        for step in later:
            if step is not draw:
                rates += [tensor for tensor in step.inputs if tensor.step not in later]
        # A rate that is fed in may well be zero. One that is computed from an input means that
        # the model samples on purpose.
        return not any(takes_input(step.kind) for step in self._steps_before(rates))

    def _is_fed_flag(self, tensor: Tensor) -> bool:
        """Say whether a tensor is an input that may be a scalar, or its cast or negation."""
        for step, _ in self._flow.trace_back(tensor, {"Cast": 0, "LogicalNot": 0}):
            if takes_input(step.kind) and step.attribute("shape") in (None, ()):
                return True
        return False

    def is_switchable(self, step: Step) -> bool:
        """Say whether a step is in any branch, or is selected by an input such as a learning phase.

        The condition of a branch is not examined.
        """
        callers = list(breadth_first([step], self._callers))
        if any(caller.kind in BRANCH_OPS for caller in callers):
            return True
        return self._is_selected_by_a_flag(callers) or self._is_behind_a_switch(step)

    def _is_selected_by_a_flag(self, steps: list[Step]) -> bool:
        """Say whether a Select soon after these steps takes its condition from an input."""
        later = breadth_first(steps, lambda step: self._readers.get(step, ()))
        for step in islice(later, _MOST_STEPS_AFTER):
            if step.kind in _SELECTIONS and step.inputs and self._is_fed_flag(step.inputs[0]):
                return True
        return False

    def _is_behind_a_switch(self, step: Step) -> bool:
        """Say whether a step waits for the Switch of a TensorFlow 1 branch, and not of a loop."""

        def waited_for(current: Step) -> list[Step]:
            # A Merge ends an earlier branch. An assignment is followed through it, since it
            # stores the statistics that its branch chose.
            is_past_branch = current.kind == "Merge" and step.kind not in _ASSIGNMENTS
            return [] if is_past_branch else [*self._sources(current), *current.controls]

        return any(
            source.kind in ("Switch", "RefSwitch") and source.op.input(1).op.kind != "LoopCond"
            for source in islice(breadth_first([step], waited_for), _MOST_STEPS_TO_A_SWITCH)
        )

    def _callers(self, step: Step) -> list[Step]:
        """List the steps that run the function, such as a branch, into which a step is inlined."""
        # An inlined op lies in its callee's body, so the outermost call tells the function.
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
    judge = _TrainingJudge(flows.served)
    training = {}
    for step in flows.served.every_step:
        if not _is_suspect_kind(step.kind):
            continue
        entry = served.first_run(step.op)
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
