"""The substitutions at one site along one branch, given that there is at least one."""

import math
from typing import NamedTuple

from coalkit.analyses.demography.mcmc.random_draws import accept
from coalkit.arrays import Floats
from coalkit.phylogeny.substitution import PerBase, transversion_rate
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.random_numbers import Stream, uniform

# The rows of a table with a column for each base. Tuples would be simpler, but indexing one costs a jump.
# They hold the frequency of what a transition or a transversion could lead to, and the base's own; its rate
# of leaving, in all and by a transition; and the likelihood of the data below the branch if it ends in that
# base.
BASE_ROWS = 6
TRANSITION, TRANSVERSION, FREQUENCY, LEAVING, _TO_PARTNER, BELOW = range(BASE_ROWS)


class Path(NamedTuple):
    end: int
    transitions: float
    transversions: float
    partner_gain: float
    others_gain: float
    """How far the two kinds of target, averaged along the branch, exceed those of the first base."""


@lean_kernel
def set_bases(bases: Floats, pi: PerBase, kappa: float) -> None:
    rate, frequency = transversion_rate(pi, kappa), bases[FREQUENCY]
    frequency[0], frequency[1], frequency[2], frequency[3] = pi
    for base in range(4):
        bases[TRANSITION, base] = frequency[base ^ 1]
        bases[TRANSVERSION, base] = frequency[base ^ 2] + frequency[base ^ 3]
        bases[_TO_PARTNER, base] = rate * kappa * frequency[base ^ 1]
        bases[LEAVING, base] = bases[_TO_PARTNER, base] + rate * bases[TRANSVERSION, base]


@lean_kernel
def draw_path(bases: Floats, length: float, start: int, rng: Stream) -> Path:
    """A history in proportion to its chance times `BELOW` at its end.

    This is rejection sampling. The first substitution is drawn along with whether it is the only one,
    each case weighted by a bound on its worth, so that on a short branch few histories are rejected.
    """
    leaving, below, frequency = bases[LEAVING], bases[BELOW], bases[FREQUENCY]
    across = (leaving[start] - bases[_TO_PARTNER, start]) / bases[TRANSVERSION, start]
    best = max(below[0], below[1], below[2], below[3])
    another = min(1.0, length * max(leaving[0], leaving[1], leaving[2], leaving[3]))
    # Running totals of the weights of a lone substitution to each base, and then of several.
    to_partner = bases[_TO_PARTNER, start] * below[start ^ 1]
    to_second = to_partner + across * frequency[start ^ 2] * below[start ^ 2]
    lone = to_second + across * frequency[start ^ 3] * below[start ^ 3]
    weight = lone + leaving[start] * another * best
    while True:
        # This share of the branch is left after the first substitution.
        left, choice = uniform(rng), weight * uniform(rng)
        waited = length * leaving[start] * (1 - left)
        if choice < lone:
            end = start ^ (1 + (choice >= to_partner) + (choice >= to_second))
            if accept(-waited - length * leaving[end] * left, rng):
                transitions = 1.0 if choice < to_partner else 0.0
                partner = left * (bases[TRANSITION, end] - bases[TRANSITION, start])
                others = left * (bases[TRANSVERSION, end] - bases[TRANSVERSION, start])
                return Path(end, transitions, 1 - transitions, partner, others)
        elif accept(-waited, rng):
            path = _follow(bases, length, start, left, another, rng)
            if path.transitions + path.transversions > 1 and uniform(rng) * best < below[path.end]:
                return path


@lean_kernel
def _follow(bases: Floats, length: float, base: int, left: float, reach: float, rng: Stream) -> Path:
    """Run the process on from a first substitution. `reach` has been paid already for a second one."""
    transitions = transversions = partner = others = 0.0
    while left > 0:
        to_partner, before = bases[_TO_PARTNER, base], base
        choice = uniform(rng) * bases[LEAVING, base] - to_partner
        second = (bases[LEAVING, base] - to_partner) * bases[FREQUENCY, base ^ 2]
        base ^= 1 + (choice >= 0) + (choice * bases[TRANSVERSION, base] >= second)
        transitions, transversions = transitions + (choice < 0), transversions + (choice >= 0)
        partner += left * (bases[TRANSITION, base] - bases[TRANSITION, before])
        others += left * (bases[TRANSVERSION, base] - bases[TRANSVERSION, before])
        # The chance of another substitution is less than its expected number.
        draw, rate = reach * uniform(rng), length * bases[LEAVING, base]
        left = left + math.log1p(-draw) / rate if draw < rate * left else 0.0
        reach = 1.0
    return Path(base, transitions, transversions, partner, others)
