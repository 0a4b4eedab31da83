"""Moves under the pruning likelihood of what a history's hidden substitutions would hold back."""

import math

from coalkit.analyses.demography.mcmc.chain import Chain, LocusView, count_loci, locus_of
from coalkit.analyses.demography.mcmc.density import log_coalescent, log_density_change, move_node
from coalkit.analyses.demography.mcmc.moves.history import log_prior
from coalkit.analyses.demography.mcmc.moves.joint import propose, restore_all, save_all
from coalkit.analyses.demography.mcmc.moves.whole_tree import restore, save, set_lengths, stretch
from coalkit.analyses.demography.mcmc.random_draws import accept, symmetric_step
from coalkit.analyses.demography.mcmc.tuning import FREE_SCALE, SCALE, SHAPE, tune, tuned_step
from coalkit.analyses.demography.model.priors import log_density_of_log
from coalkit.phylogeny.genealogy import floor_of, root_edge_length
from coalkit.phylogeny.pruning import Partials, log_likelihood_across, prune, update_node
from coalkit.phylogeny.substitution import set_rates
from coalkit.phylogeny.vector_math import total
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.random_numbers import Stream


@lean_kernel
def prune_afresh(chain: Chain, number: int, partials: Partials) -> float:
    locus, values = by_reference(locus_of(chain, number)), chain.values
    for subset in range(len(partials.kappas)):
        mean = locus.rate * values.subset_rates[chain.layout.subset_starts[number] + subset]
        set_rates(partials.rates[subset], chain.layout.rate_table, values.shapes[number], mean)
    return prune(partials, locus.tree)


@lean_kernel
def _log_priors(chain: Chain, number: int) -> float:
    """Every term of the log posterior that these moves change, but the likelihood."""
    shape = log_density_of_log(chain.priors.shape, chain.values.shapes[number])
    return shape + log_prior(chain) + log_coalescent(by_reference(locus_of(chain, number)))


@lean_kernel
def move_all_branches(
    chain: Chain, number: int, partials: Partials, gain: float, log_likelihood: float, rng: Stream
) -> float:
    """The moves that change every vector. Leaves those up to date, and returns the log-likelihood.

    The size history changes too, unless other loci share it: they may be moving at the same time.
    """
    locus, shapes, widths = by_reference(locus_of(chain, number)), chain.values.shapes, chain.widths[number]
    schedule, alone, stale = chain.schedule, count_loci(chain) == 1, False
    for move, tries in ((SHAPE, schedule.shape), (FREE_SCALE, schedule.free_scale)):
        for _ in range(tries):
            step, shape, change = tuned_step(widths, move, rng), shapes[number], -_log_priors(chain, number)
            save_all(chain) if alone else save(locus)
            if move == SHAPE:
                shapes[number] *= math.exp(step)
            else:
                change += propose(chain, SCALE, step, rng) if alone else stretch(locus, math.exp(step))
            change += _log_priors(chain, number) if set_lengths(locus) else -math.inf
            accepted = False
            if change > -math.inf:
                proposed = prune_afresh(chain, number, partials)
                accepted = accept(change + proposed - log_likelihood, rng)
                log_likelihood, stale = proposed if accepted else log_likelihood, not accepted
            tune(chain, number, move, accepted, gain)
            if not accepted:
                shapes[number] = shape
                restore_all(chain) if alone else restore(locus)
    return prune_afresh(chain, number, partials) if stale else log_likelihood


@lean_kernel
def move_root(partials: Partials, locus: LocusView, log_likelihood: float, rng: Stream) -> float:
    """The step is in the square root of the edge's expected count, whose standard deviation is near 1/2."""
    tree = locus.tree
    root, left, right = len(tree.parent) - 1, tree.children[-1, 0], tree.children[-1, 1]
    length, sites = root_edge_length(tree), 1 + total(partials.weights, len(partials.weights))
    factor = 1 + 0.6 * symmetric_step(rng) / math.sqrt(sites * locus.rate * length)
    time = tree.time[root] + length * (factor**2 - 1) / 2
    if factor > 0 and time > floor_of(tree, root):
        proposed = log_likelihood_across(partials, left, right, length * factor**2)
        change = math.log(factor) + log_density_change(locus, root, time)
        if accept(change + proposed - log_likelihood, rng):
            move_node(locus, root, time)
            update_node(partials, tree, root)
            return proposed
    return log_likelihood
