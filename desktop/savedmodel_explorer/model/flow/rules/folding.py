"""Rules that compute the values of small tensors, so that a Reshape knows its target."""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from savedmodel_explorer.model.flow.rules.rearranging import NEW_AXIS, UNKNOWN_SLICE, strided_cuts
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

    Only float32, bool, int32 and int64 are folded. A value of any other type is unknown, and so
    is one beyond the range of int64, or for an int32 beyond its own.
    """
    limit = 2**31 if dtype == "int32" else 2**63
    # The test is negated so that NaN, which fails every comparison, is unknown too.
    if value is None or not abs(value) < limit:
        return None
    if dtype == "float32":
        # Packing and unpacking rounds the number to float32.
        return float(struct.unpack("f", struct.pack("f", value))[0])
    if dtype == "bool":
        return bool(value)
    return int(value) if dtype in ("int32", "int64") else None


def _align_elements(op: Given) -> list[tuple[float | None, ...]] | None:
    """Pair up the elements of inputs that have one shape, or only one element."""
    full_shapes = {shape for shape in op.shapes if product(shape) != 1}
    if len(full_shapes) > 1:
        return None
    length = 1
    if full_shapes:
        length = product(full_shapes.pop()) or 0
    columns = []
    for given in op.inputs:
        values = given.values or (None,) * length
        columns.append(values * length if len(values) == 1 else values)
    return list(zip(*columns, strict=True))


@value_rule(*_BINARY)
def _binary(op: Given) -> Values:
    pairs = _align_elements(op)
    compute = _BINARY[op.kind]
    divides = op.kind in ("RealDiv", "FloorDiv", "FloorMod")
    if pairs is None:
        return None
    results: list[float | None] = []
    for left, right in pairs:
        if left is None or right is None or (divides and right == 0):
            results.append(None)
        else:
            results.append(compute(left, right))
    return results


@value_rule(*_UNARY)
def _unary(op: Given) -> Values:
    values = op.inputs[0].values or ()
    compute = _UNARY[op.kind]
    # Floor and Ceil raise on infinity and NaN, which would lose the other values too.
    return [
        None if value is None or not math.isfinite(value) else compute(value) for value in values
    ]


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
    """Reduce all the values to one. The caller drops that if the output has another size."""
    values = op.inputs[0].values
    return None if values is None or None in values else [_REDUCTIONS[op.kind](values)]


@value_rule("Cast Reshape ExpandDims Squeeze")
def _same_values(op: Given) -> Values:
    return op.inputs[0].values


def _join_values(parts: Sequence[TensorType]) -> Values:
    joined: list[float | None] = []
    for part in parts:
        count = product(part.shape) or 0
        joined += part.values or (None,) * count
    return joined


@value_rule("Pack")
def _pack(op: Given) -> Values:
    # Only on the first axis do the inputs' values follow one another in row-major order.
    # Scalars have no other axis to be packed on, even if it is written as -1.
    return _join_values(op.inputs) if op.attribute("axis") == 0 or op.shape() == () else None


@value_rule("Concat ConcatV2")
def _concat(op: Given) -> Values:
    if op.kind == "Concat":
        axis, parts = op.number(0), op.inputs[1:]
    else:
        axis, parts = op.number(-1), op.inputs[:-1]
    return _join_values(parts) if axis == 0 or len(parts[0].shape or ()) == 1 else None


def _vector_values(op: Given) -> Values:
    return op.inputs[0].values if len(op.shape() or ()) == 1 else None


@value_rule("StridedSlice")
def _strided_slice(op: Given) -> Values:
    values = _vector_values(op)
    cuts = strided_cuts(op, 1)
    # A vector has one cut, and new axes move no values. A cut that is a string is unknown.
    cut = next((cut for cut in cuts or () if cut != NEW_AXIS), UNKNOWN_SLICE)
    if values is None or isinstance(cut, str):
        return None
    return values[cut] if isinstance(cut, slice) else [values[cut]]


@value_rule("Slice")
def _slice(op: Given) -> Values:
    values = _vector_values(op)
    start = op.number(1)
    size = op.number(2)
    if values is None or start is None or size is None:
        return None
    return values[start:] if size == -1 else values[start : start + size]


@value_rule("Gather GatherV2")
def _gather(op: Given) -> Values:
    values = _vector_values(op)
    positions = op.numbers(1)
    if values is None or positions is None:
        return None
    return [values[position] for position in positions]


@value_rule("ReverseV2")
def _reverse(op: Given) -> Values:
    values = _vector_values(op)
    # Input 1 lists the axes. If it is empty, nothing is reversed.
    return values[::-1] if values and op.numbers(1) else None


@value_rule("Range")
def _range(op: Given) -> Values:
    # This runs only if the length is known, so all three are too; the "or 0" is for mypy.
    start, limit, delta = (op.number(position) or 0 for position in range(3))
    return list(range(start, limit, delta))


@value_rule("Fill")
def _fill(op: Given) -> Values:
    value = op.inputs[1].values or ()
    count = product(op.sizes(0)) or 0
    return value * count


@value_rule("ZerosLike OnesLike")
def _uniform(op: Given) -> Values:
    value = 1 if op.kind == "OnesLike" else 0
    count = product(op.shape()) or 0
    return [value] * count


@value_rule("DynamicStitch")
def _stitch(op: Given) -> Values:
    # The first half of the inputs holds the indices, and the second half the values for them.
    count = len(op.inputs) // 2
    placed: dict[int, float | None] = {}
    for position in range(count):
        values = _join_values([op.inputs[count + position]]) or ()
        placed.update(zip(op.numbers(position) or (), values, strict=False))
    return [placed.get(position) for position in range(len(placed))]
