"""Moves of kappa and of relative rates, given the histories of substitutions."""

import math

from coalkit.analyses.demography.mcmc.chain import Chain, count_loci, locus_of, subsets_of
from coalkit.analyses.demography.mcmc.moves.history import CHEAP_STEPS
from coalkit.analyses.demography.mcmc.moves.whole_tree import (
    expected_substitutions,
    restore,
    save,
    score,
    set_lengths,
    stretch,
)
from coalkit.analyses.demography.mcmc.paths import TRANSITION, TRANSVERSION
from coalkit.analyses.demography.mcmc.random_draws import accept, symmetric_step
from coalkit.analyses.demography.mcmc.tuning import LOCUS_RATE, tune, tuned_step
from coalkit.analyses.demography.model.priors import Density, log_density_of_log, log_rates_density, log_sums
from coalkit.arrays import Floats
from coalkit.phylogeny.substitution import PerBase, row_of, transversion_rate
from coalkit.phylogeny.vector_math import total
from coalkit.runtime.compilation.jit import lean_kernel
from coalkit.runtime.compilation.references import by_reference
from coalkit.runtime.random_numbers import Stream, below


@lean_kernel
def _exchange(
    rates: Floats, weights: Floats, pair: tuple[int, int], step: float, sums: tuple[float, float]
) -> tuple[float, float, float, tuple[float, float]]:
    """Step the log ratio of two rates, and keep their weighted sum. That needs no Jacobian.

    Returns the two factors, the change in the log prior, and the new `log_sums`.
    """
    shares = weights[pair[0]] * rates[pair[0]], weights[pair[1]] * rates[pair[1]]
    second = (shares[0] + shares[1]) / (shares[0] * math.exp(step) + shares[1])
    first = second * math.exp(step)
    logs, squares = sums
    for rate, factor in ((rates[pair[0]], first), (rates[pair[1]], second)):
        logs += math.log(factor)
        squares += math.log(rate * factor) ** 2 - math.log(rate) ** 2
    change = log_rates_density(len(rates), (logs, squares)) - log_rates_density(len(rates), sums)
    return first, second, change, (logs, squares)


@lean_kernel
def _draw_kappa(
    kappa: float, pi: PerBase, counts: Floats, targets: tuple[float, float], prior: Density, rng: Stream
) -> float:
    width = math.sqrt(1 / (counts[TRANSITION] + 1) + 1 / (counts[TRANSVERSION] + 1))
    new, density = kappa, -math.inf
    for _ in range(2 * CHEAP_STEPS + 1):
        rate = transversion_rate(pi, new)
        proposed = counts[TRANSITION] * math.log(new * rate) + counts[TRANSVERSION] * math.log(rate)
        expected = rate * (new * targets[TRANSITION] + targets[TRANSVERSION])
        proposed += log_density_of_log(prior, new) - expected
        if accept(proposed - density, rng):
            kappa, density = new, proposed
        new = kappa * math.exp(width * symmetric_step(rng))
    return kappa


@lean_kernel
def move_substitution(chain: Chain, number: int, moving: bool, rng: Stream) -> None:
    """Move the kappa and the rate of each subset of one locus, if `moving`; then set the locus's exposure."""
    locus, layout = by_reference(locus_of(chain, number)), chain.layout
    subsets = subsets_of(chain, number)
    kappas, rates = chain.values.kappas[subsets], chain.values.subset_rates[subsets]
    targets, totals, exposure = locus.mutations.targets, locus.mutations.totals, locus.mutations.exposure
    set_lengths(locus)
    for subset in range(len(kappas)):
        pi = row_of(layout.frequencies[subsets], subset)
        partner = others = 0.0
        for node in range(len(exposure)):
            partner += locus.scratch[node] * targets[node, subset, TRANSITION]
            others += locus.scratch[node] * targets[node, subset, TRANSVERSION]
        if moving:
            reach = locus.rate * rates[subset] * partner, locus.rate * rates[subset] * others
            kappas[subset] = _draw_kappa(kappas[subset], pi, totals[subset], reach, chain.priors.kappa, rng)
        # From here on, the first entries hold the subset's exposure at rate 1.
        scale = transversion_rate(pi, kappas[subset])
        for node in range(len(exposure)):
            both = kappas[subset] * targets[node, subset, TRANSITION] + targets[node, subset, TRANSVERSION]
            targets[node, subset, 0] = scale * both
        chain.tallies[0, subset] = totals[subset, TRANSITION] + totals[subset, TRANSVERSION]
        chain.tallies[1, subset] = locus.rate * scale * (kappas[subset] * partner + others)
    if moving and len(rates) > 1:
        _trade_rates(rates, layout.subset_sizes[subsets], chain.tallies, rng)
    for node in range(len(exposure)):
        exposure[node] = 0.0
        for subset in range(len(rates)):
            exposure[node] += rates[subset] * targets[node, subset, 0]


