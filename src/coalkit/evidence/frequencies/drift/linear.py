"""Dense linear algebra for kernels.

Rows are added to rows, which the compiler can vectorise without fast math.
"""

import math

from coalkit.arrays import Floats
from coalkit.runtime.compilation.jit import lean_kernel, unsigned_indices

WORK_AT_ONCE = 2e9
"""Multiplications in about a second, which is as long as a run may go without noticing an interruption."""


@lean_kernel
@unsigned_indices
def add_row(
    target: Floats, row: int, source: Floats, other: int, factor: float, start: int, stop: int
) -> None:
    for column in range(start, stop):
        target[row, column] += factor * source[other, column]


@lean_kernel
@unsigned_indices
def clear(matrix: Floats, first: int, stop: int, columns: int) -> None:
    for row in range(first, stop):
        for column in range(columns):
            matrix[row, column] = 0.0


@lean_kernel
@unsigned_indices
def invert(matrix: Floats, first: int, stop: int) -> float:
    """Invert a square on the diagonal in place, and return its log determinant; NaN unless it is positive."""
    log_determinant = 0.0
    for pivot in range(first, stop):
        value = matrix[pivot, pivot]
        if not value > 0.0:
            return math.nan
        log_determinant += math.log(value)
        matrix[pivot, pivot] = 1.0
        for column in range(first, stop):
            matrix[pivot, column] *= 1.0 / value
        for row in range(first, stop):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                add_row(matrix, row, matrix, pivot, -factor, first, stop)
    return log_determinant


@lean_kernel
@unsigned_indices
def solve(system: Floats, size: int) -> None:
    """Solve in place a positive definite system that is given by its upper triangle and then one column."""
    for pivot in range(size):
        for row in range(pivot + 1, size):
            add_row(system, row, system, pivot, -system[pivot, row] / system[pivot, pivot], row, size + 1)
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            system[row, size] -= system[row, column] * system[column, size]
        system[row, size] /= system[row, row]


@lean_kernel
@unsigned_indices
def multiply(left: Floats, right: Floats, product: Floats, size: int) -> None:
    clear(product, 0, size, size)
    for row in range(size):
        for inner in range(size):
            add_row(product, row, right, inner, left[row, inner], 0, size)
