"""Compute with shapes whose sizes may be unknown, for ops and layers alike."""

import math
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from savedmodel_explorer.base.text import Shape, shape_text
from savedmodel_explorer.formats import limits

Size = int | None
Dims = tuple[Size, ...]
MISFIT = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""A rule raises one of these on settings or shapes that make no sense. Its answer is unknown."""
_INT64_LIMIT = 2**63


class TensorType(NamedTuple):
    """What is known of a tensor without running anything."""

    dtype: str = ""
    """The element type, or "" if it is unknown."""
    shape: Shape = None
    values: tuple[float | None, ...] | None = None
    """The values of a small tensor, in row-major order, as far as they are known."""
    element: "TensorType | None" = None
    """For a variable's handle or a list of tensors, the type of what it holds."""
    is_unwritten: bool = False
    """True for the element of a list that is still empty, whose first item will tell its shape."""

    @property
    def text(self) -> str:
        """The type and shape as they are shown, or "?" if both are unknown."""
        if self.shape is None and not self.dtype:
            return "?"
        return self.dtype + shape_text(self.shape)


UNKNOWN = TensorType()


def product(sizes: Iterable[Size] | None) -> Size:
    """Multiply sizes. An unknown one makes the result unknown, unless another is 0."""
    if sizes is None:
        return None
    listed = list(sizes)
    known = [size for size in listed if size is not None]
    return math.prod(known) if len(known) == len(listed) or 0 in known else None


def total(sizes: Iterable[Size]) -> Size:
    """Add sizes up, or return None if any is unknown."""
    listed = list(sizes)
    # No size is None in the sum; the "or 0" is only for mypy.
    return None if None in listed else sum(size or 0 for size in listed)


def difference(size: Size, taken: Size) -> Size:
    """Subtract one size from another, or return None if either is unknown."""
    return None if size is None or taken is None else size - taken


def exact_quotient(size: Size, divisor: Size) -> Size:
    """Divide two sizes, and raise ValueError on a remainder. An unknown or 0 divisor gives None."""
    if size is None or not divisor:
        return None
    if size % divisor:
        raise ValueError("the size does not divide")
    return size // divisor


def of_rank(shape: Shape, rank: int) -> Dims:
    """Return the sizes of a shape that must have this rank, or raise ValueError.

    The op or layer takes only this rank, so an unknown rank must be this one.
    """
    if shape is None:
        return (None,) * rank
    if len(shape) != rank:
        raise ValueError("the rank is wrong")
    return shape


def axis_in(axis: int, rank: int) -> int:
    """Count a negative axis from the end. Raises IndexError if it is out of range."""
    return range(rank)[axis]


def replaced(shape: Dims, axis: int, *sizes: Size) -> Dims:
    """Put any number of sizes in the place of one."""
    axis = axis_in(axis, len(shape))
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def inserted(shape: Dims, axis: int, size: Size) -> Dims:
    """Add an axis of this size, which has the position `axis` in the result."""
    axis = axis_in(axis, len(shape) + 1)
    return (*shape[:axis], size, *shape[axis:])


def merged(first: Shape, second: Shape) -> Shape:
    """Combine what two shapes know of one tensor. Raises ValueError if they disagree."""
    if first is None:
        return second
    if second is None or first == second:
        return first
    pairs = list(zip(first, second, strict=True))
    if any(a != b and a is not None and b is not None for a, b in pairs):
        raise ValueError("the sizes disagree")
    return tuple(b if a is None else a for a, b in pairs)


def either(first: Shape, second: Shape) -> Shape:
    """Keep only what two shapes share, for a tensor that has one or the other."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


def either_type(first: TensorType, second: TensorType) -> TensorType:
    """Keep what is known of a tensor that has one type or the other."""
    if first == second:
        return first
    ours, theirs = first.element, second.element
    if ours is None or theirs is None:
        element = None
    elif ours.is_unwritten != theirs.is_unwritten:
        element = theirs if ours.is_unwritten else ours
    else:
        element = either_type(ours, theirs)
    # Values are kept only for a list of tensors, whose one value is its length.
    values = first.values if element and first.values == second.values else None
    return TensorType(
        first.dtype or second.dtype, either(first.shape, second.shape), values, element
    )


def broadcast(first: Shape, second: Shape) -> Shape:
    """Combine two shapes by NumPy's rule. Raises ValueError if they do not fit."""
    if first is None or second is None:
        return None
    if first == second or not second:
        return first
    sizes: list[Size] = []
    for a, b in zip_longest(reversed(first), reversed(second), fillvalue=1):
        # A size of 1 gives way to any other, and an unknown size to any but 1.
        gives_way = a == 1 or (a is None and b != 1)
        if gives_way or a == b:
            sizes.append(b)
        elif b is None or b == 1:
            sizes.append(a)
        else:
            raise ValueError("the sizes do not broadcast")
    return tuple(reversed(sizes))


