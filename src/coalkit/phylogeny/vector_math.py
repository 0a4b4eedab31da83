"""Functions and sums in forms that the compiler can vectorise without fast math."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coalkit.arrays import Floats
from coalkit.runtime.compilation.jit import lean_kernel

_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


@lean_kernel
def log(value: float) -> float:
    """The logarithm of a positive number to 1e-13: the exponent's bits, and a series for the rest."""
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    x = (mantissa - 1) / (mantissa + 1)
    y = x * x
    z = y * y
    series = 2 / 3 + y * (2 / 5) + z * (2 / 7 + y * (2 / 9)) + z * z * (2 / 11 + y * (2 / 13) + z * (2 / 15))
    return np.float64(np.int32(exponent)) * math.log(2.0) + x * (2 + y * series)


@lean_kernel
def total(values: Floats, count: int) -> float:
    """The sum of the first `count` values, in four sums that run side by side."""
    a = b = c = d = 0.0
    for start in range(0, count - 3, 4):
        a, b, c, d = a + values[start], b + values[start + 1], c + values[start + 2], d + values[start + 3]
    for index in range(count - count % 4, count):
        a += values[index]
    return (a + b) + (c + d)


@lean_kernel
def copy(target: NDArray[Any], source: NDArray[Any] | tuple[float, ...]) -> None:
    """Assigning to a slice would allocate, in case the two overlap."""
    for index in range(len(source)):
        target[index] = source[index]
