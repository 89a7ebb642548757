"""Read one checkpoint once, into a few figures for each weight."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from savedmodel_explorer.analysis.training.run import RunMember
from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.tensor import Array, ListedStore, Tensor, TensorStore
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.weight_names import NEVER_TRAINED
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Weight, every_layer
from savedmodel_explorer.model.network.naming import key_names
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.opening import read_document
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.weights import Role, inventory
from savedmodel_explorer.schema import dtypes

_SAMPLE = 1024
"""About this many of a weight's values are kept, to estimate its change by the next checkpoint."""
_STEP_NAMES = ("global_step", "step", "_iterations", "iterations", "iteration", "iter")
_RATE_NAMES = ("learning_rate", "_learning_rate", "current_learning_rate", "lr")
_USUAL_MASK_VALUES = (-1e9, -998_244_352)
"""The second is what bfloat16 makes of the first."""
_NEAR_LOWEST_FLOAT32 = -3e38
ABSURD = 1e7
"""No trained weight is this large."""


def _last_part(name: str) -> str:
    return name.rpartition("/")[2]


def is_statistic(weight: Weight) -> bool:
    """Say whether a weight follows the data, as a moving mean does, and so may be of any size."""
    last = _last_part(weight.name)
    return bool(NEVER_TRAINED.search(last)) or last in ("mean", "variance", "count")


def is_absurd(low: float, high: float) -> bool:
    """Say whether a range of values is too large for a trained weight.

    An attention mask holds one huge negative number on purpose.
    """
    is_mask = low in _USUAL_MASK_VALUES or low < _NEAR_LOWEST_FLOAT32
    return high >= ABSURD or (low <= -ABSURD and not is_mask)


@dataclass(slots=True)
class Figures:
    """The measurements of one weight in one checkpoint."""

    key: str
    shape: tuple[int, ...]
    is_statistic: bool
    norm: float
    largest: float
    is_absurd: bool
    non_finite: int
    has_nan: bool
    layer: str
    change: float | None = None
    """The norm of the difference from the checkpoint before, estimated from a sample."""

    @property
    def typical(self) -> float:
        """Return the root of the mean square of the values."""
        return self.norm / math.sqrt(max(1, math.prod(self.shape)))


@dataclass
class Snapshot:
    """One checkpoint, reduced to figures for each weight, its step and its learning rate."""

    member: RunMember
    weights: dict[str, Figures] = field(default_factory=dict)
    step: int | None = None
    learning_rate: float | None = None
    gap: str = ""
    """Why the checkpoint could not be read."""
    state_fault: str = ""
    """Why training cannot resume from the checkpoint, though its weights are sound."""

    @property
    def non_finite_kind(self) -> str:
        """Say "NaN" or "Inf" of a checkpoint that is not finite, and "NaN" if it holds both."""
        return "NaN" if any(figures.has_nan for figures in self.weights.values()) else "Inf"


Samples = dict[str, tuple[Figures, Array]]
"""The figures of each weight and a sample of its values, by the weight's name."""


def _measure(weight: Weight, layer: str, tensor: Tensor) -> tuple[Figures, Array]:
    import numpy as np

    from savedmodel_explorer.analysis.tensors.statistics import Accumulator, as_real

    accumulator = Accumulator()
    # The empty array lets concatenate work for a tensor that has no blocks.
    parts = [np.zeros(0)]
    stride = tensor.size // _SAMPLE
    if stride % 2 == 0:
        stride += 1  # An even stride would keep to a few columns of a matrix.
    for block in tensor.blocks():
        # The stride runs on across blocks, so a block may start between two sampled values.
        first = -accumulator.result.count % stride
        parts.append(as_real(block[first::stride]))
        accumulator.add(block)
    known = accumulator.result
    low, high = known.min or 0.0, known.max or 0.0
    figures = Figures(
        tensor.key,
        tensor.shape,
        is_statistic(weight),
        known.norm,
        max(abs(low), abs(high)),
        is_absurd(low, high),
        known.nan + known.inf,
        known.nan > 0,
        layer,
    )
    return figures, np.concatenate(parts)


def _estimate_change(before: tuple[Figures, Array], after: tuple[Figures, Array]) -> float | None:
    import numpy as np

    (old, old_sample), (new, new_sample) = before, after
    if old.shape != new.shape or old.non_finite or new.non_finite or not new_sample.size:
        return None
    with np.errstate(all="ignore"):
        sampled = float(np.linalg.norm(new_sample - old_sample))
    estimate = sampled * math.sqrt(math.prod(new.shape) / new_sample.size)
    # The norms show a change that the sample missed, such as one row of an embedding.
    return max(estimate, abs(new.norm - old.norm))


