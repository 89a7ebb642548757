"""Read the ops and attributes of stock TensorFlow releases from resources/."""

import json
import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.schema import messages

COMPILED_OPS = {
    "XlaCallModule": "runs a compiled StableHLO module, as every JAX export does",
    "MlirPassthroughOp": "runs an MLIR module",
    "_TPUCompileMlir": "compiles an MLIR module",
    "_XlaHostComputeMlir": "runs an MLIR module",
    "XlaCustomCall": "calls native code by name",
    "XlaCustomCallV2": "calls native code by name",
}
"""The ops whose work the graph does not spell out, each with what it does."""
_MAJOR_AND_MINOR = re.compile(r"v?([0-9]{1,4})\.([0-9]{1,4})")
"""The start of a version, such as 2.15 in "v2.15.0-rc1"."""


class Argument(NamedTuple):
    """One input or output of an op."""

    name: str
    # The attribute that gives its type or its list of types, or "" if the type is fixed.
    type_attribute: str
    # The DataType number of the fixed type, or else of that attribute's default, or else 0.
    default_type: int
    count_attribute: str
    """The attribute that says how many tensors this is, if it is a list."""


class OpFacts(NamedTuple):
    """One row of the op table."""

    releases: int
    """A mask with the bit of each release that has the op."""
    attributes: dict[str, int]
    """The mask of the releases that have each attribute."""
    outputs: list[Argument]
    defaults: dict[str, str]
    """The default of each attribute, as a serialized AttrValue in hexadecimal."""
    # The attributes that name a function, or a list of functions.
    function_attributes: list[str]
    is_stateful: bool
    has_cpu_kernel: bool
    inputs: list[Argument]
    attribute_types: dict[str, str]
    """The type of each attribute. Like `inputs`, empty for an op that the newest release lacks."""


class Release(NamedTuple):
    """One recorded release of TensorFlow, with its bit in the table's masks."""

    name: str
    bit: int
    ignores_unknown_attributes: bool

    def has_op(self, op: str) -> bool:
        facts = facts_of(op)
        return facts is not None and bool(facts.releases & self.bit)

    def lacking_attributes(self, op: str) -> set[str]:
        """Return the attributes of an op that only later releases have."""
        facts = facts_of(op)
        masks = facts.attributes if facts else {}
        # Later releases have higher bits, so a mask above our bit includes one of them.
        return {name for name, mask in masks.items() if mask > self.bit and not mask & self.bit}


@cache
def _table() -> Any:
    return json.loads((RESOURCES / "ops.json").read_bytes())


@cache
def releases() -> list[Release]:
    """List the recorded releases of TensorFlow, oldest first."""
    rows = _table()["releases"]
    return [Release(name, 1 << index, lenient) for index, (name, lenient) in enumerate(rows)]


@lru_cache(4096)
def facts_of(op: str) -> OpFacts | None:
    """Look an op up, or return None if no stock release has it."""
    if (row := _table()["ops"].get(op)) is None:
        return None
    facts = OpFacts(*row)
    return facts._replace(
        outputs=[Argument(*output) for output in facts.outputs],
        inputs=[Argument(*given) for given in facts.inputs],
    )


def is_custom(op: str) -> bool:
    """Say whether the newest stock release lacks an op."""
    return not releases()[-1].has_op(op)


@lru_cache(4096)
def default_of(op: str, attribute: str) -> "messages.AttrValue | None":
    """Return the stock default of an op's attribute, or None if it has none."""
    facts = facts_of(op)
    stored = facts.defaults.get(attribute) if facts else None
    return None if stored is None else messages.AttrValue.FromString(bytes.fromhex(stored))


def version_numbers(version: str) -> tuple[int, int] | None:
    """Return the major and minor number at the start of a version, or None if it has none."""
    numbers = _MAJOR_AND_MINOR.match(version.strip())
    return (int(numbers[1]), int(numbers[2])) if numbers else None


def releases_around(version: str) -> tuple[Release, Release]:
    """Give the nearest recorded releases at or below, and at or above, a version.

    For a version outside the recorded range, both are the oldest or the newest release.
    """
    wanted = version_numbers(version)
    if wanted is None:
        raise wrong_call(f"{version!r} is not a version", "Give one such as 2.15.")
    # Every release's name has numbers, so `or wanted` is only for mypy.
    known = [(version_numbers(release.name) or wanted, release) for release in releases()]
    below = [release for numbers, release in known if numbers <= wanted]
    above = [release for numbers, release in known if numbers >= wanted]
    lower = below[-1] if below else above[0]
    upper = above[0] if above else below[-1]
    return lower, upper
