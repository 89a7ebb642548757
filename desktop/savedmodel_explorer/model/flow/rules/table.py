"""Register each rule under the kinds of op that it covers."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model.ops.body import Body
from savedmodel_explorer.model.shapes import TensorType

MOST_VALUES = 64
"""The most elements that a tensor may have for its values to be computed."""


class Given:
    """What a rule is given: one op, with the types of its inputs."""

    __slots__ = ("_body", "_position", "inputs", "kind")

    def __init__(self, body: Body, position: int, inputs: Sequence[TensorType]) -> None:
        self._body = body
        self._position = position
        self.kind = body.kinds[position]
        self.inputs = inputs

    def attribute(self, name: str) -> Any:
        return self._body.attribute(self._position, name)

    def shape(self, position: int = 0) -> Shape:
        """Return the shape of the input at a position."""
        return self.inputs[position].shape

    @property
    def shapes(self) -> list[Shape]:
        return [given.shape for given in self.inputs]

    def sizes(self, position: int) -> Shape:
        """Read an input as a vector of sizes, of which some may be unknown."""
        given = self.inputs[position]
        if given.values is not None:
            return tuple(None if value is None else int(value) for value in given.values)
        if given.shape is None or len(given.shape) != 1:
            return None
        length = given.shape[0]
        # A file may state any length, and the tuple would take that much memory.
        return None if length is None or length > MOST_VALUES else (None,) * length

    def numbers(self, position: int) -> list[int] | None:
        """Return the values of an input, but only if all of them are known."""
        values = self.inputs[position].values
        if values is None or None in values:
            return None
        # No value is None here; the "or 0" is only for mypy.
        return [int(value or 0) for value in values]

    def number(self, position: int) -> int | None:
        """Return the first value of an input, but only if all of them are known."""
        numbers = self.numbers(position)
        return numbers[0] if numbers else None


Answer = Shape | TensorType
ShapeRule = Callable[[Given], Answer | list[Answer]]
"""A rule that gives the shape or type of the first output, or a list with one for each output."""
ValueRule = Callable[[Given], Sequence[float | None] | None]
"""A rule that gives the values of the first output, which is known to be small."""
Rule = TypeVar("Rule")

SHAPE_RULES: dict[str, ShapeRule] = {}
VALUE_RULES: dict[str, ValueRule] = {}


def _make_decorator(table: dict[str, Any], kinds: Iterable[str]) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for listed in kinds:
            for kind in listed.split():
                table[kind] = rule
        return rule

    return register


def shape_rule(*kinds: str) -> Callable[[Rule], Rule]:
    """Register a rule. Each argument lists kinds of op, with spaces between them."""
    return _make_decorator(SHAPE_RULES, kinds)


def value_rule(*kinds: str) -> Callable[[Rule], Rule]:
    """Register a rule that folds values. Each argument lists kinds of op, as for `shape_rule`."""
    return _make_decorator(VALUE_RULES, kinds)
