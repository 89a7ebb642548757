"""Say how the weights moved over a training run, and where that went wrong."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from savedmodel_explorer.analysis.training.run import RunMember, members_on_disk
from savedmodel_explorer.analysis.training.snapshots import (
    Figures,
    Samples,
    Snapshot,
    read_snapshot,
    training_state_fault,
)
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.base.text import counted
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.locating.location import Location

# These limits are judgements. Lower ones catch a fault sooner, but accuse more sound runs.
# A step is the way from one checkpoint to the next.
_JUMP = 8
"""Once it has left its start, a sound matrix does not grow so many times in one step."""
_STEADY = 1.25
"""A matrix that grew no more than so many times in a step has settled."""
_VECTOR_JUMP = 30
"""A sound vector does not grow so many times in one step."""
_CREEP = 100
"""A sound matrix does not grow so many times from the second checkpoint on."""
# Growth is harmless while a weight's typical value stays below the size for its case.
_LARGE_VECTOR = 100
_LARGE_AFTER_FIRST_STEP = 2
_LARGE_AFTER_JUMP = 0.2
_LARGE_AFTER_CREEP = 10


class Measure(StrEnum):
    """The figure of the weights that a timeline shows."""

    NORM = "norm"
    LARGEST = "largest value"
    CHANGE = "change"


class Anomaly(NamedTuple):
    """A weight that went wrong, with the position of the checkpoint and what happened."""

    position: int
    weight: str
    what: str


def _growth(history: list[Figures]) -> float:
    """Return a weight's growth factor at its last checkpoint, or 0 if a sound run allows it."""
    *earlier, now = history
    if not earlier or now.is_statistic:
        return 0
    previous = earlier[-1]
    if not previous.typical or previous.shape != now.shape:
        return 0
    ratio = now.typical / previous.typical
    is_first_step = len(earlier) == 1
    # A bias starts at zero, and then climbs to the scale of its targets.
    if len(now.shape) < 2:
        has_jumped = ratio >= _VECTOR_JUMP and now.typical >= _LARGE_VECTOR
        return ratio if has_jumped and not is_first_step else 0
    # A matrix may start near zero too, and is then small after its first steps.
    large = _LARGE_AFTER_FIRST_STEP if is_first_step else _LARGE_AFTER_JUMP
    if ratio >= _JUMP and now.typical >= large:
        return ratio
    if is_first_step:
        return 0
    first, second, before_previous = earlier[0], earlier[1], earlier[-2]
    # However small it is, a matrix that had a size of its own and kept it must not jump.
    has_settled = previous.typical <= _STEADY * before_previous.typical
    # A matrix that started near zero has already grown by more than a jump.
    had_own_size = first.typical * _JUMP >= previous.typical
    if ratio >= _JUMP and has_settled and had_own_size:
        return ratio
    # Slow growth is measured from the second checkpoint, which leaves out a start near zero.
    start = second.typical
    is_creeping = start > 0 and now.typical >= max(_LARGE_AFTER_CREEP, _CREEP * start)
    return now.typical / start if is_creeping else 0


def _first_and_last_two(history: list[Figures]) -> list[Figures]:
    """Keep only the earlier figures that `_growth` looks at."""
    if len(history) <= 4:
        return history
    return [*history[:2], *history[-2:]]


def _first_non_finite_weight(weights: dict[str, Figures]) -> str:
    """Name the first weight with NaN or Inf, and a statistic only if no other has any."""
    broken = [name for name, figures in weights.items() if figures.non_finite]
    trained = (name for name in broken if not weights[name].is_statistic)
    return next(trained, broken[0])


def _without_weights(snapshot: Snapshot, names: set[str]) -> Snapshot:
    kept = {name: figures for name, figures in snapshot.weights.items() if name not in names}
    return replace(snapshot, weights=kept)


def _find_records(snapshots: list[Snapshot]) -> set[str]:
    """Name the scalars that come back from Inf, which are records such as the best loss."""
    unset: set[str] = set()
    records: set[str] = set()
    for snapshot in snapshots:
        for name, figures in snapshot.weights.items():
            if figures.non_finite and not figures.shape:
                unset.add(name)
            elif name in unset:
                records.add(name)
    return records


