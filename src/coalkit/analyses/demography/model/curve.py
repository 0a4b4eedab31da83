"""A size history as genealogies see it: pieces of time, within each of which the size changes exponentially.

Its clock is the integral of 1 / size from the present. A pair of lineages coalesces at rate 1 by that clock.
"""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats
from coalkit.runtime.compilation.jit import lean_kernel


class Curve(NamedTuple):
    knots: Floats
    """The age at which each piece starts, from 0. The last piece has no end."""
    sizes: Floats
    """The size at each knot."""
    growth: Floats
    """One value for all the pieces: looking back, the size falls at this rate."""
    log_sizes: Floats
    clocks: Floats
    """The clock's reading at each knot. `update_curve` derives this array and the one before."""


@lean_kernel
def _elapsed(span: float, growth: float) -> float:
    return math.expm1(growth * span) / growth if growth != 0 else span


@lean_kernel
def update_curve(curve: Curve) -> None:
    for piece in range(len(curve.knots)):
        curve.log_sizes[piece] = math.log(curve.sizes[piece])
    for piece in range(len(curve.knots) - 1):
        span = _elapsed(curve.knots[piece + 1] - curve.knots[piece], curve.growth[0])
        curve.clocks[piece + 1] = curve.clocks[piece] + span / curve.sizes[piece]


@lean_kernel
def clock_at(curve: Curve, time: float) -> float:
    piece = np.searchsorted(curve.knots[1:], time, "right")
    return curve.clocks[piece] + _elapsed(time - curve.knots[piece], curve.growth[0]) / curve.sizes[piece]


@lean_kernel
def log_size_at(curve: Curve, time: float) -> float:
    piece = np.searchsorted(curve.knots[1:], time, "right")
    return curve.log_sizes[piece] - curve.growth[0] * (time - curve.knots[piece])


@lean_kernel
def time_at(curve: Curve, clock: float) -> float:
    """The inverse of `clock_at`; NaN for a reading that the clock never reaches under decline."""
    piece, growth = np.searchsorted(curve.clocks[1:], clock, "right"), curve.growth[0]
    span = (clock - curve.clocks[piece]) * curve.sizes[piece]
    return curve.knots[piece] + (math.log1p(growth * span) / growth if growth != 0 else span)