def concatenated(shapes: Sequence[Shape], axis: int) -> Shape:
    """Return the shape of tensors that are joined along an axis."""
    known = [shape for shape in shapes if shape is not None]
    if not known:
        return None
    common: Shape = None
    for shape in known:
        common = merged(common, replaced(shape, axis, None))
    joined = total(None if shape is None else shape[axis] for shape in shapes)
    # The loop has set `common` to a shape; the "or ()" is only for mypy.
    return replaced(common or (), axis, joined)


def reduced(shape: Dims, axes: Iterable[int], keep: bool) -> Dims:
    """Drop the axes from a shape, or with `keep` set their sizes to 1."""
    gone = {axis_in(axis, len(shape)) for axis in axes}
    if keep:
        return tuple(1 if axis in gone else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in gone)


def reshaped(elements: Size, target: Sequence[Size]) -> Dims:
    """Fill in a target shape for so many elements. A size of -1 takes whatever is left."""
    stated = product(size for size in target if size != -1)
    left_over = exact_quotient(elements, stated)
    if -1 in target:
        return tuple(left_over if size == -1 else size for size in target)
    if elements is not None and stated is not None and elements != stated:
        raise ValueError("the number of elements differs")
    # A single unknown size follows from the number of elements, as a -1 does.
    if list(target).count(None) == 1:
        missing = exact_quotient(elements, product(size for size in target if size is not None))
        return tuple(missing if size is None else size for size in target)
    return tuple(target)


def windowed(size: Size, window: Size, stride: int, padded: bool, dilation: int = 1) -> Size:
    """Count the positions of a window that slides along one axis.

    `padded` stands for "same" or "causal" padding, with which the window's size does not matter.
    """
    if size is None:
        return None
    if padded:
        # Negating twice rounds the quotient up, and stays exact where a float would not.
        return -(-size // stride)
    if window is None:
        return None
    span = (window - 1) * dilation + 1
    return (size - span) // stride + 1


def matrix_product(first: Shape, second: Shape) -> Shape:
    """Return the shape of a product of matrices, whose batch axes broadcast."""
    if first is None or second is None:
        return None
    # Both ranks are known, so the result is a shape; the "or ()" is only for mypy.
    batch = broadcast(first[:-2], second[:-2]) or ()
    return (*batch, first[-2], second[-1])


class Contraction(NamedTuple):
    """The shape of an einsum's result, and the cost of computing it."""

    shape: Shape
    multiply_adds: Size


def einsum(equation: str, shapes: Sequence[Shape]) -> Contraction:
    """Work out the shape and the multiply-adds of an equation over these operands."""
    terms, _, result = equation.replace(" ", "").partition("->")
    sizes: dict[str, Size] = {}
    batch: Shape = ()
    for term, shape in zip(terms.split(","), shapes, strict=True):
        before, ellipsis, after = term.partition("...")
        if shape is None and ellipsis:
            batch = None
            continue
        # Without an ellipsis, the term has one letter for each axis.
        if shape is None or not ellipsis:
            shape = of_rank(shape, len(term))
        batch_start, batch_end = len(before), len(shape) - len(after)
        batch = broadcast(batch, shape[batch_start:batch_end])
        lettered_sizes = shape[:batch_start] + shape[batch_end:]
        for letter, size in zip(before + after, lettered_sizes, strict=True):
            if size is not None or letter not in sizes:
                sizes[letter] = size
    if batch is None:
        return Contraction(None, None)
    before, ellipsis, after = result.partition("...")
    kept_batch = batch if ellipsis else ()
    shape = (*map(sizes.get, before), *kept_batch, *map(sizes.get, after))
    # A single operand is only summed or transposed, and nothing is multiplied.
    multiply_adds = product([*sizes.values(), *batch]) if len(shapes) > 1 else 0
    return Contraction(shape, multiply_adds)


def is_sound(shape: Shape) -> bool:
    """Say whether a shape is one that a tensor could have.

    Settings from a damaged file can make a rule give any value at all.
    """
    if shape is None:
        return True
    return len(shape) <= limits.TENSOR_RANK and all(
        size is None or (type(size) is int and 0 <= size < _INT64_LIMIT) for size in shape
    )