@dataclass
class Timeline:
    """The snapshots of a training run, in order, and what they show together."""

    snapshots: list[Snapshot]

    def __post_init__(self) -> None:
        if records := _find_records(self.snapshots):
            self.snapshots = [_without_weights(shot, records) for shot in self.snapshots]

    @once
    def _readable(self) -> list[tuple[int, Snapshot]]:
        return [(position, shot) for position, shot in enumerate(self.snapshots) if not shot.gap]

    @once
    def first_non_finite(self) -> int | None:
        """Return the position of the first checkpoint with NaN or Inf in a weight."""
        for position, snapshot in self._readable:
            if any(figures.non_finite for figures in snapshot.weights.values()):
                return position
        return None

    @once
    def first_anomaly(self) -> Anomaly | None:
        """Find the first weight that is not finite, grows too fast or is absurdly large."""
        histories: dict[str, list[Figures]] = defaultdict(list)
        for position, snapshot in self._readable:
            weights = snapshot.weights
            if position == self.first_non_finite:
                return Anomaly(position, _first_non_finite_weight(weights), "holds NaN or Inf")
            growths = {}
            for name, figures in weights.items():
                histories[name] = [*_first_and_last_two(histories[name]), figures]
                growths[name] = _growth(histories[name])
            if any(growths.values()):
                worst = max(growths, key=growths.__getitem__)
                # Rounding first gives "120" where the format alone would give "1.2e+02".
                rounded = float(f"{growths[worst]:.2g}")
                return Anomaly(position, worst, f"grew {rounded:g} times")
            for name, figures in weights.items():
                if figures.is_absurd and not figures.is_statistic:
                    return Anomaly(position, name, f"reaches {figures.largest:.2g}")
        return None

    @property
    def last_good(self) -> int | None:
        """Return the position of the last usable checkpoint before the first anomaly."""
        end = self.first_anomaly.position if self.first_anomaly else len(self.snapshots)
        for position, snapshot in reversed(self._readable):
            if position < end and not snapshot.state_fault:
                return position
        return None

    def name_at(self, position: int | None) -> str | None:
        """Name the checkpoint at a position, or return None for None."""
        return None if position is None else self.snapshots[position].member.name

    @property
    def has_faulty_state(self) -> bool:
        """Say whether any checkpoint's training state was found unfit to resume from."""
        return any(snapshot.state_fault for snapshot in self.snapshots)

    @property
    def gaps(self) -> list[Snapshot]:
        """List the checkpoints that could not be read."""
        return [snapshot for snapshot in self.snapshots if snapshot.gap]

    @property
    def sentence(self) -> str:
        """Say in words whether the run went wrong, and which checkpoint is the last good one."""
        caveats = ""
        if self.gaps:
            caveats += f" {counted(len(self.gaps), 'checkpoint')} could not be read."
        faulty = [shot for shot in self.snapshots if shot.state_fault]
        if faulty:
            caveats += f" Do not resume from {faulty[0].member.name}: {faulty[0].state_fault}."
        anomaly = self.first_anomaly
        if not anomaly:
            if not self.layers:
                return f"No floating-point weights were read.{caveats}"
            count = counted(len(self._readable), "checkpoint")
            return f"No weight jumps in size or turns to NaN in {count}.{caveats}"
        parts = [f"{anomaly.weight} {anomaly.what} at {self.name_at(anomaly.position)}"]
        if self.first_non_finite is not None and self.first_non_finite != anomaly.position:
            broken = self.snapshots[self.first_non_finite]
            parts.append(f"the first {broken.non_finite_kind} is at {broken.member.name}")
        good = self.name_at(self.last_good)
        parts.append(
            f"the last good checkpoint is {good}" if good else "no good checkpoint is left"
        )
        return f"{'; '.join(parts)}.{caveats}"

    @once
    def layers(self) -> dict[str, list[str]]:
        """Map each layer to the names of its weights."""
        layers: dict[str, list[str]] = defaultdict(list)
        for name, layer in self.layer_of.items():
            layers[layer].append(name)
        return dict(layers)

    @once
    def layer_of(self) -> dict[str, str]:
        """Give the path of each weight's layer, in the order of the network."""
        return {
            name: figures.layer
            for snapshot in self.snapshots
            for name, figures in snapshot.weights.items()
        }

    def value(self, names: Iterable[str], position: int, measure: Measure) -> float | None:
        """Return a measure, which is NaN for a weight that is not finite, and None if unknown."""
        weights = self.snapshots[position].weights
        figures = [weights[name] for name in names if name in weights]
        if any(weight.non_finite for weight in figures):
            return math.nan
        # Statistics would swamp the trained weights, so they count only where there are no others.
        trained = [weight for weight in figures if not weight.is_statistic] or figures
        if measure == Measure.LARGEST:
            return max((weight.largest for weight in trained), default=None)
        parts = [weight.norm if measure == Measure.NORM else weight.change for weight in trained]
        known = [part for part in parts if part is not None]
        return math.hypot(*known) if known else None

    def cells(self, measure: Measure) -> dict[str, Sequence[float | None]]:
        """Give a measure of each layer at each checkpoint."""
        positions = range(len(self.snapshots))
        return {
            layer: [self.value(names, position, measure) for position in positions]
            for layer, names in jobs.each(self.layers.items())
        }

    @once
    def unmoved(self) -> list[str]:
        """List the layers that are the same in every checkpoint."""
        later = [position for position, _ in self._readable[1:]]
        return [
            layer
            for layer, names in self.layers.items()
            if later and all(self.value(names, position, Measure.CHANGE) == 0 for position in later)
        ]


class RunReader:
    """A reader that takes a run in turns, so that a window can show what is known so far."""

    def __init__(self) -> None:
        self.snapshots: list[Snapshot] = []
        self._samples: Samples = {}

    def advance(self, members: Sequence[RunMember], seconds: float = 0.4) -> Timeline:
        """Read further checkpoints for about `seconds`, and return the timeline so far."""
        deadline = time.monotonic() + seconds
        for member in members[len(self.snapshots) :]:
            snapshot, self._samples = read_snapshot(member, self._samples)
            self.snapshots.append(snapshot)
            if time.monotonic() > deadline:
                break
        timeline = Timeline(list(self.snapshots))
        if len(self.snapshots) != len(members):
            return timeline
        # People resume from the last good one, so its optimizer state is read too.
        while (good := timeline.last_good) is not None:
            fault = training_state_fault(self.snapshots[good].member)
            if not fault:
                break
            self.snapshots[good] = replace(self.snapshots[good], state_fault=fault)
            timeline = Timeline(list(self.snapshots))
        return timeline

    def forget_last(self) -> None:
        """Drop the newest snapshot, so that a half-written checkpoint is read again.

        It must be a gap, since only a gap leaves the samples of the checkpoint before in place.
        """
        self.snapshots.pop()


def timeline_of(where: Location) -> Timeline:
    """Read the whole training run that a location belongs to, or raise if there is none."""
    members = members_on_disk(where)
    if not members:
        cause = f"{where.title} is no part of a training run"
        raise wrong_call(cause, "Name a folder of checkpoints, or of numbered Keras files.")
    return RunReader().advance(members, math.inf)
