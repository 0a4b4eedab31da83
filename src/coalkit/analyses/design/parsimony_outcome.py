"""The chance that the true tree of a quartet gets the most supporting sites."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from coalkit.arrays import Floats

MAX_SITES = 10**10

# Terms below exp(-_NEGLIGIBLE) of the largest are left out of every sum.
_NEGLIGIBLE = 40.0
_STANDARD_DEVIATIONS = math.sqrt(2 * _NEGLIGIBLE)
_SMALL_COUNT_MARGIN = 30
_TERMS_AT_ONCE = 20_000
# After this many steps, the search for a number of sites bisects their logarithm.
_MOST_SECANTS = 12

Support = tuple[float, float, float]
Complexes = NDArray[np.complex128]


class ParsimonyOutcome(NamedTuple):
    correct: float
    tie: float
    wrong: float
    correct_tiebreak: float
    """`correct`, plus the ties that a fair draw settles for the true tree."""
    poisson_correct: float
    """`correct` if the three counts were independent Poisson variables."""


class _Poisson(NamedTuple):
    """A Poisson distribution, from its first likely count on."""

    mean: float
    first: int
    chance: Floats

    def turned(self, angles: Floats) -> Complexes:
        """P(count) exp(i angle (count - mean)), shaped (angles, counts)."""
        excess = self.first - self.mean + np.arange(len(self.chance))
        turns: Complexes = np.exp(1j * np.outer(angles, excess))
        return turns * self.chance


def outcome(support: Support, sites: int) -> ParsimonyOutcome:
    """Compare the multinomial counts of sites for the three trees, to about 1e-12, in O(sqrt(sites)).

    Multinomial counts are independent Poisson counts given that their total is `sites`. Fourier
    inversion picks out that total, and at each angle independence leaves a single sum. The
    uninformative sites make the integrand a narrow bell, so a few dozen angles cover it.
    """
    rest = sites * (1 - sum(support))
    # The trapezoid rule confuses totals that are `period` apart, and no other.
    period = 2 * math.ceil(_reach(sites) / 2) + 1
    widest = math.acos(max(1 - _NEGLIGIBLE / rest, -1))
    angles = np.arange(int(widest * period / (2 * math.pi) - 1e-9) + 1, dtype=float) * (2 * math.pi / period)
    weights = 2 * np.exp(rest * (-2 * np.sin(angles / 2) ** 2 + 1j * (np.sin(angles) - angles)))
    weights[0] = 1

    counts = [_likely_counts(sites * share) for share in support]
    step = _TERMS_AT_ONCE // max(len(one.chance) for one in counts) + 1
    terms = np.concatenate(
        [_independent_outcome(counts, angles[begin : begin + step]) for begin in range(0, len(angles), step)]
    )
    total, correct, two_way, three_way = (weights @ terms).real
    tie = (two_way + three_way) / total
    chances = (
        correct / total,
        tie,
        1 - correct / total - tie,
        (correct + two_way / 2 + three_way / 3) / total,
        terms[0, 1].real,
    )
    return ParsimonyOutcome(*np.clip(chances, 0, 1).tolist())


def sites_needed(support: Support, target: float) -> int | None:
    """The fewest sites at which `correct` reaches `target`; None if `MAX_SITES` are too few.

    The true tree must have the most support.
    """
    too_few, enough, tried = 0, MAX_SITES + 1, [(0.0, -math.inf)]
    # The chance's normal score is nearly linear in the root of the sites, with about this slope.
    alternative = max(support[1:])
    slope = (support[0] - alternative) / math.sqrt(support[0] + alternative)
    guess = (max(ndtri(target), 0.5) / slope) ** 2
    while enough - too_few > 1:
        sites = int(np.clip(np.ceil(guess), too_few + 1, enough - 1))
        correct = outcome(support, sites).correct
        too_few, enough = (sites, enough) if correct < target else (too_few, sites)
        tried.append((math.sqrt(sites), float(ndtri(correct))))
        (last_root, last_score), (root, score) = tried[-2:]
        if 0 < (measured := (score - last_score) / (root - last_root)) < math.inf:
            slope = measured
        guess = max(root + (ndtri(target) - score) / slope, 0) ** 2
        if len(tried) > _MOST_SECANTS or not math.isfinite(score):
            guess = math.sqrt(too_few * enough)
    return enough if enough <= MAX_SITES else None


def _reach(mean: float) -> float:
    return _STANDARD_DEVIATIONS * math.sqrt(mean) + _SMALL_COUNT_MARGIN


def _independent_outcome(counts: list[_Poisson], angles: Floats) -> Complexes:
    """E exp(i angle (total - its mean)) over all counts, wins, and 2- and 3-way ties, shaped (angles, 4)."""
    own = counts[0].turned(angles)
    total, below, equal = own.sum(axis=1), [], []
    for alternative in counts[1:]:
        cumulative = np.zeros((len(angles), len(alternative.chance) + 1), dtype=np.complex128)
        np.cumsum(alternative.turned(angles), axis=1, out=cumulative[:, 1:])
        places = counts[0].first - alternative.first + np.arange(own.shape[1] + 1)
        fewer = cumulative.take(places, axis=1, mode="clip")
        below.append(fewer[:, :-1])
        equal.append(np.diff(fewer))
        total *= cumulative[:, -1]
    events = below[0] * below[1], below[0] * equal[1] + equal[0] * below[1], equal[0] * equal[1]
    return np.column_stack([total, *((own * event).sum(axis=1) for event in events)])


def _likely_counts(mean: float) -> _Poisson:
    if mean == 0:
        return _Poisson(0.0, 0, np.ones(1))
    counts = np.arange(max(0, int(mean - _reach(mean))), int(mean + _reach(mean)))
    # Summing the ratios of neighbours avoids the cancellation in log(mean^count / count!).
    logs = np.concatenate([[0], np.cumsum(np.log(mean / counts[1:]))])
    chance = np.exp(logs - logs.max())
    return _Poisson(mean, int(counts[0]), chance / chance.sum())