@lean_kernel
def _partner(weights: Floats, one: int, rng: Stream) -> int:
    """Another rate to trade with. If one locus is the reference, all the others move against it."""
    other = (one + 1 + below(rng, len(weights) - 1)) % len(weights)
    while weights[one] + weights[other] == 0:
        other = (other + 1) % len(weights)
    return other


@lean_kernel
def _trade_rates(rates: Floats, weights: Floats, tallies: Floats, rng: Stream) -> None:
    """`tallies` holds the substitutions under each rate, and the number expected if that rate were 1."""
    sums, counts, expected = log_sums(rates), tallies[0], tallies[1]
    for _ in range(CHEAP_STEPS):
        for one in range(len(rates)):
            other = _partner(weights, one, rng)
            step = math.sqrt(1 / (counts[one] + 1) + 1 / (counts[other] + 1)) * symmetric_step(rng)
            first, second, change, new_sums = _exchange(rates, weights, (one, other), step, sums)
            change += counts[one] * math.log(first) + expected[one] * rates[one] * (1 - first)
            change += counts[other] * math.log(second) + expected[other] * rates[other] * (1 - second)
            if accept(change, rng):
                rates[one], rates[other], sums = rates[one] * first, rates[other] * second, new_sums


@lean_kernel
def move_locus_rates(chain: Chain, rng: Stream) -> None:
    """Trade the loci's rates, with the genealogies held still."""
    rates = chain.values.locus_rates
    for number in range(len(rates)):
        locus = by_reference(locus_of(chain, number))
        chain.tallies[0, number] = total(locus.mutations.counts, len(locus.scratch))
        chain.tallies[1, number] = expected_substitutions(locus) / rates[number]
    _trade_rates(rates, chain.layout.rate_weights, chain.tallies, rng)


@lean_kernel
def stretch_loci(chain: Chain, gain: float, rng: Stream) -> None:
    """Trade each locus's rate against another's, and stretch both genealogies to keep their substitutions.

    Expects `update_scores`, and keeps the scores true.
    """
    rates, weights, loci = chain.values.locus_rates, chain.layout.rate_weights, count_loci(chain)
    sums = log_sums(rates)
    for one in range(loci):
        other = _partner(weights, one, rng)
        step = tuned_step(chain.widths[one], LOCUS_RATE, rng)
        first, second, change, new_sums = _exchange(rates, weights, (one, other), step, sums)
        before = rates[one], rates[other]
        for number, factor in ((one, first), (other, second)):
            rates[number] *= factor
            locus = by_reference(locus_of(chain, number))
            save(locus)
            change += stretch(locus, 1 / factor) - chain.scores[0, number]
            chain.scores[1, number] = score(locus)
            change += chain.scores[1, number]
        accepted = accept(change, rng)
        tune(chain, one, LOCUS_RATE, accepted, gain)
        if accepted:
            sums = new_sums
            chain.scores[0, one], chain.scores[0, other] = chain.scores[1, one], chain.scores[1, other]
        else:
            rates[one], rates[other] = before
            for number in (one, other):
                restore(by_reference(locus_of(chain, number)))
