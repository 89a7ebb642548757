"""Hold the result of a restore, value by value."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from savedmodel_explorer.base.text import counted
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.parts import Part

ASSERTIONS = ("assert_consumed", "assert_existing_objects_matched", "assert_nontrivial_match")


class Method(StrEnum):
    """How a saved value finds its place in the program."""

    OBJECTS = "object graph"
    NAMES = "name"
    CLASS_AND_ORDER = "class and order"
    ORDER = "order"


@dataclass(slots=True)
class ValuePair:
    """A saved value and the program's value that it meets. Either side may be absent."""

    saved_path: str = ""
    live_path: str = ""
    saved_name: str = ""
    live_name: str = ""
    saved_type: str = ""
    live_type: str = ""
    saved_node: int | None = None
    live_node: int | None = None
    harmless: bool = False
    """Optimizer state, metrics and counters, as opposed to weights."""

    @property
    def cells(self) -> tuple[str, str]:
        """Name and type, each with both sides where they differ."""
        name = _join_sides(self.saved_name, self.live_name)
        return name, _join_sides(self.saved_type, self.live_type)


def _join_sides(saved: str, live: str) -> str:
    if saved and live and saved != live:
        return f"{saved} -> {live}"
    return saved or live


@dataclass
class Hint:
    """A likely reason for a poor match, with any code that gets around it."""

    text: str
    code: str = ""
    renames: Sequence[tuple[str, str]] = ()
    """Pairs of a path in the checkpoint and the name that the program has for it."""


@dataclass
class Outcome:
    """What a restore would do with each value, and what its assertions would say."""

    saved: Document
    live: Document
    method: Method = Method.OBJECTS
    restored: list[ValuePair] = field(default_factory=list)
    unused: list[ValuePair] = field(default_factory=list)
    """The values in the checkpoint that nothing takes."""
    initial: list[ValuePair] = field(default_factory=list)
    """The variables in the program that keep their initial values."""
    clashes: list[ValuePair] = field(default_factory=list)
    swapped: list[ValuePair] = field(default_factory=list)
    """The restored values that go to another layer than the one that saved them."""
    assertions: dict[str, bool] = field(default_factory=dict)
    hints: list[Hint] = field(default_factory=list)
    refusal: str = ""
    """Why the restore raises, where that is no clash of two values."""

    @property
    def is_keras(self) -> bool:
        """Say whether the restore is Keras's load_weights, which has no assertions."""
        return self.method in (Method.CLASS_AND_ORDER, Method.ORDER)

    @property
    def restore_fails(self) -> bool:
        return bool(self.clashes or self.refusal)

    def assertion_text(self, name: str) -> str:
        """Say whether one of ASSERTIONS passes, fails or never runs."""
        if self.restore_fails:
            return "never runs: the restore raises first"
        return "passes" if self.assertions[name] else "fails"

    @property
    def groups(self) -> dict[str, list[ValuePair]]:
        """The values under their headings, the worst first."""
        unfilled = "Have no saved value" if self.refusal else "Keep their initial values"
        return {
            "Clash in shape or dtype": self.clashes,
            "Go to the wrong layer": self.swapped,
            unfilled: [item for item in self.initial if not item.harmless],
            "Weights left unused": [item for item in self.unused if not item.harmless],
            "Training state that starts afresh": [item for item in self.initial if item.harmless],
            "Harmless leftovers": [item for item in self.unused if item.harmless],
            "Restored": self.restored,
        }

    @property
    def is_good(self) -> bool:
        """Whether every weight of the program gets its value."""
        missing = any(not item.harmless for item in self.initial)
        return bool(self.restored) and not (self.restore_fails or missing or self.swapped)

    @property
    def leaves_weights_unused(self) -> bool:
        return any(not item.harmless for item in self.unused)

    @property
    def problems(self) -> list[ExplorerError]:
        """The errors in reading the program's graph. Damaged saved values raise instead."""
        return self.live.problems(Part.GRAPH)

    @property
    def verdict(self) -> str:
        """The worst that happens in the restore, in a sentence or two."""
        missing = sum(not item.harmless for item in self.initial)
        spare = sum(not item.harmless for item in self.unused)
        if self.refusal:
            return f"The restore fails: {self.refusal}."
        if self.clashes:
            clashing = counted(len(self.clashes), "value")
            return f"The restore fails: {clashing} of another shape or dtype."
        if self.swapped:
            first = self.swapped[0]
            count = counted(len(self.swapped), "weight lands", "weights land")
            return (
                f"It loads without an error, but {count} in the wrong place: "
                f"{first.live_name} gets {first.saved_name}."
            )
        if not self.restored:
            return "Nothing is restored: no value in the checkpoint matches the program."
        if missing:
            weights = counted(missing, "weight")
            return f"The restore is incomplete: no value for {weights} of the program."
        if spare:
            weights = counted(spare, "saved weight")
            return f"The program gets all its weights, but leaves {weights} unused."
        if self.unused and self.is_keras:
            return "Every weight is restored. The file also holds training state."
        if self.unused:
            return (
                "Every weight is restored. The warnings are only about training state "
                f"({counted(len(self.unused), 'value')}); expect_partial() silences them."
            )
        if self.initial:
            return "Every weight is restored; training state starts afresh."
        return "Everything matches."
