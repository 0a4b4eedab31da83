"""The chance that the true tree of a quartet gets the most supporting sites."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_SITES = 10**10

# Terms below exp(-_NEGLIGIBLE) of the largest are left out of every sum.
_NEGLIGIBLE = 40.0
_STANDARD_DEVIATIONS = math.sqrt(2 * _NEGLIGIBLE)
_SMALL_COUNT_MARGIN = 30

Support = tuple[float, float, float]
Complexes = NDArray[np.complex128]


class Outcome(NamedTuple):
    correct: float
    tie: float
    wrong: float
    correct_tiebreak: float
    """`correct`, plus the ties that a fair draw settles for the true tree."""
    poisson_correct: float
    """`correct` if the three counts were independent Poisson variables."""


def outcome(support: Support, sites: int) -> Outcome:
    """Compare the multinomial counts of sites for the three trees, to about 1e-12, in O(sqrt(sites)).

    Multinomial counts are independent Poisson counts given that their total is `sites`. Fourier
    inversion picks out that total, and at each angle independence leaves a single sum. The
    uninformative sites make the integrand a narrow bell, so a few dozen angles cover it.
    """
    rest = sites * (1 - sum(support))
    # The trapezoid rule confuses totals that are `period` apart, and no other.
    period = 2 * math.ceil(_reach(sites) / 2) + 1
    widest = math.acos(max(1 - _NEGLIGIBLE / rest, -1))
    angles = 2 * math.pi / period * np.arange(int(widest * period / (2 * math.pi) - 1e-9) + 1)
    weights = 2 * np.exp(rest * (-2 * np.sin(angles / 2) ** 2 + 1j * (np.sin(angles) - angles)))
    weights[0] = 1

    terms = np.array([_independent_outcome(support, sites, angle) for angle in angles])
    total, correct, two_way, three_way = (weights @ terms).real
    tie = (two_way + three_way) / total
    chances = (
        correct / total,
        tie,
        1 - correct / total - tie,
        (correct + two_way / 2 + three_way / 3) / total,
        terms[0, 1].real,
    )
    return Outcome(*np.clip(chances, 0, 1).tolist())


def sites_needed(support: Support, target: float) -> int | None:
    """The fewest sites at which `correct` reaches `target`; None if `MAX_SITES` are too few."""
    too_few, enough = 0, 1
    while outcome(support, enough).correct < target:
        if enough == MAX_SITES:
            return None
        too_few, enough = enough, min(8 * enough, MAX_SITES)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if outcome(support, middle).correct < target:
            too_few = middle
        else:
            enough = middle
    return enough


def _reach(mean: float) -> float:
    return _STANDARD_DEVIATIONS * math.sqrt(mean) + _SMALL_COUNT_MARGIN


def _independent_outcome(support: Support, sites: int, angle: float) -> list[complex]:
    """E exp(i angle (total - its mean)) over all counts, over wins, and over two- and three-way ties."""
    start, first = _poisson_terms(sites * support[0], angle)
    counts = start + np.arange(len(first))
    total, below, equal = first.sum(), [], []
    for share in support[1:]:
        start, terms = _poisson_terms(sites * share, angle)
        cumulative = np.concatenate([[0], np.cumsum(terms)])
        below.append(cumulative.take(counts - start, mode="clip"))
        equal.append(cumulative.take(counts - start + 1, mode="clip") - below[-1])
        total *= cumulative[-1]
    return [
        total,
        first @ (below[0] * below[1]),
        first @ (below[0] * equal[1] + equal[0] * below[1]),
        first @ (equal[0] * equal[1]),
    ]


def _poisson_terms(mean: float, angle: float) -> tuple[int, Complexes]:
    """The first likely count, and P(count) exp(i angle (count - mean)) from there on."""
    if mean == 0:
        return 0, np.ones(1, dtype=np.complex128)
    counts = np.arange(max(0, int(mean - _reach(mean))), int(mean + _reach(mean)))
    # Summing the ratios of neighbours avoids the cancellation in log(mean^count / count!).
    logs = np.concatenate([[0], np.cumsum(np.log(mean / counts[1:]))])
    terms = np.exp(logs - logs.max() + 1j * angle * (counts - mean))
    return int(counts[0]), terms / np.abs(terms).sum()
