"""Moves of a constant or growing size, and of the clock rate, with the genealogies held still."""

import math

from coalkit.analyses.demography.mcmc.chain import Chain, count_loci, locus_of
from coalkit.analyses.demography.mcmc.density import set_clocks, waiting
from coalkit.analyses.demography.mcmc.moves.whole_tree import expected_substitutions
from coalkit.analyses.demography.mcmc.random_draws import accept, symmetric_step
from coalkit.analyses.demography.mcmc.tuning import GROWTH, tune, tuned_step
from coalkit.analyses.demography.model.curve import update_curve
from coalkit.analyses.demography.model.priors import log_density, log_density_of_log
from coalkit.arrays import Floats
from coalkit.phylogeny.vector_math import total
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.random_numbers import Stream, uniform

# Steps that cost the same at any size of tree are repeated until they are nearly a fresh draw.
CHEAP_STEPS = 5


@lean_kernel
def log_prior(chain: Chain) -> float:
    """The log prior of the history and the clock: a density of the growth rate and of the others' logs.

    Needs the curve up to date.
    """
    priors, values, log_sizes = chain.priors, chain.values, chain.curve.log_sizes
    rate = values.clock_rate[0]
    result = log_density_of_log(priors.size, values.sizes[0] * (rate if priors.size_is_theta else 1.0))
    if priors.clock_rate.low < priors.clock_rate.high:
        result += log_density_of_log(priors.clock_rate, rate)
    if priors.growth.low < priors.growth.high:
        unit = rate if priors.growth_is_scaled else 1.0
        result += log_density(priors.growth, values.growth[0] / unit) - math.log(unit)
    if len(log_sizes) > 1:
        precision, squares = values.precision[0], 0.0
        for cell in range(len(log_sizes) - 1):
            squares += (log_sizes[cell + 1] - log_sizes[cell]) ** 2
        result += log_density_of_log(priors.precision, precision)
        result += ((len(log_sizes) - 1) * math.log(precision) - precision * squares) / 2
    return result


@lean_kernel
def _coalescent_terms(chain: Chain) -> tuple[float, float]:
    """Over all loci, the log sizes at the coalescences, and the waiting."""
    update_curve(chain.curve)
    log_sizes = waited = 0.0
    for number in range(count_loci(chain)):
        locus = by_reference(locus_of(chain, number))
        log_sizes += set_clocks(locus)
        waited += waiting(locus)
    return log_sizes, waited


@lean_kernel
def move_size(chain: Chain, gain: float, rng: Stream) -> None:
    """For a curve of one piece. Needs the orders up to date, and leaves the clocks stale."""
    sizes, growth, prior = chain.values.sizes, chain.values.growth, log_prior(chain)
    events = (len(chain.clocks) - count_loci(chain)) // 2
    log_sizes, waited = _coalescent_terms(chain)
    oldest = 0.0
    for end in chain.layout.node_starts[1:]:
        oldest = max(oldest, chain.trees.time[end - 1])
    for _ in range(2 if chain.priors.growth.low < chain.priors.growth.high else 0):
        old_size, old_growth = sizes[0], growth[0]
        growth[0] += tuned_step(chain.widths[0], GROWTH, rng) / oldest
        new_log_sizes, new_waited = _coalescent_terms(chain)
        # The size usually follows the waiting, which amounts to integrating it out. A narrow prior forbids
        # that.
        factor = new_waited / waited if uniform(rng) < 0.9 else 1.0
        sizes[0] *= factor
        new_log_sizes, new_waited = new_log_sizes + events * math.log(factor), new_waited / factor
        new_prior = log_prior(chain)
        accepted = accept(new_prior - prior + log_sizes - new_log_sizes + waited - new_waited, rng)
        tune(chain, 0, GROWTH, accepted, gain)
        if accepted:
            prior, log_sizes, waited = new_prior, new_log_sizes, new_waited
        else:
            sizes[0], growth[0] = old_size, old_growth
    # Coalescences come at a rate of 1 / size.
    _move_poisson_rate(chain, sizes, -1, events, waited, rng)
    update_curve(chain.curve)


@lean_kernel
def move_clock_rate(chain: Chain, rng: Stream) -> None:
    expected = 0.0
    for number in range(count_loci(chain)):
        expected += expected_substitutions(by_reference(locus_of(chain, number)))
    substitutions = total(chain.mutations.counts, len(chain.clocks))
    _move_poisson_rate(chain, chain.values.clock_rate, 1, substitutions, expected, rng)


@lean_kernel
def _move_poisson_rate(
    chain: Chain, parameter: Floats, power: int, events: float, expected: float, rng: Stream
) -> None:
    """Step a parameter that only sets the `expected` number of events, which varies as its `power`."""
    prior = log_prior(chain)
    for _ in range(CHEAP_STEPS):
        old, step = parameter[0], symmetric_step(rng) / math.sqrt(events + 1)
        parameter[0] *= math.exp(power * step)
        new_prior, new_expected = log_prior(chain), expected * math.exp(step)
        if accept(new_prior - prior + events * step + expected - new_expected, rng):
            prior, expected = new_prior, new_expected
        else:
            parameter[0] = old
