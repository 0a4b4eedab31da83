"""All that the kernels hold of one chain. The arrays of its loci lie end to end."""

import math
from typing import NamedTuple

from coalkit.analyses.demography.curve import Curve
from coalkit.analyses.demography.density import Coalescent
from coalkit.analyses.demography.mutations import Mutations
from coalkit.analyses.demography.priors import Density
from coalkit.analyses.demography.random_draws import symmetric_step
from coalkit.arrays import Booleans, Floats, Integers
from coalkit.phylogeny.genealogy import Genealogy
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


class Values(NamedTuple):
    """The parameters, as parts of one array. Those that a model lacks are held at 0 or 1."""

    shapes: Floats
    sizes: Floats
    growth: Floats
    precision: Floats
    clock_rate: Floats
    locus_rates: Floats
    subset_rates: Floats
    kappas: Floats


class Priors(NamedTuple):
    size: Density
    """Of the size at the present."""
    growth: Density
    precision: Density
    clock_rate: Density
    kappa: Density
    shape: Density
    size_is_theta: bool
    """Whether the first prior is of the size times the clock rate."""
    growth_is_scaled: bool
    """Whether the second is of the growth rate over the clock rate."""


class Schedule(NamedTuple):
    """How often an iteration makes each move. Those from `shuffles` to `one_rate` are in every round."""

    substitution: int = 0
    rounds: int = 1
    shuffles: int = 0
    times: int = 0
    tips: int = 0
    size: int = 0
    skygrid: int = 0
    scale: int = 0
    ridge: int = 0
    bumps: int = 0
    clock_rate: int = 0
    clock_scale: int = 0
    locus_rates: int = 0
    locus_stretches: int = 0
    one_rate: int = 0
    shape: int = 0
    free_scale: int = 0
    root: int = 0
    interchanges: float = 0.0
    """The chance of a sweep."""
    regrafts: float = 0.0
    """For each tip."""


class Layout(NamedTuple):
    """What is fixed about each locus. The arrays of starts end in the total."""

    node_starts: Integers
    subset_starts: Integers
    inheritance: Floats
    dated: Booleans
    rate_weights: Floats
    """The loci's rates, weighted by these, sum to 1."""
    tip_ranges: Floats
    """Nodes x 2: the least and greatest age of a tip."""
    frequencies: Floats
    """Subsets x bases."""
    subset_sizes: Floats


class Saved(NamedTuple):
    """What a rejected move puts back."""

    parameters: Floats
    time: Floats
    clocks: Floats
    order: Integers


class Chain(NamedTuple):
    layout: Layout
    priors: Priors
    schedule: Schedule
    parameters: Floats
    values: Values
    curve: Curve
    trees: Genealogy
    clocks: Floats
    order: Integers
    mutations: Mutations
    widths: Floats
    """Loci x tuned moves. Moves of all the loci use the first row."""
    streams: Stream
    """One row for each locus, and a last for moves of them all."""
    saved: Saved
    scratch: Floats
    """A value for each node."""
    cells: Floats
    """Working space for the skygrid."""
    tallies: Floats
    """Working space: two values for each locus or subset."""
    scores: Floats
    """2 x loci: the log of the coalescent density times the history's likelihood; and a proposal's."""


class Locus(NamedTuple):
    """A view of one locus, for the moves that are made given its history of substitutions."""

    tree: Genealogy
    coalescent: Coalescent
    mutations: Mutations
    rate: float
    """Substitutions per site and unit of time."""
    scratch: Floats
    saved: Saved


@lean_kernel
def count_loci(chain: Chain) -> int:
    return len(chain.layout.inheritance)


@lean_kernel
def locus_of(chain: Chain, number: int) -> Locus:
    layout, trees, mutations, saved = chain.layout, chain.trees, chain.mutations, chain.saved
    nodes = slice(layout.node_starts[number], layout.node_starts[number + 1])
    subsets = slice(layout.subset_starts[number], layout.subset_starts[number + 1])
    curve = chain.curve
    return Locus(
        Genealogy(trees.parent[nodes], trees.children[nodes], trees.time[nodes]),
        Coalescent(
            Curve(curve.knots, curve.sizes, curve.growth, curve.log_sizes, curve.clocks),
            layout.inheritance[number],
            layout.dated[number],
            chain.clocks[nodes],
            chain.order[nodes],
        ),
        Mutations(
            mutations.counts[nodes],
            mutations.exposure[nodes],
            mutations.totals[subsets],
            mutations.targets[nodes],
        ),
        chain.values.clock_rate[0] * chain.values.locus_rates[number],
        chain.scratch[nodes],
        Saved(saved.parameters, saved.time[nodes], saved.clocks[nodes], saved.order[nodes]),
    )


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
