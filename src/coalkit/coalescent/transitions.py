"""h(u, v, t): the chance that u lineages become v in time t by one given sequence of coalescences.

The textbook series alternates in sign and is useless for large u. Here t is halved until a short
series of positive terms converges, and then doubled back by the Chapman-Kolmogorov equation.
The working quantity is a(u, v) = h exp(L_v t) / t^(u - v), with L_k = k(k - 1)/2, which is finite at t = 0.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats, Integers
from coalkit.coalescent.arithmetic import from_log, from_plain, pairs, plus, times, to_log
from coalkit.runtime.compilation.jit import kernel, lean_kernel

SERIES_TERMS = 22
LOG_RANGE = 650.0


class Transitions(NamedTuple):
    """One table a branch, over `fewest` <= v <= u <= `most`. See `cell` for the index."""

    fewest: Integers
    most: Integers
    start: Integers
    width: Integers
    origin: Integers
    """Where the cell for u = v = 0 would be."""
    log_chance: Floats
    """log h. An endless branch holds only v = 1, and v = 0 for u = 0."""
    slope: Floats
    """The derivative of log h in t."""


def tabulate_transitions(length: Floats, fewest: Integers, most: Integers) -> Transitions:
    fewest, most = fewest.astype(np.int64), most.astype(np.int64)
    width = most - fewest + 1
    start = np.concatenate(([0], np.cumsum(width**2)))
    origin = start[:-1] - fewest * (width + 1)
    table = Transitions(fewest, most, start, width, origin, np.zeros(start[-1]), np.empty(start[-1]))
    _fill(table, length, np.empty((3, max(most.max(initial=0), SERIES_TERMS) + 1)))
    return table


@lean_kernel
def cell(table: Transitions, branch: int, entering: int, leaving: int) -> int:
    return table.origin[branch] + entering * table.width[branch] + leaving


@kernel
def _fill(table: Transitions, length: Floats, scratch: Floats) -> None:
    for branch in range(len(length)):
        if length[branch] == math.inf:
            _fill_endless(table, branch)
        else:
            _fill_branch(table, branch, length[branch], scratch)


@lean_kernel
def _fill_endless(table: Transitions, branch: int) -> None:
    fewest = table.fewest[branch]
    log_chance = 0.0
    for entering in range(table.most[branch] + 1):
        if entering >= 2:
            log_chance -= math.log(pairs(entering))
        for leaving in range(fewest, entering + 1):
            here = cell(table, branch, entering, leaving)
            table.log_chance[here] = log_chance if leaving == min(entering, 1) else -math.inf
            table.slope[here] = 0.0


@lean_kernel
def _fill_branch(table: Transitions, branch: int, length: float, scratch: Floats) -> None:
    fewest, most = table.fewest[branch], table.most[branch]
    width = most - fewest + 1
    square = table.log_chance[table.start[branch] : table.start[branch + 1]]
    top, decay = scratch[0], scratch[1]
    log_range = 0.0
    for lineages in range(fewest + 1, most + 1):
        log_range += math.log(width + (pairs(lineages) - pairs(fewest)) * length)
    logarithmic = log_range > LOG_RANGE
    time = length
    while (pairs(most) - pairs(fewest)) * time > 1.0:
        time *= 0.5
    _series_row(top, fewest, most, time, logarithmic, scratch[2])
    while True:
        for column in range(width):
            decay[column] = from_log(-(fewest + column) * time, logarithmic)
            square[(width - 1) * width + column] = top[column]
        for row in range(width - 1, 0, -1):
            for column in range(row):
                gap = from_plain((pairs(fewest + row) - pairs(fewest + column)) * time, logarithmic)
                square[(row - 1) * width + column] = plus(
                    times(square[row * width + column + 1], decay[column], logarithmic),
                    times(square[row * width + column], gap, logarithmic),
                    logarithmic,
                )
        if not time < length:
            break
        _double_row(top, square, decay, width, logarithmic)
        time *= 2.0
    for row in range(width):
        for column in range(row, -1, -1):
            here = row * width + column
            rate = pairs(fewest + column)
            square[here] = to_log(square[here], logarithmic) - rate * length
            slope = -rate
            if column < row:
                square[here] += (row - column) * math.log(length)
                slope += math.exp(square[here + 1] - square[here])
            table.slope[table.start[branch] + here] = slope


@lean_kernel
def _series_row(top: Floats, fewest: int, most: int, time: float, logarithmic: bool, terms: Floats) -> None:
    """a(most, v) for a short time, from complete homogeneous symmetric polynomials of the rate gaps."""
    for degree in range(SERIES_TERMS):
        terms[degree] = 1.0 if degree == 0 else 0.0
    log_factorial = 0.0
    for coalescences in range(most - fewest + 1):
        gap = (pairs(most) - pairs(most - coalescences)) * time
        total, divisor = 1.0, 1.0
        for degree in range(1, SERIES_TERMS):
            terms[degree] += gap * terms[degree - 1]
            divisor *= coalescences + degree
            total += terms[degree] / divisor
        top[most - coalescences - fewest] = from_log(math.log(total) - gap - log_factorial, logarithmic)
        log_factorial += math.log(coalescences + 1.0)


@lean_kernel
def _double_row(top: Floats, square: Floats, decay: Floats, width: int, logarithmic: bool) -> None:
    """The top row at twice the time, summing over the lineages left halfway by Horner's rule."""
    last = (width - 1) * width
    for column in range(width):
        top[column] = times(square[last + width - 1], square[last + column], logarithmic)
    for halfway in range(width - 2, -1, -1):
        for column in range(halfway + 1):
            top[column] = plus(
                times(top[column], decay[halfway], logarithmic),
                times(square[last + halfway], square[halfway * width + column], logarithmic),
                logarithmic,
            )
    for column in range(width):
        top[column] = times(
            top[column], from_log((column + 1 - width) * math.log(2.0), logarithmic), logarithmic
        )