def _read_scalar(document: Document, tensors: TensorStore, names: Sequence[str]) -> float | None:
    """Read the first finite scalar whose name's last part is one of `names`, tried in order."""
    by_ending = {_last_part(name): key for key, name in key_names(document).items()}
    for name in names:
        if name not in by_ending:
            continue
        tensor = tensors[by_ending[name]]
        is_numeric = dtypes.item_size(tensor.dtype) > 0
        if not tensor.shape and is_numeric:
            value = float(tensor.array().real)  # A complex number has no float of its own.
            if math.isfinite(value):
                return value
    return None


def _add_keras_facts(snapshot: Snapshot, document: Document, tensors: TensorStore) -> None:
    """Take the step and the learning rate from a Keras optimizer's numbered variables.

    The first is its step, and in Keras 3 the next is its rate.
    """
    step, rate = (tensors.get(f"optimizer/vars/{number}") for number in (0, 1))
    if snapshot.step is not None or not step or step.shape or "int" not in step.dtype:
        return
    snapshot.step = int(step.array())
    is_keras_2 = document.keras_version.startswith("2")
    # With a schedule there is no variable for the rate, and a slot takes its place. The slot of a
    # scalar weight is a scalar too, and could not be told from a rate.
    may_be_slot = any(not figures.shape for figures in snapshot.weights.values())
    if is_keras_2 or may_be_slot:
        return
    if rate and not rate.shape and dtypes.is_inexact(rate.dtype):
        value = float(rate.array().real)
        snapshot.learning_rate = value if math.isfinite(value) else None


def _layer_of_each_weight(document: Document, before: Samples) -> dict[Weight, str]:
    """List the weights in the network's order, each with the path of its layer."""
    weights = {weight.name: weight for weight in parameters(document)}
    measured = {name for name, weight in weights.items() if dtypes.is_inexact(weight.dtype)}
    # The checkpoints of a run have one network, which is then built only once.
    if before.keys() == measured:
        return {weights[name]: figures.layer for name, (figures, _) in before.items()}
    by_key = {weight.key: weight for weight in weights.values()}
    layers: dict[Weight, str] = {}
    for path, layer in every_layer(network_of(document).model.layers):
        own_weights = [by_key[own.key] for own in layer.own_weights if own.key in by_key]
        for weight in own_weights:
            # A bare op says less than the name of the weight that it reads.
            layers.setdefault(weight, weight.name if layer.is_op else "/".join(path))
    return layers | {weight: weight.name for weight in weights.values() if weight not in layers}


def read_snapshot(member: RunMember, before: Samples) -> tuple[Snapshot, Samples]:
    """Measure a checkpoint's weights, and return the samples to compare the next one with.

    A checkpoint that cannot be read hands on the samples that it was given.
    """
    snapshot = Snapshot(member)
    samples = {}
    try:
        document = read_document(member.location)
        document.require(Part.TENSORS, Part.OBJECTS)
        tensors = document.tensors or ListedStore([], [])
        jobs.begin(f"Reading {member.name}", member.size)
        for weight, layer in _layer_of_each_weight(document, before).items():
            if weight.key in tensors and dtypes.is_inexact(weight.dtype):
                # The key is in `tensors`, so `or ""` is only for mypy.
                figures, sample = _measure(weight, layer, tensors[weight.key or ""])
                samples[weight.name] = (figures, sample)
                snapshot.weights[weight.name] = figures
                if weight.name in before:
                    figures.change = _estimate_change(before[weight.name], (figures, sample))
        step = _read_scalar(document, tensors, _STEP_NAMES)
        snapshot.step = None if step is None else int(step)
        snapshot.learning_rate = _read_scalar(document, tensors, _RATE_NAMES)
        if document.has_keras_weights:
            _add_keras_facts(snapshot, document, tensors)
    except ExplorerError as error:
        return Snapshot(member, gap=error.brief), before
    return snapshot, samples


def training_state_fault(member: RunMember) -> str:
    """Read the numbers that a checkpoint holds besides weights, and say what is wrong with them."""
    from savedmodel_explorer.analysis.tensors.statistics import finite_range

    try:
        document = read_document(member.location)
        tensors = document.tensors or ListedStore([], [])
        for value in jobs.each(inventory(document).values):
            if value.is_parameter or value.key not in tensors:
                continue
            tensor = tensors[value.key or ""]
            is_numeric = dtypes.item_size(tensor.dtype) > 0
            if not is_numeric:
                continue
            # A metric or a record of the best loss need not be finite.
            must_be_finite = value.role == Role.OPTIMIZER and dtypes.is_inexact(tensor.dtype)
            # Every value is read to its end, since that is what verifies its checksum.
            for block in tensor.blocks():
                if must_be_finite and finite_range(block) is None:
                    return "its optimizer state holds NaN or Inf"
    except ExplorerError as error:
        return f"its training state is unreadable ({error.brief.removesuffix('.')})"
    return ""
