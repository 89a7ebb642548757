"""Rules that compute the values of small tensors, so that a Reshape knows its target."""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from savedmodel_explorer.model.flow.rules.rearranging import strided_cuts
from savedmodel_explorer.model.flow.rules.table import (
    Given,
    value_rule,
)
from savedmodel_explorer.model.shapes import TensorType, product

Values = Sequence[float | None] | None

_BINARY: dict[str, Callable[[Any, Any], float]] = {
    "Add": operator.add,
    "AddV2": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "RealDiv": operator.truediv,
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
    "Maximum": max,
    "Minimum": min,
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "Less": operator.lt,
    "LessEqual": operator.le,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
    "LogicalAnd": operator.and_,
    "LogicalOr": operator.or_,
}
_UNARY: dict[str, Callable[[Any], float]] = {
    "Neg": operator.neg,
    "Abs": abs,
    "Floor": math.floor,
    "Ceil": math.ceil,
    "LogicalNot": operator.not_,
}
_REDUCTIONS: dict[str, Callable[[Any], float]] = {
    "Prod": math.prod,
    "Sum": sum,
    "Max": max,
    "Min": min,
    "All": all,
    "Any": any,
}


def as_dtype(value: float | None, dtype: str) -> float | None:
    """Convert a value to a type, or return None for unknown.

    A value that the type cannot hold exactly as TensorFlow would is unknown.
    """
    if value is None or not abs(value) < (2**31 if dtype == "int32" else 2**63):
        return None
    if dtype == "float32":
        return float(struct.unpack("f", struct.pack("f", value))[0])
    if dtype == "bool":
        return bool(value)
    return int(value) if dtype in ("int32", "int64") else None


def _align_elements(op: Given) -> list[tuple[float | None, ...]] | None:
    """Pair up the elements of inputs that have one shape, or only one element."""
    counts = [product(shape) for shape in op.shapes]
    if len({given.shape for given, n in zip(op.inputs, counts, strict=True) if n != 1}) > 1:
        return None
    length = next((count or 0 for count in counts if count != 1), 1)
    columns = [given.values or (None,) * length for given in op.inputs]
    return list(zip(*(c * length if len(c) == 1 else c for c in columns), strict=True))


@value_rule(*_BINARY)
def _binary(op: Given) -> Values:
    pairs = _align_elements(op)
    compute = _BINARY[op.kind]
    divides = op.kind in ("RealDiv", "FloorDiv", "FloorMod")
    if pairs is None:
        return None
    return [None if None in (a, b) or (divides and not b) else compute(a, b) for a, b in pairs]


@value_rule(*_UNARY)
def _unary(op: Given) -> Values:
    values = op.inputs[0].values or ()
    return [None if v is None or not math.isfinite(v) else _UNARY[op.kind](v) for v in values]


@value_rule("Select SelectV2")
def _select(op: Given) -> Values:
    triples = _align_elements(op) or ()
    chosen: list[float | None] = []
    for test, yes, no in triples:
        if test is None:
            chosen.append(None)
        else:
            chosen.append(yes if test else no)
    return chosen


@value_rule(*_REDUCTIONS)
def _reduction(op: Given) -> Values:
    """Only a reduction to one value has the length that is expected."""
    values = op.inputs[0].values
    return None if values is None or None in values else [_REDUCTIONS[op.kind](values)]


@value_rule("Cast Reshape ExpandDims Squeeze")
def _same_values(op: Given) -> Values:
    return op.inputs[0].values


def _join_values(parts: Sequence[TensorType]) -> Values:
    unknown = ((None,) * (product(part.shape) or 0) for part in parts)
    return [v for part, blank in zip(parts, unknown, strict=True) for v in part.values or blank]


@value_rule("Pack")
def _pack(op: Given) -> Values:
    return _join_values(op.inputs) if op.attribute("axis") == 0 or op.shape() == () else None


@value_rule("Concat ConcatV2")
def _concat(op: Given) -> Values:
    is_old = op.kind == "Concat"
    axis = op.number(0 if is_old else -1)
    parts = op.inputs[1:] if is_old else op.inputs[:-1]
    return _join_values(parts) if axis == 0 or len(parts[0].shape or ()) == 1 else None


def _vector(op: Given) -> Values:
    return op.inputs[0].values if len(op.shape() or ()) == 1 else None


@value_rule("StridedSlice")
def _strided_slice(op: Given) -> Values:
    values = _vector(op)
    cuts = strided_cuts(op, 1)
    cut = next((cut for cut in cuts or () if cut != "new"), "?")
    if values is None or isinstance(cut, str):
        return None
    return values[cut] if isinstance(cut, slice) else [values[cut]]


@value_rule("Slice")
def _slice(op: Given) -> Values:
    values = _vector(op)
    start = op.number(1)
    size = op.number(2)
    if values is None or start is None or size is None:
        return None
    return values[start:] if size == -1 else values[start : start + size]


@value_rule("Gather GatherV2")
def _gather(op: Given) -> Values:
    values = _vector(op)
    positions = op.numbers(1)
    return (
        None
        if values is None or positions is None
        else [values[position] for position in positions]
    )


@value_rule("ReverseV2")
def _reverse(op: Given) -> Values:
    values = _vector(op)
    return values[::-1] if values and op.numbers(1) else None


@value_rule("Range")
def _range(op: Given) -> Values:
    return list(range(*(op.number(position) or 0 for position in range(3))))


@value_rule("Fill")
def _fill(op: Given) -> Values:
    return (op.inputs[1].values or ()) * (product(op.sizes(0)) or 0)


@value_rule("ZerosLike OnesLike")
def _uniform(op: Given) -> Values:
    return [1 if op.kind == "OnesLike" else 0] * (product(op.shape()) or 0)


@value_rule("DynamicStitch")
def _stitch(op: Given) -> Values:
    count = len(op.inputs) // 2
    placed: dict[int, float | None] = {}
    for position in range(count):
        values = _join_values([op.inputs[count + position]]) or ()
        placed.update(zip(op.numbers(position) or (), values, strict=False))
    return [placed.get(position) for position in range(len(placed))]
