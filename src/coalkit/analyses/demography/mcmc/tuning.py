"""The sizes of steps, which adapt at the start of each chain."""

import math

from coalkit.analyses.demography.mcmc.chain import Chain
from coalkit.analyses.demography.mcmc.random_draws import symmetric_step
from coalkit.arrays import Floats
from coalkit.phylogeny.vector_math import total
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.random_numbers import Stream, uniform

# The moves whose steps are tuned. Scaling has a second width, for when it is under the pruning likelihood.
TUNED = 10
SCALE, RIDGE, BUMP, FREE_SCALE = range(4)
SHAPE, CLOCK_SCALE, ONE_RATE, LOCUS_RATE, GROWTH, PRECISION = range(4, TUNED)
TUNING_ITERATIONS = 40
_AIMED_ACCEPTANCE = 0.4
_WIDEST = 8.0


@lean_kernel
def tuned_step(widths: Floats, move: int, rng: Stream) -> float:
    """One step in five is longer, for posteriors with a plateau, as when dates hardly bound a rate."""
    width = widths[move]
    return symmetric_step(rng) * (width if uniform(rng) < 0.8 else width ** uniform(rng))


@lean_kernel
def tune(chain: Chain, locus: int, move: int, accepted: bool, gain: float) -> None:
    """`gain` is 0 after the first `TUNING_ITERATIONS`, which are never kept."""
    if gain > 0:
        width = chain.widths[locus, move] * math.exp(gain * (accepted - _AIMED_ACCEPTANCE))
        chain.widths[locus, move] = min(max(width, _least_width(chain, locus, move)), _WIDEST)


@lean_kernel
def _least_width(chain: Chain, locus: int, move: int) -> float:
    """Every coalescence that crosses a skygrid's knot jolts the posterior, so a stretch of the genealogy is
    often accepted only if it is too short to matter. It is kept near the length that the substitutions allow.
    """
    if len(chain.curve.knots) == 1 or move not in (SCALE, FREE_SCALE):
        return 0.0
    starts, free = chain.layout.node_starts, move == FREE_SCALE
    counts = chain.mutations.counts[starts[locus] : starts[locus + 1]] if free else chain.mutations.counts
    return (1.25 if free else 0.5) / math.sqrt(total(counts, len(counts)) + len(counts))
