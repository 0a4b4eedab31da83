"""Moves that change the size history together with every genealogy, along the ridges of the posterior."""

import math

from coalkit.analyses.demography.mcmc.chain import Chain, count_loci, locus_of
from coalkit.analyses.demography.mcmc.moves.history import log_prior
from coalkit.analyses.demography.mcmc.moves.skygrid import find_residuals, follow_genealogies
from coalkit.analyses.demography.mcmc.moves.whole_tree import carry, restore, save, score, stretch
from coalkit.analyses.demography.mcmc.random_draws import accept
from coalkit.analyses.demography.mcmc.tuning import BUMP, CLOCK_SCALE, ONE_RATE, RIDGE, tune, tuned_step
from coalkit.analyses.demography.model.curve import log_size_at, update_curve
from coalkit.analyses.demography.model.priors import log_rates_density, log_sums
from coalkit.phylogeny.genealogy import count_tips
from coalkit.phylogeny.vector_math import copy, total
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.random_numbers import Stream, below, uniform


@lean_kernel
def update_scores(chain: Chain) -> None:
    """Score every locus as it stands. Also brings the orders and the clocks up to date."""
    for number in range(count_loci(chain)):
        chain.scores[0, number] = score(by_reference(locus_of(chain, number)))


@lean_kernel
def move_jointly(chain: Chain, move: int, gain: float, rng: Stream) -> None:
    """Try one move given the substitutions. Expects `update_scores`, and keeps the scores true."""
    change, chosen = -log_prior(chain) - total(chain.scores[0], count_loci(chain)), 0
    save_all(chain)
    if move == ONE_RATE:
        chosen = below(rng, count_loci(chain))
        change += _change_one_rate(chain, chosen, tuned_step(chain.widths[chosen], move, rng))
    else:
        change += propose(chain, move, tuned_step(chain.widths[0], move, rng), rng)
    change += log_prior(chain)
    for number in range(count_loci(chain) if change > -math.inf else 0):
        chain.scores[1, number] = score(by_reference(locus_of(chain, number)))
        change += chain.scores[1, number]
    accepted = accept(change, rng)
    tune(chain, chosen, move, accepted, gain)
    if accepted:
        copy(chain.scores[0], chain.scores[1])
    else:
        restore_all(chain)


@lean_kernel
def save_all(chain: Chain) -> None:
    copy(chain.saved_parameters, chain.parameters)
    for number in range(count_loci(chain)):
        save(by_reference(locus_of(chain, number)))


@lean_kernel
def restore_all(chain: Chain) -> None:
    copy(chain.parameters, chain.saved_parameters)
    update_curve(chain.curve)
    for number in range(count_loci(chain)):
        restore(by_reference(locus_of(chain, number)))


@lean_kernel
def propose(chain: Chain, move: int, step: float, rng: Stream) -> float:
    """Make the change, and return its log Jacobian. Needs `save_all`, with orders and clocks up to date."""
    if move == RIDGE:
        return _follow_ridge(chain, step)
    if move == BUMP:
        return _bump(chain, step, rng)
    if move == CLOCK_SCALE:
        # Branches then keep about their substitutions.
        chain.values.clock_rate[0] *= math.exp(-step)
    return _scale(chain, math.exp(step))


@lean_kernel
def _before_stretching(chain: Chain) -> float:
    """With `_after_stretching`, makes the sizes follow the genealogies. Each returns a log Jacobian."""
    return find_residuals(chain) if len(chain.curve.knots) > 1 else 0.0


@lean_kernel
def _after_stretching(chain: Chain, factor: float) -> float:
    if len(chain.curve.knots) > 1:
        return follow_genealogies(chain)
    chain.values.sizes[0] *= factor
    chain.values.growth[0] /= factor
    update_curve(chain.curve)
    return -math.log(factor) if chain.priors.growth.low < chain.priors.growth.high else 0.0


@lean_kernel
def _scale(chain: Chain, factor: float) -> float:
    jacobian = _before_stretching(chain)
    for number in range(count_loci(chain)):
        jacobian += stretch(by_reference(locus_of(chain, number)), factor)
    return jacobian + _after_stretching(chain, factor)


@lean_kernel
def _change_one_rate(chain: Chain, chosen: int, step: float) -> float:
    """Step one locus's rate against the others, with every genealogy stretched to keep its substitutions.

    Returns the log Jacobian plus the change in the rates' log prior.
    """
    rates, loci, ratio = chain.values.locus_rates, count_loci(chain), math.exp(step)
    # The present mean is summed, not taken as 1: each move would multiply the rounding error of the last.
    mean, log_factors = chain.layout.rate_weights[chosen] * rates[chosen] * (ratio - 1), 0.0
    for number in range(loci):
        mean += chain.layout.rate_weights[number] * rates[number]
    change = _before_stretching(chain) - log_rates_density(loci, log_sums(rates))
    for number in range(loci):
        factor = mean / ratio if number == chosen else mean
        rates[number] /= factor
        change += stretch(by_reference(locus_of(chain, number)), factor)
        log_factors += math.log(factor)
    change += log_rates_density(loci, log_sums(rates))
    return change + _after_stretching(chain, math.exp(log_factors / loci))


@lean_kernel
def _log_sizes(chain: Chain) -> float:
    """The sum of the log sizes at all the coalescences."""
    log_sizes = 0.0
    for number in range(count_loci(chain)):
        tree = by_reference(locus_of(chain, number)).tree
        for node in range(count_tips(tree), len(tree.time)):
            log_sizes += log_size_at(chain.curve, tree.time[node])
    return log_sizes


@lean_kernel
def _carry(chain: Chain) -> float:
    """Make the genealogies follow the parameters, and return `_log_sizes`. Its change is the log Jacobian."""
    update_curve(chain.curve)
    for number in range(count_loci(chain)):
        carry(by_reference(locus_of(chain, number)))
    return _log_sizes(chain)


@lean_kernel
def _length(chain: Chain) -> float:
    """The total length of undated genealogies, times their rates: the nodes' times, with the root's twice."""
    length = 0.0
    for number in range(count_loci(chain)):
        locus = by_reference(locus_of(chain, number))
        length += locus.rate * (total(locus.tree.time, len(locus.tree.time)) + locus.tree.time[-1])
    return length


@lean_kernel
def _follow_ridge(chain: Chain, step: float) -> float:
    """Change the genealogies' shape, growth times size, and hold their length if they are undated.

    The step is in asinh(shape), which passes through zero and is a logarithm far from it.
    """
    values, length = chain.values, _length(chain)
    shape = values.growth[0] * values.sizes[0]
    new_shape = math.sinh(math.asinh(shape) + step)
    jacobian = 0.5 * math.log((1 + new_shape**2) / (1 + shape**2)) - _log_sizes(chain)
    values.growth[0] = new_shape / values.sizes[0]
    jacobian += _carry(chain)
    return jacobian if chain.layout.dated.any() else jacobian + _scale(chain, length / _length(chain))


@lean_kernel
def _bump(chain: Chain, step: float, rng: Stream) -> float:
    """Raise or lower a stretch of the skygrid, by most at its middle."""
    sizes, before = chain.values.sizes, _log_sizes(chain)
    middle, reach = len(sizes) * uniform(rng) - 0.5, len(sizes) ** uniform(rng)
    for cell in range(len(sizes)):
        sizes[cell] *= math.exp(step * max(1 - abs(cell - middle) / reach, 0.0))
    return _carry(chain) - before
