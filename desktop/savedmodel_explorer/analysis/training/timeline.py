"""A timeline says how the weights moved over a training run, and where that went wrong."""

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

_JUMP = 8
"""Once it has left its start, a sound matrix does not grow so many times in one step."""
_STEADY = 1.25
_VECTOR_JUMP = 30
_CREEP = 100
"""A sound matrix does not grow so many times over the whole run."""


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
    """Say how many times the last has grown, if that is more than a sound run allows."""
    *earlier, now = history
    if not earlier or now.is_statistic or not earlier[-1].typical or earlier[-1].shape != now.shape:
        return 0
    ratio = now.typical / earlier[-1].typical
    is_first_step = len(earlier) == 1
    # A bias starts at zero, and then climbs to the scale of its targets.
    if len(now.shape) < 2:
        return ratio if ratio >= _VECTOR_JUMP and now.typical >= 100 and not is_first_step else 0
    # A matrix may start near zero too, and is then small after its first steps.
    if ratio >= _JUMP and now.typical >= (2 if is_first_step else 0.2):
        return ratio
    # However small it is, a matrix that had a size of its own and kept it must not jump.
    has_settled = not is_first_step and earlier[-1].typical <= _STEADY * earlier[-2].typical
    if ratio >= _JUMP and has_settled and earlier[0].typical * _JUMP >= earlier[-1].typical:
        return ratio
    start = 0 if is_first_step else earlier[1].typical
    is_creeping = start and now.typical >= max(10, _CREEP * start)
    return now.typical / start if is_creeping else 0


def _records(snapshots: list[Snapshot]) -> set[str]:
    """A scalar that comes back from Inf is no weight, but a record such as the best loss."""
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
        if records := _records(self.snapshots):
            self.snapshots = [
                replace(shot, weights={k: v for k, v in shot.weights.items() if k not in records})
                for shot in self.snapshots
            ]

    @once
    def _readable(self) -> list[tuple[int, Snapshot]]:
        return [(position, shot) for position, shot in enumerate(self.snapshots) if not shot.gap]

    @once
    def first_non_finite(self) -> int | None:
        """Return the position of the first checkpoint with NaN or Inf in a weight."""
        broken = (
            p for p, shot in self._readable if any(f.non_finite for f in shot.weights.values())
        )
        return next(broken, None)

    @once
    def first_anomaly(self) -> Anomaly | None:
        """Find the first weight that is not finite, grows too fast or is absurdly large."""
        histories: dict[str, list[Figures]] = defaultdict(list)
        for position, snapshot in self._readable:
            weights = snapshot.weights
            if position == self.first_non_finite:
                broken = [name for name, figures in weights.items() if figures.non_finite]
                first = min(broken, key=lambda name: weights[name].is_statistic)
                return Anomaly(position, first, "holds NaN or Inf")
            growths = {}
            for name, figures in weights.items():
                histories[name] = [*histories[name][:2], *histories[name][2:][-2:], figures]
                growths[name] = _growth(histories[name])
            if any(growths.values()):
                worst = max(growths, key=growths.__getitem__)
                return Anomaly(position, worst, f"grew {float(f'{growths[worst]:.2g}'):g} times")
            for name, figures in weights.items():
                if figures.is_absurd and not figures.is_statistic:
                    return Anomaly(position, name, f"reaches {figures.largest:.2g}")
        return None

    @property
    def last_good(self) -> int | None:
        """Return the position of the last usable checkpoint before the first anomaly."""
        end = self.first_anomaly.position if self.first_anomaly else len(self.snapshots)
        usable = (p for p, shot in self._readable if p < end and not shot.state_fault)
        return max(usable, default=None)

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
        unread = f" {counted(len(self.gaps), 'checkpoint')} could not be read." if self.gaps else ""
        faulty = [shot for shot in self.snapshots if shot.state_fault]
        if faulty:
            unread += f" Do not resume from {faulty[0].member.name}: {faulty[0].state_fault}."
        if not (anomaly := self.first_anomaly):
            if not self.layers:
                return f"No floating-point weights were read.{unread}"
            count = counted(len(self._readable), "checkpoint")
            return f"No weight jumps in size or turns to NaN in {count}.{unread}"
        parts = [f"{anomaly.weight} {anomaly.what} at {self.name_at(anomaly.position)}"]
        if self.first_non_finite not in (None, anomaly.position):
            parts.append(f"the first NaN is at {self.name_at(self.first_non_finite)}")
        good = self.name_at(self.last_good)
        parts.append(
            f"the last good checkpoint is {good}" if good else "no good checkpoint is left"
        )
        return f"{'; '.join(parts)}.{unread}"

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
        return {name: f.layer for shot in self.snapshots for name, f in shot.weights.items()}

    def value(self, names: Iterable[str], position: int, measure: Measure) -> float | None:
        """Return a measure, which is NaN for a weight that is not finite, and None if unknown."""
        weights = self.snapshots[position].weights
        figures = [weights[name] for name in names if name in weights]
        if any(weight.non_finite for weight in figures):
            return math.nan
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
        # People resume from the last good one, so its optimizer state is read too.
        while len(self.snapshots) == len(members) and (good := timeline.last_good) is not None:
            if not (fault := training_state_fault(self.snapshots[good].member)):
                break
            self.snapshots[good] = replace(self.snapshots[good], state_fault=fault)
            timeline = Timeline(list(self.snapshots))
        return timeline

    def forget_last(self) -> None:
        """Drop the newest snapshot, so that a half-written checkpoint is read again."""
        self.snapshots.pop()


def timeline_of(where: Location) -> Timeline:
    """Read the whole training run that a location belongs to, or raise if there is none."""
    members = members_on_disk(where)
    if not members:
        cause = f"{where.title} is no part of a training run"
        raise wrong_call(cause, "Name a folder of checkpoints, or of numbered Keras files.")
    return RunReader().advance(members, math.inf)
