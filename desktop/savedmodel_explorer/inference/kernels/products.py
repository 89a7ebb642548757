"""Kernels that multiply matrices."""

import math

import numpy as np

from savedmodel_explorer.inference.declaring import Value, require
from savedmodel_explorer.inference.kernels.table import kernel


def matmul(a: Value, b: Value) -> Value:
    """Multiply stacks of matrices. A stack times one matrix is a single call of BLAS."""
    b_rows = b.shape[-2] if b.ndim > 1 else b.shape[0]
    require(a.shape[-1] == b_rows, f"{list(a.shape)} cannot be multiplied by {list(b.shape)}")
    if a.dtype.kind in "iu" and a.itemsize == 1:
        # BatchMatMulV3 may declare a wider result, such as int32, so the sums must not wrap at
        # 8 bits. In float64 they are exact, and BLAS can compute them.
        return matmul(a.astype(np.float64), b.astype(np.float64)).astype(np.int64)
    if b.ndim == 2 and a.ndim > 2:
        rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
        return (rows @ b).reshape(*a.shape[:-1], b.shape[1])
    return a @ b


@kernel("MatMul")
def _matrix_product(a: Value, b: Value, *, transpose_a: bool, transpose_b: bool) -> Value:
    require(a.ndim == b.ndim == 2, "it takes two matrices")
    return matmul(a.T if transpose_a else a, b.T if transpose_b else b)


@kernel("BatchMatMul BatchMatMulV2 BatchMatMulV3")
def _batch_product(a: Value, b: Value, *, adj_x: bool, adj_y: bool) -> Value:
    def adjoint(x: Value) -> Value:
        return x.conj().swapaxes(-1, -2)

    return matmul(adjoint(a) if adj_x else a, adjoint(b) if adj_y else b)


@kernel("Einsum")
def einsum(*operands: Value, equation: str) -> Value:
    """Compute an Einstein summation, as a matrix product where that is possible.

    NumPy's einsum may not use BLAS when there are batch axes, but a stack of matrices does.
    """
    sides, _, result = equation.replace(" ", "").partition("->")
    left, _, right = sides.partition(",")
    summed = [axis for axis in left if axis in right and axis not in result]
    batch = [axis for axis in left if axis in right and axis in result]
    rows = [axis for axis in left if axis not in right]
    columns = [axis for axis in right if axis not in left]
    is_plain = len(operands) == 2 and "." not in equation and {*rows, *columns} <= set(result)
    repeats_an_axis = len(set(left)) < len(left) or len(set(right)) < len(right)
    if not is_plain or not summed or repeats_an_axis:
        # With one operand there is no order to optimize, and the search only takes time.
        return np.einsum(equation, *operands, optimize=len(operands) > 1)

    def as_matrices(x: Value, axes: str, down: list[str], across: list[str]) -> Value:
        """Put the batch axes first, and merge the others into a matrix's two."""
        x = x.transpose([axes.index(axis) for axis in (*batch, *down, *across)])
        middle = len(batch) + len(down)
        height = math.prod(x.shape[len(batch) : middle])
        width = math.prod(x.shape[middle:])
        return x.reshape(*x.shape[: len(batch)], height, width)

    a, b = operands
    product = matmul(as_matrices(a, left, rows, summed), as_matrices(b, right, summed, columns))
    row_sizes = [a.shape[left.index(axis)] for axis in rows]
    column_sizes = [b.shape[right.index(axis)] for axis in columns]
    product = product.reshape((*product.shape[:-2], *row_sizes, *column_sizes))
    product_axes = [*batch, *rows, *columns]
    return product.transpose([product_axes.index(axis) for axis in result])
