"""HKY (Hasegawa, Kishino and Yano 1985) in closed form, and gamma rate categories (Yang 1994)."""

import math
from typing import NamedTuple

import numpy as np

from coalkit.arrays import Floats
from coalkit.runtime.compilation.arithmetic import multiply_add
from coalkit.runtime.compilation.jit import lean_kernel

PerBase = tuple[float, float, float, float]

SHAPE_RANGE = (0.02, 200.0)
_LOG_LOWEST_SHAPE, _LOG_HIGHEST_SHAPE = (math.log(bound) for bound in SHAPE_RANGE)
_SHAPE_INTERVALS = 4096


class HkyTransitions(NamedTuple):
    """The chance that base i becomes j is pi_j `across` for a transversion, and otherwise
    pi_j `within` of its class, plus `kept` of its class if i is j.
    """

    across: float
    within_purines: float
    within_pyrimidines: float
    kept_purine: float
    kept_pyrimidine: float


@lean_kernel
def row_of(table: Floats, row: int) -> PerBase:
    return table[row, 0], table[row, 1], table[row, 2], table[row, 3]


@lean_kernel
def transversion_rate(pi: PerBase, kappa: float) -> float:
    """The rate to base j is this times pi_j, and times kappa for a transition; the mean rate is then 1."""
    return 0.5 / ((pi[0] + pi[1]) * (pi[2] + pi[3]) + kappa * (pi[0] * pi[1] + pi[2] * pi[3]))


@lean_kernel
def hky_branch(pi: PerBase, kappa: float, length: float) -> HkyTransitions:
    purines, pyrimidines = pi[0] + pi[1], pi[2] + pi[3]
    scaled = transversion_rate(pi, kappa) * length
    across = -math.expm1(-scaled)
    lost_purine = -math.expm1(-scaled * (pyrimidines + kappa * purines))
    lost_pyrimidine = -math.expm1(-scaled * (purines + kappa * pyrimidines))
    return HkyTransitions(
        across,
        across + (lost_purine - across) / purines,
        across + (lost_pyrimidine - across) / pyrimidines,
        1 - lost_purine,
        1 - lost_pyrimidine,
    )


@lean_kernel
def propagate(pi: PerBase, branch: HkyTransitions, likelihood: PerBase) -> PerBase:
    """Carry the likelihood of each base from one end of a branch to the other."""
    a, g, c, t = likelihood
    purines, pyrimidines = multiply_add(pi[0], a, pi[1] * g), multiply_add(pi[2], c, pi[3] * t)
    to_purine = multiply_add(branch.within_purines, purines, branch.across * pyrimidines)
    to_pyrimidine = multiply_add(branch.within_pyrimidines, pyrimidines, branch.across * purines)
    return (
        multiply_add(branch.kept_purine, a, to_purine),
        multiply_add(branch.kept_purine, g, to_purine),
        multiply_add(branch.kept_pyrimidine, c, to_pyrimidine),
        multiply_add(branch.kept_pyrimidine, t, to_pyrimidine),
    )


def rate_table(categories: int) -> Floats:
    """Log median rates over an even grid of log shapes, shaped (shapes, categories), for `set_rates`."""
    if categories == 1:
        return np.zeros((_SHAPE_INTERVALS + 1, 1))
    from scipy.special import gammaincinv

    shapes = np.exp(np.linspace(_LOG_LOWEST_SHAPE, _LOG_HIGHEST_SHAPE, _SHAPE_INTERVALS + 1))
    medians = gammaincinv(shapes[:, None], (np.arange(categories) + 0.5) / categories)
    return np.log(medians / medians.mean(axis=1, keepdims=True))


@lean_kernel
def set_rates(rates: Floats, table: Floats, shape: float, mean: float) -> None:
    """Each category's median, scaled to the mean, as in BEAST. Interpolation errs by under 1e-5."""
    place = (math.log(shape) - _LOG_LOWEST_SHAPE) / (_LOG_HIGHEST_SHAPE - _LOG_LOWEST_SHAPE)
    row = min(int(place * _SHAPE_INTERVALS), _SHAPE_INTERVALS - 1)
    share = place * _SHAPE_INTERVALS - row
    for category in range(len(rates)):
        logarithm = (1 - share) * table[row, category] + share * table[row + 1, category]
        rates[category] = mean * math.exp(logarithm)
