"""The two lengths from a pair of populations up to their common ancestor, by maximum likelihood."""

import math
from dataclasses import dataclass

import numpy as np

from coalkit.arrays import Booleans, Floats
from coalkit.coalescent.exact.compact import MOST_TERMS, compact_histories, predict_compact_cost
from coalkit.coalescent.gene_graphs import Loci
from coalkit.coalescent.histories import Histories, Likelihood, evaluate
from coalkit.coalescent.sampling.engine import Tuning
from coalkit.evidence.gene_trees.fit.budget import ROUGH_DRAWS
from coalkit.evidence.gene_trees.fit.fitting import Fitter
from coalkit.evidence.gene_trees.fit.identifiability import endless_branches
from coalkit.evidence.gene_trees.fit.optimiser import FreeLengths, maximise, positive_definite
from coalkit.evidence.interface import FitOptions, Precision
from coalkit.models.constraints import LONGEST, SHORTEST, Constraints
from coalkit.models.population_graph import build_tree
from coalkit.runtime.parallel import Workers
from coalkit.statistics.tolerances import FINE_TOLERANCE

PAIR_TREE = build_tree({2: (0, 1)}, {0: 0.1, 1: 0.1}, 2)
"""Every fit starts from lengths that are typical of populations."""

EXACT_STEPS_PER_COALESCENCE = 2.5e4
"""Up to here an exact table costs about as much as sampling."""
MOST_HISTORIES = 1e7
"""This bounds the memory of an exact table."""
TUNING = Tuning(pilot_draws=16, rounds=2, tolerance=0.04)
"""With hundreds of lineages, a slightly wrong tilt makes the weights very uneven."""
PILOT_LOCI = 12
"""With a third of the draws, they find the lengths to within the reach of one round."""
PILOT_LONGEST = 3.0
"""A few loci often set no upper limit where all do, and draws for an endless branch would have no variety."""
PLACEHOLDER_INFORMATION = 0.5
"""That of half a locus with lineages that have not coalesced, which is what a placeholder assumes."""


@dataclass(frozen=True, eq=False)
class PairFit:
    length: Floats
    information: Floats
    """Fisher information of the two lengths, shaped (2, 2)."""
    influence: Floats
    """How far one more copy of a tree would move the lengths, by one Newton step, shaped (input trees, 2)."""
    unbounded: Booleans
    """The lengths on which the data set no upper limit. They hold placeholders."""
    only_the_sum: bool
    sampling_error: float | None
    """The Monte Carlo error of the sum over its standard error; None for an exact fit."""


def fit_pair(loci: Loci, exact_steps: float, seed: int) -> PairFit | None:
    """None unless the loci bear on both lengths. Tables that take no more than `exact_steps` are exact."""
    if not len(loci) or not loci.depends_on(PAIR_TREE)[:2].all():
        return None
    exact = _exact_histories(loci, exact_steps)
    if exact is None:
        length, histories = _fit_by_sampling(loci, seed)
    else:
        length, histories = _fit_exactly(loci, exact), exact
    unbounded = np.isin(np.arange(2), list(endless_branches(histories, loci.count, length)))
    likelihood = evaluate(histories, loci.count, length, Workers(), with_information=True)[0]
    score, information = likelihood.score[:, :2], _information(loci, likelihood, length)
    only_the_sum = bool((loci.unrooted & (loci.graphs.lineages.sum(axis=1) <= 4)).all())
    if unbounded.any():
        information = np.diag(np.where(unbounded, PLACEHOLDER_INFORMATION, information.diagonal()))
    # At this length about half a locus would show lineages that have not coalesced.
    placeholder = math.log(3 * max(loci.count.sum(), 1))
    if unbounded.all() and loci.unrooted.all():
        # An unrooted tree shows that only if it happens in both populations, so they share the length.
        placeholder /= 2
    reported = np.where(unbounded, placeholder, length[:2])
    if only_the_sum:
        reported, information = np.full(2, reported.mean()), np.full((2, 2), information.mean())
    inverse = np.linalg.pinv(information, rcond=1e-12) * ~unbounded
    error = None if exact is not None else _sampling_error(histories, loci.count, length, score, inverse)
    return PairFit(reported, information, loci.per_input(score) @ inverse, unbounded, only_the_sum, error)


def _exact_histories(loci: Loci, exact_steps: float) -> Histories | None:
    cost, lineages = predict_compact_cost(loci, PAIR_TREE), loci.graphs.lineages
    affordable = max(exact_steps, EXACT_STEPS_PER_COALESCENCE * lineages.sum())
    histories = np.maximum(lineages, 1).prod(axis=1).sum()
    if cost.steps.sum() > affordable or cost.terms.max() > MOST_TERMS or histories > MOST_HISTORIES:
        return None
    return compact_histories(loci, np.arange(len(loci)), PAIR_TREE, cost, Workers())


def _offset(loci: Loci) -> Floats:
    """A tenth of the time that each population's first coalescence takes."""
    most = loci.graphs.lineages.max(axis=0)
    return np.append(0.2 / (most * (most - 1)), 0)


def _fit_exactly(loci: Loci, histories: Histories) -> Floats:
    def at(length: Floats, with_information: bool = False) -> Likelihood:
        return evaluate(histories, loci.count, length, Workers(), with_information)[0]

    coordinates = FreeLengths(PAIR_TREE.length, np.arange(2), _offset(loci), SHORTEST, LONGEST)
    return maximise(at, loci.count, coordinates, at(PAIR_TREE.length, True), math.inf, FINE_TOLERANCE).length


def _fit_by_sampling(loci: Loci, seed: int) -> tuple[Floats, Histories]:
    """A few loci find the neighbourhood cheaply, so that all of them usually need drawing only once."""
    informative = np.sort(np.argsort(-loci.graphs.lineages.min(axis=1), kind="stable")[:PILOT_LOCI])
    # With the most draws of any rough fit, the Monte Carlo error is a small part of the standard error.
    tree, most = PAIR_TREE, ROUGH_DRAWS[1]
    for part, longest, draws in (
        (loci.subset(informative), PILOT_LONGEST, most // 3),
        (loci, LONGEST, most),
    ):
        fitter = Fitter(part, Constraints(longest=longest), seed, TUNING)
        fitter.budget.draws[Precision.ROUGH] = draws
        fitted = fitter.fit(tree, FitOptions(precision=Precision.ROUGH, stream="pair"), Workers())
        tree = fitted.model
    assert fitted.draws is not None
    return fitted.model.length, fitted.draws.histories


def _information(loci: Loci, likelihood: Likelihood, length: Floats) -> Floats:
    assert likelihood.information is not None
    observed, score = likelihood.information[:2, :2], likelihood.score[:, :2]
    # The curvature at a bound is noisy and need not be positive, but the scores' spread always is.
    if (length[:2] < _offset(loci)[:2]).any():
        observed = (loci.count[:, None] * score).T @ score
    return positive_definite(observed + 1e-3 * np.eye(2), flattest=1e-3)


def _sampling_error(
    histories: Histories, count: Floats, length: Floats, score: Floats, inverse: Floats
) -> float:
    """Half of the draws differ from all of them by as much as all of them differ from the truth."""
    log_weight = histories.log_weight.copy()
    log_weight[::2] = -math.inf
    half = evaluate(histories._replace(log_weight=log_weight), count, length, Workers())
    shift = count * ((half[0].score[:, :2] - score) @ inverse.sum(axis=1))
    return math.sqrt(shift @ shift / inverse.sum()) if inverse.any() else 0.0
